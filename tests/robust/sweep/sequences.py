"""Cases that take several calls. Each yields the results that matter."""

import ctypes
import itertools
import zlib

from api import Raw, buffer, call, make, must, read
from objects import ON_DEVICE, Objects

SEQUENCES = {}


def sequence(*variants):
    def register(body):
        def run(variant):
            objects = Objects()
            answer = ",".join(map(str, body(objects, *variant)))
            objects.close()
            return answer

        labelled = [(variant, (variant,)) for variant in variants] or [("all", ())]
        SEQUENCES[body.__name__] = [(str(label), lambda each=each: run(each)) for label, each in labelled]

    return register


def end(stream):
    return call("cuStreamEndCapture", stream, buffer(b""))


def edge_count(graph):
    return make("cuGraphGetEdges", graph, 0, 0, 0, ...)


def capture_event(objects, stream, event):
    memory = objects.memory
    must("cuStreamBeginCapture", stream, 2)
    must("cuMemsetD32Async", memory, 0, 1, stream)
    must("cuEventRecord", event, stream)


@sequence("ended", "destroyed", "recorded-again")
def captured_event(objects, when):
    stream, event, other = objects.stream, objects.new_event, objects.event
    capture_event(objects, stream, event)
    graph = make("cuStreamEndCapture", stream, ...)
    if when != "ended":
        must("cuGraphDestroy", graph)
    if when == "recorded-again":
        must("cuEventRecord", event, stream)
        must("cuStreamSynchronize", stream)
    yield call("cuStreamWaitEvent", stream, event, 0)
    yield call("cuStreamWaitEvent", 0, event, 0)
    yield call("cuEventQuery", event)
    yield call("cuEventSynchronize", event)
    yield call("cuEventElapsedTime", b"", other, event)
    yield call("cuCtxWaitEvent", objects.context, event)
    yield call("cuGraphAddEventWaitNode", b"", objects.graph, 0, 0, event)
    for flags in 0, 1:
        must("cuStreamBeginCapture", stream, 2)
        yield call("cuStreamWaitEvent", stream, event, flags)
        yield end(stream)


@sequence("cuEventQuery", "cuEventSynchronize", "cuEventElapsedTime", "cuCtxWaitEvent", "cuEventDestroy", "legacy")
def event_during_its_capture(objects, use):
    stream, event, other = objects.stream, make("cuEventCreate", 0), objects.event
    capture_event(objects, stream, event)
    before = {"cuEventElapsedTime": [b"", other], "cuCtxWaitEvent": [objects.context]}.get(use, [])
    yield call("cuStreamWaitEvent", 0, event, 0) if use == "legacy" else call(use, *before, event)
    yield end(stream)


@sequence()
def merged_captures(objects):
    first, second, event = objects.stream, objects.second_stream, objects.new_event
    capture_event(objects, first, event)
    must("cuStreamBeginCapture", second, 2)
    yield call("cuStreamWaitEvent", second, event, 0)
    yield from (end(first), end(second))


@sequence("new_event", "event")
def capture_waits_for_outside_event(objects, which):
    event = getattr(objects, which)
    must("cuStreamBeginCapture", objects.stream, 2)
    yield call("cuStreamWaitEvent", objects.stream, event, 0)
    yield end(objects.stream)


@sequence(0, 1, 2, 3, 4, 8, 0x10, 0x18, 0x20, 0x40, 0x80, 0x100)
def context_flags(objects, flags):
    yield call("cuDevicePrimaryCtxSetFlags", 0, flags)
    yield make("cuDevicePrimaryCtxGetState", 0, ..., b"")
    must("cuDevicePrimaryCtxSetFlags", 0, 0)
    yield call("cuCtxSetFlags", flags)
    yield make("cuCtxGetFlags")
    must("cuCtxSetFlags", 0)


