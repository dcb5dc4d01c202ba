//! The ways to make and end a communicator.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::support::*;

/// The count, the rank and the device.
fn describe(comm: ncclComm_t) -> [i32; 3] {
    [get!(ncclCommCount(comm, _)), get!(ncclCommUserRank(comm, _)), get!(ncclCommCuDevice(comm, _))]
}

fn wait_for(comm: ncclComm_t) {
    eventually(|| get!(ncclCommGetAsyncError(comm, _)) != ncclInProgress);
    assert_eq!(get!(ncclCommGetAsyncError(comm, _)), ncclSuccess);
}

#[test]
fn a_rank_works_in_the_context_that_it_was_made_in() {
    let (_turn, id) = (pair(), get!(ncclGetUniqueId(_)));
    let mut ranks = [0, 1].map(|number| {
        get!(cuCtxCreate_v2(_, 0, 1 - number));
        Rank::here(number)
    });
    group(&ranks.clone(), |index, it| status!(ncclCommInitRank(&mut ranks[index].comm, 2, id, it.enter().number)));
    assert_eq!(ranks.map(|rank| describe(rank.comm)), [[2, 0, 1], [2, 1, 0]]);
    check_sum(&ranks);
    group(&ranks, |_, it| status!(ncclCommFinalize(it.comm)));
    ok!(ncclCommDestroy(ranks[0].comm));
    fails!(ncclCommDestroy(ranks[0].comm), ncclInvalidArgument);

    let array = ranks[1].sample();
    ranks.iter().for_each(|rank| ok!(cuCtxDestroy_v2(rank.context)));
    fails!(ranks[1].sum(&array), ncclUnhandledCudaError);
    ok!(ncclCommAbort(ranks[1].comm));
}

#[test]
fn ranks_that_do_not_block_meet_from_one_thread_and_can_be_aborted() {
    let (shared, mut id) = (pair(), get!(ncclGetUniqueId(_)));
    let mut ranks = *shared;
    let is_accepted = |status| [ncclSuccess, ncclInProgress].contains(&status);
    assert!(is_accepted(try_group(&*shared, |index, it| {
        let (comm, number) = (&mut ranks[index].comm, it.enter().number);
        assert!(is_accepted(match number {
            0 => status!(ncclCommInitRankConfig(comm, 2, id, 0, &mut config(0))),
            _ => status!(ncclCommInitRankScalable(comm, 2, 1, 1, &mut id, &mut config(0))),
        }));
    })));
    ranks.iter().for_each(|rank| wait_for(rank.comm));
    check_sum(&ranks);

    // RCCL connects these in the background, and the group must end with its work in the streams all the same.
    let arrays = ranks.each_ref().map(Rank::sample);
    group(&ranks, |index, it| match it.number {
        0 => status!(ncclSend(at(&arrays[index]), 4, ncclFloat, 1, it.comm, it.stream)),
        _ => status!(ncclRecv(at(&arrays[index]), 4, ncclFloat, 0, it.comm, it.stream)),
    });
    ranks[1].expect(&arrays[1], &[1.0, 2.0, 3.0, 4.0]);

    // The other rank never joins this one.
    ok!(ranks[0].sum(&ranks[0].sample()));
    fails!(cuStreamQuery(ranks[0].stream), CUDA_ERROR_NOT_READY);
    ranks.iter().for_each(|rank| ok!(ncclCommAbort(rank.comm)));
    ok!(cuStreamSynchronize(ranks[0].stream));
}

#[test]
fn a_single_rank_copies() {
    let (ranks, mut id) = (pair(), get!(ncclGetUniqueId(_)));
    let rank = ranks[1].enter();
    let (configured, scalable) = (
        get!(ncclCommInitRankConfig(_, 1, get!(ncclGetUniqueId(_)), 0, &mut config(1))),
        get!(ncclCommInitRankScalable(_, 1, 0, 1, &mut id, null_mut())),
    );
    for comm in [configured, scalable, get!(ncclCommInitAll(_, 1, &1))] {
        let (x, y) = (rank.sample(), rank.upload(S, &[0.0; 4]));
        assert_eq!(describe(comm), [1, 0, 1]);
        ok!(ncclAllReduce(at(&x), at(&y), 4, ncclFloat, ncclSum, comm, rank.stream));
        rank.expect(&y, &[11.0, 12.0, 13.0, 14.0]);
        ok!(ncclCommDestroy(comm));
    }
}

#[test]
fn a_part_of_a_communicator_stays_on_its_gpus() {
    let ranks = pair();
    let split = |colors: [i32; 2]| {
        let mut parts = *ranks;
        group(&*ranks, |index, it| {
            status!(ncclCommSplit(it.comm, colors[index], -it.number, &mut parts[index].comm, null_mut()))
        });
        parts
    };
    let reversed = split([5, 5]);
    assert_eq!(reversed.map(|rank| describe(rank.comm)), [[2, 1, 0], [2, 0, 1]]);
    check_sum(&reversed);
    let [none, alone] = split([NCCL_SPLIT_NOCOLOR, 0]).map(|rank| rank.comm);
    assert_eq!((none, describe(alone)), (ncclComm_t::NULL, [1, 0, 1]));
    let shrunk = get!(ncclCommShrink(reversed[0].comm, &mut 0, 1, _, null_mut(), 0));
    assert_eq!(describe(shrunk), [1, 0, 0]);
    [none, alone, shrunk, reversed[0].comm, reversed[1].comm].into_iter().for_each(|it| ok!(ncclCommDestroy(it)));
}

#[test]
#[ignore = "the second process unpacks RCCL's kernels again"]
fn two_processes_sum_and_exit() {
    const IS_SECOND: &str = "CUHIP_TEST_SECOND_RANK";
    let take_part = |number, id| {
        get!(cuCtxCreate_v2(_, 0, number));
        let rank = Rank { comm: get!(ncclCommInitRank(_, 2, id, number)), ..Rank::here(number) };
        let array = rank.sample();
        ok!(rank.sum(&array));
        rank.expect(&array, &SUM);
        rank.comm
    };
    if std::env::var_os(IS_SECOND).is_some() {
        let mut id = [0; size_of::<ncclUniqueId>()];
        std::io::stdin().read_exact(&mut id).unwrap();
        load();
        // It leaves its communicator open.
        take_part(1, ncclUniqueId { internal: id.map(|byte| byte as _) });
        return;
    }
    let (_turn, id): (_, ncclUniqueId) = (pair(), get!(ncclGetUniqueId(_)));
    let mut second = program(std::env::current_exe().unwrap());
    second.args(["two_processes_sum_and_exit", "--ignored"]).env(IS_SECOND, "1");
    let mut second = second.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    second.stdin.take().unwrap().write_all(&id.internal.map(|byte| byte as u8)).unwrap();
    ok!(ncclCommDestroy(take_part(0, id)));
    assert!(second.wait().unwrap().success());
}
