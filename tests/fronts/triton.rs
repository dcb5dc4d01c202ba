//! The stand-in for ptxas, and the message for NVIDIA's runtime.

use cuhip_testkit::*;

use crate::program::run;

#[test]
fn the_stand_in_for_ptxas_makes_an_image_that_loads() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output, ptxas) =
        (folder.path().join("a b.ptx"), folder.path().join("a b.o"), dist().join("lib/cuhip/ptxas/ptxas"));
    let text = ".version 8.7\n.target sm_86\n.address_size 64\n.entry k(.param .u64 out) { .reg .b64 q; ld.param.u64 q, [out]; st.u32 [q], 6; }";
    std::fs::write(&input, text).unwrap();
    Finished::run(program(&ptxas).args(["-v", "--gpu-name", "sm_86"]).arg(&input).arg("-o").arg(&output));
    assert_eq!(run(std::fs::read_to_string(output).unwrap().strip_suffix('\0').unwrap(), "k", 1), [6]);
    assert!(Finished::run(program(&ptxas).arg("--version")).stdout.contains("release 12.8"));
    let settings = Finished::run(cuhip().arg("env").env("TRITON_DISABLE_LINE_INFO", "1")).stdout;
    assert!(settings.contains("TRITON_PTXAS_PATH"), "{settings}");
}

#[test]
fn a_request_for_an_export_table_names_its_library_once_unless_that_is_nvrtc() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("ask.c");
    std::fs::write(
        &source,
        "int cuGetExportTable(void *, void *); int ask(void) { return cuGetExportTable(0, 0) + 1; }",
    )
    .unwrap();
    for (name, messages) in [("libcudart.so.13", 1), ("libnvrtc.so.99", 0)] {
        let library = folder.path().join(name);
        Finished::run(program("cc").args(["-shared", "-fPIC", "-o"]).args([
            &library,
            &source,
            &dist().join("lib/libcuda.so"),
        ]));
        let script = "import ctypes, sys; ask = ctypes.CDLL(sys.argv[1]).ask; assert ask() == ask() == 802";
        let stderr = Finished::run(program("python3").args(["-c", script]).arg(&library).env_remove("LD_AUDIT")).stderr;
        assert_eq!(stderr.lines().count(), messages, "{stderr}");
        assert!(
            stderr
                .lines()
                .all(|line| line.contains(name) && line.contains("libcudart_static.a") && line.contains("cuhip check")),
            "{stderr}"
        );
    }
}
