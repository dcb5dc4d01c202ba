//! Which of the user's files a compile has read, by the compiler's own account.

use std::ffi::OsString;
use std::fs;
use std::hash::Hash;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

const TARGET: &str = "code";

/// What a job has read besides its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Read {
    Nothing,
    /// A hash of the files' names and contents.
    Files(u128),
    Unknown,
}

/// The options that make clang write the list of files, in Make's syntax. Its driver may drop `-MD` for a GPU.
pub fn options(list: &Path) -> Vec<String> {
    let options = ["-dependency-file", &list.to_string_lossy(), "-MT", TARGET, "-sys-header-deps"];
    options.into_iter().flat_map(|option| ["-Xclang", option]).map(String::from).collect()
}

/// Reads and removes the list. The job's own inputs lie below `scratch`.
pub fn take(list: &Path, scratch: &Path) -> Read {
    let paths = fs::read(list).ok().and_then(|text| parse(&text));
    let (Some(mut paths), Ok(())) = (paths, fs::remove_file(list)) else { return Read::Unknown };
    paths.retain(|path| !path.starts_with(scratch) || path.components().any(|part| part == Component::ParentDir));
    let mut hasher = Xxh3::new();
    for path in &paths {
        // A pipe or a device would not give the same bytes again.
        let Some(Ok(bytes)) = path.is_file().then(|| fs::read(path)) else { return Read::Unknown };
        (path, bytes).hash(&mut hasher);
    }
    if paths.is_empty() { Read::Nothing } else { Read::Files(hasher.digest128()) }
}

fn parse(list: &[u8]) -> Option<Vec<PathBuf>> {
    let mut rest = list.strip_prefix(TARGET.as_bytes())?.strip_prefix(b":")?;
    let mut words = vec![Vec::new()];
    loop {
        rest = match rest {
            [] => break,
            [b'\\', b'\n', rest @ ..] | [b' ' | b'\n', rest @ ..] => {
                words.push(Vec::new());
                rest
            }
            [b'\\', byte @ (b' ' | b'#'), rest @ ..] | [b'$', byte @ b'$', rest @ ..] | [byte, rest @ ..] => {
                words.last_mut()?.push(*byte);
                rest
            }
        };
    }
    Some(words.into_iter().filter(|word| !word.is_empty()).map(|word| OsString::from_vec(word).into()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_names_are_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let mut name = || {
                (0..random.usize(1..9))
                    .filter_map(|_| random.choice("a/ #$:\u{e9}".chars().collect::<Vec<_>>()))
                    .collect()
            };
            let names: [String; 3] = [name(), name(), name()];
            let [a, b, c] = names.clone().map(|name| name.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$"));
            assert_eq!(parse(format!("code: {a} {b} \\\n  {c}\n").as_bytes()), Some(names.map(PathBuf::from).into()));
        }
    }
}
