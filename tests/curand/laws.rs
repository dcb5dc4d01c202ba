//! The distributions of many numbers.

use crate::support::*;

const COUNT: usize = 4000;
const LAWS: [&str; 6] = ["Uniform", "UniformDouble", "Normal", "NormalDouble", "LogNormal", "LogNormalDouble"];

fn assert_follows(law: &str, values: &[f64]) {
    match law.trim_end_matches("Double") {
        "Uniform" => assert_moments(values, 0.5, 12_f64.sqrt().recip()),
        "Normal" => assert_moments(values, MEAN, DEVIATION),
        _ => assert_moments(&values.iter().map(|value| value.ln()).collect::<Vec<_>>(), MEAN, DEVIATION),
    }
}

fn check_every_law(generator: &Generator) {
    LAWS.iter().for_each(|law| assert_follows(law, &generator.draw(law, COUNT)));
    for mean in [7.5, 5000.0] {
        assert_moments(&widened(generator.poisson(COUNT, mean)), mean, mean.sqrt());
    }
}

#[test]
fn the_gpu_computes_what_the_host_does() {
    let _gpu = start();
    for kind in OURS.into_iter().chain([CURAND_RNG_QUASI_SCRAMBLED_SOBOL32, CURAND_RNG_QUASI_SCRAMBLED_SOBOL64]) {
        let [device, host] = [Generator::device(kind), Generator::host(kind)];
        for law in LAWS {
            let values = device.draw(law, COUNT);
            // NVIDIA's host computes MTGP32's doubles in single precision.
            let is_precise = law.ends_with("Double") && (is_cuhip() || kind != MTGP32);
            assert_close(&values, &host.draw(law, COUNT), if is_precise { 1e-14 } else { 5e-6 }, law);
            assert_follows(law, &values);
        }
    }
}

#[test]
fn poisson_numbers_have_each_counts_share() {
    let (_gpu, [device, host]) = (start(), [Generator::device(PHILOX), Generator::host(PHILOX)]);
    for mean in [0.3, 7.5, 1999.0] {
        let counts = device.poisson(COUNT, mean);
        assert_eq!(counts, host.poisson(COUNT, mean));
        assert_moments(&widened(counts), mean, mean.sqrt());
    }
    let (counts, mut probability) = (host.poisson(100_000, 2.5), (-2.5_f64).exp());
    for count in 0..10 {
        let (seen, expected) = (counts.iter().filter(|&&it| it == count).count() as f64, probability * 1e5);
        assert!((seen - expected).abs() < 5.0 * expected.sqrt(), "{count}: {seen} {expected}");
        probability *= 2.5 / f64::from(count + 1);
    }
}

#[test]
fn a_log_normal_double_reaches_both_ends_of_its_range() {
    let (_gpu, generator) = (start(), Generator::device(PHILOX));
    let at = |mean| {
        generator.values(1, |out| status!(curandGenerateLogNormalDouble(generator.handle, out, 1, mean, 0.0)))[0]
    };
    assert_eq!([-1e9, -746.0, 710.0, f64::INFINITY].map(at), [0.0, 0.0, f64::INFINITY, f64::INFINITY]);
    assert_close(&[-700.0, 709.0].map(|mean| at(mean) / mean.exp()), &[1.0; 2], 1e-14, "ratio");
    assert!(at(f64::NAN).is_nan());
}

#[test]
fn rocrands_mrg32k3a_follows_each_law_on_the_gpu() {
    let _gpu = start();
    check_every_law(&Generator::device(MRG32K3A));
}

#[test]
fn rocrands_mrg32k3a_follows_each_law_and_its_seed_on_the_host() {
    let (_gpu, generator) = (start(), Generator::host(MRG32K3A));
    let first = generator.bits(8);
    check_every_law(&generator);
    ok!(curandSetGeneratorOffset(generator.handle, 2));
    assert_eq!(generator.bits(6), first[2..]);
    ok!(curandSetPseudoRandomGeneratorSeed(generator.handle, 5));
    ok!(curandSetGeneratorOffset(generator.handle, 0));
    assert_ne!(generator.bits(8), first);
}
