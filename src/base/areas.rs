//! How a lower floor calls a higher one without knowing it.

use std::ops::Deref;
use std::sync::OnceLock;

use crate::prelude::*;

/// Something that a higher floor provides. `process` sets each one before the driver is ready.
pub struct Hook<T>(OnceLock<T>);

impl<T> Hook<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn set(&self, value: T) {
        self.0.get_or_init(|| value);
    }
}

impl<T> Deref for Hook<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get().expect("hooks are set when the driver starts")
    }
}

/// Gathers what a context's finished kernels have left for an area.
pub type Collect = fn(&Context);
/// Frees what a context owns in an area. Its device is selected and idle.
pub type Release = fn(&Call, &Context);

/// These run after a wait if the context's doorbell has rung, and after each one during a trace.
pub static COLLECTORS: Hook<&[Collect]> = Hook::new();
/// These run in order when a context ends.
pub static RELEASES: Hook<&[Release]> = Hook::new();

/// This runs on each thread, in its first call after `cuInit`.
pub static NEW_THREAD: Hook<fn()> = Hook::new();
