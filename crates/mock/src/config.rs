//! The mock's environment variables.

use std::fs::File;
use std::sync::LazyLock;

use cuhip_emulator::{Arch, Settings};

use crate::agent::COMPUTE_UNITS;

/// Agents are kept in 64-bit sets, and the CPU is one of them.
const MAX_GPUS: usize = 63;

const EMULATOR: Settings = Settings {
    compute_units: COMPUTE_UNITS,
    threads: 1,
    seed: 0,
    counts_conflicts: false,
    has_inexact_wmma: false,
    is_checked: false,
};

/// One emulated GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub arch: Arch,
    /// Whether it presents itself as part of the processor.
    pub integrated: bool,
}

/// What differs between real machines, beside their GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// Whether the kernel driver offers shared virtual memory, which HIP then uses as managed memory.
    pub has_svm: bool,
    /// Whether the host can reach all device memory.
    pub has_large_bar: bool,
    /// Whether PCIe carries atomics.
    pub has_atomics: bool,
    /// Whether a running kernel sees what copy engines write to device memory.
    pub has_coherent_copies: bool,
}

impl Machine {
    const USUAL: Self = Self { has_svm: true, has_large_bar: false, has_atomics: true, has_coherent_copies: true };
}

pub struct Config {
    pub gpus: Vec<Gpu>,
    pub machine: Machine,
    pub emulator: Settings,
    /// Refuse code that holds an unknown instruction, even on a path that is never taken.
    pub strict: bool,
    /// Receives one line of instruction counts for each dispatch.
    pub counts: Option<File>,
    /// Receives one line for each finding of the checker, which it turns on.
    pub findings: Option<File>,
}

/// The settings, or what is wrong with them. They are read once.
pub fn load() -> Result<&'static Config, &'static str> {
    static CONFIG: LazyLock<Result<Config, String>> = LazyLock::new(read);
    CONFIG.as_ref().map_err(String::as_str)
}

/// The settings. With bad ones `hsa_init` fails, and there is no GPU.
pub fn get() -> &'static Config {
    static NOTHING: Config = Config {
        gpus: Vec::new(),
        machine: Machine::USUAL,
        emulator: EMULATOR,
        strict: false,
        counts: None,
        findings: None,
    };
    load().unwrap_or(&NOTHING)
}

fn read() -> Result<Config, String> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let devices = variable("CUHIP_MOCK_DEVICES").unwrap_or_else(|| Arch::Gfx1100.name().into());
    let log = |name| {
        let open = |path| {
            let file = File::options().create(true).append(true).open(&path);
            file.map_err(|error| format!("cannot open {path:?}, which {name} names: {error}"))
        };
        variable(name).map(open).transpose()
    };
    let findings = log("CUHIP_MOCK_FINDINGS")?;
    let number = |name| {
        let parse = |text: std::ffi::OsString| {
            text.to_string_lossy()
                .trim()
                .parse::<u64>()
                .map_err(|_| format!("{name} is {text:?}, which is not a whole number"))
        };
        variable(name).map(parse).transpose()
    };
    // With SVM, HIP maps managed memory by itself: side by side, and with no word when it is freed.
    let usual = Machine { has_svm: findings.is_none(), ..Machine::USUAL };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    Ok(Config {
        emulator: Settings {
            threads: number("CUHIP_MOCK_THREADS")?.map_or_else(cores, |threads| threads as usize),
            seed: number("CUHIP_MOCK_SEED")?.unwrap_or(0),
            counts_conflicts: variable("CUHIP_MOCK_COUNTS").is_some(),
            has_inexact_wmma: variable("CUHIP_MOCK_INEXACT_WMMA").is_some_and(|value| value != "0"),
            is_checked: findings.is_some(),
            ..EMULATOR
        },
        gpus: parse_devices(&devices.to_string_lossy())?,
        machine: parse_machine(usual, &variable("CUHIP_MOCK_MACHINE").unwrap_or_default().to_string_lossy())?,
        strict: variable("CUHIP_MOCK_STRICT").is_some_and(|value| value != "0"),
        counts: log("CUHIP_MOCK_COUNTS")?,
        findings,
    })
}

fn parse_devices(list: &str) -> Result<Vec<Gpu>, String> {
    let parse = |entry: &str| {
        let (name, integrated) = entry.strip_suffix(":integrated").map_or((entry, false), |name| (name, true));
        let arch = Arch::ALL.into_iter().find(|arch| arch.name() == name).ok_or_else(|| {
            format!("CUHIP_MOCK_DEVICES names {entry:?}; the choices are {}", Arch::ALL.map(Arch::name).join(", "))
        })?;
        Ok(Gpu { arch, integrated })
    };
    let gpus = list.split(',').map(str::trim).map(parse).collect::<Result<Vec<_>, String>>()?;
    if gpus.len() > MAX_GPUS {
        return Err(format!("CUHIP_MOCK_DEVICES names {} devices; the most is {MAX_GPUS}", gpus.len()));
    }
    Ok(gpus)
}

fn parse_machine(mut machine: Machine, list: &str) -> Result<Machine, String> {
    for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
        let feature = match word.strip_prefix("no-").unwrap_or(word) {
            "svm" => &mut machine.has_svm,
            "large-bar" => &mut machine.has_large_bar,
            "atomics" => &mut machine.has_atomics,
            "coherent-copies" => &mut machine.has_coherent_copies,
            _ => {
                return Err(format!(
                    "CUHIP_MOCK_MACHINE names {word:?}; the choices are no-svm, large-bar, no-atomics, no-coherent-copies"
                ));
            }
        };
        *feature = !word.starts_with("no-");
    }
    Ok(machine)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_may_be_of_mixed_kinds() {
        let expected = [Gpu { arch: Arch::Gfx1100, integrated: true }, Gpu { arch: Arch::Gfx942, integrated: false }];
        assert_eq!(parse_devices("gfx1100:integrated, gfx942").unwrap(), expected);
    }

    #[test]
    fn a_machine_gains_and_loses_features() {
        let expected = Machine { has_large_bar: true, has_atomics: false, ..Machine::USUAL };
        assert_eq!(parse_machine(Machine::USUAL, "large-bar, no-atomics"), Ok(expected));
        assert!(parse_machine(Machine::USUAL, "xnack").unwrap_err().contains("\"xnack\"; the choices are"));
    }

    #[test]
    fn a_bad_list_is_explained() {
        assert!(parse_devices("gfx1100,sm_86").unwrap_err().contains("\"sm_86\"; the choices are gfx1100, gfx942"));
        assert!(parse_devices(&["gfx942"; 64].join(",")).unwrap_err().contains("the most is 63"));
    }
}
