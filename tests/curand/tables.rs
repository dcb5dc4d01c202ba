//! Tables for kernels that use cuRAND's device API.

use crate::support::*;

#[test]
fn direction_vectors_are_nvidias() {
    let narrow: *mut u32 = get!(curandGetDirectionVectors32(_, CURAND_DIRECTION_VECTORS_32_JOEKUO6)).cast();
    let wide: *mut u64 = get!(curandGetDirectionVectors64(_, CURAND_DIRECTION_VECTORS_64_JOEKUO6)).cast();
    let (narrow, wide) =
        status!((std::slice::from_raw_parts(narrow, 32 * 20_000), std::slice::from_raw_parts(wide, 64 * 20_000)));
    assert_eq!(narrow.iter().map(|&word| u64::from(word)).sum::<u64>(), 1_374_394_094_864_956);
    assert_eq!(wide.iter().copied().fold(0, u64::wrapping_add), 8_100_825_919_344_917_176);
    fails!(
        curandGetDirectionVectors32(&mut null_mut(), CURAND_DIRECTION_VECTORS_64_JOEKUO6),
        CURAND_STATUS_OUT_OF_RANGE
    );
}

#[test]
fn the_scrambled_tables_give_the_generators_points() {
    let _gpu = start();
    let [narrow, wide] = [CURAND_RNG_QUASI_SCRAMBLED_SOBOL32, CURAND_RNG_QUASI_SCRAMBLED_SOBOL64].map(Generator::host);
    let first = status!(*get!(curandGetScrambleConstants32(_)));
    let step =
        status!(*get!(curandGetDirectionVectors32(_, CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6)).cast::<u32>());
    assert_eq!(narrow.bits(2), [first, first ^ step]);
    let first = status!(*get!(curandGetScrambleConstants64(_)));
    let step =
        status!(*get!(curandGetDirectionVectors64(_, CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6)).cast::<u64>());
    assert_eq!(wide.values(2, |out| status!(curandGenerateLongLong(wide.handle, out, 2))), [first, first ^ step]);
}

/// It follows the pointers as `curand_discrete` does.
#[test]
fn a_poisson_table_gives_each_count_its_probability() {
    let gpu = start();
    let word = |address: u64| gpu.read::<u64>(address, 1)[0];
    for mean in [0.3, 600.0_f64] {
        let table = get!(curandCreatePoissonDistribution(mean, _));
        assert_eq!(word(table.0 + 40) as u32, CURAND_M2);
        let range = word(table.0 + 8);
        let [least, length] = [0, 32].map(|shift| (word(range + 16) >> shift) as u32 as usize);
        let (bounds, others) =
            (gpu.read::<f64>(word(word(range)), length), gpu.read::<u32>(word(word(range) + 16), length));
        let mut shares = vec![0.0; least + length];
        for (column, (bound, other)) in bounds.iter().zip(others).enumerate() {
            let own = (bound - column as f64 / length as f64).clamp(0.0, 1.0 / length as f64);
            shares[least + column] += own;
            shares[least + other as usize] += 1.0 / length as f64 - own;
        }
        let next = |probability: &mut f64, count: usize| {
            Some(std::mem::replace(probability, *probability * mean / count as f64))
        };
        let expected: Vec<_> = (1..=shares.len()).scan((-mean).exp(), next).collect();
        assert_close(&shares, &expected, if is_cuhip() { 1e-12 } else { 1e-7 }, "shares");
        ok!(curandDestroyDistribution(table));
        if is_cuhip() {
            fails!(cuMemFree_v2(table.0), CUDA_ERROR_INVALID_VALUE);
            fails!(curandDestroyDistribution(table), CURAND_STATUS_NOT_INITIALIZED);
        }
    }
    let table = get!(curandCreatePoissonDistribution(10_000.0, _));
    assert_eq!(
        (gpu.read::<f64>(table.0 + 24, 2), word(table.0 + 40) as u32),
        (vec![100.0, 1e4], CURAND_DISCRETE_GAUSS)
    );
}
