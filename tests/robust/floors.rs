//! The modules of `src/` use only those below them, in the order that `src/lib.rs` lists, and few use `unsafe`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        entries(path).iter().flat_map(|entry| rust_files(entry)).collect()
    } else {
        path.extension().filter(|&extension| extension == "rs").map(|_| path.to_owned()).into_iter().collect()
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_str().unwrap().to_owned()
}

/// The floor of each module, from the numbered list.
fn floors() -> HashMap<String, u32> {
    let text = fs::read_to_string(source().join("lib.rs")).unwrap();
    let items = text.lines().filter_map(|line| {
        let (number, names) = line.strip_prefix("//! ")?.split_once(". ")?;
        Some((number.parse().ok()?, names))
    });
    items.flat_map(|(floor, names)| names.split('`').skip(1).step_by(2).map(move |name| (name.into(), floor))).collect()
}

/// The first word of each path that follows `root`, also within braces.
fn modules_named<'text>(text: &'text str, root: &str) -> Vec<&'text str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut paths = Vec::new();
    for rest in text.split(root).skip(1) {
        let Some(list) = rest.strip_prefix('{') else {
            paths.push(rest);
            continue;
        };
        paths.push(list);
        let mut depth = 1;
        for (at, letter) in list.char_indices() {
            match letter {
                '{' => depth += 1,
                '}' if depth == 1 => break,
                '}' => depth -= 1,
                ',' if depth == 1 => paths.push(&list[at + 1..]),
                _ => {}
            }
        }
    }
    let words = |path: &'text str| path.trim_start().split(move |letter| !is_word(letter));
    let is_table = |path: &&'text str| {
        words(path).filter(|word| !word.is_empty()).nth(1).is_some_and(|word| word.ends_with("_MAP"))
    };
    paths.into_iter().filter(|path| !is_table(path)).filter_map(|path| words(path).next()).collect()
}

#[test]
fn every_form_of_path_is_seen() {
    let text =
        "use crate::{a::{self, x}, b,\n c::y};\n crate::d::f(); use crate::generated::X_MAP; crate::generated::f()";
    assert_eq!(modules_named(text, "crate::"), ["a", "b", "c", "d", "generated"]);
}

#[test]
fn no_module_uses_one_above_or_beside_it() {
    let (floors, mut wrong) = (floors(), Vec::new());
    let top = floors["generated"];
    for module in entries(&source()).into_iter().filter(|path| stem(path) != "lib") {
        let name = stem(&module);
        let floor = *floors.get(&name).unwrap_or_else(|| panic!("src/lib.rs gives {name} no floor"));
        for file in rust_files(&module) {
            let text = fs::read_to_string(&file).unwrap();
            let depth = file.strip_prefix(source()).unwrap().iter().count() - usize::from(stem(&file) == "mod");
            for used in [modules_named(&text, "crate::"), modules_named(&text, &"super::".repeat(depth))].concat() {
                // Any other name is one of the base's. The base's floor and the table's are each one piece.
                let is_lower = |&other: &u32| other < floor || other == floor && (floor == 1 || floor == top);
                if used != name && !floors.get(used).is_none_or(is_lower) {
                    wrong.push(format!("{} uses {used}", file.display()));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn fewer_than_a_quarter_of_the_files_opt_in_to_unsafe() {
    let files = rust_files(&source());
    let by_hand: Vec<_> = files.iter().filter(|file| !file.starts_with(source().join("generated"))).collect();
    let mut opted_in = Vec::new();
    for &file in &by_hand {
        let text = fs::read_to_string(file).unwrap();
        let code = || text.lines().map(|line| line.split("//").next().unwrap().trim());
        let is_opt_in = |line: &str| line.starts_with("#![expect(unsafe_code, reason = \"");
        let is_denial = |line: &str| line.ends_with("[deny(unsafe_code)]");
        if code().any(is_opt_in) {
            opted_in.push(file);
        } else {
            // The compiler would let this pass below a module that has opted in.
            let found = code().find(|line| line.contains("unsafe") && !is_denial(line));
            assert_eq!(found, None, "{} has not opted in at its top", file.display());
        }
    }
    assert!(fs::read_to_string(source().join("lib.rs")).unwrap().contains("\n#![deny(unsafe_code)]\n"));
    assert!(4 * opted_in.len() < by_hand.len(), "{} of {} files: {opted_in:#?}", opted_in.len(), by_hand.len());
}
