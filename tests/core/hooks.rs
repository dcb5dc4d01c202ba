//! Launch hooks, through `include/cuhip.h` and the example that uses it.

use cuhip_testkit::*;

#[test]
fn the_example_profiler_sees_each_launch_until_it_is_removed() {
    let folder = tempfile::tempdir().unwrap();
    let executable = folder.path().join("launch_hooks");
    let mut cc = std::process::Command::new("cc");
    cc.args(["-Wall", "-Werror", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/launch_hooks.c"), "-o"])
        .arg(&executable);
    Finished::run(cc.arg("-I").arg(dist().join("include")).arg("-L").arg(dist().join("lib")).arg("-lcuda"));
    assert_eq!(
        Finished::run(&mut program(executable)).stdout,
        "enter idle: grid 4x2x1, block 32x1x1, 256 shared bytes, our stream\n\
         leave idle: CUDA_SUCCESS\n\
         enter idle: grid 1x1x1, block 8x8x2, 0 shared bytes, a default stream\n\
         leave idle: CUDA_SUCCESS\n\
         The hooks saw 2 of 3 launches.\n"
    );
}
