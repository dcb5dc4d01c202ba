//! Marsaglia's XORWOW: five words that are shifted and combined, and a sixth that counts. Lanes start 2^67 steps apart.
//!
//! The five words' step is linear over GF(2). So any number of steps is a sum of some of the first 160 states, and the
//! remainder of that power of x by the step's characteristic polynomial says which.

use std::sync::LazyLock;

use cuhip_bridge::Queue;

use super::kernel::{Code, HEADER, Pieces, THREADS, each, table};
use super::recipe::Recipe;
use super::{Engine, Start};
use crate::prelude::*;
use crate::request::Law;

/// A state's linear words, or a polynomial with the lowest power first.
type Bits = [u32; 5];

/// Without its highest term, x^160.
const CHARACTERISTIC: Bits = [0x0006_0001, 0x0861_0030, 0x0006_2121, 0x0f3c_0035, 0x0000_0f0e];
const ONE: Bits = [1, 0, 0, 0, 0];
const COUNTER_STEP: u32 = 362_437;
/// A lane's number has two digits of this base.
const BASE: usize = 64;
const LANES: u64 = (BASE * BASE) as u64;
/// From one lane's seed to the next, in the seeded ordering.
const SEED_STEP: u64 = 3_133_713;

/// One step of `%v0` to `%v4`.
const STEP: &str = "shr.u32 %t0, %v0, 2; xor.b32 %t0, %t0, %v0; shl.b32 %t1, %t0, 1; xor.b32 %t0, %t0, %t1;
    mov.u32 %v0, %v1; mov.u32 %v1, %v2; mov.u32 %v2, %v3; mov.u32 %v3, %v4;
    shl.b32 %t1, %v4, 4; xor.b32 %v4, %v4, %t1; xor.b32 %v4, %v4, %t0;\n";

fn step([first, v1, v2, v3, last]: Bits) -> Bits {
    let mixed = first ^ first >> 2;
    [v1, v2, v3, last, last ^ last << 4 ^ mixed ^ mixed << 1]
}

fn times_x(bits: Bits) -> Bits {
    let overflow = 0_u32.wrapping_sub(bits[4] >> 31);
    std::array::from_fn(|at| {
        (bits[at] << 1 | if at == 0 { 0 } else { bits[at - 1] >> 31 }) ^ CHARACTERISTIC[at] & overflow
    })
}

/// The polynomial of `next`, applied to `value`.
fn apply(polynomial: Bits, mut value: Bits, next: fn(Bits) -> Bits) -> Bits {
    let mut sum = [0; 5];
    for power in 0..160 {
        if polynomial[power / 32] >> (power % 32) & 1 == 1 {
            sum = [sum[0] ^ value[0], sum[1] ^ value[1], sum[2] ^ value[2], sum[3] ^ value[3], sum[4] ^ value[4]];
        }
        value = next(value);
    }
    sum
}

/// The polynomial for so many steps.
fn jump(steps: u128) -> Bits {
    (0..u128::BITS - steps.leading_zeros()).rev().fold(ONE, |power, bit| {
        let squared = apply(power, power, times_x);
        if steps >> bit & 1 == 1 { times_x(squared) } else { squared }
    })
}

/// For each digit of a lane's number, from the lower, the jump for each of its values.
static JUMPS: LazyLock<[Vec<Bits>; 2]> = LazyLock::new(|| {
    [1, BASE as u128]
        .map(|lanes| jump(lanes << 67))
        .map(|unit| std::iter::successors(Some(ONE), |&power| Some(apply(unit, power, times_x))).take(BASE).collect())
});

/// The words and counter of a seed after the rounds, whose `jump` is given.
fn origin(seed: u64, rounds: u64, jump: Bits) -> (Bits, u32) {
    let low = (seed as u32 ^ 0xaad2_6b49).wrapping_mul(1_099_087_573);
    let high = ((seed >> 32) as u32 ^ 0xf7dc_efdd).wrapping_mul(2_591_861_531);
    let words = [
        low.wrapping_add(123_456_789),
        low ^ 362_436_069,
        high.wrapping_add(521_288_629),
        high ^ 88_675_123,
        low.wrapping_add(5_783_321),
    ];
    let counter =
        [6_615_241, low, high, COUNTER_STEP.wrapping_mul(rounds as u32)].into_iter().fold(0, u32::wrapping_add);
    (apply(jump, words, step), counter)
}

