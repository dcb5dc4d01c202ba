//! What a plan computes and where its data lies, checked as NVIDIA's library checks it.

use crate::prelude::*;

const MOST_DIMENSIONS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Domain {
    Complex,
    FromReal,
    ToReal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Half,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind(pub Domain, pub Precision);

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Input,
    Output,
}

use {Domain::*, Precision::*, Side::*};

impl Kind {
    pub fn named(name: cufftType) -> Result<Self> {
        Ok(match name {
            CUFFT_C2C => Self(Complex, Single),
            CUFFT_R2C => Self(FromReal, Single),
            CUFFT_C2R => Self(ToReal, Single),
            CUFFT_Z2Z => Self(Complex, Double),
            CUFFT_D2Z => Self(FromReal, Double),
            CUFFT_Z2D => Self(ToReal, Double),
            _ => return Err(Error::new(CUFFT_INVALID_TYPE, "there is no such type of transform")),
        })
    }

    pub fn between(input: cudaDataType, output: cudaDataType, arithmetic: cudaDataType) -> Result<Self> {
        let mismatch = || Error::new(CUFFT_INVALID_TYPE, "no transform has these types of data");
        let (real, precision) = match arithmetic {
            CUDA_C_16F => (CUDA_R_16F, Half),
            CUDA_C_32F => (CUDA_R_32F, Single),
            CUDA_C_64F => (CUDA_R_64F, Double),
            CUDA_C_16BF => return Err(Error::unsupported("rocFFT has no transforms of bfloat16")),
            _ => return Err(mismatch()),
        };
        let domains = [(Complex, [arithmetic; 2]), (FromReal, [real, arithmetic]), (ToReal, [arithmetic, real])];
        let found = domains.into_iter().find(|(_, types)| *types == [input, output]);
        found.map(|(domain, _)| Self(domain, precision)).ok_or_else(mismatch)
    }

    fn is_real(self, side: Side) -> bool {
        matches!((self.0, side), (FromReal, Input) | (ToReal, Output))
    }

    /// The size of one element.
    pub fn bytes(self, side: Side) -> usize {
        let part = match self.1 {
            Half => 2,
            Single => 4,
            Double => 8,
        };
        if self.is_real(side) { part } else { 2 * part }
    }
}

/// In elements. The dimension that varies fastest comes first.
#[derive(Clone)]
pub struct Layout {
    pub strides: Vec<usize>,
    /// From one transform of the batch to the next.
    pub distance: usize,
}

#[derive(Clone)]
pub struct Shape {
    pub kind: Kind,
    /// The dimension that varies fastest comes first. Real transforms have the lengths of the real side.
    pub lengths: Vec<usize>,
    pub batch: usize,
    /// Of the input and the output, unless they have the basic layout.
    given: Option<[Layout; 2]>,
}

/// The program's `nembed`, `stride` and `dist`.
pub type Embedding<T> = (Out<T>, T, T);

fn positive(number: impl Into<i64>) -> Option<usize> {
    usize::try_from(number.into()).ok().filter(|&number| number != 0)
}

fn bad_size() -> Error {
    Error::new(CUFFT_INVALID_SIZE, "a size is below 1, or the data is larger than any memory")
}

impl Shape {
    /// With the basic layout. The lengths come as the program lists them, slowest first.
    pub fn basic<T: Copy + Into<i64>>(kind: Kind, lengths: &[T], batch: T) -> Result<Self> {
        let lengths: Vec<_> =
            lengths.iter().rev().map(|&it| positive(it)).collect::<Option<_>>().ok_or_else(bad_size)?;
        let batch = positive(batch).ok_or_else(bad_size)?;
        // The padding of a real transform never triples it.
        let bytes = lengths.iter().chain([&batch]).try_fold(3 * kind.bytes(Output), |bytes, &it| bytes.checked_mul(it));
        bytes.map(|_| Self { kind, lengths, batch, given: None }).ok_or_else(bad_size)
    }

