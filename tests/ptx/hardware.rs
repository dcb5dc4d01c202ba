//! Code that an AMD GPU would get wrong, though a kind emulator might not. These tests read the assembly.

use std::process::Command;

use cuhip_testkit::*;

use crate::module;

#[track_caller]
fn assembly(text: &str, architecture: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernel");
    std::fs::write(&path, text).unwrap();
    let mut compile = Command::new(dist().join("bin/cuhip"));
    let output = compile.args(["compile", "--emit", "asm", "--arch", architecture]).arg(path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn lines_with<'a>(assembly: &'a str, parts: &[&str]) -> Vec<&'a str> {
    assembly.lines().filter(|line| parts.iter().all(|part| line.contains(part))).collect()
}

const ATOMICS: [(&str, u32); 8] = [
    ("or.b32", 14),
    ("and.b32", 4),
    ("xor.b32", 10),
    ("min.u32", 6),
    ("max.s32", 12),
    ("inc.u32", 0),
    ("dec.u32", 6),
    ("add.u32", 18),
];

fn atomics_on(address: &str) -> String {
    let each = ATOMICS
        .iter()
        .enumerate()
        .map(|(index, (name, _))| format!("atom.global.{name} r0, [{address}+{}], 6;", 4 * index));
    module(".global .u32 cells[8];", &each.collect::<String>())
}

#[test]
fn the_signs_of_bytes_cost_nothing_where_none_can_be_set() {
    let gpu = gpu();
    for (mask, permutes, expected) in [(0x7f7f_7f7f, false, 0x0000_7100), (0xff7f_7f7f_u32, true, 0xff00_7100)] {
        let body = format!(
            "ld.global.u32 r0, [slot]; xor.b32 r0, r0, 0xf3f2f1f0; and.b32 r0, r0, {mask};
            prmt.b32 r0, r0, 0, 0xba18; st.global.u32 [slot], r0;"
        );
        assert_eq!(assembly(&module("", &body), "gfx1100").contains("v_perm"), permutes);
        assert_eq!(crate::run(&gpu, &module("", &body), 1), [expected]);
    }
}

#[test]
fn atomics_that_pcie_lacks_are_loops_unless_the_memory_is_the_devices() {
    let source = "extern \"C\" __global__ void k(unsigned *p, float *f) {
        atomicMax(p, 6u); atomicOr(p + 1, 6u); atomicInc(p + 2, 6u); atomicDec(p + 3, 6u); atomicAdd(f, 1.f); }";
    let releasing = module("", "atom.release.gpu.global.add.u32 r0, [slot], 0; st.global.u32 [slot+4], r0;");
    for text in [&atomics_on("slot"), source, &releasing] {
        let code = assembly(text, "gfx1100");
        let mut atomics = lines_with(&code, &["_atomic_"]);
        assert!(!atomics.is_empty());
        atomics.retain(|line| !line.contains("_cmpswap") && !line.contains("_add_u"));
        assert_eq!(atomics, [""; 0]);
    }
    assert!(!assembly(&atomics_on("cells"), "gfx1100").contains("cmpswap"));
    assert!(!assembly(&atomics_on("slot"), "gfx942").contains("cmpswap"));

    let gpu = gpu();
    let cells = get!(cuMemAllocManaged(_, 32, CU_MEM_ATTACH_GLOBAL));
    ok!(cuMemsetD32_v2(cells, 12, 8));
    gpu.launch(gpu.kernel(&atomics_on("slot"), "k"), 1, 1, params![cells]);
    assert_eq!(gpu.read::<u32>(cells, 8), ATOMICS.map(|(_, left)| left));
}

#[test]
fn a_flat_access_has_no_offset() {
    let body = ".shared .u32 near[32]; cvta.shared.u64 q0, near; ld.global.u64 q1, [base]; setp.eq.u64 p0, q1, 0;
        selp.b64 q0, q0, q1, p0; mul.wide.u32 q2, t, 4; sub.u64 q0, q0, q2;
        st.u32 [q0+124], t; atom.add.u32 r0, [q0+120], 1; ld.u32 r1, [q0+116]; add.u32 r0, r0, r1; st.global.u32 [slot], r0;";
    let source = "extern \"C\" __global__ void k(int *far, int *out) {
        __shared__ int near[33]; out[threadIdx.x] = (far ? far : near)[32 - (long)out[threadIdx.x]]; }";
    for text in [&module("", body), source] {
        for architecture in ["gfx1100", "gfx942"] {
            let code = assembly(text, architecture);
            assert!(code.contains("flat_load"));
            assert_eq!(lines_with(&code, &["\tflat_", "offset:"]), [""; 0]);
        }
    }
}

#[test]
fn a_load_after_an_acquire_avoids_the_scalar_cache() {
    let after = |acquire| {
        module(
            "",
            &format!(
                "{acquire} setp.eq.u32 p0, r0, 0; @p0 ret; ld.global.u32 r1, [base+52]; st.global.u32 [slot], r1;"
            ),
        )
    };
    let texts = [
        after("ld.volatile.global.u32 r0, [base]; membar.gl;"),
        after("ld.volatile.global.u32 r0, [base]; fence.acq_rel.cta;"),
        after(".shared .u32 flag; atom.acquire.cta.shared.exch.b32 r0, [flag], 0;"),
        "extern \"C\" __global__ void k(int *p, int *out) { while (!*(volatile int *)p); __threadfence(); *out = p[13]; }".into(),
    ];
    for text in texts {
        assert_eq!(lines_with(&assembly(&text, "gfx1100"), &["global_load", "offset:52"]).len(), 1, "{text}");
    }
}

#[test]
fn products_of_halves_are_not_fused_into_rdnas_dot_product() {
    let body = ".reg .b16 h<4>; .reg .f32 f<5>;
        ld.global.v2.b16 {h0, h1}, [slot]; ld.global.v2.b16 {h2, h3}, [slot+64]; ld.global.f32 f4, [slot+128];
        cvt.f32.f16 f0, h0; cvt.f32.f16 f1, h1; cvt.f32.f16 f2, h2; cvt.f32.f16 f3, h3;
        mul.f32 f0, f0, f2; add.f32 f4, f4, f0; mul.f32 f1, f1, f3; add.f32 f4, f4, f1;
        mov.b32 r0, f4; dp4a.u32.u32 r0, t, t, r0; st.global.u32 [slot], r0;";
    let code = assembly(&module("", body), "gfx1100");
    assert!(code.contains("v_dot4") && !code.contains("dot2"), "{code}");
}
