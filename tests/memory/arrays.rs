//! Arrays.

use cuhip_testkit::*;

use crate::pattern;

const ROW: CUDA_ARRAY_DESCRIPTOR =
    CUDA_ARRAY_DESCRIPTOR { Width: 16, Height: 0, Format: CU_AD_FORMAT_UNSIGNED_INT8, NumChannels: 1 };

#[test]
fn bytes_pass_through_arrays_in_every_direction() {
    let gpu = gpu();
    let ([first, second], stream): ([CUarray; 2], _) =
        ([(); 2].map(|()| get!(cuArrayCreate_v2(_, &ROW))), CUstream::NULL);
    let (values, data, mut back) = (pattern(16), gpu.zeros(16), [0_u8; 16]);
    ok!(cuMemcpyHtoA_v2(first, 0, values.as_ptr().cast(), 8));
    ok!(cuMemcpyHtoAAsync_v2(first, 8, values[8..].as_ptr().cast(), 8, stream));
    ok!(cuMemcpyAtoA_v2(second, 0, first, 4, 12));
    ok!(cuMemcpyAtoD_v2(data, first, 0, 4));
    ok!(cuMemcpyDtoA_v2(second, 12, data, 4));
    ok!(cuMemcpyAtoHAsync_v2(back[4..].as_mut_ptr().cast(), second, 0, 12, stream));
    ok!(cuMemcpyAtoH_v2(back.as_mut_ptr().cast(), second, 12, 4));
    assert_eq!(back[..], values);
    fails!(cuMemcpyAtoD_v2(data, first, 12, 8), CUDA_ERROR_INVALID_VALUE);
    let found: CUDA_ARRAY_DESCRIPTOR = get!(cuArrayGetDescriptor_v2(_, first));
    assert_eq!((found.Width, found.Height), (16, 0));
    ok!(cuArrayDestroy(first));
}

#[test]
fn each_level_of_a_mipmap_is_half_the_one_before() {
    let _gpu = gpu();
    let shape = CUDA_ARRAY3D_DESCRIPTOR {
        Width: 16,
        Height: 2,
        Depth: 0,
        Format: CU_AD_FORMAT_FLOAT,
        NumChannels: 2,
        Flags: 0,
    };
    let mipmap: CUmipmappedArray = get!(cuMipmappedArrayCreate(_, &shape, 3));
    let level: CUDA_ARRAY3D_DESCRIPTOR =
        get!(cuArray3DGetDescriptor_v2(_, get!(cuMipmappedArrayGetLevel(_, mipmap, 2))));
    assert_eq!((level.Width, level.Height), (4, 1));
    fails!(cuMipmappedArrayGetLevel(&mut CUarray::default(), mipmap, 3), CUDA_ERROR_INVALID_VALUE);
}
