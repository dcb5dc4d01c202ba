"""PyCUDA as its users write it. It compiles with `nvcc --cubin`, and launches with the calls of CUDA 3."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

module = SourceModule("""
__constant__ float offset = 0.5f;
__global__ void scale(float *out, const float *in, float factor) {
    out[threadIdx.x] = in[threadIdx.x] * factor + offset;
}
""")
scale = module.get_function("scale")
values = np.arange(64, dtype=np.float32)
out = np.zeros_like(values)
scale(cuda.Out(out), cuda.In(values), np.float32(3), block=(64, 1, 1))
assert (out == values * 3 + 0.5).all()

on_gpu = gpuarray.to_gpu(values)
cuda.memcpy_htod(module.get_global("offset")[0], np.array([2], np.float32))
scale.prepare("PPf").prepared_call((1, 1), (64, 1, 1), on_gpu.gpudata, on_gpu.gpudata, 2)
assert (on_gpu.get() == values * 2 + 2).all()
assert gpuarray.sum(on_gpu * on_gpu).get() == ((values * 2 + 2) ** 2).sum()
print("ok")
