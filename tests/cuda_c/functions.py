"""Runs each documented device function, and compares its results with those of NVIDIA's NVRTC and hardware.

An approximate function agrees if it is within twice its documented bound of NVIDIA's, since each may be off by that
bound. Any NaN matches any NaN. `recorded.json` has the results of those functions, and a checksum for the others.
"""

import argparse
import base64
import ctypes
import json
import math
import pathlib
import random
import struct
import sys
import zlib
from collections.abc import Iterator

from expressions import GROUPS, Case
from nvrtc import CompileError, to_ptx

HERE = pathlib.Path(__file__).parent
THREADS = 64
PER_KERNEL = 20
WITH_HEADERS = ("half", "bfloat16", "groups")
# For each kind of float: its bits, and the encoding of infinity.
FLOATS = {"f": (32, 0x7F800000), "d": (64, 0x7FF << 52), "h": (16, 0x7C00), "b": (16, 0x7F80)}


def inputs() -> bytes:
    """The structs that functions.cu calls Inputs. The first have special values."""
    rng = random.Random(1)

    def real(row: int, limit: int) -> float:
        special = [0.0, -0.0, math.inf, -math.inf, math.nan, 1.0, -1.0, 0.5, -2.5, 2.0 ** (-limit - 9), 2.0**limit, 3.0]
        if row < len(special):
            return special[row]
        scale = (1, 1, 4, 12, 90, 2.0 ** int(rng.random() * 2 * limit - limit))[row % 6]
        return (rng.random() * 1.5 - 0.5) * scale

    def whole(row: int, bits: int) -> int:
        special = [0, 1, 2**bits - 1, 2 ** (bits - 1), 2 ** (bits - 1) - 1, 0x80807F7F, 0x8000_0100]
        return special[row] if row < len(special) else rng.getrandbits(bits) >> (row % 4 == 0) * (row % bits)

    def row(t: int) -> bytes:
        rows = (t, t * 5 % THREADS, t * 11 % THREADS)
        numbers = [
            *(real(it, 1022) for it in rows),
            *(whole(it, 64) for it in rows[:2]),
            *(real(it, 126) for it in rows),
        ]
        return struct.pack("<3d2Q4f4I", *numbers, rng.random() * 6 - 3, *(whole(it, 32) for it in rows), 0)

    return b"".join(map(row, range(THREADS)))