fn store() -> String {
    each(6, "st.global.u32 [%state + ?], %v#;\n")
}

pub struct Xorwow;

impl Engine for Xorwow {
    fn lanes(&self, _: curandOrdering_t) -> u64 {
        LANES
    }

    fn seed_on_host(&self, start: Start) -> Vec<u32> {
        let to_start = jump(start.rounds.into());
        let seeded = |lane: u64| origin(start.seed.wrapping_add(lane * SEED_STEP), start.rounds, to_start);
        let lanes = std::iter::successors(Some((0, seeded(0))), |&(lane, (words, counter))| {
            Some((
                lane + 1,
                if start.has_many_seeds { seeded(lane + 1) } else { (apply(JUMPS[0][1], words, step), counter) },
            ))
        });
        let state = |(lane, (words, counter)): (u64, (Bits, u32))| {
            let is_ahead = lane < start.next;
            let (words, counter) =
                if is_ahead { (step(words), counter.wrapping_add(COUNTER_STEP)) } else { (words, counter) };
            words.into_iter().chain([counter])
        };
        lanes.take(LANES as usize).flat_map(state).collect()
    }

    fn draw(&self, _: u64, _: u64, state: &mut [u32], words: &mut [u32]) {
        let Some((linear, [counter])) = state.split_first_chunk_mut() else { unreachable!("a state has six words") };
        for word in words {
            (*linear, *counter) = (step(*linear), counter.wrapping_add(COUNTER_STEP));
            *word = linear[4].wrapping_add(*counter);
        }
    }

    unsafe fn seed_on_gpu(&self, queue: &Queue, states: u64, start: Start) -> Result {
        static MODULE: LazyLock<String> = LazyLock::new(|| {
            let kernel = include_str!("xorwow.ptx")
                .replace("$LOAD", &each(6, "ld.param.u64 %u, [v#]; cvt.u32.u64 %v#, %u;\n"))
                .replace("$CLEAR", &each(5, "mov.u32 %sum#, 0;\n"))
                .replace("$ADD", &each(5, "and.b32 %t0, %v#, %mask; xor.b32 %sum#, %sum#, %t0;\n"))
                .replace("$TAKE", &each(5, "mov.u32 %v#, %sum#;\n"))
                .replace("$STEP", STEP)
                .replace("$COUNT", &format!("add.u32 %v5, %v5, {COUNTER_STEP};"))
                .replace("$STORE", &store());
            [HEADER, &table("jumps", JUMPS.iter().flatten().flatten()), &kernel].concat()
        });
        let (words, counter) = origin(start.seed, start.rounds, jump(start.rounds.into()));
        let parameters: Vec<_> =
            [states, start.next].into_iter().chain(words.map(u64::from)).chain([counter.into()]).collect();
        let (kernel, grid) = ((MODULE.as_str(), "cuhip_seed_xorwow"), [LANES as u32 / THREADS, 1, 1]);
        // SAFETY: the caller's promise.
        Ok(unsafe { queue.launch(kernel, grid, [THREADS, 1, 1], &parameters) }?)
    }
}

impl Code for Xorwow {
    fn name(&self) -> &'static str {
        "XORWOW"
    }

    fn state_words(&self) -> usize {
        6
    }

    fn recipe(&self, law: Law) -> Recipe {
        Recipe::new(law, if matches!(law, Law::Normal(_) | Law::LogNormal(_)) { 2 } else { 1 })
    }

    fn pieces(&self, words: usize) -> Pieces {
        Pieces {
            load: format!(".reg .u32 %v<6>;\n{}", each(6, "ld.global.u32 %v#, [%state + ?];\n")),
            // No call ends inside a turn.
            draw: each(words, &format!("{STEP}add.u32 %v5, %v5, {COUNTER_STEP}; add.u32 %w#, %v4, %v5;\n")),
            store: store(),
            ..Pieces::default()
        }
    }
}
