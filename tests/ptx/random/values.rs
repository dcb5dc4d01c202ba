//! Operands, and the instructions that only compute. None is approximate or may be fused.

use fastrand::Rng;

/// `<a|b>` is a choice, and `<=>` repeats the first one.
pub const FORMS: &[&str] = &[
    "<add|sub|mul.lo|mul.hi|min|max|mul24.lo|mul24.hi>.<s32|u32> $R, $r, $r;",
    "<add|sub|mul.lo|mul.hi|min|max>.<s64|u64> $Q, $q, $q;",
    "<mad.lo|mad.hi|sad|mad24.lo>.<s32|u32> $R, $r, $r, $r;",
    "<add|sub>.sat.s32 $R, $r, $r;",
    "mad.wide.<s32|u32> $Q, $r, $r, $q;",
    "shr.u32 t0, $r, <1|20|29>; or.b32 t0, t0, 1; <div|rem>.<s32|u32> $R, $r, t0;",
    "shr.u64 w0, $q, <1|40>; or.b64 w0, w0, 1; <div|rem>.<s64|u64> $Q, $q, w0;",
    "<add|sub>.cc.u32 t0, $r, $r; <=>c.u32 t1, $r, $r; mov.b64 $Q, {t0, t1};",
    "<and|or|xor>.b32 $R, $r, $r;",
    "<abs.s32|neg.s32|not.b32|cnot.b32|brev.b32|popc.b32|clz.b32|bfind.s32|bfind.shiftamt.u32> $R, $r;",
    "<popc.b64|clz.b64|bfind.s64|bfind.u64> $R, $q;",
    "and.b32 t0, $r, <31|63|-1>; <shl.b32|shr.u32|shr.s32> $R, $r, t0;",
    "and.b32 t0, $r, <63|127>; <shl.b64|shr.u64|shr.s64> $Q, $q, t0;",
    "<shf.l.wrap|shf.r.wrap|shf.l.clamp|shf.r.clamp|prmt>.b32 $R, $r, $r, $r;",
    "and.b32 t0, $r, 63; and.b32 t1, $r, 63; bfe.<s32|u32> $R, $r, t0, t1;",
    "and.b32 t0, $r, 63; and.b32 t1, $r, 63; bfi.b32 $R, $r, $r, t0, t1;",
    "lop3.b32 $R, $r, $r, $r, <0x96|0xe8|0x1b|0xca>;",
    "<dp4a|dp2a.lo|dp2a.hi>.<s32|u32>.<s32|u32> $R, $r, $r, $r;",
    "cvt.u16.u32 h0, $r; cvt.u16.u32 h1, $r; <add|sub|mul.lo|mul.hi|min|max>.<s16|u16> h0, h0, h1; cvt.<s32.s16|u32.u16> $R, h0;",
    "setp.<lt|le|eq|ne|ge>.<s32|u32> $P, $r, $r;",
    "setp.<lt|gt|ne>.<and|or|xor>.<s64|u64> $P, $q, $q, $p;",
    "setp.<lt|leu|eq|neu|num|nan|ge><|.ftz>.f32 $P, $f, $f;",
    "setp.<lt|geu|ne|equ>.f64 $P, $d, $d;",
    "testp.<finite|infinite|normal|subnormal>.f32 $P, $f;",
    "selp.b32 $R, $r, $r, $p;",
    "selp.f64 $D, $d, $d, $p;",
    "slct.b32.<s32> $R, $r, $r, $r;",
    "<add|sub|mul>.<rn|rn|rz|rm|rp><|.ftz><||.sat>.f32 $F, $f, $f;",
    "fma.<rn|rn|rz|rm|rp><|.ftz>.f32 $F, $f, $f, $f;",
    "div.<rn|rn|rz|rp><|.ftz>.f32 $F, $f, $f;",
    "<sqrt|rcp>.<rn|rn|rm><|.ftz>.f32 $F, $f;",
    "<min|max><|.ftz><|.NaN>.f32 $F, $f, $f;",
    "<abs|neg><|.ftz>.f32 $F, $f;",
    "<add.rn|sub.rm|mul.rn|mul.rz|div.rn|min|max>.f64 $D, $d, $d;",
    "fma.<rn|rn|rp>.f64 $D, $d, $d, $d;",
    "<sqrt.rn|abs|neg>.f64 $D, $d;",
    "cvt.<rni|rzi|rmi|rpi><|.ftz>.<s32|u32|s16|u8>.f32 $R, $f;",
    "cvt.<rni|rzi|rmi|rpi>.<s64|u64>.f32 $Q, $f;",
    "cvt.<rni|rzi|rmi|rpi>.<s32|u32>.f64 $R, $d;",
    "cvt.<rni|rzi>.<s64|u64>.f64 $Q, $d;",
    "cvt.<rn|rz|rm|rp>.f32.<s32|u32|s16|u8> $F, $r;",
    "cvt.<rn|rz|rm|rp>.f32.<s64|u64> $F, $q;",
    "cvt.<rn|rz|rp>.f64.<s64|u64> $D, $q;",
    "cvt.<rn|rz|rm|rp><|.ftz>.f32.f64 $F, $d;",
    "cvt<|.ftz>.f64.f32 $D, $f;",
    "cvt.<rni|rzi|rmi|rpi|sat>.f32.f32 $F, $f;",
    "cvt<|.sat>.<s8|u8|s16|u16>.<s32|u32> $R, $r;",
    "cvt<|.sat>.<s32|u32>.<s64|u64> $R, $q;",
    "cvt.<s64.s32|u64.u32|s64.s8> $Q, $r;",
    "cvt.<rn|rz|rm|rp>.f16.f32 h0, $f; cvt.f32.f16 $F, h0;",
    "cvt.<rn|rz>.bf16.f32 h0, $f; mov.b32 t0, {0, h0}; mov.b32 $F, t0;",
    "cvt.rn.f16.f32 h0, $f; cvt.rn.f16.f32 h1, $f; <add.rn|mul.rn|sub.rn|min|max>.f16 h0, h0, h1; cvt.f32.f16 $F, h0;",
    "fma.rn.f16x2 t0, $r, $r, $r; mov.b32 {h0, h1}, t0; cvt.f32.f16 $F, <h0|h1>;",
    "mov.b32 $F, $r;",
];

