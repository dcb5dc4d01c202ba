"""Draws kernels from the PTX of a CUDA library, and writes each as a module of its own.

    python samples.py LIBRARY COUNT FOLDER

A smaller count gives the first kernels of a larger one.
"""

import ctypes
import hashlib
import mmap
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

FAT_BINARY = b"\x50\xed\x55\xba\x01\x00\x10\x00"
PTX, LZ4, ZSTD = 1, 0x2000, 0x8000
OUR_SM = 86
SEED = b"cuhip"
DECLARATION = re.compile(
    rb"^(?:\.(?:visible|weak|extern|common)\s+)?"
    rb"(?:\.(?:entry|func)\s*(?:\([^)]*\))?\s*(?P<function>[\w$]+)"
    rb"|\.(?:global|const|shared)\b[^;=\[]*?(?P<variable>[\w$]+)\s*(?=[;=\[]))",
    re.MULTILINE,
)
MARKS = re.compile(rb"[{}]|;")
KERNEL = re.compile(rb"\.entry ([\w$]+)")


def unpack(packed: bytes, flags: int, size: int) -> bytes:
    text = ctypes.create_string_buffer(size + 1)
    if flags & LZ4:
        ctypes.CDLL("liblz4.so.1").LZ4_decompress_safe(packed, text, len(packed), size)
    elif flags & ZSTD:
        ctypes.CDLL("libzstd.so.1").ZSTD_decompress(text, ctypes.c_size_t(size), packed, ctypes.c_size_t(len(packed)))
    return text.value if flags & (LZ4 | ZSTD) else packed.rstrip(b"\0")


def modules(library: mmap.mmap) -> Iterator[bytes]:
    """The text that the driver would choose from each fat binary."""
    end = 0
    while (start := library.find(FAT_BINARY, end)) >= 0:
        at, end, entries = start + 16, start + 16 + struct.unpack_from("<Q", library, start + 8)[0], []
        while at < end:
            kind, header, padded, packed, sm, flags, size = struct.unpack_from("<H2xIQI8xI8xQ8xQ", library, at)
            if kind == PTX:
                entries.append((sm <= OUR_SM, -abs(sm - OUR_SM), at + header, packed or padded, flags, size))
            at += header + padded
        if entries:
            _, _, at, packed, flags, size = max(entries)
            yield unpack(library[at : at + packed], flags, size)


def declarations(text: bytes) -> list[tuple[bytes, bytes]]:
    """The name and the text of each function and variable of a module."""
    found, end = [], 0
    while start := DECLARATION.search(text, end):
        depth = 0
        for mark in MARKS.finditer(text, start.end()):
            depth += {b"{": 1, b"}": -1}.get(mark[0], 0)
            if depth == 0:
                end = mark.end() + text.startswith(b";", mark.end())
                break
        found.append((start["function"] or start["variable"], text[start.start() : end]))
    return found


def alone(text: bytes, kernel: bytes, parts: list[tuple[bytes, bytes]]) -> bytes:
    """The module with only one kernel and what that uses."""
    used, fresh = set[bytes](), {kernel}
    while fresh:
        used |= fresh
        fresh = {word for name, part in parts if name in fresh for word in re.findall(rb"[\w$]+", part)} - used
    return text[: text.index(parts[0][1])] + b"".join(part + b"\n" for name, part in parts if name in used)


def main(path: Path, count: int, folder: Path) -> None:
    def rank(name: bytes) -> bytes:
        return hashlib.sha256(SEED + name).digest()

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as library:
        names = {name for text in modules(library) for name in KERNEL.findall(text)}
        wanted = {name: index for index, name in enumerate(sorted(names, key=rank)[:count])}
        for text in modules(library):
            here = wanted.keys() & set(KERNEL.findall(text))
            parts = declarations(text) if here else []
            for name in here:
                (folder / f"{wanted.pop(name):04}.ptx").write_bytes(alone(text, name, parts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
