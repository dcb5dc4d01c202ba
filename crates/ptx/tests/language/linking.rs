//! Joining modules.

use cuhip_ptx::{LinkInput, Module, link};

use crate::PREAMBLE;

fn linked(parts: &[&str]) -> Result<Module, String> {
    let inputs = Vec::from_iter(parts.iter().map(|part| LinkInput::load("part", format!("{PREAMBLE}{part}")).unwrap()));
    Ok(Module::load("linked", link(&inputs, None).map_err(|error| error.cause)?).unwrap())
}

#[test]
fn private_names_stay_apart_even_if_they_are_opcodes() {
    let part = |value, kernel| {
        format!(
            ".global .u32 min = {value}; .visible .entry {kernel}() {{ .reg .b32 r; ld.global.u32 r, [min]; min.u32 r, r, 1; }}"
        )
    };
    let module = linked(&[&part(1, "a"), &part(2, "b")]).unwrap();
    assert_eq!(Vec::from_iter(module.variables().iter().map(|variable| variable.initial[0])), [1, 2]);
}

#[test]
fn a_strong_definition_beats_weak_ones_but_not_another_strong_one() {
    let [weak, strong] = [
        ".weak .global .u32 x = 1; .weak .func f() { ret; }",
        ".visible .global .u32 x = 2; .visible .func f() { ret; }",
    ];
    assert_eq!(linked(&[weak, strong, weak]).unwrap().variables()[0].initial[0], 2);
    assert_eq!(linked(&[strong, strong]).unwrap_err(), "another module defines `x` too");
    assert_eq!(
        linked(&[strong, ".extern .global .u64 x;"]).unwrap_err(),
        "`x` does not match its definition in another module"
    );
}
