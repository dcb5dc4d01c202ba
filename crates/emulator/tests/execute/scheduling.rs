//! Barriers, atomics, and waits between waves, between workgroups and for the host.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use cuhip_emulator::{Class, Device, Dispatch, FaultKind};

use crate::machine::{CDNA, Machine, RDNA, TARGETS};

const SOURCE: &str = include_str!("kernels/scheduling.c");
static MACHINES: LazyLock<[Machine; 3]> = LazyLock::new(|| TARGETS.map(|target| Machine::new(target, SOURCE)));

#[test]
fn a_workgroup_can_wait_for_later_ones() {
    for machine in &*MACHINES {
        let order = machine.zeros(4 * 32);
        machine.launch("countdown", 32, 100, &[machine.zeros(4), order, 32]);
        assert_eq!(machine.read::<u32>(order, 32), (0..32).rev().collect::<Vec<_>>());
    }
}

#[test]
fn a_workgroup_starts_only_when_there_is_room_for_it() {
    // Four compute units hold three such workgroups each.
    let machine = Machine::new(CDNA, SOURCE);
    let started = machine.zeros(8);
    let dispatch = Dispatch { group_segment_size: 20_000, ..machine.dispatch("gather", 13, 64, &[started]) };
    std::thread::scope(|scope| {
        scope.spawn(|| machine.run(&dispatch).unwrap());
        while machine.read::<u32>(started, 1)[0] < 12 {
            std::thread::yield_now();
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
        let early = machine.read::<u32>(started, 1);
        machine.write(started + 4, &[1u32]);
        assert_eq!(early, [12]);
    });
    assert_eq!(machine.read::<u32>(started, 1), [13]);
}

#[test]
fn the_seed_decides_the_order_of_waves() {
    let machine = Machine::new(RDNA, SOURCE);
    let order = |seed| {
        machine.seed.store(seed, Relaxed);
        let output = machine.zeros(4 * 512);
        machine.launch("identify", 1, 512, &[machine.zeros(4), output]);
        machine.read::<u32>(output, 512)
    };
    assert!(order(1) == order(1) && order(1) != order(2));
}

#[test]
fn a_long_grid_gives_the_same_answer_and_the_same_fault_on_several_threads() {
    let machine = &MACHINES[0];
    let (values, total) = (machine.upload(&vec![1u32; 128 * 3000]), machine.zeros(4));
    assert_eq!(machine.launch("sum", 3000, 256, &[values, total])[Class::Barrier], 3000 * 7 * 4);
    assert_eq!(machine.read::<u32>(total, 1), [128 * 3000]);
    assert_eq!(machine.run(&machine.dispatch("sum", 4000, 256, &[values, total])).unwrap_err().block, [3000, 0, 0]);
}

#[test]
fn a_wave_can_wait_for_a_later_one() {
    for machine in &*MACHINES {
        let output = machine.zeros(4);
        machine.launch("wait_for_wave", 1, 256, &[output]);
        assert_eq!(machine.read::<u32>(output, 1), [9]);
    }
}

#[test]
fn a_kernel_can_wait_for_the_host() {
    for machine in &*MACHINES {
        let flags = machine.zeros(12);
        std::thread::scope(|scope| {
            scope.spawn(|| machine.launch("wait_for_host", 1, 1, &[flags]));
            while machine.read::<u32>(flags, 1) == [0] {
                std::thread::yield_now();
            }
            machine.write(flags + 4, &[5u32]);
        });
        assert_eq!(machine.read::<u32>(flags, 3), [1, 5, 5]);
    }
}

#[test]
fn an_endless_kernel_can_be_stopped() {
    let machine = Machine::new(RDNA, SOURCE);
    std::thread::scope(|scope| {
        let kernel = scope.spawn(|| machine.run(&machine.dispatch("forever", 2, 64, &[])));
        std::thread::sleep(std::time::Duration::from_millis(20));
        machine.stopping.store(true, Relaxed);
        assert_eq!(kernel.join().unwrap().unwrap_err().kind, FaultKind::Stopped);
    });
}

#[test]
fn a_barrier_waits_only_for_waves_that_are_alive_and_counts_once_for_each() {
    for (machine, target) in MACHINES.iter().zip(TARGETS) {
        let (values, total) = ((0..384).collect::<Vec<u32>>(), machine.zeros(4));
        let counts = machine.launch("sum", 3, 256, &[machine.upload(&values), total]);
        assert_eq!(machine.read::<u32>(total, 1), [values.iter().sum()]);
        assert_eq!(counts[Class::Barrier], 3 * 7 * 128 / target.wave_size as u64);
    }
}

#[test]
fn each_thread_of_a_ragged_grid_runs_once() {
    let (workgroup_size, grid_size) = ([5, 3, 7], [12, 6, 9]);
    let mut expected: Vec<u32> = (0..12 * 6 * 9)
        .map(|index| {
            let place = [index % 12, index / 12 % 6, index / 72].into_iter().zip(workgroup_size.map(u32::from));
            place.rev().fold(0, |id, (at, size)| id << 4 | (at / size) << 12 | (at % size))
        })
        .collect();
    expected.sort_unstable();
    for machine in &*MACHINES {
        let output = machine.zeros(4 * expected.len());
        let dispatch = machine.dispatch("identify", 1, 1, &[machine.zeros(4), output]);
        machine.run(&Dispatch { workgroup_size, grid_size, ..dispatch }).unwrap();
        let mut ids = machine.read::<u32>(output, expected.len());
        ids.sort_unstable();
        assert_eq!(ids, expected);
    }
}

#[test]
fn atomics_work_in_every_space() {
    let values = || -40..60i64;
    let (sum, squares) = (values().sum::<i64>(), values().fold(0, |all, value| all ^ (value * value)));
    let expected = [sum, -sum, -40, 59, squares, 0x55, 300, 7 * 99, 7].repeat(3);
    for machine in &*MACHINES {
        for kernel in ["atomics_32", "atomics_64"] {
            let output = machine.zeros(8 * 36);
            machine.launch(kernel, 1, 100, &[output]);
            assert_eq!(machine.read::<i64>(output, 27), expected, "{kernel}");
        }
    }
}

#[test]
fn the_clock_is_the_devices() {
    for machine in &*MACHINES {
        let (times, before) = (machine.zeros(16), machine.timestamp());
        machine.launch("clock", 1, 1, &[times]);
        let times = machine.read::<u64>(times, 2);
        assert!(before <= times[0] && times[0] < times[1] && times[1] <= machine.timestamp(), "{times:?}");
    }
}
