"""The cases of one function: its good call, that call in each bad state, and with each argument bad in turn."""

import re

from api import ENUMS, buffer, call, field, make, must, parameters, plain, read
from arguments import HANDLES, good
from objects import SIZE, Objects

DESTROYS = re.compile("Destroy|Free(Host|Async)?$|Unload|Release$|Unregister|Unmap|Detach")
SIZES = re.compile(
    "ByteCount|bytesize|size|N|[wW]idth.*|[hH]eight|Depth|.*[pP]itch|.*[oO]ffset|.*InBytes|length|alignment"
)
COUNTS = re.compile("count|num.*|len|dataSize|.*[eE]lementSize.*|NumChannels|initialRefcount")
SHAPES = re.compile("(grid|block)Dim[XZ]|grid_.*|[xz]|blockSize(Limit)?|numBlocks")
FOREIGN = ["CUcontext", "CUstream", "CUevent", "CUmodule", "CUfunction", "CUarray", "CUdeviceptr"]
# A stale one of these is a number that NVIDIA's driver looks up. It would follow any other into freed memory.
CHECKED_WHEN_STALE = ["CUdeviceptr"]


def foreign(type_):
    def get(objects):
        other = Objects("other")
        made = getattr(other, HANDLES[type_])
        must("cuCtxSetCurrent", objects.context)
        objects.undo += other.undo
        return made

    return get


def stale(type_):
    def get(objects):
        other = Objects()
        made = other.node("Empty") if type_ == "CUgraphNode" else getattr(other, HANDLES.get(type_, "executable"))
        other.close()
        return made

    return get


def bad_values(name, type_):
    """Each with its label. A function stands for what it makes from the case's objects."""
    if type_ in HANDLES or type_ in ("CUgraphNode", "CUgraphExec"):
        yield "null", 0
        if type_ in FOREIGN:
            yield "foreign", foreign(type_)
        if type_ not in ("CUcontext", "CUuserObject"):
            yield "freed" if type_ in CHECKED_WHEN_STALE else "stale", stale(type_)
        if type_ == "CUgraphNode":
            yield "empty", lambda objects: objects.node("Empty", "late")
        if type_ == "CUdeviceptr":
            yield "odd", lambda objects: objects.memory + 1
            yield "pinned", lambda objects: objects.pinned
    elif type_.endswith("*") or type_ in ("CUhostFn", "CUstreamCallback", "CUlogsCallback"):
        yield "null", 0
    elif type_ == "CUdevice" or name in ("id", "ordinal"):
        yield from [("-3", -3), ("99", 99)]
    elif "flags" in name.lower():
        yield from [("0", 0), ("1", 1), ("0x100000", 0x100000)]
    elif plain(type_) in ENUMS:
        yield from [("0", 0), ("9999", 9999)]
    elif SHAPES.fullmatch(name):
        yield from [("0", 0), ("-1", -1)]
    elif SIZES.fullmatch(name):
        yield from [("0", 0), ("3", 3), ("long", 2 * SIZE)]
    elif COUNTS.fullmatch(name):
        yield "0", 0
    elif name in ("paramIndex", "level", "sharedMemBytes", "bytes", "dynamicSMemSize", "priority"):
        yield "1000000", 1000000


def changes(function, values):
    """Each is a label, a parameter, perhaps a field of it, and the value to put there."""
    for name, type_ in parameters(function):
        value = values[name][0] if isinstance(values[name], list) else values[name]
        places = [(None, name, type_, values[name])]
        if isinstance(value, dict):
            record = type_.removesuffix("*")
            places += [(path, path.split(".")[-1], field(record, path)[1], value[path]) for path in value]
        for path, last, place_type, present in places:
            for label, bad in bad_values(last, place_type.replace("const ", "")):
                if bad != present:
                    yield f"{name}{'.' + path if path else ''}={label}", name, path, bad


def without_context(_):
    while call("cuCtxPopCurrent", 0) == 0:
        pass


def in_destroyed_context(objects):
    without_context(objects)
    must("cuCtxSetCurrent", primary_after_reset())


def primary_after_reset(known=[]):  # noqa: B006
    active = make("cuDevicePrimaryCtxGetState", 0, buffer(b""), ...)
    if active or not known:
        known[:] = [make("cuDevicePrimaryCtxRetain", 0)]
        must("cuDevicePrimaryCtxReset", 0)
    return known[0]


def in_capture(objects):
    call("cuStreamBeginCapture", objects.stream, 0)


STATES = {
    "good": lambda _: None,
    "no-context": without_context,
    "destroyed": in_destroyed_context,
    "capture": in_capture,
}


def run(function, state, change=None):
    objects = Objects()
    values = good(objects, function)
    if change:
        name, path, bad = change
        bad = bad(objects) if callable(bad) else bad
        if path:
            is_list = isinstance(values[name], list)
            bad = [values[name][0] | {path: bad}] if is_list else values[name] | {path: bad}
        values[name] = bad
    if function == "cuDevicePrimaryCtxRelease":
        make("cuDevicePrimaryCtxRetain", 0)
    if function == "cuCtxCreate" and values["pctx"] != 0:
        values["pctx"] = buffer(b"")
    STATES[state](objects)
    answer = str(call(function, *values.values()))
    has_destroyed = answer == "0" and DESTROYS.search(function)
    if function == "cuCtxCreate" and answer == "0":
        must("cuCtxDestroy", read(values["pctx"]))
    without_context(objects)
    must("cuCtxSetCurrent", objects.context)
    if "stream" in vars(objects) and not (has_destroyed and function == "cuStreamDestroy"):
        is_spoilt = call("cuStreamEndCapture", objects.stream, buffer(b"")) == 901
        answer += "!" * is_spoilt
    must("cuThreadExchangeStreamCaptureMode", [0])
    if function == "cuMemHostRegister" and answer == "0":
        must("cuMemHostUnregister", values["p"])
    must("cuCtxSynchronize")
    if not has_destroyed:
        objects.close()
    return answer


def cases(function):
    """Each is a label, and a function that gives the result. A `!` after that says that a capture was invalidated."""
    for state in STATES:
        yield state, lambda state=state: run(function, state)
    objects = Objects()
    values = good(objects, function)
    if function in ("cuCtxDestroy", "cuCtxDetach"):
        must("cuCtxDestroy", values["ctx"])
    if "stream" in vars(objects):
        call("cuStreamEndCapture", objects.stream, buffer(b""))
    objects.close()
    for label, *change in changes(function, values):
        # The contexts serve every case.
        if not (function in ("cuCtxDestroy", "cuCtxDetach") and "foreign" in label):
            yield label, lambda change=change: run(function, "good", change)
