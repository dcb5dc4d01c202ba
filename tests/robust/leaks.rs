//! Memory, files and threads stay flat while objects come and go.

use cuhip_testkit::*;

use crate::objects::{Object, fill_list_of_freed_ranges, objects};

/// Below the smallest block that malloc hands out.
const MOST_BYTES_PER_CYCLE: usize = 8;
/// Room for tables that grow in steps.
const SLACK_BYTES: usize = 16 << 10;
const WARM_UP_CYCLES: usize = 100;

#[derive(Debug)]
struct Usage {
    heap_bytes: usize,
    mappings: usize,
    files: usize,
    threads: usize,
}

fn usage() -> Usage {
    let entries = |folder| std::fs::read_dir(folder).unwrap().count();
    let heap = status!(libc::mallinfo2());
    Usage {
        heap_bytes: heap.uordblks + heap.hblkhd,
        mappings: std::fs::read_to_string("/proc/self/maps").unwrap().lines().count(),
        files: entries("/proc/self/fd"),
        threads: entries("/proc/self/task"),
    }
}

fn assert_flat(object: &Object) {
    let (gpu, cycles) = (gpu(), if is_full() { 100_000 } else { 1000 });
    let usage_after = |cycles| {
        (0..cycles).for_each(|_| (object.create)().and_then(object.destroy).unwrap());
        gpu.synchronize();
        usage()
    };
    fill_list_of_freed_ranges();
    let (before, after) = (usage_after(WARM_UP_CYCLES), usage_after(cycles));
    let is_flat = after.heap_bytes <= before.heap_bytes + SLACK_BYTES + cycles * MOST_BYTES_PER_CYCLE
        && after.mappings <= before.mappings + 16
        && after.files <= before.files
        && after.threads <= before.threads + 1;
    assert!(is_flat, "{}: {before:?} became {after:?}", object.name);
}

/// These are tested apart, so that HIP 6.1's leak hides no other.
fn has_a_stream(object: &&Object) -> bool {
    ["stream", "executable graph"].contains(&object.name)
}

#[test]
fn create_and_destroy_cycles_leave_nothing_behind() {
    for object in objects().into_iter().filter(|object| !has_a_stream(object)) {
        isolated(&[], || assert_flat(object));
    }
}

#[test]
fn streams_leave_nothing_behind() {
    for object in objects().into_iter().filter(has_a_stream) {
        isolated(&[], || assert_flat(object));
    }
}
