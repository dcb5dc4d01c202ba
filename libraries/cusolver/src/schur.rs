//! Eigenvalues and right eigenvectors of any square matrix, on the host, by the double-shift QR algorithm.
//!
//! The arithmetic is complex. A real matrix stays exactly real until its blocks of order 2 are split, so that its
//! eigenvalues are exactly real or come in exact pairs.

use std::ops::{Index, IndexMut, Range};

use crate::host::Number;

/// Next to a matrix whose largest element is about 1, this is nothing. Its square is still a normal number.
const TINY: f64 = 1e-100;
const MOST_BALANCING_PASSES: usize = 64;
/// After this many steps with no eigenvalue found, one step has other shifts.
const PATIENCE: usize = 10;

/// Column by column.
pub struct Matrix {
    pub rows: usize,
    pub values: Vec<Number>,
}

impl Index<[usize; 2]> for Matrix {
    type Output = Number;

    fn index(&self, [row, column]: [usize; 2]) -> &Number {
        &self.values[row + column * self.rows]
    }
}

impl IndexMut<[usize; 2]> for Matrix {
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut Number {
        &mut self.values[row + column * self.rows]
    }
}

fn largest(values: &[Number]) -> f64 {
    values.iter().map(|value| value.re.abs().max(value.im.abs())).fold(0.0, f64::max)
}

fn length(values: &[Number]) -> f64 {
    values.iter().map(Number::norm_sqr).sum::<f64>().sqrt()
}

