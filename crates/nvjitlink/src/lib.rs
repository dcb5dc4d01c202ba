//! A `libnvJitLink` whose output the cuhip driver can load.
//!
//! It links PTX with PTX, and gives the result as its cubin too. Only NVIDIA's library can read LTO IR, so that goes
//! through it first. Without it this library reports version 12.0, which makes programs send PTX.

mod exports;

use std::ffi::{CString, c_char, c_void};
use std::sync::LazyLock;

use cuhip_front::{Nvidia, Search, Status, Strings, nvidia};
use cuhip_jit::Linker;

const MISSING_ARCH: Status = 2;
const INVALID_INPUT: Status = 3;
const PTX_COMPILE: Status = 4;
const INTERNAL: Status = 6;
const NULL_INPUT: Status = 10;
const LTO_NOT_ENABLED: Status = 18;

const INPUT_LTO_IR: i32 = 3;
const INPUT_ANY: i32 = 10;
const LTO_IR_MAGIC: &[u8] = b"\xed\x43\x4e\x7f";

static NVIDIA: LazyLock<Option<Nvidia>> = LazyLock::new(|| {
    let search = Search { stem: "libnvJitLink", wheel: "nvjitlink", variable: "CUHIP_NVJITLINK", companion: None };
    search.run().or_else(|| {
        log::info!("libnvJitLink: NVIDIA's was not found, so LTO IR cannot be linked");
        None
    })
});

struct Link {
    options: Strings,
    linker: Linker,
    /// Each with its name.
    lto_ir: Vec<(CString, Vec<u8>)>,
    image: Option<Vec<u8>>,
    errors: Vec<u8>,
    information: Vec<u8>,
}

impl Link {
    fn new(options: Strings) -> Result<Self, Status> {
        options.lossy().find(|option| option.starts_with("-arch=")).ok_or(MISSING_ARCH)?;
        Ok(Self {
            options,
            linker: Linker::portable(),
            lto_ir: Vec::new(),
            image: None,
            errors: Vec::new(),
            information: Vec::new(),
        })
    }

    fn fail(&mut self, status: Status, message: &str) -> Status {
        self.errors.extend(message.bytes().chain(*b"\n"));
        status
    }

    fn add(&mut self, kind: i32, name: CString, bytes: Vec<u8>) -> Result<(), Status> {
        if kind != INPUT_LTO_IR && !(kind == INPUT_ANY && bytes.starts_with(LTO_IR_MAGIC)) {
            return self
                .linker
                .add(&name.to_string_lossy(), &bytes)
                .map_err(|error| self.fail(INVALID_INPUT, &error.message));
        }
        if NVIDIA.is_none() {
            return Err(self.fail(
                INVALID_INPUT,
                "cuhip needs NVIDIA's nvJitLink for LTO IR. Install nvidia-nvjitlink, or link PTX.",
            ));
        }
        if !self.options.lossy().any(|option| option == "-lto") {
            return Err(self.fail(LTO_NOT_ENABLED, "LTO IR needs the option -lto"));
        }
        self.lto_ir.push((name, bytes));
        Ok(())
    }

    fn complete(&mut self) -> Result<(), Status> {
        if let (Some(library), false) = (&*NVIDIA, self.lto_ir.is_empty()) {
            let text = self.optimise(library)?;
            self.lto_ir.clear();
            self.linker.add("LTO", &text).map_err(|error| self.fail(PTX_COMPILE, &error.message))?;
        }
        let output = self.linker.finish().map_err(|error| self.fail(INTERNAL, &error.message))?;
        self.information.extend(output.log.bytes());
        self.image = Some(output.bytes);
        Ok(())
    }

    /// Has NVIDIA's library turn the LTO IR into PTX.
    fn optimise(&mut self, library: &'static Nvidia) -> Result<Vec<u8>, Status> {
        type Handle = *mut c_void;
        let mut options = self.options.pointers();
        options.extend((!self.options.lossy().any(|option| option == "-ptx")).then_some(c"-ptx".as_ptr()));
        let mut link: Handle = std::ptr::null_mut();
        // SAFETY: the types are those of nvJitLink.h, the inputs outlive the link, and that is destroyed last.
        unsafe {
            nvidia!(library, INTERNAL, c"nvJitLinkCreate"(
                &mut link => *mut Handle, options.len() as u32 => u32, options.as_ptr() => *const *const c_char
            ))?;
            let add = |(name, bytes): &(CString, Vec<u8>)| {
                nvidia!(library, INTERNAL, c"nvJitLinkAddData"(
                    link => Handle, INPUT_LTO_IR => i32, bytes.as_ptr() => *const u8, bytes.len() => usize,
                    name.as_ptr() => *const c_char
                ))
            };
            let result = self
                .lto_ir
                .iter()
                .try_for_each(add)
                .and_then(|()| nvidia!(library, INTERNAL, c"nvJitLinkComplete"(link => Handle)));
            let log = |size, get| library.bytes(link, size, get).into_iter().flatten().take_while(|&byte| byte != 0);
            self.errors.extend(log(c"nvJitLinkGetErrorLogSize", c"nvJitLinkGetErrorLog"));
            self.information.extend(log(c"nvJitLinkGetInfoLogSize", c"nvJitLinkGetInfoLog"));
            let text = result.and_then(|()| {
                library.bytes(link, c"nvJitLinkGetLinkedPtxSize", c"nvJitLinkGetLinkedPtx").ok_or(INTERNAL)
            });
            nvidia!(library, INTERNAL, c"nvJitLinkDestroy"(&mut link => *mut Handle)).and(text)
        }
    }
}
