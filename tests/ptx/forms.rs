//! Runs each line of `forms/` on seeded inputs. `<a|b>` stands for each of its choices, and `<@N:a|b>` for the choice
//! that the line's `N`th list makes.
//!
//! A register's name says what it holds. Lower-case ones are inputs, and capitals are results.

use std::collections::BTreeSet;
use std::fmt::Write;

use cuhip_testkit::*;

use crate::recorded::{Comparison, is_recording};

const THREADS: usize = 192;
/// Without `--full`, one in so many forms is run.
const STRIDE: usize = 5;

/// `TILE;` fills shared memory with random bits, and leaves its address in `r0`.
const TILE: &str = ".shared .align 32 .b8 tile[6144]; mov.u32 r0, tile; mad.lo.u32 r1, t, 32, r0; \
    st.shared.v4.b32 [r1], [r0-3]; st.shared.v4.b32 [r1+16], [r4-7]; bar.sync 0;";

/// The name and the PTX type. `w` to `z` hold small whole numbers, whose sums are exact.
const KINDS: [(char, &str); 12] = [
    ('r', "b32"),
    ('q', "b64"),
    ('s', "b16"),
    ('f', "f32"),
    ('d', "f64"),
    ('h', "b16"),
    ('g', "b32"),
    ('b', "b32"),
    ('w', "b32"),
    ('x', "b32"),
    ('y', "b32"),
    ('z', "f64"),
];

/// The bits of a float that is often at an edge: of the exponent's range, of an integer's, or between two neighbours.
fn edgy_float(random: &mut fastrand::Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (top, bias, ones) =
        ((1 << exponent_bits) - 1, (1_i64 << (exponent_bits - 1)) - 1, (1_u64 << fraction_bits) - 1);
    let near = [0, 0, -1, 1, 3, 7, 8, 15, 16, 23, 31, 32, 63, 64, -14, -24, -25, -126, -149, 127, 128];
    let exponent = match random.u8(..10) {
        0 => [0, 0, 1, top - 1, top, top][random.usize(..6)],
        1 => random.i64(0..top),
        2..=5 => (bias + near[random.usize(..near.len())]).clamp(0, top),
        _ => bias + random.i64(-3..4),
    };
    let fraction = match random.u8(..6) {
        0 => 0,
        1 => ones,
        2 | 3 => random.u64(..) & ones & (ones << random.u32(..fraction_bits)),
        _ => random.u64(..) & ones,
    };
    (u64::from(random.bool()) << exponent_bits | exponent as u64) << fraction_bits | fraction
}

fn input(kind: char, random: &mut fastrand::Rng) -> u64 {
    let mut small = || random.i8(-4..=4) as f32 + 0.0;
    let half = |value: f32| {
        if value == 0.0 {
            0
        } else {
            u64::from(value.to_bits() >> 16 & 0x8000 | ((value.abs().to_bits() >> 13) - (112 << 10)))
        }
    };
    match kind {
        'w' => half(small()) << 16 | half(small()),
        'x' => u64::from(small().to_bits() | small().to_bits() >> 16),
        'y' => small().to_bits().into(),
        'z' => f64::from(small()).to_bits(),
        'f' => edgy_float(random, 8, 23),
        'd' => edgy_float(random, 11, 52),
        'h' | 'g' => edgy_float(random, 5, 10) << 16 | edgy_float(random, 5, 10),
        'b' => edgy_float(random, 8, 7) << 16 | edgy_float(random, 8, 7),
        _ => match random.u8(..6) {
            0 => random.i64(-3..70) as u64,
            1 => (1_u64 << [7, 8, 15, 16, 23, 24, 31, 32, 63][random.usize(..9)]).wrapping_sub(random.u64(..2)),
            _ => random.u64(..),
        },
    }
}

/// PTX does not say which NaN a result is.
fn canonical(kind: char, bits: u64) -> u64 {
    let halves =
        |infinity| [0, 16].map(|shift| if bits >> shift & 0x7fff > infinity { 0x7fff } else { bits >> shift & 0xffff });
    match kind {
        'f' | 'y' if f32::from_bits(bits as u32).is_nan() => 0x7fff_ffff,
        'd' | 'z' if f64::from_bits(bits).is_nan() => u64::MAX,
        'h' | 'g' => halves(0x7c00)[1] << 16 | halves(0x7c00)[0],
        'b' => halves(0x7f80)[1] << 16 | halves(0x7f80)[0],
        _ => bits,
    }
}

fn expand(line: &str, chosen: &[usize]) -> Vec<String> {
    let Some((before, (list, after))) =
        line.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
    else {
        return vec![line.into()];
    };
    if let Some((index, list)) = list.strip_prefix('@').and_then(|list| list.split_once(':')) {
        let choice = list.split('|').nth(chosen[index.parse::<usize>().unwrap()]).unwrap();
        return expand(&format!("{before}{choice}{after}"), chosen);
    }
    list.split('|')
        .enumerate()
        .flat_map(|(index, choice)| expand(&format!("{before}{choice}{after}"), &[chosen, &[index]].concat()))
        .collect()
}

