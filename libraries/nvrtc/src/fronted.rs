//! A compile by NVIDIA's library.

use cuhip_host::nvidia;
use cuhip_host::nvidia::Nvidia;

use crate::prelude::*;
use crate::{ARCHITECTURE, Input, Outcome, from_nvidia, value_of};

type Program = *mut c_void;

/// The options, with `sm_NN` turned into `compute_NN`.
fn for_ptx(options: &[CString]) -> Vec<CString> {
    let (mut rest, mut changed) = (options.iter(), Vec::new());
    while let Some(option) = rest.next() {
        let mut following = rest.by_ref().map(|value| value.to_string_lossy().into_owned());
        let architecture = value_of(&option.to_string_lossy(), &ARCHITECTURE, &mut following);
        let virtual_one =
            architecture.and_then(|name| CString::new(format!("-arch={}", name.replacen("sm_", "compute_", 1))).ok());
        changed.push(virtual_one.unwrap_or_else(|| option.clone()));
    }
    changed
}

pub fn compile(library: &'static Nvidia, input: &Input, options: &[CString], output: &mut Outcome) -> Result {
    let (mut program, options): (Program, _) = (std::ptr::null_mut(), for_ptx(options));
    let addresses = |strings: &Vec<CString>| strings.iter().map(|string| string.as_ptr()).collect::<Vec<_>>();
    let [headers, names, pointers] = [&input.headers, &input.header_names, &options].map(addresses);
    let list = |list: &[*const c_char]| list.first().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: the types are those of nvrtc.h, every string and list outlives the program, and that is destroyed last.
    unsafe {
        nvidia!(library, NVRTC_ERROR_INTERNAL_ERROR, c"nvrtcCreateProgram"(
            &mut program => *mut Program, input.source.as_ptr() => *const c_char, input.name.as_ptr() => *const c_char,
            headers.len() as i32 => i32, list(&headers) => *const *const c_char, list(&names) => *const *const c_char
        ))
        .map_err(from_nvidia)?;
        let add = |name: &CString| {
            nvidia!(library, NVRTC_ERROR_INTERNAL_ERROR, c"nvrtcAddNameExpression"(
                program => Program, name.as_ptr() => *const c_char
            ))
        };
        let result = input.name_expressions.iter().try_for_each(add).and_then(|()| {
            nvidia!(library, NVRTC_ERROR_INTERNAL_ERROR, c"nvrtcCompileProgram"(
                program => Program, pointers.len() as i32 => i32, list(&pointers) => *const *const c_char
            ))
        });
        let bytes = |size, fill| library.bytes(program, size, fill).unwrap_or_default();
        let mut heap_bytes = 0;
        let asked = nvidia!(library, NVRTC_ERROR_INTERNAL_ERROR, c"nvrtcGetPCHHeapSizeRequired"(
            program => Program, &mut heap_bytes => *mut usize
        ));
        output.precompiled = asked.ok().map(|()| {
            (
                nvidia!(library, NVRTC_ERROR_INTERNAL_ERROR, c"nvrtcGetPCHCreateStatus"(program => Program))
                    .err()
                    .unwrap_or(NVRTC_SUCCESS),
                heap_bytes,
            )
        });
        output.log = bytes(c"nvrtcGetProgramLogSize", c"nvrtcGetProgramLog");
        output.log.pop();
        output.text = bytes(c"nvrtcGetPTXSize", c"nvrtcGetPTX");
        output.lto_ir = bytes(c"nvrtcGetLTOIRSize", c"nvrtcGetLTOIR");
        for name in &input.name_expressions {
            let mut lowered = std::ptr::null();
            let found = nvidia!(library, NVRTC_ERROR_INTERNAL_ERROR, c"nvrtcGetLoweredName"(
                program => Program, name.as_ptr() => *const c_char, &mut lowered => *mut *const c_char
            ));
            output
                .lowered_names
                .extend(found.ok().and_then(|()| Some((name.clone(), In::new(lowered).text().ok()?.into()))));
        }
        result
            .and(nvidia!(library, NVRTC_ERROR_INTERNAL_ERROR, c"nvrtcDestroyProgram"(&mut program => *mut Program)))
            .map_err(from_nvidia)
    }
}
