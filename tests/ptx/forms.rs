//! Runs each line of `forms/` on seeded inputs. `<a|b>` stands for each of its choices, and `<@N:a|b>` for the choice
//! that the line's `N`th list makes.
//!
//! A register's name says what it holds. Lower-case ones are inputs, and capitals are results.

mod uniform;
mod values;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cuhip_testkit::*;

use crate::recorded::{Comparison, is_recording};
use values::{canonical, input, type_of};

const THREADS: usize = 192;
/// Without `--full`, one in so many forms is run, and one in so many of those with uniform operands too.
const STRIDE: usize = 6;
const UNIFORM_STRIDE: usize = 2;

/// Chooses the share of the forms.
pub static SEED: LazyLock<usize> =
    LazyLock::new(|| std::env::var("CUHIP_TEST_SEED").map_or(0, |seed| seed.parse().unwrap()));

/// `TILE;` fills shared memory with random bits, and leaves its address in `r0`.
const TILE: &str = ".shared .align 32 .b8 tile[6144]; mov.u32 r0, tile; mad.lo.u32 r1, t, 32, r0; \
    st.shared.v4.b32 [r1], [r0-3]; st.shared.v4.b32 [r1+16], [r4-7]; bar.sync 0;";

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

struct Form {
    text: String,
    /// Those that it loads or stores. Each has a row of the buffer, with a value for each thread.
    registers: Vec<(char, usize)>,
}

impl Form {
    fn new(line: &str) -> Self {
        let text = with_vectors(&line.replace("TILE;", TILE));
        let named = text.split('%').skip(1).filter_map(|rest| {
            let digits: String = rest.chars().skip(1).take_while(char::is_ascii_digit).collect();
            Some((rest.chars().next()?, digits.parse().ok()?))
        });
        let registers = Vec::from_iter(named.collect::<BTreeSet<(char, usize)>>());
        Self { text, registers }
    }

    fn load(&self, row: usize) -> String {
        let ((letter, number), offset) = (self.registers[row], row * THREADS * 8);
        format!(".reg .{0} %{letter}{number}; ld.global.{0} %{letter}{number}, [slot+{offset}];\n", type_of(letter))
    }

    fn stores(&self) -> String {
        let results = self.registers.iter().enumerate().filter(|(_, (letter, _))| letter.is_ascii_uppercase());
        let store = |(row, &(letter, number)): (usize, &(char, usize))| {
            format!("st.global.{} [slot+{}], %{letter}{number};\n", type_of(letter), row * THREADS * 8)
        };
        results.map(store).collect()
    }

    /// The kernel that reads all its inputs from memory. Each block has rows of its own.
    fn kernel(&self) -> String {
        let (loads, bytes) = (String::from_iter((0..self.registers.len()).map(|row| self.load(row))), self.bytes());
        let start =
            format!("mov.u32 r0, %ctaid.x; mad.wide.u32 base, r0, {bytes}, base; mad.wide.u32 slot, t, 8, base;");
        crate::module("", &format!("{start}\n{loads}{};\n{}", self.text, self.stores()))
    }

    fn bytes(&self) -> usize {
        self.registers.len() * THREADS * 8
    }

    fn inputs(&self) -> Vec<u64> {
        let row = |&(letter, number): &(char, usize)| {
            let mut random = fastrand::Rng::with_seed(u64::from(letter) << 8 | number as u64);
            (0..THREADS).map(move |_| if letter.is_ascii_uppercase() { 0 } else { input(letter, &mut random) })
        };
        self.registers.iter().flat_map(row).collect()
    }

    /// The rows of results, after `launch` has had a buffer with `rows`.
    fn run(&self, gpu: &Gpu, rows: &[u64], launch: impl FnOnce(CUdeviceptr)) -> Vec<u64> {
        let buffer = gpu.upload(rows);
        launch(buffer);
        assert_eq!(status!(cuCtxSynchronize()), CUDA_SUCCESS, "{}", self.text);
        let rows = gpu.read::<u64>(buffer, rows.len());
        ok!(cuMemFree_v2(buffer));
        let all = self.registers.iter().cycle().zip(rows.chunks(THREADS));
        let written = all.filter(|((letter, _), _)| letter.is_ascii_uppercase());
        written
            .flat_map(|((letter, _), row)| row.iter().map(|&bits| canonical(letter.to_ascii_lowercase(), bits)))
            .collect()
    }
}

fn all(table: &str) -> impl Iterator<Item = String> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).flat_map(|line| expand(line, &[]))
}

fn compare(table: &str) {
    let (gpu, mut comparison, takes_all) = (gpu(), Comparison::default(), is_full() || is_recording());
    for (index, line) in all(table).enumerate() {
        let turn = *SEED + index;
        if !takes_all && !turn.is_multiple_of(STRIDE) {
            continue;
        }
        let (form, mut module, mut function) = (Form::new(&line), CUmodule::NULL, CUfunction::NULL);
        let text = CString::new(form.kernel()).unwrap();
        if status!(cuModuleLoadData(&mut module, text.as_ptr().cast())) == CUDA_ERROR_INVALID_PTX {
            comparison.check(&line, None);
            continue;
        }
        assert_eq!(status!(cuModuleGetFunction(&mut function, module, c"k".as_ptr())), CUDA_SUCCESS, "{line}");
        let results = form.run(&gpu, &form.inputs(), |buffer| gpu.launch(function, 1, THREADS as u32, params![buffer]));
        let words = Vec::from_iter(results.iter().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]));
        comparison.check(&line, Some(&words));
        if !is_recording()
            && (takes_all || turn.is_multiple_of(STRIDE * UNIFORM_STRIDE))
            && let Err(problem) = uniform::check(&gpu, &form, function, &mut fastrand::Rng::with_seed(index as u64))
        {
            comparison.fail(format!("{line}: {problem}"));
        }
        ok!(cuModuleUnload(module));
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

/// This shows only that AMD's compiler accepts the code.
fn compile_for(gpus: &str, stride: usize) {
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    let valid = TABLES.iter().flat_map(|table| all(table)).filter(|form| crate::recorded::is_valid(form));
    for form in valid.skip(*SEED % stride).step_by(stride) {
        count += 1;
        std::fs::write(folder.path().join(format!("{count}.ptx")), Form::new(&form).kernel()).unwrap();
    }
    assert!(count > 10);
    Finished::run(cuhip().args(["compile", "--arch", gpus]).arg(folder.path()));
}

#[test]
fn forms_compile_for_other_gpus() {
    compile_for("gfx906,gfx90a,gfx1030,gfx1201", if is_full() { 3 } else { 97 });
}

#[test]
fn forms_compile_for_the_newest_gpus() {
    let gpus = std::env::var("CUHIP_TEST_NEWEST_GPUS").unwrap_or_default();
    only_if!(!gpus.is_empty(), "ROCm 7");
    compile_for(&gpus, if is_full() { 1 } else { 97 });
}
