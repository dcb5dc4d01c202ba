//! The GPUs that can be emulated.

/// An instruction set. On a Radeon, each kernel chooses waves of 32 or 64 lanes. The others have 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    /// RDNA3.
    Gfx1100,
    /// CDNA3.
    Gfx942,
    /// RDNA4.
    Gfx1201,
    /// RDNA2.
    Gfx1030,
    /// CDNA2.
    Gfx90a,
}

impl Arch {
    /// Every instruction set that the emulator executes.
    pub const ALL: [Self; 5] = [Self::Gfx1100, Self::Gfx942, Self::Gfx1201, Self::Gfx1030, Self::Gfx90a];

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
            Self::Gfx1201 => "gfx1201",
            Self::Gfx1030 => "gfx1030",
            Self::Gfx90a => "gfx90a",
        }
    }

    /// The wave size that the device reports, and that compilers use by default.
    pub fn wave_size(self) -> u32 {
        if self.is_cdna() { 64 } else { 32 }
    }

    /// Whether it is a data-centre GPU, and not a Radeon.
    pub fn is_cdna(self) -> bool {
        matches!(self, Self::Gfx942 | Self::Gfx90a)
    }

    pub(crate) fn from_elf_flags(flags: u32) -> Option<Self> {
        match flags & 0xff {
            0x41 => Some(Self::Gfx1100),
            0x4c => Some(Self::Gfx942),
            0x4e => Some(Self::Gfx1201),
            0x36 => Some(Self::Gfx1030),
            0x3f => Some(Self::Gfx90a),
            _ => None,
        }
    }
}
