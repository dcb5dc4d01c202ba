//! Operations in streams, groups and graphs.

use crate::support::*;

#[test]
fn a_group_starts_at_its_outermost_end_and_waits_in_its_streams() {
    let (ranks, gpu) = (pair(), gpu());
    let arrays = ranks.map(|rank| (rank.sample(), rank.upload(S, &[0.0; 4])));
    ok!(ncclGroupStart());
    group(&*ranks, |index, it| it.sum(&arrays[index].1));
    let gate = gpu.block(ranks[1].enter().stream);
    for (rank, (sample, zeros)) in ranks.iter().zip(&arrays) {
        ok!(cuMemcpyDtoDAsync_v2(zeros.address, sample.address, 16, rank.enter().stream));
    }
    ok!(ncclGroupEnd());
    fails!(cuStreamQuery(ranks[0].enter().stream), CUDA_ERROR_NOT_READY);
    drop(gate);
    ranks.iter().zip(&arrays).for_each(|(rank, (_, array))| rank.expect(array, &SUM));
}

#[test]
fn a_default_stream_is_that_of_the_communicators_gpu() {
    let ranks = pair();
    for stream in [CUstream::NULL, CU_STREAM_PER_THREAD] {
        check_sum(&ranks.map(|rank| Rank { stream, ..rank }));
    }
}

#[test]
fn each_thread_has_its_own_rank_and_needs_no_group() {
    let ranks = pair();
    let arrays = ranks.each_ref().map(Rank::sample);
    std::thread::scope(|scope| {
        for (rank, array) in ranks.iter().zip(arrays) {
            scope.spawn(move || {
                ok!(rank.sum(&array));
                assert_eq!(get!(cuCtxGetCurrent(_)), CUcontext::NULL);
                rank.expect(&array, &SUM);
            });
        }
    });
}

#[test]
fn operations_go_into_a_graph_alone_and_in_a_group() {
    let ranks = pair();
    let arrays = ranks.map(|rank| (rank.sample(), rank.sample()));
    let executables = [0, 1].map(|index| {
        let (rank, (x, y)) = (ranks[index].enter(), &arrays[index]);
        ok!(cuStreamBeginCapture_v2(rank.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        ok!(rank.sum(x));
        group(&[*rank; 2], |turn, it| it.sum([x, y][turn]));
        let graph = get!(cuStreamEndCapture(rank.stream, _));
        let executable = get!(cuGraphInstantiateWithFlags(_, graph, 0));
        ok!(cuGraphDestroy(graph));
        x.expect_changes([]);
        executable
    });
    for (x_factor, y_factor) in [(2.0, 1.0), (8.0, 2.0)] {
        ranks.iter().zip(executables).for_each(|(rank, it)| ok!(cuGraphLaunch(it, rank.enter().stream)));
        for (rank, (x, y)) in ranks.iter().zip(&arrays) {
            rank.expect(x, &SUM.map(|value| value * x_factor));
            rank.expect(y, &SUM.map(|value| value * y_factor));
        }
    }
    executables.into_iter().for_each(|executable| ok!(cuGraphExecDestroy(executable)));
    check_sum(&ranks);
}

#[test]
fn a_group_over_two_captured_streams_is_refused() {
    let ranks = pair();
    let arrays = ranks.each_ref().map(Rank::sample);
    ranks.iter().for_each(|it| ok!(cuStreamBeginCapture_v2(it.enter().stream, CU_STREAM_CAPTURE_MODE_RELAXED)));
    assert_eq!(try_group(&*ranks, |index, it| ok!(it.sum(&arrays[index]))), ncclInvalidUsage);
    assert!(last_error().contains("in one stream"));
    ranks.iter().for_each(|it| ok!(cuGraphDestroy(get!(cuStreamEndCapture(it.enter().stream, _)))));
    check_sum(&ranks);
}

#[test]
fn a_simulated_group_gives_a_time_and_runs_nothing() {
    let ranks = pair();
    let arrays = ranks.each_ref().map(Rank::sample);
    let (size, magic) = (size_of::<ncclSimInfo_t>(), 0x7468_5283);
    let mut estimate = ncclSimInfo_t { size, magic, version: NCCL_VERSION_CODE, estimatedTime: -1.0 };
    ok!(ncclGroupStart());
    ranks.iter().zip(&arrays).for_each(|(rank, array)| ok!(rank.sum(array)));
    ok!(ncclGroupSimulateEnd(&mut estimate));
    assert!(estimate.estimatedTime > 0.0);
    ranks[1].expect(&arrays[1], &[11.0, 12.0, 13.0, 14.0]);
    check_sum(&ranks);
}
