//! The functions of `nvrtc.h`. Its documentation binds the caller to pass pointers that are null or valid.
#![allow(non_snake_case, non_upper_case_globals)]

use std::ffi::{CStr, c_char, c_void};

use cuhip_front::{Handles, Status, Strings, guarded, nvidia, text, write, write_bytes};

use crate::*;

/// The version whose interface this is.
const VERSION: (i32, i32) = (13, 0);
const ARCHITECTURES: [i32; 5] = [75, 80, 86, 87, 89];
const NAMES: [&CStr; 18] = [
    c"NVRTC_SUCCESS",
    c"NVRTC_ERROR_OUT_OF_MEMORY",
    c"NVRTC_ERROR_PROGRAM_CREATION_FAILURE",
    c"NVRTC_ERROR_INVALID_INPUT",
    c"NVRTC_ERROR_INVALID_PROGRAM",
    c"NVRTC_ERROR_INVALID_OPTION",
    c"NVRTC_ERROR_COMPILATION",
    c"NVRTC_ERROR_BUILTIN_OPERATION_FAILURE",
    c"NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION",
    c"NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION",
    c"NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
    c"NVRTC_ERROR_INTERNAL_ERROR",
    c"NVRTC_ERROR_TIME_FILE_WRITE_FAILED",
    c"NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED",
    c"NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED",
    c"NVRTC_ERROR_PCH_CREATE",
    c"NVRTC_ERROR_CANCELLED",
    c"NVRTC_ERROR_TIME_TRACE_FILE_WRITE_FAILED",
];

/// Tells this library from NVIDIA's.
#[unsafe(no_mangle)]
static cuhip_front: u8 = 0;

type FlowCallback = unsafe extern "C" fn(*mut c_void, *mut c_void) -> i32;

struct Program {
    input: Input,
    output: Option<Output>,
    wants_cubin: bool,
    /// With its payload.
    cancel: Option<(FlowCallback, usize)>,
}

static PROGRAMS: Handles<Program> = Handles::new();

fn with(handle: usize, body: impl FnOnce(&mut Program) -> Result<(), Status>) -> Result<(), Status> {
    PROGRAMS.with(handle, body).unwrap_or(Err(INVALID_PROGRAM))
}

impl Program {
    fn compile(&mut self, options: &Strings) -> Result<(), Status> {
        // SAFETY: the program registered this function for this payload.
        if self.cancel.is_some_and(|(ask, payload)| unsafe { ask(payload as _, std::ptr::null_mut()) } == 1) {
            return Err(CANCELLED);
        }
        self.wants_cubin = asks_for_cubin(options);
        let output = self.output.insert(Output::default());
        match &*NVIDIA {
            Some(library) => fronted::compile(library, &self.input, options, output),
            None => own::compile(&self.input, options, output),
        }
    }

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

    /// How making the precompiled header went, and the heap that it needs.
    fn precompiled(&self) -> Option<(Result<(), Status>, usize)> {
        self.output.as_ref()?.precompiled
    }

    /// OptiX needs NVIDIA's hardware, so there is never any.
    fn optix_ir(&self) -> Vec<u8> {
        Vec::new()
    }
}

macro_rules! export {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $ty),*) -> Status {
            #[allow(unused_unsafe)]
            // SAFETY: the caller passes what nvrtc.h documents.
            guarded(INTERNAL_ERROR, || unsafe { $body })
        }
    )*};
}

macro_rules! results {
    ($($size:ident $get:ident $part:ident,)*) => {export! {$(
        fn $size(handle: usize, out: *mut usize) {
            with(handle, |program| write(out, program.$part().len()).ok_or(INVALID_INPUT))
        }

        fn $get(handle: usize, out: *mut c_char) {
            with(handle, |program| write_bytes(out, &program.$part()).ok_or(INVALID_INPUT))
        }
    )*}};
}

