//! The IR of a PTX kernel to machine code, by a cheaper pipeline if the usual one runs long.

use cuhip_rocm::comgr::{Action, Kind};

use crate::worker::{self, Input, Job, Step};
use crate::{Error, Options, Output, Target, lost_condition};

/// The usual pipeline may take one part in this many of the time limit.
const PATIENCE: u32 = 5;

/// LLVM looks through 200 blocks for an earlier load of the same address. PTX's own compiler has done that, and in a
/// kernel with many branches it takes up to half of the time.
const SHORT_SEARCH: [&str; 2] = ["-mllvm", "-memdep-block-number-limit=16"];

/// Leaves out the passes whose time grows fastest. LLVM's code at `-O0` has known faults, so this still optimises.
const CHEAP: [&str; 9] = [
    "-O1",
    "-fno-slp-vectorize",
    "-fno-unroll-loops",
    "-mllvm",
    "-enable-misched=0",
    "-mllvm",
    "-enable-post-misched=0",
    "-mllvm",
    "-disable-machine-licm",
];

/// Takes IR text through `actions`, of which the first generates code for any `xnack` and `sramecc` setting.
pub(crate) fn generate(
    subject: &str,
    ir: &str,
    actions: &[Action],
    target: &Target,
    options: Options,
) -> Result<Output, Error> {
    let guards: &[&str] = match worker::llvm_version()? {
        // In a constant vector that holds a shared variable's address several times, only one element gets the right one.
        ..18 => &["-fno-vectorize", "-fno-slp-vectorize"],
        // comgr 2 skips the verifier unless asked, and then turns a mistake in our IR into wrong code.
        _ => &["-fverify-intermediate-code"],
    };
    let run = |pipeline: &[&str], limit| {
        let options = [pipeline, &SHORT_SEARCH, &["-mcode-object-version=5"], guards].concat();
        let later = actions[1..].iter().map(|&action| Step::new(action, &[]));
        let steps = [Step::new(actions[0], &options)].into_iter().chain(later).collect();
        let job = Job::new(&target.without_features(), vec![Input::unnamed(Kind::Bitcode, 0, ir)], steps);
        lost_condition::avoided(Job { limit, ..job }, target, |job| job.run(subject))
    };
    let patience = worker::time_limit() / PATIENCE;
    match run(&[options.level()], Some(patience)) {
        Err(error) if error.is_timeout => {
            log::warn!(
                "optimising {subject} takes more than {} s, so it gets a cheaper pipeline and may run slowly. \
                 Raise CUHIP_COMPILE_TIMEOUT to allow it longer",
                patience.as_secs_f64()
            );
            run(&CHEAP, None)
        }
        result => result,
    }
}
