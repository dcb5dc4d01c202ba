//! What all descriptors share. Each is a plain structure, which may lie in the program's own memory and be copied.
//!
//! The functions are unsafe, since a descriptor's pointer must be null or valid, and a buffer must have its size.

use crate::prelude::*;

/// NVIDIA's type for a descriptor.
pub trait Opaque: Copy + Default {
    type Content: Content;
}

pub trait Content: Copy + Default {
    /// Whether it has been initialised as this kind of descriptor.
    fn is_valid(&self) -> bool;
    fn attribute(&mut self, which: u32) -> Option<&mut [u8]>;
}

/// Declares each descriptor's content, with a field for each attribute.
macro_rules! descriptors {
    ($($name:ident in $opaque:ident, $tag:literal { $($attribute:ident => $field:ident: $ty:ty = $first:expr,)* })*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name {
            tag: u32,
            $(pub $field: $ty,)*
        }

        const _: () = assert!(size_of::<$name>() <= size_of::<$opaque>());

        impl $crate::attributes::Opaque for $opaque {
            type Content = $name;
        }

        impl Default for $name {
            fn default() -> Self {
                Self { tag: u32::from_le_bytes(*$tag), $($field: $first,)* }
            }
        }

        impl $crate::attributes::Content for $name {
            fn is_valid(&self) -> bool {
                self.tag == u32::from_le_bytes(*$tag)
            }

            fn attribute(&mut self, which: u32) -> Option<&mut [u8]> {
                match which {
                    $($attribute => Some(bytemuck::bytes_of_mut(&mut self.$field)),)*
                    _ => None,
                }
            }
        }
    )*};
}
pub(crate) use descriptors;

pub unsafe fn read<O: Opaque>(descriptor: *const O) -> Result<O::Content> {
    // SAFETY: the caller's promise, and any bytes are valid for the content's numbers.
    let content = unsafe { In::new(descriptor.cast::<O::Content>()) }.read()?;
    require(content.is_valid(), "a descriptor is not initialised, or is of another kind").map(|()| content)
}

pub unsafe fn write<O: Opaque>(descriptor: *mut O, bytes: usize, content: O::Content) -> Result {
    if bytes < size_of_val(&content) {
        return Err(Error::new(CUBLAS_STATUS_ALLOC_FAILED, "the memory is too small for the descriptor"));
    }
    // SAFETY: the caller's promise.
    unsafe { Out::new(descriptor.cast()) }.write(content)
}

pub fn boxed<O: Opaque>(out: Out<*mut O>, content: O::Content) -> Result {
    out.check()?;
    let descriptor = Box::into_raw(Box::<O>::default());
    // SAFETY: the box has this size.
    unsafe { write(descriptor, size_of::<O>(), content) }.and(out.write(descriptor))
}

pub fn create<O: Opaque>(_: &Call, out: Out<*mut O>) -> Result {
    boxed(out, O::Content::default())
}

pub unsafe fn init<O: Opaque>(_: &Call, descriptor: *mut O, bytes: usize) -> Result {
    // SAFETY: the caller's promise.
    unsafe { write(descriptor, bytes, O::Content::default()) }
}

pub unsafe fn destroy<O: Opaque>(_: &Call, descriptor: *mut O) -> Result {
    if descriptor.is_null() {
        return Ok(());
    }
    // SAFETY: the program destroys only what `boxed` has made.
    unsafe { read(descriptor).map(|_| drop(Box::from_raw(descriptor))) }
}

fn unknown() -> Error {
    Error::invalid_value("there is no such attribute")
}

pub unsafe fn set<O: Opaque>(_: &Call, descriptor: *mut O, which: u32, buffer: *const c_void, bytes: usize) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let mut content = read(descriptor)?;
        let field = content.attribute(which).ok_or_else(unknown)?;
        require(field.len() == bytes, "the attribute has another size")?;
        field.copy_from_slice(In::new(buffer.cast()).slice(bytes)?);
        write(descriptor, size_of::<O>(), content)
    }
}

pub unsafe fn get<O: Opaque>(
    _: &Call,
    descriptor: *mut O,
    which: u32,
    buffer: *mut c_void,
    bytes: usize,
    written: Out<usize>,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { hand_out(read(descriptor)?.attribute(which).ok_or_else(unknown)?, buffer, bytes, written) }
}

/// With a size of 0, the program asks for the size.
pub unsafe fn hand_out(value: &[u8], buffer: *mut c_void, bytes: usize, written: Out<usize>) -> Result {
    if bytes == 0 {
        return written.write(value.len());
    }
    require(bytes >= value.len(), "the buffer is too small for the attribute")?;
    // SAFETY: the caller's promise.
    unsafe { Out::new(buffer.cast()).write_bytes(value) }.map(|()| written.write_if_given(value.len()))
}
