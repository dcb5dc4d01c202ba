//! Operations of a warp and of a block. A value that comes from a lane outside the mask is undefined, and is dropped.

use super::values::choose;
use super::writer::{Company, Writer};

const POST: &str = "mov.u32 t0, posts; mad.lo.u32 t0, me, 4, t0; st.shared.u32 [t0], $r;";

impl Writer {
    /// Gives an instruction that writes `n30` from `n31`, and what must follow it.
    fn exchange(&mut self, mask: u32) -> (String, String) {
        // At the top, all the lanes that exist and have not exited take part.
        let named = if mask == 0 && self.in_kernel && self.random.bool() { "-1".into() } else { format!("m{mask}") };
        let (distance, segment) = (self.random.u32(..20), self.pick(&[0, 0, 16, 24]));
        let shuffles = [("up", "sub", 0), ("down", "add", 31), ("bfly", "xor", 31)];
        let (instruction, after) = match self.random.u32(..8) {
            0..3 => {
                let (mode, source, clamp) = self.pick(&shuffles);
                let ty = if source == "xor" { "b32" } else { "u32" };
                let instruction = format!("shfl.sync.{mode}.b32 n30|c31, n31, {distance}, {}", segment << 8 | clamp);
                let check = format!(
                    "{source}.{ty} t0, lane, {distance}; selp.b32 t0, t0, lane, c31; bfe.u32 t0, m{mask}, t0, 1; mul.lo.u32 n30, n30, t0;"
                );
                return (format!("{instruction}, {named};"), check);
            }
            3 => ("vote.sync.ballot.b32 n30, c30", ""),
            4 => ("vote.sync.<all|any|uni>.pred c31, c30", "selp.b32 n30, 1, 2, c31;"),
            5 => ("match.any.sync.b32 n30, n29", ""),
            _ => ("redux.sync.<add.u32|min.s32|max.u32|xor.b32|or.b32> n30, n31", ""),
        };
        (format!("{}, {named};", choose(&mut self.random, instruction)), after.into())
    }

    pub fn warp_operation(&mut self, mask: u32) {
        let inputs = "mov.b32 n31, $r; mov.pred c30, $p; and.b32 n29, n31, 3;";
        let member = format!(
            "and.b32 t1, $r, 31; bfe.u32 t2, m{mask}, t1, 1; setp.ne.u32 s0, t2, 0; selp.b32 t1, t1, lane, s0;"
        );
        let ((instruction, after), [other, end]) = (self.exchange(mask), [0; 2].map(|_| self.label()));
        let text = match self.random.u32(..8) {
            0 => format!("{member} shfl.sync.idx.b32 $R, $r, t1, 31, m{mask};"),
            1 => format!(
                "{POST} bar.warp.sync m{mask}; {member} sub.u32 t1, t1, lane; mad.lo.u32 t0, t1, 4, t0;
ld.shared.u32 $R, [t0]; bar.warp.sync m{mask};"
            ),
            2 | 3 if self.is_intricate => {
                self.condition("c29");
                format!(
                    "@c29 bra {other}; {inputs} {instruction} bra {end}; {other}: {inputs} {instruction} {end}: {after} mov.b32 $R, n30;"
                )
            }
            4 if self.is_intricate => {
                self.condition("c29");
                format!("{inputs} @c29 {instruction} {inputs} @!c29 {instruction} {after} mov.b32 $R, n30;")
            }
            _ => format!("{inputs} {instruction} {after} mov.b32 $R, n30;"),
        };
        self.put(&text);
    }

    pub fn barrier(&mut self) {
        let read = format!(
            "rem.u32 t0, $r, {}; mov.u32 t1, posts; mad.lo.u32 t0, t0, 4, t1; ld.shared.u32 t0, [t0];
ld.shared.u32 t1, [totals+<0|4|8|12>]; xor.b32 $R, t0, t1;",
            self.threads()
        );
        let read = choose(&mut self.random, &read);
        match self.random.u32(..6) {
            0 => self.put("barrier.red.popc.u32 $R, 0, $p;"),
            1 => {
                let reduction = self.pick(&["and", "or"]);
                self.put(&format!("barrier.red.{reduction}.pred $P, 0, $p;"));
            }
            2 | 3 if self.is_intricate && self.depth < 5 => {
                let [other, end] = [0; 2].map(|_| self.label());
                self.condition("s0");
                self.put(&format!("@s0 bra {other};"));
                for close in [format!("bra {end}; {other}:"), format!("{end}:")] {
                    self.statements(Company::Unknown, 1);
                    self.put(&format!("{POST} barrier.sync 0; {read}"));
                    self.put(&close);
                }
                self.put("barrier.sync 0;");
            }
            4 if self.in_kernel && self.depth == 1 => {
                self.condition("c29");
                let (stay, post) = (self.label(), if self.is_intricate { POST } else { "" });
                self.put(&format!("vote.sync.ballot.b32 m0, !c29, m0; @!c29 bra {stay}; {post}"));
                let leave = if self.is_intricate { self.pick(&["bra END;", "exit;"]) } else { "ret;" };
                self.put(&format!("{leave} {stay}:"));
                self.put(&format!("barrier.sync 0; {read} barrier.sync 0;"));
            }
            _ => self.put(&format!("{POST} barrier.sync 0; {read} barrier.sync 0;")),
        }
    }
}
