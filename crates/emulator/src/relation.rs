//! The conditions of compare instructions.

/// The outcomes of a comparison for which a condition holds.
#[derive(Clone, Copy)]
pub struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    /// Inverts the answer, which makes it true for a NaN.
    negated: bool,
}

impl Relation {
    pub fn parse(name: &str) -> Option<Self> {
        let (name, negated) = match name {
            "ne" => ("eq", true),
            "u" => ("o", true),
            "t" | "tru" => ("f", true),
            _ => name.strip_prefix('n').map_or((name, false), |name| (name, true)),
        };
        let (less, equal, greater) = match name {
            "f" => (false, false, false),
            "lt" => (true, false, false),
            "eq" => (false, true, false),
            "le" => (true, true, false),
            "gt" => (false, false, true),
            "lg" => (true, false, true),
            "ge" => (false, true, true),
            "o" => (true, true, true),
            _ => return None,
        };
        Some(Self { less, equal, greater, negated })
    }

    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        (self.less & (a < b) | self.equal & (a == b) | self.greater & (a > b)) != self.negated
    }
}
