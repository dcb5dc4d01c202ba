//! Compiles, on idle cores, the kernels that a program is likely to need after the one that it waits for.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use cuhip_ptx::{Kernel, Module, Variant};

use crate::kernel::compile_quietly;
use crate::process::{cores, lock, state};
use crate::{Options, Target};

/// A kernel with less text compiles too quickly to be worth a guess.
const FEWEST_BYTES: usize = 32 << 10;
/// A module with no more large kernels than this was probably written to use them all. It bounds other guesses too.
const MOST_GUESSES: usize = 4;
/// Lowering recurses as deep as the PTX nests.
const STACK_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Ahead(Mutex<Guesses>);

#[derive(Default)]
struct Guesses {
    /// The keys of the kernels that were asked for or guessed.
    tried: HashSet<u128>,
    threads: usize,
}

/// Starts on the likely successors of a kernel that is about to be compiled, and returns at once.
pub(crate) fn start(module: &Arc<Module>, kernel: &Kernel, target: &Target, options: Options, variant: Variant) {
    let (likely, idle, own) = (likely_after(module, kernel), idle_cores(), module.key(kernel));
    let mut guesses = lock(&state().ahead.0);
    guesses.tried.insert(own);
    if guesses.threads >= idle {
        return;
    }
    let fresh = Vec::from_iter(likely.into_iter().filter(|it| guesses.tried.insert(module.key(it))).cloned());
    for share in fresh.chunks(fresh.len().div_ceil(idle - guesses.threads).max(1)) {
        let (module, share, target) = (Arc::clone(module), share.to_vec(), target.clone());
        let work = move || {
            // A failure is reported if the program asks for that kernel.
            let compile = || share.iter().for_each(|it| compile_quietly(&module, it, &target, options, variant));
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(compile));
            lock(&state().ahead.0).threads -= 1;
        };
        let builder = std::thread::Builder::new().name("cuhip-ahead".into()).stack_size(STACK_BYTES);
        guesses.threads += usize::from(cuhip_host::with_signals_blocked(|| builder.spawn(work)).is_ok());
    }
}

/// The cores that nothing runs on at this moment. The caller counts as running, and its compile will take its place.
fn idle_cores() -> usize {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let running = load.split([' ', '/']).nth(3).and_then(|count| count.parse().ok());
    cores().saturating_sub(running.unwrap_or(1).max(1))
}

fn likely_after<'m>(module: &'m Module, kernel: &Kernel) -> Vec<&'m Kernel> {
    let is_large = |it: &&Kernel| module.text_bytes(it) >= FEWEST_BYTES && it.name != kernel.name;
    let large = Vec::from_iter(module.kernels().iter().filter(is_large));
    if large.len() <= MOST_GUESSES {
        return large;
    }
    // The steps of one algorithm are different templates with the same arguments.
    let Some((own_name, own_arguments)) = template(&kernel.name) else { return Vec::new() };
    let is_step = |it: &&Kernel| {
        template(&it.name).is_some_and(|(name, arguments)| name != own_name && arguments == own_arguments)
    };
    let steps = Vec::from_iter(large.into_iter().filter(is_step));
    if steps.len() <= MOST_GUESSES { steps } else { Vec::new() }
}

/// The name of a C++ function template and its arguments, as they are mangled.
fn template(symbol: &str) -> Option<(&str, &str)> {
    let mut rest = symbol.strip_prefix("_Z")?.trim_start_matches('N');
    while !rest.starts_with('I') {
        let digits = rest.find(|it: char| !it.is_ascii_digit())?;
        rest = rest.get(digits.checked_add(rest[..digits].parse().ok()?)?..)?;
    }
    // A kernel returns `void`, which follows the arguments.
    Some((&symbol[..symbol.len() - rest.len()], rest.split_once("Ev")?.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guesses(kernels: &[(&str, usize)]) -> Vec<String> {
        let kernel =
            |(name, lines): &(&str, usize)| format!(".entry {name}() {{\n{}}}\n", "membar.gl;\n".repeat(*lines));
        let text = ".version 8.0\n.target sm_80\n.address_size 64\n".to_owned()
            + &kernels.iter().map(kernel).collect::<String>();
        let module = Module::load("k", text).unwrap();
        likely_after(&module, &module.kernels()[0]).iter().map(|it| it.name.to_string()).collect()
    }

    #[test]
    fn few_large_kernels_are_all_likely_and_among_many_only_those_with_the_same_arguments() {
        assert_eq!(guesses(&[("a", 1), ("b", 4000), ("c", 1)]), ["b"]);
        let names = [
            "_Z4scanILi1EfEvPf",
            "_Z4scanILi2EfEvPf",
            "_ZN3lib4sortILi1EfEEvPi",
            "_Z3fixILi1EfEvPi",
            "_Z3fixILi2EfEvPi",
            "plain",
        ];
        assert_eq!(guesses(&names.map(|name| (name, 4000))), ["_Z3fixILi1EfEvPi"]);
    }

    #[test]
    fn mangled_names_never_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["N", "I", "Ev", "3", "0", "18446744073709551615", "abc", "é"];
        let names =
            (0..10_000).map(|_| "_Z".to_owned() + &(0..6).map(|_| pieces[random.usize(..8)]).collect::<String>());
        assert!(names.filter(|name| template(name).is_some_and(|(start, _)| name.starts_with(start))).count() > 0);
    }
}
