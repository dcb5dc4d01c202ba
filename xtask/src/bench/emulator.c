// "emulator OBJECT KERNEL BLOCKS..." launches each kernel, and prints its milliseconds.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call) ((call) ? (fprintf(stderr, "%s failed\n", #call), exit(1)) : (void)0)
#define BYTES (4 << 20)

static double launch(CUfunction kernel, int blocks, void **arguments) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    CHECK(cuLaunchKernel(kernel, blocks, 1, 1, 256, 1, 1, 0, 0, arguments, 0) || cuCtxSynchronize());
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6;
}

int main(int count, char **arguments) {
    CUcontext context;
    CUmodule module;
    CUdeviceptr in, out;
    CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    CHECK(cuModuleLoad(&module, arguments[1]) || cuMemAlloc(&in, BYTES) || cuMemAlloc(&out, BYTES));
    // Numbers of ordinary size and either sign, as halves and as floats.
    static unsigned short values[BYTES / 2];
    for (int index = 0; index < BYTES / 2; index++) values[index] = 0x3800 | (rand() & 0x87ff);
    CHECK(cuMemcpyHtoD(in, values, BYTES) || cuMemcpyHtoD(out, values, BYTES));
    for (int index = 2; index + 1 < count; index += 2) {
        CUfunction kernel;
        CHECK(cuModuleGetFunction(&kernel, module, arguments[index]));
        // The first launch decodes the kernel.
        launch(kernel, 1, (void *[]){&in, &out});
        printf("%f\n", launch(kernel, atoi(arguments[index + 1]), (void *[]){&in, &out}));
    }
    return 0;
}
