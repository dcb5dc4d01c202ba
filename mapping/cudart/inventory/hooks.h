// What libcudart exports and cuda_runtime_api.h does not declare. nvcc's generated code calls most of it.

// A module is our own handle, which nvcc's code only hands back.
size_t __cudaRegisterFatBinary(const void *wrapper);
void __cudaRegisterFatBinaryEnd(size_t module);
void __cudaUnregisterFatBinary(size_t module);
char __cudaInitModule(size_t module);

// nvcc passes more arguments to these three, which say nothing that the module does not.
void __cudaRegisterFunction(size_t module, const void *stub, const void *unused, const char *name);
void __cudaRegisterVar(size_t module, const void *shadow, const void *unused, const char *name);
void __cudaRegisterManagedVar(size_t module, void **pointer, const void *unused, const char *name);

cudaError_t __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t sharedMem, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *sharedMem, cudaStream_t *stream);
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **args, size_t sharedMem,
                               cudaStream_t stream);

cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);
