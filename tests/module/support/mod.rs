//! Small kernels, and ways to load and run them. Most kernels here store one number through their only parameter.

pub mod amd;
pub mod client;
#[allow(dead_code)]
#[path = "../../../crates/image/tests/images/build.rs"]
pub mod containers;
pub mod stand_in;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use cuhip_testkit::*;
pub use tempfile::{TempDir, tempdir};

/// A PTX module.
pub fn ptx(parts: &[&str]) -> String {
    format!(".version 7.0\n.target sm_75\n.address_size 64\n{}\n", parts.join("\n"))
}

/// A kernel that stores what `body` leaves in `%value`.
pub fn entry(name: &str, directives: &str, body: &str) -> String {
    format!(
        ".visible .entry {name}(.param .u64 out) {directives}
{{
    .reg .b32 %value, %r<4>;
    .reg .b64 %out, %rd<4>;
    {body}
    ld.param.u64 %out, [out];
    st.u32 [%out], %value;
    ret;
}}"
    )
}

/// A kernel that stores `value`.
pub fn answering(name: &str, value: u32) -> String {
    entry(name, "", &format!("mov.u32 %value, {value};"))
}

/// A module whose kernel `answer` stores `value`.
pub fn answer(value: u32) -> String {
    ptx(&[&answering("answer", value)])
}

/// A module with an unknown instruction.
pub fn broken() -> String {
    ptx(&[&entry("answer", "", "frobnicate.u32 %value;")])
}

/// A device function that returns what `body` makes of its argument in `%x`.
pub fn device_function(name: &str, body: &str) -> String {
    format!(
        ".visible .func (.reg .b32 %y) {name}(.reg .b32 %a)\n{{ .reg .b32 %x; mov.b32 %x, %a; {body} mov.b32 %y, %x; ret; }}"
    )
}

/// A module with a kernel of each kind of launch bound, and one that has shared memory.
pub fn assorted() -> String {
    let tile =
        ".shared .align 4 .b8 tile[256]; st.volatile.shared.u32 [tile], 1; ld.volatile.shared.u32 %value, [tile];";
    let mixed =
        ".visible .entry mixed(.param .u8 a, .param .u64 b, .param .u16 c, .param .align 16 .b8 d[20]) { ret; }";
    ptx(&[
        ".visible .const .align 4 .u32 table[4] = {1, 2, 3, 4};",
        &entry("tiled", "", tile),
        &entry("bounded", ".maxntid 96", "mov.u32 %value, 2;"),
        &entry("shaped", ".reqntid 32, 2", "mov.u32 %value, 3;"),
        mixed,
    ])
}

/// A module whose kernel `bump` counts in `counter`, which starts at 7, and whose kernel `peek` reads that.
pub fn counting() -> String {
    let bump = "ld.global.u32 %value, [counter]; add.u32 %value, %value, 1; st.global.u32 [counter], %value;";
    ptx(&[
        ".visible .global .align 4 .u32 counter = 7;",
        ".visible .global .attribute(.managed) .align 4 .u32 shared_by_all = 9;",
        &entry("bump", "", bump),
        &entry("peek", "", "ld.global.u32 %value, [counter];"),
        &entry("peek_managed", "", "ld.global.u32 %value, [shared_by_all];"),
    ])
}

/// Launches one thread, and gives the number that it stored.
#[track_caller]
pub fn run(gpu: &Gpu, function: CUfunction) -> u32 {
    let out = gpu.zeros(4);
    gpu.launch(function, 1, 1, params![out]);
    gpu.read(out, 1)[0]
}

#[track_caller]
pub fn run_named(gpu: &Gpu, module: CUmodule, name: &str) -> u32 {
    run(gpu, gpu.function(module, name))
}

/// The image with a NUL after it, as text needs.
pub fn terminated(image: impl AsRef<[u8]>) -> Vec<u8> {
    [image.as_ref(), b"\0"].concat()
}

