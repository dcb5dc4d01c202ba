//! Handles that are checked before use.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// The live objects of one kind. A handle is never used twice.
pub struct Handles<T>(Mutex<(usize, BTreeMap<usize, Shared<T>>)>);

type Shared<T> = Arc<Mutex<T>>;

impl<T> Handles<T> {
    /// None yet.
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self(Mutex::new((0, BTreeMap::new())))
    }

    /// Adds an object, and returns a handle that looks like an aligned pointer.
    pub fn insert(&self, object: T) -> usize {
        let (last, objects) = &mut *self.0.lock();
        *last += 16;
        objects.insert(*last, Arc::new(Mutex::new(object)));
        *last
    }

    /// Runs `body` on an object, while others can be used from other threads.
    pub fn with<R>(&self, handle: usize, body: impl FnOnce(&mut T) -> R) -> Option<R> {
        let object = self.0.lock().1.get(&handle)?.clone();
        Some(body(&mut object.lock()))
    }

    /// Makes a handle stale, and says whether it was live.
    pub fn remove(&self, handle: usize) -> bool {
        let object = self.0.lock().1.remove(&handle);
        object.is_some()
    }
}
