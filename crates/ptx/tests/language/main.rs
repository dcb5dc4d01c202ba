//! The compiler from outside: what it says about text, and what it makes of it.

mod damage;
mod diagnostics;
mod linking;
mod values;

use cuhip_ptx::Target;

const TARGETS: [Target<'_>; 2] =
    [Target { gfx: "gfx1100", wave_size: 32, llvm: 19 }, Target { gfx: "gfx942", wave_size: 64, llvm: 17 }];
const PREAMBLE: &str = ".version 8.0\n.target sm_86\n.address_size 64\n";

fn kernel(body: &str) -> String {
    format!(
        "{PREAMBLE}.visible .entry k(.param .u64 p)\n{{\n    .reg .b32 %r<4>; .reg .b64 %rd<2>; .reg .pred %p<2>;\n    {body}\n}}\n"
    )
}
