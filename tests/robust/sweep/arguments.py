"""Good arguments for any function, found from the names and types of its parameters."""

import re

from api import ENUMS, buffer, call, make, must, parameters, plain
from objects import ACCESS, ARRAY, GRANULE, HARMLESS, ON_DEVICE, PHYSICAL, PINNED, POOL, PTX, SHAPE, SIZE, within

# For each type of handle, the attribute of `Objects` that has one.
HANDLES = {
    "CUcontext": "context",
    "CUstream": "stream",
    "CUevent": "event",
    "CUmodule": "module",
    "CUfunction": "function",
    "CUlibrary": "library",
    "CUkernel": "kernel",
    "CUlinkState": "link",
    "CUarray": "array",
    "CUmipmappedArray": "mipmap",
    "CUtexObject": "texture",
    "CUsurfObject": "surface",
    "CUmemoryPool": "pool",
    "CUmemGenericAllocationHandle": "physical",
    "CUgraph": "graph",
    "CUuserObject": "user_object",
    "CUlogsCallbackHandle": "log_callback",
    "CUdeviceptr": "memory",
}
NODE_KINDS = "Kernel|Memcpy|Memset|Host|BatchMemOp|MemAlloc|MemFree|ChildGraph|EventRecord|EventWait"


def kind_of(function):
    found = re.search(NODE_KINDS, function)
    return found[0] if found else "Kernel"


def executable(objects, function):
    objects.node(kind_of(function))
    return objects.executable


def edge(objects, function):
    ends = [objects.node("Empty", "from")], [objects.node("Empty", "to")]
    if "Remove" in function:
        must("cuGraphAddDependencies", objects.graph, *ends, 0, 1)
    return ends[0]


def capturing(objects, _):
    must("cuStreamBeginCapture", objects.stream, 2)
    return objects.stream


def shaped(objects, _):
    call("cuFuncSetBlockShape", objects.function, 1, 1, 1)
    call("cuParamSetSize", objects.function, 8)
    return objects.function


def linked(objects, _):
    must("cuLinkAddData", objects.link, 1, PTX, len(PTX) + 1, b"name", 0, 0, 0)
    return objects.link


def batch_copy(objects, _):
    ends = [within(end, {"type": 1, "op.ptr.ptr": objects.memory + 4096 * (end == "dst")}) for end in ("src", "dst")]
    return [ends[0] | ends[1] | within("extent", {"width": 64, "height": 1, "depth": 1}) | {"srcAccessOrder": 1}]


def attribute(name):
    return lambda objects, _: getattr(objects, name)


