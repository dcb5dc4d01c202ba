"""The objects that one case uses. Each is made when it is first asked for."""

import ctypes
import mmap
import tempfile
from functools import cache, cached_property

from api import KEPT, buffer, call, encode, field, make, must, read

PTX = b""".version 7.0
.target sm_75
.address_size 64
.global .u32 variable;
.global .attribute(.managed) .u32 managed;
.visible .entry kernel(.param .u64 unused) { ret; }
.visible .entry count(.param .u64 total, .param .u32 step)
{
    .reg .b32 step_value;
    .reg .b64 address;
    ld.param.u64 address, [total];
    ld.param.u32 step_value, [step];
    red.global.add.u32 [address], step_value;
    ret;
}
"""
SIZE = 1 << 16
GRANULE = 2 << 20
HARMLESS = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value
ON_DEVICE = {"type": "CU_MEM_LOCATION_TYPE_DEVICE", "id": 0}
PINNED = "CU_MEM_ALLOCATION_TYPE_PINNED"
ARRAY = {"Width": 64, "Height": 16, "Format": "CU_AD_FORMAT_UNSIGNED_INT32", "NumChannels": 1}


def within(name, fields):
    return {f"{name}.{path}": value for path, value in fields.items()}


POOL = {"allocType": PINNED, "handleTypes": 0} | within("location", ON_DEVICE)
PHYSICAL = {"type": PINNED, "requestedHandleTypes": 0} | within("location", ON_DEVICE)
ACCESS = {"flags": 3} | within("location", ON_DEVICE)
ALLOCATION = {"bytesize": 256} | within("poolProps", POOL)
SHAPE = {f"{what}Dim{axis}": 1 for what in ("grid", "block") for axis in "XYZ"} | {"sharedMemBytes": 0}


@cache
def context(_name):
    made = make("cuCtxCreate", 0, 0, 0)
    must("cuCtxPopCurrent", 0)
    return made


def made_by(create, destroy, arguments=lambda _: ()):
    def get(self):
        made = make(create, *arguments(self))
        if destroy:
            self.undo.append((destroy, made))
        return made

    return cached_property(get)


