//! The GPUs that can be emulated.

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    /// RDNA3. Each kernel chooses waves of 32 or 64 lanes.
    Gfx1100,
    /// CDNA3, with waves of 64 lanes.
    Gfx942,
}

impl Arch {
    /// Every instruction set that the emulator executes.
    pub const ALL: [Self; 2] = [Self::Gfx1100, Self::Gfx942];

    /// Finds a processor by name, ignoring features such as `:xnack-`.
    pub fn from_name(name: &str) -> Option<Self> {
        let processor = name.split(':').next()?;
        Self::ALL.into_iter().find(|arch| arch.name() == processor)
    }

    /// LLVM's name for the processor.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gfx1100 => "gfx1100",
            Self::Gfx942 => "gfx942",
        }
    }

    /// The wave size that the device reports, and that compilers use by default.
    pub fn wave_size(self) -> u32 {
        match self {
            Self::Gfx1100 => 32,
            Self::Gfx942 => 64,
        }
    }

    /// Whether it is a data-centre GPU, and not a Radeon.
    pub fn is_cdna(self) -> bool {
        self == Self::Gfx942
    }

    pub(crate) fn from_elf_flags(flags: u32) -> Option<Self> {
        match flags & 0xff {
            0x41 => Some(Self::Gfx1100),
            0x4c => Some(Self::Gfx942),
            _ => None,
        }
    }
}
