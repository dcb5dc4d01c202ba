//! The marks of bytes in global memory that were written. An access is repeated on them.

use crate::memory::{Action, Batch, Format};
use crate::simd::{LANES, Row, set_bits};

const WRITTEN: [Row; 4] = [Row([u32::MAX; LANES]); 4];

/// The marks of one batch's bytes.
pub struct Marks {
    origin: *mut u8,
    /// A lane that takes no part has the offset of one that does.
    offsets: Row,
    format: Format,
    lanes: u32,
}

impl Marks {
    /// # Safety
    ///
    /// `written` must have a mark for each byte of the batch's window, and `lanes` must be some of the batch's.
    #[inline(always)]
    pub unsafe fn of(written: *mut u8, batch: &Batch, lanes: u32, size: u32) -> Self {
        let mut offsets = Row::splat(batch.offsets[lanes.trailing_zeros() as usize % LANES]);
        offsets.merge(batch.offsets, lanes);
        let origin = written.wrapping_add(batch.origin.wrapping_sub(batch.window.start) as usize);
        Self { origin, offsets, format: Format::signed(size), lanes }
    }

    #[inline(always)]
    fn load(&self) -> [Row; 4] {
        let mut rows = WRITTEN;
        // SAFETY: the promise of `of`.
        unsafe { self.format.load(self.origin, &self.offsets, &mut rows, u32::MAX) };
        rows
    }

    #[inline(always)]
    fn store(&self, rows: &[Row; 4]) {
        // SAFETY: the promise of `of`.
        unsafe { self.format.store(self.origin, &self.offsets, rows, self.lanes) };
    }

    /// The lanes with a byte that was not written.
    #[inline(always)]
    pub fn unwritten(&self) -> u32 {
        let [a, b, c, d] = self.load();
        self.lanes & Row::from_fn(|lane| a[lane] & b[lane] & c[lane] & d[lane]).lanes_where(|all| all != u32::MAX)
    }

    /// The lanes that touch eight aligned bytes of which none was written. Fewer may be a structure's padding.
    fn blank(&self) -> u32 {
        let is_blank = |&lane: &usize| {
            let first = self.origin.wrapping_add(self.offsets[lane] as usize);
            let mut words = (0..self.format.size as usize).map(|byte| first.wrapping_add(byte).map_addr(|at| at & !7));
            // SAFETY: the promise of `of`, and marks come in whole pages.
            words.any(|word| unsafe { word.cast::<u64>().read() } == 0)
        };
        set_bits(self.unwritten().into()).filter(is_blank).fold(0, |lanes, lane| lanes | 1 << lane)
    }

    #[inline(always)]
    pub fn set(&self) {
        self.store(&WRITTEN);
    }
}

/// A load of a kernel that only copies, of which some bytes were not written.
struct Load {
    warp: usize,
    register: u16,
    marks: [Row; 4],
    /// The first [blank](Marks::blank) lane, and its address.
    blank: Option<(usize, u64)>,
}

/// The marks that such a kernel holds in registers.
#[derive(Default)]
pub struct Carried(Vec<Load>);

impl Carried {
    /// Moves marks with the data. Returns a lane and the address that it read, if that leaves the memory that has marks.
    #[inline(always)]
    pub fn follow(
        &mut self,
        warp: usize,
        action: &Action,
        batch: &Batch,
        marks: Option<Marks>,
    ) -> Option<(usize, u64)> {
        match *action {
            Action::Load { destination: register, .. } => {
                self.0.retain(|load| (load.warp, load.register) != (warp, register));
                let marks = marks.filter(|marks| marks.unwritten() != 0)?;
                let blank = set_bits(marks.blank().into()).next().map(|lane| (lane, batch.address(lane)));
                self.0.push(Load { warp, register, marks: marks.load(), blank });
            }
            Action::Store { source, .. } => {
                let load = self.0.iter().find(|load| (load.warp, load.register) == (warp, source));
                match marks {
                    Some(marks) => marks.store(load.map_or(&WRITTEN, |load| &load.marks)),
                    None => return load?.blank,
                }
            }
            Action::Atomic { .. } => {}
        }
        None
    }
}
