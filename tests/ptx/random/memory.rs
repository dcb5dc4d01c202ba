//! Accesses to a thread's own global, shared and local memory, and updates of cells in which order does not matter.

use super::values::choose;
use super::writer::Writer;

/// The size of the cells that the whole grid shares.
pub const CELL_BYTES: u32 = 128;
/// What a thread has for itself in each space.
pub const OWN_BYTES: u32 = 32;

/// Each has its own cell, which starts as 0.
const UPDATES: [&str; 9] = [
    "red.global.add.u32 [cells], $r;",
    "atom.<global|relaxed.sys.global|acq_rel.gpu>.max.s32 t0, [cells+4], $r;",
    "red<|.global>.min.s32 [cells+8], $r;",
    "atom<|.global>.xor.b32 t0, [cells+12], $r;",
    "red.global.or.b64 [cells+16], $q;",
    "atom.global.inc.u32 t0, [cells+24], 10;",
    "red.global.dec.u32 [cells+28], 6;",
    "and.b32 t0, $r, 255; cvt.rn.f32.u32 kf31, t0; red.global.add.f32 [cells+32], kf31;",
    "red.shared.<add.u32 [totals]|max.u32 [totals+4]|xor.b32 [totals+8]|min.s32 [totals+12]>, $r;",
];

impl Writer {
    /// Leaves an address in `w0`, aligned to `bytes`, and gives the space and the operand that name it.
    fn address(&mut self, bytes: u32, may_be_local: bool) -> (&'static str, String) {
        let local = if may_be_local { "cvta.local.u64 w1, private; @$p mov.b64 w0, w1;" } else { "" };
        let generic = format!("cvt.u64.u32 w0, slot; cvta.shared.u64 w0, w0; selp.b64 w0, w0, own, $p; {local}");
        let spaces = [(".global", "mov.b64 w0, own;"), (".shared", "cvt.u64.u32 w0, slot;"), ("", &generic)];
        let spaces = [&spaces[..], if may_be_local { &[(".local", "mov.u64 w0, private;")] } else { &[] }].concat();
        let (space, start) = self.pick(&spaces);
        let last = OWN_BYTES - bytes;
        let (step, offset) = self.pick(&[("add", 0), ("sub", last)]);
        self.put(&format!("{start} and.b32 t0, $r, {last}; cvt.u64.u32 w1, t0; {step}.u64 w0, w0, w1;"));
        (space, format!("[w0+{offset}]"))
    }

    pub fn access(&mut self) {
        let (bytes, ty, stored, loaded) = self.pick(&[
            (1, "s8", "$r", "$R"),
            (2, "u16", "$r", "$R"),
            (4, "b32", "$r", "$R"),
            (4, "b32", "$r", "$R"),
            (8, "b64", "$q", "$Q"),
            (8, "v2.b32", "{$r, $r}", "{t0, $R}"),
            (16, "v4.b32", "{$r, $r, $r, $r}", "{t0, t1, $R, t2}"),
        ]);
        if self.random.bool() {
            let (space, address) = self.address(bytes, true);
            self.put(&format!("st{space}.{ty} {address}, {stored};"));
        }
        let (space, address) = self.address(bytes, true);
        self.put(&format!("ld{space}.{ty} {loaded}, {address};"));
    }

    pub fn atomic(&mut self) {
        let again = self.label();
        let text = match self.random.u32(..8) {
            0..3 => self.pick(&UPDATES).to_owned(),
            3 => format!(
                "ld.relaxed.gpu.global.u32 t0, [cells+36]; mov.b32 n31, $r; {again}: mov.b32 t1, t0; add.u32 t2, t1, n31;
atom.global.cas.b32 t0, [cells+36], t1, t2; setp.ne.u32 s0, t0, t1; @s0 bra {again};"
            ),
            4 if self.is_intricate => format!(
                "and.b32 t0, me, 7; mad.wide.u32 w0, t0, 8, cells; mov.b32 t0, 0; {again}:
<atom.acquire.gpu.global.exch.b32 t0, [w0+64], 1; setp.ne.u32 s0, t0, 0;|and.b32 t1, t0, -2; or.b32 t2, t1, 1;
atom.acquire.gpu.global.cas.b32 t0, [w0+64], t1, t2; setp.ne.u32 s0, t0, t1;> @s0 bra {again};
ld.global.u32 t0, [w0+68]; add.u32 t0, t0, $r; st.global.u32 [w0+68], t0; st.release.gpu.global.u32 [w0+64], 0;"
            ),
            _ => {
                let (space, at) = self.address(8, false);
                let forms = [
                    format!("<add.u32|min.s32|max.u32|and.b32|or.b32|xor.b32|inc.u32|dec.u32|exch.b32> $R, {at}, $r;"),
                    format!("<add.u64|min.u64|max.s64|and.b64|exch.b64> $Q, {at}, $q;"),
                    format!("cas.b32 $R, {at}, $r, $r;"),
                ];
                format!("atom{space}.{}", forms[self.random.usize(..forms.len())])
            }
        };
        let text = choose(&mut self.random, &text);
        self.put(&text);
    }
}
