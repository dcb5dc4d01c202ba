//! Contexts, GPUs, threads, faults, `fork` and exit.

use crate::gemm::Operands;
use crate::support::*;

/// The driver then loads AMD's HIP itself, as it does for users.
const NO_RECORDER: (&str, &str) = ("CUHIP_HIP_LIBRARY", "");

fn multiply(handle: cublasHandle_t) {
    let all = Operands::new([S; 3], 0);
    ok!(all.start(handle));
    all.expect(1);
}

#[test]
fn a_handle_is_refused_and_then_destroyed_after_its_context() {
    only_if!(is_cuhip(), "cuhip");
    let blas = blas();
    let context = get!(cuCtxCreate_v2(_, 0, 0));
    let (handle, all) = (get!(cublasCreate_v2(_)), Operands::new([S; 3], 0));
    multiply(handle);
    ok!(cuCtxDestroy_v2(context));
    fails!(all.start(handle), CUBLAS_STATUS_EXECUTION_FAILED);
    ok!(cublasDestroy_v2(handle));
    multiply(blas.handle);
}

#[test]
fn each_handle_keeps_to_its_gpu() {
    let devices = [("CUHIP_MOCK_DEVICES", "gfx1100,gfx942"), NO_RECORDER];
    isolated(&devices[usize::from(!is_mock())..], || {
        let blas = blas();
        if get!(cuDeviceGetCount(_)) < 2 {
            return;
        }
        let first = Operands::new([S; 3], 0);
        get!(cuCtxCreate_v2(_, 0, 1));
        let (other, stream) = (get!(cublasCreate_v2(_)), get!(cuStreamCreate(_, 0)));
        ok!(first.start(blas.handle));
        multiply(other);
        ok!(cublasSetStream_v2(blas.handle, stream));
        fails!(first.start(blas.handle), CUBLAS_STATUS_EXECUTION_FAILED);
        get!(cuCtxPopCurrent_v2(_));
        first.expect(1);
    });
}

#[test]
fn threads_share_a_stream_and_perhaps_a_handle() {
    let blas = blas();
    let (shared, context) = (blas.handle, blas.gpu.context);
    std::thread::scope(|scope| {
        for index in 0..4 {
            scope.spawn(move || {
                ok!(cuCtxSetCurrent(context));
                let (handle, x) =
                    (if index < 2 { shared } else { get!(cublasCreate_v2(_)) }, Array::some(S, 3000 + index));
                for _ in 0..10 {
                    let sum = get!(cublasSasum_v2(handle, x.values.len() as i32, x.address as _, 1, _));
                    assert_eq!(f64::from(sum), x.values.iter().map(|value| value.re.abs()).sum::<f64>());
                }
            });
        }
    });
}

#[test]
fn a_fault_sticks() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[NO_RECORDER], || {
        let (blas, all) = (blas(), Operands::new([S; 3], 0));
        // The fault may come before the call returns.
        attempt!(blas, "Sscal", 4, Array::of(S, &[2.0]), 4096, 1);
        fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
        fails!(all.start(blas.handle), CUBLAS_STATUS_EXECUTION_FAILED);
        fails!(cublasCreate_v2(&mut cublasHandle_t::default()), CUBLAS_STATUS_NOT_INITIALIZED);
        ok!(cublasDestroy_v2(blas.handle));
    });
}

#[test]
fn a_child_of_fork_is_refused_and_the_parent_goes_on() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[NO_RECORDER], || {
        let (blas, all) = (blas(), Operands::new([S; 3], 0));
        multiply(blas.handle);
        let (child, mut status) = (status!(libc::fork()), -1);
        if child == 0 {
            let is_right =
                [all.start(blas.handle), status!(cublasDestroy_v2(blas.handle))] == [CUBLAS_STATUS_NOT_INITIALIZED, 0];
            std::process::exit(i32::from(!is_right));
        }
        assert_eq!((status!(libc::waitpid(child, &mut status, 0)), status), (child, 0));
        multiply(blas.handle);
    });
}

#[test]
fn exit_is_clean_with_a_late_load_or_work_in_flight() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[NO_RECORDER], || {
        ok!(cuInit(0));
        std::mem::forget(blas());
    });
    isolated(&[NO_RECORDER], || {
        let handle = get!(cublasCreate_v2(_));
        ok!(Operands::new([S; 3], 0).start(handle));
    });
}

#[test]
fn amds_libraries_load_early_and_only_as_needed() {
    only_if!(is_cuhip(), "cuhip");
    let loaded = || {
        ["librocblas", "librocsolver"].map(|name| std::fs::read_to_string("/proc/self/maps").unwrap().contains(name))
    };
    isolated(&[NO_RECORDER], || {
        ok!(cuInit(0));
        assert_eq!(loaded(), [false; 2]);
    });
    isolated(&[NO_RECORDER], || {
        get!(cublasGetProperty(MAJOR_VERSION, _));
        assert_eq!(loaded(), [false; 2]);
        ok!(cuInit(0));
        assert_eq!(loaded(), [true, false]);
    });
}
