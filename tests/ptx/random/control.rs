//! Branches, loops and calls.

use super::values::choose;
use super::writer::{Company, Writer};

const CONDITIONS: [&str; 5] = [
    "mov.pred ?, $p;",
    "setp.<lt|gt>.<s32|u32> ?, $r, $r;",
    "and.b32 t0, $r, <1|6>; setp.eq.u32 ?, t0, 0;",
    "and.b32 t0, me, <1|3|16|32>; setp.eq.u32 ?, t0, 0;",
    "mov.u32 t0, %tid.<x|x|y>; setp.<lt|ge>.u32 ?, t0, <1|2|20|32|64>;",
];
const PARAMETERS: &str = "(.reg .b32 sum0, .reg .b32 levels, .reg .b32 members, .reg .b64 cells0, .reg .b64 own0)";

impl Writer {
    pub fn condition(&mut self, predicate: &str) {
        let condition = self.pick(&CONDITIONS).replace('?', predicate);
        let condition = choose(&mut self.random, &condition);
        self.put(&condition);
    }

    /// The register that names the lanes in this company, unless inner statements are to do without.
    fn mask(&mut self, company: Company) -> Option<u32> {
        match company {
            Company::Lanes(mask) if self.random.bool() => Some(mask),
            Company::Block if self.random.bool() => Some(0),
            _ => None,
        }
    }

    pub fn control(&mut self, company: Company) {
        match self.random.u32(..10) {
            0..3 => self.branch(company),
            3..6 => self.repeat(company),
            6 => self.switch(),
            7 | 8 if self.in_kernel => self.call(company),
            _ => match self.loop_end.clone().filter(|_| company == Company::Unknown) {
                Some(end) => {
                    self.condition("s0");
                    self.put(&format!("@s0 bra {end};"));
                }
                None => self.branch(company),
            },
        }
    }

    fn branch(&mut self, company: Company) {
        let ([other, end], depth, mask) = ([0; 2].map(|_| self.label()), self.depth, self.mask(company));
        self.condition("s0");
        if let Some(mask) = mask {
            self.put(&format!(
                "vote.sync.ballot.b32 t0, s0, m{mask}; xor.b32 t1, t0, m{mask}; selp.b32 m{depth}, t0, t1, s0;"
            ));
        }
        let inner = mask.map_or(Company::Unknown, |_| Company::Lanes(depth));
        self.put(&format!("@s0 bra {other};"));
        self.statements(inner, 3);
        self.put(&format!("bra {end}; {other}:"));
        if self.random.bool() {
            self.statements(inner, 2);
        }
        self.put(&format!("{end}:"));
    }

    fn repeat(&mut self, company: Company) {
        let ([top, middle, end], depth, mask) = ([0; 3].map(|_| self.label()), self.depth, self.mask(company));
        let is_uniform = self.random.u32(..3) == 0;
        let (count, inner, vote) = match mask {
            _ if is_uniform => ("ur1", company, String::new()),
            Some(mask) => {
                self.put(&format!("mov.b32 m{depth}, m{mask};"));
                ("$r", Company::Lanes(depth), format!("vote.sync.ballot.b32 m{depth}, s0, m{depth};"))
            }
            None => ("$r", Company::Unknown, String::new()),
        };
        // Only a thread that nobody counts on may leave early, or come in by a second way.
        let is_free = inner == Company::Unknown;
        let outer_end = std::mem::replace(&mut self.loop_end, is_free.then(|| end.clone()));
        self.put(&format!("and.b32 n{depth}, {count}, 3;"));
        if is_free && self.random.u32(..4) == 0 {
            self.put(&format!("@$p bra {middle};"));
        }
        self.put(&format!("{top}: setp.gt.s32 s0, n{depth}, 0; {vote} @!s0 bra {end};"));
        self.statements(inner, 2);
        self.put(&format!("{middle}:"));
        self.statements(inner, 1);
        self.put(&format!("sub.s32 n{depth}, n{depth}, 1; bra {top}; {end}:"));
        self.loop_end = outer_end;
    }

    fn switch(&mut self) {
        let [table, first, second, third, end] = [0; 5].map(|_| self.label());
        self.put(&format!(
            "and.b32 t0, $r, 3; {table}: .branchtargets {first}, {third}, {second}, {end}; brx.idx t0, {table};"
        ));
        for case in [first, second, third] {
            self.put(&format!("{case}:"));
            self.statements(Company::Unknown, 1);
            if self.random.bool() {
                self.put(&format!("bra {end};"));
            }
        }
        self.put(&format!("{end}:"));
    }

    fn call(&mut self, company: Company) {
        let (callee, mask) = match company {
            Company::Block if self.random.bool() => (company, 0),
            _ => self.mask(company).map_or((Company::Unknown, 0), |mask| (Company::Lanes(0), mask)),
        };
        let (name, levels) = (self.define(callee), if callee == Company::Block { "ur1" } else { "$r" });
        let arguments = format!("(sum, t1, m{mask}, cells, own)");
        self.put(&format!("and.b32 t1, {levels}, 3;"));
        if callee == Company::Unknown && self.random.bool() {
            let (other, prototype) = (self.define(callee), self.label());
            self.put(&format!(
                "mov.u64 w0, {name}; @$p mov.u64 w0, {other};
{prototype}: .callprototype (.reg .b32 _) _ (.reg .b32 _, .reg .b32 _, .reg .b32 _, .reg .b64 _, .reg .b64 _);
call (t0), w0, {arguments}, {prototype}; mov.b32 $R, t0;"
            ));
        } else {
            self.put(&format!("call (t0), {name}, {arguments}; mov.b32 $R, t0;"));
        }
    }

    /// A new function, which may call itself `levels` deep.
    fn define(&mut self, company: Company) -> String {
        let (name, bottom) = (format!("function{}", self.label()), self.label());
        let start = "mov.b32 sum, sum0; mov.b32 m0, members; mov.b64 cells, cells0; mov.b64 own, own0;
ld.const.u32 ur0, [table]; ld.const.u32 ur1, [table+4];";
        self.in_kernel = false;
        let text = self.function(&format!(".func (.reg .b32 result) {name}{PARAMETERS}"), start, |w| {
            w.statements(company, 2);
            if w.random.u32(..3) == 0 {
                let vote = if company == Company::Unknown { "" } else { "vote.sync.ballot.b32 t0, s0, m0;" };
                w.put(&format!(
                    "setp.ne.u32 s0, levels, 0; mov.b32 t0, 0; {vote} @!s0 bra {bottom}; sub.u32 t1, levels, 1;
call (t2), {name}, (sum, t1, t0, cells, own); mov.b32 $R, t2; {bottom}:"
                ));
                w.statements(company, 1);
            }
            w.put("mov.b32 result, sum; ret;");
        });
        self.in_kernel = true;
        self.functions += &text;
        name
    }
}
