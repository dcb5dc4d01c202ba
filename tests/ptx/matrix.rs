//! AMD's matrix instructions against the portable form.

use cuhip_testkit::*;

const FRAGMENTS: &str = "
    .reg .b32 a<6>; .reg .f32 c<4>;
    mul.lo.u32 r0, t, 0x9e3779b1;
    and.b32 a0, r0, 0x83008300; or.b32 a0, a0, 0x3c003c00; shr.u32 r0, r0, 1;
    and.b32 a1, r0, 0x83008300; or.b32 a1, a1, 0x3c003c00; shr.u32 r0, r0, 1;
    and.b32 a2, r0, 0x83008300; or.b32 a2, a2, 0x3c003c00; shr.u32 r0, r0, 1;
    and.b32 a3, r0, 0x83008300; or.b32 a3, a3, 0x3c003c00; shr.u32 r0, r0, 1;
    and.b32 a4, r0, 0x83008300; or.b32 a4, a4, 0x3c003c00; shr.u32 r0, r0, 1;
    and.b32 a5, r0, 0x83008300; or.b32 a5, a5, 0x3c003c00;
    cvt.rn.f32.u32 c0, t; mov.f32 c1, 0.0; mov.f32 c2, 0.0; mov.f32 c3, 0.0;";
const FOLD: &str =
    "fma.rn.f32 c0, c1, 3.0, c0; fma.rn.f32 c0, c2, 5.0, c0; fma.rn.f32 c0, c3, 7.0, c0; st.global.f32 [slot], c0;";

fn product(ty: &str, steps: &[(&str, &str)]) -> String {
    let step = |(shape, factors): &(&str, &str)| {
        format!("mma.sync.aligned.{shape}.row.col.f32.{ty}.{ty}.f32 {{c0, c1, c2, c3}}, {factors}, {{c0, c1, c2, c3}};")
    };
    let fragments =
        if ty == "f16" { FRAGMENTS.into() } else { FRAGMENTS.replace("8300", "8060").replace("3c00", "3f80") };
    crate::module("", &format!("{fragments}{}{FOLD}", steps.iter().map(step).collect::<String>()))
}

/// `m16n8k8` is always portable, and so is one warp alone in a wave of 64.
#[test]
fn native_and_portable_products_agree() {
    let gpu = gpu();
    for ty in ["f16", "bf16"] {
        let whole = product(ty, &[("m16n8k16", "{a0, a1, a2, a3}, {a4, a5}")]);
        let halves = product(ty, &[("m16n8k8", "{a0, a1}, {a4}"), ("m16n8k8", "{a2, a3}, {a5}")]);
        let expected = crate::run(&gpu, &halves, 128);
        assert!(expected.iter().any(|&bits| bits != expected[0]));
        assert_eq!(crate::run(&gpu, &whole, 128), expected, "{ty}");
        assert_eq!(crate::run(&gpu, &whole, 96), expected[..96], "{ty}");
    }
}

#[test]
fn the_common_shape_uses_matrix_instructions() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("mma.ptx"), folder.path().join("mma.s"));
    for (ty, arch, instruction) in [
        ("f16", "gfx1100", "v_wmma"),
        ("bf16", "gfx1100", "v_wmma"),
        ("f16", "gfx942", "v_mfma"),
        ("bf16", "gfx942", "v_mfma"),
    ] {
        std::fs::write(&input, product(ty, &[("m16n8k16", "{a0, a1, a2, a3}, {a4, a5}")])).unwrap();
        Finished::run(cuhip().args(["compile", "--arch", arch, "--emit", "asm", "--output"]).args([&output, &input]));
        assert!(std::fs::read_to_string(&output).unwrap().contains(instruction), "{ty} on {arch}");
    }
}
