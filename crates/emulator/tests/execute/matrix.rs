//! WMMA and MFMA against a plain product.

use crate::machine::{CDNA, Machine, TARGETS};

#[test]
fn matrix_instructions_multiply() {
    let mut random = fastrand::Rng::with_seed(3);
    for target in TARGETS {
        let machine = Machine::new(target, include_str!("kernels/matrix.c"));
        let kernels = match target {
            CDNA => &[("f16", 16, 16), ("f16", 32, 8), ("f32", 16, 4), ("f64", 16, 4), ("i8", 16, 32)][..],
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