/// `[r0-3]` is short for `{%r0, %r1, %r2, %r3}`.
fn with_vectors(form: &str) -> String {
    let vector = |part: &str| {
        let (inside, rest) = part.split_once(']')?;
        let (first, last) = inside.get(1..)?.split_once('-')?;
        let registers: Vec<_> = (first.parse::<u32>().ok()?..=last.parse().ok()?)
            .map(|index| format!("%{}{index}", &inside[..1]))
            .collect();
        Some(format!("{{{}}}{rest}", registers.join(", ")))
    };
    let mut parts = form.split('[');
    parts.next().unwrap().to_owned() + &parts.map(|part| vector(part).unwrap_or(format!("[{part}"))).collect::<String>()
}

/// The kernel, and the registers that it loads or stores, each in its own row of the buffer.
fn kernel(form: &str) -> (String, Vec<(char, usize)>) {
    let form = with_vectors(&form.replace("TILE;", TILE));
    let named = form.split('%').skip(1).filter_map(|rest| {
        let digits: String = rest.chars().skip(1).take_while(char::is_ascii_digit).collect();
        Some((rest.chars().next()?, digits.parse().ok()?))
    });
    let registers = Vec::from_iter(named.collect::<BTreeSet<(char, usize)>>());
    let (mut loads, mut stores) = (String::new(), String::new());
    for (row, &(letter, number)) in registers.iter().enumerate() {
        let (ty, offset) =
            (KINDS.iter().find(|kind| kind.0 == letter.to_ascii_lowercase()).unwrap().1, row * THREADS * 8);
        writeln!(loads, ".reg .{ty} %{letter}{number}; ld.global.{ty} %{letter}{number}, [slot+{offset}];").unwrap();
        if letter.is_ascii_uppercase() {
            writeln!(stores, "st.global.{ty} [slot+{offset}], %{letter}{number};").unwrap();
        }
    }
    (crate::module("", &format!("mad.wide.u32 slot, t, 8, base;\n{loads}{form};\n{stores}")), registers)
}

fn results(gpu: &Gpu, form: &str) -> Option<Vec<u32>> {
    let (text, registers) = kernel(form);
    let (text, mut module) = (CString::new(text).unwrap(), CUmodule::NULL);
    if status!(cuModuleLoadData(&mut module, text.as_ptr().cast())) == CUDA_ERROR_INVALID_PTX {
        return None;
    }
    let row = |&(letter, number): &(char, usize)| {
        let mut random = fastrand::Rng::with_seed(u64::from(letter) << 8 | number as u64);
        (0..THREADS).map(move |_| if letter.is_ascii_uppercase() { 0 } else { input(letter, &mut random) })
    };
    let (buffer, mut function) = (gpu.upload(&registers.iter().flat_map(row).collect::<Vec<u64>>()), CUfunction::NULL);
    assert_eq!(status!(cuModuleGetFunction(&mut function, module, c"k".as_ptr())), CUDA_SUCCESS, "{form}");
    gpu.launch(function, 1, THREADS as u32, params![buffer]);
    assert_eq!(status!(cuCtxSynchronize()), CUDA_SUCCESS, "{form}");
    let rows = gpu.read::<u64>(buffer, registers.len() * THREADS);
    ok!(cuMemFree_v2(buffer));
    ok!(cuModuleUnload(module));
    let written = registers.iter().zip(rows.chunks(THREADS)).filter(|((letter, _), _)| letter.is_ascii_uppercase());
    let values =
        written.flat_map(|((letter, _), row)| row.iter().map(|&bits| canonical(letter.to_ascii_lowercase(), bits)));
    Some(values.flat_map(|bits| [bits as u32, (bits >> 32) as u32]).collect())
}

fn all(table: &str) -> impl Iterator<Item = String> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).flat_map(|line| expand(line, &[]))
}

fn compare(table: &str) {
    let (gpu, mut comparison) = (gpu(), Comparison::default());
    for form in all(table).step_by(if is_full() || is_recording() { 1 } else { STRIDE }) {
        comparison.check(&form, results(&gpu, &form).as_deref());
    }
}

macro_rules! tables {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            compare(include_str!(concat!("forms/", stringify!($name), ".txt")));
        })*
        const TABLES: &[&str] = &[$(include_str!(concat!("forms/", stringify!($name), ".txt"))),*];
    };
}

tables!(integer float convert video warp matrix);

/// The mock runs two kinds of GPU. For others, this shows only that AMD's compiler accepts the code.
#[test]
fn forms_compile_for_other_gpus() {
    let folder = tempfile::tempdir().unwrap();
    let stride = if is_full() { 3 } else { 97 };
    let mut count = 0;
    for form in
        TABLES.iter().flat_map(|table| all(table)).filter(|form| crate::recorded::is_valid(form)).step_by(stride)
    {
        count += 1;
        std::fs::write(folder.path().join(format!("{count}.ptx")), kernel(&form).0).unwrap();
    }
    assert!(count > 10);
    Finished::run(cuhip().args(["compile", "--arch", "gfx906,gfx90a,gfx1030,gfx1201"]).arg(folder.path()));
}
