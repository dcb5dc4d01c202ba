//! A fresh device for each test, and what nvcc would generate for kernels.ptx.

use std::sync::LazyLock;

use bytemuck::Pod;
pub use cuhip_testkit::*;
use parking_lot::{Mutex, MutexGuard};

pub use crate::generated::*;

pub const PTX: &str = include_str!("kernels.ptx");
pub const DEFAULT: CUstream = CUstream::NULL;
pub const ONE: dim3 = dim3 { x: 1, y: 1, z: 1 };
pub const DEVICE_0: cudaMemLocation = cudaMemLocation { r#type: cudaMemLocationTypeDevice, id: 0 };

/// Device 0 is current. Dropping this resets it.
pub struct Runtime(#[expect(dead_code)] MutexGuard<'static, ()>);

pub fn runtime() -> Runtime {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock();
    ok!(cudaSetDevice(0));
    Runtime(turn)
}

impl Drop for Runtime {
    fn drop(&mut self) {
        status!(cudaSetDevice(0));
        status!(cudaDeviceReset());
    }
}

/// Memory that lasts as long as the process, as a program's own data does.
fn lasting<T>(values: Vec<T>) -> *const c_void {
    values.leak().as_ptr().cast()
}

/// A fat binary with one entry, which is PTX for kind 1 and a cubin for kind 2.
pub fn fatbin(kind: u64, payload: &[u8]) -> *const c_void {
    let size = (payload.len() + 1).next_multiple_of(8);
    let mut words = vec![0x0010_0001_ba55_ed50, 80 + size as u64, 80 << 32 | 0x0101_0000 | kind, size as u64];
    words.extend([64 << 32, 75 << 32 | 0x7_0000, 0, 0x11, 0, 0, 72, 0]);
    let start = words.len();
    words.resize(start + size / 8, 0);
    bytemuck::cast_slice_mut(&mut words[start..])[..payload.len()].copy_from_slice(payload);
    lasting(words)
}

/// With `parts`, it is what separable compilation leaves.
pub fn wrapper(image: *const c_void, parts: &[*const c_void]) -> *const c_void {
    let (version, parts) = if parts.is_empty() { (1, null()) } else { (2, lasting([parts, &[null()]].concat())) };
    lasting(vec![version << 32 | 0x4662_43b1, image as u64, parts as u64])
}

/// An address that stands for a kernel or a variable.
pub fn host_address() -> *const c_void {
    lasting(vec![0_u64; 2])
}

pub struct Module(pub usize);

impl Module {
    pub fn new(ptx: &str) -> Self {
        Self::of(wrapper(fatbin(1, ptx.as_bytes()), &[]))
    }

    pub fn of(wrapper: *const c_void) -> Self {
        Self(status!(__cudaRegisterFatBinary(wrapper)))
    }

    pub fn kernel(&self, name: &'static CStr) -> *const c_void {
        let stub = host_address();
        self.register("__cudaRegisterFunction", stub, name, [-1, 0]);
        stub
    }

    pub fn variable(&self, name: &'static CStr) -> *const c_void {
        let shadow = host_address();
        self.register("__cudaRegisterVar", shadow, name, [0, 16]);
        shadow
    }

    /// With all of nvcc's arguments, which NVIDIA's runtime reads: `more`, and then zeros.
    fn register(&self, function: &'static str, address: *const c_void, name: &'static CStr, more: [i32; 2]) {
        let name = name.as_ptr() as u64;
        maths::call("cudart", function, &[&self.0, &(address as u64), &name, &name, &more[0], &more[1]]);
        note("succeeded", function);
    }
}

/// The host's address for each name in kernels.ptx.
static REGISTERED: LazyLock<Vec<(&CStr, usize)>> = LazyLock::new(|| {
    let module = Module::new(PTX);
    let kernels =
        [c"append", c"add_up", c"shape", c"sample", c"fault"].map(|name| (name, module.kernel(name) as usize));
    let all = [&kernels[..], &[(c"table", module.variable(c"table") as usize)]].concat();
    status!(__cudaRegisterFatBinaryEnd(module.0));
    all
});

/// The stub of a kernel of kernels.ptx.
pub fn kernel(name: &'static CStr) -> *const c_void {
    REGISTERED.iter().find(|(known, _)| *known == name).unwrap().1 as _
}

/// The shadow of `table`.
pub fn table() -> *const c_void {
    kernel(c"table")
}

pub fn launch(kernel: *const c_void, stream: CUstream, arguments: &[*mut c_void]) -> cudaError_t {
    status!(cudaLaunchKernel(kernel, ONE, ONE, arguments.as_ptr().cast_mut(), 0, stream))
}

#[track_caller]
pub fn append(word: *mut c_void, digit: u32, stream: CUstream) {
    ok!(launch(kernel(c"append"), stream, params![word, digit]));
}

pub fn source<T: ?Sized>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

pub fn target<T: ?Sized>(value: &mut T) -> *mut c_void {
    std::ptr::from_mut(value).cast()
}

#[track_caller]
pub fn upload<T: Pod>(values: &[T]) -> *mut c_void {
    let data = get!(cudaMalloc(_, size_of_val(values)));
    ok!(cudaMemcpy(data, source(values), size_of_val(values), cudaMemcpyHostToDevice));
    data
}

/// Reads device memory once all work is done.
#[track_caller]
pub fn read<T: Pod, const COUNT: usize>(data: *const c_void) -> [T; COUNT] {
    let mut values = [T::zeroed(); COUNT];
    ok!(cudaDeviceSynchronize());
    ok!(cudaMemcpy(target(&mut values), data, size_of_val(&values), cudaMemcpyDeviceToHost));
    values
}

#[track_caller]
pub fn bytes_at<const COUNT: usize>(data: *const c_void) -> [u8; COUNT] {
    read(data)
}

#[track_caller]
pub fn word(data: *const c_void) -> u32 {
    read::<u32, 1>(data)[0]
}

#[track_caller]
pub fn pinned<T: Pod>(values: &[T]) -> *mut c_void {
    let data: *mut c_void = get!(cudaMallocHost(_, size_of_val(values)));
    status!(data.copy_from(source(values), size_of_val(values)));
    data
}

#[track_caller]
pub fn stream() -> CUstream {
    get!(cudaStreamCreateWithFlags(_, cudaStreamNonBlocking))
}

#[track_caller]
pub fn attributes(pointer: *const c_void) -> cudaPointerAttributes {
    get!(cudaPointerGetAttributes(_, pointer))
}

pub fn device_count() -> i32 {
    get!(cudaGetDeviceCount(_))
}

/// Holds up a stream's later work until it is dropped.
pub struct Stall(*mut u32);

impl Stall {
    pub fn new(stream: CUstream) -> Self {
        let word = pinned(&[0_u32]);
        ok!(cuStreamWaitValue32_v2(stream, word as u64, 1, CU_STREAM_WAIT_VALUE_EQ));
        Self(word.cast())
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        status!(self.0.write_volatile(1));
    }
}

/// A host function that adds 1 to a `u32`.
pub extern "C" fn increment(word: *mut c_void) {
    status!(word.cast::<u32>().write_volatile(word.cast::<u32>().read_volatile() + 1));
}

pub fn extent(width: usize, height: usize, depth: usize) -> cudaExtent {
    cudaExtent { width, height, depth }
}

pub fn pitched(ptr: *const c_void, pitch: usize, ysize: usize) -> cudaPitchedPtr {
    cudaPitchedPtr { ptr: ptr.cast_mut(), pitch, xsize: pitch, ysize }
}

pub fn channel(x: i32, f: cudaChannelFormatKind) -> cudaChannelFormatDesc {
    status!(cudaCreateChannelDesc(x, 0, 0, 0, f))
}

/// Whether device 0's primary context is active, and whether a context is current.
pub fn state() -> (bool, bool) {
    let ((_, active), current): ((u32, i32), CUcontext) =
        (get!(cuDevicePrimaryCtxGetState(0, _, _)), get!(cuCtxGetCurrent(_)));
    (active != 0, current != CUcontext::NULL)
}
