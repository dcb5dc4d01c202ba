//! How cuhip's other libraries reach the driver, which alone holds GPU state, the log, the trace and the compilers.
//!
//! The driver serves one [`table::Table`] of C functions. The rest of this crate is its safe client, which finds the
//! driver at a library's first call.

pub mod about;
mod backend;
mod client;
mod gpu;
pub mod table;
pub mod trace;

pub use backend::{Backend, Function};
pub use client::{compile, keep, recall, report};
pub use gpu::{Failure, Place};
pub use table::Queue;

/// The methods of `cuhip_boundary::Library` that are the same in every library but the driver.
#[macro_export]
macro_rules! report_to_driver {
    () => {
        #[inline]
        fn report(symbol: &str, error: &::cuhip_boundary::Error<Self>) {
            $crate::report(symbol, error);
        }

        #[inline(always)]
        fn begin_trace(symbol: &'static str) -> bool {
            $crate::trace::begin(symbol)
        }

        #[inline(always)]
        fn end_trace(symbol: &'static str, arguments: ::cuhip_boundary::trace::Arguments, result: u32) {
            $crate::trace::end::<Self>(symbol, arguments, result);
        }
    };
}

/// The whole boundary of a library that keeps its state in handles: `Api`, `Call`, `Needs` and the types of `api!`.
///
/// It takes the further variants of `Needs`, which only say that a row runs inside the function of `[around]`.
///
/// `#[inside(function)]` first makes every call run in a closure that the function gets.
#[macro_export]
macro_rules! stateless_api {
    ($(#[inside($around:path)])? $($needs:ident),*) => {
        ::cuhip_boundary::api!(Call);

        /// One call in progress.
        pub struct Call;

        /// What a row can demand before it runs.
        #[derive(Clone, Copy, Default)]
        pub enum Needs {
            #[default]
            Nothing,
            $($needs,)*
        }

        impl ::cuhip_boundary::Library for Api {
            type Call<'a> = Call;
            type Needs = Needs;

            fn run(_: ::cuhip_boundary::Symbol<Needs>, body: impl FnOnce(&Call) -> Result) -> Result {
                $(let body = |call: &Call| $around(|| body(call));)?
                body(&Call)
            }

            $crate::report_to_driver!();
        }
    };
}
