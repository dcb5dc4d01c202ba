//! What the descriptors of the older API share: each is made empty, set as a whole, and copied when it is used.

use cuhip_boundary::Handle;
use parking_lot::Mutex;

use crate::prelude::*;

pub type Slot<H> = (H, Mutex<Option<<H as Descriptor>::Value>>);

pub trait Descriptor: Handle + Send + Sync + 'static {
    type Value: Clone + Send + Sync;

    fn table() -> &'static Table<Self, Slot<Self>>;

    fn find(self) -> Result<Option<Self::Value>> {
        Ok(Self::table().get(self)?.1.lock().clone())
    }

    fn get(self) -> Result<Self::Value> {
        self.find()?.ok_or(Error::invalid_value("a descriptor has not been set"))
    }

    fn set(self, value: Self::Value) -> Result {
        Self::table().get(self).map(|slot| *slot.1.lock() = Some(value))
    }
}

/// Says what a kind of descriptor holds.
macro_rules! describes {
    ($handle:ty, $kind:ident, $value:ty) => {
        impl $crate::descriptor::Descriptor for $handle {
            type Value = $value;

            fn table() -> &'static Table<Self, $crate::descriptor::Slot<Self>> {
                static TABLE: Table<$handle, $crate::descriptor::Slot<$handle>> = Table::new(Kind::$kind);
                &TABLE
            }
        }
    };
}

pub(crate) use describes;

pub fn create<H: Descriptor>(_: &Call, out: Out<H>) -> Result {
    out.check()?;
    out.write(H::table().insert(|handle| (handle, Mutex::default()))?.0)
}

pub fn destroy<H: Descriptor>(_: &Call, handle: H) -> Result {
    if handle.bits() == 0 || H::table().remove(handle).is_some() {
        return Ok(());
    }
    Err(H::table().invalid(handle, CUDNN_STATUS_BAD_PARAM))
}