class Gpu:
    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 0))
        self.inputs, self.out, self.objects = (
            self.put(inputs()),
            self.put(bytes(8 * 65 * PER_KERNEL)),
            ctypes.c_uint64(),
        )

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.driver, name)(*arguments):
            raise RuntimeError(f"{name} gave {status}")

    def make(self, name: str, *arguments: object) -> ctypes.c_uint64:
        made = ctypes.c_uint64()
        self.call(name, ctypes.byref(made), *arguments)
        return made

    def put(self, data: bytes) -> ctypes.c_uint64:
        address = self.make("cuMemAlloc_v2", ctypes.c_size_t(len(data)))
        self.call("cuMemcpyHtoD_v2", address, data, ctypes.c_size_t(len(data)))
        return address

    def launch(self, module: ctypes.c_uint64, name: str) -> None:
        pointers = (ctypes.c_void_p * 3)(*map(ctypes.addressof, (self.objects, self.inputs, self.out)))
        function = self.make("cuModuleGetFunction", module, name.encode())
        self.call("cuLaunchKernel", function, 1, 1, 1, THREADS, 1, 1, 0, None, pointers, None)

    def make_objects(self) -> None:
        """A texture of linear memory, and then a texture and a surface for each shape of array."""
        real, layered, surface, cube = 0x20, 1, 2, 4
        clamping = struct.pack("3I", 1, 1, 1).ljust(104, b"\0")
        linear = struct.pack("I4xQIIQ", 2, self.put(struct.pack("16f", *range(3, 19))).value, real, 1, 64)
        objects = [self.make("cuTexObjectCreate", linear.ljust(144, b"\0"), clamping, None).value]
        for *size, flags in [
            (0, 0, 0),
            (4, 0, 0),
            (4, 4, 0),
            (0, 2, layered),
            (4, 2, layered),
            (4, 6, cube),
            (4, 12, cube | layered),
        ]:
            array = self.make("cuArray3DCreate_v2", struct.pack("3Q3I4x", 4, *size, real, 1, flags | surface))
            resource = struct.pack("I4xQ", 0, array.value).ljust(144, b"\0")
            objects += [
                self.make("cuTexObjectCreate", resource, clamping, None).value,
                self.make("cuSurfObjectCreate", resource).value,
            ]
        self.objects = self.put(struct.pack("15Q", *objects))

    def run(self, group: str, cases: list[Case], options: list[str]) -> Iterator[list[int] | str]:
        """Each case's row of results, or why it has none."""
        # Lanes take turns in these, and the time to compile that grows faster than the kernel.
        count = 2 if group == "groups" else PER_KERNEL
        batches = [cases[at : at + count] for at in range(0, len(cases), count)]
        try:
            module = self.make("cuModuleLoadData", compiled(group, batches, options))
        except CompileError as error:
            for part in [cases[: len(cases) // 2], cases[len(cases) // 2 :]] if len(cases) > 1 else []:
                yield from self.run(group, part, options)
            yield from [str(error)] * (len(cases) == 1)
            return
        if group == "textures":
            self.make_objects()
            self.launch(module, "fill")
        for index, batch in enumerate(batches):
            self.launch(module, f"kernel{index}")
            results = (ctypes.c_uint64 * 65 * len(batch))()
            self.call("cuMemcpyDtoH_v2", results, self.out, ctypes.c_size_t(ctypes.sizeof(results)))
            yield from map(list, results)


def compiled(group: str, batches: list[list[Case]], options: list[str]) -> bytes:
    text = (HERE / "functions.cu").read_text()
    for index, batch in enumerate(batches):
        rows = "".join(f"CASE({row}, {case.expression})\n" for row, case in enumerate(batch))
        text += f"KERNEL(kernel{index}) {{ START\n{rows}}}\n"
    return to_ptx(
        text.encode(), "functions.cu", ["-arch=compute_86", "--device-int128", "-w", f"-DGROUP_{group}", *options]
    )


def numbers(row: list[int]) -> list[int]:
    """The row with pairs taken apart, and with one encoding for all NaNs."""
    kind = chr(row[-1])
    values = [part for pair in row[:-1] for part in (pair & 0xFFFF, pair >> 16)] if kind in "HB" else row[:-1]
    if kind.lower() not in FLOATS:
        return values
    bits, infinity = FLOATS[kind.lower()]
    return [infinity + 1 if value % 2 ** (bits - 1) > infinity else value for value in values]


def summary(case: Case, row: list[int]) -> str:
    """What is recorded of a row."""
    size = FLOATS.get(chr(row[-1]).lower(), (64,))[0] // 8
    data = b"".join(value.to_bytes(size, "little") for value in numbers(row))
    return f"{row[-1]} {base64.b64encode(data).decode() if case.ulp or case.absolute else zlib.crc32(data)}"


def difference(case: Case, row: list[int], recorded: str) -> str | None:
    if summary(case, row) == recorded:
        return None
    kind, data = recorded.split()
    if int(kind) != row[-1] or not (case.ulp or case.absolute):
        return f"it gave the kind {row[-1]} and {' '.join(f'{value:x}' for value in numbers(row))}"
    letter = chr(row[-1]).lower()
    (bits, infinity), code = FLOATS[letter], {"f": "I", "d": "Q"}.get(letter, "H")
    for at, pair in enumerate(zip(numbers(row), memoryview(base64.b64decode(data)).cast(code), strict=True)):  # type: ignore[call-overload]
        ours, theirs = (value if value < 2 ** (bits - 1) else 2 ** (bits - 1) - value for value in pair)
        is_near = abs(ours - theirs) <= 2 * case.ulp
        if case.absolute:
            a, b = struct.unpack(f"2{letter}", struct.pack(f"2{code}", *pair))
            is_near |= abs(a - b) <= 2 * case.absolute
        if ours != theirs and at not in case.unsound and (not is_near or infinity + 1 in pair):
            return f"result {at} is {pair[0]:#x}, and NVIDIA's is {pair[1]:#x}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("headers", type=pathlib.Path, help="the folder with NVIDIA's headers")
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)} [default: all]")
    parser.add_argument("--record", type=pathlib.Path, metavar="FILE", help="write the results, on NVIDIA's software")
    arguments = parser.parse_args()
    gpu, nvidias = Gpu(), [f"-I{arguments.headers}", f"-I{arguments.headers / 'cccl'}"]
    recorded = {} if arguments.record else json.loads((HERE / "recorded.json").read_text())
    agrees: dict[str, bool] = {}
    for group in arguments.groups or GROUPS:
        ways = (
            [("", [])]
            if group not in WITH_HEADERS
            else [("", nvidias)] + [("_own_header", [])] * (not arguments.record)
        )
        for suffix, options in ways:
            for case, row in zip(GROUPS[group], gpu.run(group, GROUPS[group], options), strict=True):
                if arguments.record and not isinstance(row, str):
                    recorded.setdefault(group, {})[case.expression] = summary(case, row)
                problem = row if isinstance(row, str) else difference(case, row, recorded[group][case.expression])
                name = f"{group}{suffix}/{case.function or 'all'}"
                agrees[name] = agrees.get(name, True) and problem is None
                if problem:
                    print(f"FAIL {name}: {case.expression}: {problem}")
        print(f"{group} is done", flush=True)
    if arguments.record:
        arguments.record.write_text(json.dumps(recorded, indent=0) + "\n")
    print(f"{sum(agrees.values())} passed, {len(agrees) - sum(agrees.values())} failed")
    return 0 if all(agrees.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
