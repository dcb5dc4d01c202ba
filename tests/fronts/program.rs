//! Calls of the two libraries.

use cuhip_testkit::*;

pub const ALONE: &[(&str, &str)] = &[("CUHIP_NVRTC", "none"), ("CUHIP_NVJITLINK", "none"), ("CUHIP_LOG", "info")];

/// Calls a function of a library that `cuhip run` has made findable by this name.
#[macro_export]
macro_rules! call {
    ($library:literal, $name:literal($($argument:expr => $ty:ty),*)) => {
        status!({
            let library = libc::dlopen($library.as_ptr(), libc::RTLD_NOW);
            let function = libc::dlsym(library, $name.as_ptr());
            assert!(!library.is_null() && !function.is_null());
            std::mem::transmute::<*mut c_void, extern "C" fn($($ty),*) -> i32>(function)($($argument),*)
        })
    };
}

pub fn pointers(strings: &[&str]) -> Vec<*const c_char> {
    strings.iter().map(|&text| CString::new(text).unwrap().into_raw().cast_const()).collect()
}

pub struct Program(pub usize);

impl Program {
    pub fn new(source: &str, headers: &[(&str, &str)]) -> Self {
        let (names, texts): (Vec<_>, Vec<_>) = headers.iter().copied().unzip();
        let (names, texts, given, mut handle) =
            (pointers(&names), pointers(&texts), pointers(&[source, "my \"kernel\".cu"]), 0);
        let status = call!(c"libnvrtc.so.12", c"nvrtcCreateProgram"(
            &mut handle => *mut usize, given[0] => *const c_char, given[1] => *const c_char,
            names.len() as i32 => i32, texts.as_ptr() => *const *const c_char, names.as_ptr() => *const *const c_char
        ));
        assert_eq!(status, 0);
        Self(handle)
    }

    pub fn compile(&self, options: &[&str]) -> i32 {
        let options = pointers(options);
        call!(c"libnvrtc.so.13", c"nvrtcCompileProgram"(self.0 => usize, options.len() as i32 => i32, options.as_ptr() => *const *const c_char))
    }

    pub fn log(&self) -> String {
        let mut size = 0;
        assert_eq!(call!(c"libnvrtc.so", c"nvrtcGetProgramLogSize"(self.0 => usize, &mut size => *mut usize)), 0);
        let mut bytes = vec![1; size];
        assert_eq!(call!(c"libnvrtc.so", c"nvrtcGetProgramLog"(self.0 => usize, bytes.as_mut_ptr() => *mut u8)), 0);
        CString::from_vec_with_nul(bytes).unwrap().into_string().unwrap()
    }

    /// Compiles, and gives what stands for the PTX, which must end at its first NUL.
    #[track_caller]
    pub fn text(&self, options: &[&str]) -> String {
        assert_eq!(self.compile(options), 0, "{}", self.log());
        let mut size = 0;
        assert_eq!(call!(c"libnvrtc.so", c"nvrtcGetPTXSize"(self.0 => usize, &mut size => *mut usize)), 0);
        let mut bytes = vec![1; size];
        assert_eq!(call!(c"libnvrtc.so", c"nvrtcGetPTX"(self.0 => usize, bytes.as_mut_ptr() => *mut u8)), 0);
        CString::from_vec_with_nul(bytes).unwrap().into_string().unwrap()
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
