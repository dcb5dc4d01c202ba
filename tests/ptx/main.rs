//! PTX kernels, run through the library. Expected results come from NVIDIA hardware or from the PTX manual.

mod division;
mod forms;
mod hardware;
mod language;
mod matrix;
mod random;
mod recorded;
mod references;
mod resources;
mod runtime;
mod scheduling;
mod textures;
mod threads;

const PREAMBLE: &str = ".version 8.0\n.target sm_86\n.address_size 64\n";

/// A module with one kernel, `k`. Its body finds the address of its thread's word in `slot`, and `%tid.x` in `t`.
fn module(declarations: &str, body: &str) -> String {
    format!(
        "{PREAMBLE}{declarations}
.visible .entry k(.param .u64 out) {{
    .reg .b32 t, r<8>; .reg .b64 base, slot, q<8>; .reg .pred p<4>;
    ld.param.u64 base, [out]; mov.u32 t, %tid.x; mad.wide.u32 slot, t, 4, base;
{body}
    ret;
}}"
    )
}

/// The LLVM IR of such a module.
fn lowered(text: &str, gfx: &str) -> String {
    let module = cuhip_jit::ptx::Module::load("k", text).unwrap();
    let target = cuhip_jit::ptx::Target { gfx, wave_size: if gfx.starts_with("gfx9") { 64 } else { 32 }, llvm: 19 };
    module.lower(&module.kernels()[0], target).unwrap().ir
}

/// Runs such a module in one block, and gives each thread's word.
#[track_caller]
fn run(gpu: &cuhip_testkit::Gpu, text: &str, threads: u32) -> Vec<u32> {
    let out = gpu.zeros(4 * threads as usize + 1024);
    gpu.launch(gpu.kernel(text, "k"), 1, threads, cuhip_testkit::params![out]);
    gpu.read(out, threads as usize)
}
