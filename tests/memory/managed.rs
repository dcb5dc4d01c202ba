//! Managed memory and the advice that it takes.

use cuhip_testkit::*;

use crate::{DEVICE_0, attribute};

const SIZE: usize = 1 << 16;

#[test]
fn both_sides_use_it_and_advice_reads_back() {
    let gpu = gpu();
    let (data, stream): (CUdeviceptr, _) = (get!(cuMemAllocManaged(_, SIZE, CU_MEM_ATTACH_GLOBAL)), gpu.stream());
    status!((data as *mut u32).write(5));
    assert_eq!(
        (attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, data), attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED, data)),
        (CU_MEMORYTYPE_DEVICE, 1_u32)
    );
    let range = |name| {
        let mut value = 9_i32;
        ok!(cuMemRangeGetAttribute((&raw mut value).cast(), 4, name, data, SIZE));
        value
    };
    let last_prefetch = || {
        ok!(cuStreamSynchronize(stream));
        range(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION)
    };
    ok!(cuStreamAttachMemAsync(stream, data, 0, CU_MEM_ATTACH_GLOBAL));
    ok!(cuMemPrefetchAsync_v2(data, SIZE, DEVICE_0, 0, stream));
    assert_eq!((last_prefetch(), gpu.read::<u32>(data, 1)), (0, vec![5]));
    let mut host = CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_HOST, id: 0 };
    ok!(cuMemPrefetchBatchAsync(&mut { data }, &mut { SIZE }, 1, &mut host, &mut 0, 1, 0, stream));
    ok!(cuMemDiscardBatchAsync(&mut { data }, &mut { SIZE }, 1, 0, stream));
    assert_eq!(last_prefetch(), -1);
    ok!(cuMemDiscardAndPrefetchBatchAsync(&mut { data }, &mut { SIZE }, 1, &mut { DEVICE_0 }, &mut 0, 1, 0, stream));
    assert_eq!(last_prefetch(), 0);

    ok!(cuMemAdvise_v2(data, SIZE, CU_MEM_ADVISE_SET_READ_MOSTLY, DEVICE_0));
    ok!(cuMemAdvise(data, SIZE, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, 0));
    let (mut names, mut values) =
        ([CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION], [9_i32; 2]);
    let mut places = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
    ok!(cuMemRangeGetAttributes(places.as_mut_ptr(), [4, 4].as_mut_ptr(), names.as_mut_ptr(), 2, data, SIZE));
    assert_eq!(values, [1, 0]);
    fails!(cuMemAdvise_v2(gpu.zeros(16), 16, CU_MEM_ADVISE_SET_READ_MOSTLY, DEVICE_0), CUDA_ERROR_INVALID_VALUE);
}