fn add_multiple(sum: &mut [Number], factor: Number, values: &[Number]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

impl Matrix {
    fn part(&mut self, rows: Range<usize>, column: usize) -> &mut [Number] {
        &mut self.values[column * self.rows..][rows]
    }

    /// Multiplies the first `rows` rows from the right with I − v vᴴ, which acts on the columns from `start` on.
    fn mirror_columns(&mut self, v: &[Number], start: usize, rows: usize) {
        let mut sums = vec![Number::ZERO; rows];
        (start..).zip(v).for_each(|(column, &v)| add_multiple(&mut sums, v, self.part(0..rows, column)));
        (start..).zip(v).for_each(|(column, v)| add_multiple(self.part(0..rows, column), -v.conj(), &sums));
    }
}

/// The given matrix is S Z T Zᴴ S⁻¹ throughout, where S has the `scales` and Z is unitary.
struct Form {
    order: usize,
    t: Matrix,
    /// It has no rows if no vectors are wanted.
    z: Matrix,
    scales: Vec<f64>,
}

impl Form {
    /// Makes each row about as large as its column, by powers of 2.
    fn balance(&mut self) {
        let Self { order, t, scales, .. } = self;
        for _ in 0..MOST_BALANCING_PASSES {
            let mut has_changed = false;
            for (at, scale) in scales.iter_mut().enumerate() {
                let column: f64 = (0..*order).map(|other| t[[other, at]].l1_norm()).sum();
                let row: f64 = (0..*order).map(|other| t[[at, other]].l1_norm()).sum();
                let factor = (0.5 * (row / column).log2()).round().exp2();
                if column * factor + row / factor < 0.95 * (column + row)
                    && (TINY..1.0 / TINY).contains(&(*scale * factor))
                {
                    for other in 0..*order {
                        t[[other, at]] *= factor;
                        t[[at, other]] /= factor;
                    }
                    (*scale, has_changed) = (*scale * factor, true);
                }
            }
            if !has_changed {
                break;
            }
        }
    }

    /// Applies the reflection that turns `v` onto the axis `start`. The rows from `rows` on have zeros there.
    fn reflect(&mut self, mut v: Vec<Number>, start: usize, rows: usize) {
        if largest(&v[1..]) == 0.0 {
            return;
        }
        let size = largest(&v);
        v.iter_mut().for_each(|value| *value /= size);
        let (whole, first) = (length(&v), v[0].norm());
        let phase = if first == 0.0 { Number::ONE } else { v[0] / first };
        v[0] += phase * whole;
        v.iter_mut().for_each(|value| *value /= (whole * (whole + first)).sqrt());
        for column in start.saturating_sub(1)..self.order {
            let part = self.t.part(start..start + v.len(), column);
            let product: Number = v.iter().zip(&*part).map(|(v, value)| v.conj() * value).sum();
            add_multiple(part, -product, &v);
        }
        self.t.mirror_columns(&v, start, rows);
        self.z.mirror_columns(&v, start, self.z.rows);
    }

    /// Leaves only the first of these rows in the column before them.
    fn clear(&mut self, part: Range<usize>, rows: usize) {
        let v = self.t.part(part.clone(), part.start - 1).to_vec();
        self.reflect(v, part.start, rows);
        self.t.part(part.start + 1..part.end, part.start - 1).fill(Number::ZERO);
    }

    /// The start of the last block before `end`, which it cuts off from the one above.
    fn split_before(&mut self, end: usize) -> usize {
        let t = &mut self.t;
        let is_negligible = |&at: &usize| {
            let (mut near, below) = (t[[at - 1, at - 1]].l1_norm() + t[[at, at]].l1_norm(), t[[at, at - 1]].l1_norm());
            if near <= f64::EPSILON * below.max(t[[at - 1, at]].l1_norm()) || near == 0.0 {
                near += [at - 1, at + 1]
                    .iter()
                    .filter(|row| (1..end).contains(row))
                    .map(|&row| t[[row, row - 1]].l1_norm())
                    .sum::<f64>();
            }
            below <= TINY.max(f64::EPSILON * near)
        };
        let found = (1..end).rfind(is_negligible);
        found.inspect(|&at| t[[at, at - 1]] = Number::ZERO).unwrap_or(0)
    }

    /// One step on a block of order 3 or more.
    fn sweep(&mut self, Range { start, end }: Range<usize>, is_stuck: bool) {
        let (t, last, next) = (&self.t, end - 1, start + 1);
        // The shifts are the eigenvalues of a block with this diagonal, and this product of its other two elements.
        let (p, q, product) = if is_stuck {
            let size = t[[last, last - 1]].l1_norm() + t[[last - 1, last - 2]].l1_norm();
            (t[[last, last]] + 0.75 * size, t[[last, last]] + 0.75 * size, (-0.4375 * size * size).into())
        } else {
            (t[[last - 1, last - 1]], t[[last, last]], t[[last - 1, last]] * t[[last, last - 1]])
        };
        let (corner, below) = (t[[start, start]], t[[next, start]]);
        let first = (corner - p) * (corner - q) - product + t[[start, next]] * below;
        let bulge = vec![first, below * ((corner - p) + (t[[next, next]] - q)), below * t[[next + 1, next]]];
        self.reflect(bulge, start, end.min(start + 4));
        (next..last).for_each(|at| self.clear(at..end.min(at + 3), end.min(at + 4)));
    }

    /// Leaves blocks of order 1 and 2 on the diagonal, unless it does not converge.
    fn iterate(&mut self) -> Option<()> {
        let (mut end, mut steps) = (self.order, 0);
        while end > 0 {
            let start = self.split_before(end);
            if end - start <= 2 {
                (end, steps) = (start, 0);
            } else if steps == 30 * self.order.max(PATIENCE) {
                return None;
            } else {
                steps += 1;
                self.sweep(start..end, steps % PATIENCE == 0);
            }
        }
        Some(())
    }

    /// Makes the block at `at` a triangle. Of a pair, the value above the real axis comes first.
    fn triangulate(&mut self, at: usize, is_real: bool) {
        let (t, next) = (&self.t, at + 1);
        let (half, below) = ((t[[at, at]] - t[[next, next]]) / 2.0, t[[next, at]]);
        let (middle, square) = (t[[next, next]] + half, half * half + t[[at, next]] * below);
        let (is_pair, root) = (is_real && square.re < 0.0, square.sqrt());
        let is_flipped = if is_pair { root.im < 0.0 } else { (half.conj() * root).re < 0.0 };
        let root = if is_flipped { -root } else { root };
        self.reflect(vec![half + root, below], at, at + 2);
        self.t[[next, at]] = Number::ZERO;
        if is_pair {
            (self.t[[at, at]], self.t[[next, next]]) = (middle + root, middle - root);
        }
    }

    /// It has the length 1, and its largest element is real.
    fn vector(&mut self, index: usize) -> Vec<Number> {
        let (value, mut x) = (self.t[[index, index]], vec![Number::ZERO; index + 1]);
        let least = TINY.max(f64::EPSILON * value.l1_norm());
        x[index] = Number::ONE;
        for at in (0..=index).rev() {
            if at < index {
                let gap = self.t[[at, at]] - value;
                x[at] /= if gap.l1_norm() < least { least.into() } else { gap };
            }
            let size = x[at].l1_norm();
            if size > 1.0 / TINY {
                x.iter_mut().for_each(|value| *value /= size);
            }
            let factor = -x[at];
            add_multiple(&mut x, factor, self.t.part(0..at, at));
        }
        let mut vector = vec![Number::ZERO; self.order];
        x.iter().enumerate().for_each(|(at, &x)| add_multiple(&mut vector, x, self.z.part(0..self.order, at)));
        vector.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value *= scale);
        let top = vector.iter().copied().max_by(|a, b| a.norm().total_cmp(&b.norm())).unwrap_or(Number::ONE);
        let (size, phase) = (top.norm(), (top / top.norm()).conj());
        vector.iter_mut().for_each(|value| *value = if *value == top { Number::ONE } else { *value / size * phase });
        let whole = length(&vector);
        vector.into_iter().map(|value| value / whole).collect()
    }
}

/// The values, and then their vectors one after the other if they are wanted. There are none for a matrix that is not
/// finite, or if the iteration does not converge.
pub fn eigen(mut t: Matrix, wants_vectors: bool) -> Option<[Vec<Number>; 2]> {
    let (order, is_real) = (t.rows, t.values.iter().all(|value| value.im == 0.0));
    t.values.iter().all(|value| value.is_finite()).then_some(())?;
    let size = largest(&t.values).max(f64::MIN_POSITIVE).log2().floor().min(f64::from(f64::MAX_EXP - 1)).exp2();
    t.values.iter_mut().for_each(|value| *value /= size);
    let rows = if wants_vectors { order } else { 0 };
    let z = Matrix { rows, values: (0..rows * rows).map(|at| f64::from(at % (rows + 1) == 0).into()).collect() };
    let mut form = Form { order, t, z, scales: vec![1.0; order] };
    form.balance();
    (1..order).for_each(|start| form.clear(start..order, order));
    form.iterate()?;
    for at in 1..order {
        if form.t[[at, at - 1]] != Number::ZERO {
            form.triangulate(at - 1, is_real);
        }
    }
    let values = (0..order).map(|at| form.t[[at, at]] * size).collect();
    Some([values, (0..rows).flat_map(|index| form.vector(index)).collect()])
}
