//! `cuhip trace`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::user::*;

/// A script that calls the driver, and ignores what it answers.
fn script(calls: &str) -> String {
    format!("import ctypes, os, sys\ncuda = ctypes.CDLL('libcuda.so.1')\n{calls}")
}

fn events(user: &User) -> Vec<Value> {
    serde_json::from_str::<Value>(&user.read("trace.json")).unwrap()["traceEvents"].as_array().unwrap().clone()
}

#[test]
fn text_shows_calls_their_hip_calls_and_a_summary() {
    let user = User::new();
    let summary = user.squares(&["trace", "-o", "trace.txt"]).says_ok().err;
    let text = user.read("trace.txt");
    assert_has(&text, &["cuInit(Flags: 0) = CUDA_SUCCESS <", "bytesize: 1024", "name: \"square\"", " hipMalloc("]);
    assert_has(&text, &["kernel square grid [1, 1, 1] block [256, 1, 1]"]);
    let row = summary.lines().find(|line| line.ends_with("cuLaunchKernel")).expect(&summary);
    assert_eq!(row.split_whitespace().nth(2), Some("1"));
}

#[test]
fn each_library_of_the_catalog_is_traced() {
    let user = User::new();
    let mut trace = user.start(&["trace", "-o", "trace.json"], "python3");
    let calls = "for library, name in zip(sys.argv[1::2], sys.argv[2::2]):\n    \
                 ctypes.CDLL(library)[name](ctypes.create_string_buffer(8), ctypes.create_string_buffer(8))";
    trace.args(["-c", &script(calls)]);
    let mut names = Vec::new();
    for library in cuhip_catalog::LIBRARIES {
        // A refusal reads no argument, and a version takes one or two outputs.
        let mut symbols = library.symbols.iter().filter(|it| it.majors.contains(library.majors[0].number));
        let refused = symbols.clone().find(|it| it.refusal.is_some());
        let name = refused.or_else(|| symbols.find(|it| it.name.ends_with("Version"))).expect(library.name).name;
        trace.args([library.majors[0].soname, name]);
        names.push(name);
    }
    let summary = trace.succeeds().err;
    for name in names {
        assert!(events(&user).iter().any(|event| event["name"] == name), "{name} is not in the trace");
        assert!(summary.lines().any(|line| line.ends_with(name)), "{name} is not in:\n{summary}");
    }
}

#[test]
fn nvmls_child_is_not_traced() {
    let user = User::new();
    user.start(&["trace", "-o", "trace.txt"], "nvidia-smi").arg("-L").succeeds();
    let text = user.read("trace.txt");
    assert!(text.contains("nvmlInit_v2() = NVML_SUCCESS") && !text.contains("cuInit"), "{text}");
}

#[test]
fn chrome_json_has_kernels_on_their_streams_track() {
    let user = User::new();
    user.squares(&["trace", "-o", "trace.json"]).says_ok();
    let events = events(&user);
    let named = |name: &str| events.iter().find(|event| event["name"] == name).unwrap_or_else(|| panic!("no {name}"));
    let (launch, kernel, track) = (named("cuLaunchKernel"), named("square"), named("thread_name"));
    assert!(kernel["tid"] == track["tid"] && kernel["tid"] != launch["tid"] && kernel["pid"] == launch["pid"]);
    assert_has(track["args"]["name"].as_str().unwrap(), &["stream"]);
    assert_eq!((&kernel["ph"], &kernel["args"]["block"]), (&json!("X"), &json!([256, 1, 1])));
    assert!(kernel["dur"].as_f64() > Some(0.0) && kernel["ts"].as_f64() > named("cuInit")["ts"].as_f64());
}

#[test]
fn a_crash_keeps_the_calls_before_it_and_counts_errors() {
    let user = User::new();
    let mut trace = user.start(&["trace"], "python3");
    let text = trace
        .args(["-c", &script("os.chdir('/'); cuda.cuCtxSynchronize(); os.kill(os.getpid(), 9)")])
        .exits_with(137)
        .err;
    assert_has(&text, &["cuCtxSynchronize() = CUDA_ERROR_NOT_INITIALIZED", "1       1  cuCtxSynchronize"]);
}

