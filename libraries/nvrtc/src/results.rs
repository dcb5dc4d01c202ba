//! What a compile has left in a program.

use crate::prelude::*;
use crate::program::{Program, with};

impl Program {
    fn log(&self) -> Vec<u8> {
        [self.output.as_ref().map_or(&[][..], |output| &output.log), b"\0"].concat()
    }

    fn text(&self) -> Vec<u8> {
        self.output.as_ref().map(|output| output.text.clone()).filter(|text| !text.is_empty()).unwrap_or(vec![0])
    }

    fn cubin(&self) -> Vec<u8> {
        Some(self.text()).filter(|text| self.wants_cubin && text.len() > 1).unwrap_or_default()
    }

    fn lto_ir(&self) -> Vec<u8> {
        self.output.as_ref().map(|output| output.lto_ir.clone()).unwrap_or_default()
    }

    /// OptiX needs NVIDIA's hardware, so there is never any.
    fn optix_ir(&self) -> Vec<u8> {
        Vec::new()
    }

    /// How making the precompiled header went, and the heap that it needs.
    fn precompiled(&self) -> (nvrtcResult, usize) {
        self.output.as_ref().and_then(|output| output.precompiled).unwrap_or((NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED, 0))
    }
}

/// Declares the two functions that give the size of a part, and then the part.
macro_rules! parts {
    ($($part:ident $size:ident,)*) => {$(
        pub fn $size(_: &Call, handle: nvrtcProgram, out: Out<usize>) -> Result {
            with(handle, |program| out.write(program.$part().len()))
        }

        /// # Safety
        /// `out` must be null or have room for the size that was given.
        pub unsafe fn $part(_: &Call, handle: nvrtcProgram, out: Out<c_char>) -> Result {
            // SAFETY: the caller's promise.
            with(handle, |program| unsafe { out.write_bytes(&program.$part()) })
        }
    )*};
}

parts! {
    log log_size,
    text text_size,
    cubin cubin_size,
    lto_ir lto_ir_size,
    optix_ir optix_ir_size,
}

pub fn precompiled_status(_: &Call, handle: nvrtcProgram) -> Result {
    match with(handle, |program| Ok(program.precompiled().0))? {
        NVRTC_SUCCESS => Ok(()),
        status => Err(Error::new(status, "no precompiled header was made")),
    }
}

pub fn precompiled_heap(_: &Call, handle: nvrtcProgram, out: Out<usize>) -> Result {
    with(handle, |program| out.write(program.precompiled().1))
}
