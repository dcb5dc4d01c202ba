//! A `libnvJitLink` whose output the cuhip driver can load.
//!
//! It links PTX with PTX, and gives the result as its cubin too. Only NVIDIA's library can read LTO IR, so that goes
//! through it first. Without it this library reports version 12.0, which makes programs send PTX.

mod calls;
#[rustfmt::skip]
mod generated;
mod prelude;

use std::ffi::CStr;
use std::sync::LazyLock;

use cuhip_host::nvidia;
use cuhip_host::nvidia::{Nvidia, Search};
use cuhip_jit::Linker;

use prelude::*;

const LTO_IR_MAGIC: &[u8] = b"\xed\x43\x4e\x7f";

static NVIDIA: LazyLock<Option<Nvidia>> = LazyLock::new(|| {
    let search = Search { stem: "libnvJitLink", wheel: "nvjitlink", variable: "CUHIP_NVJITLINK", companion: None };
    search.run().or_else(|| {
        log::info!("libnvJitLink: NVIDIA's was not found, so LTO IR cannot be linked");
        None
    })
});

/// Keeps the code of a failure in NVIDIA's library, whose log says more.
fn from_nvidia(status: nvJitLinkResult) -> Error {
    Error::new(status, "NVIDIA's nvJitLink failed")
}

struct Link {
    options: Vec<CString>,
    linker: Linker,
    /// Each with its name.
    lto_ir: Vec<(CString, Vec<u8>)>,
    image: Option<Vec<u8>>,
    errors: Vec<u8>,
    information: Vec<u8>,
}

impl Link {
    fn new(options: Vec<CString>) -> Result<Self> {
        cuhip_jit::send_jobs_through(cuhip_bridge::compile);
        if !options.iter().any(|option| option.as_bytes().starts_with(b"-arch=")) {
            return Err(Error::new(NVJITLINK_ERROR_MISSING_ARCH, "the option -arch= must be given"));
        }
        let mut linker = Linker::portable();
        for option in options.iter().map(|option| option.to_string_lossy()) {
            let for_ptxas = option.strip_prefix("-Xptxas=").unwrap_or(&option);
            if let Some(count) = for_ptxas.trim_start_matches('-').strip_prefix("maxrregcount=") {
                let wrong = |_| Error::new(NVJITLINK_ERROR_UNRECOGNIZED_OPTION, "-maxrregcount needs a number");
                linker.max_registers = Some(count.parse().map_err(wrong)?).filter(|&count| count > 0);
            }
        }
        Ok(Self { options, linker, lto_ir: Vec::new(), image: None, errors: Vec::new(), information: Vec::new() })
    }

    fn has_option(&self, wanted: &CStr) -> bool {
        self.options.iter().any(|option| **option == *wanted)
    }

    fn fail(&mut self, status: nvJitLinkResult, message: &str) -> Error {
        self.errors.extend(message.bytes().chain(*b"\n"));
        Error::new(status, message.to_owned())
    }

    fn add(&mut self, kind: nvJitLinkInputType, name: CString, bytes: Vec<u8>) -> Result {
        if kind != NVJITLINK_INPUT_LTOIR && !(kind == NVJITLINK_INPUT_ANY && bytes.starts_with(LTO_IR_MAGIC)) {
            return self
                .linker
                .add(&name.to_string_lossy(), &bytes)
                .map_err(|error| self.fail(NVJITLINK_ERROR_INVALID_INPUT, &error.message));
        }
        if NVIDIA.is_none() {
            return Err(self.fail(
                NVJITLINK_ERROR_INVALID_INPUT,
                "cuhip needs NVIDIA's nvJitLink for LTO IR. Install nvidia-nvjitlink, or link PTX.",
            ));
        }
        if !self.has_option(c"-lto") {
            return Err(self.fail(NVJITLINK_ERROR_LTO_NOT_ENABLED, "LTO IR needs the option -lto"));
        }
        self.lto_ir.push((name, bytes));
        Ok(())
    }

    fn complete(&mut self) -> Result {
        if let (Some(library), false) = (&*NVIDIA, self.lto_ir.is_empty()) {
            let text = self.optimise(library).map_err(from_nvidia)?;
            self.lto_ir.clear();
            self.linker.add("LTO", &text).map_err(|error| self.fail(NVJITLINK_ERROR_PTX_COMPILE, &error.message))?;
        }
        let output = self.linker.finish().map_err(|error| self.fail(NVJITLINK_ERROR_INTERNAL, &error.message))?;
        self.information.extend(output.log.bytes());
        self.image = Some(output.bytes);
        Ok(())
    }

    /// Has NVIDIA's library turn the LTO IR into PTX.
    fn optimise(&mut self, library: &'static Nvidia) -> std::result::Result<Vec<u8>, nvJitLinkResult> {
        type Handle = *mut c_void;
        let mut options = self.options.iter().map(|option| option.as_ptr()).collect::<Vec<_>>();
        options.extend((!self.has_option(c"-ptx")).then_some(c"-ptx".as_ptr()));
        let mut link: Handle = std::ptr::null_mut();
        // SAFETY: the types are those of nvJitLink.h, the inputs outlive the link, and that is destroyed last.
        unsafe {
            nvidia!(library, NVJITLINK_ERROR_INTERNAL, c"nvJitLinkCreate"(
                &mut link => *mut Handle, options.len() as u32 => u32, options.as_ptr() => *const *const c_char
            ))?;
            let add = |(name, bytes): &(CString, Vec<u8>)| {
                nvidia!(library, NVJITLINK_ERROR_INTERNAL, c"nvJitLinkAddData"(
                    link => Handle, NVJITLINK_INPUT_LTOIR => u32, bytes.as_ptr() => *const u8, bytes.len() => usize,
                    name.as_ptr() => *const c_char
                ))
            };
            let result = self
                .lto_ir
                .iter()
                .try_for_each(add)
                .and_then(|()| nvidia!(library, NVJITLINK_ERROR_INTERNAL, c"nvJitLinkComplete"(link => Handle)));
            let log = |size, get| library.bytes(link, size, get).into_iter().flatten().take_while(|&byte| byte != 0);
            self.errors.extend(log(c"nvJitLinkGetErrorLogSize", c"nvJitLinkGetErrorLog"));
            self.information.extend(log(c"nvJitLinkGetInfoLogSize", c"nvJitLinkGetInfoLog"));
            let text = result.and_then(|()| {
                library
                    .bytes(link, c"nvJitLinkGetLinkedPtxSize", c"nvJitLinkGetLinkedPtx")
                    .ok_or(NVJITLINK_ERROR_INTERNAL)
            });
            nvidia!(library, NVJITLINK_ERROR_INTERNAL, c"nvJitLinkDestroy"(&mut link => *mut Handle)).and(text)
        }
    }
}
