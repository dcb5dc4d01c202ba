//! nvJitLink.

use cuhip_testkit::*;

use crate::nvjitlink_generated::*;
use crate::program::{ALONE, Program, fetch, pointers, run, terminated};

const PTX: nvJitLinkInputType = NVJITLINK_INPUT_PTX;
const LTO_IR: nvJitLinkInputType = NVJITLINK_INPUT_LTOIR;

fn create(options: &[&str]) -> nvJitLinkHandle {
    get!(__nvJitLinkCreate_13_0(_, options.len() as u32, pointers(options).as_mut_ptr()))
}

/// The linked image, or the error log.
fn link(kind: nvJitLinkInputType, inputs: &[&str]) -> Result<String, String> {
    let mut link = create(&["-arch=sm_86", "-lto"]);
    let add = |text: &&str| status!(nvJitLinkAddData(link, kind, text.as_ptr().cast(), text.len(), null()));
    let result = if inputs.iter().all(|text| add(text) == 0) && status!(nvJitLinkComplete(link)) == 0 {
        Ok(terminated(fetch(link, nvJitLinkGetLinkedCubinSize, nvJitLinkGetLinkedCubin)))
    } else {
        Err(terminated(fetch(link, nvJitLinkGetErrorLogSize, nvJitLinkGetErrorLog)))
    };
    ok!(nvJitLinkDestroy(&mut link));
    result
}

#[test]
fn a_file_links_to_ptx() {
    isolated(ALONE, || {
        assert_eq!(get!(nvJitLinkVersion(_, _)), (12, 0));
        let (file, link) = (tempfile::NamedTempFile::new().unwrap(), create(&["-arch=sm_86"]));
        let text = ".version 7.0\n.target sm_70\n.address_size 64
            .visible .entry k(.param .u64 out) { .reg .b64 q; ld.param.u64 q, [out]; st.u32 [q], 6; ret; }";
        std::fs::write(&file, text).unwrap();
        fails!(nvJitLinkAddFile(link, PTX, c"/no/such/file".as_ptr()), NVJITLINK_ERROR_INVALID_INPUT);
        ok!(nvJitLinkAddFile(link, PTX, pointers(&[file.path().to_str().unwrap()])[0]));
        ok!(nvJitLinkComplete(link));
        assert_eq!(run(&terminated(fetch(link, nvJitLinkGetLinkedPtxSize, nvJitLinkGetLinkedPtx)), "k", 1), [6]);
        assert_eq!(terminated(fetch(link, nvJitLinkGetInfoLogSize, nvJitLinkGetInfoLog)), "");
    });
}

#[test]
fn a_thread_with_a_small_stack_can_compile_and_link() {
    isolated(ALONE, || {
        let work = || {
            let source = "extern \"C\" __global__ void k(int *out) { *out = 4; }";
            let text = Program::new(source, &[]).text(&["-arch=compute_86", "-rdc=true"]);
            assert_eq!(run(&link(PTX, &[&text]).unwrap(), "k", 1), [4]);
        };
        std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap().join().unwrap();
    });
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

#[test]
fn a_limit_on_registers_reaches_the_kernels() {
    isolated(ALONE, || {
        let text = ".version 9.5\n.target sm_86\n.address_size 64\n.visible .entry k() { ret; }";
        let link = create(&["-arch=sm_86", "-maxrregcount=72"]);
        ok!(nvJitLinkAddData(link, PTX, text.as_ptr().cast(), text.len(), null()));
        ok!(nvJitLinkComplete(link));
        assert!(terminated(fetch(link, nvJitLinkGetLinkedCubinSize, nvJitLinkGetLinkedCubin)).contains(".maxnreg 72"));
    });
}
