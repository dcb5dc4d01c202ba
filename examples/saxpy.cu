// An ordinary CUDA C++ program: y = a * x + y on the GPU, checked on the CPU.
#include <cstdio>
#include <vector>

__global__ void saxpy(int count, float a, const float *x, float *y) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) y[index] += a * x[index];
}

int main() {
    const int count = 10000, block = 256;
    const size_t bytes = count * sizeof(float);
    std::vector<float> x(count), y(count, 1);
    for (int index = 0; index < count; index++) x[index] = index;

    float *device_x, *device_y;
    cudaMalloc(&device_x, bytes);
    cudaMalloc(&device_y, bytes);
    cudaMemcpy(device_x, x.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(device_y, y.data(), bytes, cudaMemcpyHostToDevice);
    saxpy<<<(count + block - 1) / block, block>>>(count, 2, device_x, device_y);
    cudaMemcpy(y.data(), device_y, bytes, cudaMemcpyDeviceToHost);
    if (cudaError_t error = cudaGetLastError()) return printf("%s\n", cudaGetErrorString(error)), 1;

    for (int index = 0; index < count; index++) {
        if (y[index] != 2 * x[index] + 1) return printf("y[%d] is %g\n", index, y[index]), 1;
    }
    puts("ok");
}
