//! Compiles one C source for the GPU and for the host, and compares the results on edge and random operands.

use std::process::Command;

use crate::machine::{CDNA, Machine, RDNA, TARGETS, Target, other_targets, with_prelude};

const CASES: &str = include_str!("kernels/cases.h");
/// The block size that `cases.h` assumes. It leaves a wave of 64 half empty.
const THREADS: usize = 96;

#[test]
fn optimised_integer_code_agrees_with_the_host() {
    compare(include_str!("kernels/integer.c"), &TARGETS, "-O3", 64);
}

#[test]
fn unoptimised_integer_code_agrees_with_the_host() {
    compare(include_str!("kernels/integer.c"), &[RDNA, CDNA], "-O0", 8);
}

#[test]
fn optimised_float_code_agrees_with_the_host() {
    compare(include_str!("kernels/float.c"), &TARGETS, "-O3", 512);
}

#[test]
fn unoptimised_float_code_agrees_with_the_host() {
    compare(include_str!("kernels/float.c"), &[RDNA, CDNA], "-O0", 8);
}

#[test]
fn the_maths_library_is_within_its_documented_error() {
    compare(include_str!("kernels/library.c"), &[RDNA, CDNA], "-O3", 32);
}

#[test]
fn the_other_gpus_agree_with_the_host() {
    for cases in [include_str!("kernels/integer.c"), include_str!("kernels/float.c"), include_str!("kernels/library.c")]
    {
        compare(cases, &other_targets(), "-O3", 32);
    }
}

fn compare(cases: &str, targets: &[Target], level: &str, blocks: usize) {
    let source = format!("{CASES}#line 1\n{cases}");
    let rows = operands(blocks * THREADS);
    let expected = on_host(&source, &rows);
    let mut failures = Vec::new();
    for &target in targets {
        let machine = Machine::with_options(target, &source, &[level]);
        let (input, output) = (machine.upload(&rows), machine.zeros(8 * rows.len()));
        for (name, ulps, expected) in &expected {
            for (form, blocks, threads) in [("vector", blocks, THREADS), ("scalar", 8 * blocks.min(64), 1)] {
                let kernel = format!("{form}_{name}");
                machine.launch(&kernel, blocks, threads, &[input, output]);
                let results = machine.read::<i64>(output, blocks * threads);
                if let Some(row) = results.iter().zip(expected).position(|(a, b)| a.abs_diff(*b) > *ulps) {
                    let (operands, got, want) = (rows[row], results[row], expected[row]);
                    failures.push(format!("{target:?} {kernel}{operands:x?} gave {got:x}, not {want:x}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Each case's name and tolerance.
fn cases(source: &str) -> Vec<(String, u64)> {
    let declared = |line: &str| {
        let (kind, rest) = line.split_once('(')?;
        let mut arguments = rest.split([',', ')']);
        let (name, ulps) = (arguments.next()?, arguments.next()?.trim().parse().ok()?);
        match kind {
            "CASE" => Some(vec![(name.to_owned(), ulps)]),
            "UNARY" | "BINARY" => Some(vec![(format!("{name}_32"), ulps), (format!("{name}_64"), ulps)]),
            _ => None,
        }
    };
    source.lines().filter_map(declared).flatten().collect()
}

/// Each case's name, tolerance and results.
fn on_host(source: &str, rows: &[[u64; 3]]) -> Vec<(String, u64, Vec<i64>)> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cases.c"), with_prelude(source)).unwrap();
    let arguments = "-O0 -w -shared -fPIC -ffp-contract=off -frounding-math cases.c -o cases.so -lm".split(' ');
    assert!(Command::new("cc").args(arguments).current_dir(&folder).status().unwrap().success());
    // SAFETY: the library has no initialisers.
    let library = unsafe { libloading::Library::new(folder.path().join("cases.so")) }.unwrap();
    let results = cases(source).into_iter().map(|(name, ulps)| {
        // SAFETY: `cases.h` defines the function with this type.
        let case =
            unsafe { library.get::<extern "C" fn(&[u64; 3]) -> i64>(format!("host_{name}").as_bytes()) }.unwrap();
        (name, ulps, rows.iter().map(|row| case(row)).collect())
    });
    let results: Vec<_> = results.collect();
    assert!(!results.is_empty());
    results
}

/// Operands that are interesting as integers, or as floats of some width. Some rows repeat an operand, or nearly.
fn operands(rows: usize) -> Vec<[u64; 3]> {
    let mut random = fastrand::Rng::with_seed(7);
    let row = |_| {
        let kind = random.u8(..5);
        let [a, b, c] = [(); 3].map(|()| match kind {
            0 => random.u64(..),
            1 => integer(&mut random),
            2 => (0..4).fold(0, |bits, _| bits << 16 | float(&mut random, 5, 10)),
            3 => float(&mut random, 8, 23) << 32 | float(&mut random, 8, 23),
            _ => float(&mut random, 11, 52),
        });
        if random.u8(..8) == 0 { [a, a ^ random.u64(..2), c] } else { [a, b, c] }
    };
    (0..rows).map(row).collect()
}

fn integer(random: &mut fastrand::Rng) -> u64 {
    let edge = 1u64.unbounded_shl(random.choice([0, 5, 7, 15, 16, 24, 31, 32, 63, 64]).unwrap());
    let value =
        if random.bool() { edge.wrapping_add_signed(random.i64(-1..=1)) } else { random.u64(..) >> random.u8(..64) };
    if random.bool() { value } else { value.wrapping_neg() }
}

fn float(random: &mut fastrand::Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (top, all) = ((1 << exponent_bits) - 1, (1 << fraction_bits) - 1);
    let exponent = match random.u8(..4) {
        0 => random.choice([0, 0, 1, 2, top - 2, top - 1, top]).unwrap(),
        1 => random.u64(..=top),
        _ => random.u64(top / 2 - 6..top / 2 + 12),
    };
    let fraction = match random.u8(..4) {
        0 => random.choice([0, 0, 1, all, all / 2 + 1]).unwrap(),
        1 => random.u64(..) << random.u32(..fraction_bits) & all,
        _ => random.u64(..=all),
    };
    (u64::from(random.bool()) << exponent_bits | exponent) << fraction_bits | fraction
}
