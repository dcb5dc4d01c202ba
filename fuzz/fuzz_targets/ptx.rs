//! The PTX compiler, from text to IR, and its linker. Start it on a folder of PTX files.
#![no_main]

use cuhip_ptx::{LinkInput, Module, Target};

const TARGETS: [Target; 2] =
    [Target { gfx: "gfx1100", wave_size: 32, llvm: 19 }, Target { gfx: "gfx942", wave_size: 64, llvm: 21 }];

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(module) = Module::load("fuzz.ptx", text).map_err(|diagnostic| diagnostic.to_string()) else { return };
    for variable in module.variables() {
        assert!(variable.initial.len() as u64 <= variable.size && variable.align.is_power_of_two());
        for relocation in &variable.relocations {
            assert!(relocation.variable < module.variables().len());
            assert!(relocation.offset + relocation.bytes.len() <= variable.initial.len());
        }
    }
    for (kernel, target) in module.kernels().iter().take(2).flat_map(|kernel| TARGETS.map(|target| (kernel, target))) {
        let _ = (module.key(kernel), module.lower(kernel, target), module.findings(kernel, target));
    }
    if let Ok(linked) = LinkInput::load("fuzz.ptx", text).and_then(|input| cuhip_ptx::link(&[input], None)) {
        assert_eq!(
            Module::load("linked.ptx", linked).expect("linked text loads").kernels().len(),
            module.kernels().len()
        );
    }
});
