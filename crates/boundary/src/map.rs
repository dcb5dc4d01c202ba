//! Translates constants between NVIDIA's API and the library below.

use std::marker::PhantomData;

use crate::{Error, Status};

/// CUDA's constants beside the backend's, as values of an enum or as flag bits.
#[derive(Clone, Copy)]
pub struct Map<S> {
    what: &'static str,
    pairs: &'static [(u32, u32)],
    /// Valid in CUDA, but with no counterpart.
    unsupported: &'static [u32],
    of_bits: bool,
    status: PhantomData<S>,
}

impl<S: Status> Map<S> {
    /// `what` names the parameter or type in messages.
    pub const fn values(what: &'static str, pairs: &'static [(u32, u32)]) -> Self {
        Self { what, pairs, unsupported: &[], of_bits: false, status: PhantomData }
    }

    /// The same for flags, which may be combined.
    pub const fn bits(what: &'static str, pairs: &'static [(u32, u32)]) -> Self {
        Self { of_bits: true, ..Self::values(what, pairs) }
    }

    /// Adds the constants that are refused as not supported, where others are invalid.
    #[must_use]
    pub const fn refusing(self, unsupported: &'static [u32]) -> Self {
        Self { unsupported, ..self }
    }

    /// The backend's value for CUDA's. A negative one counts by its 32 bits.
    #[inline]
    pub fn to_backend(self, cuda: impl Into<i128>) -> Result<u32, Error<S>> {
        let cuda = cuda.into();
        let bits = u32::try_from(cuda).or(i32::try_from(cuda).map(i32::cast_unsigned)).ok();
        bits.and_then(|bits| self.translate(bits, self.pairs.iter().copied())).ok_or_else(|| self.unlisted(cuda))
    }

    /// CUDA's value for the backend's.
    #[inline]
    pub fn to_cuda(self, backend: u32) -> Result<u32, Error<S>> {
        let cuda = self.translate(backend, self.pairs.iter().map(|&(cuda, backend)| (backend, cuda)));
        cuda.ok_or_else(|| {
            Error::new(S::INTERNAL, format!("the library below gave {backend:#x} for {}", self.what)).loud()
        })
    }

    #[inline]
    fn translate(self, value: u32, mut pairs: impl Iterator<Item = (u32, u32)>) -> Option<u32> {
        if !self.of_bits {
            return pairs.find(|&(from, _)| from == value).map(|(_, to)| to);
        }
        let set = pairs.filter(|&(from, _)| value & from == from);
        let (known, translated) = set.fold((0, 0), |(known, translated), (from, to)| (known | from, translated | to));
        (known == value).then_some(translated)
    }

    #[cold]
    fn unlisted(self, value: i128) -> Error<S> {
        if self.unsupported.contains(&(value as u32)) {
            let name = crate::trace::constant_name::<S>(self.what, value as i64);
            return Error::unsupported(format!("{name} is not supported"));
        }
        Error::invalid_value(format!("{} cannot be {value:#x}", self.what))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sample;

    #[test]
    fn only_listed_values_and_bits_pass() {
        let code = |result: Result<u32, Error<Sample>>| result.map_err(|error| error.code);
        let values = Map::values("mode", &[(0, 111), (u32::MAX, 112)]).refusing(&[2]);
        let given = [0_i64, -1, 1, 2, 1 << 32].map(|value| code(values.to_backend(value)));
        assert_eq!(given, [Ok(111), Ok(112), Err(1), Err(3), Err(1)]);
        assert_eq!([111, 113].map(|value| code(values.to_cuda(value))), [Ok(0), Err(5)]);
        let bits = Map::bits("flags", &[(1, 8), (4, 2)]);
        assert_eq!([0, 5, 3].map(|value| code(bits.to_backend(value))), [Ok(0), Ok(10), Err(1)]);
    }
}
