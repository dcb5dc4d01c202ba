//! Waiting for and writing values. The outcomes of the waits are those of NVIDIA's driver.

use cuhip_testkit::*;

const GEQ: u32 = CU_STREAM_WAIT_VALUE_GEQ;
const EQ: u32 = CU_STREAM_WAIT_VALUE_EQ;
const AND: u32 = CU_STREAM_WAIT_VALUE_AND;
const NOR: u32 = CU_STREAM_WAIT_VALUE_NOR;
const HIGH: u64 = 1 << 32;

/// Width, condition, the value waited for, memory that blocks, and memory that passes.
const WAITS: &[(u32, u32, u64, u64, u64)] = &[
    (32, GEQ, 5, 4, 5),
    (32, GEQ, 0xffff_ffff, 0xffff_fffe, 1),
    (32, GEQ, 1, 0xffff_ffff, 0x8000_0000),
    (32, EQ, 2, 3, HIGH + 2),
    (32, AND, 3, 4, 6),
    (32, NOR, 15, 0xffff_fff0, 0xffff_ff70),
    (64, GEQ, HIGH + 5, 9, 2 * HIGH),
    (64, GEQ, u64::MAX, u64::MAX - 1, 1),
    (64, EQ, HIGH + 5, 5, HIGH + 5),
    (64, AND, 2 * HIGH, HIGH, 2 * HIGH),
    (64, NOR, HIGH - 1, !(HIGH - 1), HIGH),
];

fn operation(kind: CUstreamBatchMemOpType, address: CUdeviceptr, value: u64, flags: u32) -> CUstreamBatchMemOpParams {
    CUstreamBatchMemOpParams { pad: [kind.into(), address, value, flags.into(), 0, 0] }
}

fn check_waits(wait: impl Fn(CUstream, u32, CUdeviceptr, u64, u32)) {
    let gpu = gpu();
    let (stream, page) = (gpu.stream(), get!(cuMemHostAlloc(_, 16, CU_MEMHOSTALLOC_DEVICEMAP)).cast::<u64>());
    let store = |index, value| status!(page.add(index).write_volatile(value));
    let marker = || status!(page.add(1).read_volatile());
    for &(bits, condition, value, blocking, passing) in WAITS {
        store(0, blocking);
        store(1, 0);
        ok!(cuStreamWriteValue32_v2(stream, page as u64 + 8, 1, 0));
        wait(stream, bits, page as u64, value, condition);
        ok!(cuStreamWriteValue32_v2(stream, page as u64 + 8, 2, 0));
        eventually(|| status!(cuStreamQuery(stream)) == CUDA_SUCCESS || marker() != 0);
        std::thread::sleep(std::time::Duration::from_millis(30));
        let early = marker();
        store(0, passing);
        eventually(|| marker() == 2);
        assert_eq!(early, 1, "{bits} bits, condition {condition}, value {value:#x}");
        ok!(cuStreamSynchronize(stream));
    }
}

#[test]
fn waits_block_until_their_condition_holds() {
    check_waits(|stream, bits, address, value, condition| match bits {
        32 => ok!(cuStreamWaitValue32_v2(stream, address, value as u32, condition)),
        _ => ok!(cuStreamWaitValue64_v2(stream, address, value, condition)),
    });
}

#[test]
fn waits_in_a_batch_do_the_same() {
    check_waits(|stream, bits, address, value, condition| {
        let kind = if bits == 32 { CU_STREAM_MEM_OP_WAIT_VALUE_32 } else { CU_STREAM_MEM_OP_WAIT_VALUE_64 };
        let mut twice = [operation(kind, address, value, condition); 2];
        ok!(cuStreamBatchMemOp_v2(stream, 2, twice.as_mut_ptr(), 0));
    });
}

#[test]
fn the_flush_and_no_barrier_flags_are_kept_from_hip() {
    let gpu = gpu();
    let word = gpu.zeros(4);
    ok!(cuStreamWriteValue32(CUstream::NULL, word, 3, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER));
    ok!(cuStreamWaitValue32_v2(CUstream::NULL, word, 3, EQ | CU_STREAM_WAIT_VALUE_FLUSH));
    assert_eq!(gpu.read::<u32>(word, 1), [3]);
}

#[test]
fn writes_change_only_their_own_bytes() {
    let gpu = gpu();
    let data = gpu.upload(&[9_u32; 8]);
    ok!(cuStreamWriteValue64_v2(CUstream::NULL, data, 2 * HIGH + 1, 0));
    ok!(cuStreamWriteValue32_v2(CUstream::NULL, data + 8, 3, 0));
    let mut batch = [
        operation(CU_STREAM_MEM_OP_WRITE_VALUE_64, data + 16, 5 * HIGH + 4, 0),
        operation(CU_STREAM_MEM_OP_BARRIER, 0, 0, 0),
        operation(CU_STREAM_MEM_OP_WRITE_VALUE_32, data + 24, 7 * HIGH + 6, 0),
    ];
    ok!(cuStreamBatchMemOp_v2(CUstream::NULL, 3, batch.as_mut_ptr(), 0));
    assert_eq!(gpu.read::<u32>(data, 8), [1, 2, 3, 9, 4, 5, 6, 9]);
}

#[test]
fn a_bad_operation_spoils_its_whole_batch() {
    let gpu = gpu();
    let (data, pageable) = (gpu.zeros(16), Box::new(0_u64));
    let write = |address| operation(CU_STREAM_MEM_OP_WRITE_VALUE_32, address, 1, 0);
    for bad in [write(data + 2), write(0), write(&raw const *pageable as u64), operation(99, data, 1, 0)] {
        fails!(cuStreamBatchMemOp_v2(CUstream::NULL, 2, [write(data), bad].as_mut_ptr(), 0), CUDA_ERROR_INVALID_VALUE);
    }
    fails!(cuStreamWaitValue32_v2(CUstream::NULL, &raw const *pageable as u64, 0, GEQ), CUDA_ERROR_INVALID_VALUE);
    assert_eq!(gpu.read::<u32>(data, 1), [0]);
}
