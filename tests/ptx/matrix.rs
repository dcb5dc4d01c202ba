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

/// A block of 96 threads leaves one warp alone in a wave of 64, which takes the portable form.
#[test]
fn both_depths_and_every_block_give_the_same_products() {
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

/// Each thread fills 16 bytes of two tiles, and offers one row of each to `ldmatrix`. The tiles are then overwritten.
const LOADED: &str = "
    .shared .align 16 .b32 tiles[1024]; .reg .b32 a<4>, b<4>, c<4>;
    mov.u32 r0, tiles; mad.lo.u32 r1, t, 16, r0; shl.b32 r2, t, 2; mov.u32 r3, 0;
    fill: mul.lo.u32 r4, r2, 0x9e3779b1; st.shared.u32 [r1], r4; mul.lo.u32 r4, r4, r4; st.shared.u32 [r1+2048], r4;
    add.u32 r1, r1, 4; add.u32 r2, r2, 1; add.u32 r3, r3, 1; setp.lt.u32 p0, r3, 4; @p0 bra fill; bar.sync 0;
    xor.b32 r1, t, 5; mad.lo.u32 r1, r1, 16, r0; add.u32 r2, r1, 2048;
    ldmatrix.sync.aligned.m8n8.x4.shared.b16 {a0, a1, a2, a3}, [r1]; ldmatrix.sync.aligned.m8n8.x4.shared.b16 {b0, b1, b2, b3}, [r2];
    bar.sync 0; st.shared.v4.u32 [r1], {t, t, t, t}; st.shared.v4.u32 [r2], {t, t, t, t}; bar.sync 0;
    mov.u32 c0, t; mov.u32 c1, 1; mov.u32 c2, 2; mov.u32 c3, 3;";

fn bytes_product(types: &str, a: &[&str], b: &[&str], before: &str) -> String {
    let body = format!(
        "{LOADED} {before} mma.sync.aligned.m16n8k{}.row.col.s32.{types}.s32 {{c0, c1, c2, c3}}, {{{}}}, {{{}}}, {{c0, c1, c2, c3}};
        skip: mad.lo.u32 c0, c1, 3, c0; mad.lo.u32 c0, c2, 5, c0; mad.lo.u32 c0, c3, 7, c0; st.global.u32 [slot], c0;",
        16 * b.len(),
        a.join(", "),
        b.join(", "),
    );
    crate::module("", &body)
}

#[test]
fn products_of_bytes_are_right_wherever_their_operands_come_from() {
    // The bytes that a register such as `a2` has in a thread.
    let bytes = |register: &str, thread: u32, is_signed: bool| {
        let matrix: u32 = register[1..].parse().unwrap();
        let row = (thread / 32 * 32 + 8 * matrix + thread % 32 / 4) ^ 5;
        let word = (4 * row + thread % 4).wrapping_mul(0x9e37_79b1);
        let word = if register.starts_with('b') { word.wrapping_mul(word) } else { word };
        word.to_le_bytes().map(|byte| if is_signed { i32::from(byte as i8) } else { byte.into() })
    };
    let gpu = gpu();
    let cases: [(&str, &[&str], &[&str], &str); 5] = [
        ("s8.s8", &["a0", "a1", "a2", "a3"], &["b0", "b1"], ""),
        ("s8.s8", &["a3", "a0"], &["b2"], ""),
        ("u8.s8", &["a0", "b1", "a2", "a2"], &["b3", "a0"], ""),
        ("s8.u8", &["a0", "a2", "a1", "a3"], &["b0", "b2"], "add.u32 a2, a2, 0; add.u32 b0, b0, 0;"),
        ("s8.s8", &["a0", "a1", "a2", "a3"], &["b0", "b1"], "shr.u32 r0, t, 5; setp.eq.u32 p0, r0, 0; @p0 bra skip;"),
    ];
    for (types, a, b, before) in cases {
        let product = |thread: u32, index: u32| {
            let (row, column) = (thread / 4 * 4, thread / 32 * 32 + 4 * (thread % 4 * 2 + index % 2));
            let terms =
                (0..b.len()).flat_map(|step| (0..4).map(move |member| (step, member))).flat_map(|(step, member)| {
                    let left = bytes(a[2 * step + index as usize / 2], row + member, types.starts_with('s'));
                    left.into_iter().zip(bytes(b[step], column + member, types.ends_with("s8"))).map(|(a, b)| a * b)
                });
            if before.contains("skip") && thread < 32 { 0 } else { terms.sum::<i32>() }
        };
        let total = |t: u32| (0..4).fold(t + 34, |sum, i| sum.wrapping_add_signed((2 * i as i32 + 1) * product(t, i)));
        let expected = Vec::from_iter((0..96).map(total));
        assert_eq!(crate::run(&gpu, &bytes_product(types, a, b, before), 96), expected, "{types} {a:?} {b:?} {before}");
    }
}

#[test]
fn loaded_halves_give_what_shuffled_ones_do() {
    let text = |copies: &str| {
        let tame = "and.b32 r5, r4, 0x83008300; or.b32 r5, r5, 0x3c003c00; st.shared.u32 $1, r5;";
        let loaded = ["[r1]", "[r1+2048]"].iter().fold(LOADED.to_owned(), |text, place| {
            text.replace(&format!("st.shared.u32 {place}, r4;"), &tame.replace("$1", place))
        });
        let product = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {c0, c1, c2, c3}, {a0, a1, a2, a3}, {b1, b3}, {c0, c1, c2, c3};";
        crate::module("", &format!("{loaded} {copies} {product} {FOLD}"))
    };
    let (direct, shuffled) =
        (text(""), text("xor.b32 a0, a0, 0; xor.b32 a3, a3, 0; xor.b32 b1, b1, 0; xor.b32 b3, b3, 0;"));
    let wide_loads = |text| crate::lowered(text, "gfx1100").matches("load <4 x i32>, ptr addrspace(3)").count();
    assert_eq!((wide_loads(&direct), wide_loads(&shuffled)), (4, 0));
    let gpu = gpu();
    assert_eq!(crate::run(&gpu, &direct, 96), crate::run(&gpu, &shuffled, 96));
}

#[test]
fn a_product_of_halves_keeps_subnormals_only_if_it_may_get_one() {
    let text = |start: &str| {
        let body = format!(
            ".reg .b32 c<4>; mov.u32 r0, 0; {start} mov.b32 c1, 0; mov.b32 c2, 0; mov.b32 c3, 0; mul.ftz.f32 r1, t, t;
            mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {{c0, c1, c2, c3}}, {{r0, r0, r0, r0}}, {{r0, r0}}, {{c0, c1, c2, c3}};
            or.b32 r0, c0, r1; st.global.u32 [slot], r0;"
        );
        crate::module("", &body)
    };
    let gpu = gpu();
    for (start, flushes, result) in [
        ("mov.b32 c0, r0;", true, 0),
        ("add.ftz.f32 c0, t, 0f3f800000;", true, 0x3f80_0000),
        ("mov.b32 c0, 7;", false, 7),
        ("mov.b32 c0, 0; setp.lt.u32 p0, t, 64; @p0 add.u32 c0, r0, 9;", false, 9),
    ] {
        assert_eq!(crate::lowered(&text(start), "gfx942").contains("preserve-sign"), flushes, "{start}");
        assert_eq!(crate::run(&gpu, &text(start), 64), [result; 64], "{start}");
    }
}

fn assembly(text: &str, arch: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("mma.ptx"), folder.path().join("mma.s"));
    std::fs::write(&input, text).unwrap();
    Finished::run(cuhip().args(["compile", "--arch", arch, "--emit", "asm", "--output"]).args([&output, &input]));
    std::fs::read_to_string(&output).unwrap()
}

