//! Many threads at once.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use cuhip_testkit::*;

use crate::objects::objects;

#[test]
fn thirty_two_threads_mix_every_kind_of_work() {
    isolated(&[], || {
        let gpu = gpu();
        let contexts = [gpu.context, get!(cuCtxCreate_v2(_, 0, 0)), get!(cuDevicePrimaryCtxRetain(_, 0))];
        let end = Instant::now() + Duration::from_secs(if is_full() { 60 } else { 5 });
        std::thread::scope(|scope| {
            for seed in 0..32 {
                scope.spawn(move || {
                    let mut random = fastrand::Rng::with_seed(seed);
                    while {
                        ok!(cuCtxSetCurrent(random.choice(contexts).unwrap()));
                        let object = random.choice(objects()).unwrap();
                        assert_eq!(object.live(), Ok(()), "{}", object.name);
                        Instant::now() < end
                    } {}
                });
            }
        });
    });
}

#[test]
fn destroying_a_handle_that_another_thread_uses_is_safe() {
    // Addresses are not handles: a program that frees memory under its own kernels faults on NVIDIA too.
    for object in
        objects().into_iter().filter(|object| !object.name.ends_with("memory") && object.name != "address range")
    {
        isolated(&[], || {
            let gpu = gpu();
            let (context, start) = (gpu.context, Barrier::new(2));
            let mut random = fastrand::Rng::with_seed(1);
            for _ in 0..if is_full() { 500 } else { 30 } {
                let handle = (object.create)().unwrap();
                std::thread::scope(|scope| {
                    scope.spawn(|| {
                        ok!(cuCtxSetCurrent(context));
                        start.wait();
                        let error = std::iter::repeat_with(|| (object.exercise)(handle)).find_map(Result::err);
                        assert_ne!(error, Some(CUDA_ERROR_UNKNOWN), "{}", object.name);
                    });
                    start.wait();
                    std::thread::sleep(Duration::from_micros(random.u64(..2000)));
                    (object.destroy)(handle).unwrap();
                });
            }
            assert_eq!(object.live(), Ok(()), "{}", object.name);
        });
    }
}

#[test]
fn threads_share_a_pool() {
    isolated(&[], || {
        let gpu = gpu();
        let context = gpu.context;
        std::thread::scope(|scope| {
            for (value, stream) in
                (0..8).map(|index| (index, if index % 2 == 0 { CUstream::NULL } else { gpu.stream() }))
            {
                scope.spawn(move || {
                    ok!(cuCtxSetCurrent(context));
                    for _ in 0..50 {
                        let (word, mut found) = (get!(cuMemAllocAsync(_, 64, stream)), u32::MAX);
                        ok!(cuMemsetD32Async(word, value, 16, stream));
                        ok!(cuMemcpyDtoHAsync_v2((&raw mut found).cast(), word, 4, stream));
                        ok!(cuMemFreeAsync(word, stream));
                        ok!(cuStreamSynchronize(stream));
                        assert_eq!(found, value);
                    }
                });
            }
        });
    });
}
