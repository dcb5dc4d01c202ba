//! The sets in `../shared` that are whole programs: the runtime's probes, what nvcc builds, and past faults.

use anyhow::Result;

use super::{ARCHES, Session, python, suite};
use crate::workspace;

/// Each suite's name, its folder, the mock devices of a whole run, and the arguments of its runner.
const SETS: [(&str, &str, &[&str], &[&str]); 4] = [
    ("oracle/runtime", "oracle/runtime", &[ARCHES[0]], &["-j2"]),
    ("oracle/runtime-12", "oracle/runtime", &[ARCHES[1]], &["-j2", "--cuda12"]),
    ("programs", "programs", &ARCHES, &["-j2"]),
    // A case that needs another device starts it.
    ("faults", "faults", &[ARCHES[0]], &["--timeout=120"]),
];

pub fn run(session: &mut Session) -> Result<()> {
    let (options, shared) = (session.options, workspace::root().with_file_name("shared"));
    for (name, folder, usual, arguments) in SETS.into_iter().filter(|(name, ..)| options.wants(name)) {
        let (runner, requirements) = (shared.join(folder).join("run.py"), shared.join(folder).join("requirements.txt"));
        if !runner.is_file() {
            session.tally.lines.push(format!("{name} was not run, since there is no ../shared/{folder}"));
            continue;
        }
        let interpreter = if requirements.exists() { python::environment(&requirements)? } else { "python3".into() };
        for arch in options.arches(usual) {
            session.record(name, arch, |session| {
                let mut command = session.on_device(arch, 1, &interpreter);
                command.env("CUHIP", session.tree.cuhip().get_program()).arg("-u").arg(&runner);
                suite::run(command.args(arguments).args(&options.arguments))
            })?;
        }
    }
    Ok(())
}
