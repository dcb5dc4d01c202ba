/* Times cublasSgemm beside rocblas_sgemm. Each line is: ours, AMD's.
 * Usage: blas REPEATS SONAME */
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(1)))
#define CALL(library, name, ...) CHECK(((int (*)())dlsym(library, #name))(__VA_ARGS__))

enum { ORDER = 32, PRODUCTS = 100, ROCBLAS_NO_OPERATION = 111 };

static struct {
    void *handle;
    int (*sgemm)(void *, int, int, int, int, int, const float *, CUdeviceptr, int, CUdeviceptr, int, const float *, CUdeviceptr, int);
    int operation;
} sides[2];
static CUdeviceptr a, c;

static void multiply(int side) {
    const float one = 1, zero = 0;
    int n = ORDER, none = sides[side].operation;
    CHECK(sides[side].sgemm(sides[side].handle, none, none, n, n, n, &one, a, n, a, n, &zero, c, n));
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

int main(int count, char **arguments) {
    void *cublas = dlopen("libcublas.so.13", RTLD_NOW);
    CHECK(count != 3 || !cublas);
    CALL(cublas, cublasCreate_v2, &sides[1].handle);
    void *rocblas = dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD);
    CHECK(!rocblas);
    CALL(rocblas, rocblas_create_handle, &sides[0].handle);
    sides[0].sgemm = dlsym(rocblas, "rocblas_sgemm"), sides[0].operation = ROCBLAS_NO_OPERATION;
    sides[1].sgemm = dlsym(cublas, "cublasSgemm_v2");

    CUstream stream;
    volatile unsigned *gate;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemHostAlloc((void **)&gate, sizeof *gate, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemAlloc(&a, ORDER * ORDER * sizeof(float)) || cuMemAlloc(&c, ORDER * ORDER * sizeof(float)));
    CHECK(cuMemsetD32(a, 0, ORDER * ORDER));
    CALL(cublas, cublasSetStream_v2, sides[1].handle, stream);
    void *hip_stream;
    CALL(rocblas, hipStreamCreateWithFlags, &hip_stream, CU_STREAM_NON_BLOCKING);
    CALL(rocblas, rocblas_set_stream, sides[0].handle, hip_stream);
    for (int side = 0; side < 2; side++) {
        multiply(side);
        CALL(rocblas, hipDeviceSynchronize);
    }

    for (int repeat = atoi(arguments[1]); repeat > 0; repeat--) {
        double times[2][PRODUCTS];
        *gate = 0;
        CHECK(cuStreamWaitValue32(stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ));
        CALL(rocblas, hipStreamWaitValue32, hip_stream, gate, 1, CU_STREAM_WAIT_VALUE_EQ, ~0u);
        for (int i = 0; i < 2 * PRODUCTS; i++) {
            int side = (i ^ i / 2) & 1;
            double start = now();
            multiply(side);
            times[side][i / 2] = now() - start;
        }
        *gate = 1;
        CALL(rocblas, hipDeviceSynchronize);
        qsort(times[0], PRODUCTS, sizeof(double), ascending);
        qsort(times[1], PRODUCTS, sizeof(double), ascending);
        printf("%f %f\n", times[1][PRODUCTS / 2], times[0][PRODUCTS / 2]);
    }
}
