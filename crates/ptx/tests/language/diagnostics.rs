//! The text of errors and warnings.

use cuhip_ptx::{Kind, Module};

use crate::{PREAMBLE, TARGETS, kernel};

fn error(text: &str) -> String {
    Module::load("a.ptx", text).unwrap_err().to_string()
}

#[test]
fn an_error_shows_its_place_kernel_line_and_cause() {
    let expected = "a.ptx:7:23: error: in `k`: `add.s32`: expected a register for .s32, but this one is .b64\n    \
                    add.s32 %r1, %r2, %rd1;\n                      ^";
    assert_eq!(error(&kernel("add.s32 %r1, %r2, %rd1;")), expected);
}

#[test]
fn each_kind_of_mistake_has_its_own_cause() {
    let cases = [
        ("frobnicate %r1;", "`frobnicate`: there is no such instruction"),
        ("add.s32.odd %r1, %r2, 1;", "`.odd` is not valid here"),
        ("add.s32 %r1, %r2;", "too few operands"),
        ("add %r1, %r2, 1;", "needs a type"),
        ("mov.u32 %r9, 1;", "%r9"),
        ("bra nowhere;", "nowhere"),
        ("mov.u32 %r1, 1 /* open", "this comment never ends"),
        ("st.param.u32 [p], 1;", "this memory cannot be written"),
        ("elect.sync %r1|%p1, -1;", "needs `.target sm_90` or higher"),
    ];
    for (body, cause) in cases {
        let message = error(&kernel(body));
        assert!(message.starts_with("a.ptx:7:") && message.lines().next().unwrap().contains(cause), "{message}");
    }
    assert_eq!(Module::load("", ".version 99.0\n.target sm_86").unwrap_err().kind, Kind::TooNew);
}

#[test]
fn text_past_a_limit_is_refused_by_that_limit() {
    let deep = |open: &str, close: &str| open.repeat(100_000) + "1" + &close.repeat(100_000);
    for body in
        ["{".repeat(100_000), format!("mov.u32 %r1, {};", deep("(", ")")), format!("add{} %r1;", ".sat".repeat(100))]
    {
        assert!(error(&kernel(&body)).contains("limit"), "{}", &body[..20]);
    }
    assert!(error(&format!("{PREAMBLE}.global .b8 huge[0x7fffffffffffffff];")).contains("limit"));
}

#[test]
fn what_we_lack_fails_only_when_its_kernel_is_lowered() {
    let module = Module::load("a.ptx", kernel("mov.u32 %r1, %pm0;")).unwrap();
    let error = module.lower(&module.kernels()[0], TARGETS[0]).unwrap_err();
    assert_eq!(
        (error.kind, error.line, &*error.cause),
        (Kind::Unsupported, 7, "`mov.u32` is not supported: AMD GPUs do not have NVIDIA's performance counters")
    );
}

#[test]
fn the_manual_lists_only_opcodes_that_are_known() {
    let page = include_str!("../../../../docs/ptx.md");
    let tables = page.split("## Instructions").nth(1).unwrap().split("Invalid PTX").next().unwrap();
    let rows = tables.lines().filter(|line| line.starts_with('|'));
    let opcodes: Vec<_> = rows.flat_map(|row| row.split('`').skip(1).step_by(2)).collect();
    assert!(opcodes.len() > 130, "{}", opcodes.len());
    for opcode in opcodes {
        let message = Module::load("", kernel(&format!("{opcode};"))).err().map(|error| error.to_string());
        assert!(!message.unwrap_or_default().contains("no such instruction"), "{opcode}");
    }
}

#[test]
fn a_later_version_fails_only_the_kernels_that_use_what_is_new() {
    let kernels = [("a", "{ frobnicate.b32 1; }"), ("b", "{ .reg .b32 r; mov.u32 r, %novel; }"), ("c", ".novel 3 { }")];
    let text = String::from_iter(kernels.map(|(name, rest)| format!(".entry {name}() {rest}\n")))
        + ".entry old() .language \"ptx\", 3 { }";
    let module = Module::load("", PREAMBLE.replace("8.0", "12.5") + &text).unwrap();
    for (kernel, name) in module.kernels().iter().zip(["frobnicate", "%novel", ".novel"]) {
        let error = module.lower(kernel, TARGETS[0]).unwrap_err();
        assert!(error.kind == Kind::Unsupported && error.to_string().contains(name), "{error}");
    }
    assert!(module.lower(&module.kernels()[3], TARGETS[0]).is_ok());
}

#[test]
fn only_later_versions_have_volatile_local_memory() {
    let text = kernel(".local .u32 x; st.volatile.local.u32 [x], 1; ld.volatile.local.u32 %r1, [x];");
    assert!(error(&text).contains("`.volatile` needs global or shared memory"));
    let module = Module::load("", text.replace("8.0", "9.5")).unwrap();
    assert!(module.lower(&module.kernels()[0], TARGETS[0]).is_ok());
}

#[test]
fn video_forms_in_which_the_hardware_leaves_the_manual_are_refused() {
    for form in [
        "vadd.u32.u32.u32.min %r0, %r1, %r2, %r3;",
        "vadd.u32.u32.u32 %r0.h1, %r1, %r2, %r3;",
        "vsub.s32.s32.s32.sat %r0.b0, %r1.b0, %r2.b0, %r3;",
        "vadd.u32.u32.u32.sat %r0, %r1, %r2;",
        "vshl.u32.u32.u32.sat.clamp %r0, %r1.b0, %r2.b0;",
    ] {
        let module = Module::load("", kernel(form)).unwrap();
        let error = module.lower(&module.kernels()[0], TARGETS[0]).unwrap_err();
        assert!(error.kind == Kind::Unsupported && error.cause.contains("what the manual says"), "{error}");
    }
}