#[test]
fn the_common_shape_uses_matrix_instructions() {
    for (ty, arch, instruction) in [
        ("f16", "gfx1100", "v_wmma"),
        ("bf16", "gfx1100", "v_wmma"),
        ("f16", "gfx942", "v_mfma"),
        ("bf16", "gfx942", "v_mfma"),
        ("s8", "gfx1100", "v_wmma_i32"),
        ("s8", "gfx942", "v_mfma_i32"),
        ("s8", "gfx90a", "v_mfma_i32"),
        ("s8", "gfx1201", "v_wmma_i32"),
        ("f16", "gfx1201", "v_wmma"),
        ("f16", "gfx90a", "v_mfma_f32_16x16x4f32"),
        ("s8", "gfx1030", "v_dot4"),
    ] {
        let text = match ty {
            "s8" => bytes_product("s8.s8", &["a0", "a1", "a2", "a3"], &["b0", "b1"], ""),
            _ => product(ty, &[("m16n8k16", "{a0, a1, a2, a3}, {a4, a5}")]),
        };
        assert!(assembly(&text, arch).contains(instruction), "{ty} on {arch}");
    }
}

/// A loop that adds two products to their sums, after `start` and with `between` between them.
fn looping(start: &str, between: &str) -> String {
    let product = |sums: &str, b: &str| {
        format!(
            "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {{{sums}}}, {{a0, a1, a2, a3}}, {{{b}}}, {{{sums}}};"
        )
    };
    let body = format!(
        ".shared .align 16 .b32 tiles[1024]; .reg .b32 a<4>, b<4>, c<8>; {start} {}
        mov.u32 r0, tiles; mad.lo.u32 r1, t, 16, r0; mov.u32 r3, %nctaid.x;
        again: ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{a0, a1, a2, a3}}, [r1];
        ldmatrix.sync.aligned.m8n8.x2.shared.b16 {{b0, b1}}, [r1+512]; {} {between}
        ldmatrix.sync.aligned.m8n8.x2.shared.b16 {{b2, b3}}, [r1+1024]; {}
        add.u32 r1, r1, 16; sub.u32 r3, r3, 1; setp.ne.u32 p0, r3, 0; @p0 bra again;
        st.global.v4.b32 [slot], {{c0, c1, c2, c3}}; st.global.v4.b32 [slot+16], {{c4, c5, c6, c7}};",
        (0..8).map(|index| format!("mov.b32 c{index}, 0;")).collect::<String>(),
        product("c0, c1, c2, c3", "b0, b1"),
        product("c4, c5, c6, c7", "b2, b3"),
    );
    crate::module("", &body)
}

