//! The library's side of the C boundary.

pub use std::ffi::c_char;
#[allow(unused_imports, reason = "generated code may use it")]
pub use std::ffi::c_void;

use cuhip_boundary::trace::Arguments;
use cuhip_boundary::{Library, Symbol};

pub use crate::generated::types::*;
use crate::session::{self, Device, Survey};

cuhip_boundary::api!(Call);

/// One call in progress.
pub struct Call {
    survey: Option<&'static Survey>,
}

/// What a row can demand before it runs.
#[derive(Clone, Copy, Default)]
pub enum Needs {
    Nothing,
    /// NVIDIA's library checks this first, even in a function that it does not support.
    #[default]
    Init,
}

impl Library for Api {
    type Call<'a> = Call;
    type Needs = Needs;

    fn run(symbol: Symbol<Needs>, body: impl FnOnce(&Call) -> Result) -> Result {
        let survey = match symbol.needs {
            Needs::Nothing => None,
            Needs::Init => Some(session::current()?),
        };
        body(&Call { survey })
    }

    /// Monitors try every gauge, and NVIDIA's own GPUs lack many. A message would also spoil their screens.
    fn report(symbol: &str, error: &Error) {
        let is_loud = error.is_loud && error.code != NVML_ERROR_NOT_SUPPORTED;
        cuhip_bridge::report(symbol, &Error { is_loud, ..error.clone() });
    }

    fn begin_trace(symbol: &'static str) -> bool {
        cuhip_bridge::trace::begin(symbol)
    }

    fn end_trace(symbol: &'static str, arguments: Arguments, result: u32) {
        cuhip_bridge::trace::end::<Self>(symbol, arguments, result);
    }
}

impl Call {
    pub fn devices(&self) -> &'static [Device] {
        self.survey.map_or(&[], |survey| &survey.devices)
    }

    pub fn device(&self, handle: nvmlDevice_t) -> Result<&'static Device> {
        let found = self.devices().iter().find(|device| device.handle() == handle);
        found.ok_or(Error::invalid_value("that is not the handle of a GPU"))
    }

    /// Writes something about a GPU. Bad arguments come before a reading that is missing.
    pub fn answer<T: Copy>(
        &self,
        handle: nvmlDevice_t,
        out: Out<T>,
        read: impl FnOnce(&Device) -> Result<T>,
    ) -> Result {
        let device = self.device(handle)?;
        out.check()?;
        out.write(read(device)?)
    }
}

/// NVML never cuts a text short.
///
/// # Safety
/// `out` must be null or have room for `capacity` bytes.
pub unsafe fn write_whole(out: Out<c_char>, capacity: u32, text: &str) -> Result {
    out.check()?;
    if text.len() >= capacity as usize {
        return Err(Error::new(NVML_ERROR_INSUFFICIENT_SIZE, format!("the text needs {} bytes", text.len() + 1)));
    }
    // SAFETY: the caller's promise.
    unsafe { out.write_text(text.as_bytes(), capacity as usize) }.map(drop)
}

/// The number at the start of a versioned structure, if it is one of those that we know.
pub fn version_of<T: Copy>(record: Out<T>, known: &[u32]) -> Result<u32> {
    // SAFETY: every version starts with that number, and the pointer is null or leads to one of them.
    let version = unsafe { In::new(record.as_ptr().cast::<u32>()) }.read()?;
    let mismatch = || Error::new(NVML_ERROR_ARGUMENT_VERSION_MISMATCH, format!("{version:#x} is no known version"));
    known.contains(&version).then_some(version).ok_or_else(mismatch)
}
