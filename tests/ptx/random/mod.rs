//! Random kernels, whose results do not depend on how a GPU schedules them.
//!
//! `recorded.txt` has a line for each seed: the digests of the kernel and of its result. With `CUHIP_TEST_RECORD` set to
//! a folder, the test writes `random.txt` there instead, for the seeds in `CUHIP_TEST_SEEDS`, as in `0..2000`.

mod control;
mod matrix;
mod memory;
mod values;
mod warp;
mod writer;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use cuhip_testkit::*;
use fastrand::Rng;
use md5::{Digest, Md5};

const RECORDED: &str = include_str!("recorded.txt");
/// A run that is not a full one takes one seed in this many.
const SHARES: usize = 16;
/// Every run takes these. LLVM sank a load past a barrier in the first, and lost a condition in the second.
const ONCE_WRONG: [&str; 2] = ["86 ", "480 "];
/// The seeds from here on give kernels of matrix instructions.
const FIRST_MATRIX_SEED: usize = 100_000;
/// From here on their factors come from swizzled addresses, in blocks that fill their waves.
const FIRST_SWIZZLED_SEED: usize = 200_000;
const BLOCKS: [[u32; 3]; 12] = [
    [1, 1, 1],
    [7, 1, 1],
    [32, 1, 1],
    [33, 1, 1],
    [64, 1, 1],
    [65, 1, 1],
    [96, 1, 1],
    [5, 3, 2],
    [16, 5, 1],
    [32, 3, 1],
    [3, 7, 5],
    [1, 2, 35],
];

struct Case {
    text: String,
    blocks: u32,
    block: [u32; 3],
    /// The cells that all threads share, and then each thread's own words.
    memory: Vec<u32>,
    uniform: [u32; 4],
}

impl Case {
    fn new(seed: usize) -> Self {
        let mut random = Rng::with_seed(seed as u64);
        let (shapes, write): (&[_], fn(_, _) -> _) = match seed {
            ..FIRST_MATRIX_SEED => (&BLOCKS, writer::module),
            FIRST_MATRIX_SEED..FIRST_SWIZZLED_SEED => {
                (&matrix::BLOCKS, |random, block| matrix::module(random, block, false))
            }
            _ => (&matrix::BLOCKS[..8], |random, block| matrix::module(random, block, true)),
        };
        let (blocks, block) = (random.u32(1..=2), shapes[random.usize(..shapes.len())]);
        let threads = block.iter().product::<u32>();
        let mut memory = vec![0; memory::CELL_BYTES as usize / 4];
        memory.extend((0..blocks * threads * memory::OWN_BYTES / 4).map(|_| values::word(&mut random)));
        let uniform = [0; 4].map(|_| values::word(&mut random));
        Self { text: write(random, block), blocks, block, memory, uniform }
    }

    /// A kernel that does not compile gives nothing.
    fn run(&self, gpu: &Gpu) -> Vec<u32> {
        let (module, memory) = (gpu.module(&self.text), gpu.upload(&self.memory));
        let mut kernel = CUfunction::NULL;
        if status!(cuModuleGetFunction(&mut kernel, module, c"k".as_ptr())) != CUDA_SUCCESS {
            return Vec::new();
        }
        gpu.launch(kernel, self.blocks, self.block, params![memory, self.uniform]);
        let result = gpu.read(memory, self.memory.len());
        ok!(cuMemFree_v2(memory));
        ok!(cuModuleUnload(module));
        result
    }

    fn line(&self, seed: usize, result: &[u32]) -> String {
        let digest =
            |bytes: &[u8]| Md5::digest(bytes)[..4].iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        format!("{seed} {} {}", digest(self.text.as_bytes()), digest(format!("{result:x?}").as_bytes()))
    }
}

/// Also writes each kernel and its whole result, to find where two GPUs part.
fn record(gpu: &Gpu, folder: PathBuf) {
    let seeds = std::env::var("CUHIP_TEST_SEEDS").unwrap_or("0..500".into());
    let (first, end) = seeds.split_once("..").expect("the seeds are a range");
    let mut lines = File::options().append(true).create(true).open(folder.join("random.txt")).unwrap();
    let cases = Vec::from_iter((first.parse().unwrap()..end.parse().unwrap()).map(|seed| (seed, Case::new(seed))));
    cases.iter().for_each(|(seed, case)| std::fs::write(folder.join(format!("{seed}.ptx")), &case.text).unwrap());
    for (seed, case) in cases {
        let result = case.run(gpu);
        std::fs::write(folder.join(format!("{seed}.txt")), format!("{result:x?}")).unwrap();
        lines.write_all((case.line(seed, &result) + "\n").as_bytes()).unwrap();
    }
}

#[test]
fn random_kernels_give_the_recorded_results() {
    let gpu = gpu();
    if let Some(folder) = std::env::var_os("CUHIP_TEST_RECORD") {
        return record(&gpu, folder.into());
    }
    let lines = RECORDED.lines().filter(|line| !line.starts_with('#'));
    let (first, step) = if is_full() { (0, 1) } else { (*crate::forms::SEED % SHARES, SHARES) };
    let is_chosen =
        |index: usize, line: &str| index % step == first || ONCE_WRONG.iter().any(|seed| line.starts_with(seed));
    let chosen = Vec::from_iter(lines.enumerate().filter_map(|(index, line)| is_chosen(index, line).then_some(line)));
    assert!(!chosen.is_empty());
    let differing = chosen.into_iter().filter_map(|expected| {
        let seed = expected.split(' ').next().unwrap().parse().unwrap();
        let case = Case::new(seed);
        let found = case.line(seed, &case.run(&gpu));
        (found != expected).then(|| format!("{found}, but the record has {expected}"))
    });
    assert_eq!(differing.collect::<Vec<_>>(), [""; 0]);
}
