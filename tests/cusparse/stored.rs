//! Sample matrices, and the ways to store them on the device.

use crate::support::*;

pub const CSR: u32 = CUSPARSE_FORMAT_CSR;
pub const CSC: u32 = CUSPARSE_FORMAT_CSC;
pub const COO: u32 = CUSPARSE_FORMAT_COO;
pub const BSR: u32 = CUSPARSE_FORMAT_BSR;
pub const BY_ROWS: u32 = CUSPARSE_ORDER_ROW;
pub const BY_COLUMNS: u32 = CUSPARSE_ORDER_COL;

pub fn full(kind: Kind, rows: usize, columns: usize) -> Matrix {
    Matrix::stored(&kind.samples(rows * columns), rows, columns, rows)
}

/// With zeros where `keeps` says no.
pub fn masked(matrix: &Matrix, keeps: impl Fn(usize, usize) -> bool) -> Matrix {
    let value = |row, column| if keeps(row, column) { matrix.at(row, column) } else { Number::ZERO };
    Matrix::new(matrix.rows, matrix.columns, value)
}

/// Its row 1 is empty, and so are some blocks.
pub fn thin(kind: Kind, rows: usize, columns: usize) -> Matrix {
    masked(&full(kind, rows, columns), |row, column| row != 1 && (row + 2 * column) % 3 != 1 && (row > 1 || column < 3))
}

/// Its diagonal dominates, so that it is safe to solve and factor.
pub fn dominant(matrix: &Matrix) -> Matrix {
    Matrix::new(
        matrix.rows,
        matrix.rows,
        |row, column| if row == column { 32.0.into() } else { matrix.at(row, column) },
    )
}

pub fn whole(kind: Kind, numbers: impl IntoIterator<Item = usize>) -> Array {
    Array::device(kind, &numbers.into_iter().map(|number| Number::from(number as f64)).collect::<Vec<_>>())
}

pub fn index_type(kind: Kind) -> u32 {
    if kind == I32 { CUSPARSE_INDEX_32I } else { CUSPARSE_INDEX_64I }
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub format: u32,
    pub index: Kind,
    pub base: u32,
    pub block: [usize; 2],
    /// Within a block, as a `cusparseDirection_t`.
    pub direction: u32,
}

impl Layout {
    pub fn new(format: u32, index: Kind, base: u32) -> Self {
        Self { format, index, base, block: [1, 1], direction: 0 }
    }

    pub fn csr(base: u32) -> Self {
        Self::new(CSR, I32, base)
    }

    pub fn blocks(block: [usize; 2], direction: u32, base: u32) -> Self {
        Self { block, direction, ..Self::new(BSR, I32, base) }
    }
}

pub struct Stored {
    pub layout: Layout,
    /// These three count blocks.
    pub rows: usize,
    pub columns: usize,
    pub count: usize,
    /// The offsets, or COO's rows.
    pub outer: Array,
    pub inner: Array,
    pub values: Array,
    /// The row and column of each value.
    pub places: Vec<(usize, usize)>,
}

impl Stored {
    pub fn new(kind: Kind, matrix: &Matrix, layout: Layout) -> Self {
        let (Layout { format, index, block: [height, width], direction, .. }, base) = (layout, layout.base as usize);
        let (rows, columns) = (matrix.rows / height, matrix.columns / width);
        let (mut offsets, mut majors, mut minors, mut places) = (vec![base], Vec::new(), Vec::new(), Vec::new());
        let (major_count, minor_count) = if format == CSC { (columns, rows) } else { (rows, columns) };
        for major in 0..major_count {
            for minor in 0..minor_count {
                let (row, column) = if format == CSC { (minor, major) } else { (major, minor) };
                let inside = |at| if direction == 0 { (at / width, at % width) } else { (at % height, at / height) };
                let block = (0..height * width).map(inside).map(|(i, j)| (row * height + i, column * width + j));
                if block.clone().any(|(row, column)| matrix.at(row, column) != Number::ZERO) {
                    places.extend(block);
                    majors.push(major + base);
                    minors.push(minor + base);
                }
            }
            offsets.push(minors.len() + base);
        }
        let values =
            Array::device(kind, &places.iter().map(|&(row, column)| matrix.at(row, column)).collect::<Vec<_>>());
        let (count, outer) = (minors.len(), whole(index, if format == COO { majors } else { offsets }));
        Self { layout, rows, columns, count, outer, inner: whole(index, minors), values, places }
    }

