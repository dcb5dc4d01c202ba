/* Stands for NVIDIA's libcudart_static.a, as far as the redirection looks at it. Each function gives 77. */
static _Thread_local _Alignas(4096) int answer = 77;
int outside_the_runtime(int);

#define FUNCTION(name) \
    __attribute__((visibility("hidden"), aligned(16))) int name(void) { return outside_the_runtime(answer) + RELEASE; }

FUNCTION(cudaGetExportTable)
FUNCTION(__cudaRegisterFatBinary)
FUNCTION(cudaGetLastError)
FUNCTION(cudaLaunchKernel)
FUNCTION(cudaMalloc)
FUNCTION(cudaRuntimeGetVersion)
FUNCTION(cudaFromALaterRelease)
#if MAJOR == 12
FUNCTION(cudaGetDeviceProperties_v2)
#endif
#if MAJOR <= 12
FUNCTION(cudaThreadSynchronize)
#endif
FUNCTION(cudaGraphicsVDPAURegisterOutputSurface)
