//! Manners for work that opens files or needs much stack, on a thread of the program's.

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

use rustix::fs::{Mode, OFlags};

/// AMD's compiler, which HIP runs in the program, is at home on Rust's threads of 2 MiB.
const LEAST_STACK_BYTES: usize = 3 << 19;
const SPARE_STACK_BYTES: usize = 8 << 20;
const STANDARD_DESCRIPTORS: i32 = 3;

/// How many threads need them, and stand-ins for those of descriptors 0 to 2 that the program has closed.
static STAND_INS: Mutex<(usize, Vec<OwnedFd>)> = Mutex::new((0, Vec::new()));

/// While this lives, a new file cannot become a standard stream and take what the program prints.
struct StandardStreams(());

impl StandardStreams {
    fn reserve() -> Self {
        let mut stand_ins = STAND_INS.lock().unwrap_or_else(PoisonError::into_inner);
        stand_ins.0 += 1;
        // Reading or writing one of these fails as it does with a closed descriptor.
        let opened = std::iter::from_fn(|| rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok());
        stand_ins.1.extend(opened.take_while(|file| file.as_raw_fd() < STANDARD_DESCRIPTORS));
        Self(())
    }
}

impl Drop for StandardStreams {
    fn drop(&mut self) {
        let mut stand_ins = STAND_INS.lock().unwrap_or_else(PoisonError::into_inner);
        stand_ins.0 -= 1;
        if stand_ins.0 == 0 {
            // The program may have put a file of its own there meanwhile.
            let is_ours =
                |file: &OwnedFd| rustix::fs::fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::PATH));
            stand_ins.1.drain(..).filter(|file| !is_ours(file)).for_each(std::mem::forget);
        }
    }
}

/// Runs `body` with the standard streams reserved, and on a stack of our own if the thread's is small.
///
/// Another thread would not do: the caller may be a constructor, which holds the loader's lock.
pub fn with_room<R>(body: impl FnOnce() -> R) -> R {
    let _reserved = StandardStreams::reserve();
    stacker::maybe_grow(LEAST_STACK_BYTES, SPARE_STACK_BYTES, body)
}
