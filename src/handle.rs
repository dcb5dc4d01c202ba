//! The driver's kinds of handle.

pub use cuhip_boundary::{Pinned, Recent};

use crate::prelude::Api;
use crate::thread::{self, Thread};

/// All live objects of one kind.
pub type Table<H, T> = cuhip_boundary::Table<H, T, Kind>;

/// Keeps the handles of different tables apart.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Context = 0x41,
    Stream,
    Event,
    Module,
    Function,
    Library,
    Kernel,
    Link,
    Graph,
    GraphNode,
    GraphExec,
    UserObject,
    Pool,
    PhysicalMemory,
    Array,
    MipmappedArray,
    LogCallback,
    TextureReference,
    SurfaceReference,
}

impl cuhip_boundary::Kind for Kind {
    type Status = Api;

    fn tag(self) -> u8 {
        self as u8
    }

    fn forget_recent() {
        thread::with(Thread::forget_recent);
    }
}
