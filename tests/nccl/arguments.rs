//! Bad arguments, and what the library says about itself.

use std::ffi::CStr;

use crate::support::*;

#[test]
fn it_has_a_version_and_a_text_for_each_status() {
    load();
    assert_eq!(get!(ncclGetVersion(_)), 22809);
    // SAFETY: it gives a terminated text.
    let texts = (0..=ncclNumResults).map(|status| unsafe { CStr::from_ptr(ncclGetErrorString(status)) });
    assert_eq!(texts.collect::<std::collections::HashSet<_>>().len(), 9);
}

#[test]
fn a_communicator_needs_devices_and_ranks_that_exist() {
    let (ranks, mut comms) = (pair(), [ncclComm_t(1); 3]);
    ranks[0].enter();
    fails!(ncclCommInitAll(comms.as_mut_ptr(), 3, std::ptr::null()), ncclInvalidArgument);
    fails!(ncclCommInitAll(comms.as_mut_ptr(), -1, std::ptr::null()), ncclInvalidArgument);
    fails!(ncclCommInitAll(comms.as_mut_ptr(), 2, [1, 1].as_ptr()), ncclInvalidUsage);
    fails!(ncclCommInitRank(null_mut(), 1, Default::default(), 0), ncclInvalidArgument);
    fails!(ncclCommInitRank(&mut comms[0], 2, Default::default(), 2), ncclInvalidArgument);
    assert_eq!(comms[0], ncclComm_t::NULL);
    fails!(ncclCommCount(ncclComm_t(0x1230), &mut 0), ncclInvalidArgument);
    fails!(ncclCommCount(ranks[0].comm, null_mut()), ncclInvalidArgument);
    fails!(ncclGetUniqueId(null_mut()), ncclInvalidArgument);
}

#[test]
fn a_bad_operation_says_why_and_leaves_the_communicator_whole() {
    let ranks = pair();
    let (rank, array) = (ranks[0], ranks[0].sample());
    let reduce = |kind, operator, root| {
        status!(ncclReduce(at(&array), at(&array), 4, kind, operator, root, rank.comm, rank.stream))
    };
    for (kind, operator, root, why) in [
        (ncclNumTypes, ncclSum, 0, "no such data type"),
        (ncclFloat8e5m2, ncclSum, 0, "FP8"),
        (ncclFloat, 77, 0, "reduction operation"),
        (ncclFloat, ncclSum, 2, "invalid root"),
    ] {
        assert_eq!(reduce(kind, operator, root), ncclInvalidArgument);
        assert!(last_error().contains(why), "{}", last_error());
    }
    fails!(Rank { comm: ncclComm_t::NULL, ..rank }.sum(&array), ncclInvalidArgument);
    fails!(Rank { stream: ranks[1].stream, ..rank }.sum(&array), ncclUnhandledCudaError);
    fails!(ncclCommRevoke(rank.comm, 0), ncclInvalidUsage);
    check_sum(&ranks);
}

#[test]
fn one_bad_operation_fails_its_whole_group() {
    let ranks = pair();
    let arrays = ranks.each_ref().map(Rank::sample);
    fails!(ncclGroupEnd(), ncclInvalidUsage);
    // We refuse the first, and RCCL the second.
    for (kind, root) in [(ncclNumTypes, 0), (ncclFloat, 2)] {
        let status = try_group(&*ranks, |index, it| {
            ok!(it.sum(&arrays[index]));
            status!(ncclBcast(at(&arrays[index]), 4, kind, root, it.comm, it.stream));
        });
        assert_eq!(status, ncclInvalidArgument);
        ranks[0].expect(&arrays[0], &[1.0, 2.0, 3.0, 4.0]);
    }
    check_sum(&ranks);
}
