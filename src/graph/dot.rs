//! `cuGraphDebugDotPrint`: a graph in Graphviz's language.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::plan::Plan;
use super::{Work, get};
use crate::prelude::*;

fn label(work: &Work) -> String {
    match work {
        Work::Kernel(kernel) => return kernel.function.name().to_string_lossy().into_owned(),
        Work::Empty | Work::Child(_) => "empty",
        Work::Foreign(_) => "library",
        Work::Copy(_) => "copy",
        Work::Fill(_) | Work::ByKernel(_) => "fill",
        Work::Host(_) | Work::GuardedHost(_) => "host function",
        Work::Record(_) => "event record",
        Work::Wait(_) => "event wait",
        Work::Batch(..) => "memory operations",
        Work::Allocate(_) => "allocation",
        Work::Free(_) => "free",
    }
    .to_owned()
}

pub fn print(_: &Call, graph: CUgraph, path: In<c_char>) -> Result {
    let (plan, path) = (Plan::of(&*get(graph)?), OsStr::from_bytes(path.text()?.to_bytes()));
    let mut text = String::from("digraph dot {\n");
    for (index, step) in plan.steps.iter().enumerate() {
        text += &format!("{index} [label={:?}];\n", label(&step.work));
        text.extend(step.after.iter().map(|earlier| format!("{earlier} -> {index};\n")));
    }
    std::fs::write(path, text + "}\n")
        .map_err(|error| Error::new(CUDA_ERROR_OPERATING_SYSTEM, format!("{}: {error}", path.display())))
}
