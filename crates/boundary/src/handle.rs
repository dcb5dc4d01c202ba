//! Handles that can be checked: a null, stale or foreign one is recognised without being dereferenced.
//!
//! A handle holds its kind, a slot's index and that slot's generation. Looking one up takes no lock and allocates
//! nothing. It pins the slot, so an object that another thread destroys meanwhile lives until the call ends.

use std::cell::{Cell, UnsafeCell};
use std::fmt::Debug;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::{Error, Handle, Status};

/// A library's kinds of handle. Each table has its own, which keeps their handles apart.
pub trait Kind: Copy + Debug + Sync + 'static {
    /// The library.
    type Status: Status;

    /// The top byte of such a handle.
    fn tag(self) -> u8;

    /// Clears this thread's [`Recent`] pins, so that destroying an object takes effect.
    fn forget_recent() {}
}

/// Declares a library's kinds of handle, and `Table` for them. The tags count up from that of the first.
#[macro_export]
macro_rules! kinds {
    ($first:ident = $tag:expr $(, $other:ident)* $(,)?) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Kind {
            $first = $tag,
            $($other,)*
        }

        impl $crate::Kind for Kind {
            type Status = Api;

            fn tag(self) -> u8 {
                self as u8
            }
        }

        /// All live objects of one kind.
        pub type Table<H, T> = $crate::Table<H, T, Kind>;
    };
}

type Result<T, K> = std::result::Result<T, Error<<K as Kind>::Status>>;

// A handle: kind (8 bits), generation (26), index (26), then four zero bits, so that it looks like an aligned pointer.
const INDEX_SHIFT: u32 = 4;
const GENERATION_SHIFT: u32 = 30;
const KIND_SHIFT: u32 = 56;
const FIELD: u64 = (1 << 26) - 1;
// A slot's state: the kind and generation of its handle, whether that is live, and the number of pins.
const IDENTITY: u64 = !0 << GENERATION_SHIFT;
const LIVE: u64 = 1 << (GENERATION_SHIFT - 1);
const PINS: u64 = LIVE - 1;
// Each chunk is twice as long as the one before, and never moves.
const FIRST_CHUNK: u64 = 64;
const CHUNKS: usize = 21;

/// On its own cache line, so that threads with different handles do not slow each other.
#[repr(align(64))]
struct Slot<T> {
    state: AtomicU64,
    value: UnsafeCell<Option<Arc<T>>>,
    index: u64,
    /// Where the index goes when the slot is free again.
    indices: &'static Mutex<Indices>,
}

// SAFETY: `value` is written only while the slot is neither live nor pinned, by the one thread that holds its index,
// and read only through a pin.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

#[derive(Default)]
struct Indices {
    free: Vec<u64>,
    used: u64,
}

/// All live objects of one kind.
pub struct Table<H, T, K> {
    kind: K,
    chunks: [OnceLock<Box<[Slot<T>]>>; CHUNKS],
    indices: Mutex<Indices>,
    handle: PhantomData<H>,
}

/// Keeps an object alive. Clone the `Arc` to keep it beyond the call.
pub struct Pinned<T: 'static> {
    slot: &'static Slot<T>,
    /// If the pin is really that of a `Recent`, its count of borrowers. Being a pointer, it keeps this on one thread.
    borrowers: *const Cell<u32>,
}

/// A thread's pin on the object that it used last. Using that again needs no atomic write, which is most of a call's cost.
pub struct Recent<T: 'static> {
    handle: Cell<u64>,
    borrowers: Cell<u32>,
    pin: UnsafeCell<Option<Pinned<T>>>,
}

impl<T> Recent<T> {
    /// With no object.
    #[expect(clippy::new_without_default, reason = "it is only for thread-local statics")]
    pub const fn new() -> Self {
        Self { handle: Cell::new(0), borrowers: Cell::new(0), pin: UnsafeCell::new(None) }
    }

    #[inline]
    fn borrow(&self, handle: u64) -> Option<Pinned<T>> {
        // SAFETY: the cell is this thread's, and `replace` keeps no reference to it.
        let &Pinned { slot, .. } = unsafe { &*self.pin.get() }.as_ref().filter(|_| self.handle.get() == handle)?;
        (slot.state.load(Acquire) & LIVE != 0).then(|| {
            self.borrowers.update(|count| count + 1);
            Pinned { slot, borrowers: &self.borrowers }
        })
    }

