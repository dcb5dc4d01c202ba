//! The C library's functions that neither `std` nor `rustix` has in a safe form.

#![expect(unsafe_code, reason = "it calls the C library")]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ops::Range;

use libloading::os::unix::Library;

/// Asks the kernel whether both ends can be read. If it will not say, they are taken to be.
pub fn is_readable(bytes: &Range<u64>) -> bool {
    let mut copied = [0u8; 2];
    let local = libc::iovec { iov_base: copied.as_mut_ptr().cast(), iov_len: copied.len() };
    let remote = [bytes.start, bytes.end - 1].map(|address| libc::iovec { iov_base: address as _, iov_len: 1 });
    // SAFETY: `local` is valid to write, and the kernel checks the other addresses.
    match unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, remote.as_ptr(), 2, 0) } {
        -1 => bytes.start != 0 && std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT),
        count => count == 2,
    }
}

/// The monotonic clock, in nanoseconds.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler cannot unwind, and the library is never unloaded.
    unsafe { libc::atexit(handler) };
}

/// Whether the process has a library.
pub fn is_loaded(soname: &str) -> bool {
    // SAFETY: RTLD_NOLOAD runs no initialiser.
    unsafe { Library::open(Some(soname), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok()
}

/// The file of the nearest code on the stack that is not ours.
pub fn caller() -> Option<String> {
    const FRAMES: usize = 32;
    let describe = |address: *mut c_void| {
        // SAFETY: the structure is plain data, and `dladdr` only looks the address up.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut found) != 0 && !found.dli_fname.is_null())
                .then(|| (found.dli_fbase, CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned()))
        }
    };
    let (mut frames, (ours, _)) = ([std::ptr::null_mut(); FRAMES], describe(caller as *mut c_void)?);
    // SAFETY: the array has room for that many frames.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), FRAMES as i32) };
    let outward = frames[..count.max(0) as usize].iter().filter_map(|&address| describe(address));
    outward.skip_while(|&(base, _)| base != ours).find(|&(base, _)| base != ours).map(|(_, file)| file)
}

/// An argument of `printf`.
pub enum Printed {
    Int(i32),
    Long(u64),
    Double(f64),
    Text(CString),
}

/// What `printf` makes of one conversion, unless that does not fit the argument.
pub fn print(specification: &str, argument: &Printed) -> Option<Vec<u8>> {
    let kind = specification.strip_prefix('%')?.trim_start_matches(|c: char| c.is_ascii_digit() || "-+ #.".contains(c));
    let (lengths, letters): (&[&str], _) = match argument {
        Printed::Int(_) => (&["", "h", "hh"], "diouxXc"),
        Printed::Long(_) => (&["ll", ""], if kind == "p" { "p" } else { "diouxX" }),
        Printed::Double(_) => (&[""], "fFeEgGaA"),
        Printed::Text(_) => (&[""], "s"),
    };
    kind.strip_suffix(|letter| letters.contains(letter)).filter(|length| lengths.contains(length))?;
    let specification = CString::new(specification).ok()?;
    // SAFETY: the specification takes at most one argument, of this type, and the buffer has `size` bytes.
    let print = |buffer: *mut c_char, size: usize| unsafe {
        match argument {
            Printed::Int(value) => libc::snprintf(buffer, size, specification.as_ptr(), *value),
            Printed::Long(value) => libc::snprintf(buffer, size, specification.as_ptr(), *value),
            Printed::Double(value) => libc::snprintf(buffer, size, specification.as_ptr(), *value),
            Printed::Text(text) => libc::snprintf(buffer, size, specification.as_ptr(), text.as_ptr()),
        }
    };
    let mut text = vec![0_u8; print(std::ptr::null_mut(), 0).max(0) as usize + 1];
    print(text.as_mut_ptr().cast(), text.len());
    text.pop();
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_conversion_that_fits_its_argument_is_printed() {
        assert_eq!(print("%-4hhd", &Printed::Int(257)), Some(b"1   ".into()));
        for wrong in ["%s", "%n", "%lld", "%*d", "%d%d", "%2$d", "d", "%"] {
            assert_eq!(print(wrong, &Printed::Int(1)), None, "{wrong}");
        }
    }
}
