//! Instructions that end a block: branches, calls, barriers and the end of the program.

use crate::syntax::{Decoded, Statement};
use crate::value::Type;
use crate::wave::{Scalar, Scalars, sgpr};
use crate::{Class, FaultKind};

#[derive(Clone, Copy)]
pub enum Condition {
    Always,
    Scc(bool),
    /// Whether any lane's bit is set in the register.
    AnyLane(u8, bool),
}

impl Condition {
    #[inline(always)]
    pub fn holds(self, scalars: &Scalars) -> bool {
        match self {
            Self::Always => true,
            Self::Scc(wanted) => (scalars.get(sgpr::SCC) != 0) == wanted,
            Self::AnyLane(register, wanted) => (scalars.mask(register) != 0) == wanted,
        }
    }
}

/// How a block ends.
pub enum Transfer {
    /// The last step changed what instructions mean.
    Next,
    Branch {
        condition: Condition,
        target: u64,
    },
    /// A call or a return. The address after it goes to `link`.
    Jump {
        target: Scalar,
        link: u8,
    },
    Barrier,
    Sleep,
    End,
    Fault(FaultKind),
}

pub fn decode_transfer(statement: &Statement, next: u64) -> Decoded<Option<(Class, Transfer)>> {
    let target = next.wrapping_add_signed(4 * i64::from(statement.word as i16));
    let branch = |condition| Transfer::Branch { condition, target };
    let address = |position| statement.operand(position)?.scalar(Type::U64);
    let link = || statement.operand(0)?.scalar_destination();
    let transfer = match statement.name {
        "s_barrier" | "s_barrier_wait" => return Ok(Some((Class::Barrier, Transfer::Barrier))),
        "s_sleep" => return Ok(Some((Class::Wait, Transfer::Sleep))),
        "s_branch" => branch(Condition::Always),
        "s_cbranch_scc0" => branch(Condition::Scc(false)),
        "s_cbranch_scc1" => branch(Condition::Scc(true)),
        "s_cbranch_vccz" => branch(Condition::AnyLane(sgpr::VCC, false)),
        "s_cbranch_vccnz" => branch(Condition::AnyLane(sgpr::VCC, true)),
        "s_cbranch_execz" => branch(Condition::AnyLane(sgpr::EXEC, false)),
        "s_cbranch_execnz" => branch(Condition::AnyLane(sgpr::EXEC, true)),
        "s_setpc_b64" => Transfer::Jump { target: address(0)?, link: sgpr::DISCARD },
        "s_swappc_b64" => Transfer::Jump { target: address(1)?, link: link()? },
        "s_call_b64" => Transfer::Jump { target: Scalar::constant(target), link: link()? },
        "s_endpgm" => Transfer::End,
        "s_trap" => Transfer::Fault(FaultKind::Trap(statement.word & 0xff)),
        "s_sethalt" => Transfer::Fault(FaultKind::Undefined("the wave halted, and nothing will resume it")),
        // Padding. The zeros between two sections read as the second.
        "s_code_end" | "v_illegal" => Transfer::Fault(FaultKind::WildJump(next - 4)),
        _ => return Ok(None),
    };
    Ok(Some((Class::Branch, transfer)))
}
