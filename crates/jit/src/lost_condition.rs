//! Works round a fault in LLVM that shows only in the machine code.
//!
//! When one uniform comparison feeds both a branch and a scalar select, LLVM merges the two `s_and` instructions that
//! prepare them. A late pass then finds that the branch needs none, and deletes it. The select reads a stale condition.

use crate::worker::Job;
use crate::{Error, Output, Target};

const VCC: u32 = 106;

/// Runs a job whose first step generates code. If that code may have the fault, runs it again with no merging.
pub(crate) fn avoided(
    mut job: Job,
    target: &Target,
    run: impl Fn(&Job) -> Result<Output, Error>,
) -> Result<Output, Error> {
    let output = run(&job)?;
    if !may_be_in(&output.bytes, target.processor()) {
        return Ok(output);
    }
    job.steps[0].options.extend(["-mllvm", "-disable-machine-cse"].map(String::from));
    run(&job)
}

/// Looks for a scalar select and then a branch on `vcc`, with no scalar write of `vcc` since it was compared into.
fn may_be_in(object: &[u8], processor: &str) -> bool {
    let is_before_gfx11 = processor.starts_with("gfx9") || processor.starts_with("gfx10");
    let (selects, branches_on_vcc, branches) = if is_before_gfx11 {
        (0x0a..=0x0b, 0xbf86..=0xbf87, 0xbf84..=0xbf89)
    } else {
        (0x30..=0x31, 0xbfa3..=0xbfa4, 0xbfa1..=0xbfa6)
    };
    let (mut has_select, mut has_own_vcc) = (false, false);
    for word in object.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)) {
        let (is_scalar, opcode) = (word >> 30 == 0b10, word >> 23 & 0x7f);
        if branches.contains(&(word >> 16)) {
            if branches_on_vcc.contains(&(word >> 16)) && has_select && !has_own_vcc {
                return true;
            }
            (has_select, has_own_vcc) = (false, false);
        } else if is_scalar && opcode < 0x60 {
            has_select |= selects.contains(&opcode);
            has_own_vcc |= word >> 16 & 0x7f == VCC;
        } else if word >> 25 == 0b011_1110 {
            // A vector comparison. It may also be the second word of something else, so the select is not forgotten.
            has_own_vcc = false;
        }
    }
    false
}
