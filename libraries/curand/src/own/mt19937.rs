//! Matsumoto and Nishimura's Mersenne twister. Each lane jumps to its start by a polynomial, as XORWOW's do.
//!
//! A lane's state is the usual 624 words, and how many rows of eight it has given since they were last renewed.

use std::sync::LazyLock;

use cuhip_bridge::Queue;

use super::kernel::{Code, HEADER, Pieces, each, table};
use super::recipe::{Recipe, Source};
use super::{Doubler, Engine, Start, numbers};
use crate::prelude::*;
use crate::request::Law;

const WORDS: usize = 624;
const MIDDLE: usize = 397;
const ROW: usize = 8;
const ROWS: u32 = (WORDS / ROW) as u32;
const DOUBLINGS: usize = 13;
const DEGREE: usize = 19_937;

/// The powers that the characteristic polynomial has below its degree.
const CHARACTERISTIC: [usize; 134] = [
    0, 1189, 1416, 1585, 1643, 1870, 2493, 2773, 3000, 3227, 3454, 3681, 3908, 4135, 4362, 4753, 5661, 6337, 6569,
    7129, 7477, 7525, 7583, 7752, 7979, 8206, 9505, 9901, 9969, 10128, 10693, 10761, 10920, 11089, 11147, 11157, 11215,
    11321, 11374, 11384, 11485, 11611, 11712, 11717, 11838, 11881, 11944, 11997, 12277, 12335, 12393, 12504, 12509,
    12620, 12673, 12731, 12736, 12789, 12905, 12958, 12963, 13137, 13185, 13190, 13243, 13301, 13412, 13528, 13533,
    13639, 13697, 13760, 13813, 13866, 14093, 14151, 14209, 14320, 14325, 14436, 14547, 14552, 14605, 14721, 14774,
    14779, 14953, 15001, 15006, 15059, 15117, 15228, 15344, 15349, 15455, 15513, 15576, 15629, 15682, 15909, 15967,
    16025, 16136, 16141, 16252, 16363, 16368, 16421, 16537, 16590, 16595, 16817, 16822, 16875, 16933, 17044, 17160,
    17271, 17329, 17445, 17498, 17725, 17783, 17841, 17952, 18068, 18179, 18237, 18406, 18633, 18691, 18860, 19087,
    19314,
];

/// The order in which NVIDIA's library gives the words: a row of single ones, then eleven runs of 56, each by columns.
static ORDER: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let runs = [1, 57, 114, 171, 227, 284, 341, 398, 454, 511, 568];
    let by_columns = |first: u32| (0..56).map(move |at| first + at / 8 + at % 8 * 7);
    [0, 113, 170, 283, 340, 397, 510, 567].into_iter().chain(runs.into_iter().flat_map(by_columns)).collect()
});

/// The remainder of a polynomial's square. The lowest power comes first.
fn squared(polynomial: &[u64]) -> Vec<u64> {
    let spread = |half: u64| (0..32).fold(0, |word, bit| word | (half >> bit & 1) << (2 * bit));
    let mut square: Vec<u64> = polynomial.iter().flat_map(|&word| [spread(word), spread(word >> 32)]).collect();
    // The second power of the characteristic polynomial is so far below its first that a whole word goes at once.
    for at in (DEGREE / 64..square.len()).rev() {
        let lowest = DEGREE.max(64 * at);
        let excess = square[at] >> (lowest % 64);
        square[at] ^= excess << (lowest % 64);
        for power in &CHARACTERISTIC {
            let to = lowest - DEGREE + power;
            square[to / 64] ^= excess << (to % 64);
            square[to / 64 + 1] ^= excess >> 1 >> (63 - to % 64);
        }
    }
    square.truncate(polynomial.len());
    square
}

/// The polynomials that jump over 1, 2, 4, … lanes, in 624 words each.
static JUMPS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let first: Vec<_> = numbers(include_str!("mt19937.txt")).collect();
    let powers = std::iter::successors(Some(first), |power| Some(squared(power))).take(DOUBLINGS);
    powers.flatten().flat_map(|word| [word as u32, (word >> 32) as u32]).collect()
});

/// The word that follows 624 others.
fn twisted(oldest: u32, second: u32, middle: u32) -> u32 {
    let joined = oldest & 0x8000_0000 | second & 0x7fff_ffff;
    middle ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df)
}

/// `twisted` of `%t0`, `%t1` and `%t2`, into `%t0`.
const TWIST: &str = "and.b32 %t0, %t0, 0x80000000; and.b32 %t1, %t1, 0x7fffffff; or.b32 %t0, %t0, %t1;
    bfe.s32 %t1, %t0, 0, 1; and.b32 %t1, %t1, 0x9908b0df; shr.u32 %t0, %t0, 1; xor.b32 %t0, %t0, %t1; xor.b32 %t0, %t0, %t2;\n";

pub struct Mt19937;

impl Engine for Mt19937 {
    fn lanes(&self, _: curandOrdering_t) -> u64 {
        1 << DOUBLINGS
    }

    /// Only the seed's low half counts.
    fn seed_on_host(&self, start: Start) -> Vec<u32> {
        let next = |word: &mut u32, at: u32| {
            Some(std::mem::replace(word, (*word ^ *word >> 30).wrapping_mul(1_812_433_253).wrapping_add(at)))
        };
        (1..=WORDS as u32).scan(start.seed as u32, next).chain([ROWS]).collect()
    }

