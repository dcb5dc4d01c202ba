//! A kernel's arguments, in either of the two forms that CUDA takes.

#![expect(unsafe_code, reason = "it reads the program's arguments for a kernel")]

use smallvec::SmallVec;

use crate::module::Launchable;
use crate::prelude::*;

/// Ends HIP's `extra` list. CUDA's ends in 0.
const HIP_END: usize = 3;
const HIP_BUFFER_POINTER: usize = 1;
const HIP_BUFFER_SIZE: usize = 2;

#[derive(Clone, Copy)]
pub enum Arguments {
    /// The address of each argument.
    Pointers(*mut *mut c_void),
    /// All arguments, each at its parameter's offset.
    Buffer { data: *mut u8, size: usize },
}

impl Arguments {
    /// # Safety
    /// Both must be null or what `cuLaunchKernel` documents.
    #[inline(always)]
    pub unsafe fn new(pointers: *mut *mut c_void, extra: *mut *mut c_void) -> Result<Self> {
        if extra.is_null() {
            return Ok(Self::Pointers(pointers));
        }
        let (mut data, mut size) = (std::ptr::null_mut::<u8>(), None);
        for pair in (0..).map(|index| extra.wrapping_add(2 * index)) {
            // SAFETY: the list is terminated, and every key but the last has a value.
            unsafe {
                match *pair {
                    CU_LAUNCH_PARAM_END => break,
                    CU_LAUNCH_PARAM_BUFFER_POINTER => data = (*pair.add(1)).cast(),
                    CU_LAUNCH_PARAM_BUFFER_SIZE => size = Some(In::<usize>::new((*pair.add(1)).cast()).read()?),
                    _ => return Err(Error::invalid_value("`extra` has an unknown key")),
                }
            }
        }
        if data.is_null() {
            return Ok(Self::Pointers(pointers));
        }
        require(pointers.is_null(), "the arguments are given both in `kernelParams` and in `extra`")?;
        Ok(Self::Buffer { data, size: size.ok_or(Error::invalid_value("`extra` has a buffer but no size"))? })
    }

    /// HIP reads every parameter without looking at what it was given. NVIDIA accepts a short buffer, so that is replaced
    /// by a padded copy, which is returned.
    ///
    /// # Safety
    /// An array of pointers must have one for each parameter, and a buffer must have its size.
    #[inline(always)]
    pub(super) unsafe fn complete(&mut self, function: &Launchable) -> Result<Vec<u8>> {
        let needed = function.parameter_bytes as usize;
        match self {
            Self::Pointers(pointers) => {
                // SAFETY: the caller's promise.
                let pointers = unsafe { In::new(*pointers).slice(function.parameters.len())? };
                require(!pointers.contains(&std::ptr::null_mut()), "the address of an argument is null")
                    .map(|()| Vec::new())
            }
            Self::Buffer { size, .. } if *size >= needed => Ok(Vec::new()),
            Self::Buffer { data, size } => {
                // SAFETY: the caller's promise.
                let mut padded = unsafe { In::new(*data).slice(*size)? }.to_vec();
                padded.resize(needed, 0);
                (*data, *size) = (padded.as_mut_ptr(), needed);
                Ok(padded)
            }
        }
    }

    /// Calls `body` with HIP's `kernelParams` and `extra`. HIP's list has a fixed order, and ends in 3.
    #[inline(always)]
    pub(super) fn for_hip<R>(self, body: impl FnOnce(*mut *mut c_void, *mut *mut c_void) -> R) -> R {
        let key = std::ptr::without_provenance_mut::<c_void>;
        let (mut length, mut list);
        let (pointers, extra) = match self {
            Self::Pointers(pointers) => (pointers, std::ptr::null_mut()),
            Self::Buffer { data, size } => {
                length = size;
                list = [
                    key(HIP_BUFFER_POINTER),
                    data.cast(),
                    key(HIP_BUFFER_SIZE),
                    (&raw mut length).cast(),
                    key(HIP_END),
                ];
                (std::ptr::null_mut(), list.as_mut_ptr())
            }
        };
        body(pointers, extra)
    }

    /// # Safety
    /// `complete` must have succeeded for this function.
    pub(super) unsafe fn addresses(self, function: &Launchable) -> SmallVec<[*mut c_void; 16]> {
        let parameters = function.parameters.iter().enumerate();
        let address = |(index, parameter): (usize, &cuhip_jit::ptx::Parameter)| match self {
            // SAFETY: there is a pointer for each parameter.
            Self::Pointers(pointers) => unsafe { *pointers.add(index) },
            Self::Buffer { data, .. } => data.wrapping_add(parameter.offset as usize).cast(),
        };
        parameters.map(address).collect()
    }
}
