//! The calls by which a program tells NVIDIA's profiler when to collect.

use crate::prelude::*;

/// None can be attached here, and without one NVIDIA's driver only checks the context too.
pub fn switch(call: &Call) -> Result {
    call.context().map(drop)
}