    fn draw(&self, _: u64, _: u64, state: &mut [u32], words: &mut [u32]) {
        if state[WORDS] == ROWS {
            (0..WORDS)
                .for_each(|at| state[at] = twisted(state[at], state[(at + 1) % WORDS], state[(at + MIDDLE) % WORDS]));
            state[WORDS] = 0;
        }
        for (word, &at) in words.iter_mut().zip(&ORDER[state[WORDS] as usize * ROW..]) {
            *word = state[at as usize];
            *word ^= *word >> 11;
            *word ^= *word << 7 & 0x9d2c_5680;
            *word ^= *word << 15 & 0xefc6_0000;
            *word ^= *word >> 18;
        }
        state[WORDS] += 1;
    }

    unsafe fn seed_on_gpu(&self, queue: &Queue, states: u64, start: Start) -> Result {
        static MODULE: LazyLock<String> = LazyLock::new(|| [HEADER, include_str!("mt19937_seed.ptx")].concat());
        // SAFETY: the caller's promise.
        Ok(unsafe { queue.launch((&MODULE, "cuhip_seed_mt19937"), [1; 3], [1; 3], &[states, start.seed]) }?)
    }

    fn doubler(&self) -> Option<&'static dyn Doubler> {
        Some(&Self)
    }
}

/// No lane has had a second turn yet. One that has had its first is a renewal ahead, and so is the lane that it seeds.
impl Doubler for Mt19937 {
    fn on_host(&self, states: &mut Vec<u32>) {
        let lanes = states.len() / self.state_words();
        let jump = &JUMPS[lanes.ilog2() as usize * WORDS..];
        for first in (0..lanes).map(|lane| lane * self.state_words()) {
            let (mut words, mut sum) = (states[first..][..WORDS].to_vec(), [0; WORDS]);
            for at in 0..DEGREE {
                words.push(twisted(words[at], words[at + 1], words[at + MIDDLE]));
                if jump[at / 32] >> (at % 32) & 1 == 1 {
                    sum.iter_mut().zip(&words[at..]).for_each(|(sum, word)| *sum ^= word);
                }
            }
            let rows = if states[first + WORDS] == ROWS { ROWS } else { 0 };
            states.extend(sum.into_iter().chain([rows]));
        }
    }

    unsafe fn on_gpu(&self, queue: &Queue, states: u64, lanes: u64) -> Result {
        static MODULE: LazyLock<String> = LazyLock::new(|| {
            [HEADER, &table("jumps", &*JUMPS), &include_str!("mt19937_jump.ptx").replace("$TWIST", TWIST)].concat()
        });
        let (kernel, block) = ((MODULE.as_str(), "cuhip_jump_mt19937"), [WORDS as u32, 1, 1]);
        // SAFETY: the caller's promise.
        Ok(unsafe { queue.launch(kernel, [lanes as u32, 1, 1], block, &[states]) }?)
    }
}

impl Code for Mt19937 {
    fn name(&self) -> &'static str {
        "MT19937"
    }

    fn state_words(&self) -> usize {
        WORDS + 1
    }

    fn recipe(&self, law: Law) -> Recipe {
        let usual = Recipe::frugal(law, ROW);
        if matches!(law, Law::Uniform(_)) { Recipe { source: Source::Middle, ..usual } } else { usual }
    }

    fn pieces(&self, _: usize) -> Pieces {
        let read = |to: &str, distance: usize| {
            format!(
                "add.u32 %t3, %at, {distance}; rem.u32 %t3, %t3, {WORDS}; mad.wide.u32 %u, %t3, 4, %state; ld.global.u32 {to}, [%u];\n"
            )
        };
        let given = "ld.const.u32 %t0, [%to + ?]; mad.wide.u32 %u, %t0, 4, %state; ld.global.u32 %w#, [%u];
            shr.u32 %t0, %w#, 11; xor.b32 %w#, %w#, %t0;
            shl.b32 %t0, %w#, 7; and.b32 %t0, %t0, 0x9d2c5680; xor.b32 %w#, %w#, %t0;
            shl.b32 %t0, %w#, 15; and.b32 %t0, %t0, 0xefc60000; xor.b32 %w#, %w#, %t0;
            shr.u32 %t0, %w#, 18; xor.b32 %w#, %w#, %t0;\n";
        let draw = format!(
            "setp.lt.u32 %p, %row, {ROWS}; @%p bra renewed; mov.u32 %row, 0; mov.u32 %at, 0;
        next_word:
            {}{}{}{TWIST}st.global.u32 [%u], %t0;
            add.u32 %at, %at, 1; setp.lt.u32 %p, %at, {WORDS}; @%p bra next_word;
        renewed:
            mov.u64 %to, order; mad.wide.u32 %to, %row, {}, %to;\n{}",
            read("%t2", MIDDLE),
            read("%t1", 1),
            read("%t0", 0),
            4 * ROW,
            each(ROW, given),
        );
        Pieces {
            is_shared: false,
            variables: table("order", &*ORDER),
            load: format!(".reg .u32 %row, %at; ld.global.u32 %row, [%state + {}];", 4 * WORDS),
            draw,
            advance: "@%is_whole add.u32 %row, %row, 1;".into(),
            store: format!("st.global.u32 [%state + {}], %row;", 4 * WORDS),
        }
    }
}
