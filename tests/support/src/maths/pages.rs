//! Memory behind only a part of some reserved addresses, so that an access to the rest faults.

use crate::*;

const LOCATION: CUmemLocation = CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id: 0 };

fn properties() -> CUmemAllocationProp {
    CUmemAllocationProp { r#type: CU_MEM_ALLOCATION_TYPE_PINNED, location: LOCATION, ..Default::default() }
}

/// The least that can be mapped.
pub fn page_bytes() -> usize {
    get!(cuMemGetAllocationGranularity(_, &properties(), CU_MEM_ALLOC_GRANULARITY_MINIMUM))
}

/// Puts new memory behind whole pages of reserved addresses.
pub fn map_pages(start: CUdeviceptr, bytes: usize) {
    let access = CUmemAccessDesc { location: LOCATION, flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    ok!(cuMemMap(start, bytes, 0, get!(cuMemCreate(_, bytes, &properties(), 0)), 0));
    ok!(cuMemSetAccess(start, bytes, &access, 1));
}
