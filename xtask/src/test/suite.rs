//! Runs one test program, and reads from its output what passed.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};

/// The time limit of each test. A program prints a line whenever one ends, so this much silence means that one hangs.
const TEST_LIMIT: Duration = Duration::from_secs(10 * 60);

/// What the test kit's `only_if!` prints.
const SKIP_MARK: &str = "(cannot run here:";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
    /// One name may stand for several failed cases.
    pub failures: BTreeSet<String>,
    /// The tests that found that they cannot run here. Rust's harness counts them as passed.
    unable: usize,
    /// The tests that Rust's harness has called slow, and that have not ended.
    slow: BTreeSet<String>,
    /// Whether it printed its totals.
    pub finished: bool,
}

impl Outcome {
    /// For cases that are run one by one, and counted with `add`.
    pub fn of_single_cases() -> Self {
        Self { finished: true, ..Self::default() }
    }

    pub fn add(&mut self, name: String, is_right: bool) {
        if is_right {
            self.passed += 1;
        } else {
            println!("FAIL {name}");
            self.failed += 1;
            self.failures.insert(name);
        }
    }

    /// Understands Rust's test harness, and programs that print `FAIL NAME` and end with `N passed, N failed`.
    fn read_line(&mut self, line: &str) {
        let words: Vec<&str> = line.split(' ').map(|word| word.trim_end_matches([',', ';', ':'])).collect();
        if let ["test", name, "...", ..] = words[..] {
            self.slow.remove(name);
        }
        self.unable += usize::from(line.contains(SKIP_MARK));
        match words[..] {
            ["test", name, "has", "been", "running", ..] => _ = self.slow.insert(name.into()),
            ["FAIL", name, ..] | ["test", name, .., "FAILED"] => _ = self.failures.insert(name.into()),
            [passed, "passed", failed, "failed"] => self.add_totals([passed, failed, "0"]),
            ["test", "result", _, passed, "passed", failed, "failed", ignored, "ignored", ..] => {
                self.add_totals([passed, failed, ignored]);
            }
            _ => {}
        }
    }

    /// The last totals count, since a failure's report may quote those of a child process.
    fn add_totals(&mut self, totals: [&str; 3]) {
        if let [Ok(passed), Ok(failed), Ok(ignored)] = totals.map(str::parse::<usize>) {
            (self.passed, self.failed, self.ignored, self.finished) =
                (passed.saturating_sub(self.unable), failed, ignored + self.unable, true);
        }
    }
}

pub fn run(command: &mut Command) -> Result<Outcome> {
    run_within(command, TEST_LIMIT)
}

fn run_within(command: &mut Command, limit: Duration) -> Result<Outcome> {
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let output = BufReader::new(child.stdout.take().context("the program has no output")?);
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || output.split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line)));

    let mut outcome = Outcome::default();
    loop {
        match lines.recv_timeout(limit) {
            Ok(line) => {
                let line = String::from_utf8_lossy(&line);
                println!("{line}");
                outcome.read_line(&line);
            }
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                println!("Stopped, since no test ended within {limit:?}");
                outcome.failures.append(&mut outcome.slow);
                child.kill()?;
                break;
            }
        }
    }
    let status = child.wait()?;
    // A crash at exit comes after the totals.
    outcome.finished &= status.code().is_some() && status.success() == (outcome.failed == 0);
    Ok(outcome)
}

/// The sums over all suites.
#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    pub skipped: usize,
    pub problems: Vec<String>,
    /// One for each suite, for the summary.
    pub lines: Vec<String>,
}

impl Tally {
    /// `complete` says that no filter was used, so every known failure should have been seen.
    pub fn add(&mut self, label: &str, outcome: &Outcome, known: &BTreeSet<String>, complete: bool) {
        let mut problems: Vec<String> =
            outcome.failures.difference(known).map(|name| format!("{name} failed")).collect();
        if !outcome.finished {
            problems.push("it crashed or hung".into());
        } else if outcome.failed != 0 && outcome.failures.is_empty() {
            problems.push("it failed without naming a case".into());
        } else if complete {
            let stale = known.difference(&outcome.failures);
            problems.extend(stale.map(|name| format!("{name} no longer fails: take it off the known failures")));
        }
        self.passed += outcome.passed;
        self.skipped += outcome.ignored + if problems.is_empty() { outcome.failed } else { 0 };
        self.problems.extend(problems.into_iter().map(|problem| format!("{label}: {problem}")));
    }

    /// Counts a check that is not a test program.
    pub fn add_check(&mut self, label: &str, result: Result<()>) {
        let (passed, failed) = (u8::from(result.is_ok()), u8::from(result.is_err()));
        self.lines.push(format!("{passed:6} ok {failed:4} not          {label}"));
        match result {
            Ok(()) => self.passed += 1,
            Err(error) => self.problems.push(format!("{label}: {error:#}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(script: &str, known: &[&str]) -> Vec<String> {
        let outcome = run(Command::new("sh").args(["-c", script])).unwrap();
        let mut tally = Tally::default();
        tally.add("set", &outcome, &known.iter().map(|&name| name.into()).collect(), true);
        tally.problems
    }

    #[test]
    fn both_kinds_of_output_are_read() {
        for lines in [
            ["test a::b ... FAILED", "test result: FAILED. 3 passed; 1 failed; 0 ignored; 0 measured"],
            ["FAIL a::b: wrong", "3 passed, 1 failed"],
        ] {
            let mut outcome = Outcome::default();
            lines.iter().for_each(|line| outcome.read_line(line));
            let failures = ["a::b".into()].into();
            assert_eq!(outcome, Outcome { passed: 3, failed: 1, failures, finished: true, ..Outcome::default() });
        }
    }

    #[test]
    fn only_the_listed_cases_may_fail_and_they_must() {
        let script = "echo FAIL a; echo 0 passed, 1 failed; exit 1";
        assert!(problems(script, &["a"]).is_empty());
        assert_eq!(
            problems(script, &["b"]),
            ["set: a failed", "set: b no longer fails: take it off the known failures"]
        );
    }

    #[test]
    fn a_test_that_cannot_run_is_not_counted_as_passed() {
        let mut outcome = Outcome::default();
        outcome.read_line("a::b (cannot run here: it needs the mock)");
        outcome.read_line("test result: ok. 3 passed; 0 failed; 1 ignored; 0 measured");
        assert_eq!((outcome.passed, outcome.ignored), (2, 2));
    }

    #[test]
    fn a_test_that_hangs_is_stopped_and_named() {
        let slow = |name| format!("echo test {name} has been running for over 60 seconds");
        let script = format!("{}; {}; echo test a ... ok; exec sleep 600", slow("a"), slow("b"));
        let outcome = run_within(Command::new("sh").args(["-c", &script]), Duration::from_secs(3)).unwrap();
        assert_eq!((outcome.failures, outcome.finished), (["b".into()].into(), false));
    }

    #[test]
    fn a_bad_end_is_a_failure() {
        assert_eq!(problems("true", &[]), ["set: it crashed or hung"]);
        assert_eq!(problems("echo 0 passed, 0 failed; exit 3", &[]), ["set: it crashed or hung"]);
    }
}