/// The machine code of a kernel's loop.
fn loop_of(text: &str, arch: &str) -> String {
    let code = assembly(text, arch);
    code.split_once("Inner Loop Header").unwrap().1.split_once("s_cbranch").unwrap().0.into()
}

#[test]
fn a_loop_of_products_pairs_them_and_moves_nothing_between_lanes() {
    let rescale = (0..8).map(|index| format!("mul.f32 c{index}, c{index}, 0f3f000000;")).collect::<String>();
    for text in [looping("", ""), looping("", "").replace("again:", &format!("again: {rescale}"))] {
        for (arch, instruction, count) in [("gfx1100", "v_wmma", 1), ("gfx942", "v_mfma", 2)] {
            let body = loop_of(&text, arch);
            assert_eq!(body.matches(instruction).count(), count, "{body}");
            assert!(!body.contains("_dpp") && !body.contains("bpermute"), "{body}");
        }
    }
}

#[test]
fn sums_of_halves_are_rescaled_without_a_move_for_each_tile() {
    let moves = |tiles: usize| {
        let sums = |tile: usize| format!("{{c{}, c{}}}", 2 * tile, 2 * tile + 1);
        let each = |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
        let product = |tile| {
            let (sums, offset) = (sums(tile), 256 * tile);
            format!(
                "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {{b0, b1}}, [r1+{offset}];
                mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {sums}, {{a0, a1, a2, a3}}, {{b0, b1}}, {sums};"
            )
        };
        let body = format!(
            ".shared .align 16 .b32 tiles[2048]; .reg .b32 a<4>, b<2>, c<16>; {}
            mov.u32 r0, tiles; mad.lo.u32 r1, t, 16, r0; mov.u32 r3, %nctaid.x;
            again: ld.shared.b32 r2, [r1]; {} ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{a0, a1, a2, a3}}, [r1]; {}
            add.u32 r1, r1, 16; sub.u32 r3, r3, 1; setp.ne.u32 p0, r3, 0; @p0 bra again; {}",
            each(2 * tiles, &|index| format!("mov.b32 c{index}, 0;")),
            each(2 * tiles, &|index| format!("mul.f16x2 c{index}, c{index}, r2;")),
            each(tiles, &product),
            each(tiles, &|tile| format!("st.global.v2.b32 [slot+{}], {};", 4096 * tile, sums(tile))),
        );
        loop_of(&crate::module("", &body), "gfx1100").matches("_dpp").count()
    };
    assert_eq!(moves(8), moves(2));
}

#[test]
fn the_warps_of_a_wave_share_their_loads_if_the_block_shows_that_they_are_the_same() {
    let rows = ".reg .b32 lane; and.b32 lane, t, 0x5f; mad.lo.u32 r1, lane, 16, r0;";
    let text = looping("", "").replace("mad.lo.u32 r1, t, 16, r0;", rows);
    let loads = |shape: &str| {
        let body = loop_of(&text.replace(".u64 out)", &format!(".u64 out) {shape}")), "gfx942");
        body.matches("ds_read_b64").count() + 2 * body.matches("ds_read2").count()
    };
    assert_eq!([loads(".reqntid 128"), loads("")], [2, 4]);
}

#[test]
fn a_plan_gives_way_where_its_conditions_fail() {
    let count = |start, between, gfx| {
        let ir = crate::lowered(&looping(start, between), gfx);
        let calls = |name| ir.lines().filter(|line| line.contains(" call ") && line.contains(name)).count();
        (calls("amdgcn.wmma") + calls("amdgcn.mfma"), calls("amdgcn.ballot"))
    };
    assert_eq!([count("", "", "gfx1100"), count("", "", "gfx942")], [(1, 0), (2, 0)]);
    // The second product can neither load its B earlier, nor make the first wait.
    assert_eq!(count("", "st.shared.b32 [r1+1024], c0;", "gfx1100"), (2, 0));
    let one_warp_leaves = "setp.lt.u32 p1, t, 32; @p1 ret;";
    assert_eq!([count(one_warp_leaves, "", "gfx1100"), count(one_warp_leaves, "", "gfx942")], [(1, 0), (4, 2)]);
}

#[test]
fn many_products_share_their_portable_form() {
    let text = |count| product("tf32", &vec![("m16n8k8", "{a0, a1, a2, a3}, {a4, a5}"); count]);
    let length = |count| crate::lowered(&text(count), "gfx1100").matches("@llvm.fma").count();
    assert_eq!(length(400), length(1));
    let gpu = gpu();
    let float =
        |count| crate::run(&gpu, &text(count).replace("80608060", "80000000").replace("3f803f80", "3f800000"), 96);
    let [none, one, many] = [0, 1, 40].map(|count| float(count).into_iter().map(f32::from_bits).collect::<Vec<_>>());
    assert_ne!(none, one);
    assert_eq!(many, Vec::from_iter(none.iter().zip(one).map(|(none, one)| none + 40.0 * (one - none))));
}
