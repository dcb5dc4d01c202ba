//! Names of AMD GPUs, and which code runs on which.

use std::fmt;
use std::str::FromStr;

/// A kind of AMD GPU, or the GPUs that some code is for: `gfx1100`, `gfx942:sramecc+:xnack-`, `gfx11-generic`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    processor: String,
    /// `None` means either setting.
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

/// Each generic target with the processors that run it.
const GENERIC: [(&str, &[&str]); 6] = [
    ("gfx9-generic", &["900", "902", "904", "906", "909", "90c"]),
    ("gfx9-4-generic", &["940", "941", "942", "950"]),
    ("gfx10-1-generic", &["1010", "1011", "1012", "1013"]),
    ("gfx10-3-generic", &["1030", "1031", "1032", "1033", "1034", "1035", "1036"]),
    ("gfx11-generic", &["1100", "1101", "1102", "1103", "1150", "1151", "1152", "1153"]),
    ("gfx12-generic", &["1200", "1201"]),
];

/// The low byte of an ELF's flags, with the processor that it stands for.
#[rustfmt::skip]
const MACHINES: [(u8, &str); 41] = [
    (0x2a, "803"), (0x2c, "900"), (0x2d, "902"), (0x2e, "904"), (0x2f, "906"), (0x30, "908"), (0x31, "909"),
    (0x3f, "90a"), (0x32, "90c"), (0x40, "940"), (0x4b, "941"), (0x4c, "942"), (0x4f, "950"),
    (0x33, "1010"), (0x34, "1011"), (0x35, "1012"), (0x42, "1013"), (0x36, "1030"), (0x37, "1031"), (0x38, "1032"),
    (0x39, "1033"), (0x3e, "1034"), (0x3d, "1035"), (0x45, "1036"),
    (0x41, "1100"), (0x46, "1101"), (0x47, "1102"), (0x44, "1103"), (0x43, "1150"), (0x4a, "1151"), (0x55, "1152"),
    (0x58, "1153"), (0x48, "1200"), (0x4e, "1201"), (0x49, "1250"),
    (0x51, "9-generic"), (0x5f, "9-4-generic"), (0x52, "10-1-generic"), (0x53, "10-3-generic"), (0x54, "11-generic"),
    (0x59, "12-generic"),
];

impl Target {
    /// The name without features.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// The same processor with any features.
    pub fn without_features(&self) -> Self {
        Self { processor: self.processor.clone(), sramecc: None, xnack: None }
    }

    /// Whether we know of a GPU, or a family, with this name.
    pub fn is_known(&self) -> bool {
        MACHINES.iter().any(|(_, name)| self.processor["gfx".len()..] == **name)
    }

    /// Whether this stands for a family of processors.
    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// How well code built for `self` suits `device`. Higher is better, and `None` means that it does not run.
    pub fn fit(&self, device: &Self) -> Option<u8> {
        let exact = self.processor == device.processor;
        let member = &device.processor["gfx".len()..];
        let in_family = GENERIC.iter().any(|(name, members)| *name == self.processor && members.contains(&member));
        let feature = |code, device| match (code, device) {
            (Some(code), Some(device)) => (code == device).then_some(2),
            (None, _) => Some(1),
            // Only a target that the user typed leaves a feature open.
            (Some(_), None) => Some(0),
        };
        let features = feature(self.sramecc, device.sramecc)? + feature(self.xnack, device.xnack)?;
        (exact || in_family).then_some(8 * u8::from(exact) + features)
    }

    /// The target in an ELF header, if we know its processor number.
    pub(crate) fn from_elf_flags(flags: u32) -> Option<Self> {
        let (_, name) = MACHINES.iter().find(|(number, _)| *number == flags as u8)?;
        let feature = |shift: u32| [None, None, Some(false), Some(true)][(flags >> shift & 3) as usize];
        Some(Self { processor: format!("gfx{name}"), sramecc: feature(10), xnack: feature(8) })
    }

    /// The target at the end of a name such as `hipv4-amdgcn-amd-amdhsa--gfx942:xnack-`.
    pub(crate) fn from_triple(name: &str) -> Option<Self> {
        let (_, environment_and_target) = name.split_once("amdgcn-amd-amdhsa-")?;
        environment_and_target[environment_and_target.find("gfx")?..].parse().ok()
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("{text:?} is not an AMD GPU name such as gfx1100 or gfx942:xnack-");
        let mut parts = text.split(':');
        let processor = parts.next().unwrap_or_default();
        let number = processor.strip_prefix("gfx").ok_or_else(invalid)?;
        let legal = |c: char| c.is_ascii_alphanumeric() || c == '-';
        if !number.starts_with(|c: char| c.is_ascii_digit()) || !number.chars().all(legal) {
            return Err(invalid());
        }
        let mut target = Self { processor: processor.into(), sramecc: None, xnack: None };
        for feature in parts {
            match feature {
                "sramecc+" | "sramecc-" => target.sramecc = Some(feature.ends_with('+')),
                "xnack+" | "xnack-" => target.xnack = Some(feature.ends_with('+')),
                _ => return Err(invalid()),
            }
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(out, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
