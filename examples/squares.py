"""Squares some numbers on the GPU from Python, with ctypes alone, and checks the result."""

import ctypes
import sys

PTX = b"""
.version 7.0
.target sm_75
.address_size 64
.visible .entry square(.param .u64 numbers) {
    .reg .u32 %index, %number;
    .reg .u64 %address;
    mov.u32 %index, %tid.x;
    ld.param.u64 %address, [numbers];
    mad.wide.u32 %address, %index, 4, %address;
    ld.u32 %number, [%address];
    mul.lo.u32 %number, %number, %number;
    st.u32 [%address], %number;
    ret;
}
"""
COUNT = 256

cuda = ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    """Calls a driver function, and exits if it fails."""
    if result := getattr(cuda, name)(*arguments):
        sys.exit(f"{name} failed with error {result}")


def main() -> None:
    device, context = ctypes.c_int(), ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)

    module, square = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuModuleLoadData", ctypes.byref(module), PTX)
    call("cuModuleGetFunction", ctypes.byref(square), module, b"square")

    numbers = (ctypes.c_uint32 * COUNT)(*range(COUNT))
    size, buffer = ctypes.c_size_t(ctypes.sizeof(numbers)), ctypes.c_uint64()
    call("cuMemAlloc_v2", ctypes.byref(buffer), size)
    call("cuMemcpyHtoD_v2", buffer, numbers, size)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(buffer))
    call("cuLaunchKernel", square, 1, 1, 1, COUNT, 1, 1, 0, None, parameters, None)
    call("cuMemcpyDtoH_v2", numbers, buffer, size)

    if list(numbers) != [number * number for number in range(COUNT)]:
        sys.exit(f"wrong squares: {list(numbers)}")
    print("ok")


if __name__ == "__main__":
    main()
