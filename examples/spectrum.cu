// A CUDA C++ program that links cuFFT and cuBLAS. It takes the Fourier transform of some signals with the first, and
// again as a product of matrices with the second.
#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>
#include <cufft.h>

#define CHECK(call) if (int status = (call)) printf("%s gave %d\n", #call, status), exit(1)

const int length = 8, signals = 16, count = length * signals;

// Each column of `waves` is a wave of one frequency.
__global__ void fill_waves(cuComplex *waves) {
    cuComplex &value = waves[blockIdx.x * length + threadIdx.x];
    sincospif(-2.0f * blockIdx.x * threadIdx.x / length, &value.y, &value.x);
}

int main() {
    cuComplex samples[count], *input, *waves, *spectra;
    for (int index = 0; index < count; index++) samples[index] = {float(index % 5), float(index % 3)};
    CHECK(cudaMalloc(&input, sizeof samples));
    CHECK(cudaMalloc(&spectra, sizeof samples));
    CHECK(cudaMalloc(&waves, length * length * sizeof *waves));
    CHECK(cudaMemcpy(input, samples, sizeof samples, cudaMemcpyHostToDevice));
    fill_waves<<<length, length>>>(waves);

    cufftHandle plan;
    CHECK(cufftPlan1d(&plan, length, CUFFT_C2C, signals));
    CHECK(cufftExecC2C(plan, input, spectra, CUFFT_FORWARD));

    // spectra = waves * input - spectra, which leaves only rounding errors.
    cublasHandle_t blas;
    const cuComplex one = {1, 0}, minus_one = {-1, 0};
    float size, error;
    CHECK(cublasCreate(&blas));
    CHECK(cublasScnrm2(blas, count, spectra, 1, &size));
    CHECK(cublasCgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, length, signals, length, &one, waves, length, input, length,
                      &minus_one, spectra, length));
    CHECK(cublasScnrm2(blas, count, spectra, 1, &error));
    CHECK(cublasDestroy(blas));
    CHECK(cufftDestroy(plan));

    if (!(error < 1e-5f * size)) return printf("the spectra of size %g differ by %g\n", size, error), 1;
    puts("ok");
}
