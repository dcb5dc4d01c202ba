//! Matrices as BLAS stores them, and what they stand for.

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Full,
    /// With one diagonal below the main one and two above, or those of them that its triangle has.
    Band,
    Packed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Structure {
    General,
    Symmetric,
    Hermitian,
    Triangular,
    /// Triangular, with ones that are not stored.
    Unit,
}

pub use Storage::*;
pub use Structure::*;

pub struct Stored {
    pub array: Array,
    pub leading: usize,
    pub fill: u32,
    /// The diagonals below and above the main one that are stored.
    pub reach: [usize; 2],
    sizes: [usize; 2],
    storage: Storage,
    structure: Structure,
}

impl Stored {
    pub fn new(kind: Kind, sizes: [usize; 2], storage: Storage, structure: Structure, fill: u32) -> Self {
        let [below, above] = if storage == Band { [1, 2] } else { sizes };
        let reach = match (structure, fill) {
            (General, _) => [below, above],
            (_, UPPER) => [0, above],
            _ => [below, 0],
        };
        let leading = 1 + if storage == Band { reach[0] + reach[1] + 1 } else { sizes[0] };
        let mut stored = Self { array: Array::of(kind, &[]), leading, fill, reach, sizes, storage, structure };
        let mut values = kind.samples(leading * sizes[1]);
        for index in (0..sizes[0]).filter(|_| structure == Hermitian) {
            values[stored.position(index, index).unwrap()].im = 0.0;
        }
        stored.array = Array::device(kind, &values);
        stored
    }

    pub fn general(kind: Kind, rows: usize, columns: usize) -> Self {
        Self::new(kind, [rows, columns], Full, General, UPPER)
    }

    /// One that has these rows and columns after `operation`.
    pub fn operand(kind: Kind, operation: u32, rows: usize, columns: usize) -> Self {
        if operation == N { Self::general(kind, rows, columns) } else { Self::general(kind, columns, rows) }
    }

    fn position(&self, row: usize, column: usize) -> Option<usize> {
        (row <= column + self.reach[0] && column <= row + self.reach[1]).then(|| match (self.storage, self.fill) {
            (Full, _) => row + column * self.leading,
            (Band, _) => self.reach[1] + row - column + column * self.leading,
            (Packed, UPPER) => row + column * (column + 1) / 2,
            (Packed, _) => row + column * (2 * self.sizes[0] - column - 1) / 2,
        })
    }

    fn meaning(&self, values: &[Number]) -> Matrix {
        let at = |row, column| self.position(row, column).map(|position| values[position]);
        Matrix::new(self.sizes[0], self.sizes[1], |row, column| match self.structure {
            Unit if row == column => Number::ONE,
            Symmetric => at(row, column).or(at(column, row)).unwrap_or_default(),
            Hermitian => at(row, column).or(at(column, row).map(|value| value.conj())).unwrap_or_default(),
            _ => at(row, column).unwrap_or_default(),
        })
    }

    /// What it stood for at first.
    pub fn dense(&self) -> Matrix {
        self.meaning(&self.array.values)
    }

    pub fn read(&self) -> Matrix {
        self.meaning(&self.array.read())
    }

    /// Asserts that it stands for `expected`, and that nothing else was written.
    #[track_caller]
    pub fn expect(&self, expected: &Matrix) {
        let cells = (0..self.sizes[1]).flat_map(|column| (0..self.sizes[0]).map(move |row| (row, column)));
        self.array.expect_changes(
            cells.filter_map(|(row, column)| Some((self.position(row, column)?, expected.at(row, column)))),
        );
    }
}

/// The kinds that have symmetric or Hermitian functions, each with its structure and the operation that mirrors it.
pub fn mirrored() -> impl Iterator<Item = (Kind, &'static str, u32, Structure, u32)> {
    let symmetric = forms(&ALL).into_iter().map(|(kind, wide, turn)| (kind, wide, turn, Symmetric, CUBLAS_OP_T));
    symmetric.chain(forms(&[C, Z]).into_iter().map(|(kind, wide, turn)| (kind, wide, turn, Hermitian, CUBLAS_OP_C)))
}

/// How the names of functions for such matrices start, after the kind.
pub fn letters(structure: Structure, storage: Storage) -> &'static str {
    let choices = match structure {
        General => ["ge", "gb", ""],
        Symmetric => ["sy", "sb", "sp"],
        Hermitian => ["he", "hb", "hp"],
        Triangular | Unit => ["tr", "tb", "tp"],
    };
    choices[storage as usize]
}