class Objects:
    def __init__(self, name="main"):
        self.context, self.undo, self.nodes = context(name), [], {}
        must("cuCtxSetCurrent", self.context)

    def close(self):
        must("cuCtxSetCurrent", self.context)
        for step in reversed(self.undo):
            call(*step)

    stream = made_by("cuStreamCreate", "cuStreamDestroy", lambda _: [1])
    second_stream = made_by("cuStreamCreate", "cuStreamDestroy", lambda _: [1])
    new_event = made_by("cuEventCreate", "cuEventDestroy", lambda _: [0])
    shared_event = made_by("cuEventCreate", "cuEventDestroy", lambda _: [6])
    managed = made_by("cuMemAllocManaged", "cuMemFree", lambda _: [SIZE, 1])
    pinned = made_by("cuMemAllocHost", "cuMemFreeHost", lambda _: [4 * SIZE])
    pooled = made_by("cuMemAllocAsync", None, lambda _: [SIZE, 0])
    module = made_by("cuModuleLoadData", "cuModuleUnload", lambda _: [PTX])
    function = made_by("cuModuleGetFunction", None, lambda self: [self.module, b"kernel"])
    library = made_by("cuLibraryLoadData", "cuLibraryUnload", lambda _: [PTX, 0, 0, 0, 0, 0, 0])
    kernel = made_by("cuLibraryGetKernel", None, lambda self: [self.library, b"kernel"])
    link = made_by("cuLinkCreate", "cuLinkDestroy", lambda _: [0, 0, 0, ...])
    array = made_by("cuArrayCreate", "cuArrayDestroy", lambda _: [[ARRAY]])
    row = made_by("cuArrayCreate", "cuArrayDestroy", lambda _: [[ARRAY | {"Width": 1024, "Height": 0}]])
    mipmap = made_by("cuMipmappedArrayCreate", "cuMipmappedArrayDestroy", lambda _: [[ARRAY], 2])
    surface_array = made_by("cuArray3DCreate", "cuArrayDestroy", lambda _: [[ARRAY | {"Flags": 2}]])
    texture = made_by("cuTexObjectCreate", "cuTexObjectDestroy", lambda self: [[self.resource], [{}], 0])
    surface = made_by("cuSurfObjectCreate", "cuSurfObjectDestroy", lambda self: [[self.resource]])
    pool = made_by("cuMemPoolCreate", "cuMemPoolDestroy", lambda _: [[POOL]])
    physical = made_by("cuMemCreate", "cuMemRelease", lambda _: [GRANULE, [PHYSICAL], 0])
    graph = made_by("cuGraphCreate", "cuGraphDestroy", lambda _: [0])
    child = made_by("cuGraphCreate", "cuGraphDestroy", lambda _: [0])
    clone = made_by("cuGraphClone", "cuGraphDestroy", lambda self: [self.graph])
    executable = made_by("cuGraphInstantiateWithFlags", "cuGraphExecDestroy", lambda self: [self.graph, 0])
    user_object = made_by("cuUserObjectCreate", None, lambda _: [0, HARMLESS, 4, 1])
    log_callback = made_by("cuLogsRegisterCallback", "cuLogsUnregisterCallback", lambda _: [HARMLESS, 0, ...])
    uncleared = made_by("cuMemAlloc", "cuMemFree", lambda _: [SIZE])

    @cached_property
    def memory(self):
        must("cuMemsetD8", self.uncleared, 0, SIZE)
        must("cuCtxSynchronize")
        return self.uncleared

    @cached_property
    def event(self):
        made = make("cuEventCreate", 0)
        self.undo.append(("cuEventDestroy", made))
        must("cuEventRecord", made, 0)
        must("cuEventSynchronize", made)
        return made

    @cached_property
    def pageable(self):
        KEPT.append(mmap.mmap(-1, 4 * SIZE))
        return ctypes.addressof(ctypes.c_char.from_buffer(KEPT[-1]))

    @cached_property
    def registered(self):
        self.undo.append(("cuMemHostUnregister", self.pageable))
        must("cuMemHostRegister", self.pageable, SIZE, 0)
        return self.pageable

    @cached_property
    def reserved(self):
        made = make("cuMemAddressReserve", GRANULE, 0, 0, 0)
        self.undo.append(("cuMemAddressFree", made, GRANULE))
        return made

    @cached_property
    def mapped(self):
        must("cuMemMap", self.reserved, GRANULE, 0, self.physical, 0)
        self.undo.append(("cuMemUnmap", self.reserved, GRANULE))
        return self.reserved

    @cached_property
    def file(self):
        self.open_file = tempfile.NamedTemporaryFile(suffix=".ptx")  # noqa: SIM115
        self.open_file.write(PTX)
        self.open_file.flush()
        return self.open_file.name.encode()

    @property
    def resource(self):
        return {"resType": "CU_RESOURCE_TYPE_ARRAY", "res.array.hArray": self.surface_array, "flags": 0}

    @property
    def copy(self):
        source = {"srcMemoryType": "CU_MEMORYTYPE_HOST", "srcHost": self.pinned, "srcPitch": 256, "srcXInBytes": 0}
        target = {"dstMemoryType": "CU_MEMORYTYPE_DEVICE", "dstDevice": self.memory, "dstPitch": 256}
        return source | target | {"WidthInBytes": 64, "Height": 1}

    @property
    def operation(self):
        return within("writeValue", {"operation": 2, "address": self.memory, "flags": 0})

    def description(self, kind):
        """The parameters of a node."""
        return {
            "Kernel": lambda: {"func": self.function, "kernelParams": [buffer(b"")]} | SHAPE,
            "Memcpy": lambda: self.copy | {"Depth": 1},
            "Memset": lambda: {"dst": self.memory, "pitch": 256, "elementSize": 4, "width": 16, "height": 1},
            "Host": lambda: {"fn": HARMLESS},
            "BatchMemOp": lambda: {"ctx": self.context, "count": 1, "paramArray": [self.operation], "flags": 0},
            "MemAlloc": lambda: ALLOCATION,
        }[kind]()

    def allocation_in(self, graph):
        description = buffer(encode("CUDA_MEM_ALLOC_NODE_PARAMS", ALLOCATION))
        node = make("cuGraphAddMemAllocNode", graph, 0, 0, description)
        return node, read(description + field("CUDA_MEM_ALLOC_NODE_PARAMS", "dptr")[0])

    def node(self, kind, name=""):
        """A node of `graph`."""
        if (kind, name) not in self.nodes:
            rest = {
                "Empty": list,
                "ChildGraph": lambda: [self.child],
                "EventRecord": lambda: [self.event],
                "EventWait": lambda: [self.event],
                "MemFree": lambda: [self.allocation_in(self.child)[1]],
            }.get(kind, lambda: [[self.description(kind)]] + [self.context] * (kind in ("Memcpy", "Memset")))
            self.nodes[kind, name] = make(f"cuGraphAdd{kind}Node", self.graph, 0, 0, *rest())
        return self.nodes[kind, name]
