//! Values in memory that a library can read and write.

use std::cell::Cell;

use super::{Kind, Number};
use crate::*;

/// Device memory lasts as long as its context.
pub struct Array {
    /// Of the first value.
    pub address: u64,
    /// Of each value.
    pub kind: Kind,
    /// What it held at first.
    pub values: Vec<Number>,
    /// Aligned for any kind.
    host: Option<Vec<Cell<u128>>>,
}

impl Array {
    /// In the current context.
    pub fn device(kind: Kind, values: &[Number]) -> Self {
        let bytes = kind.pack(values);
        let address = get!(cuMemAlloc_v2(_, bytes.len().max(1)));
        ok!(cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()));
        Self { address, kind, values: kind.unpack(&bytes), host: None }
    }

    /// On the device, with sample values.
    pub fn some(kind: Kind, count: usize) -> Self {
        Self::device(kind, &kind.samples(count))
    }

    /// In pageable memory.
    pub fn host(kind: Kind, values: &[Number]) -> Self {
        let bytes = kind.pack(values);
        let word = |bytes: &[u8]| Cell::new(bytes.iter().rfold(0, |word, &byte| word << 8 | u128::from(byte)));
        let host: Vec<_> = bytes.chunks(size_of::<u128>()).map(word).collect();
        Self { address: host.as_ptr() as u64, kind, values: kind.unpack(&bytes), host: Some(host) }
    }

    /// In pageable memory, with real values.
    pub fn of(kind: Kind, values: &[f64]) -> Self {
        Self::host(kind, &values.iter().map(Number::from).collect::<Vec<_>>())
    }

    /// One sample value in pageable memory.
    pub fn scalar(kind: Kind) -> Self {
        Self::host(kind, &kind.samples(1))
    }

    /// A list on the device, with the addresses of the values at these positions.
    pub fn list(&self, positions: impl IntoIterator<Item = usize>) -> Self {
        let address = |position: usize| Number::from((self.address + (position * self.kind.bytes()) as u64) as f64);
        Self::device(Kind::I64, &positions.into_iter().map(address).collect::<Vec<_>>())
    }

    /// What it holds now. For device memory, that is after the work of the default stream and of blocking ones.
    #[track_caller]
    pub fn read(&self) -> Vec<Number> {
        let mut bytes = vec![0; self.values.len() * self.kind.bytes()];
        match &self.host {
            Some(host) => bytes = host.iter().flat_map(|word| word.get().to_le_bytes()).take(bytes.len()).collect(),
            None => ok!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), self.address, bytes.len())),
        }
        self.kind.unpack(&bytes)
    }

    /// Asserts that it holds these values, within the tolerance of its kind.
    #[track_caller]
    pub fn expect<N: Into<Number>>(&self, expected: impl IntoIterator<Item = N>) {
        self.kind.assert_close(&self.read(), &expected.into_iter().map(Into::into).collect::<Vec<_>>());
    }

    /// The same, where only the values at these positions may have changed.
    #[track_caller]
    pub fn expect_changes(&self, changes: impl IntoIterator<Item = (usize, Number)>) {
        let mut expected = self.values.clone();
        changes.into_iter().for_each(|(position, value)| expected[position] = value);
        self.expect(expected);
    }
}

impl Kind {
    /// Asserts that both hold the same values, within the tolerance.
    #[track_caller]
    pub fn assert_close(self, got: &[Number], expected: &[Number]) {
        let is_close = |(got, expected): (&Number, &Number)| {
            (got - expected).norm() <= self.tolerance() * expected.norm().max(1.0)
        };
        let show = |values: &[Number]| {
            values
                .iter()
                .take(64)
                .map(|it| if self.is_complex() { it.to_string() } else { it.re.to_string() })
                .collect::<Vec<_>>()
                .join(" ")
        };
        let is_right = got.len() == expected.len() && got.iter().zip(expected).all(is_close);
        assert!(is_right, "{self} values differ\n     got {}\nexpected {}", show(got), show(expected));
    }
}
