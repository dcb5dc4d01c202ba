//! What passes between the recording HIP and the test kit. Both compile this file, with the same compiler.

/// The first eight bytes of an argument.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    /// Widened with zeros.
    pub bits: u64,
    /// In bytes.
    pub size: usize,
}

impl Word {
    /// The start of a value.
    pub fn of<T: Copy>(value: &T) -> Self {
        let (mut bits, size) = (0_u64, size_of::<T>().min(8));
        // SAFETY: both have `size` bytes, and no argument of either API has padding in its first eight.
        unsafe { std::ptr::copy_nonoverlapping((&raw const *value).cast::<u8>(), (&raw mut bits).cast(), size) };
        Self { bits, size }
    }
}

/// A HIP call that has not been made yet.
pub struct Call<'a> {
    pub name: &'static str,
    pub arguments: &'a [Word],
    /// Makes the call, and gives HIP's result.
    pub perform: &'a dyn Fn() -> u32,
}

/// Gives the result that the driver sees.
pub type Observer = extern "C" fn(&Call) -> u32;