    /// # Safety
    /// Each list must be null or have `rank` numbers.
    pub unsafe fn many<T: Copy + Into<i64>>(
        kind: Kind,
        rank: i32,
        lengths: Out<T>,
        [input, output]: [Embedding<T>; 2],
        batch: T,
    ) -> Result<Self> {
        let rank = positive(rank).filter(|&rank| rank <= MOST_DIMENSIONS);
        let rank = rank.ok_or(Error::invalid_value("the rank is not 1, 2 or 3"))?;
        // SAFETY: the caller's promise.
        let list = |list: Out<T>| unsafe { list.input().slice(rank) };
        let shape = Self::basic(kind, list(lengths)?, batch)?;
        if input.0.is_null() || output.0.is_null() {
            return Ok(shape);
        }
        let layout = |(extents, stride, distance): Embedding<T>| -> Result<Layout> {
            let mut strides = vec![positive(stride).ok_or(Error::invalid_value("a stride is below 1"))?];
            for (inner, &extent) in list(extents)?[1..].iter().rev().enumerate() {
                strides.push(positive(extent).and_then(|it| it.checked_mul(strides[inner])).ok_or_else(bad_size)?);
            }
            // rocFFT takes 0 as a request for its own choice.
            let distance = match shape.batch {
                1 => 0,
                _ => positive(distance).ok_or(Error::invalid_value("a distance is below 1"))?,
            };
            Ok(Layout { strides, distance })
        };
        Ok(Self { given: Some([layout(input)?, layout(output)?]), ..shape.clone() })
    }

    pub fn is_basic(&self) -> bool {
        self.given.is_none()
    }

    pub fn layout(&self, side: Side, is_in_place: bool) -> Layout {
        if let Some(given) = &self.given {
            return given[side as usize].clone();
        }
        let (length, halved) = (self.lengths[0], self.lengths[0] / 2 + 1);
        let row = match (self.kind.0, self.kind.is_real(side), is_in_place) {
            (Complex, ..) | (_, true, false) => length,
            (_, true, true) => 2 * halved,
            (_, false, _) => halved,
        };
        let (mut strides, mut distance) = (vec![1], row);
        for length in &self.lengths[1..] {
            strides.push(distance);
            distance *= length;
        }
        Layout { strides, distance }
    }

    /// The size of one side's data, in the basic layout.
    pub fn bytes(&self, side: Side, is_in_place: bool) -> usize {
        self.batch * self.layout(side, is_in_place).distance * self.kind.bytes(side)
    }

    /// From the start of the input to the end of its last element, out of place.
    pub fn input_span(&self) -> usize {
        let (Layout { strides, distance }, mut lengths) = (self.layout(Input, false), self.lengths.clone());
        if self.kind.0 == ToReal {
            lengths[0] = lengths[0] / 2 + 1;
        }
        let steps = strides.into_iter().zip(lengths).chain([(distance, self.batch)]);
        let count = steps.fold(1_usize, |count, (step, length)| count.saturating_add(step.saturating_mul(length - 1)));
        count.saturating_mul(self.kind.bytes(Input))
    }

    /// Whether each row of the output lies on its own input. rocFFT needs that to work in place, and does not check it.
    pub fn can_be_in_place(&self) -> bool {
        let [input, output] = [Input, Output].map(|side| self.layout(side, true));
        let in_bytes = |side, layout: &Layout| {
            let steps = layout.strides.iter().chain([&layout.distance]).zip(self.lengths.iter().chain([&self.batch]));
            let taken = steps.skip(1).filter(|&(_, &length)| length > 1);
            taken.map(|(step, _)| step.checked_mul(self.kind.bytes(side))).collect::<Vec<_>>()
        };
        let rows_agree = input.strides[0] == output.strides[0] && (self.kind.0 == Complex || input.strides[0] == 1);
        rows_agree && in_bytes(Input, &input) == in_bytes(Output, &output)
    }
}
