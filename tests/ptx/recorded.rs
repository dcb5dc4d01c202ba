//! Compares results with those of NVIDIA's driver and hardware, of which `recorded.txt` has a digest each.
//!
//! With `CUHIP_TEST_RECORD` set to a folder, the tests write there instead: the digests, and the results in full.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use md5::{Digest, Md5};

static RECORDED: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    include_str!("recorded.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
        .collect()
});

fn digest(text: &str) -> String {
    Md5::digest(text)[..5].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn is_valid(case: &str) -> bool {
    RECORDED.get(&*digest(case)) != Some(&"invalid")
}

pub fn is_recording() -> bool {
    std::env::var_os("CUHIP_TEST_RECORD").is_some()
}

/// Collects the cases that differ, and fails when it is dropped.
#[derive(Default)]
pub struct Comparison {
    wrong: Vec<String>,
    count: usize,
}

impl Comparison {
    pub fn fail(&mut self, problem: String) {
        self.wrong.push(problem);
    }

    /// `result` is `None` if the driver refused the case as invalid.
    pub fn check(&mut self, case: &str, result: Option<&[u32]>) {
        let (key, text) = (digest(case), result.map(|words| format!("{words:x?}")));
        let found = text.as_deref().map_or("invalid".into(), digest);
        self.count += 1;
        if let Some(folder) = std::env::var_os("CUHIP_TEST_RECORD") {
            for (name, line) in [
                ("recorded.txt", format!("{key} {found}\n")),
                ("results.txt", format!("{case}\t{}\n", text.unwrap_or(found))),
            ] {
                File::options()
                    .append(true)
                    .create(true)
                    .open(Path::new(&folder).join(name))
                    .unwrap()
                    .write_all(line.as_bytes())
                    .unwrap();
            }
        } else if RECORDED.get(&*key) != Some(&&*found) {
            self.wrong
                .push(format!("{case}: {found}, but NVIDIA's is {}", RECORDED.get(&*key).unwrap_or(&"not recorded")));
        }
    }
}

impl Drop for Comparison {
    fn drop(&mut self) {
        let is_right = self.count != 0 && self.wrong.is_empty();
        assert!(
            is_right || std::thread::panicking(),
            "{} of {} differ:\n{}",
            self.wrong.len(),
            self.count,
            self.wrong.join("\n")
        );
    }
}