#[test]
fn a_programs_strings_stay_text() {
    let user = User::new();
    let load = script("cuda.cuModuleLoad(ctypes.byref(ctypes.c_void_p()), os.fsencode(sys.argv[1]) + b'\\xff')");
    for output in ["trace.json", "trace.txt"] {
        user.start(&["trace", "-o", output], "python3").args(["-c", &load, AWKWARD]).succeeds();
    }
    let [event] = &events(&user)[..] else { panic!("{}", user.read("trace.json")) };
    assert_eq!(event["args"]["arguments"]["fname"], format!("{:?}", format!("{AWKWARD}\u{fffd}")));
    let text = user.read("trace.txt");
    assert!(text.lines().count() == 1 && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn child_processes_share_the_trace() {
    let user = User::new();
    let twice = "python3 -c \"$0\" & python3 -c \"$0\"; wait";
    let calls = script("for _ in range(500): cuda.cuDriverGetVersion(ctypes.byref(ctypes.c_int()))");
    user.start(&["trace", "--json", "-o", "trace.json"], "sh").args(["-c", twice, &calls]).succeeds();
    let events = events(&user);
    let of_first = events.iter().filter(|event| event["pid"] == events[0]["pid"]).count();
    assert_eq!((events.len(), of_first), (1000, 500));
}

#[test]
fn modules_are_saved_even_if_they_are_refused() {
    let user = User::new();
    let load = "context = ctypes.c_void_p(); cuda.cuInit(0); cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0)\n\
                os.chdir('/'); sys.exit(cuda.cuModuleLoadData(ctypes.byref(context), sys.argv[1].encode()))";
    let bad = TWO_KERNELS.replace("st.u32", "store.u32");
    user.start(&["trace", "--save-modules", AWKWARD], "python3").args(["-c", &script(load), &bad]).exits_with(218);
    let saved =
        user.path(AWKWARD).read_dir().unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    assert_eq!(saved.collect::<Vec<_>>(), [bad]);
}

#[test]
fn a_signal_reaches_the_program() {
    let user = User::new();
    let waits = script(
        "import signal; signal.signal(15, lambda *_: os._exit(9)); cuda.cuCtxSynchronize(); signal.alarm(60); signal.pause()",
    );
    let mut trace = user.start(&["trace"], "python3").args(["-c", &waits]).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(trace.stderr.take().unwrap()).lines();
    // Once a call has been rendered, signals are being passed on.
    assert_has(&lines.next().unwrap().unwrap(), &["cuCtxSynchronize"]);
    user.command("sh").args(["-c", "kill $0", &trace.id().to_string()]).succeeds();
    assert_has(&lines.last().unwrap().unwrap(), &["cuCtxSynchronize"]);
    assert_eq!(trace.wait().unwrap().code(), Some(9));
}

#[test]
fn an_output_that_cannot_be_written_is_an_error() {
    let user = User::new();
    assert_eq!(user.start(&["trace", "-o", "absent/trace"], "echo").arg("ran").exits_with(125).out, "");
    let printed = user.squares(&["trace", "-o", "/dev/full"]).exits_with(125);
    assert_has(&(printed.out + &printed.err), &["ok\n", "cannot write the trace"]);
}

/// Starts the driver. `launch` runs a kernel with a C++ name.
const ON_A_GPU: &str = r#"
from ctypes import byref, c_uint64 as word
def made(function, *arguments):
    handle = word()
    assert function(byref(handle), *arguments) == 0
    return handle
def use(device):
    global kernel
    assert cuda.cuInit(0) == 0 and cuda.cuCtxSetCurrent(made(cuda.cuDevicePrimaryCtxRetain, device)) == 0
    text = b""".version 7.0\n.target sm_75\n.address_size 64
        .entry _ZN2ns4stepILi3EEEvv() { ret; }"""
    kernel = made(cuda.cuModuleGetFunction, made(cuda.cuModuleLoadData, text), b'_ZN2ns4stepILi3EEEvv')
def launch(stream=None):
    assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, None, None) == 0
use(0)
"#;

#[test]
fn the_default_streams_of_two_gpus_have_two_tracks() {
    let user = User::new();
    let calls =
        script(&[ON_A_GPU, "launch(); cuda.cuCtxSynchronize(); use(1); launch(); cuda.cuCtxSynchronize()"].concat());
    let summary =
        user.cuhip(&["trace", "--mock=gfx1100,gfx1100", "-o", "trace.json", "python3", "-c", &calls]).succeeds().err;
    let tracks =
        events(&user).into_iter().filter(|event| event["ph"] == "M").map(|mut event| event["args"]["name"].take());
    assert_eq!(tracks.collect::<Vec<_>>(), ["GPU 0 stream 0x1", "GPU 1 stream 0x1"]);
    assert_has(&summary, &["2          ns::step<3>\n"]);
}

#[test]
fn a_reader_that_leaves_changes_nothing_for_the_program() {
    let user = User::new();
    std::fs::create_dir(user.path("tmp")).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let calls = script("import time; cuda.cuCtxSynchronize(); time.sleep(0.2); sys.exit(7)");
    user.start(&["trace"], "python3").args(["-c", &calls]).env("TMPDIR", user.path("tmp")).stderr(writer).exits_with(7);
    assert_eq!(user.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn an_earlier_trace_is_replaced_only_if_the_program_starts() {
    let user = User::new();
    user.write("old", "earlier");
    for output in ["old", "new"] {
        user.start(&["trace", "-o", output], "./absent").exits_with(127);
    }
    assert!(user.read("old") == "earlier" && !user.path("new").exists());
    user.start(&["trace", "-o", "old"], "true").succeeds();
    assert_eq!(user.read("old"), "");
}

#[test]
fn the_call_that_a_program_hangs_in_is_named() {
    let user = User::new();
    let hangs = "import signal; signal.alarm(120)
cuda.cuLaunchHostFunc(None, ctypes.CDLL(None).pause, None); cuda.cuCtxSynchronize()";
    let mut trace = user.start(&["trace", "-o", "trace.txt"], "python3");
    let mut trace = trace.args(["-c", &script(&[ON_A_GPU, hangs].concat())]).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(trace.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("has been waiting in cuCtxSynchronize")));
    user.command("sh").args(["-c", "kill $0", &trace.id().to_string()]).succeeds();
    assert_has(&lines.last().unwrap(), &["was in cuCtxSynchronize"]);
    assert_eq!(trace.wait().unwrap().code(), Some(128 + libc::SIGTERM));
    assert_has(&user.read("trace.txt"), &["cuCtxSynchronize did not return"]);
}

#[test]
fn records_stay_out_of_the_files_of_a_child_that_closes_what_it_inherited() {
    let user = User::new();
    let calls = "cuda.cuCtxSynchronize()
if os.fork() == 0:
    os.closerange(0, 1024)
    files = [os.open('mine', os.O_WRONLY | os.O_CREAT) for _ in range(32)]
    cuda.cuDriverGetVersion(ctypes.byref(ctypes.c_int()))
    for file in files: os.write(file, b'x')
    os._exit(0)
sys.exit(os.wait()[1])";
    let text = user.start(&["trace"], "python3").args(["-c", &script(calls)]).succeeds().err;
    assert!(user.read("mine") == "x" && text.contains("cuDriverGetVersion("), "{text}");
}

/// The category and name of what ran on a GPU, in order.
fn on_gpu(user: &User, calls: &str) -> Vec<String> {
    user.start(&["trace", "-o", "trace.json"], "python3").args(["-c", &script(&[ON_A_GPU, calls].concat())]).succeeds();
    let work = events(user).into_iter().filter(|event| event["ph"] == "X" && event["cat"] != "call");
    work.map(|event| format!("{} {} {}", event["cat"], event["name"], event["args"]["bytes"]).replace('"', ""))
        .collect()
}

#[test]
fn copies_fills_and_the_nodes_of_a_graph_are_on_the_gpus_track() {
    let calls = "
memory, stream, graph = made(cuda.cuMemAlloc_v2, word(64)), made(cuda.cuStreamCreate, 0), word()
cuda.cuMemcpyHtoD_v2(memory, bytes(64), word(64))
cuda.cuMemsetD8Async(memory, 1, word(32), stream)
cuda.cuStreamBeginCapture_v2(stream, 0)
launch(stream)
cuda.cuMemcpyDtoDAsync_v2(word(memory.value + 16), memory, word(16), stream)
cuda.cuStreamEndCapture(stream, byref(graph))
executable = made(cuda.cuGraphInstantiateWithFlags, graph, word(0))
for _ in range(2): assert cuda.cuGraphLaunch(executable, stream) == 0
assert cuda.cuCtxSynchronize() == 0";
    let graph = ["kernel ns::step<3> null", "copy copy 16"];
    assert_eq!(on_gpu(&User::new(), calls), [["copy copy 64", "fill fill 32"], graph, graph].concat());
}
