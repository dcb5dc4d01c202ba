//! Division of 64 bits, which has code of our own.

use cuhip_testkit::*;

use crate::module;

const THREADS: usize = 256;
const BLOCKS: usize = 64;

/// Divisors of every length, and dividends at, beside and between their multiples.
fn operands() -> Vec<[u64; 2]> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut number = move || {
        let near_power = (1_u64 << random.u32(..64)).wrapping_add_signed(random.i64(-2..=2));
        let choices = [random.u64(..) >> random.u32(..64), near_power, !random.u64(..3), random.u64(..)];
        choices[random.usize(..choices.len())]
    };
    let pair = |index: usize| {
        let (dividend, divisor) = (number(), number().max(1));
        let multiple = dividend / divisor * divisor;
        [[dividend, multiple, multiple.wrapping_sub(1)][index % 3], divisor]
    };
    [[1 << 63, u64::MAX], [u64::MAX, 1]].into_iter().chain((2..THREADS * BLOCKS).map(pair)).collect()
}

#[test]
fn long_quotients_and_remainders_are_exact() {
    let (gpu, operands) = (gpu(), operands());
    type Rule = fn(u64, u64) -> u64;
    let rules: [(&str, Rule); 4] = [
        ("div.u64", |a, b| a / b),
        ("rem.u64", |a, b| a % b),
        ("div.s64", |a, b| a.cast_signed().wrapping_div(b.cast_signed()).cast_unsigned()),
        ("rem.s64", |a, b| a.cast_signed().wrapping_rem(b.cast_signed()).cast_unsigned()),
    ];
    // With the block's number alone, LLVM keeps the operands in scalar registers.
    for (index, count) in [("mad.lo.u32 r0, r0, 256, t;", operands.len()), ("", BLOCKS)] {
        for (instruction, rule) in rules {
            let body = format!(
                "mov.u32 r0, %ctaid.x; {index} mad.wide.u32 q0, r0, 16, base; ld.global.v2.u64 {{q1, q2}}, [q0];
                {instruction} q3, q1, q2; bar.sync 0; st.global.u64 [q0], q3;"
            );
            let memory = gpu.upload(operands.as_flattened());
            gpu.launch(gpu.kernel(&module("", &body), "k"), BLOCKS as u32, THREADS as u32, params![memory]);
            for (found, &[a, b]) in gpu.read::<u64>(memory, 2 * count).chunks(2).zip(&operands) {
                assert_eq!(found[0], rule(a, b), "{instruction} of {a:#x} and {b:#x}");
            }
        }
    }
}
