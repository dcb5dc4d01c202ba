//! Calls of the driver, with their results asserted.

use cuhip_abi::{CUresult, enum_constants};

/// The constant's name, for messages.
pub fn result_name(result: CUresult) -> String {
    let constant = enum_constants("CUresult").iter().find(|(_, value)| *value == i64::from(result));
    constant.map_or_else(|| result.to_string(), |(name, _)| name.to_string_lossy().into_owned())
}

/// The result of a call.
#[macro_export]
macro_rules! status {
    ($call:expr) => {{
        #[allow(unused_unsafe)]
        // SAFETY: the test passes what CUDA documents, or a bad value that the driver must recognise.
        let result = unsafe { $call };
        result
    }};
}

/// Asserts that a call gives this result.
#[macro_export]
macro_rules! fails {
    ($call:expr, $expected:expr) => {{
        let (got, expected): ($crate::CUresult, $crate::CUresult) = ($crate::status!($call), $expected);
        let name = $crate::result_name;
        assert!(got == expected, "{} gave {}, not {}", stringify!($call), name(got), name(expected));
    }};
}

/// Asserts that a call succeeds.
#[macro_export]
macro_rules! ok {
    ($call:expr) => {
        $crate::fails!($call, $crate::CUDA_SUCCESS)
    };
}

/// Asserts that a call succeeds, and gives what it wrote to the argument that is `_`. Several give a tuple.
#[macro_export]
macro_rules! get {
    ($function:ident($($arguments:tt)*)) => { $crate::get!(@ $function [] [] $($arguments)*) };
    (@ $function:ident [$($done:expr,)*] [$($outputs:ident)*] _ $(, $($rest:tt)*)?) => {{
        let mut output = Default::default();
        $crate::get!(@ $function [$($done,)* &mut output,] [$($outputs)* output] $($($rest)*)?)
    }};
    (@ $function:ident [$($done:expr,)*] $outputs:tt $next:expr $(, $($rest:tt)*)?) => {
        $crate::get!(@ $function [$($done,)* $next,] $outputs $($($rest)*)?)
    };
    (@ $function:ident [$($done:expr,)*] [$($outputs:ident)+]) => {{
        $crate::ok!($function($($done),*));
        ($($outputs),+)
    }};
}

/// The addresses of some values, as `kernelParams`.
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$(::std::ptr::from_ref(&$value).cast_mut().cast::<$crate::c_void>()),*]
    };
}

/// Ends a test that cannot run here, so that it counts as skipped.
#[macro_export]
macro_rules! only_if {
    ($condition:expr, $need:literal) => {
        if !$condition {
            // The harness does not capture what is written so.
            let line = format!(
                "{} (cannot run here: it needs {})\n",
                ::std::thread::current().name().unwrap_or_default(),
                $need
            );
            return ::std::io::Write::write_all(&mut ::std::io::stdout(), line.as_bytes()).unwrap();
        }
    };
}
