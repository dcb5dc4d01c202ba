/* Stands for the libcuda.so.1 that a program was built against elsewhere. As in NVIDIA's link stub, every call fails. */
#define STUB(name) \
  int name(void) { return 34; /* CUDA_ERROR_STUB_LIBRARY */ }

STUB(cuCtxSetCurrent)
STUB(cuDeviceGet)
STUB(cuDeviceGetName)
STUB(cuDevicePrimaryCtxRelease_v2)
STUB(cuDevicePrimaryCtxRetain)
STUB(cuGetErrorName)
STUB(cuInit)
STUB(cuLaunchKernel)
STUB(cuMemAlloc_v2)
STUB(cuMemcpyDtoH_v2)
STUB(cuMemcpyHtoD_v2)
STUB(cuModuleGetFunction)
STUB(cuModuleLoadData)
