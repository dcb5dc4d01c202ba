//! Dense values in device memory, and arithmetic on them element by element.

use crate::check;
use crate::combine::{Combination, Epilogue, Factor, Matrices, Term};
use crate::element::Element::{self, *};
use crate::prelude::*;

/// The type in which hipSPARSE works on such values. It holds each of them exactly.
pub fn working(element: Element) -> Element {
    match element {
        F16 | BF16 | I8 => F32,
        I32 => F64,
        other => other,
    }
}

/// The type of a real part.
pub fn real(element: Element) -> Element {
    match element {
        C32 => F32,
        C64 => F64,
        other => other,
    }
}

pub fn one(element: Element) -> Factor {
    Factor::Known(element.one())
}

/// A matrix, of which one of the two steps is 1. Its memory is scratch, or what the program has described.
#[derive(Clone, Copy)]
pub struct View {
    pub element: Element,
    pub address: u64,
    pub rows: i64,
    pub columns: i64,
    /// In elements: to the next row and to the next column.
    pub steps: [i64; 2],
    /// Whether memory holds the conjugates of its values.
    pub is_conjugated: bool,
}

impl View {
    pub fn vector(element: Element, address: u64, length: i64) -> Self {
        Self { element, address, rows: length, columns: 1, steps: [1, length], is_conjugated: false }
    }

    /// Column by column, with no gaps.
    pub fn scratch(session: &Session, element: Element, rows: i64, columns: i64) -> Result<Self> {
        let bytes = (rows as usize).saturating_mul(columns as usize).saturating_mul(element.bytes());
        Ok(Self { columns, ..Self::vector(element, session.scratch(bytes)?, rows) })
    }

    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.columns == 0
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, steps: [self.steps[1], self.steps[0]], ..self }
    }

    pub fn conjugated_if(self, is_wanted: bool) -> Self {
        Self { is_conjugated: is_wanted && self.element.is_complex(), ..self }
    }

    pub fn operated(self, operation: cusparseOperation_t) -> Result<Self> {
        Ok(match check::constant("cusparseOperation_t", operation)? {
            CUSPARSE_OPERATION_NON_TRANSPOSE => self,
            _ => self.transposed().conjugated_if(operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE),
        })
    }

    /// Whether it is stored column by column. Otherwise its transpose is.
    pub fn is_by_columns(self) -> bool {
        self.steps[0] == 1 && self.steps[1] >= self.rows
    }

    pub fn leading(self) -> Result<i32> {
        narrowed(self.steps[usize::from(self.is_by_columns())])
    }

    /// Fails if it has values and no address.
    pub fn given(self) -> Result<Self> {
        require(self.address != 0 || self.is_empty(), check::NULL_ARRAY).map(|()| self)
    }

    fn matrices(self) -> Result<Matrices> {
        let Self { element, address, steps: [down, across], .. } = self.given()?;
        Ok(Matrices { element, address, steps: [down, across, 0], is_listed: false })
    }

    /// Sets it to the sum of up to two terms of its shape. One whose factor is 0 is not read.
    pub fn assign(self, session: &Session, arithmetic: Element, terms: &[(Factor, Self)]) -> Result {
        let term = |index: usize| {
            let Some(&(factor, view)) = terms.get(index) else { return Ok(None) };
            view.matrices().map(|matrices| Some(Term { factor, matrices, is_conjugated: view.is_conjugated }))
        };
        let combination = Combination {
            arithmetic: arithmetic.widened(),
            terms: [term(0)?, term(1)?],
            epilogue: Epilogue::default(),
            out: self.matrices()?,
            sizes: [self.rows, self.columns, 1],
        };
        // SAFETY: each view describes its memory, and all have this shape.
        unsafe { combination.run(session.queue) }
    }

    pub fn clear(self, session: &Session) -> Result {
        self.assign(session, self.element, &[])
    }

    pub fn copy_from(self, session: &Session, source: Self) -> Result {
        let mut target = self;
        if self.element.is_complex() && !source.element.is_complex() {
            self.clear(session)?;
            target = Self { element: real(self.element), steps: self.steps.map(|step| 2 * step), ..self };
        }
        target.assign(session, source.element, &[(one(source.element), source)])
    }

    /// The same values with this type and not conjugated, in scratch memory if need be.
    pub fn as_type(self, session: &Session, element: Element) -> Result<Self> {
        if self.element == element && !self.is_conjugated {
            return self.given();
        }
        let copy = Self::scratch(session, element, self.rows, self.columns)?;
        copy.copy_from(session, self).map(|()| copy)
    }

    /// Itself if it has this type, or else scratch memory from which `deliver` will fill it.
    pub fn stand_in(self, session: &Session, element: Element) -> Result<Self> {
        if self.given()?.element == element {
            Ok(self)
        } else {
            Self::scratch(session, element, self.rows, self.columns)
        }
    }

    pub fn deliver(self, session: &Session, stand_in: Self) -> Result {
        if stand_in.address == self.address { Ok(()) } else { self.copy_from(session, stand_in) }
    }
}
