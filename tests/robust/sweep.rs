//! Every function with bad arguments and in bad states. `sweep/run.py` has the details.

use cuhip_testkit::*;

#[test]
fn bad_calls_are_survived_and_agree_with_what_is_recorded() {
    Finished::run(program("python3").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/robust/sweep/run.py")));
}
