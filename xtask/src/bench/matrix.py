"""Runs and checks each matrix kernel from NVIDIA's PTX and from AMD's compiler, and prints a line of JSON for each.

    cuhip run -- python matrix.py HIPRTC_LIBRARY REPEATS [NAME...]

With no repeats the sizes suit the emulator, and each kernel is launched once. Otherwise they fill a GPU, and are timed.
"""

import ctypes
import json
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import triton
import triton.language as tl
from numpy.typing import NDArray
from triton.backends.compiler import GPUTarget

HERE = Path(__file__).parent
CUDA = ctypes.CDLL("libcuda.so.1")
LOCAL_BYTES, REGISTERS = 3, 4
TILE = 128


@dataclass
class Code:
    image: bytes
    threads: int
    shared_bytes: int = 0


@dataclass
class Case:
    kernel: str
    grid: tuple[int, int]
    inputs: list[NDArray[Any]]
    length: int
    # The first rows of the result.
    expected: NDArray[Any]
    result_bytes: int


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if status := library[name](*arguments):
        sys.exit(f"{name} gave {status}")


def make(name: str, *arguments: object) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    call(CUDA, name, ctypes.byref(handle), *arguments)
    return handle


def number(name: str, *arguments: object) -> int:
    value = ctypes.c_int()
    call(CUDA, name, ctypes.byref(value), *arguments)
    return value.value


def from_nvcc() -> bytes:
    nvcc = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/nvcc")
    with tempfile.NamedTemporaryFile() as output:
        options = ["-ptx", "-arch=sm_86", "--use_fast_math", "-o", output.name]
        subprocess.run([nvcc, *options, HERE / "matrix.cu"], check=True)
        return Path(output.name).read_bytes()


def from_hiprtc(path: str) -> bytes:
    hiprtc, program, size = ctypes.CDLL(path), ctypes.c_void_p(), ctypes.c_size_t()
    call(
        hiprtc,
        "hiprtcCreateProgram",
        ctypes.byref(program),
        (HERE / "matrix.hip").read_bytes(),
        b"m.hip",
        0,
        None,
        None,
    )
    options = (ctypes.c_char_p * 2)(b"-O3", b"-ffast-math")
    status = hiprtc.hiprtcCompileProgram(program, len(options), options)
    part = "ProgramLog" if status else "Code"
    call(hiprtc, f"hiprtcGet{part}Size", program, ctypes.byref(size))
    output = ctypes.create_string_buffer(size.value)
    call(hiprtc, f"hiprtcGet{part}", program, output)
    if status:
        sys.exit(output.value.decode())
    return output.raw


def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, depth: tl.tensor) -> None:
    width, steps = tl.num_programs(0) * 128, tl.arange(0, 32)
    rows, columns = tl.program_id(1) * 128 + tl.arange(0, 128), tl.program_id(0) * 128 + tl.arange(0, 128)
    a += rows[:, None] * depth + steps[None, :]
    b += steps[:, None] * width + columns[None, :]
    sums = tl.zeros((128, 128), tl.float32)
    for _ in range(0, depth, 32):
        sums = tl.dot(tl.load(a), tl.load(b), sums)
        a += 32
        b += 32 * width
    tl.store(c + rows[:, None] * width + columns[None, :], sums)


