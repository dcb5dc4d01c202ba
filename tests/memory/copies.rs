//! Copies between linear memory.

use cuhip_testkit::*;

use crate::pattern;

#[test]
fn a_unified_copy_leaves_its_direction_to_hip() {
    let gpu = gpu();
    let (values, data, stream) = (pattern(16), gpu.zeros(16), gpu.stream());
    let calls = record_hip(|| ok!(cuMemcpyAsync(data, values.as_ptr() as u64, 16, stream)));
    ok!(cuStreamSynchronize(stream));
    assert_eq!(gpu.read::<u8>(data, 16), values);
    let copy = calls.iter().find(|call| call.name == "hipMemcpyAsync").unwrap();
    assert_eq!(copy.arguments()[3], u64::from(hip::hipMemcpyDefault));
}

#[test]
fn every_form_of_a_row_copies_its_bytes_and_no_others() {
    let gpu = gpu();
    let (values, stream, own) = (pattern(16), gpu.stream(), gpu.context);
    let source = gpu.upload(&values);
    let forms: [crate::Form; 9] = [
        &|to| status!(cuMemcpy(to, source, 16)),
        &|to| status!(cuMemcpy_ptds(to, source, 16)),
        &|to| status!(cuMemcpyDtoD_v2(to, source, 16)),
        &|to| status!(cuMemcpyDtoDAsync_v2(to, source, 16, stream)),
        &|to| status!(cuMemcpyHtoDAsync_v2(to, values.as_ptr().cast(), 16, stream)),
        &|to| status!(cuMemcpyHtoDAsync_v2_ptsz(to, values.as_ptr().cast(), 16, CUstream::NULL)),
        &|to| status!(cuMemcpyPeer(to, own, source, own, 16)),
        &|to| status!(cuMemcpyPeerAsync(to, own, source, own, 16, stream)),
        &|to| {
            let mut how =
                CUmemcpyAttributes { srcAccessOrder: CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, ..Default::default() };
            status!(cuMemcpyBatchAsync_v2(
                [to, to + 6].as_mut_ptr(),
                [source, source + 6].as_mut_ptr(),
                [6, 10].as_mut_ptr(),
                2,
                &mut how,
                &mut 0,
                1,
                stream
            ))
        },
    ];
    for (index, form) in forms.iter().enumerate() {
        let (target, mut back) = (gpu.zeros(18), [9_u8; 18]);
        gpu.synchronize();
        ok!(form(target + 1));
        gpu.synchronize();
        ok!(cuMemcpyDtoHAsync_v2(back.as_mut_ptr().cast(), target, 18, stream));
        ok!(cuStreamSynchronize(stream));
        assert_eq!(back[..], [&[0], &values[..], &[0]].concat(), "form {index}");
    }
}

#[test]
fn a_copy_past_an_allocation_is_refused() {
    let gpu = gpu();
    let data = gpu.zeros(16);
    fails!(cuMemcpyDtoD_v2(data + 8, data, 1 << 30), CUDA_ERROR_INVALID_VALUE);
    fails!(cuMemcpyHtoD_v2(data, null(), 4), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn every_form_of_a_box_copies_its_window() {
    let gpu = gpu();
    let (values, stream, own) = (pattern(8 * 4 * 2), gpu.stream(), gpu.context);
    let source = gpu.upload(&values);
    macro_rules! window {
        ($ty:ident, $to:ident $(, $field:ident: $value:expr)*) => {
            &$ty {
                srcMemoryType: CU_MEMORYTYPE_UNIFIED, srcDevice: source, srcXInBytes: 2, srcY: 1, srcPitch: 8,
                dstMemoryType: CU_MEMORYTYPE_DEVICE, dstDevice: $to, dstPitch: 3, WidthInBytes: 3, Height: 2,
                $($field: $value,)* ..Default::default()
            }
        };
    }
    let operand = |address, row, rows| {
        let mut operand = CUmemcpy3DOperand { r#type: CU_MEMCPY_OPERAND_TYPE_POINTER, ..Default::default() };
        (operand.op.ptr.ptr, operand.op.ptr.rowLength, operand.op.ptr.layerHeight) = (address, row, rows);
        operand
    };
    let forms: [(usize, crate::Form); 8] = [
        (1, &|to| status!(cuMemcpy2D_v2(window!(CUDA_MEMCPY2D, to)))),
        (1, &|to| status!(cuMemcpy2DUnaligned_v2(window!(CUDA_MEMCPY2D, to)))),
        (1, &|to| status!(cuMemcpy2DAsync_v2(window!(CUDA_MEMCPY2D, to), stream))),
        (2, &|to| status!(cuMemcpy3D_v2(window!(CUDA_MEMCPY3D, to, srcHeight: 4, dstHeight: 2, Depth: 2)))),
        (2, &|to| {
            status!(cuMemcpy3DAsync_v2(window!(CUDA_MEMCPY3D, to, srcHeight: 4, dstHeight: 2, Depth: 2), stream))
        }),
        (2, &|to| {
            status!(cuMemcpy3DPeer(
                window!(CUDA_MEMCPY3D_PEER, to, srcHeight: 4, dstHeight: 2, Depth: 2, srcContext: own, dstContext: own)
            ))
        }),
        (2, &|to| {
            status!(cuMemcpy3DPeerAsync(
                window!(CUDA_MEMCPY3D_PEER, to, srcHeight: 4, dstHeight: 2, Depth: 2, srcContext: own, dstContext: own),
                stream
            ))
        }),
        (2, &|to| {
            let (src, dst, extent) =
                (operand(source + 10, 8, 4), operand(to, 0, 0), CUextent3D { width: 3, height: 2, depth: 2 });
            status!(cuMemcpy3DBatchAsync_v2(
                1,
                &mut CUDA_MEMCPY3D_BATCH_OP {
                    src,
                    dst,
                    extent,
                    srcAccessOrder: CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
                    flags: 0
                },
                0,
                stream
            ))
        }),
    ];
    for (index, (depth, form)) in forms.into_iter().enumerate() {
        let target = gpu.zeros(13);
        gpu.synchronize();
        ok!(form(target));
        gpu.synchronize();
        let mut expected =
            Vec::from_iter([10, 18, 42, 50][..2 * depth].iter().flat_map(|&row| &values[row..row + 3]).copied());
        expected.resize(13, 0);
        assert_eq!(gpu.read::<u8>(target, 13), expected, "form {index}");
    }
}
