//! nvJitLink.

use cuhip_testkit::*;

use crate::call;
use crate::program::{ALONE, Program, pointers, run};

const PTX: i32 = 2;
const LTO_IR: i32 = 3;

/// The linked image, or the error log.
fn link(kind: i32, inputs: &[&str]) -> Result<String, String> {
    let (mut handle, options, mut size) = (0, pointers(&["-arch=sm_86", "-lto"]), 0);
    let created = call!(c"libnvJitLink.so.13", c"__nvJitLinkCreate_13_0"(
        &mut handle => *mut usize, 2 => u32, options.as_ptr() => *const *const c_char
    ));
    assert_eq!(created, 0);
    let add = |text: &&str| {
        call!(c"libnvJitLink.so.12", c"nvJitLinkAddData"(
            handle => usize, kind => i32, text.as_ptr() => *const u8, text.len() => usize, null() => *const c_char
        ))
    };
    let is_linked = inputs.iter().all(|text| add(text) == 0)
        && call!(c"libnvJitLink.so", c"nvJitLinkComplete"(handle => usize)) == 0;
    let mut bytes = vec![0; 1 << 16];
    if is_linked {
        call!(c"libnvJitLink.so", c"nvJitLinkGetLinkedCubinSize"(handle => usize, &mut size => *mut usize));
        call!(c"libnvJitLink.so", c"nvJitLinkGetLinkedCubin"(handle => usize, bytes.as_mut_ptr() => *mut u8));
    } else {
        call!(c"libnvJitLink.so", c"nvJitLinkGetErrorLogSize"(handle => usize, &mut size => *mut usize));
        call!(c"libnvJitLink.so", c"nvJitLinkGetErrorLog"(handle => usize, bytes.as_mut_ptr() => *mut u8));
    }
    assert_eq!(call!(c"libnvJitLink.so", c"nvJitLinkDestroy"(&mut handle => *mut usize)), 0);
    let text = String::from_utf8(bytes[..size - 1].into()).unwrap();
    if is_linked { Ok(text) } else { Err(text) }
}

#[test]
fn ptx_and_source_link_and_lto_ir_is_refused() {
    isolated(ALONE, || {
        let start = ".version 7.0\n.target sm_70\n.address_size 64\n";
        let callee = format!("{start}.visible .func (.reg .b32 r) nine() {{ mov.u32 r, 9; ret; }}");
        let caller = format!(
            "{start}.extern .func (.reg .b32 r) nine();
            .visible .entry k(.param .u64 out) {{ .reg .b32 r; .reg .b64 q; call (r), nine; ld.param.u64 q, [out]; st.u32 [q], r; ret; }}"
        );
        assert_eq!(run(&link(PTX, &[&caller, &callee]).unwrap(), "k", 1), [9]);
        assert!(link(PTX, &[&caller]).unwrap_err().contains("`nine` is not defined"));
        assert!(link(LTO_IR, &["bits"]).unwrap_err().contains("needs NVIDIA's nvJitLink"));

        let sources = [
            "__device__ int eight(); extern \"C\" __global__ void k(int *out) { *out = eight(); }",
            "__device__ int eight() { return 8; }",
        ];
        let texts = sources.map(|source| Program::new(source, &[]).text(&["-rdc=true"]));
        assert_eq!(run(&link(PTX, &[&texts[0], &texts[1]]).unwrap(), "k", 1), [8]);
    });
}
