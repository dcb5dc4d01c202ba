//! The files themselves.

use crate::support::*;

fn open(soname: &str) -> *mut c_void {
    let path = CString::new(format!("{}/lib/cuhip/cudart/{soname}", dist().display())).unwrap();
    status!(libc::dlopen(path.as_ptr(), libc::RTLD_NOW))
}

#[test]
fn each_major_has_its_own_symbols_under_its_own_version() {
    only_if!(is_cuhip(), "cuhip");
    let cases = [
        (c"cudaMalloc", [true, true]),
        (c"cudaGetDeviceProperties_v2", [true, false]),
        (c"cudaLaunchHostFunc_v2_ptsz", [false, true]),
        (c"cudaGLGetDevices", [true, true]),
    ];
    for (name, expected) in cases {
        let has = |soname: &CStr| {
            !status!(libc::dlvsym(open(soname.to_str().unwrap()), name.as_ptr(), soname.as_ptr())).is_null()
        };
        assert_eq!([c"libcudart.so.12", c"libcudart.so.13"].map(has), expected, "{name:?}");
    }
}

#[test]
fn loading_and_registering_touch_neither_the_driver_nor_the_image() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[], || {
        let library = open("libcudart.so.13");
        let hook = |name: &CStr, arguments: [usize; 4]| {
            type Hook = extern "C" fn(usize, usize, usize, usize) -> usize;
            let code = status!(std::mem::transmute::<*mut c_void, Hook>(libc::dlsym(library, name.as_ptr())));
            code(arguments[0], arguments[1], arguments[2], arguments[3])
        };
        // Reading any of these addresses would crash.
        let module = hook(c"__cudaRegisterFatBinary", [8, 0, 0, 0]);
        hook(c"__cudaRegisterFunction", [module, 16, 24, 24]);
        hook(c"__cudaRegisterVar", [module, 32, 40, 40]);
        hook(c"__cudaRegisterFatBinaryEnd", [module, 0, 0, 0]);
        hook(c"__cudaUnregisterFatBinary", [module, 0, 0, 0]);
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libcuda.so"));
    });
}
