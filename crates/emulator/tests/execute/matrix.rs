//! WMMA and MFMA against a plain product.

use crate::machine::{CDNA, CDNA2, Machine, RDNA, RDNA2, TARGETS, other_targets};

#[test]
fn matrix_instructions_multiply() {
    let mut random = fastrand::Rng::with_seed(3);
    for target in TARGETS.into_iter().chain(other_targets()).filter(|target| *target != RDNA2) {
        let machine = Machine::new(target, include_str!("kernels/matrix.c"));
        let kernels = match target {
            CDNA => &[("f16", 16, 16), ("f16", 32, 8), ("f32", 16, 4), ("f64", 16, 4), ("i8", 16, 32)][..],
            CDNA2 => &[("f16", 16, 16), ("f16", 32, 8), ("f32", 16, 4), ("f64", 16, 4)],
            _ => &[("f16", 16, 16), ("i8", 16, 16)],
        };
        for &(element, size, depth) in kernels {
            let [a, b, c] = [size * depth, depth * size, size * size]
                .map(|count| (0..count).map(|_| f32::from(random.i8(..))).collect::<Vec<_>>());
            let product =
                |at: usize| (0..depth).map(|k| a[at / size * depth + k] * b[k * size + at % size]).sum::<f32>();
            let expected: Vec<_> = c.iter().enumerate().map(|(at, addend)| product(at) + addend).collect();
            let (kernel, arguments) = (format!("{element}_{size}x{depth}"), [&a, &b, &c].map(|m| machine.upload(m)));
            machine.launch(&kernel, 1, target.wave_size, &arguments);
            assert_eq!(machine.read::<f32>(arguments[2], size * size), expected, "{target:?} {kernel}");
        }
    }
}

#[test]
fn rdna3_loses_a_last_place_when_signs_differ() {
    let machine = Machine::new(RDNA, include_str!("kernels/matrix.c"));
    machine.has_inexact_wmma.store(true, std::sync::atomic::Ordering::Relaxed);
    let first = |value: f32| machine.upload(&[&[value][..], &[0.0; 255]].concat());
    for kernel in ["f16_16x16", "dot"] {
        // The last place is 2^-24. Each later step of WMMA adds two zeros, whose sign is then the opposite one.
        let sum = first(1.0);
        machine.launch(kernel, 1, 32, &[first(1.0), first(-1.0), sum]);
        let error = machine.read::<f32>(sum, 1)[0] * 2f32.powi(24);
        assert!((-1.0..-0.99).contains(&error), "{kernel} {error}");
    }
}
