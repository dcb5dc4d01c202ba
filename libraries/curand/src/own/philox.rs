//! Philox4x32-10, of Salmon and others. The key is the seed, and a lane's state counts the blocks that it has given.

use std::sync::LazyLock;

use cuhip_bridge::Queue;

use super::kernel::{Code, HEADER, Pieces, THREADS};
use super::recipe::Recipe;
use super::{Engine, Start};
use crate::prelude::*;
use crate::request::Law;

const LANES: u64 = 1 << 16;
const ROUNDS: u32 = 10;
const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

const SEED: &str = "
.visible .entry cuhip_seed_philox(.param .u64 states, .param .u64 rounds, .param .u64 next)
{
    .reg .pred %is_ahead;
    .reg .u32 %block, %threads, %thread;
    .reg .u64 %lane, %state, %rounds, %next;
    ld.param.u64 %state, [states];
    ld.param.u64 %rounds, [rounds];
    ld.param.u64 %next, [next];
    mov.u32 %block, %ctaid.x;
    mov.u32 %threads, %ntid.x;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %thread, %block, %threads, %thread;
    cvt.u64.u32 %lane, %thread;
    setp.lt.u64 %is_ahead, %lane, %next;
    @%is_ahead add.u64 %rounds, %rounds, 1;
    mad.lo.u64 %state, %lane, 8, %state;
    st.global.u64 [%state], %rounds;
    ret;
}";

fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

pub struct Philox;

impl Engine for Philox {
    fn lanes(&self, _: curandOrdering_t) -> u64 {
        LANES
    }

    fn seed_on_host(&self, start: Start) -> Vec<u32> {
        (0..LANES).flat_map(|lane| halves(start.rounds + u64::from(lane < start.next))).collect()
    }

    fn draw(&self, seed: u64, lane: u64, state: &mut [u32], words: &mut [u32]) {
        for block in words.chunks_mut(4) {
            let (mut x, mut key) = ([state[0], state[1], lane as u32, 0], halves(seed));
            for _ in 0..ROUNDS {
                let [a, b] = [0, 1].map(|at| halves(u64::from(MULTIPLIERS[at]) * u64::from(x[2 * at])));
                x = [b[1] ^ x[1] ^ key[0], b[0], a[1] ^ x[3] ^ key[1], a[0]];
                key = [0, 1].map(|at| key[at].wrapping_add(KEY_STEPS[at]));
            }
            block.copy_from_slice(&x);
            state.copy_from_slice(&halves((u64::from(state[1]) << 32 | u64::from(state[0])) + 1));
        }
    }

    unsafe fn seed_on_gpu(&self, queue: &Queue, states: u64, start: Start) -> Result {
        static MODULE: LazyLock<String> = LazyLock::new(|| [HEADER, SEED].concat());
        let (kernel, grid) = ((MODULE.as_str(), "cuhip_seed_philox"), [LANES as u32 / THREADS, 1, 1]);
        // SAFETY: the caller's promise.
        Ok(unsafe { queue.launch(kernel, grid, [THREADS, 1, 1], &[states, start.rounds, start.next]) }?)
    }
}

impl Code for Philox {
    fn name(&self) -> &'static str {
        "Philox"
    }

    fn state_words(&self) -> usize {
        2
    }

    fn recipe(&self, law: Law) -> Recipe {
        Recipe::new(law, 4)
    }

    fn pieces(&self, words: usize) -> Pieces {
        let ([m0, m1], [s0, s1]) = (MULTIPLIERS, KEY_STEPS);
        let block = |block: usize| {
            let [x0, x1, x2, x3] = [0, 1, 2, 3].map(|word| format!("%w{}", 4 * block + word));
            let round = format!(
                "mul.hi.u32 %t0, {x2}, {m1}; xor.b32 %t0, %t0, {x1}; mul.lo.u32 {x1}, {x2}, {m1};
                mul.hi.u32 %t1, {x0}, {m0}; xor.b32 %t1, %t1, {x3}; mul.lo.u32 {x3}, {x0}, {m0};
                xor.b32 {x0}, %t0, %t2; xor.b32 {x2}, %t1, %t3; add.u32 %t2, %t2, {s0}; add.u32 %t3, %t3, {s1};\n"
            );
            format!(
                "add.u64 %u, %blocks, {block}; mov.b64 {{{x0}, {x1}}}, %u; mov.u32 {x2}, %lane; mov.u32 {x3}, 0;
                mov.b64 {{%t2, %t3}}, %key;\n{}",
                round.repeat(ROUNDS as usize),
            )
        };
        Pieces {
            load: ".reg .u64 %blocks, %key; ld.global.u64 %blocks, [%state]; ld.param.u64 %key, [seed];".into(),
            draw: (0..words / 4).map(block).collect(),
            advance: format!("@%is_whole add.u64 %blocks, %blocks, {};", words / 4),
            store: "st.global.u64 [%state], %blocks;".into(),
            ..Pieces::default()
        }
    }
}
