//! Counts of executed instructions.

use std::ops::{AddAssign, Index};

/// The hardware unit that an instruction occupies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Scalar arithmetic and moves.
    Scalar,
    /// Vector arithmetic and moves. A `v_dual_` pair counts once.
    Vector,
    /// WMMA and MFMA.
    Matrix,
    /// Branches, calls, returns and the end of the program.
    Branch,
    /// Scalar loads.
    ScalarMemory,
    /// `global_` and `buffer_` accesses.
    Global,
    /// `flat_` accesses.
    Flat,
    /// `scratch_` accesses.
    Scratch,
    /// `ds_` instructions.
    Lds,
    /// Workgroup barriers.
    Barrier,
    /// Writes to the floating-point mode.
    Mode,
    /// Waits, delays, clauses and cache control, which compute nothing.
    Wait,
}

impl Class {
    /// Every class.
    pub const ALL: [Self; 12] = [
        Self::Scalar,
        Self::Vector,
        Self::Matrix,
        Self::Branch,
        Self::ScalarMemory,
        Self::Global,
        Self::Flat,
        Self::Scratch,
        Self::Lds,
        Self::Barrier,
        Self::Mode,
        Self::Wait,
    ];

    /// A name for reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Vector => "vector",
            Self::Matrix => "matrix",
            Self::Branch => "branch",
            Self::ScalarMemory => "scalar_memory",
            Self::Global => "global",
            Self::Flat => "flat",
            Self::Scratch => "scratch",
            Self::Lds => "lds",
            Self::Barrier => "barrier",
            Self::Mode => "mode",
            Self::Wait => "wait",
        }
    }
}

/// Executed instructions by [`Class`]. An instruction counts once for each wave that runs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts(pub(crate) [u64; Class::ALL.len()], pub(crate) u64);

impl Counts {
    /// The further cycles that LDS accesses took because lanes met in a bank, if the settings ask for them.
    pub fn bank_conflicts(&self) -> u64 {
        self.1
    }

    /// The sum over all classes.
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}

impl Index<Class> for Counts {
    type Output = u64;

    fn index(&self, class: Class) -> &u64 {
        &self.0[class as usize]
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
        self.1 += other.1;
    }
}
