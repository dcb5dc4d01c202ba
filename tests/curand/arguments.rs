//! Statuses, as NVIDIA's host generators gave them.

use crate::support::*;

const TYPE: u32 = CURAND_STATUS_TYPE_ERROR;
const RANGE: u32 = CURAND_STATUS_OUT_OF_RANGE;
const LENGTH: u32 = CURAND_STATUS_LENGTH_NOT_MULTIPLE;

#[test]
fn the_version_is_that_of_cuda_13() {
    assert_eq!([MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].map(|part| get!(curandGetProperty(part, _))), [10, 4, 0]);
    assert_eq!(get!(curandGetVersion(_)), 10_400);
    fails!(curandGetProperty(3, &mut 0), RANGE);
}

#[test]
fn each_type_takes_its_own_settings_and_lengths() {
    let _gpu = start();
    // A seed, an offset, two dimensions, the seeded ordering, the quasirandom one, three normal numbers, two of 64 bits.
    let cases = [
        (XORWOW, [0, 0, TYPE, 0, RANGE, LENGTH, TYPE]),
        (MT19937, [0, TYPE, TYPE, RANGE, RANGE, 0, TYPE]),
        (MRG32K3A, [0, 0, TYPE, RANGE, RANGE, LENGTH, TYPE]),
        (PHILOX, [0, 0, TYPE, RANGE, RANGE, 0, TYPE]),
        (MTGP32, [0, TYPE, TYPE, RANGE, RANGE, 0, TYPE]),
        (SOBOL32, [TYPE, 0, 0, RANGE, 0, LENGTH, TYPE]),
        (CURAND_RNG_QUASI_SCRAMBLED_SOBOL64, [TYPE, 0, 0, RANGE, 0, LENGTH, 0]),
    ];
    for (kind, expected) in cases {
        let generator = Generator::host(kind);
        let got = status!([
            curandSetPseudoRandomGeneratorSeed(generator.handle, 1),
            curandSetGeneratorOffset(generator.handle, 1),
            curandSetQuasiRandomGeneratorDimensions(generator.handle, 2),
            curandSetGeneratorOrdering(generator.handle, CURAND_ORDERING_PSEUDO_SEEDED),
            curandSetGeneratorOrdering(generator.handle, CURAND_ORDERING_QUASI_DEFAULT),
            curandGenerateNormal(generator.handle, [0.0; 3].as_mut_ptr(), 3, 0.0, 1.0),
            curandGenerateLongLong(generator.handle, [0; 2].as_mut_ptr(), 2),
        ]);
        assert_eq!(got, expected, "{kind}");
    }
}

#[test]
fn bad_values_are_refused() {
    let generator = Generator::host(PHILOX);
    for mean in [0.0, -1.0, 400_001.0] {
        fails!(curandGeneratePoisson(generator.handle, &mut 0, 1, mean), RANGE);
    }
    ok!(curandGenerate(generator.handle, null_mut(), 0));
    fails!(curandCreateGeneratorHost(&mut curandGenerator_t::default(), 7), TYPE);
}

#[test]
fn nan_null_and_a_stale_handle_are_refused() {
    only_if!(is_cuhip(), "cuhip");
    let (generator, mut out) = (Generator::host(PHILOX), 7);
    fails!(curandGeneratePoisson(generator.handle, &mut out, 1, f64::NAN), RANGE);
    fails!(curandGenerate(generator.handle, null_mut(), 1), RANGE);
    ok!(curandDestroyGenerator(generator.handle));
    fails!(curandGenerate(generator.handle, &mut out, 1), CURAND_STATUS_NOT_INITIALIZED);
    fails!(curandDestroyGenerator(generator.handle), CURAND_STATUS_NOT_INITIALIZED);
    assert_eq!(out, 7);
}