MANAGED = "cuMem(Advise|Prefetch|Discard|Range).*|cuStreamAttachMemAsync"
# The first whose patterns fit the function, and the parameter's name or type, gives the value.
RULES = [
    ("cuCtx(Destroy|Detach)", "ctx", lambda *_: make("cuCtxCreate", 0, 0, 0)),
    ("cuCtxCreate", "ctxCreateParams", 0),
    ("cuStream(EndCapture|UpdateCaptureDependencies)", "hStream", capturing),
    ("cuStreamUpdateCaptureDependencies|cuStreamBeginCaptureToGraph", "dependencies|numDependencies", 0),
    ("cuLaunch(Grid.*)?", "f", shaped),
    ("cuLinkComplete", "state", linked),
    ("cuIpcGetEventHandle", "event", attribute("shared_event")),
    ("cuIpcOpen.*", "handle", {}),
    ("cuIpcOpenMemHandle|cuMemAllocManaged|cuStreamAttachMemAsync|cuUserObjectCreate", "[fF]lags", 1),
    (MANAGED, "CUdeviceptr", attribute("managed")),
    (MANAGED, "dptrs", lambda objects, _: [objects.managed]),
    ("cuMem(Advise|PrefetchAsync|Range.*)|cuStreamAttachMemAsync", "count|length", SIZE),
    ("cuMemRangeGetAttribute", "dataSize", 4),
    ("cuMemRangeGetAttributes", "dataSizes", [4]),
    ("cuMemRangeGetAttributes|cuPointerGetAttributes", "attributes", [1]),
    ("cuMemRangeGetAttributes|cuPointerGetAttributes", "data", lambda *_: [buffer(b"")]),
    ("cuPointerSetAttribute", "attribute", "CU_POINTER_ATTRIBUTE_SYNC_MEMOPS"),
    ("cuMemFreeAsync|cuMemPoolExportPointer", "CUdeviceptr", attribute("pooled")),
    ("cuMem(AddressFree|Map)", "ptr", attribute("reserved")),
    ("cuMem(Unmap|[GS]etAccess|RetainAllocationHandle)", "ptr|addr", attribute("mapped")),
    ("cuMem(Address.*|Map|Unmap|SetAccess|Create)", "size", GRANULE),
    ("cuMemAddressReserve", "addr", 0),
    ("cuMem.*ImportFromShareableHandle", r"void \*", -1),
    ("cuMemHostRegister", "p", attribute("pageable")),
    ("cuMemHostUnregister", "p", attribute("registered")),
    ("cuMemcpy(.toA|Ato.).*", "CUarray", attribute("row")),
    ("cuGraphAddMemFreeNode", "dptr", lambda objects, _: objects.allocation_in(objects.child)[1]),
    ("cuGraphNodeFindInClone", "hClonedGraph", attribute("clone")),
    ("cuGraph.*Dependencies", "from", edge),
    ("cuGraph.*Dependencies", "to", lambda objects, _: [objects.node("Empty", "to")]),
    ("cuGraphAdd.*", "dependencies", lambda objects, _: [objects.node("Empty")]),
    ("cuGraph(Node)?Get.*", r"size_t \*", [1]),
    ("cuGraph.*", "CUgraphNodeParams .*", [{"type": "CU_GRAPH_NODE_TYPE_HOST", "host.fn": HARMLESS}]),
    ("cuGraph(Exec)?NodeSetParams", "hNode", lambda objects, _: objects.node("Host")),
    ("cuGraphExecNodeSetParams", "hGraphExec", lambda objects, _: executable(objects, "Host")),
    ("cuGraph(Add.*|.*SetParams)", "(node|copy|memset)Params", lambda o, function: [o.description(kind_of(function))]),
    ("cuGraphKernelNode.etAttribute", "attr", "CU_LAUNCH_ATTRIBUTE_PRIORITY"),
    ("cuStream.etAttribute", "attr", "CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY"),
    ("cuStreamSetAttribute", "param", [{"syncPolicy": 1}]),
    ("cu(Func|Kernel)SetAttribute", "attrib", "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"),
    ("cuDeviceSetGraphMemAttribute", "attr", "CU_GRAPH_MEM_ATTR_USED_MEM_HIGH"),
    ("cuDeviceGetByPCIBusId", "pciBusId", b"ffff:ff:1f.7"),
    ("cuDeviceGet(Host|P2P)AtomicCapabilities", "operations", [0]),
    ("cuCtxSetLimit", "value", 1024),
    ("cuGetProcAddress", "symbol", b"cuInit"),
    ("cuGetProcAddress", "cudaVersion", 12000),
    (".*GetGlobal", "name", b"variable"),
    (".*GetManaged", "name", b"managed"),
    (".*Get(Function|Kernel)|cuLinkAddData", "name", b"kernel"),
    ("cuLink.*", "type", "CU_JIT_INPUT_PTX"),
    ("cuLinkAddData", "size", len(PTX) + 1),
    ("cuLinkAddData", "data", PTX),
    ("cuLogsDump.*", "iterator", 0),
    ("cuLogsDumpToMemory", "size", [1024]),
    ("cuStreamBatchMemOp", "paramArray", lambda objects, _: [objects.operation]),
    ("cuParamSet.*", "numbytes", 8),
    (".*Create", "pResDesc", lambda objects, _: [objects.resource]),
    ("cuTexObjectCreate", "pTexDesc", [{"filterMode": 0, "flags": 0}]),
    ("cuTexObjectCreate", "pResViewDesc", 0),
    ("cuArrayCreate", "pAllocateArray", [ARRAY]),
    (".*Create", "pAllocateArray|pMipmappedArrayDesc", [ARRAY | {"Depth": 0, "Flags": 0}]),
    ("cuMemcpy2D.*", "pCopy", lambda objects, _: [objects.copy | {"Height": 2}]),
    (
        "cuMemcpy3DPeer.*",
        "pCopy",
        lambda o, _: [o.copy | {"Depth": 1, "srcContext": o.context, "dstContext": o.context}],
    ),
    ("cuMemcpy3D.*", "pCopy", lambda objects, _: [objects.copy | {"Depth": 1, "srcLOD": 0}]),
    ("cuMem(Create|GetAllocationGranularity)", "prop", [PHYSICAL]),
    (".*", "opList", batch_copy),
    (".*", "dsts", lambda objects, _: [objects.memory + 4096]),
    (".*", "srcs", lambda objects, _: [objects.memory]),
    (".*", "sizes", [4096]),
    (".*", "attrs", [{"srcAccessOrder": 1, "flags": 0}]),
    (".*", "poolProps", [POOL]),
    (".*", r".*CUmemAccessDesc \*", [ACCESS]),
    (".*", r".*CUmemLocation \*", [ON_DEVICE]),
    (".*", "CUmemLocation", ON_DEVICE),
    (".*", "CUmemAllocationType", PINNED),
    (".*", "CUmemAllocationHandleType", 1),
    (".*", r".*CUlaunchConfig \*", lambda objects, _: [SHAPE | {"hStream": objects.stream}]),
    (".*", "instantiateParams", [{"flags": 0}]),
    (".*", "kernelParams", lambda *_: [buffer(b"")]),
    (".*", r"extra|.*CUgraphEdgeData \*+|.*[oO]ption(s|Values|sValues)|CUoccupancyB2DSize", 0),
    (".*", "image|code|fatCubin", PTX),
    (".*", "fname|fileName|path|pathToFile", attribute("file")),
    (".*", "srcHost|dstHost|p", attribute("pinned")),
    (".*", "childGraph", attribute("child")),
    (".*", "CUgraphExec", executable),
    (".*", "CUgraphNode", lambda objects, function: objects.node(kind_of(function))),
    (".*", "CUhostFn|CUstreamCallback|CUlogsCallback", HARMLESS),
    (".*", r".*\*", b""),
    (".*", "ByteCount|bytesize|N|WidthInBytes|len", 64),
    (".*", "dstPitch", 256),
    (".*", "Width|Height|ElementSizeBytes", 4),
    (".*", "blockSize", 32),
    (".*", "count|num(?!.*Options).*|(grid|block)Dim.|grid_.*|[xyz]|initialRefcount", 1),
]


def good_value(objects, function, name, type_):
    for functions, parameter, value in RULES:
        if re.fullmatch(functions, function) and any(re.fullmatch(parameter, word) for word in (name, type_)):
            return value(objects, function) if callable(value) else value
    if type_ in HANDLES:
        return getattr(objects, HANDLES[type_])
    return ENUMS[plain(type_)]["values"][0][1] if plain(type_) in ENUMS else 0


def good(objects, function):
    return {name: good_value(objects, function, name, type_) for name, type_ in parameters(function)}
