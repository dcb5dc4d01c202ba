//! What each operation computes.

use cuhip_testkit::maths::Kind::*;

use crate::support::*;

/// Runs `each` from each rank's sample into an array of zeros, which must then hold `expected`.
#[track_caller]
fn check(ranks: &[Rank; 2], expected: [&[i32]; 2], each: impl Fn(*mut c_void, *mut c_void, &Rank) -> ncclResult_t) {
    let arrays = ranks.map(|rank| (rank.sample(), rank.upload(S, &[0.0; 8])));
    group(ranks, |index, rank| each(at(&arrays[index].0), at(&arrays[index].1), rank));
    for ((rank, (_, result)), expected) in ranks.iter().zip(&arrays).zip(expected) {
        let padded: Vec<_> = expected.iter().map(|&value| f64::from(value)).chain([0.0; 8]).take(8).collect();
        rank.expect(result, &padded);
    }
}

#[test]
fn reductions_reach_the_ranks_that_they_should() {
    let (ranks, sum) = (pair(), [12, 14, 16, 18]);
    check(&ranks, [&sum, &sum], |x, y, it| status!(ncclAllReduce(x, y, 4, ncclFloat, ncclSum, it.comm, it.stream)));
    check(&ranks, [&[], &sum], |x, y, it| status!(ncclReduce(x, y, 4, ncclFloat, ncclSum, 1, it.comm, it.stream)));
    check(&ranks, [&sum[..2], &sum[2..]], |x, y, it| {
        status!(ncclReduceScatter(x, y, 2, ncclFloat, ncclSum, it.comm, it.stream))
    });
}

#[test]
fn data_moves_between_the_ranks() {
    let (ranks, all) = (pair(), [1, 2, 3, 4, 11, 12, 13, 14]);
    let (first, second) = all.split_at(4);
    check(&ranks, [second; 2], |x, y, it| status!(ncclBroadcast(x, y, 4, ncclFloat, 1, it.comm, it.stream)));
    check(&ranks, [&[], first], |x, y, it| {
        status!(ncclBcast(if it.number == 0 { x } else { y }, 4, ncclFloat, 0, it.comm, it.stream))
    });
    check(&ranks, [&all; 2], |x, y, it| status!(ncclAllGather(x, y, 4, ncclFloat, it.comm, it.stream)));
    check(&ranks, [&all; 2], |x, y, it| status!(ncclAllGather(x, y, 16, ncclFloat8e4m3, it.comm, it.stream)));
    check(&ranks, [&[], &all], |x, y, it| status!(ncclGather(x, y, 4, ncclFloat, 1, it.comm, it.stream)));
    check(&ranks, [&[11, 12], &[13, 14]], |x, y, it| status!(ncclScatter(x, y, 2, ncclFloat, 1, it.comm, it.stream)));
    check(&ranks, [&[1, 2, 11, 12], &[3, 4, 13, 14]], |x, y, it| {
        status!(ncclAlltoAll(x, y, 2, ncclFloat, it.comm, it.stream))
    });
    check(&ranks, [second, first], |x, y, it| {
        ok!(ncclSend(x, 4, ncclFloat, 1 - it.number, it.comm, it.stream));
        status!(ncclRecv(y, 4, ncclFloat, 1 - it.number, it.comm, it.stream))
    });
}

#[test]
fn each_type_and_operator_computes_as_the_cpu_does() {
    type OnCpu = fn(f64, f64) -> f64;
    let operators: [(_, OnCpu); 5] = [
        (ncclSum, |x, y| x + y),
        (ncclProd, |x, y| x * y),
        (ncclMax, f64::max),
        (ncclMin, f64::min),
        (ncclAvg, f64::midpoint),
    ];
    let (ranks, values) = (pair(), [[2.0, -6.0, 7.0], [4.0, 2.0, -1.0]]);
    let kinds = [(I8, ncclInt8), (I32, ncclInt32), (I64, ncclInt64), (H, ncclHalf), (T, ncclBfloat16), (D, ncclDouble)];
    for (kind, name) in kinds {
        for (operator, on_cpu) in operators {
            let arrays = [0, 1].map(|index| ranks[index].upload(kind, &values[index]));
            group(&*ranks, |index, it| {
                status!(ncclAllReduce(at(&arrays[index]), at(&arrays[index]), 3, name, operator, it.comm, it.stream))
            });
            let expected = [0, 1, 2].map(|index| on_cpu(values[0][index], values[1][index]));
            ranks.iter().zip(&arrays).for_each(|(rank, array)| rank.expect(array, &expected));
        }
    }
}

#[test]
fn a_long_array_is_summed() {
    const COUNT: usize = 100_003;
    let (ranks, values) = (pair(), |factor| (0..COUNT).map(|index| (index * factor) as f64).collect::<Vec<_>>());
    let arrays = [0, 1].map(|index| ranks[index].upload(I32, &values(1 + index)));
    group(&*ranks, |index, it| {
        status!(ncclAllReduce(at(&arrays[index]), at(&arrays[index]), COUNT, ncclInt32, ncclSum, it.comm, it.stream))
    });
    ranks.iter().zip(&arrays).for_each(|(rank, array)| rank.expect(array, &values(3)));
}

#[test]
fn a_scaled_sum_may_be_destroyed_before_its_group_ends() {
    check(&pair(), [&[35, 40, 45, 50]; 2], |x, y, it| {
        let mut factor = 2.0 + it.number as f32;
        let factor = (&raw mut factor).cast();
        let operator = get!(ncclRedOpCreatePreMulSum(_, factor, ncclFloat, ncclScalarHostImmediate, it.comm));
        ok!(ncclAllReduce(x, y, 4, ncclFloat, operator, it.comm, it.stream));
        status!(ncclRedOpDestroy(operator, it.comm))
    });
}

#[test]
fn registered_memory_of_the_library_is_the_drivers_too() {
    const BYTES: usize = 4096;
    let ranks = pair();
    let mut held = ranks.map(|rank| {
        let (mut array, memory): (_, *mut c_void) = (rank.sample(), get!(ncclMemAlloc(_, BYTES)));
        ok!(cuMemcpyDtoD_v2(memory as u64, array.address, 16));
        array.address = memory as u64;
        (get!(ncclCommRegister(rank.comm, at(&array), BYTES, _)), ncclWindow_t::NULL, array)
    });
    group(&*ranks, |index, it| {
        let (_, window, array) = &mut held[index];
        status!(ncclCommWindowRegister(it.comm, at(array), BYTES, window, 0))
    });
    group(&*ranks, |index, it| it.sum(&held[index].2));
    for (rank, (registration, window, array)) in ranks.iter().zip(held) {
        rank.expect(&array, &SUM);
        ok!(ncclCommWindowDeregister(rank.comm, window));
        ok!(ncclCommDeregister(rank.comm, registration));
        ok!(ncclMemFree(at(&array)));
        fails!(ncclMemFree(at(&array)), ncclUnhandledCudaError);
    }
}
