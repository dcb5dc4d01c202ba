//! The numbers that a seed gives.

use crate::support::*;

fn replay(create: fn(u32) -> Generator) {
    let scripts = include_str!("recorded.txt").split("\n\nCreate ").skip(1);
    for (kind, calls) in scripts.map(|script| script.split_once('\n').unwrap()) {
        let (kind, generator) = kind.parse().map(|kind| (kind, create(kind))).unwrap();
        // On a GPU, NVIDIA's MTGP32 ignores a new seed once it has generated.
        let skipped = usize::from(kind == MTGP32 && !is_cuhip());
        let is_followed = |&(index, line): &(usize, &str)| skipped == 0 || index == 1 || !line.starts_with("Seed");
        for (_, line) in calls.lines().enumerate().skip(skipped).take_while(is_followed) {
            let words: Vec<_> = line.split(' ').collect();
            let (call, number) = (words[0], words[1].parse::<u64>().unwrap());
            let tolerance = match call {
                "Bits" | "Poisson" | "UniformDouble" => 0.0,
                "Uniform" => 1e-9,
                // NVIDIA's host computes these in single precision.
                "NormalDouble" | "LogNormalDouble" if kind != MTGP32 && kind != MT19937 => 1e-14,
                _ => 2e-6,
            };
            match call {
                "Seed" => ok!(curandSetPseudoRandomGeneratorSeed(generator.handle, number)),
                "Offset" => ok!(curandSetGeneratorOffset(generator.handle, number)),
                "Dimensions" => ok!(curandSetQuasiRandomGeneratorDimensions(generator.handle, number as u32)),
                "Ordering" => ok!(curandSetGeneratorOrdering(generator.handle, number as u32)),
                _ => {
                    let expected: Vec<f64> = words[2..].iter().map(|word| word.parse().unwrap()).collect();
                    let got = generator.draw(call, number as usize);
                    assert_close(&got[got.len() - expected.len()..], &expected, tolerance, &format!("{kind}: {line}"));
                }
            }
        }
    }
}

#[test]
fn the_host_gives_nvidias_numbers() {
    replay(Generator::host);
}

#[test]
fn the_gpu_gives_nvidias_numbers() {
    let _gpu = start();
    replay(Generator::device);
}

#[test]
fn calls_of_any_lengths_make_one_sequence() {
    let (_gpu, mut random) = (start(), fastrand::Rng::with_seed(1));
    for kind in OURS {
        let generator = Generator::device(kind);
        let pieces: Vec<_> = (0..12).flat_map(|size| generator.bits(random.usize(1..4 << size))).collect();
        assert!(pieces == Generator::host(kind).bits(pieces.len()), "{kind}");
    }
}

/// The first lane's turn comes round only after 65,536 numbers, but a graph can have it again and again.
#[test]
fn mt19937_renews_its_words_and_gives_them_in_nvidias_order() {
    only_if!(is_cuhip(), "cuhip");
    let (gpu, generator) = (start(), Generator::device(MT19937));
    let (stream, out) = (gpu.stream(), gpu.zeros(32));
    ok!(curandSetPseudoRandomGeneratorSeed(generator.handle, 1234));
    ok!(curandSetStream(generator.handle, stream));
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ok!(curandGenerate(generator.handle, out as _, 8));
    let executable = get!(cuGraphInstantiateWithFlags(_, get!(cuStreamEndCapture(stream, _)), 0));
    let turn = |_| {
        ok!(cuGraphLaunch(executable, stream));
        gpu.synchronize();
        gpu.read::<u32>(out, 8)
    };
    let digest = (0..79).flat_map(turn).fold(0_u32, |digest, word| digest.wrapping_mul(31).wrapping_add(word));
    // Of the first eight of each 65,536 numbers that NVIDIA's host generator gave.
    assert_eq!(digest, 2_164_711_621);
}

#[test]
fn sobol_points_come_one_dimension_after_another() {
    let _gpu = start();
    let eighths = [0, 4, 6, 2, 3, 7, 5, 1, 0, 4, 2, 6, 3, 7, 1, 5, 0, 4, 2, 6, 5, 1, 7, 3];
    for create in [Generator::device, Generator::host] {
        let (narrow, wide) = (create(CURAND_RNG_QUASI_DEFAULT), create(CURAND_RNG_QUASI_SOBOL64));
        [&narrow, &wide].iter().for_each(|it| ok!(curandSetQuasiRandomGeneratorDimensions(it.handle, 3)));
        assert_eq!(narrow.bits(24), eighths.map(|eighth| eighth << 29));
        let long = wide.values(24, |out| status!(curandGenerateLongLong(wide.handle, out, 24)));
        assert_eq!(long, eighths.map(|eighth| u64::from(eighth) << 61));

        // Other dimensions go on from the same point.
        ok!(curandSetGeneratorOffset(narrow.handle, 1));
        assert_eq!(narrow.bits(6), [4, 6, 4, 2, 4, 2].map(|eighth| eighth << 29));
        ok!(curandSetQuasiRandomGeneratorDimensions(narrow.handle, 2));
        assert_eq!(narrow.bits(4), [2, 3, 6, 3].map(|eighth| eighth << 29));
    }
}
