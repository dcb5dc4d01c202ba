//! AMD's formats, made by comgr with no help from the driver.

use cuhip_rocm::comgr::{Action, Comgr, Input, Kind, Language, Settings};

use super::*;

/// The processor of the current context's GPU, which the verbose log names.
pub fn processor() -> String {
    let mut options = Options::new(&[(CU_JIT_LOG_VERBOSE, 1)]);
    ok!(cuModuleUnload(options.load_text(&answer(0)).unwrap()));
    options.information().rsplit(' ').next().unwrap().split(':').next().unwrap().into()
}

/// A processor that is not this one.
pub fn other_than(processor: &str) -> &'static str {
    if processor == "gfx90a" { "gfx1030" } else { "gfx90a" }
}

/// HIP source that needs no header, whose kernel `answer` stores `expression`.
pub fn source(before: &str, expression: &str) -> String {
    format!("{before}\nextern \"C\" __attribute__((global)) void answer(unsigned *out) {{ *out = {expression}; }}\n")
}

fn act(action: Action, target: &str, options: &[&str], kind: Kind, name: &str, bytes: &[u8]) -> Vec<u8> {
    let language = (kind == Kind::Source).then_some(Language::Hip);
    let options = [options, &["-O2", "-mcode-object-version=5"]].concat();
    let options = if action == Action::LinkExecutable { &[][..] } else { &options };
    let settings = Settings { target, language, options, ..Settings::default() };
    Comgr::get().unwrap().run(action, &settings, &[Input { kind, name, bytes }]).unwrap().bytes
}

/// Bitcode that keeps its device functions and variables, and lacks the device libraries.
pub fn bitcode(target: &str, source: &str) -> Vec<u8> {
    let options = ["-nogpuinc", "-nogpulib", "-fgpu-rdc"];
    act(Action::SourceToBitcode, target, &options, Kind::Source, "test.hip", source.as_bytes())
}

pub fn relocatable(target: &str, source: &str) -> Vec<u8> {
    act(
        Action::BitcodeToRelocatable,
        target,
        &["-mllvm", "-amdgpu-internalize-symbols=0"],
        Kind::Bitcode,
        "test.bc",
        &bitcode(target, source),
    )
}

pub fn code_object(target: &str, source: &str) -> Vec<u8> {
    act(Action::LinkExecutable, target, &[], Kind::Relocatable, "test.o", &relocatable(target, source))
}

/// A code object whose kernel `answer` stores `value`.
pub fn answer_object(target: &str, value: u32) -> Vec<u8> {
    code_object(target, &source("", &value.to_string()))
}

pub fn llvm_version() -> u32 {
    let text = act(
        Action::SourceToBitcode,
        "gfx900",
        &["-nogpuinc", "-nogpulib", "-E", "-P"],
        Kind::Source,
        "a.hip",
        b"__clang_major__",
    );
    String::from_utf8_lossy(&text).split_whitespace().last().unwrap().parse().unwrap()
}
