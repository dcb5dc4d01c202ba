//! Each HIP call fails in turn.

use std::cell::Cell;
use std::rc::Rc;

use cuhip_testkit::*;

use crate::objects::{Object, fill_list_of_freed_ranges, objects};

const IDLE: &str = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry idle(.param .u32 n) { ret; }";

/// The HIP functions that make something, and those that let it go.
const RESOURCES: &[(&[&str], &[&str])] = &[
    (
        &["hipMalloc", "hipMallocManaged", "hipExtMallocWithFlags", "hipMallocAsync", "hipMallocFromPoolAsync"],
        &["hipFree", "hipFreeAsync"],
    ),
    (&["hipHostMalloc", "hipHostAlloc"], &["hipHostFree"]),
    (&["hipStreamCreateWithFlags", "hipStreamCreateWithPriority"], &["hipStreamDestroy"]),
    (&["hipEventCreate", "hipEventCreateWithFlags"], &["hipEventDestroy"]),
    (&["hipModuleLoadData"], &["hipModuleUnload"]),
    (&["hipMemPoolCreate"], &["hipMemPoolDestroy"]),
    (&["hipMemCreate"], &["hipMemRelease"]),
    (&["hipMemAddressReserve"], &["hipMemAddressFree"]),
    (&["hipGraphCreate", "hipGraphClone"], &["hipGraphDestroy"]),
    (&["hipGraphInstantiate", "hipGraphInstantiateWithFlags"], &["hipGraphExecDestroy"]),
];

/// The calls whose failure the program need not hear of: those that clean up, and questions with a safe answer.
fn may_fail_quietly(function: &str) -> bool {
    const OTHERS: &[&str] = &[
        "hipDeviceGetMemPool",
        "hipEventQuery",
        "hipGetDevice",
        "hipMemUnmap",
        "hipStreamQuery",
        "hipUserObjectRelease",
    ];
    OTHERS.contains(&function) || RESOURCES.iter().any(|(_, releases)| releases.contains(&function))
}

fn leaks(calls: &[HipCall]) -> Vec<&'static str> {
    let leaked = RESOURCES.iter().filter(|(makers, releases)| {
        let made = calls.iter().filter(|call| makers.contains(&call.name) && call.result == hip::hipSuccess);
        made.count() > calls.iter().filter(|call| releases.contains(&call.name)).count()
    });
    leaked.map(|(makers, _)| makers[0]).collect()
}

/// Fails the HIP call at `position` in the object's life, in a new context. Gives what went wrong, or `None` past the end.
fn problems_when_failing(object: &Object, position: usize) -> Option<Vec<String>> {
    let (failed, mut problems) = (Rc::new(Cell::new(None)), Vec::new());
    let (noted, mut count) = (failed.clone(), 0);
    let fault = move |call: &HipCall| {
        count += 1;
        (count == position + 1).then(|| noted.set(Some(call.name))).map(|()| hip::hipErrorOutOfMemory)
    };
    let calls = record_hip(|| {
        let _gpu = gpu();
        let outcome = failing_hip(fault, || object.live());
        if outcome.is_ok() && failed.get().is_some_and(|function| !may_fail_quietly(function)) {
            problems.push("no call returned an error".to_owned());
        }
        problems.extend(object.live().err().map(|error| format!("the next use gave {}", result_name(error))));
    });
    let function = failed.get()?;
    // A program whose call to destroy has failed still owns the object, and this one does not try again.
    if !may_fail_quietly(function) {
        problems.extend(leaks(&calls).iter().map(|maker| format!("what {maker} made was never freed")));
    }
    Some(problems.iter().map(|problem| format!("{}, call {position} ({function}): {problem}", object.name)).collect())
}

#[test]
fn a_fault_that_hip_reports_from_the_launch_is_left_to_the_next_call() {
    isolated(&[], || {
        record_hip(|| {
            let gpu = gpu();
            let (idle, fault) = (gpu.kernel(IDLE, "idle"), hip::hipErrorIllegalAddress);
            let at_launch = move |call: &HipCall| (call.name == "hipModuleLaunchKernel").then_some(fault);
            failing_hip(at_launch, || gpu.launch(idle, 1, 1, params![0_u32]));
            fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
        });
    });
}

#[test]
fn a_failing_hip_call_gives_an_error_and_leaks_nothing() {
    isolated(&[], || {
        let mut problems = Vec::new();
        fill_list_of_freed_ranges();
        // The first context that waits for a value leaves its doorbell for the next.
        for stream in objects().into_iter().filter(|object| object.name == "stream") {
            let _gpu = gpu();
            assert_eq!(stream.live(), Ok(()));
        }
        for object in objects() {
            let calls = record_hip(|| {
                let _gpu = gpu();
                assert_eq!(object.live(), Ok(()), "{}", object.name);
            });
            assert_eq!(leaks(&calls), [""; 0], "{}", object.name);
            problems.extend((0..).map_while(|position| problems_when_failing(object, position)).flatten());
        }
        assert!(problems.is_empty(), "{}", problems.join("\n"));
    });
}

#[test]
fn a_failure_during_init_is_an_error_at_every_call() {
    let fail_at = |position: usize| {
        let child = isolated(&[], || {
            let mut count = 0;
            let fault = move |_: &HipCall| {
                count += 1;
                (count == position + 1).then_some(hip::hipErrorUnknown)
            };
            let mut result = CUDA_SUCCESS;
            let calls = record_hip(|| result = failing_hip(fault, || status!(cuInit(0))));
            assert_eq!(result == CUDA_SUCCESS, calls.len() <= position);
            assert_eq!(status!(cuDeviceGetCount(&mut 0)) == CUDA_SUCCESS, result == CUDA_SUCCESS);
            print!("{result}");
        });
        child.stdout != "0"
    };
    assert!((0..).take_while(|&position| fail_at(position)).count() > 2);
}

#[test]
fn a_function_that_hip_lacks_disables_only_its_own_calls() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("hip.c"), folder.path().join("libsmall.so"));
    std::fs::write(&source, include_str!("small_hip.c")).unwrap();
    Finished::run(std::process::Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]));
    let child = isolated(&[("CUHIP_HIP_LIBRARY", library.to_str().unwrap())], || {
        ok!(cuInit(0));
        fails!(cuDeviceTotalMem_v2(&mut 0, 0), CUDA_ERROR_NOT_SUPPORTED);
        assert_eq!(get!(cuDeviceGetCount(_)), 1);
    });
    assert!(child.stderr.contains("needs hipDeviceTotalMem, which the installed ROCm lacks"), "{}", child.stderr);
}
