//! A compile by NVIDIA's library.

use std::ffi::{CString, c_char, c_void};

use cuhip_front::{Nvidia, Status, Strings, nvidia, text};

use crate::{ARCHITECTURE, INTERNAL_ERROR, Input, Output, value_of};

type Program = *mut c_void;

/// The options, with `sm_NN` turned into `compute_NN`.
fn for_ptx(options: &Strings) -> Strings {
    let (mut rest, mut changed) = (options.0.iter(), Vec::new());
    while let Some(option) = rest.next() {
        let mut following = rest.by_ref().map(|value| value.to_string_lossy().into_owned());
        let architecture = value_of(&option.to_string_lossy(), &ARCHITECTURE, &mut following);
        let virtual_one =
            architecture.and_then(|name| CString::new(format!("-arch={}", name.replacen("sm_", "compute_", 1))).ok());
        changed.push(virtual_one.unwrap_or_else(|| option.clone()));
    }
    Strings(changed)
}

pub fn compile(library: &'static Nvidia, input: &Input, options: &Strings, output: &mut Output) -> Result<(), Status> {
    let (mut program, options): (Program, _) = (std::ptr::null_mut(), for_ptx(options));
    let (headers, names, pointers) = (input.headers.pointers(), input.header_names.pointers(), options.pointers());
    let list = |list: &[*const c_char]| list.first().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: the types are those of nvrtc.h, every string and list outlives the program, and that is destroyed last.
    unsafe {
        nvidia!(library, INTERNAL_ERROR, c"nvrtcCreateProgram"(
            &mut program => *mut Program, input.source.as_ptr() => *const c_char, input.name.as_ptr() => *const c_char,
            headers.len() as i32 => i32, list(&headers) => *const *const c_char, list(&names) => *const *const c_char
        ))?;
        let add = |name: &CString| {
            nvidia!(library, INTERNAL_ERROR, c"nvrtcAddNameExpression"(
                program => Program, name.as_ptr() => *const c_char
            ))
        };
        let result = input.name_expressions.iter().try_for_each(add).and_then(|()| {
            nvidia!(library, INTERNAL_ERROR, c"nvrtcCompileProgram"(
                program => Program, pointers.len() as i32 => i32, list(&pointers) => *const *const c_char
            ))
        });
        let bytes = |size, fill| library.bytes(program, size, fill).unwrap_or_default();
        let mut heap_bytes = 0;
        let asked = nvidia!(library, INTERNAL_ERROR, c"nvrtcGetPCHHeapSizeRequired"(
            program => Program, &mut heap_bytes => *mut usize
        ));
        output.precompiled = asked
            .ok()
            .map(|()| (nvidia!(library, INTERNAL_ERROR, c"nvrtcGetPCHCreateStatus"(program => Program)), heap_bytes));
        output.log = bytes(c"nvrtcGetProgramLogSize", c"nvrtcGetProgramLog");
        output.log.pop();
        output.text = bytes(c"nvrtcGetPTXSize", c"nvrtcGetPTX");
        output.lto_ir = bytes(c"nvrtcGetLTOIRSize", c"nvrtcGetLTOIR");
        for name in &input.name_expressions {
            let mut lowered = std::ptr::null();
            let found = nvidia!(library, INTERNAL_ERROR, c"nvrtcGetLoweredName"(
                program => Program, name.as_ptr() => *const c_char, &mut lowered => *mut *const c_char
            ));
            output.lowered_names.extend(found.ok().and_then(|()| Some((name.clone(), text(lowered)?))));
        }
        result.and(nvidia!(library, INTERNAL_ERROR, c"nvrtcDestroyProgram"(&mut program => *mut Program)))
    }
}
