//! The descriptors of the generic API. They are plain values, which need neither a GPU nor hipSPARSE.

pub mod dense;
pub mod dense_vector;
pub mod sparse;
pub mod sparse_vector;

use parking_lot::Mutex;

use crate::check;
use crate::element::Element;
use crate::prelude::*;
use crate::view::View;

/// All descriptors of one kind. The handles of the constant and the changeable type are the same.
pub struct Store<T: 'static>(Table<u64, Mutex<T>>);

impl<T> Store<T> {
    pub const fn new(kind: Kind) -> Self {
        Self(Table::new(kind))
    }

    pub fn create<H: Opaque>(&'static self, out: Out<H>, value: T) -> Result {
        out.check()?;
        let mut bits = 0;
        self.0.insert(|own| {
            bits = own;
            Mutex::new(value)
        })?;
        out.write(H::from_bits(bits))
    }

    /// Gives `last_use` the value, once no other call can find it.
    pub fn destroy(&'static self, handle: impl Opaque, last_use: impl FnOnce(&mut T) -> Result) -> Result {
        let value = self.0.remove(handle.bits());
        last_use(&mut value.ok_or_else(|| self.0.invalid(handle.bits(), CUSPARSE_STATUS_INVALID_VALUE))?.lock())
    }

    /// The same, but null is no error.
    pub fn discard(&'static self, handle: impl Opaque, last_use: impl FnOnce(&mut T) -> Result) -> Result {
        if handle.bits() == 0 { Ok(()) } else { self.destroy(handle, last_use) }
    }

    pub fn with<R>(&'static self, handle: impl Opaque, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        work(&mut self.0.get(handle.bits())?.lock())
    }

    pub fn get(&'static self, handle: impl Opaque) -> Result<T>
    where
        T: Copy,
    {
        self.with(handle, |value| Ok(*value))
    }

    pub fn set(&'static self, handle: impl Opaque, change: impl FnOnce(&mut T)) -> Result {
        self.0.get(handle.bits()).map(|value| change(&mut value.lock()))
    }
}

/// A `void *` or a `const void *` that leads to device memory.
pub trait Address: Copy {
    fn to(address: u64) -> Self;
    fn number(self) -> u64;
}

macro_rules! addresses {
    ($($ty:ty),*) => {$(
        impl Address for $ty {
            fn to(address: u64) -> Self {
                address as Self
            }

            fn number(self) -> u64 {
                self as u64
            }
        }
    )*};
}

addresses!(*mut c_void, *const c_void);

/// An array of values.
#[derive(Clone, Copy)]
pub struct Values {
    pub address: u64,
    pub kind: cudaDataType,
}

impl Values {
    pub fn new(address: impl Address, kind: cudaDataType) -> Result<Self> {
        Ok(Self { address: address.number(), kind: check::constant("cudaDataType", kind)? })
    }

    fn write<A: Address>(self, address: Out<A>, kind: Out<cudaDataType>) -> Result {
        address.write(A::to(self.address)).and(kind.write(self.kind))
    }

    pub fn view(self, length: i64) -> Result<View> {
        Ok(View::vector(Element::of(self.kind)?, self.address, length))
    }

    fn after(self, count: i64) -> Result<Self> {
        let bytes = (count as u64).wrapping_mul(Element::of(self.kind)?.bytes() as u64);
        Ok(Self { address: self.address.wrapping_add(bytes), ..self })
    }
}

/// The functions that are the same for each kind of descriptor.
macro_rules! common_functions {
    ($store:ident) => {
        pub fn destroy(_: &Call, handle: impl Opaque) -> Result {
            $store.discard(handle, |_| Ok(()))
        }

        pub fn values<A: Address>(_: &Call, handle: impl Opaque, out: Out<A>) -> Result {
            out.write(A::to($store.get(handle)?.values.address))
        }

        pub fn set_values(_: &Call, handle: impl Opaque, values: *mut c_void) -> Result {
            $store.set(handle, |descriptor| descriptor.values.address = values as u64)
        }
    };
}

use common_functions;

fn check_batch(count: i32, strides: &[i64]) -> Result {
    require(count > 0 && strides.iter().all(|&stride| stride >= 0), "a batch is empty, or has a negative stride")
}
