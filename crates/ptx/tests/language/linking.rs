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

#[test]
fn a_function_is_missed_only_if_a_kernel_or_a_variable_leads_to_it() {
    let library = ".extern .func absent(); .visible .func f() { call absent; } .visible .func g() { ret; }";
    let user = |name| format!(".extern .func f(); .extern .func g(); .visible .entry k() {{ call {name}; }}");
    assert_eq!(linked(&[&user("g"), library]).unwrap().kernels().len(), 1);
    for user in [user("f"), ".extern .func f(); .global .u64 table = f;".into()] {
        assert_eq!(linked(&[&user, library]).unwrap_err(), "`absent` is not defined in any module");
    }
    let other = ".visible .func f(.param .b32 x) { ret; } .visible .func g() { ret; }";
    assert!(linked(&[&user("g"), other]).is_ok());
    assert_eq!(linked(&[&user("f"), other]).unwrap_err(), "`f` does not match its definition in another module");
}

#[test]
fn a_launch_from_the_device_links_and_is_refused_by_name() {
    let module = linked(&[".extern .func cnpLaunchDevice(); .visible .entry k() { call cnpLaunchDevice; }"]).unwrap();
    let error = module.lower(&module.kernels()[0], crate::TARGETS[0]).unwrap_err();
    assert!(error.cause.contains("`cnpLaunchDevice` is part of CUDA's device-side runtime"), "{error}");
}

#[test]
fn limits_hold_for_all_modules_together() {
    let tile = ".shared .b8 tile[30000]; st.shared.u8 [tile], 1;";
    let kernel = |call| format!(".extern .func f(); .visible .entry k() {{ {tile} {call} }}");
    let function = format!(".visible .func f() {{ {tile} }}");
    assert!(linked(&[&kernel(""), &function]).is_ok());
    assert!(linked(&[&kernel("call f;"), &function]).unwrap_err().contains("`k` take 60000 bytes"));
    assert!(linked(&[".const .b8 a[40000];"; 2]).unwrap_err().contains("limit of 65536"));
}

#[test]
fn an_early_target_keeps_its_rules_beside_a_later_one() {
    let early = ".version 6.0 .target sm_30 .address_size 64 .entry k() { .reg .b32 r; shfl.up.b32 r, r, 1, 0; }";
    let inputs = [early, PREAMBLE].map(|text| LinkInput::load("part", text).unwrap());
    let module = Module::load("linked", link(&inputs, None).unwrap()).unwrap();
    assert!(module.sm() == 86 && module.lower(&module.kernels()[0], crate::TARGETS[0]).is_ok());
}
