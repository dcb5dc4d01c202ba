"""Launches each kernel of a PTX file with 64 threads: `sanitize.py FILE BUG`."""

import ctypes
import re
import sys
from ctypes import byref, c_uint64

cuda = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(cuda, name)(*(c_uint64(a) if isinstance(a, int) else a for a in arguments))
    assert status == 0, f"{name} gave {status}"


def make(name, *arguments):
    result = c_uint64()
    call(name, byref(result), *arguments)
    return result.value


call("cuInit", 0)
call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
with open(sys.argv[1], "rb") as file:
    text = file.read()
module = make("cuModuleLoadData", text)
for name in re.findall(rb"\.entry (\w+)", text):
    filled, copied, fresh, freed = (make("cuMemAlloc_v2", 256) for _ in range(4))
    call("cuMemsetD8_v2", filled, 0, 256)
    call("cuMemcpyHtoD_v2", copied, bytes(255), 255)
    call("cuMemFree_v2", freed)
    values = [c_uint64(value) for value in (filled, copied, fresh, freed, int(sys.argv[2]))]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    call("cuLaunchKernel", make("cuModuleGetFunction", module, name), 2, 1, 1, 64, 1, 1, 260, 0, pointers, 0)
    call("cuCtxSynchronize")
print("ended")
