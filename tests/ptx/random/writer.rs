//! Writes a random module. Every statement mixes its result into `sum`, which each thread stores at its end.

use std::fmt::Write;

use fastrand::Rng;

use super::memory::{CELL_BYTES, OWN_BYTES};
use super::values;
use crate::PREAMBLE;

const REGISTERS: &str = ".reg .b32 r<4>, ur<2>, t<4>, k<32>, m<32>, n<32>, sum, me, lane, slot; .reg .b16 h<2>;
.reg .b64 q<2>, uq0, w<2>, kq<32>, cells, own; .reg .f32 f<3>, uf0, kf<32>; .reg .f64 d<2>, ud0, kd<32>;
.reg .pred p<2>, up0, s<2>, c<32>;\n";

/// Which threads are sure to run a statement together.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Unknown,
    /// The lanes that the register `m` with this number names.
    Lanes(u32),
    /// All of the block that has not exited. `m0` names those of the warp.
    Block,
}

pub struct Writer {
    pub random: Rng,
    pub block: [u32; 3],
    text: String,
    /// Finished device functions.
    pub functions: String,
    labels: u32,
    /// Statements that may still be written.
    pub budget: u32,
    /// Statements that enclose this one. It numbers the registers that must outlive inner ones.
    pub depth: u32,
    pub in_kernel: bool,
    /// Where a thread may jump to leave the innermost loop.
    pub loop_end: Option<String>,
    /// Whether this module makes threads wait for each other from different places.
    pub is_intricate: bool,
}

impl Writer {
    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    /// Writes PTX in which `$r` is any source of that class, and `$R` a destination. See [`values::fill`].
    pub fn put(&mut self, template: &str) {
        let line = values::fill(&mut self.random, template);
        writeln!(self.text, "{line}").unwrap();
    }

    pub fn statements(&mut self, company: Company, most: u32) {
        self.depth += 1;
        for _ in 0..self.random.u32(1..=most) {
            self.statement(company);
        }
        self.depth -= 1;
    }

    fn statement(&mut self, company: Company) {
        self.budget = self.budget.saturating_sub(1);
        let mask = match company {
            Company::Unknown => None,
            Company::Lanes(mask) => Some(mask),
            Company::Block => Some(0),
        };
        match (self.random.u32(..20), mask) {
            (0..5, _) if self.budget > 0 && self.depth < 5 => self.control(company),
            (5..8, _) => self.access(),
            (8, _) => self.atomic(),
            (9..12, Some(mask)) => self.warp_operation(mask),
            (12..14, _) if company == Company::Block => self.barrier(),
            _ => {
                let form = self.pick(values::FORMS);
                let form = values::choose(&mut self.random, form);
                self.put(&form);
            }
        }
    }

    /// Gives the text that `body` writes as a function of its own, which starts with `sum`, `cells` and `own` set.
    pub fn function(&mut self, header: &str, start: &str, body: impl FnOnce(&mut Self)) -> String {
        let outer = (std::mem::take(&mut self.text), self.loop_end.take());
        let [width, height, _] = self.block;
        self.put(&format!(
            "{header} {{\n{REGISTERS}.local .align 16 .b8 private[{OWN_BYTES}];
mov.u32 t0, %tid.z; mov.u32 t1, %tid.y; mov.u32 t2, %tid.x; mad.lo.u32 me, t0, {height}, t1; mad.lo.u32 me, me, {width}, t2;
mov.u32 lane, %laneid; mov.u32 slot, near; mad.lo.u32 slot, me, {OWN_BYTES}, slot;
{start}
ld.global.v4.b32 {{r0, r1, r2, r3}}, [own]; ld.global.v2.b64 {{q0, q1}}, [own+16];
st.local.v4.b32 [private], {{r0, r1, r2, r3}}; st.local.v2.b64 [private+16], {{q1, q0}};
mov.b32 f0, r1; mov.b32 f1, r2; cvt.rn.f32.s32 f2, r3; mov.b64 d0, q0; cvt.f64.f32 d1, f0;
mov.b64 uq0, {{ur0, ur1}}; mov.b32 uf0, ur0; mov.b64 ud0, uq0; setp.lt.s32 up0, ur0, ur1;
setp.lt.s32 p0, r0, r1; setp.lt.u32 p1, me, 40;"
        ));
        body(self);
        self.put("}");
        self.loop_end = outer.1;
        std::mem::replace(&mut self.text, outer.0)
    }
}

pub fn module(mut random: Rng, block: [u32; 3]) -> String {
    let (is_intricate, table) = (random.u32(..4) == 0, [0; 2].map(|_| values::word(&mut random)));
    let (text, functions, labels, depth, loop_end) = Default::default();
    let mut writer =
        Writer { random, block, text, functions, labels, budget: 12, depth, in_kernel: true, loop_end, is_intricate };
    let threads = writer.threads();
    let start = format!(
        "ld.param.u64 cells, [memory]; ld.param.u32 ur0, [uniform]; ld.param.u32 ur1, [uniform+8];
mov.u32 t0, %ctaid.x; mad.lo.u32 t0, t0, {threads}, me; mad.wide.u32 own, t0, {OWN_BYTES}, cells; add.u64 own, own, {CELL_BYTES};
mov.u32 sum, 0; and.b32 t0, me, -32; sub.u32 t0, {threads}, t0; shl.b32 m0, -1, t0; not.b32 m0, m0;"
    );
    let kernel =
        writer.function(".visible .entry k(.param .u64 memory, .param .align 4 .b8 uniform[16])", &start, |w| {
            w.put("st.shared.v4.b32 [slot], {r3, r2, r1, r0}; st.shared.v2.b64 [slot+16], {q0, q1};");
            w.put("mov.u32 t0, posts; mad.lo.u32 t0, me, 4, t0; st.shared.u32 [t0], r2;");
            w.put("st.shared.v4.b32 [totals], {0, 0, 0, 0}; bar.sync 0;");
            while w.budget > 0 {
                w.statements(Company::Block, 1);
            }
            w.put("END: st.global.u32 [own], sum; ret;");
        });
    format!(
        "{PREAMBLE}.const .u32 table[2] = {{{}, {}}};
.shared .align 16 .b8 near[{}];\n.shared .align 4 .b8 posts[{}];\n.shared .align 16 .b8 totals[16];\n{}{kernel}",
        table[0],
        table[1],
        threads * OWN_BYTES,
        threads * 4,
        writer.functions
    )
}
