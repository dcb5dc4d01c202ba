//! Shows HIP a changed environment for a while.
//!
//! `setenv` could free the list under another thread's `getenv`, and its change would reach the program's children.
//! So the whole list is swapped for a copy, and swapped back.

#![expect(unsafe_code, reason = "it swaps the C library's `environ`")]

use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// The program's list, and the copy that stands in for it.
static SWAPPED: [AtomicPtr<*mut c_char>; 2] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 2];

fn list() -> &'static AtomicPtr<*mut c_char> {
    // SAFETY: the C library's pointer lives for the whole process, and is aligned.
    unsafe { AtomicPtr::from_ptr(&raw mut environ) }
}

/// Puts the program's list back, unless a variable was set meanwhile. A forked child may call this.
pub fn restore() {
    let [original, changed] = SWAPPED.each_ref().map(|list| list.load(SeqCst));
    let _ = list().compare_exchange(changed, original, SeqCst, SeqCst);
}

/// One thread at a time may call this. It runs `body` without the variable `hidden`, and with the `NAME=value` entry `added`.
pub fn with_changes<R>(hidden: Option<&str>, added: Option<String>, body: impl FnOnce() -> R) -> R {
    let original = list().load(SeqCst);
    let mut changed = Vec::new();
    for index in (0..).take_while(|_| !original.is_null()) {
        // SAFETY: the list ends with a null entry, which ends the loop.
        let entry = unsafe { *original.add(index) };
        if entry.is_null() {
            break;
        }
        // SAFETY: each entry is a terminated string.
        let name = unsafe { CStr::from_ptr(entry) }.to_bytes().split(|&byte| byte == b'=').next();
        if name != hidden.map(str::as_bytes) {
            changed.push(entry);
        }
    }
    changed.extend(added.and_then(|entry| CString::new(entry).ok()).map(CString::into_raw));
    changed.push(std::ptr::null_mut());
    // Another thread may be reading the copy at any later time, so it is never freed.
    let changed = changed.leak().as_mut_ptr();
    SWAPPED[0].store(original, SeqCst);
    SWAPPED[1].store(changed, SeqCst);
    list().store(changed, SeqCst);
    let result = body();
    restore();
    result
}