    /// Room for the same, with other contents.
    pub fn blank(&self) -> Self {
        let [outer, inner, values] =
            [&self.outer, &self.inner, &self.values].map(|it| Array::some(it.kind, it.values.len()));
        Self { outer, inner, values, places: self.places.clone(), ..*self }
    }

    /// The same matrix with each row's values in reverse.
    pub fn unsorted(&self) -> Self {
        let mut order: Vec<_> = (0..self.count).collect();
        let major = |at: usize| if self.layout.format == CSC { self.places[at].1 } else { self.places[at].0 };
        order.sort_by_key(|&at| (major(at), std::cmp::Reverse(at)));
        let [inner, values] = [&self.inner, &self.values]
            .map(|it| Array::device(it.kind, &order.iter().map(|&at| it.values[at]).collect::<Vec<_>>()));
        let (outer, places) =
            (Array::device(self.outer.kind, &self.outer.values), order.iter().map(|&at| self.places[at]));
        Self { outer, inner, values, places: places.collect(), ..*self }
    }

    /// The values that a matrix has in its places.
    pub fn values_of(&self, matrix: &Matrix) -> Vec<Number> {
        self.places.iter().map(|&(row, column)| matrix.at(row, column)).collect()
    }

    /// Asserts that it now holds what the other did at first.
    #[track_caller]
    pub fn expect(&self, other: &Self) {
        self.outer.expect(other.outer.values.clone());
        self.inner.expect(other.inner.values.clone());
        self.values.expect(other.values.values.clone());
    }

    pub fn descriptor(&self) -> u64 {
        self.descriptor_of("", self.count)
    }

    /// `constant` is the part of the function's name.
    pub fn descriptor_of(&self, constant: &str, count: usize) -> u64 {
        let Self { rows, columns, outer, inner, values, layout, .. } = self;
        let (index, base, kind, [height, width]) = (index_type(layout.index), layout.base, values.kind, layout.block);
        let (name, order) =
            (if layout.format == CSR { "Csr" } else { "Csc" }, [BY_ROWS, BY_COLUMNS][layout.direction as usize]);
        match layout.format {
            COO => create!("Create{constant}Coo", *rows, *columns, count, *outer, *inner, *values, index, base, kind),
            BSR => create!(
                "Create{constant}Bsr",
                *rows,
                *columns,
                count,
                height,
                width,
                *outer,
                *inner,
                *values,
                index,
                index,
                base,
                kind,
                order
            ),
            _ => create!(
                "Create{constant}{name}",
                *rows,
                *columns,
                count,
                *outer,
                *inner,
                *values,
                index,
                index,
                base,
                kind
            ),
        }
    }
}

/// A dense matrix with a gap after each column or row.
pub struct Dense {
    pub array: Array,
    pub leading: usize,
    pub descriptor: u64,
    order: u32,
}

impl Dense {
    pub fn new(kind: Kind, matrix: &Matrix, order: u32) -> Self {
        let stored = matrix.operated((order == BY_ROWS).into());
        let leading = stored.rows + 1;
        let mut values = kind.samples(leading * stored.columns);
        stored.positions(0, leading).into_iter().for_each(|(at, value)| values[at] = value);
        let array = Array::device(kind, &values);
        let descriptor = create!("CreateDnMat", matrix.rows, matrix.columns, leading, array, kind, order);
        Self { array, leading, descriptor, order }
    }

    /// It also asserts that the gaps are untouched.
    #[track_caller]
    pub fn expect(&self, matrix: &Matrix) {
        self.array.expect_changes(matrix.operated((self.order == BY_ROWS).into()).positions(0, self.leading));
    }
}

/// A column on the device, and its descriptor.
pub fn vector(kind: Kind, column: &Matrix) -> (Array, u64) {
    let array = Array::device(kind, &column.values);
    let descriptor = create!("CreateDnVec", column.rows, array, kind);
    (array, descriptor)
}

/// `alpha × product + beta × old`
pub fn updated([alpha, beta]: &[Array; 2], product: &Matrix, old: &Matrix) -> Matrix {
    product.scaled(alpha.values[0]).plus(&old.scaled(beta.values[0]))
}

/// The half of a matrix that a triangular solve reads.
pub fn triangle(matrix: &Matrix, is_upper: bool, is_unit: bool) -> Matrix {
    let half = masked(matrix, |row, column| if is_upper { row <= column } else { row >= column });
    Matrix::new(
        half.rows,
        half.rows,
        |row, column| if is_unit && row == column { Number::ONE } else { half.at(row, column) },
    )
}
