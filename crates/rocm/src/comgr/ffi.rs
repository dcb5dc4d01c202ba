//! comgr's C functions. Their signatures are the same in versions 2 and 3.

use std::ffi::{c_char, c_int};

use libloading::Library;

/// A data object, a data set or an action's settings.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Handle(u64);

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            pub fn load(library: &Library) -> Result<Self, libloading::Error> {
                Ok(Self {
                    // SAFETY: each type is the one that `amd_comgr.h` declares, and the library is never unloaded.
                    $($name: *unsafe { library.get(concat!("amd_comgr_", stringify!($name), "\0").as_bytes()) }?,)*
                })
            }
        }
    };
}

functions! {
    get_version(*mut usize, *mut usize);
    create_data(c_int, *mut Handle) -> c_int;
    release_data(Handle) -> c_int;
    set_data(Handle, usize, *const u8) -> c_int;
    set_data_name(Handle, *const c_char) -> c_int;
    get_data(Handle, *mut usize, *mut u8) -> c_int;
    create_data_set(*mut Handle) -> c_int;
    destroy_data_set(Handle) -> c_int;
    data_set_add(Handle, Handle) -> c_int;
    action_data_count(Handle, c_int, *mut usize) -> c_int;
    action_data_get_data(Handle, c_int, usize, *mut Handle) -> c_int;
    create_action_info(*mut Handle) -> c_int;
    destroy_action_info(Handle) -> c_int;
    action_info_set_isa_name(Handle, *const c_char) -> c_int;
    action_info_set_language(Handle, c_int) -> c_int;
    action_info_set_option_list(Handle, *const *const c_char, usize) -> c_int;
    action_info_set_logging(Handle, bool) -> c_int;
    do_action(c_int, Handle, Handle, Handle) -> c_int;
}

/// `amd_comgr_action_info_set_device_lib_linking`, which came with version 3.
pub type SetDeviceLibLinking = unsafe extern "C" fn(Handle, bool) -> c_int;
