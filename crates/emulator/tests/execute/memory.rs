//! Where memory is less simple than an array: buffers, halves of registers, apertures, the bus and the caches.

use std::sync::LazyLock;

use cuhip_emulator::{FaultKind, Reach, SHARED_APERTURE};

use crate::machine::{CDNA, Machine, TARGETS};

static MACHINES: LazyLock<[Machine; TARGETS.len()]> =
    LazyLock::new(|| TARGETS.map(|target| Machine::new(target, include_str!("kernels/memory.c"))));

#[test]
fn each_word_beyond_a_buffer_reads_as_zero_and_is_not_stored() {
    for machine in &*MACHINES {
        // With the scalar offset of one word, the third lane has two words inside.
        let (values, output) = (machine.upload(&(1..=20).collect::<Vec<u32>>()), machine.zeros(64));
        machine.launch("buffer_negate", 1, 4, &[values, output, 4 * 11, 4]);
        assert_eq!(machine.read::<u32>(output, 16), [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 0, 0, 0, 0, 0]);
        assert_eq!(machine.read::<i32>(values, 13), [1, -2, -3, -4, -5, -6, -7, -8, -9, -10, -11, 12, 13]);
    }
}

#[test]
fn a_buffer_swap_compares_and_keeps_within_bounds() {
    for machine in &*MACHINES {
        let (cells, output) = (machine.upload(&[5u32, 6, 5]), machine.zeros(12));
        machine.launch("buffer_swap", 1, 3, &[cells, output, 8]);
        assert_eq!([machine.read::<u32>(cells, 3), machine.read(output, 3)], [[9, 6, 5], [5, 6, 0]]);
    }
}

#[test]
fn a_load_of_half_a_register_clears_the_other_half_on_cdna() {
    for (machine, target) in MACHINES.iter().zip(TARGETS) {
        let cell = machine.upload(&[0x1234u32]);
        machine.launch("high_half", 1, 1, &[cell]);
        assert_eq!(machine.read::<u32>(cell, 1), [if target == CDNA { 0x1234_0000 } else { 0x1234_bbbb }]);
    }
}

#[test]
fn only_a_read_far_beyond_lds_gives_zero() {
    for machine in &*MACHINES {
        let cell = machine.upload(&[7u32]);
        machine.launch("read_lds", 1, 1, &[cell, 0xf0_0000]);
        assert_eq!(machine.read::<u32>(cell, 1), [0]);
        for near in [60_000, -4i64 as u64] {
            assert!(machine.run(&machine.dispatch("read_lds", 1, 1, &[cell, near])).is_err());
        }
    }
}

#[test]
fn lanes_may_reach_different_allocations_and_spaces() {
    for machine in &*MACHINES {
        let (first, second, output) = (machine.upload(&[1u32]), machine.upload(&[2u32]), machine.zeros(32));
        machine.launch("scattered", 1, 8, &[first, second, output]);
        assert_eq!(machine.read::<u32>(output, 8), [1, 2, 3, 43, 1, 2, 3, 47]);
    }
}

#[test]
fn a_flat_address_gets_its_space_from_the_register_alone() {
    for machine in &*MACHINES {
        let cell = machine.zeros(4);
        machine.launch("flat_plus_8", 1, 1, &[cell, SHARED_APERTURE]);
        assert_eq!(machine.read::<u32>(cell, 1), [12]);
        let fault = machine.run(&machine.dispatch("flat_plus_8", 1, 1, &[cell, SHARED_APERTURE - 4])).unwrap_err();
        assert!(fault.to_string().starts_with("stray read of 4 bytes at global address 0x1000000000000004"), "{fault}");
    }
}

#[test]
fn the_bus_carries_only_some_atomics() {
    let machine = Machine::new(TARGETS[0], include_str!("kernels/memory.c"));
    let address = machine.zeros(4);
    let fault = |reach, kernel| {
        *machine.reach.lock().unwrap() = reach;
        machine.run(&machine.dispatch(kernel, 1, 1, &[address])).err().map(|fault| fault.kind)
    };
    assert_eq!([fault(Reach::Cached, "set_bit"), fault(Reach::Bus, "add_swap_compare")], [None, None]);
    assert_eq!(fault(Reach::Bus, "set_bit"), Some(FaultKind::DroppedAtomic { address }));
    assert_eq!(fault(Reach::BusWithoutAtomics, "add_swap_compare"), Some(FaultKind::DroppedAtomic { address }));
}

#[test]
fn no_fence_refreshes_the_scalar_cache() {
    for machine in &*MACHINES {
        let cells = machine.upload(&[1u32, 0, 0]);
        machine.launch("scalar_after_fence", 1, 1, &[cells]);
        assert_eq!(machine.read::<u32>(cells, 3), [2, 1, 2]);
    }
}

#[test]
fn a_plain_load_sees_another_workgroup_only_after_a_fence() {
    for machine in &*MACHINES {
        let (value, output) = (machine.upload(&[1u32]), machine.zeros(12));
        machine.launch("message", 2, 1, &[value, machine.zeros(256) + 128, output]);
        assert_eq!(machine.read::<u32>(output, 3), [1, 1, 2]);
    }
}
