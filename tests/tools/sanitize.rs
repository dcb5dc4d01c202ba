//! `cuhip run --sanitize`, on kernels that are right with `bug` at 0 and wrong with it at 1.

use serde_json::Value;

use crate::nvcc::shell;
use crate::user::*;

const START: &str = "(.param .u64 p0, .param .u64 p1, .param .u64 p2, .param .u64 p3, .param .u32 p4) {
    .reg .b64 filled, copied, fresh, freed, at;
    .reg .b32 bug, id, own, other, x, y, z, w;
    .reg .pred wrong, p;
    .local .align 4 .b8 stack[16];
    ld.param.u64 filled, [p0]; ld.param.u64 copied, [p1]; ld.param.u64 fresh, [p2]; ld.param.u64 freed, [p3];
    ld.param.u32 bug, [p4]; setp.ne.u32 wrong, bug, 0; mov.u32 id, %tid.x; mov.u32 own, tile; mad.lo.u32 own, id, 4, own;";

/// The kind of finding, and a kernel's body. The mistake is after the `!`.
const CASES: &[(&str, &str)] = &[
    ("out-of-bounds", "add.u32 x, bug, 255; mad.wide.u32 at, x, 1, filled; ! st.global.u8 [at], 1;"),
    ("out-of-bounds", "mad.wide.s32 at, bug, -4, filled; ! ld.u32 x, [at];"),
    ("out-of-bounds", "mad.lo.u32 x, bug, 8, own; ! st.shared.u32 [x], 1;"),
    ("out-of-bounds", "mov.u64 at, stack; mad.wide.u32 at, bug, 4096, at; ! st.local.u32 [at], 1;"),
    ("out-of-bounds", "mov.u64 at, stack; mad.wide.u32 at, bug, 1, at; ! st.local.u8 [at+15], 1;"),
    ("out-of-bounds", "add.u32 x, bug, 7; alloca.u32 y, 8; add.u32 y, y, x; ! st.local.u8 [y], 1;"),
    // LLVM would make one load of these two, with no line.
    (
        "out-of-bounds",
        "mad.wide.u32 at, bug, 256, filled; setp.eq.u32 p, id, 1; @p bra odd; ld.global.u32 x, [filled]; bra both; \
         odd: ! ld.global.u32 x, [at]; both: st.global.u32 [fresh], x;",
    ),
    ("use-after-free", "selp.b64 at, freed, filled, wrong; ! atom.global.add.u32 x, [at], 1;"),
    ("misaligned", "mad.wide.u32 at, bug, 8, filled; ! ld.global.v4.u32 {x, y, z, w}, [at];"),
    // Two words side by side need no more alignment than one, and a kernel's own store counts.
    (
        "uninitialised",
        "ld.global.u32 x, [filled+4]; ld.global.u32 y, [filled+8]; @!wrong st.global.u32 [fresh], x; ! ld.global.u32 x, [fresh];",
    ),
    ("uninitialised", "mad.wide.u32 at, bug, 2, copied; ! ld.global.u16 x, [at+252];"),
    // The other warp, which shares a wave of 64.
    ("race", "st.shared.u32 [own], id; @!wrong bar.sync 0; xor.b32 other, own, 128; ! ld.shared.u32 x, [other];"),
    ("race", "xor.b32 other, own, 4; ld.shared.u32 x, [other]; @!wrong bar.warp.sync -1; ! st.shared.u32 [own], id;"),
    (
        "race",
        "st.shared.u32 [own], id; bar.warp.sync -1; selp.b32 x, 128, 4, wrong; xor.b32 other, own, x; ! ld.shared.u32 x, [other];",
    ),
    // Equal values and different bytes are no race, and neither are atomics.
    (
        "race",
        "mov.u32 x, tile; add.u32 x, x, id; st.shared.u8 [x+4], id; mul.lo.u32 x, id, bug; ! st.shared.u32 [tile], x;",
    ),
    ("race", "setp.eq.u32 p, id, 9; @p st.shared.u32 [tile], 0; @!wrong bar.sync 0; ! red.shared.add.u32 [tile], 1;"),
    // A barrier with a count orders accesses too.
    ("race", "st.shared.u32 [own], id; @!wrong bar.sync 1, 64; xor.b32 other, own, 128; ! ld.shared.u32 x, [other];"),
    (
        "wrong-mask",
        "setp.le.u32 p, id, 16; selp.b32 x, 0xffff, 0x1ffff, wrong; ! @p shfl.sync.idx.b32 y, id, 0, 31, x;",
    ),
    (
        "missing-thread",
        "setp.lt.u32 p, id, 16; selp.b32 x, -1, 0xffff, wrong; ! @p bar.warp.sync x; .loc 1 999 1\n bar.sync 0;",
    ),
];

/// The mistake of case `n` is on line `n + 100`, and what leads up to it on line `n + 1`.
fn module() -> String {
    let kernel = |(index, (_, body)): (usize, &(&str, &str))| {
        let body = body.replace(" ! ", &format!("\n.loc 1 {} 1\n", index + 100));
        format!(".visible .entry _Z6case{index:02}v{START}\n.loc 1 {} 1\n{body}\nret;\n}}\n", index + 1)
    };
    let kernels: String = CASES.iter().enumerate().map(kernel).collect();
    format!(
        ".version 7.8\n.target sm_86\n.address_size 64\n.extern .shared .align 256 .b8 tile[];\n{kernels}.file 1 \"my caf\u{e9}.cu\"\n"
    )
}