/// Loads an image from memory that is wiped afterwards. A failure gives its code and the error log.
pub fn load(image: impl AsRef<[u8]>) -> Result<CUmodule, (CUresult, String)> {
    let mut image = terminated(image);
    let result = Options::new(&[]).load(image.as_ptr().cast());
    std::hint::black_box(&mut image).fill(0);
    result
}

/// Asserts that an image is refused with this code, and with a message that has all these words.
#[track_caller]
pub fn refused(image: impl AsRef<[u8]>, expected: CUresult, words: &[&str]) {
    let (code, message) = load(image).expect_err("the image loaded");
    assert_eq!(result_name(code), result_name(expected), "{message}");
    mentions(&message, words);
}

#[track_caller]
pub fn mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "{word:?} is not in:\n{message}");
    }
}

#[track_caller]
pub fn library(image: impl AsRef<[u8]>) -> CUlibrary {
    let image = terminated(image);
    get!(cuLibraryLoadData(_, image.as_ptr().cast(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0))
}

/// Launches take a kernel in place of a function.
pub fn as_function(kernel: CUkernel) -> CUfunction {
    CUfunction::from_bits(kernel.bits())
}

pub fn text(name: *const c_char) -> String {
    // SAFETY: the driver gives terminated names.
    unsafe { CStr::from_ptr(name) }.to_str().unwrap().into()
}

pub fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap()
}

/// Writes a file in `folder`.
pub fn write(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Compiles C text.
pub fn cc(source: &str, output: &Path, options: &[&dyn AsRef<OsStr>]) {
    let folder = tempdir().unwrap();
    let mut command = program("cc");
    command.env_remove("LD_PRELOAD").arg(write(&folder, "source.c", source)).arg("-o").arg(output);
    Finished::run(command.args(options.iter().map(AsRef::as_ref)));
}

const LOG_BYTES: usize = 1 << 16;

/// JIT options. Both logs come first, and a later option of the same key replaces an earlier one.
pub struct Options {
    pub keys: Vec<CUjit_option>,
    pub values: Vec<*mut c_void>,
    logs: [Vec<u8>; 2],
}

impl Options {
    pub fn new(more: &[(CUjit_option, usize)]) -> Self {
        let mut logs = [(); 2].map(|()| [vec![b'x'; LOG_BYTES], vec![0]].concat());
        let usual = [
            (CU_JIT_INFO_LOG_BUFFER, logs[0].as_mut_ptr() as usize),
            (CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, LOG_BYTES),
            (CU_JIT_ERROR_LOG_BUFFER, logs[1].as_mut_ptr() as usize),
            (CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, LOG_BYTES),
        ];
        let (keys, values) = usual.iter().chain(more).map(|&(key, value)| (key, value as *mut c_void)).unzip();
        Self { keys, values, logs }
    }

    pub fn parts(&mut self) -> (u32, *mut CUjit_option, *mut *mut c_void) {
        (self.keys.len() as u32, self.keys.as_mut_ptr(), self.values.as_mut_ptr())
    }

    pub fn load(&mut self, image: *const c_void) -> Result<CUmodule, (CUresult, String)> {
        let (mut module, (count, keys, values)) = (CUmodule::NULL, self.parts());
        match status!(cuModuleLoadDataEx(&mut module, image, count, keys, values)) {
            CUDA_SUCCESS => Ok(module),
            code => Err((code, self.errors())),
        }
    }

    pub fn load_text(&mut self, text: &str) -> Result<CUmodule, (CUresult, String)> {
        self.load(terminated(text).as_ptr().cast())
    }

    pub fn value(&self, key: CUjit_option) -> usize {
        self.values[self.keys.iter().rposition(|&given| given == key).unwrap()] as usize
    }

    pub fn information(&self) -> String {
        text(self.logs[0].as_ptr().cast())
    }

    pub fn errors(&self) -> String {
        text(self.logs[1].as_ptr().cast())
    }
}