/// A word that is often a special integer or float.
pub fn word(random: &mut Rng) -> u32 {
    const SPECIAL: [u32; 12] = [
        0,
        1,
        !0,
        1 << 31,
        !0 >> 1,
        0x7f80_0000,
        0xff80_0000,
        0x7fc0_0000,
        0x0080_0000,
        0x007f_ffff,
        0x4f00_0000,
        0x3f00_0000,
    ];
    match random.u32(..8) {
        0 => SPECIAL[random.usize(..SPECIAL.len())],
        1 => random.u32(..70),
        2..5 => ((random.f32() - 0.5) * (1 << random.u32(..20)) as f32).to_bits(),
        _ => random.u32(..),
    }
}

/// Makes each choice in a form.
pub fn choose(random: &mut Rng, form: &str) -> String {
    let (mut parts, mut first) = (form.split('<'), None);
    let mut text = parts.next().unwrap().to_owned();
    for (choices, rest) in parts.map(|part| part.split_once('>').unwrap()) {
        let choice = if choices == "=" { first } else { random.choice(Vec::from_iter(choices.split('|'))) };
        first = first.or(choice);
        text.extend([choice.unwrap(), rest]);
    }
    text
}

/// Puts registers in place of `$r` (32 bits), `$q` (64), `$f`, `$d` and `$p`. They hold values of the lane's own, values
/// that all threads share, or constants. A capital is a destination, which is then mixed into `sum`.
pub fn fill(random: &mut Rng, template: &str) -> String {
    let mut parts = template.split('$');
    let (mut before, mut text, mut after) = (String::new(), parts.next().unwrap().to_owned(), String::new());
    let kinds = [0..6, 0..6, 0..4, 4..6, 4..5, 5..6][random.usize(..6)].clone();
    for (index, (class, rest)) in parts.map(|part| part.split_at(1)).enumerate() {
        let lower = class.to_lowercase();
        let count = match &*lower {
            "r" => 4,
            "f" => 3,
            _ => 2,
        };
        let own = format!("{lower}{}", random.u32(..count));
        text += &match (class, random.u32(kinds.clone())) {
            ("R" | "Q" | "F" | "D" | "P", _) => {
                after += &mixed(&own);
                own
            }
            (_, 0..4) => own,
            ("r", 4) => format!("ur{}", random.u32(..2)),
            ("p", _) | (_, 4) => format!("u{class}0"),
            _ => {
                let (name, bits, value) = match class {
                    "r" | "f" => (class.replace('r', ""), 32, word(random).into()),
                    _ => (class.into(), 64, u64::from(word(random)) << 32 | u64::from(word(random))),
                };
                before += &format!("mov.b{bits} k{name}{index}, {value:#x}; ");
                format!("k{name}{index}")
            }
        };
        text += rest;
    }
    before + &text + &after
}

/// GPUs differ in the bits of a NaN, so those are left out.
fn mixed(register: &str) -> String {
    let halves = "mov.b64 {t2, t3}, w1; mad.lo.u32 t3, t2, 7, t3;";
    let word = match &register[..1] {
        "r" => format!("mov.b32 t3, {register};"),
        "q" => format!("mov.b64 w1, {register}; {halves}"),
        "f" => format!("testp.number.f32 s1, {register}; selp.b32 t3, {register}, 1, s1;"),
        "d" => format!("testp.number.f64 s1, {register}; selp.b64 w1, {register}, 1, s1; {halves}"),
        _ => format!("selp.b32 t3, 3, 5, {register};"),
    };
    format!(" {word} mad.lo.u32 sum, sum, 33, t3;")
}
