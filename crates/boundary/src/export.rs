//! What every exported function does around its body: stop panics, trace, and report failure.

// A row's body is the unsafe part, and has it in one block.
#![allow(clippy::macro_metavars_in_unsafe)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::trace::Arguments;
use crate::{Error, Status};

/// What is particular to one library's calls.
pub trait Library: Status {
    /// One call in progress.
    type Call<'a>;
    /// The kinds of state that a function can demand. The default demands nothing.
    type Needs: Copy + Default;

    /// Checks or sets up the state that the symbol needs, and runs the body.
    fn run(
        symbol: Symbol<Self::Needs>,
        body: impl FnOnce(&Self::Call<'_>) -> Result<(), Error<Self>>,
    ) -> Result<(), Error<Self>>;

    /// Says why `symbol` failed.
    fn report(symbol: &str, error: &Error<Self>);

    /// Whether this call is traced, in which case `end_trace` follows.
    fn begin_trace(symbol: &'static str) -> bool;

    /// Records the call with its result.
    fn end_trace(symbol: &'static str, arguments: Arguments, result: u32);
}

/// What is fixed about an exported symbol.
#[derive(Clone, Copy)]
pub struct Symbol<Needs> {
    /// As programs import it.
    pub name: &'static str,
    /// Whether it is a `_ptsz` or `_ptds` one, for which the null stream is the per-thread stream.
    pub per_thread: bool,
    /// The state that must exist before it does anything.
    pub needs: Needs,
}

impl<Needs> Symbol<Needs> {
    /// The symbol of this name.
    pub const fn new(name: &'static str, needs: Needs) -> Self {
        Self { name, per_thread: matches!(name.as_bytes(), [.., b'_', b'p', b't', _, _]), needs }
    }
}

/// Runs one exported call. `symbol` is a closure so that it stays a constant inside `catch_unwind`.
#[inline(always)]
pub fn enter<L: Library>(
    symbol: impl Fn() -> Symbol<L::Needs>,
    trace: impl FnOnce(u32),
    body: impl FnOnce(&L::Call<'_>) -> Result<(), Error<L>>,
) -> u32 {
    let outcome = catch_unwind(AssertUnwindSafe(move || {
        let is_traced = L::begin_trace(symbol().name);
        let result = match L::run(symbol(), body) {
            Ok(()) => 0,
            Err(error) => {
                L::report(symbol().name, &error);
                error.code
            }
        };
        if is_traced {
            trace(result);
        }
        result
    }));
    // The panic hook has printed the message and its place.
    outcome.unwrap_or(L::INTERNAL)
}

/// The one body of all the symbols that only say why they do not work.
#[inline(never)]
pub fn refuse<L: Library>(name: &'static str, reason: &'static str) -> u32 {
    let trace = |result| L::end_trace(name, crate::arguments!(), result);
    enter::<L>(|| Symbol::new(name, L::Needs::default()), trace, |_| Err(Error::unsupported(reason)))
}

/// Exports `body` under each of the symbols, for the `Api` in scope.
///
/// `symbol as "name"` gives the code another name in the archive, where majors differ. With `-> Type` the body gives
/// the function's value in place of a status, and a failure returns zero.
#[macro_export]
macro_rules! export {
    ([$($symbol:ident $(as $code:literal)?),+] $parameters:tt -> $returns:ty, $needs:path, |$call:ident| $body:block) => {
        $($crate::export!(@value $symbol [$($code,)? stringify!($symbol)] $parameters $returns, $needs, |$call| $body);)+
    };
    ([$($symbol:ident $(as $code:literal)?),+] $parameters:tt $needs:path, |$call:ident| $body:block) => {
        $($crate::export!(@status $symbol [$($code,)? stringify!($symbol)] $parameters $needs, |$call| $body);)+
    };
    (@status $symbol:ident [$code:expr $(, $_:expr)?] ($($parameter:ident: $ty:ty),*) $needs:path, |$call:ident| $body:block) => {
        #[unsafe(export_name = $code)]
        pub unsafe extern "C" fn $symbol($($parameter: $ty),*) -> u32 {
            $crate::export!(@enter $symbol ($($parameter: $ty),*) $needs, |$call| $body)
        }
    };
    (@value $symbol:ident [$code:expr $(, $_:expr)?] ($($parameter:ident: $ty:ty),*) $returns:ty, $needs:path, |$call:ident| $body:block) => {
        #[unsafe(export_name = $code)]
        pub unsafe extern "C" fn $symbol($($parameter: $ty),*) -> $returns {
            let mut value = <$returns>::default();
            let place = &mut value;
            $crate::export!(@enter $symbol ($($parameter: $ty),*) $needs, |$call| { Result::map($body, |value| *place = value) });
            value
        }
    };
    (@enter $symbol:ident ($($parameter:ident: $ty:ty),*) $needs:path, |$call:ident| $body:block) => {
        $crate::enter::<Api>(
            || const { $crate::Symbol::new(stringify!($symbol), $needs) },
            move |result| {
                <Api as $crate::Library>::end_trace(stringify!($symbol), $crate::arguments!($($parameter: $ty),*), result)
            },
            // SAFETY: NVIDIA's documentation binds the caller to pass valid pointers. Handles are checked.
            move |$call| unsafe { $body },
        )
    };
}

/// Exports symbols that only say why they do not work. They read no argument, so they declare none.
#[macro_export]
macro_rules! refuse {
    ([$($symbol:ident $(as $code:literal)?),+] $reason:literal) => {
        $($crate::refuse!(@one $symbol [$($code,)? stringify!($symbol)] $reason);)+
    };
    (@one $symbol:ident [$code:expr $(, $_:expr)?] $reason:literal) => {
        #[unsafe(export_name = $code)]
        pub extern "C" fn $symbol() -> u32 {
            $crate::refuse::<Api>(stringify!($symbol), $reason)
        }
    };
}

/// Declares `major`, for a library that is linked once for each. That link points `cuhip_major` at one of these numbers.
#[macro_export]
macro_rules! majors {
    ($($number:literal as $name:literal),+) => {
        $(const _: () = {
            #[unsafe(export_name = $name)]
            static NUMBER: u32 = $number;
        };)+

        /// The major version of CUDA that this copy of the library stands for.
        #[inline]
        pub fn major() -> u32 {
            // SAFETY: it is one of the numbers above.
            unsafe extern "C" {
                safe static cuhip_major: u32;
            }
            cuhip_major
        }
    };
}

#[cfg(test)]
#[allow(unused_unsafe)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::{Out, Sample as Api};

    type Result<T> = std::result::Result<T, Error<Api>>;

    thread_local! {
        static SEEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    }

    impl Library for Api {
        type Call<'a> = bool;
        type Needs = Option<()>;

        fn run(symbol: Symbol<Option<()>>, body: impl FnOnce(&bool) -> Result<()>) -> Result<()> {
            body(&symbol.per_thread)
        }

        fn report(symbol: &str, error: &Error<Self>) {
            SEEN.with_borrow_mut(|seen| seen.push(format!("{symbol}: {error}")));
        }

        fn begin_trace(symbol: &'static str) -> bool {
            symbol == "sample_half"
        }

        fn end_trace(symbol: &'static str, arguments: Arguments, result: u32) {
            SEEN.with_borrow_mut(|seen| seen.push(format!("{symbol}{:?} = {result}", arguments.describe::<Self>())));
        }
    }

    export!([sample_write, sample_write_ptsz] (out: Out<bool, Api>) None, |call| { out.write(*call) });
    export!([sample_panic] () None, |_call| { panic!("a bug") });
    export!([sample_half] (number: u32) -> u32, None, |_call| {
        crate::require(number.is_multiple_of(2), "it is odd").map(|()| number / 2)
    });
    refuse!([sample_refused] "Not here.");

    #[test]
    fn each_way_to_end_reaches_the_caller() {
        let mut per_thread = false;
        // SAFETY: the pointers are null or valid.
        unsafe {
            assert_eq!((sample_write_ptsz(Out::new(&mut per_thread)), per_thread), (0, true));
            assert_eq!((sample_write(Out::default()), sample_panic(), sample_refused()), (1, 5, 3));
            assert_eq!((sample_half(6), sample_half(7)), (3, 0));
        }
        let expected = [
            "sample_write: BAD_VALUE: a pointer that must be given is null",
            "sample_refused: 3: Not here.",
            r#"sample_half[("number", "6")] = 0"#,
            "sample_half: BAD_VALUE: it is odd",
            r#"sample_half[("number", "7")] = 1"#,
        ];
        assert_eq!(SEEN.take(), expected);
    }
}
