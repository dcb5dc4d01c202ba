//! Saito and Matsumoto's Mersenne twister for GPUs. Each lane has its own parameters, and gives 256 words at a time.

use std::sync::LazyLock;

use cuhip_bridge::Queue;

use super::kernel::{Code, HEADER, Pieces, THREADS, table};
use super::recipe::Recipe;
use super::{Engine, Start, numbers};
use crate::prelude::*;
use crate::request::Law;

const WORDS: usize = 351;
/// The bits of the oldest word that belong to the state.
const MASK: u32 = 0xfff8_0000;
const ROW: usize = 11;

/// A row for each lane, as the file describes it.
static PARAMETERS: LazyLock<Vec<u32>> =
    LazyLock::new(|| numbers(include_str!("mtgp32.txt")).map(|it| it as u32).collect());

fn parameters(lane: u64) -> &'static [u32] {
    &PARAMETERS[lane as usize * ROW..][..ROW]
}

/// The sum of the rows that the low bits choose.
fn combine(rows: &[u32], bits: u32) -> u32 {
    rows.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1).fold(0, |sum, (_, row)| sum ^ row)
}

/// The first word of the first lane.
fn folded(seed: u64) -> u32 {
    ((seed ^ seed >> 32) as u32).wrapping_add(1)
}

/// Points `%t0` at the word of the ring that lies so far after this thread's oldest.
fn ring(distance: &str) -> String {
    format!(
        "add.u32 %t0, %oldest, {distance}; and.b32 %t0, %t0, 1023; mov.u32 %t1, ring; mad.lo.u32 %t0, %t0, 4, %t1;\n"
    )
}

/// Adds to `sum` the four parameters from `first` on that the low bits of `%y` choose.
fn combined(sum: &str, first: usize) -> String {
    let row =
        |bit| format!("bfe.s32 %t0, %y, {bit}, 1; and.b32 %t0, %t0, %k{}; xor.b32 {sum}, {sum}, %t0;\n", first + bit);
    (0..4).map(row).collect()
}

pub struct Mtgp32;

impl Engine for Mtgp32 {
    fn lanes(&self, ordering: curandOrdering_t) -> u64 {
        if ordering == CURAND_ORDERING_PSEUDO_LEGACY { 64 } else { 192 }
    }

    fn seed_on_host(&self, start: Start) -> Vec<u32> {
        let state = |lane: u64| {
            let hidden = parameters(lane)[5] ^ parameters(lane)[6] << 16;
            let sum = hidden.wrapping_add(hidden >> 16);
            let mut state = [(sum.wrapping_add(sum >> 8) & 0xff) * 0x0101_0101; WORDS];
            (state[0], state[1]) = (folded(start.seed).wrapping_add(lane as u32), hidden);
            for at in 1..WORDS {
                state[at] ^= (state[at - 1] ^ state[at - 1] >> 30).wrapping_mul(1_812_433_253).wrapping_add(at as u32);
            }
            state
        };
        (0..start.lanes).flat_map(state).collect()
    }

    fn draw(&self, _: u64, lane: u64, state: &mut [u32], words: &mut [u32]) {
        let row = parameters(lane);
        for (at, word) in words.iter_mut().enumerate() {
            let (x, middle) = (state[at] & MASK ^ state[at + 1], at + row[0] as usize);
            let (y, t) = (x ^ x << row[1] ^ state[middle] >> row[2], state[middle - 1] ^ state[middle - 1] >> 16);
            state[at] = y ^ combine(&row[3..7], y);
            *word = state[at] ^ combine(&row[7..], t ^ t >> 8);
        }
        state.rotate_left(words.len());
    }

    unsafe fn seed_on_gpu(&self, queue: &Queue, states: u64, start: Start) -> Result {
        static MODULE: LazyLock<String> =
            LazyLock::new(|| [HEADER, &table("parameters", &*PARAMETERS), include_str!("mtgp32.ptx")].concat());
        let (kernel, block) = ((MODULE.as_str(), "cuhip_seed_mtgp32"), [start.lanes as u32, 1, 1]);
        // SAFETY: the caller's promise.
        Ok(unsafe { queue.launch(kernel, [1; 3], block, &[states, folded(start.seed).into()]) }?)
    }
}

impl Code for Mtgp32 {
    fn name(&self) -> &'static str {
        "MTGP32"
    }

    fn state_words(&self) -> usize {
        WORDS
    }

    fn recipe(&self, law: Law) -> Recipe {
        Recipe::frugal(law, THREADS as usize)
    }

    /// The state lies in a ring in shared memory. Each thread moves two of its words.
    fn pieces(&self, _: usize) -> Pieces {
        let moved = |copy: &str| {
            let part = |first: u32| {
                let (place, left) = (ring(&first.to_string()), WORDS as u32 - first);
                let address = format!("mad.wide.u32 %u, %thread, 4, %state; add.u64 %u, %u, {};", 4 * first);
                format!("{place}{address} setp.lt.u32 %p, %thread, {left};\n{copy}\n")
            };
            part(0) + &part(THREADS)
        };
        let row: String = (0..ROW).map(|at| format!("ld.const.u32 %k{at}, [%u + {}];\n", 4 * at)).collect();
        let read = |to: &str, distance: &str| format!("{}ld.shared.u32 {to}, [%t0];\n", ring(distance));
        let draw = [
            &read("%x", "0"),
            &read("%y", "1"),
            &format!("and.b32 %x, %x, {MASK}; xor.b32 %x, %x, %y; shl.b32 %y, %x, %k1; xor.b32 %x, %x, %y;\n"),
            &read("%y", "%k0"),
            "shr.u32 %y, %y, %k2; xor.b32 %y, %y, %x; mov.u32 %w0, %y;\n",
            &combined("%w0", 3),
            &ring(&WORDS.to_string()),
            "st.shared.u32 [%t0], %w0; sub.u32 %x, %k0, 1;\n",
            &read("%y", "%x"),
            "shr.u32 %x, %y, 16; xor.b32 %y, %y, %x; shr.u32 %x, %y, 8; xor.b32 %y, %y, %x;\n",
            &combined("%w0", 7),
            "bar.sync 0;\n",
        ];
        Pieces {
            is_shared: true,
            variables: table("parameters", &*PARAMETERS),
            load: format!(
                ".shared .align 4 .u32 ring[1024]; .reg .u32 %oldest, %x, %y, %k<{ROW}>;
                mov.u64 %u, parameters; mad.wide.u32 %u, %lane, {}, %u;\n{row}mov.u32 %oldest, %thread;\n{}bar.sync 0;",
                4 * ROW,
                moved("@%p ld.global.u32 %x, [%u]; @%p st.shared.u32 [%t0], %x;"),
            ),
            draw: draw.concat(),
            advance: format!("@%is_whole add.u32 %oldest, %oldest, {THREADS};"),
            store: moved("@%p ld.shared.u32 %x, [%t0]; @%p st.global.u32 [%u], %x;"),
        }
    }
}
