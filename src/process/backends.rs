//! Loads AMD's maths libraries before HIP starts. Later, HIP would unpack all their kernels, which takes seconds and
//! gigabytes.

use cuhip_catalog::{Backend, LIBRARIES, Major};

/// Picked out while compiling, so that the catalog's symbols stay out of the driver.
const NEEDS: [(&[Major], &[Backend]); LIBRARIES.len()] = {
    let (mut needs, mut index) = ([(&[] as &[Major], &[] as &[Backend]); LIBRARIES.len()], 0);
    while index < needs.len() {
        needs[index] = (LIBRARIES[index].majors, LIBRARIES[index].backends);
        index += 1;
    }
    needs
};

fn is_loaded(major: &Major) -> bool {
    crate::system::is_loaded(major.soname)
}

/// Loads the first backend of each library of ours that the process has. A missing one is reported when it is called.
pub fn load_early() {
    for (majors, backends) in NEEDS {
        if let Some(backend) = backends.first().filter(|_| majors.iter().any(is_loaded)) {
            let found = backend.sonames.iter().find(|soname| cuhip_rocm::open_beside_hip(soname).is_ok());
            found.inspect(|soname| log::debug!("loaded {soname} before HIP starts"));
        }
    }
}
