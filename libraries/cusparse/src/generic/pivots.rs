//! Makes a singular triangular system show in its solution.
//!
//! hipSPARSE divides by 1 where the diagonal is 0 or missing, and cuSPARSE only where it is missing. So a row of the
//! right side whose diagonal holds a 0 becomes infinite beforehand.

use std::sync::LazyLock;

use crate::combine::{Factor, Matrices};
use crate::csr::Csr;
use crate::element::Element::{C32, F32};
use crate::indices::{self, Indices};
use crate::prelude::*;
use crate::view::{View, real};

static PTX: LazyLock<String> = LazyLock::new(|| indices::module_with(include_str!("pivots.ptx")));

/// The address of a complex `float` for each row, which is 1 or infinity.
#[derive(Clone, Copy)]
pub struct Pivots(pub u64);

impl Pivots {
    pub const BYTES: usize = 8;

    pub fn mark(self, session: &Session, a: &Csr) -> Result {
        Indices::new(self.0, CUSPARSE_INDEX_64I)?.fill(session, a.rows.into(), 1_f32.to_bits())?;
        let (at, View { address, element, .. }) = (a.positions(session)?, a.values);
        let [bytes, part] = [element, real(element)].map(|it| it.bytes() as u64);
        let parameters = [at.rows.address, at.columns.address, at.base.into(), address, bytes, part, self.0];
        // SAFETY: the arrays have these sizes, and the program vouches that its indices lie inside the matrix.
        unsafe { indices::launch(session, (&PTX, "cuhip_mark_pivots"), a.count.into(), &parameters) }
    }

    pub fn apply(self, session: &Session, side: View) -> Result {
        let (element, step) = if side.element.is_complex() { (C32, 1) } else { (F32, 2) };
        let factors = Matrices { element, address: self.0, steps: [step, 0, 0], is_listed: false };
        side.assign(session, side.element, &[(Factor::OnDevice(factors), side)])
    }
}