#[test]
fn each_mistake_is_reported_once_with_its_line_and_right_code_is_not() {
    let user = User::new();
    user.write("cases.ptx", module());
    for device in ["--mock=gfx1100", "--mock=gfx942"] {
        let run = |bug| {
            let mut command = user.cuhip(&["run", device, "--sanitize", "--findings", "found.json", "--", "python3"]);
            let output = command.arg(repository("tests/tools/sanitize.py")).args(["cases.ptx", bug]).output().unwrap();
            let errors = String::from_utf8_lossy(&output.stderr).into_owned();
            assert_eq!(output.stdout, b"ended\n", "{errors}");
            (output.status.code(), errors, serde_json::from_str::<Value>(&user.read("found.json")).unwrap())
        };
        let (status, errors, found) = run("0");
        assert_eq!((status, &errors[..]), (Some(0), "cuhip: the checker found nothing\n"));
        assert_eq!(found, serde_json::json!({ "findings": [] }));

        let (status, errors, found) = run("1");
        let findings = found["findings"].as_array().unwrap();
        assert_eq!((status, findings.len()), (Some(1), CASES.len()), "{errors}");
        for (index, (finding, (kind, _))) in findings.iter().zip(CASES).enumerate() {
            let line = Value::from(format!("my caf\u{e9}.cu:{}", index + 100));
            assert_eq!([&finding["kind"], &finding["kernel"]], [*kind, &format!("case{index:02}()")], "{finding}");
            assert!([&finding["source"], &finding["other"]["source"]].contains(&&line), "{finding}");
            assert!(errors.contains(finding["message"].as_str().unwrap()), "{finding}");
        }
        for part in
            ["0 bytes past its end", "4 bytes before its start", "which were freed", "19 findings: 1 misaligned, "]
        {
            assert!(errors.contains(part), "{part}: {errors}");
        }
    }
}

#[test]
fn an_ordinary_fault_has_its_line_too() {
    let user = User::new();
    user.write("cases.ptx", module());
    let mut command = user.cuhip(&["run", "--mock", "--", "python3"]);
    let said = command.arg(repository("tests/tools/sanitize.py")).args(["cases.ptx", "4000000000"]).exits_with(1).err;
    assert_has(&said, &["stray write", "case00()", "my caf\u{e9}.cu:100"]);
}

/// Builds `planted/bugs.cu` with one of nvcc's options for lines, and runs all its cases with their bugs and without.
fn find_planted(option: &str, devices: &[&str]) {
    let (user, source) = (User::new(), repository("tests/tools/planted/bugs.cu"));
    shell(&user, r#""$NVCC" -arch=sm_86 "$OPTION" "$BUGS" -o bugs"#)
        .env("OPTION", option)
        .env("BUGS", &source)
        .succeeds();
    let text = std::fs::read_to_string(source).unwrap();
    let mark = |(index, line): (usize, &str)| match line.split(" // ").collect::<Vec<_>>()[..] {
        [_, kind, _] => Some((index + 1, kind.to_owned())),
        _ => None,
    };
    let copy = (0, "uninitialised".to_owned());
    let marks: Vec<_> = text.lines().enumerate().filter_map(mark).chain([copy]).collect();
    assert!(marks.len() > 50);
    for device in devices {
        let run = |bug| {
            let mut command =
                user.cuhip(&["run", &format!("--mock={device}"), "--sanitize", "--findings", "found.json"]);
            command.args(["--", "./bugs", "all", bug]);
            command
        };
        assert_eq!(run("0").says_ok().err, "cuhip: the checker found nothing\n", "{device}");
        assert_eq!(run("1").exits_with(1).out, "ok\n", "{device}");
        let (found, mut missed) = (serde_json::from_str::<Value>(&user.read("found.json")).unwrap(), marks.clone());
        for finding in found["findings"].as_array().unwrap() {
            let line = |source: &Value| source.as_str().map_or(Some(0), |it| it.split_once("bugs.cu:")?.1.parse().ok());
            let lines = [line(&finding["source"]), finding["other"].get("source").and_then(line)];
            let matches = |(line, kind): &(usize, String)| lines.contains(&Some(*line)) && finding["kind"] == **kind;
            assert!(marks.iter().any(matches), "{device} has a false alarm: {finding}");
            missed.retain(|mark| !matches(mark));
        }
        assert_eq!(missed, [], "{device} misses these lines");
    }
}

#[test]
fn planted_bugs_are_found_with_line_information() {
    let devices = ["gfx1100", "gfx942", "gfx1030", "gfx90a", "gfx1201"];
    find_planted("-lineinfo", &devices[..if cuhip_testkit::is_full() { 5 } else { 2 }]);
}

#[test]
fn planted_bugs_are_found_in_a_debug_build() {
    find_planted("-G", &["gfx942", "gfx1100"][..if cuhip_testkit::is_full() { 2 } else { 1 }]);
}

#[test]
fn the_programs_own_failure_is_passed_on_and_the_checker_needs_the_mock() {
    let status = |arguments: &[&str]| User::new().cuhip(arguments).output().unwrap().status.code();
    assert_eq!(status(&["run", "--mock", "--sanitize", "--", "sh", "-c", "exit 7"]), Some(7));
    assert_eq!(status(&["run", "--sanitize", "--", "true"]), Some(2));
    assert_eq!(status(&["run", "--mock", "--sanitize", "--findings", "no/such/folder", "--", "true"]), Some(125));
}
