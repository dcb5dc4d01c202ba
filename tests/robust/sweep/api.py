"""The driver's functions and structures, as the inventory describes them."""

import ctypes
import json
import struct
from pathlib import Path

ITEMS = [json.loads(line) for line in (Path(__file__).parents[3] / "mapping/cuda/inventory/13.jsonl").open()]


def of_kind(kind):
    return {item["name"]: item for item in ITEMS if item["kind"] == kind}


ALIASES, RECORDS, ENUMS, FUNCTIONS, RENAMES = map(of_kind, ["alias", "record", "enum", "function", "rename"])
CONSTANTS = {name: value for enum in ENUMS.values() for name, value in enum["values"]}
FORMATS = {"int": "i", "unsigned int": "I", "unsigned": "I", "uint32_t": "I", "unsigned char": "B", "float": "f"}
FORMATS |= {"unsigned short": "H"}
DRIVER = ctypes.CDLL("libcuda.so.1")
# Memory that a call may still use after it has returned.
KEPT = []


def plain(type_):
    type_ = type_.replace("const ", "").strip()
    return plain(ALIASES[type_]["type"]) if type_ in ALIASES else type_


def parameters(function):
    return FUNCTIONS.get(symbol(function), {"params": []})["params"]


def symbol(function):
    return RENAMES[function]["symbol"] if function in RENAMES else function


def buffer(content):
    """The address of a copy of some bytes, with room after them for any output."""
    KEPT.append(ctypes.create_string_buffer(content, len(content) + 4096))
    return ctypes.addressof(KEPT[-1])


def scalar(type_, value):
    code = "I" if plain(type_) in ENUMS else FORMATS.get(plain(type_), "Q")
    value = CONSTANTS.get(value, value)
    return struct.pack(code, value) if code == "f" else (value % 2**64).to_bytes(8, "little")[: struct.calcsize(code)]


def members(record):
    for each in record["fields"]:
        yield from [each] if "name" in each else members(each)


def field(type_, path):
    """The offset and the type of a field such as `location.id`."""
    start, found = 0, {"offset": 0, "type": type_}
    for name in path.split("."):
        # A structure that has no name gives the offsets of its fields from the start of the one around it.
        if "type" in found:
            start, found = start + found["offset"], RECORDS[plain(found["type"])]
        found = next(each for each in members(found) if each["name"] == name)
    return start + found["offset"], found["type"]


class Raw(bytes):
    """A structure that is passed by value."""


def encode(type_, value):
    """A dictionary is a structure. For a pointer, a list holds what it leads to, and bytes are that memory."""
    if isinstance(value, Raw):
        return value
    if isinstance(value, dict):
        content = bytearray(RECORDS[plain(type_)]["size"])
        for path, member in value.items():
            offset, member_type = field(type_, path)
            encoded = encode(member_type, member)
            content[offset : offset + len(encoded)] = encoded
        return bytes(content)
    if isinstance(value, list):
        value = b"".join(encode(type_.removesuffix("*"), each) for each in value)
    return scalar(type_, buffer(value) if isinstance(value, bytes) else value)


def argument(type_, value):
    if plain(type_) == "float":
        return ctypes.c_float(value)
    content = encode(type_, value)
    words = -(-len(content) // 8)
    by_value = type("ByValue", (ctypes.Structure,), {"_fields_": [("words", ctypes.c_uint64 * words)]})
    return ctypes.c_uint64(int.from_bytes(content, "little")) if words == 1 else by_value.from_buffer_copy(content)


def call(function, *values):
    types = [type_ for _, type_ in parameters(function)]
    assert len(types) == len(values), function
    return getattr(DRIVER, symbol(function))(*(argument(*pair) for pair in zip(types, values)))


class Refused(Exception):
    """A call that was to prepare a case has failed."""


def must(function, *values):
    if status := call(function, *values):
        raise Refused(f"{function}:{status}")


def read(address, index=0):
    return ctypes.c_uint64.from_address(address + 8 * index).value


def make(function, *values):
    """What a call writes to the argument that is `...`, or else to its first."""
    out = buffer(b"")
    must(function, *([out if each is ... else each for each in values] if ... in values else [out, *values]))
    return read(out)
