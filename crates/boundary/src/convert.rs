//! The shapes that a parameter takes on its way to the library below.

/// Declares `Argument` and its common forms. The trait is each library's own, so that it can be implemented for the
/// types of any crate.
#[doc(hidden)]
#[macro_export]
macro_rules! conversions {
    ($call:ty) => {
        /// The result of a conversion function. It lives until the call ends, so it can pin a handle or own a buffer.
        #[allow(dead_code)]
        pub trait Argument: Sized {
            type Backend;

            fn pass(&mut self) -> Self::Backend;

            /// Runs after the backend has succeeded.
            #[inline]
            fn finish(self, _call: &$call) -> Result {
                Ok(())
            }
        }

        $crate::passed_as_it_is!(u8, u16, i32, u32, i64, u64, usize, f32, f64, @T *const T, @T *mut T);

        /// A converted value that the backend takes by pointer.
        #[allow(dead_code)]
        pub struct ByPointer<T>(pub T);

        impl<T> Argument for ByPointer<T> {
            type Backend = *mut T;

            fn pass(&mut self) -> *mut T {
                &raw mut self.0
            }
        }

        /// A value that the backend writes, and what to do with it then.
        #[allow(dead_code)]
        pub struct Output<T, F> {
            value: T,
            deliver: F,
        }

        #[allow(dead_code)]
        impl<T, F: FnOnce(&$call, T) -> Result> Output<T, F> {
            pub fn new(initial: T, deliver: F) -> Self {
                Self { value: initial, deliver }
            }
        }

        impl<T, F: FnOnce(&$call, T) -> Result> Argument for Output<T, F> {
            type Backend = *mut T;

            fn pass(&mut self) -> *mut T {
                &raw mut self.value
            }

            fn finish(self, call: &$call) -> Result {
                (self.deliver)(call, self.value)
            }
        }

        /// For a constant or flags that the backend writes.
        #[allow(dead_code)]
        pub fn translated_back(map: Map, out: Out<u32>) -> Result<impl Argument<Backend = *mut u32>> {
            out.check().map(|()| Output::new(0, move |_, value| out.write(map.to_cuda(value)?)))
        }
    };
}

/// Lets a conversion function return plain values of these types.
#[macro_export]
macro_rules! passed_as_it_is {
    ($($(@$generic:ident)? $ty:ty),*) => {$(
        impl$(<$generic>)? Argument for $ty {
            type Backend = Self;

            #[inline]
            fn pass(&mut self) -> Self {
                *self
            }
        }
    )*};
}
