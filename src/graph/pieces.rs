//! Copies and fills that cross from one mapping of virtual memory into the next. HIP's nodes reach only one mapping.

use super::work::{Filling, Transfer, Work};
use crate::allocation::range;

/// What does the same as `work`, if that is more than one node.
pub fn of(work: &Work) -> Option<Vec<Work>> {
    let pieces: Vec<_> = match work {
        Work::Copy(copy) => {
            let piece = |checked| Work::Copy(Box::new(Transfer { checked, ..**copy }));
            copy.checked.pieces()?.into_iter().map(piece).collect()
        }
        &Work::Fill(Filling { given, context }) => {
            let element = given.elementSize as usize;
            let tiles = range::tiles(&[(given.dst, given.pitch)], given.width * element, given.height);
            let piece = |range::Tile { x, y, width, height }| {
                let mut part = given;
                (part.dst, part.width, part.height) =
                    (given.dst + (y * given.pitch + x) as u64, width / element, height);
                Work::Fill(Filling { given: part, context })
            };
            tiles.into_iter().map(piece).collect()
        }
        _ => return None,
    };
    (pieces.len() > 1).then_some(pieces)
}
