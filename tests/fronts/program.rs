//! Calls of the two libraries.

use cuhip_testkit::*;

use crate::nvrtc_generated::*;

pub const ALONE: &[(&str, &str)] = &[("CUHIP_NVRTC", "none"), ("CUHIP_NVJITLINK", "none"), ("CUHIP_LOG", "info")];

pub fn pointers(strings: &[&str]) -> Vec<*const c_char> {
    strings.iter().map(|&text| CString::new(text).unwrap().into_raw().cast_const()).collect()
}

/// What a pair of functions gives, of which the first has the size.
#[track_caller]
pub fn fetch<H: Copy, B>(
    handle: H,
    size: unsafe fn(H, *mut usize) -> u32,
    fill: unsafe fn(H, *mut B) -> u32,
) -> Vec<u8> {
    let mut bytes = vec![1; get!(size(handle, _))];
    ok!(fill(handle, bytes.as_mut_ptr().cast()));
    bytes
}

/// The text must end at its first NUL.
#[track_caller]
pub fn terminated(bytes: Vec<u8>) -> String {
    CString::from_vec_with_nul(bytes).unwrap().into_string().unwrap()
}

pub struct Program(pub nvrtcProgram);

impl Program {
    pub fn new(source: &str, headers: &[(&str, &str)]) -> Self {
        let (names, texts): (Vec<_>, Vec<_>) = headers.iter().copied().unzip();
        let (mut names, mut texts, given) =
            (pointers(&names), pointers(&texts), pointers(&[source, "my \"kernel\".cu"]));
        Self(get!(nvrtcCreateProgram(
            _,
            given[0],
            given[1],
            names.len() as i32,
            texts.as_mut_ptr(),
            names.as_mut_ptr()
        )))
    }

    pub fn compile(&self, options: &[&str]) -> nvrtcResult {
        status!(nvrtcCompileProgram(self.0, options.len() as i32, pointers(options).as_mut_ptr()))
    }

    pub fn log(&self) -> String {
        terminated(fetch(self.0, nvrtcGetProgramLogSize, nvrtcGetProgramLog))
    }

    /// Compiles, and gives what stands for the PTX.
    #[track_caller]
    pub fn text(&self, options: &[&str]) -> String {
        assert_eq!(self.compile(options), NVRTC_SUCCESS, "{}", self.log());
        terminated(fetch(self.0, nvrtcGetPTXSize, nvrtcGetPTX))
    }
}

/// Runs a kernel that takes an array with a word for each thread.
#[track_caller]
pub fn run(image: &str, name: &str, threads: u32) -> Vec<u32> {
    let gpu = gpu();
    let out = gpu.zeros(4 * threads as usize);
    gpu.launch(gpu.kernel(image, name), 1, threads, params![out]);
    gpu.read(out, threads as usize)
}
