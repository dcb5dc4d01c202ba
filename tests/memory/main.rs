//! Allocating, describing, sharing, copying and filling memory.

mod allocation;
mod arrays;
mod copies;
mod fills;
mod managed;
mod pools;
mod sharing;
mod virtual_memory;

use cuhip_testkit::*;

/// One way to write to an address.
type Form<'a> = &'a dyn Fn(CUdeviceptr) -> CUresult;

const DEVICE_0: CUmemLocation = CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id: 0 };

/// Bytes that all differ from their neighbours.
fn pattern(count: usize) -> Vec<u8> {
    (0..count).map(|index| (index * 7 + 1) as u8).collect()
}

#[track_caller]
fn attribute<T: Default>(attribute: CUpointer_attribute, address: CUdeviceptr) -> T {
    let mut value = T::default();
    ok!(cuPointerGetAttribute((&raw mut value).cast(), attribute, address));
    value
}

/// Shows that an address leads to memory that works.
#[track_caller]
fn assert_usable(gpu: &Gpu, address: CUdeviceptr) {
    ok!(cuMemsetD32_v2(address, 0x1234, 2));
    assert_eq!(gpu.read::<u32>(address, 2), [0x1234; 2]);
}