results! {
    nvrtcGetProgramLogSize nvrtcGetProgramLog log,
    nvrtcGetPTXSize nvrtcGetPTX text,
    nvrtcGetCUBINSize nvrtcGetCUBIN cubin,
    nvrtcGetLTOIRSize nvrtcGetLTOIR lto_ir,
    nvrtcGetNVVMSize nvrtcGetNVVM lto_ir,
    nvrtcGetOptiXIRSize nvrtcGetOptiXIR optix_ir,
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetErrorString(status: Status) -> *const c_char {
    NAMES.get(status as usize).unwrap_or(&c"NVRTC_ERROR unknown").as_ptr()
}

export! {
    fn nvrtcVersion(major: *mut i32, minor: *mut i32) {
        match &*NVIDIA {
            Some(library) => nvidia!(library, INTERNAL_ERROR, c"nvrtcVersion"(major => *mut i32, minor => *mut i32)),
            None => write(major, VERSION.0).and(write(minor, VERSION.1)).ok_or(INVALID_INPUT),
        }
    }

    fn nvrtcGetNumSupportedArchs(out: *mut i32) {
        match &*NVIDIA {
            Some(library) => nvidia!(library, INTERNAL_ERROR, c"nvrtcGetNumSupportedArchs"(out => *mut i32)),
            None => write(out, ARCHITECTURES.len() as i32).ok_or(INVALID_INPUT),
        }
    }

    fn nvrtcGetSupportedArchs(out: *mut i32) {
        match &*NVIDIA {
            Some(library) => nvidia!(library, INTERNAL_ERROR, c"nvrtcGetSupportedArchs"(out => *mut i32)),
            None => write(out.cast(), ARCHITECTURES).ok_or(INVALID_INPUT),
        }
    }

    fn nvrtcCreateProgram(
        out: *mut usize,
        source: *const c_char,
        name: *const c_char,
        count: i32,
        headers: *const *const c_char,
        names: *const *const c_char
    ) {
        write(out, 0).ok_or(INVALID_PROGRAM)?;
        let name = text(name).filter(|name| !name.is_empty()).unwrap_or(c"default_program".into());
        let headers = Strings::read(headers, count).ok_or(INVALID_INPUT)?;
        let header_names = Strings::read(names, count).ok_or(INVALID_INPUT)?;
        let source = text(source).ok_or(INVALID_INPUT)?;
        let input = Input { source, name, headers, header_names, name_expressions: Vec::new() };
        let program = Program { input, output: None, wants_cubin: false, cancel: None };
        write(out, PROGRAMS.insert(program)).ok_or(INVALID_PROGRAM)
    }

    fn nvrtcDestroyProgram(handle: *mut usize) {
        let was_live = !handle.is_null() && PROGRAMS.remove(*handle);
        was_live.then(|| *handle = 0).ok_or(INVALID_PROGRAM)
    }

    fn nvrtcCompileProgram(handle: usize, count: i32, options: *const *const c_char) {
        with(handle, |program| program.compile(&Strings::read(options, count).ok_or(INVALID_INPUT)?))
    }

    fn nvrtcAddNameExpression(handle: usize, expression: *const c_char) {
        with(handle, |program| {
            if program.output.is_some() {
                return Err(NO_NAME_EXPRESSIONS_AFTER_COMPILATION);
            }
            program.input.name_expressions.push(text(expression).ok_or(INVALID_INPUT)?);
            Ok(())
        })
    }

    fn nvrtcGetLoweredName(handle: usize, expression: *const c_char, out: *mut *const c_char) {
        with(handle, |program| {
            let names = &program.output.as_ref().ok_or(NO_LOWERED_NAMES_BEFORE_COMPILATION)?.lowered_names;
            let lowered = names.get(&text(expression).ok_or(INVALID_INPUT)?).ok_or(NAME_EXPRESSION_NOT_VALID)?;
            write(out, lowered.as_ptr()).ok_or(INVALID_INPUT)
        })
    }

    fn nvrtcSetFlowCallback(handle: usize, callback: Option<FlowCallback>, payload: usize) {
        with(handle, |program| callback.map(|callback| program.cancel = Some((callback, payload))).ok_or(INVALID_INPUT))
    }

    fn nvrtcGetPCHHeapSize(out: *mut usize) {
        match &*NVIDIA {
            Some(library) => nvidia!(library, INTERNAL_ERROR, c"nvrtcGetPCHHeapSize"(out => *mut usize)),
            None => write(out, 0).ok_or(INVALID_INPUT),
        }
    }

    fn nvrtcSetPCHHeapSize(size: usize) {
        nvidia!(NVIDIA.as_ref().ok_or(NO_PCH_CREATE_ATTEMPTED)?, INTERNAL_ERROR, c"nvrtcSetPCHHeapSize"(size => usize))
    }

    fn nvrtcGetPCHCreateStatus(handle: usize) {
        with(handle, |program| program.precompiled().map_or(Err(NO_PCH_CREATE_ATTEMPTED), |(result, _)| result))
    }

    fn nvrtcGetPCHHeapSizeRequired(handle: usize, out: *mut usize) {
        with(handle, |program| write(out, program.precompiled().map_or(0, |(_, bytes)| bytes)).ok_or(INVALID_INPUT))
    }
}
