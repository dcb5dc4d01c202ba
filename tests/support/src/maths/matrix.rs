//! Linear algebra on the CPU.

use super::Number;

/// A dense matrix.
#[derive(Clone, Debug)]
pub struct Matrix {
    /// How many.
    pub rows: usize,
    /// How many.
    pub columns: usize,
    /// Column by column.
    pub values: Vec<Number>,
}

impl Matrix {
    /// From the value at each row and column.
    pub fn new(rows: usize, columns: usize, value: impl Fn(usize, usize) -> Number) -> Self {
        Self { rows, columns, values: (0..rows * columns).map(|at| value(at % rows, at / rows)).collect() }
    }

    /// From columns that start `leading` values apart.
    pub fn stored(values: &[Number], rows: usize, columns: usize, leading: usize) -> Self {
        Self::new(rows, columns, |row, column| values[row + column * leading])
    }

    /// Each value with its position, were it stored so from `start` on.
    pub fn positions(&self, start: usize, leading: usize) -> Vec<(usize, Number)> {
        let position = |at: usize| start + at % self.rows + at / self.rows * leading;
        self.values.iter().enumerate().map(|(at, &value)| (position(at), value)).collect()
    }

    /// One value.
    pub fn at(&self, row: usize, column: usize) -> Number {
        self.values[row + column * self.rows]
    }

    /// As it is, transposed or adjoint, for the operations 0, 1 and 2.
    pub fn operated(&self, operation: u32) -> Self {
        match operation {
            0 => self.clone(),
            1 => Self::new(self.columns, self.rows, |row, column| self.at(column, row)),
            _ => Self::new(self.columns, self.rows, |row, column| self.at(column, row).conj()),
        }
    }

    /// The product.
    pub fn times(&self, other: &Self) -> Self {
        assert_eq!(self.columns, other.rows);
        Self::new(self.rows, other.columns, |row, column| {
            (0..self.columns).map(|at| self.at(row, at) * other.at(at, column)).sum()
        })
    }

    /// With each value multiplied.
    pub fn scaled(&self, factor: Number) -> Self {
        Self::new(self.rows, self.columns, |row, column| factor * self.at(row, column))
    }

    /// The sum.
    pub fn plus(&self, other: &Self) -> Self {
        assert_eq!((self.rows, self.columns), (other.rows, other.columns));
        Self::new(self.rows, self.columns, |row, column| self.at(row, column) + other.at(row, column))
    }
}
