//! The matrix instructions.
//!
//! Lane `4 * group + member` holds elements of row `group` of each 8×8 tile of A and C, and of column `group` of each
//! tile of B. Of a row of A or a column of B it has every fourth word, from word `member` on. Of a row of C it has the
//! two elements from `2 * member` on.

mod layout;
mod mma;
mod native;
mod plan;
mod product;
mod quad_pair;
mod transfer;
mod wmma;

pub use plan::Plan;

use super::Rule;
use crate::decode::{Decoder, Effect};
use crate::diagnostic::Result;
use crate::ir::Value;
use crate::lower::Emitter;

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "mma" => mma::mma,
        "wmma" => wmma::wmma,
        "ldmatrix" => transfer::load,
        "stmatrix" => transfer::store,
        "movmatrix" => transfer::transpose,
        _ => return None,
    })
}

/// Takes `.sync` and `.aligned`.
fn whole_warp(d: &mut Decoder<'_>) -> Result<()> {
    d.effect(Effect::WarpAligned);
    d.effect(Effect::Varying);
    d.require("sync")?;
    if d.context.version < (crate::Version { major: 6, minor: 3 }) {
        Ok(_ = d.flag("aligned"))
    } else {
        d.require("aligned")
    }
}

/// Takes a modifier such as `.m16n8k16`, and gives the three numbers.
fn shape(d: &mut Decoder<'_>) -> Result<[u32; 3]> {
    let parse = |name: &str| {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    };
    d.take(parse).ok_or_else(|| d.invalid("needs a shape such as `.m16n8k16`"))
}

/// Takes `.row` or `.col`, and says whether it was `.row`.
fn is_row_major(d: &mut Decoder<'_>) -> Result<bool> {
    d.one_of(&[("row", true), ("col", false)])
}

fn group_and_member(e: &Emitter<'_>) -> (Value, Value) {
    (e.lshr(e.lane(), 2), e.and(e.lane(), 3))
}
