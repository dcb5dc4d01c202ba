//! A fresh context for each test, and the steps that most tests take.

use std::time::{Duration, Instant};

use bytemuck::Pod;
use parking_lot::{Mutex, MutexGuard};

use crate::*;

/// A new current context on device 0. Dropping it frees all that the test made there.
pub struct Gpu {
    /// The context.
    pub context: CUcontext,
    _turn: MutexGuard<'static, ()>,
}

/// Waits for this test's turn, since the default stream and HIP's state are shared by a whole process.
pub fn gpu() -> Gpu {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    ok!(cuInit(0));
    Gpu { context: get!(cuCtxCreate_v2(_, 0, 0)), _turn }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // The test may have destroyed it, and may have left others current.
        while status!(cuCtxPopCurrent_v2(&mut CUcontext::default())) == CUDA_SUCCESS {}
        status!(cuCtxDestroy_v2(self.context));
    }
}

/// The size of a grid or a block: one number, or three.
pub trait Dimensions {
    /// Along x, y and z.
    fn sizes(self) -> [u32; 3];
}

impl Dimensions for u32 {
    fn sizes(self) -> [u32; 3] {
        [self, 1, 1]
    }
}

impl Dimensions for [u32; 3] {
    fn sizes(self) -> [u32; 3] {
        self
    }
}

/// These act on the current context.
impl Gpu {
    /// New device memory that holds `values`.
    #[track_caller]
    pub fn upload<T: Pod>(&self, values: &[T]) -> CUdeviceptr {
        let address = get!(cuMemAlloc_v2(_, size_of_val(values)));
        ok!(cuMemcpyHtoD_v2(address, values.as_ptr().cast(), size_of_val(values)));
        address
    }

    /// New device memory that holds zeros.
    #[track_caller]
    pub fn zeros(&self, bytes: usize) -> CUdeviceptr {
        self.upload(&vec![0_u8; bytes])
    }

    /// Reads device memory, after the work of the default stream and of blocking ones.
    #[track_caller]
    pub fn read<T: Pod>(&self, address: CUdeviceptr, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        ok!(cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), address, size_of_val(&*values)));
        values
    }

    /// A new non-blocking stream.
    #[track_caller]
    pub fn stream(&self) -> CUstream {
        get!(cuStreamCreate(_, CU_STREAM_NON_BLOCKING))
    }

    /// A new event that has a time.
    #[track_caller]
    pub fn event(&self) -> CUevent {
        get!(cuEventCreate(_, CU_EVENT_DEFAULT))
    }

    /// Loads PTX or source text.
    #[track_caller]
    pub fn module(&self, text: &str) -> CUmodule {
        let text = CString::new(text).unwrap();
        get!(cuModuleLoadData(_, text.as_ptr().cast()))
    }

    /// Looks up a kernel.
    #[track_caller]
    pub fn function(&self, module: CUmodule, name: &str) -> CUfunction {
        let name = CString::new(name).unwrap();
        get!(cuModuleGetFunction(_, module, name.as_ptr()))
    }

    /// Loads a text and looks up one of its kernels.
    #[track_caller]
    pub fn kernel(&self, text: &str, name: &str) -> CUfunction {
        self.function(self.module(text), name)
    }

    /// Launches, and gives the result. `params!` makes the arguments.
    pub fn try_launch(
        &self,
        function: CUfunction,
        grid: impl Dimensions,
        block: impl Dimensions,
        shared_bytes: u32,
        stream: CUstream,
        arguments: &[*mut c_void],
    ) -> CUresult {
        let ([x, y, z], [width, height, depth]) = (grid.sizes(), block.sizes());
        let arguments = arguments.as_ptr().cast_mut();
        status!(cuLaunchKernel(function, x, y, z, width, height, depth, shared_bytes, stream, arguments, null_mut()))
    }

    /// Launches in the default stream.
    #[track_caller]
    pub fn launch(
        &self,
        function: CUfunction,
        grid: impl Dimensions,
        block: impl Dimensions,
        arguments: &[*mut c_void],
    ) {
        ok!(self.try_launch(function, grid, block, 0, CUstream::NULL, arguments));
    }

    /// Waits for the context's work.
    #[track_caller]
    pub fn synchronize(&self) {
        ok!(cuCtxSynchronize());
    }

    /// Holds up a stream's later work until the result is dropped.
    #[track_caller]
    pub fn block(&self, stream: CUstream) -> Gate {
        let word: *mut c_void = get!(cuMemHostAlloc(_, 4, CU_MEMHOSTALLOC_DEVICEMAP));
        Gate::close(stream, word.cast())
    }
}

/// Holds up a stream for as long as it exists. Drop it before its context.
pub struct Gate(*mut u32);

impl Gate {
    #[track_caller]
    fn close(stream: CUstream, word: *mut u32) -> Self {
        let gate = Self(word);
        gate.set(0);
        ok!(cuStreamWaitValue32_v2(stream, word as CUdeviceptr, 1, CU_STREAM_WAIT_VALUE_EQ));
        gate
    }

    fn set(&self, value: u32) {
        // SAFETY: the word is pinned memory that lives as long as the context.
        unsafe { self.0.write_volatile(value) }
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.set(1);
    }
}

/// Polls until `condition` holds. The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "the condition never held");
        std::thread::sleep(Duration::from_millis(1));
    }
}
