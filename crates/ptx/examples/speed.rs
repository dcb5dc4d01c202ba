//! Prints, for each PTX file, its size and the seconds that reading it and lowering all its kernels take.

use std::hint::black_box;
use std::time::Instant;

use cuhip_ptx::{Module, Target};

const REPEATS: usize = 9;
const TARGET: Target<'_> = Target { gfx: "gfx1100", wave_size: 32, llvm: 19 };

fn median_seconds(work: impl Fn()) -> f64 {
    let mut times = [0.0; REPEATS].map(|_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    });
    times.sort_by(f64::total_cmp);
    times[REPEATS / 2]
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for path in std::env::args().skip(1) {
        let text = std::fs::read(&path)?;
        let module = Module::load(&path, &*text)?;
        let reading = median_seconds(|| drop(black_box(Module::load(&path, &*text))));
        let lowering = median_seconds(|| {
            module
                .kernels()
                .iter()
                .for_each(|kernel| drop(black_box((module.key(kernel), module.lower(kernel, TARGET)))))
        });
        println!("{} {reading} {lowering}", text.len());
    }
    Ok(())
}