@sequence()
def attach_and_detach(objects):
    context = make("cuCtxCreate", 0, 0, 0)
    yield int(make("cuCtxAttach", 0) == context)
    must("cuCtxPushCurrent", objects.context)
    yield call("cuCtxDetach", context)
    must("cuCtxPopCurrent", 0)
    for _ in range(2):
        if make("cuCtxGetCurrent") == context:
            yield call("cuCtxDetach", context)
            yield {context: "same", objects.context: "below", 0: "none"}[make("cuCtxGetCurrent")]


@sequence("attached", "retained")
def detach_primary(_, how):
    context = make("cuDevicePrimaryCtxRetain", 0)
    must("cuCtxSetCurrent", context)
    if how == "attached":
        yield call("cuCtxAttach", b"", 0)
    yield call("cuCtxDetach", context)
    yield int(make("cuCtxGetCurrent") == context)
    yield make("cuDevicePrimaryCtxGetState", 0, b"", ...)
    call("cuDevicePrimaryCtxRelease", 0)


@sequence("whole", "no-shape", "no-size", "short", "long", "after-cuLaunchKernel")
def old_launch(objects, how):
    function, memory = make("cuModuleGetFunction", objects.module, b"count"), objects.memory
    yield call("cuParamSetv", function, 0, memory.to_bytes(8, "little"), 8)
    yield call("cuParamSeti", function, 8, 5)
    if how != "no-shape":
        yield call("cuFuncSetBlockShape", function, 4, 2, 1)
    if how != "no-size":
        yield call("cuParamSetSize", function, {"short": 8, "long": 64}.get(how, 12))
    if how == "after-cuLaunchKernel":
        must("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, 0, [buffer(memory.to_bytes(8, "little")), buffer(b"")], 0)
    yield call("cuLaunchGrid", function, 3, 2)
    if how in ("whole", "long", "no-shape"):
        yield make("cuMemcpyDtoH", memory, 4)


@sequence(8, 4092, 4096, 4100, 32764, 32768)
def old_launch_limits(objects, size):
    yield call("cuParamSetSize", objects.function, size)
    yield call("cuParamSeti", objects.function, size - 4, 0)
    yield call("cuFuncSetBlockShape", objects.function, size, 1, 1)
    yield call("cuFuncSetSharedSize", objects.function, 2 * size)


@sequence()
def shared_event(objects):
    handle, event = buffer(b""), objects.shared_event
    yield call("cuIpcGetEventHandle", handle, objects.event)
    yield call("cuEventCreate", b"", 4)
    yield call("cuEventQuery", event)
    yield call("cuIpcGetEventHandle", handle, event)
    yield call("cuIpcOpenEventHandle", b"", Raw(ctypes.string_at(handle, 64)))
    yield call("cuEventRecord", event, objects.stream)
    yield call("cuEventSynchronize", event)
    yield call("cuEventElapsedTime", b"", event, event)
    yield call("cuGraphAddEventRecordNode", b"", objects.graph, 0, 0, event)
    yield call("cuGraphAddEventWaitNode", b"", objects.graph, 0, 0, event)
    yield call("cuCtxRecordEvent", objects.context, event)
    for flags in 0, 1:
        must("cuStreamBeginCapture", objects.stream, 2)
        yield call("cuEventRecordWithFlags", event, objects.stream, flags)
        yield end(objects.stream)


@sequence()
def edges(objects):
    graph, (first, second, third) = objects.graph, (objects.node("Empty", name) for name in "abc")
    outside = make("cuGraphAddEmptyNode", objects.child, 0, 0)
    yield call("cuGraphAddEmptyNode", b"", graph, [first, first], 2)
    yield call("cuGraphAddEmptyNode", b"", graph, [outside], 1)
    for sources, targets in [
        ([first], [first]),
        ([first], [second]),
        ([first], [second]),
        ([second, first], [third, second]),
    ]:
        yield call("cuGraphAddDependencies", graph, sources, targets, 0, len(sources))
        yield edge_count(graph)
    yield call("cuGraphRemoveDependencies", graph, [first, third], [second, first], 0, 2)
    yield edge_count(graph)
    yield call("cuGraphAddDependencies", graph, [first, third], [third, first], 0, 2)
    yield call("cuGraphInstantiateWithFlags", b"", graph, 0)


@sequence()
def child_graph(objects):
    inner = make("cuGraphChildGraphNodeGetGraph", objects.node("ChildGraph"), ...)
    yield call("cuGraphAddEmptyNode", b"", inner, 0, 0)
    yield call("cuGraphAddChildGraphNode", b"", objects.graph, 0, 0, objects.graph)
    yield call("cuGraphInstantiateWithFlags", b"", inner, 0)
    yield call("cuGraphDestroy", inner)
    objects.undo.clear()


@sequence()
def graph_that_allocates(objects):
    node, address = objects.allocation_in(objects.graph)
    yield call("cuGraphClone", b"", objects.graph)
    yield call("cuGraphDestroyNode", objects.node("Empty"))
    yield call("cuGraphAddMemFreeNode", b"", objects.graph, [node], 1, address)
    yield call("cuGraphAddMemFreeNode", b"", objects.graph, [node], 1, address)
    yield call("cuGraphLaunch", objects.executable, objects.stream)
    yield call("cuGraphInstantiateWithFlags", b"", objects.graph, 0)
    yield call("cuStreamSynchronize", objects.stream)


def strided(objects, function, changes):
    """The status of a copy of 8 bytes by 2 rows with some fields changed, and a checksum of what it wrote."""
    target, source, size = objects.memory, objects.pinned, 4096
    ctypes.memmove(source, bytes(index * 7 % 251 for index in range(size)), size)
    must("cuMemsetD8", target, 0, size)
    copy = objects.copy | {"WidthInBytes": 8, "Height": 2, "srcPitch": 16, "dstPitch": 32}
    status = call(function, [copy | ({"Depth": 1} if "3D" in function else {}) | changes])
    written = buffer(bytes(size))
    must("cuMemcpyDtoH", written, target, size)
    return status or f"{zlib.crc32(ctypes.string_at(written, size)):x}"


@sequence(*(f"{function}/{end}" for function in ("cuMemcpy2D", "cuMemcpy3D") for end in ("src", "dst")))
def row_strides(objects, variant):
    function, end = variant.split("/")
    for height, pitch, x, y in itertools.product([1, 2], [0, 4, 8, 12], [0, 4, 20], [0, 1]):
        yield strided(objects, function, {"Height": height, f"{end}Pitch": pitch, f"{end}XInBytes": x, f"{end}Y": y})


@sequence("src", "dst")
def slice_strides(objects, end):
    for depth, rows, y, z in itertools.product([1, 2], [0, 1, 2, 3], [0, 1, 4], [0, 1]):
        changes = {"Depth": depth, "srcHeight": 5, "dstHeight": 5, f"{end}Height": rows, f"{end}Y": y, f"{end}Z": z}
        yield strided(objects, "cuMemcpy3D", changes)


@sequence("Memcpy", "Memset")
def new_shape_in_executable(objects, kind):
    width, height = ("WidthInBytes", "Height") if kind == "Memcpy" else ("width", "height")
    for before, after in itertools.product([(8, 1), (8, 2)], [(8, 1), (4, 1), (8, 2), (4, 2), (8, 3)]):
        old, new = ([objects.description(kind) | dict(zip([width, height], shape))] for shape in (before, after))
        graph = make("cuGraphCreate", 0)
        node = make(f"cuGraphAdd{kind}Node", graph, 0, 0, old, objects.context)
        executable = make("cuGraphInstantiateWithFlags", graph, 0)
        yield call(f"cuGraphExec{kind}NodeSetParams", executable, node, new, objects.context)
        objects.undo += [("cuGraphDestroy", graph), ("cuGraphExecDestroy", executable)]


@sequence("memory", "pinned", "managed", "pooled", "pageable", "reserved", "mapped")
def access_to(objects, kind):
    flags = buffer(b"")
    yield call("cuMemGetAccess", flags, [ON_DEVICE], getattr(objects, kind))
    yield read(flags)
