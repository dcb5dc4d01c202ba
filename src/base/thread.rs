//! Each thread's stack of contexts, and the device that it has selected in HIP.

#![expect(unsafe_code, reason = "it lends a thread-local value, and has the C library clean it up")]

use std::cell::{Cell, Ref, RefCell};
use std::mem::ManuallyDrop;

use once_cell::sync::Lazy;

use crate::activity::Activity;
use crate::areas::NEW_THREAD;
use crate::device::{self, Device};
use crate::event::Event;
use crate::handle::Recent;
use crate::prelude::*;
use crate::stream::{PerThread, Stream};
use crate::{background, call, readiness};

pub struct Thread {
    stack: RefCell<Vec<Arc<Context>>>,
    /// The device that is known to be selected in HIP. Among several, the program may select another between calls.
    hip_device: Cell<Option<i32>>,
    /// The device that the program had selected when this call first needed one.
    programs_device: Cell<Option<i32>>,
    pub capture_mode: Cell<CUstreamCaptureMode>,
    pub activity: Activity,
    /// Functions have none: freeing one unloads its module, which waits, and that must not befall a later launch.
    pub recent_stream: Recent<Stream>,
    pub recent_event: Recent<Event>,
    pub default_streams: PerThread,
    is_registered: Cell<bool>,
}

thread_local! {
    // Without a Rust destructor the stack is still there for exit handlers and the program's own thread destructors.
    static THREAD: ManuallyDrop<Thread> = const {
        ManuallyDrop::new(Thread {
            stack: RefCell::new(Vec::new()),
            hip_device: Cell::new(None),
            programs_device: Cell::new(None),
            capture_mode: Cell::new(CU_STREAM_CAPTURE_MODE_GLOBAL),
            activity: Activity::new(),
            recent_stream: Recent::new(),
            recent_event: Recent::new(),
            default_streams: PerThread::new(),
            is_registered: Cell::new(false),
        })
    };
}

/// Empties the stack when a thread ends, after its `thread_local` destructors.
static CLEAN_UP: Lazy<Option<libc::pthread_key_t>> = Lazy::new(|| {
    extern "C" fn clean_up(_: *mut c_void) {
        with(|thread| {
            call::tidy_up(|| {
                // HIP may have freed its state for this thread by now, so another one destroys HIP's objects.
                let last = (thread.recent_event.take_if_last(), thread.recent_stream.take_if_last());
                if last.0.is_some() || last.1.is_some() {
                    background::run(move || drop(last));
                }
                thread.default_streams.clear();
                drop(thread.stack.take());
            });
            thread.is_registered.set(false);
            thread.activity.unregister();
        });
    }
    let mut key = 0;
    // SAFETY: `key` is valid to write, and the library is never unloaded.
    (unsafe { libc::pthread_key_create(&mut key, Some(clean_up)) } == 0).then_some(key)
});

#[inline(always)]
pub fn with<R>(body: impl FnOnce(&Thread) -> R) -> R {
    let thread = THREAD.with(|thread| &raw const **thread);
    // SAFETY: the value is never dropped, and the reference cannot leave this thread. Calling `body` outside of
    // `LocalKey::with` lets it be inlined.
    body(unsafe { &*thread })
}

impl Thread {
    /// The top of the stack, whatever its state.
    #[inline]
    pub fn current(&self) -> Option<Ref<'_, Arc<Context>>> {
        Ref::filter_map(self.stack.borrow(), |stack| stack.last()).ok()
    }

    pub fn forget_recent(&self) {
        self.recent_event.clear();
        self.recent_stream.clear();
    }

    /// Checks that the driver is ready. If so, other threads can now see what this one does.
    #[inline(always)]
    pub fn admit(&self) -> Result {
        readiness::check()?;
        if self.is_registered.get() { Ok(()) } else { self.register() }
    }

    /// Also arranges the clean-up for when the thread ends.
    #[cold]
    fn register(&self) -> Result {
        self.is_registered.set(true);
        if let Some(key) = *CLEAN_UP {
            // SAFETY: the key exists, and any value but null makes its destructor run, which undoes the registration.
            unsafe {
                libc::pthread_setspecific(key, std::ptr::dangling());
                (*std::ptr::from_ref(&self.activity)).register();
            }
        }
        NEW_THREAD();
        Ok(())
    }

    pub fn change_stack<R>(&self, change: impl FnOnce(&mut Vec<Arc<Context>>) -> R) -> Result<R> {
        let busy = |_| Error::new(CUDA_ERROR_NOT_PERMITTED, "a callback cannot change the current context");
        let mut stack = self.stack.try_borrow_mut().map_err(busy)?;
        Ok(change(&mut stack))
    }

    #[inline]
    pub fn select(&self, device: &Device) -> Result {
        self.select_ordinal(device.hip)
    }

    #[inline]
    pub fn select_ordinal(&self, hip: i32) -> Result {
        if self.hip_device.get() == Some(hip) { Ok(()) } else { self.switch(hip) }
    }

    #[cold]
    fn switch(&self, hip: i32) -> Result {
        if self.hip_device.get().is_none() && device::hip_has_several() {
            // If HIP will not say, the program is left with its first device.
            let known = safe::selected_device().ok();
            self.programs_device.set(Some(known.unwrap_or(0)));
            self.hip_device.set(known);
        }
        if self.hip_device.get() != Some(hip) {
            safe::select_device(hip)?;
            self.hip_device.set(Some(hip));
        }
        Ok(())
    }

    /// Runs one exported call, which may be inside another. HIP's device is afterwards what it was before.
    #[inline(always)]
    pub fn visit<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Leaving<'a>(&'a Thread, Option<i32>);

        impl Drop for Leaving<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                if self.0.programs_device.get().is_some() {
                    self.0.give_device_back(self.1);
                }
            }
        }

        let _leaving = Leaving(self, self.hip_device.get());
        self.activity.inside(body)
    }

    /// `outer` is the device of the call that this one was inside, if that had selected one.
    #[cold]
    fn give_device_back(&self, outer: Option<i32>) {
        if let Some(Err(error)) = outer.or_else(|| self.programs_device.take()).map(|device| self.switch(device)) {
            log::debug!("HIP's device could not be put back: {error}");
        }
        self.hip_device.set(outer);
    }
}