    /// Gives the pin back if the old one is in use.
    fn replace(&self, handle: u64, pin: Option<Pinned<T>>) -> Option<Pinned<T>> {
        if self.borrowers.get() != 0 {
            return pin;
        }
        self.handle.set(handle);
        // SAFETY: the cell is this thread's, and `borrow` keeps no reference to it.
        drop(unsafe { self.pin.get().replace(pin) });
        None
    }

    /// Lets the object go, and gives it back if it has been destroyed and nobody else has it.
    pub fn take_if_last(&self) -> Option<T> {
        // SAFETY: as in `borrow`.
        let kept = unsafe { &*self.pin.get() }.as_deref().cloned();
        self.clear();
        kept.and_then(Arc::into_inner)
    }

    /// Lets the object go, so that destroying it takes effect.
    pub fn clear(&self) {
        self.replace(0, None);
    }
}

#[inline]
fn position(index: u64) -> (usize, usize) {
    let chunk = (index / FIRST_CHUNK + 1).ilog2();
    (chunk as usize, (index + FIRST_CHUNK - (FIRST_CHUNK << chunk)) as usize)
}

impl<H: Handle, T, K: Kind> Table<H, T, K> {
    /// An empty table, for a static.
    pub const fn new(kind: K) -> Self {
        let indices = Mutex::new(Indices { free: Vec::new(), used: 0 });
        Self { kind, chunks: [const { OnceLock::new() }; CHUNKS], indices, handle: PhantomData }
    }

    #[inline]
    fn slot(&self, index: u64) -> Option<&Slot<T>> {
        let (chunk, offset) = position(index);
        self.chunks.get(chunk)?.get()?.get(offset)
    }

    /// Adds the object that `make` builds for a new handle.
    pub fn insert(&'static self, make: impl FnOnce(H) -> T) -> Result<Arc<T>, K> {
        let index = {
            let mut indices = self.indices.lock();
            indices.free.pop().unwrap_or_else(|| {
                indices.used += 1;
                indices.used - 1
            })
        };
        if index > FIELD {
            return Err(Error::new(K::Status::OUT_OF_MEMORY, format!("too many {:?} handles", self.kind)).loud());
        }
        let (chunk, offset) = position(index);
        let first = index - offset as u64;
        let vacant = |place| Slot {
            state: AtomicU64::new(0),
            value: UnsafeCell::new(None),
            index: first + place,
            indices: &self.indices,
        };
        let slot = &self.chunks[chunk].get_or_init(|| (0..FIRST_CHUNK << chunk).map(vacant).collect())[offset];
        let generation = ((slot.state.load(Relaxed) >> GENERATION_SHIFT) + 1) & FIELD;
        let identity = u64::from(self.kind.tag()) << KIND_SHIFT | generation << GENERATION_SHIFT;
        let value = Arc::new(make(H::from_bits(identity | index << INDEX_SHIFT)));
        // SAFETY: the index was free, so the slot is neither live nor pinned, and no other thread has the index.
        unsafe { *slot.value.get() = Some(value.clone()) };
        slot.state.store(identity | LIVE, Release);
        Ok(value)
    }

    #[inline(always)]
    fn pin(&'static self, index: u64, accepts: impl Fn(u64) -> bool) -> Option<Pinned<T>> {
        let slot = self.slot(index)?;
        let pinned = |state| (state & LIVE != 0 && accepts(state & IDENTITY)).then_some(state + 1);
        slot.state.fetch_update(Acquire, Relaxed, pinned).ok()?;
        Some(Pinned { slot, borrowers: std::ptr::null() })
    }

    /// The object, if the handle is live.
    #[inline(always)]
    pub fn find(&'static self, handle: H) -> Option<Pinned<T>> {
        let index = (handle.bits() >> INDEX_SHIFT) & FIELD;
        self.pin(index, |identity| identity | index << INDEX_SHIFT == handle.bits())
    }

    /// Like `find`, but fails with the code for an invalid handle.
    #[inline]
    pub fn get(&'static self, handle: H) -> Result<Pinned<T>, K> {
        self.find(handle).ok_or_else(|| self.invalid(handle, K::Status::INVALID_HANDLE))
    }

    /// Like `get`, but quick if the thread has just used the same handle. `recent` must live as long as the thread.
    #[inline(always)]
    pub fn get_again(&'static self, handle: H, recent: &Recent<T>) -> Result<Pinned<T>, K> {
        let pin = recent.borrow(handle.bits()).or_else(|| self.find_and_keep(handle, recent));
        pin.ok_or_else(|| self.invalid(handle, K::Status::INVALID_HANDLE))
    }

