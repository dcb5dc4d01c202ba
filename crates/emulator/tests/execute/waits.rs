//! A register may be used only after a wait that covers its load.

use cuhip_emulator::FaultKind;

use crate::machine::{CDNA, CDNA2, Machine, RDNA, RDNA2, RDNA4, Target, other_targets};

/// Instructions, then the register that is read, and whether that comes too early. The words are short for loads into
/// the register of that number, stores, and waits for the vector and the LDS counter.
fn check(target: Target, cases: &[(&str, &str, bool)]) {
    let (vector_wait, lds_wait) = match target {
        RDNA4 => ("s_wait_loadcnt ", "s_wait_dscnt "),
        _ => ("s_waitcnt vmcnt", "s_waitcnt lgkmcnt"),
    };
    let expand = |word: &str| match word.split_once('.').unwrap_or((word, "")) {
        ("global", n) => format!("global_load_dwordx2 v[{n}0:{n}1], %0, off"),
        ("flat", n) => format!("flat_load_dword v{n}0, %0"),
        ("lds", n) => format!("ds_read_b32 v{n}0, %2"),
        ("scalar", n) => format!("s_load_dword s{n}0, %1, 0"),
        ("store", _) => "global_store_dword %0, %2, off".into(),
        ("vm", n) => format!("{vector_wait}({n})"),
        ("lgkm", n) => format!("{lds_wait}({n})"),
        ("km", n) => format!("s_wait_kmcnt {n}"),
        _ => r"s_branch 0".into(),
    };
    let kernel = |(index, (words, register, _)): (usize, &(&str, &str, bool))| {
        let assembly = words.split(' ').map(expand).collect::<Vec<_>>().join(r"\n");
        format!(
            r#"KERNEL k{index}(u32 *cell) {{
                 static SHARED volatile u32 shared;
                 shared = 0;
                 asm volatile("{assembly}\nv_mov_b32 v9, {register}" :: "v"(cell), "s"(cell), "v"(0)
                              : "v9", "v10", "v11", "v20", "v21", "s10", "s20");
               }}"#
        )
    };
    let machine = Machine::new(target, &cases.iter().enumerate().map(kernel).collect::<String>());
    for (index, (words, register, is_early)) in cases.iter().enumerate() {
        let fault = machine.run(&machine.dispatch(&format!("k{index}"), 1, 1, &[machine.zeros(8)])).err();
        assert_eq!(fault.is_some(), *is_early, "{target:?}: {words}, then {register}: {fault:?}");
        if let Some(fault) = fault {
            assert!(
                matches!(fault.kind, FaultKind::MissingWait(_)) && fault.instruction.ends_with(register),
                "{fault}"
            );
        }
    }
}

#[test]
fn loads_end_in_order_on_their_own_counter() {
    for target in [RDNA, CDNA].into_iter().chain(other_targets()) {
        let counts_stores = [CDNA, CDNA2].contains(&target);
        let cases = [
            ("global.1", "v11", true),
            ("global.1", "v20", false),
            ("global.1 branch", "v10", true),
            ("global.1 lgkm.0", "v10", true),
            ("global.1 branch global.2 vm.1", "v10", false),
            ("global.1 global.2 vm.1", "v20", true),
            ("global.1 store vm.1", "v10", !counts_stores),
            ("lds.1 lds.2 lgkm.1", "v10", false),
            ("lds.1 scalar.2 lgkm.1", "v10", true),
            ("flat.1 vm.0", "v10", true),
            ("flat.1 vm.0 lgkm.0", "v10", false),
        ];
        check(target, &cases);
    }
}

#[test]
fn scalar_loads_end_in_any_order() {
    for target in [RDNA, RDNA2, CDNA] {
        check(target, &[("scalar.1 scalar.2 lgkm.1", "s10", true), ("scalar.1 scalar.2 lgkm.0", "s10", false)]);
    }
    if other_targets().contains(&RDNA4) {
        check(RDNA4, &[("scalar.1 lgkm.0", "s10", true), ("scalar.1 km.0", "s10", false)]);
    }
}
