//! Generators in streams, graphs and threads.

use crate::support::*;

#[test]
fn numbers_wait_in_their_stream_and_the_host_does_not() {
    only_if!(is_cuhip(), "cuhip");
    let gpu = start();
    for kind in [XORWOW, PHILOX, MTGP32, SOBOL32] {
        let (generator, stream, out) = (Generator::device(kind), get!(cuStreamCreate(_, 0)), gpu.zeros(32));
        ok!(curandGenerateSeeds(generator.handle));
        ok!(curandSetStream(generator.handle, stream));
        let expected = Generator::host(kind).bits(16);
        assert_eq!(generator.bits(8), expected[..8]);
        let gate = gpu.block(stream);
        ok!(cuMemsetD8Async(out, 1, 32, stream));
        ok!(curandGenerate(generator.handle, out as _, 8));
        drop(gate);
        assert_eq!(gpu.read::<u32>(out, 8), expected[8..], "{kind}");
    }
}

#[test]
fn each_launch_of_a_graph_gives_new_numbers() {
    only_if!(is_cuhip(), "cuhip");
    // Each lane has one turn.
    const COUNT: usize = 4096;
    let gpu = start();
    let (stream, out) = (gpu.stream(), gpu.zeros(4 * COUNT));
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    let generator = Generator::device(XORWOW);
    ok!(curandSetStream(generator.handle, stream));
    ok!(curandGenerate(generator.handle, out as _, COUNT));
    let executable = get!(cuGraphInstantiateWithFlags(_, get!(cuStreamEndCapture(stream, _)), 0));
    assert_eq!(gpu.read::<u32>(out, COUNT), [0; COUNT]);
    for expected in Generator::host(XORWOW).bits(2 * COUNT).chunks(COUNT) {
        ok!(cuGraphLaunch(executable, stream));
        gpu.synchronize();
        assert!(gpu.read::<u32>(out, COUNT) == expected);
    }
}

#[test]
fn rocrands_bits_go_into_a_graph_and_its_poisson_numbers_do_not() {
    only_if!(is_cuhip(), "cuhip");
    let gpu = start();
    let (generator, stream, out) = (Generator::device(MRG32K3A), gpu.stream(), gpu.zeros(16));
    ok!(curandSetStream(generator.handle, stream));
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ok!(curandGenerate(generator.handle, out as _, 4));
    fails!(curandGeneratePoisson(generator.handle, out as _, 4, 3.0), CURAND_STATUS_ARCH_MISMATCH);
    let executable = get!(cuGraphInstantiateWithFlags(_, get!(cuStreamEndCapture(stream, _)), 0));
    assert_eq!(gpu.read::<u32>(out, 4), [0; 4]);
    ok!(cuGraphLaunch(executable, stream));
    gpu.synchronize();
    assert_eq!(gpu.read::<u32>(out, 4), Generator::host(MRG32K3A).bits(4));
}

#[test]
fn threads_share_out_one_sequence() {
    only_if!(is_cuhip(), "cuhip");
    let (gpu, generator) = (start(), Generator::device(PHILOX));
    let (out, handle) = (gpu.zeros(4 * 40), generator.handle);
    std::thread::scope(|scope| {
        // They have no context.
        (0..8).for_each(|index| drop(scope.spawn(move || ok!(curandGenerate(handle, (out + 20 * index) as _, 5)))));
    });
    let [mut got, mut expected] = [gpu.read::<u32>(out, 40), Generator::host(PHILOX).bits(40)];
    got.sort_unstable();
    expected.sort_unstable();
    assert_eq!(got, expected);
}