    #[inline(never)]
    fn find_and_keep(&'static self, handle: H, recent: &Recent<T>) -> Option<Pinned<T>> {
        recent.replace(handle.bits(), Some(self.find(handle)?)).or_else(|| recent.borrow(handle.bits()))
    }

    /// The error for a handle that is not in the table.
    #[cold]
    pub fn invalid(&self, handle: H, code: u32) -> Error<K::Status> {
        Error::new(code, format!("{:#x} is not a live {:?} handle", handle.bits(), self.kind))
    }

    /// Makes the handle stale. Of several threads that try at once, one gets the object.
    pub fn remove(&'static self, handle: H) -> Option<Arc<T>> {
        self.find(handle)?.retire::<K>()
    }

    /// Every live object.
    pub fn iter(&'static self) -> impl Iterator<Item = Pinned<T>> {
        let used = self.indices.lock().used;
        (0..used).filter_map(|index| self.pin(index, |_| true))
    }

    /// Removes every object that `chosen` picks.
    pub fn remove_where(&'static self, chosen: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        self.iter().filter(|value| chosen(value)).filter_map(Pinned::retire::<K>).collect()
    }
}

impl<T> Pinned<T> {
    fn retire<K: Kind>(self) -> Option<Arc<T>> {
        K::forget_recent();
        (self.slot.state.fetch_and(!LIVE, AcqRel) & LIVE != 0).then(|| Arc::clone(&self))
    }
}

impl<T> Slot<T> {
    /// Apart from `Pinned`, so that a pin's address never escapes and it can stay in registers.
    #[inline(never)]
    fn unpin(&self) {
        if self.state.fetch_sub(1, AcqRel) & (LIVE | PINS) == 1 {
            // SAFETY: the slot is not live and this was its last pin, so no other thread can reach the value.
            let value = unsafe { (*self.value.get()).take() };
            self.indices.lock().free.push(self.index);
            drop(value);
        }
    }
}

impl<T> Deref for Pinned<T> {
    type Target = Arc<T>;

    #[inline]
    fn deref(&self) -> &Arc<T> {
        // SAFETY: a slot is filled before it goes live, and emptied only after its last pin is gone.
        unsafe { (*self.slot.value.get()).as_ref().unwrap_unchecked() }
    }
}

impl<T> Drop for Pinned<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the count belongs to this thread, which outlives its calls.
        if let Some(borrowers) = unsafe { self.borrowers.as_ref() } {
            borrowers.update(|count| count - 1);
        } else {
            self.slot.unpin();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Copy, Debug)]
    struct Tag(u8);

    impl Kind for Tag {
        type Status = crate::Sample;

        fn tag(self) -> u8 {
            self.0
        }
    }

    #[test]
    fn stale_and_foreign_handles_are_refused() {
        static STREAMS: Table<u64, u64, Tag> = Table::new(Tag(1));
        static EVENTS: Table<u64, u64, Tag> = Table::new(Tag(2));
        let (first, event) = (*STREAMS.insert(|handle| handle).unwrap(), *EVENTS.insert(|handle| handle).unwrap());
        assert_eq!(STREAMS.remove(first).as_deref(), Some(&first));
        let second = *STREAMS.insert(|handle| handle).unwrap();
        assert_eq!(**STREAMS.get(second).unwrap(), second);
        for wrong in [0, 1, first, event, second + 1, second + 16, u64::MAX] {
            assert!(STREAMS.find(wrong).is_none(), "{wrong:#x}");
        }
    }

    #[test]
    fn a_pin_outlives_removal() {
        static TABLE: Table<u64, u64, Tag> = Table::new(Tag(1));
        let object = TABLE.insert(|handle| handle).unwrap();
        let pin = TABLE.get(*object).unwrap();
        assert!(TABLE.remove(*object).is_some() && TABLE.remove(*object).is_none());
        assert_eq!(Arc::strong_count(&object), 2);
        drop(pin);
        assert_eq!(Arc::strong_count(&object), 1);
    }

    #[test]
    fn chunks_hold_each_index_once() {
        static TABLE: Table<u64, u64, Tag> = Table::new(Tag(1));
        let handles: Vec<u64> = (0..1000).map(|_| *TABLE.insert(|handle| handle).unwrap()).collect();
        assert!(TABLE.iter().map(|value| **value).eq(handles));
        assert_eq!(position(FIELD).0, CHUNKS - 1);
    }
}
