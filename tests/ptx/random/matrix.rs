//! Random kernels of matrix instructions. Their factors are small whole numbers, so every GPU's sums are exact.
//!
//! `a` has two fragments of A, `b` four of B, and `c` six tiles of sums. All that they come to is mixed into `sum`.

use fastrand::Rng;

use super::memory::{CELL_BYTES, OWN_BYTES};
use super::values::choose;
use crate::PREAMBLE;

/// The first eight fill waves of 64. The last three end in part of a warp.
pub const BLOCKS: [[u32; 3]; 15] = [
    [64, 1, 1],
    [128, 1, 1],
    [32, 2, 1],
    [32, 4, 1],
    [96, 2, 1],
    [32, 2, 2],
    [64, 2, 1],
    [64, 1, 2],
    [32, 1, 1],
    [32, 3, 1],
    [16, 4, 1],
    [8, 3, 4],
    [40, 2, 1],
    [33, 1, 1],
    [5, 3, 7],
];
const TILE_WORDS: u32 = 2048;

#[derive(Clone, Copy)]
struct Kind {
    /// The types of A and B.
    factors: [&'static str; 2],
    sums: &'static str,
    /// That of two registers of B.
    depth: u32,
    /// The bits of a word of ones, or 0 if any word will do.
    ones: u32,
}

const KINDS: [Kind; 9] = {
    const fn kind(a: &'static str, b: &'static str, sums: &'static str, depth: u32, ones: u32) -> Kind {
        Kind { factors: [a, b], sums, depth, ones }
    }
    let (halves, bytes) = (kind("f16", "f16", "f32", 16, 0x3c00_3c00), kind("s8", "s8", "s32", 32, 0));
    [
        halves,
        halves,
        bytes,
        bytes,
        kind("f16", "f16", "f16", 16, 0x3c00_3c00),
        kind("bf16", "bf16", "f32", 16, 0x3f80_3f80),
        kind("tf32", "tf32", "f32", 8, 0x3f80_0000),
        kind("u8", "s8", "s32", 32, 0),
        kind("s4", "u4", "s32", 64, 0),
    ]
};

struct Writer {
    random: Rng,
    kind: Kind,
    block: [u32; 3],
    text: String,
    labels: u32,
    /// Whether most products start from zero and are used at once, as in kernels for quantised weights.
    is_eager: bool,
    /// Whether the block's shape is declared, and most factors are loaded from addresses whose bits are mixed.
    is_swizzled: bool,
}

fn list(name: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    format!("{{{}}}", Vec::from_iter(numbers.into_iter().map(|number| format!("{name}{number}"))).join(", "))
}

impl Writer {
    fn put(&mut self, template: &str) {
        self.text += &(choose(&mut self.random, template) + "\n");
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    /// The numbers of a tile's registers.
    fn tile(&self, tile: u32) -> std::ops::Range<u32> {
        4 * tile..4 * tile + if self.kind.sums == "f16" { 2 } else { 4 }
    }

    /// Makes elements of -1, 0 and 1 from any word.
    fn tame(&mut self, to: &str, from: &str) {
        let ones = self.kind.ones;
        let (lowest, one, signs) =
            if ones & 0xffff == 0 { (1, ones, 1 << 31) } else { (0x1_0001, ones & 0xffff, 0x8000_8000_u32) };
        self.put(&format!("mul.lo.u32 t0, {from}, 0x9e3779b1; shr.u32 t1, t0, 13; xor.b32 t0, t0, t1;"));
        self.put(&match ones {
            0 => format!("mov.b32 {to}, t0;"),
            _ => format!("and.b32 t1, t0, {lowest}; and.b32 t0, t0, {signs}; mad.lo.u32 {to}, t1, {one}, t0;"),
        });
    }

    /// Gives new values to `count` registers.
    fn load(&mut self, name: &str, first: u32, count: u32) {
        let (offset, mut numbers) = (16 * self.random.u32(..64), Vec::from_iter(first..first + count));
        match self.random.u32(..if self.is_swizzled { 6 } else { 10 }) {
            0..5 => {
                if self.one_in(3) {
                    self.random.shuffle(&mut numbers);
                }
                let trans = if self.kind.factors[0] == "tf32" { "" } else { "<||.trans>" };
                let load = format!("ldmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 {}", list(name, numbers));
                self.put(&format!("add.u32 place, <rows|rows|loaded>, {offset}; {load}, <[place]|[rows+{offset}]>;"));
            }
            5..9 => {
                let base = choose(&mut self.random, "<line|line|line|skewed>");
                let step = if self.one_in(6) { 4 } else { 16 };
                (0..count).for_each(|it| {
                    self.put(&format!("ld.shared.b32 {name}{}, [{base}+{}];", first + it, offset + step * it))
                });
            }
            _ => numbers.into_iter().for_each(|number| {
                self.put(&format!("add.u32 t2, sum, {number};"));
                self.tame(&format!("{name}{number}"), "t2");
            }),
        }
    }

    /// Makes an address of 16 aligned bytes from fields of the thread's number, and from a value that all threads share.
    fn swizzle(&mut self, to: &str) {
        self.text += "{ .reg .b32 y<17>;\n";
        self.put("and.b32 y0, <zero|zero|u0>, <0x30|0x400>;");
        let parts = self.random.u32(2..=4);
        for part in 0..parts {
            let ([source, field, masked, all], mask) =
                ([1, 2, 3, 4].map(|it| 4 * part + it), self.random.u32(1..64) << 4);
            self.put(&format!(
                "mov.u32 y{source}, <%tid.x|%tid.x|%tid.x|%laneid|%tid.y|me>;
<shl.b32 y{field}, y{source}, 4|shl.b32 y{field}, y{source}, 7|shl.b32 y{field}, y{source}, 1|shr.u32 y{field}, y{source}, 1|mul.lo.u32 y{field}, y{source}, 48|bfe.u32 y{field}, y{source}, 1, 6>;
and.b32 y{masked}, y{field}, <{mask}|{}>; <or.b32|xor.b32|xor.b32|add.u32> y{all}, y{}, y{masked};",
                mask & mask << 1,
                4 * part,
            ));
        }
        self.put(&format!("add.u32 {to}, start, y{}; }}", 4 * parts));
    }

    fn consume(&mut self, tile: u32) {
        for register in self.tile(tile) {
            self.put(&match self.kind.sums {
                "f16" => format!("mov.b32 {{h0, h1}}, c{register}; cvt.rzi.s32.f16 t0, h0; cvt.rzi.s32.f16 t1, h1; mad.lo.u32 t0, t1, 99, t0;"),
                "f32" => format!("cvt.rzi.s32.f32 t0, c{register};"),
                _ => format!("mov.b32 t0, c{register};"),
            });
            self.put("mad.lo.u32 sum, sum, 31, t0;");
        }
    }

    fn copy(&mut self, to: u32, from: Option<u32>) {
        for (index, register) in self.tile(to).enumerate() {
            let source = from.map_or("<0|zero>".into(), |from| format!("c{}", 4 * from + index as u32));
            self.put(&format!("mov.b32 c{register}, {source};"));
        }
    }

    /// Products that share A, with other work between them.
    fn products(&mut self, is_block: bool) {
        let (Kind { factors: [left, right], sums, depth, .. }, a) = (self.kind, 4 * self.random.u32(..2));
        let (steps, first) = (if self.one_in(5) { 1 } else { 2 }, 2 * self.random.u32(..2));
        let mut columns = Vec::from_iter(0..[1, 2, 2, 2, 3, 4, 4][self.random.usize(..7)]);
        if self.one_in(4) {
            self.random.shuffle(&mut columns);
        }
        // Loads that follow the products serve the next round of a loop.
        let (when, is_busy) = (self.random.u32(..4), self.one_in(3));
        let reload =
            |w: &mut Self| [("a", a), ("b", 0), ("b", 4)].into_iter().for_each(|(name, first)| w.load(name, first, 4));
        if when < 2 {
            reload(self);
        }
        for column in columns {
            let tile = first + column;
            if when == 2 {
                self.load("b", 2 * column, 2);
            }
            if self.is_eager || self.one_in(12) {
                self.copy(tile, None);
            }
            let result = if self.one_in(6) { 6 } else { tile };
            self.put(&format!(
                "mma.sync.aligned.m16n8k{}.row.col.{sums}.{left}.{right}.{sums} {}, {}, {}, {};",
                depth * steps / 2,
                list("c", self.tile(result)),
                list("a", a..a + 2 * steps),
                list("b", 2 * column..2 * column + steps),
                list("c", self.tile(tile)),
            ));
            if result != tile {
                self.copy(tile, Some(result));
            }
            if self.is_eager {
                self.consume(tile);
            }
            if is_busy && self.random.bool() {
                self.other_work(is_block);
            }
        }
        if when == 3 {
            reload(self);
        }
    }

    /// A product of 16 by 16 on two tiles.
    fn whole_product(&mut self) {
        let (Kind { factors: [ty, other], sums, depth, .. }, tile) = (self.kind, 2 * self.random.u32(..3));
        let (count, types, depth) = match ty {
            _ if ty != other => return,
            "f16" => (8, format!("{sums}.{sums}"), depth),
            "s8" => (2, "s32.s8.s8.s32".into(), 16),
            _ => (4, format!("f32.{ty}.{ty}.f32"), depth),
        };
        let ([a, b], layouts) = (
            [0, 8].map(|first| list("w", first..first + count)),
            [0; 2].map(|_| choose(&mut self.random, "<row|col>")),
        );
        for (name, registers, layout) in [("a", &a, &layouts[0]), ("b", &b, &layouts[1])] {
            self.put(&format!(
                "add.u32 place, corner, <0|256|1024>; wmma.load.{name}.sync.aligned.{layout}.m16n16k{depth}.shared.{ty} {registers}, [place]<|, 32|, 48|, stride>;"
            ));
        }
        let sums = list("c", self.tile(tile).chain(self.tile(tile + 1)));
        self.put(&format!(
            "wmma.mma.sync.aligned.{}.m16n16k{depth}.{types} {sums}, {a}, {b}, {sums};",
            layouts.join(".")
        ));
    }

    fn other_work(&mut self, is_block: bool) {
        let (tile, other) = (self.random.u32(..6), self.random.u32(..6));
        match self.random.u32(..12) {
            0 => self.consume(tile),
            1 => self.copy(tile, Some(other)),
            2 | 3 if self.kind.sums == "f32" => {
                self.put("and.b32 t0, sum, 0x80000000; or.b32 sign0, t0, 0x3f800000; shl.b32 t0, sum, 31; or.b32 sign1, t0, 0x3f800000;");
                let form = choose(&mut self.random, "<mul.f32 ?, ?, !|add.f32 ?, !, ?|fma.rn.f32 ?, ?, !, 0f40000000>;");
                for register in tile / 2 * 8..tile / 2 * 8 + 8 {
                    self.put(&form.replace('?', &format!("c{register}")).replace('!', &format!("sign{}", register / 2 % 2)));
                }
            }
            2 | 3 | 11 if self.kind.sums == "f16" && self.is_swizzled => {
                self.put("and.b32 t0, sum, 0x80008000; or.b32 sign0, t0, 0x3c003c00; shl.b32 t0, sum, 15; and.b32 t0, t0, 0x80008000; or.b32 sign1, t0, 0x3c003c00;");
                let form = choose(&mut self.random, "<mul.f16x2 ?, ?, !|sub.f16x2 ?, !, ?|fma.rn.f16x2 ?, ?, !, sign0>;");
                for register in (0..6).flat_map(|tile| self.tile(tile)).collect::<Vec<_>>() {
                    self.put(&form.replace('?', &format!("c{register}")).replace('!', &format!("sign{}", register % 2)));
                }
            }
            4 => self.put(&format!("and.b32 t0, sum, 4; setp.eq.u32 p, t0, 0; @p mov.b32 <a1|a6|b0|b3|c{}>, 0;", 4 * tile)),
            5 => {
                let end = self.label();
                self.put(&format!("and.b32 t0, me, <1|8|17>; setp.eq.u32 p, t0, 0; @p bra {end};"));
                self.put("<xor.b32 rows, rows, 64|xor.b32 line, line, 128|mov.b32 b2, b5|mov.b32 c1, c9>;");
                self.consume(tile);
                self.put(&format!("{end}:"));
            }
            6 => self.put("<xor.b32 rows, rows, 32|add.u32 rows, rows, 16|add.u32 line, line, 16|xor.b32 loaded, loaded, 256>;"),
            7 => self.put("shfl.sync.<bfly|bfly|up|idx>.b32 t0, sum, <1|2|4|8|16|21>, <31|31|0x181f>, -1; mad.lo.u32 sum, sum, 3, t0;"),
            8 if is_block => {
                self.put("bar.sync 0; mad.lo.u32 place, me, 4, start;");
                (0..4).for_each(|part| {
                    self.put(&format!("add.u32 t2, sum, {part};"));
                    self.tame("t2", "t2");
                    self.put(&format!("st.shared.b32 [place+{}], t2;", 1024 * part));
                });
                self.put("bar.sync 0;");
            }
            9 => self.load("a", 4 * (tile % 2), 4),
            10 => self.load("b", 2 * (tile % 4), 2),
            _ => self.put("mov.u32 t0, %<laneid|tid.x|tid.y|lanemask_lt>; mad.lo.u32 sum, sum, 5, t0;"),
        }
    }

    /// `is_block` says whether all warps come here, and not only some.
    fn statements(&mut self, depth: u32, is_block: bool) {
        for _ in 0..self.random.u32(2..=4 - depth) {
            let ([top, end], is_uniform) = ([0; 2].map(|_| self.label()), !self.one_in(4));
            let rows_are_warps = self.block[0].is_multiple_of(32);
            let chooser = if is_uniform {
                "<u0|u1|block>"
            } else if rows_are_warps {
                "<warp|row>"
            } else {
                "warp"
            };
            match self.random.u32(..12) {
                0..3 if depth < 2 => {
                    self.put(&format!("and.b32 n{depth}, {chooser}, 1; add.u32 n{depth}, n{depth}, <1|2>;"));
                    let test = format!("sub.u32 n{depth}, n{depth}, 1; setp.gt.s32 p, n{depth}");
                    let [head, tail] = match self.random.bool() {
                        true => [format!("{top}: {test}, -1; @!p bra {end};"), format!("bra {top}; {end}:")],
                        false => [format!("{top}:"), format!("{test}, 0; @p bra {top};")],
                    };
                    self.put(&head);
                    self.statements(depth + 1, is_block && is_uniform);
                    self.put(&tail);
                }
                3 if depth < 2 => {
                    self.put(&format!("and.b32 t0, {chooser}, <1|2>; setp.eq.u32 p, t0, 0; @p bra {end};"));
                    self.statements(depth + 1, is_block && is_uniform);
                    self.put(&format!("{end}:"));
                }
                4 if depth == 0 && self.one_in(4) => self.put("setp.eq.u32 p, warp, <0|1|2>; @p bra END;"),
                4..7 => self.other_work(is_block),
                7 => self.whole_product(),
                _ => self.products(is_block),
            }
        }
    }
}

pub fn module(mut random: Rng, block: [u32; 3], is_swizzled: bool) -> String {
    let (kind, is_eager) = (KINDS[random.usize(..KINDS.len())], random.u32(..3) == 0);
    // Sums of halves have arithmetic of their own, and so need a larger share.
    let kind = if is_swizzled && random.u32(..5) == 0 { KINDS[4] } else { kind };
    let mut w = Writer { random, kind, block, text: String::new(), labels: 0, is_eager, is_swizzled };
    let ([width, height, _], threads) = (block, block.iter().product::<u32>());
    let lane = if width % 32 == 0 { "<%tid.x|%laneid>" } else { "%laneid" };
    w.put(&format!(
        "mov.u32 t0, %tid.z; mov.u32 row, %tid.y; mov.u32 t1, %tid.x; mad.lo.u32 me, t0, {height}, row; mad.lo.u32 me, me, {width}, t1;
mov.u32 block, %ctaid.x; mad.lo.u32 t0, block, {threads}, me; ld.param.u64 own, [memory]; mad.wide.u32 own, t0, {OWN_BYTES}, own;
ld.global.u32 sum, [own+{CELL_BYTES}]; ld.param.u32 u0, [uniform]; ld.param.u32 u1, [uniform+8];
shr.u32 warp, me, 5; mov.u32 start, tile; mov.u32 zero, 0; mov.u32 lane, {lane}; mov.u32 n0, me;
FILL: add.u32 t2, n0, u1;"
    ));
    w.tame("t2", "t2");
    w.put(&format!(
        "mad.lo.u32 place, n0, 4, start; st.shared.u32 [place], t2; add.u32 n0, n0, {threads}; setp.lt.u32 p, n0, {TILE_WORDS};
@p bra FILL; bar.sync 0;
mul.lo.u32 x0, <me|lane>, <1|3|9>; xor.b32 x1, x0, <0|warp>; and.b32 x2, x1, 127; mad.lo.u32 rows, x2, 16, start;
and.b32 x3, sum, 0x7f0; add.u32 loaded, start, x3; and.b32 x4, lane, 3; shr.u32 x5, lane, 2; mul.lo.u32 x6, x5, <16|80|36>;
mad.lo.u32 x7, x4, 4, x6; mad.lo.u32 x8, row, 48, x7; add.u32 line, start, x8; mad.lo.u32 skewed, lane, <4|12>, start;
and.b32 x9, warp, 3; mad.lo.u32 corner, x9, 512, start; mad.lo.u32 stride, x9, 16, 16;"
    ));
    let mut shape = String::new();
    if is_swizzled {
        shape = format!(" .reqntid {width}, {height}, {}", block[2]);
        ["rows", "loaded"].into_iter().for_each(|name| w.swizzle(name));
    }
    // A part of a warp cannot run these instructions.
    if threads % 32 != 0 {
        w.put(&format!("setp.ge.u32 p, warp, {}; @p bra LAST;", threads / 32));
    }
    [("a", 0), ("a", 4), ("b", 0), ("b", 4)].into_iter().for_each(|(name, first)| w.load(name, first, 4));
    (0..6).for_each(|tile| w.copy(tile, None));
    (0..2).for_each(|_| w.statements(0, true));
    w.products(true);
    w.put("END:");
    (0..6).for_each(|tile| w.consume(tile));
    format!(
        "{PREAMBLE}.visible .entry k(.param .u64 memory, .param .align 4 .b8 uniform[16]){shape} {{
.shared .align 512 .b32 tile[{TILE_WORDS}]; .reg .b64 own; .reg .b16 h<2>; .reg .pred p;
.reg .b32 a<8>, b<8>, c<28>, w<16>, t<3>, u<2>, n<2>, x<10>, sign<2>, sum, me, lane, warp, row, block, zero;
.reg .b32 start, place, rows, loaded, line, skewed, corner, stride;
{}LAST: st.global.u32 [own+{CELL_BYTES}], sum; ret;\n}}\n",
        w.text
    )
}
