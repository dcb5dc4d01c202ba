//! A kernel that goes wrong stops with a report, and harms nothing.

use std::sync::LazyLock;

use cuhip_emulator::{Access, CodeObject, Dispatch, Fault, FaultKind, LoadError, Space};

use crate::machine::{CDNA, Machine, RDNA, compile};

const SOURCE: &str = r"
    KERNEL fill(u32 *out) { out[BLOCK * 64 + THREAD] = 1; }
    KERNEL in_lds(u32 *out, u64 index) { static SHARED volatile u32 cells[4]; *out = cells[index]; }
    KERNEL in_scratch(u32 *out, u64 index) { volatile u32 cells[4]; cells[index] = 1; *out = cells[0]; }
    KERNEL count(u32 *cell) { __atomic_fetch_add(cell, 1, __ATOMIC_RELAXED); }
    KERNEL call(void (*function)()) { function(); }
    KERNEL trap() { __builtin_trap(); }
";
static MACHINES: LazyLock<[Machine; 2]> = LazyLock::new(|| [RDNA, CDNA].map(|target| Machine::new(target, SOURCE)));

fn fault(machine: &Machine, kernel: &str, arguments: &[u64]) -> Box<Fault> {
    machine.run(&machine.dispatch(kernel, 3, 64, arguments)).unwrap_err()
}

#[test]
fn a_stray_store_names_its_kernel_thread_and_address() {
    for machine in &*MACHINES {
        let buffer = machine.zeros(4 * 170);
        let fault = fault(machine, "fill", &[buffer]);
        let text = format!(
            "stray write of 4 bytes at global address {:#x} in kernel fill, block (2, 0, 0), thread (42, 0, 0), at ",
            buffer + 4 * 170
        );
        assert!(fault.to_string().starts_with(&text), "{fault}");
        assert!(fault.instruction.starts_with("global_store"), "{fault}");
    }
}

#[test]
fn lds_and_scratch_have_bounds() {
    for machine in &*MACHINES {
        for (kernel, space, access) in
            [("in_lds", Space::Lds, Access::Read), ("in_scratch", Space::Scratch, Access::Write)]
        {
            let kind = fault(machine, kernel, &[machine.zeros(4), 5000]).kind;
            assert!(
                matches!(kind, FaultKind::StrayAccess { space: s, access: a, .. } if (s, a) == (space, access)),
                "{kind}"
            );
        }
    }
}

#[test]
fn other_faults_are_told_apart() {
    for machine in &*MACHINES {
        let address = machine.zeros(16) + 2;
        assert_eq!(fault(machine, "count", &[address]).kind, FaultKind::MisalignedAtomic { address });
        assert_eq!(fault(machine, "call", &[address]).kind, FaultKind::WildJump(address));
        assert_eq!(fault(machine, "trap", &[]).kind, FaultKind::Trap(2));
        let too_large = Dispatch { group_segment_size: 1 << 20, ..machine.dispatch("trap", 1, 1, &[]) };
        assert!(matches!(machine.run(&too_large).unwrap_err().kind, FaultKind::InvalidDispatch(_)));
    }
}

#[test]
fn an_unknown_instruction_is_found_on_a_path_not_taken_and_faults_on_one_taken() {
    let source = r#"KERNEL maybe(u64 taken) { if (taken) asm volatile("v_cubeid_f32 v0, v0, v0, v0" ::: "v0"); }"#;
    let machine = Machine::load(&compile(RDNA, source, &["-O3"]));
    assert_eq!(machine.code().unknown_instructions(), ["v_cubeid_f32 v0, v0, v0, v0: `v_cubeid_f32` is not emulated"]);
    machine.launch("maybe", 1, 1, &[0]);
    assert!(matches!(fault(&machine, "maybe", &[1]).kind, FaultKind::UnknownInstruction(_)));
}

#[test]
fn a_file_for_another_gpu_or_for_none_is_refused() {
    let elf = compile(crate::machine::Target { processor: "gfx906", wave_size: 64 }, SOURCE, &["-O3"]);
    assert!(matches!(CodeObject::new(&elf, 0), Err(LoadError::Processor(_))));
    assert!(matches!(CodeObject::new(&elf[..40], 0), Err(LoadError::Elf(_))));
}
