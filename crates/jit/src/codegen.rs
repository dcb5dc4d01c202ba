//! The IR of a PTX kernel to machine code: optimised, or if that takes too long, by a cheaper way.

use std::time::Duration;

use cuhip_rocm::comgr::{Action, Kind, Language};

use crate::worker::{self, Input, Job, Step};
use crate::{Error, Options, Output, Target, lost_condition};

const VERSION: &str = "-mcode-object-version=5";

/// Takes IR text through `actions`, of which the first generates code for any `xnack` and `sramecc` setting.
///
/// Also gives the time limit, if the optimiser ran into it.
pub(crate) fn generate(
    subject: &str,
    ir: &str,
    actions: &[Action],
    target: &Target,
    options: Options,
    run: impl Fn(&Job) -> Result<Output, Error>,
) -> Result<(Output, Option<Duration>), Error> {
    // comgr 2 skips the verifier unless asked, and then turns a mistake in our IR into wrong code.
    let verify = (worker::llvm_version()? >= 18).then_some("-fverify-intermediate-code");
    let job = |before: Option<Step>, level: &str| {
        let code = Step::new(actions[0], &Vec::from_iter([level, VERSION].into_iter().chain(verify)));
        let steps = before.into_iter().chain([code]).chain(actions[1..].iter().map(|&action| Step::new(action, &[])));
        Job::new(&target.without_features(), vec![Input::unnamed(Kind::Bitcode, 0, ir)], steps.collect())
    };
    match lost_condition::avoided(job(None, options.level()), target, &run) {
        Err(error) if error.is_timeout => {}
        result => return Ok((result?, None)),
    }
    let limit = worker::time_limit();
    log::warn!(
        "optimising {subject} takes more than {} s, so it is compiled in a cheaper way and will run slowly. \
         Set CUHIP_COMPILE_TIMEOUT to allow it longer",
        limit.as_secs_f64()
    );
    // The time goes into the code generator, whose passes at -O0 are linear. Our variables must still leave the stack.
    let tidy = Step::new(Action::SourceToBitcode, &["-O1", "-nogpulib", VERSION]).in_language(Language::LlvmIr);
    Ok((run(&job(Some(tidy), "-O0"))?, Some(limit)))
}
