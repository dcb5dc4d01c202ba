//! What early targets and versions of PTX left unsaid in an instruction.

use super::float::rounding::Rounding;
use crate::Version;
use crate::decode::Decoder;
use crate::diagnostic::Result;
use crate::syntax::Type::{self, F32, F64};

/// From this version on, an instruction says whether it is approximate, and `mad.f64` how it rounds.
const EXPLICIT_ACCURACY: Version = Version::new(1, 4);

/// Takes the `.ftz` of an `f32` instruction. Before sm_20, all of them flush.
pub fn flushes(d: &mut Decoder<'_>) -> bool {
    d.flag("ftz") || d.context.sm < 20
}

/// Whether it is approximate without saying so.
pub fn is_approximate(d: &Decoder<'_>) -> bool {
    d.context.version < EXPLICIT_ACCURACY
        && (d.has("f32") || d.opcode() == "rsqrt")
        && !Rounding::ALL.iter().any(|(name, _)| d.has(name))
}

/// Takes the rounding of a multiply-add, quotient or root, which once was to nearest by default.
pub fn rounding(d: &mut Decoder<'_>, ty: Type) -> Result<Rounding> {
    let version = d.context.version;
    let is_optional = match ty {
        F32 => d.opcode() == "mad" && (d.context.sm < 20 || version < Version::new(3, 2)),
        F64 => version < EXPLICIT_ACCURACY,
        _ => false,
    };
    if is_optional { Ok(Rounding::optional(d).unwrap_or(Rounding::Nearest)) } else { Rounding::required(d) }
}
