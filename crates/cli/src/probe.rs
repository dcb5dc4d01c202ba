//! Questions that need a GPU. A child process answers them, because it must start in the environment that programs
//! get, and because a broken ROCm may crash or hang.

use std::ffi::{CStr, c_char, c_void};
use std::io::{Read, Seek};
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use cuhip_rocm::hip;
use libloading::Library;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::environment::{Device, Environment};

/// Private to this file. The child takes it as its first argument.
const MARK: &str = "--internal-probe";
/// Starts the line that holds the answer, among whatever ROCm logs.
const ANSWER: &str = "answer: ";
const TIME_LIMIT: Duration = Duration::from_secs(120);

const THREADS: u32 = 64;
const SQUARES: &CStr = c"
.version 7.0
.target sm_75
.address_size 64
.visible .entry squares(.param .u64 out) {
    .reg .u32 %thread;
    .reg .u64 %out;
    mov.u32 %thread, %tid.x;
    ld.param.u64 %out, [out];
    mad.wide.u32 %out, %thread, 4, %out;
    mul.lo.u32 %thread, %thread, %thread;
    st.u32 [%out], %thread;
    ret;
}";

#[derive(Serialize, Deserialize)]
pub struct Hip {
    /// As `hipRuntimeGetVersion` gives it.
    pub version: i32,
    pub gpus: Vec<Gpu>,
}

#[derive(Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    pub arch: String,
    pub memory_bytes: u64,
}

/// What HIP says of itself and of its GPUs, of which there is at least one.
pub fn hip(device: &Device) -> Result<Hip> {
    ask(device, "hip")
}

/// Compiles and runs a kernel through the driver on each of its devices, and returns how many there are.
pub fn run_kernel(device: &Device) -> Result<usize> {
    ask(device, "kernel")
}

fn ask<T: DeserializeOwned>(device: &Device, question: &str) -> Result<T> {
    let (mut answer, mut messages) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = Environment::new(device)?.command(std::env::current_exe()?);
    // A kernel from the cache would say nothing about the compiler.
    command.args([MARK, question]).env("CUDA_CACHE_DISABLE", "1");
    let mut child = command.stdin(Stdio::null()).stdout(answer.try_clone()?).stderr(messages.try_clone()?).spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < TIME_LIMIT {
        std::thread::sleep(Duration::from_millis(5));
    }
    let has_hung = child.try_wait()?.is_none();
    child.kill()?;
    let status = child.wait()?;

    let [answer, messages] = [&mut answer, &mut messages].map(|file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| String::from_utf8_lossy(&bytes).into_owned())
    });
    let (answer, messages) = (answer?, messages?);
    match status.code() {
        Some(0) => Ok(serde_json::from_str(answer.lines().find_map(|line| line.strip_prefix(ANSWER)).unwrap_or(""))?),
        Some(_) => bail!("{}", messages.trim()),
        None if has_hung => bail!("there was no answer in {} s\n{}", TIME_LIMIT.as_secs(), messages.trim()),
        None => bail!("the process crashed ({status})\n{}", messages.trim()),
    }
}

/// The child's side.
pub fn answer_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == MARK)?;
    let answer = match arguments.next()?.to_str()? {
        "hip" => query_hip().and_then(|hip| Ok(serde_json::to_string(&hip)?)),
        _ => run_on_each_device().map(|count| count.to_string()),
    };
    let answer = answer.inspect(|answer| println!("\n{ANSWER}{answer}")).inspect_err(|error| eprintln!("{error:#}"));
    Some(crate::exit_status(answer.is_ok()))
}

fn query_hip() -> Result<Hip> {
    let functions = hip::Functions::load(&cuhip_rocm::open_hip()?.library);
    let too_old = || format!("this HIP is older than {}", hip::Version::OLDEST);
    let get_version = functions.hipRuntimeGetVersion.with_context(too_old)?;
    let get_count = functions.hipGetDeviceCount.with_context(too_old)?;
    let get_properties = functions.hipGetDevicePropertiesR0600.with_context(too_old)?;
    let text = |chars: &[c_char]| chars.iter().take_while(|&&c| c != 0).map(|&c| char::from(c as u8)).collect();

    let (mut version, mut count) = (0, 0);
    // SAFETY: both outputs are valid to write.
    let status = unsafe { get_count(&mut count).max(get_version(&mut version)) };
    ensure!(status == 0 && count > 0, "HIP loads, but finds no GPU (HIP error {status})");
    let describe = |ordinal| {
        let mut properties = hip::hipDeviceProp_tR0600::default();
        // SAFETY: the output is valid to write, and has the layout that the function's name fixes.
        let status = unsafe { get_properties(&mut properties, ordinal) };
        ensure!(status == 0, "HIP cannot describe GPU {ordinal} (HIP error {status})");
        let memory_bytes = properties.totalGlobalMem as u64;
        Ok(Gpu { name: text(&properties.name), arch: text(&properties.gcnArchName), memory_bytes })
    };
    Ok(Hip { version, gpus: (0..count).map(describe).collect::<Result<_>>()? })
}

fn run_on_each_device() -> Result<i32> {
    // SAFETY: the driver is already loaded, under this soname.
    let cuda = unsafe { Library::new("libcuda.so.1") }?;
    /// Calls a driver function. The arguments' types make its signature.
    macro_rules! call {
        ($name:ident($($value:expr => $ty:ty),*)) => {
            // SAFETY: each use below gives the signature that cuda.h has, and pointers that outlive the call.
            let status = unsafe { cuda.get::<unsafe extern "C" fn($($ty),*) -> u32>(stringify!($name).as_bytes())?($($value),*) };
            ensure!(status == 0, "{} failed with error {status}", stringify!($name));
        };
    }
    let mut count = 0;
    call!(cuInit(0 => u32));
    call!(cuDeviceGetCount(&mut count => *mut i32));
    for device in 0..count {
        let (mut context, mut module, mut kernel, mut buffer) = (0, 0, 0, 0);
        let mut squares = [u32::MAX; THREADS as usize];
        call!(cuDevicePrimaryCtxRetain(&mut context => *mut usize, device => i32));
        call!(cuCtxSetCurrent(context => usize));
        call!(cuModuleLoadData(&mut module => *mut usize, SQUARES.as_ptr() => *const c_char));
        call!(cuModuleGetFunction(&mut kernel => *mut usize, module => usize, c"squares".as_ptr() => *const c_char));
        call!(cuMemAlloc_v2(&mut buffer => *mut u64, size_of_val(&squares) => usize));
        let parameters = [(&raw const buffer).cast::<c_void>()];
        call!(cuLaunchKernel(
            kernel => usize, 1 => u32, 1 => u32, 1 => u32, THREADS => u32, 1 => u32, 1 => u32, 0 => u32, 0 => usize,
            parameters.as_ptr() => *const *const c_void, 0 => usize
        ));
        call!(cuMemcpyDtoH_v2(squares.as_mut_ptr() => *mut u32, buffer => u64, size_of_val(&squares) => usize));
        ensure!(
            (0..THREADS).map(|thread| thread * thread).eq(squares),
            "the kernel's result on device {device} is wrong"
        );
    }
    Ok(count)
}
