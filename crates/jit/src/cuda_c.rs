//! The headers and options that let comgr compile CUDA C.

use crate::Source;

const HEADER_NAME: &str = "cuhip_cuda.h";
const HEADER: &str = r#"
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __CUHIP_AXES(name, read)                                                                                  \
  struct __cuhip_##name {                                                                                         \
    __declspec(property(get = get_x)) unsigned x;                                                                 \
    __declspec(property(get = get_y)) unsigned y;                                                                 \
    __declspec(property(get = get_z)) unsigned z;                                                                 \
    __device__ static unsigned get_x() { return read##_x(); }                                                     \
    __device__ static unsigned get_y() { return read##_y(); }                                                     \
    __device__ static unsigned get_z() { return read##_z(); }                                                     \
  };                                                                                                              \
  extern const __device__ __attribute__((weak)) __cuhip_##name name;
__CUHIP_AXES(threadIdx, __builtin_amdgcn_workitem_id)
__CUHIP_AXES(blockIdx, __builtin_amdgcn_workgroup_id)
__CUHIP_AXES(blockDim, __builtin_amdgcn_workgroup_size)
"#;

/// A source that a program gave to the driver as an image.
pub(crate) fn source<'a>(name: &'a str, text: &'a [u8]) -> Source<'a> {
    let headers = vec![(HEADER_NAME.into(), HEADER.as_bytes().into())];
    Source {
        name,
        text,
        headers,
        options: ["-std=c++17", "-fdeclspec", "-include", HEADER_NAME].map(String::from).into(),
    }
}