def from_triton(target: GPUTarget) -> Code:
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "depth": "i32"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
    source = triton.compiler.ASTSource(triton.jit(matmul), signature, attrs=aligned)
    compiled = triton.compile(source, target, {"num_warps": 256 // target.warp_size})
    image = compiled.asm["ptx"].encode() if target.backend == "cuda" else compiled.asm["hsaco"]
    return Code(image, 256, compiled.metadata.shared)


def cases(is_timed: bool) -> Iterator[Case]:
    random = numpy.random.default_rng(1)
    tiles, depth = (32, 4096) if is_timed else (1, 2048)
    a, b = random.integers(0, 4, (2, tiles * TILE, depth)).astype(numpy.float32)
    product, grid, size = a[:TILE] @ b.T, (tiles, tiles), 4 * (tiles * TILE) ** 2
    halves = [factor.astype(numpy.float16) for factor in (a, b)]
    bfloats = [(factor.view(numpy.uint32) >> 16).astype(numpy.uint16) for factor in (a, b)]
    yield Case("gemm_f16", grid, halves, depth // 8, product, size)
    yield Case("gemm_bf16", grid, bfloats, depth // 8, product, size)
    yield Case(
        "gemm_s8", grid, [it.astype(numpy.int8) for it in (a, b)], depth // 16, product.astype(numpy.int32), size
    )
    yield Case("matmul", grid, [halves[0], halves[1].T.copy()], depth, product, size)

    blocks, keys = (4096, 4096) if is_timed else (1, 1024)
    queries = random.uniform(-1, 1, (64 * blocks, 64)).astype(numpy.float16)
    pairs = random.uniform(0, 1, (2, keys, 64)).astype(numpy.float16)
    weights = numpy.exp2(queries[:64].astype(numpy.float32) @ pairs[0].T)
    expected = weights @ pairs[1] / weights.sum(axis=1, keepdims=True)
    yield Case("attention", (blocks, 1), [queries, pairs], keys, expected, 4 * queries.size)


def run(case: Case, code: Code, repeats: int) -> dict[str, object]:
    kernel = make("cuModuleGetFunction", make("cuModuleLoadData", code.image), case.kernel.encode())
    sizes = [ctypes.c_size_t(size) for size in [*(array.nbytes for array in case.inputs), case.result_bytes]]
    buffers = [make("cuMemAlloc_v2", size) for size in sizes]
    for buffer, array, size in zip(buffers, case.inputs, sizes, strict=False):
        call(CUDA, "cuMemcpyHtoD_v2", buffer, array.ctypes, size)
    call(CUDA, "cuMemsetD8_v2", buffers[-1], 0, sizes[-1])
    # Triton adds two pointers that this kernel does not use.
    values = [*buffers, ctypes.c_int(case.length), ctypes.c_void_p(), ctypes.c_void_p()]
    arguments = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    start, end, elapsed, times = make("cuEventCreate", 0), make("cuEventCreate", 0), ctypes.c_float(), []
    for _ in range(1 + repeats):
        call(CUDA, "cuEventRecord", start, None)
        call(
            CUDA, "cuLaunchKernel", kernel, *case.grid, 1, code.threads, 1, 1, code.shared_bytes, None, arguments, None
        )
        call(CUDA, "cuEventRecord", end, None)
        call(CUDA, "cuEventSynchronize", end)
        call(CUDA, "cuEventElapsedTime", ctypes.byref(elapsed), start, end)
        times.append(elapsed.value)
    found = numpy.empty_like(case.expected)
    call(CUDA, "cuMemcpyDtoH_v2", found.ctypes, buffers[-1], ctypes.c_size_t(found.nbytes))
    numpy.testing.assert_allclose(
        found, case.expected, 2e-3 if case.kernel == "attention" else 1e-6, err_msg=case.kernel
    )
    for buffer in buffers:
        call(CUDA, "cuMemFree_v2", buffer)
    shared_bytes = ctypes.c_size_t(code.shared_bytes)
    return {
        "milliseconds": times[1:],
        "registers": number("cuFuncGetAttribute", REGISTERS, kernel),
        "scratch_bytes": number("cuFuncGetAttribute", LOCAL_BYTES, kernel),
        "blocks": number("cuOccupancyMaxActiveBlocksPerMultiprocessor", kernel, code.threads, shared_bytes),
    }


def main(hiprtc: str, repeats: int, names: list[str]) -> None:
    call(CUDA, "cuInit", 0)
    call(CUDA, "cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
    images = [from_nvcc(), from_hiprtc(hiprtc)]
    gfx = re.findall(rb"amdhsa--(gfx\w+)", images[1])[0].decode()
    targets = [GPUTarget("cuda", 86, 32), GPUTarget("hip", gfx, 64 if gfx.startswith("gfx9") else 32)]
    for case in (case for case in cases(repeats > 0) if not names or case.kernel in names):
        if case.kernel == "matmul":
            codes = [from_triton(target) for target in targets]
        else:
            codes = [Code(image, 128 if case.kernel == "attention" else 256) for image in images]
        sides = [run(case, code, repeats) for code in codes]
        print(json.dumps({"kernel": case.kernel, "gfx": gfx, "sides": sides}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
