#!/usr/bin/env python3
"""Extracts the inventories of both APIs from the vendors' headers: names, types, numbers and versions.

    pip install pycparser==2.22
    extract.py CUDA_INCLUDE_DIR HIP_INCLUDE_DIR [--check]

The CUDA headers are those of nvidia-cuda-runtime 13.0.96, the HIP headers those in triton 3.6.0 (HIP 7.1).
Every number is printed by a C program built on the real headers, so none is worked out here.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pycparser import CParser, c_ast

Item = dict[str, Any]
HERE = Path(__file__).parent
# What pycparser cannot read, and the few system types that the headers use.
GNU_SYNTAX = ["-D__attribute__(x)=", "-D_Alignas(x)=", "-D__extension__=", "-D__restrict=", "-D__asm__(x)="]
SYSTEM_TYPES = [
    "size_t",
    "int8_t",
    "int16_t",
    "int32_t",
    "int64_t",
    "uint8_t",
    "uint16_t",
    "uint32_t",
    "uint64_t",
    "uintptr_t",
]


@dataclass(frozen=True)
class Number:
    """A C expression whose value the compiler supplies later."""

    expression: str


@dataclass
class Header:
    """One vendor header, and the flags that make it show everything."""

    folder: Path
    name: str
    flags: list[str]

    def preprocess(self, *more: str) -> str:
        """The text that comes from the vendor's own files."""
        command = ["cc", "-E", "-xc", f"-I{self.folder}", *self.flags, *more, str(self.folder / self.name)]
        kept, own = [], False
        for line in subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines():
            if marker := re.match(r'# \d+ "(.*)"', line):
                own = marker[1].startswith(str(self.folder))
            elif own and not line.startswith("#pragma"):
                kept.append(line)
        return "\n".join(kept)

    def macros(self) -> dict[str, str]:
        return dict(re.findall(r"^#define (\w+) +(\S.*?) *$", self.preprocess("-dD"), re.M))

    def measure(self, items: list[Item]) -> list[Item]:
        """`items` with each Number replaced by its value."""
        numbers: list[Number] = []
        json.dumps(items, default=numbers.append)
        prints = "".join(f'printf("%lld\\n", (long long)({n.expression}));\n' for n in numbers)
        source = f"#include <stddef.h>\n#include <stdio.h>\n#include <{self.name}>\nint main(void) {{\n{prints}}}"
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/measure"
            build = ["cc", "-w", "-xc", "-", f"-I{self.folder}", *self.flags, "-o", program]
            subprocess.run(build, input=source, text=True, check=True)
            values = dict(zip(numbers, map(int, subprocess.check_output([program]).split()), strict=True))
        measured: list[Item] = json.loads(json.dumps(items, default=values.__getitem__))
        return measured


def spell(node: Any) -> str:
    """A type as C writes it, such as `const void **`."""
    if isinstance(node, c_ast.PtrDecl | c_ast.ArrayDecl):
        inner = spell(node.type)
        return inner + ("*" if inner.endswith("*") else " *")
    base = node.type
    name = " ".join(base.names) if isinstance(base, c_ast.IdentifierType) else base.name
    return ("const " if "const" in node.quals else "") + name


def parameters(function: Any) -> list[list[str]]:
    listed = function.args.params if function.args else []
    spelled = [[p.name or f"argument{index}", spell(p.type)] for index, p in enumerate(listed)]
    return [p for p in spelled if p[1] != "void"]


def fields(record: Any, outer: str, path: str = "") -> Iterator[Item]:
    if all(member.bitsize for member in record.decls):
        yield {"name": "bits", "type": "unsigned int"}
        return
    for member in record.decls:
        node, name = member.type, member.name
        place = f"(({outer} *)0)->{path}{name}"
        field: Item = {"name": name}
        if name:
            field["offset"] = Number(f"offsetof({outer}, {path}{name})")
        if isinstance(node, c_ast.ArrayDecl):
            field["length"] = Number(f"sizeof({place}) / sizeof({place}[0])")
            node, name = node.type, f"{name}[0]"
        nested = node.type if isinstance(node, c_ast.TypeDecl) else node
        if getattr(nested, "decls", None):
            field["union"] = isinstance(nested, c_ast.Union)
            field["tag"] = nested.name
            field["fields"] = list(fields(nested, outer, f"{path}{name}." if name else path))
        else:
            field["type"] = spell(node)
        yield {key: value for key, value in field.items() if value is not None}


def definition(name: str, c_name: str, node: Any) -> Item:
    """An enum, struct or union with a body."""
    if isinstance(node, c_ast.Enum):
        values = [[value.name, Number(value.name)] for value in node.values.enumerators]
        return {"kind": "enum", "name": name, "tag": node.name, "values": values}
    shape = {"size": Number(f"sizeof({c_name})"), "align": Number(f"_Alignof({c_name})")}
    body = {"union": isinstance(node, c_ast.Union), **shape, "fields": list(fields(node, c_name))}
    return {"kind": "record", "name": name, "tag": node.name, **body}


def has_body(node: Any) -> bool:
    return bool(getattr(node, "decls", None) or getattr(node, "values", None))


def declarations(header: Header, result: str) -> Iterator[Item]:
    """Every type, and every function that returns `result`."""
    defined: dict[int, str] = {}  # one typedef may give a definition several names
    prelude = "".join(f"typedef int {name};" for name in SYSTEM_TYPES)
    for node in CParser().parse(prelude + header.preprocess(*GNU_SYNTAX)).ext[len(SYSTEM_TYPES) :]:
        if isinstance(node, c_ast.Typedef):
            target = node.type.type
            if has_body(target) and (first := defined.setdefault(id(target), node.name)) != node.name:
                yield {"kind": "alias", "name": node.name, "type": first}
            elif has_body(target):
                yield definition(node.name, node.name, target)
            elif isinstance(target, c_ast.FuncDecl):
                yield {
                    "kind": "callback",
                    "name": node.name,
                    "returns": spell(target.type),
                    "params": parameters(target),
                }
            elif isinstance(node.type, c_ast.PtrDecl) and isinstance(target.type, c_ast.Struct):
                yield {"kind": "handle", "name": node.name, "tag": target.type.name}
            elif spell(node.type) != node.name:
                yield {"kind": "alias", "name": node.name, "type": spell(node.type)}
        elif isinstance(node, c_ast.Decl):
            if isinstance(node.type, c_ast.FuncDecl) and spell(node.type.type) == result:
                yield {"kind": "function", "name": node.name, "params": parameters(node.type)}
            elif has_body(node.type) and node.type.name:
                yield definition(node.type.name, f"{type(node.type).__name__.lower()} {node.type.name}", node.type)


def constants(macros: dict[str, str], prefix: str) -> Iterator[Item]:
    for name, text in macros.items():
        if not re.match(prefix, name):
            continue
        if cast := re.fullmatch(r"\(\( ?(\w+) ?(\*?)\) ?[-\w]+\)", text):
            yield {"kind": "constant", "name": name, "value": Number(name), "type": " ".join(cast.groups()).strip()}
        elif re.fullmatch(r"-?(0x[0-9a-fA-F]+|\d+)[uU]?|CU_[A-Z_]+", text):
            yield {"kind": "constant", "name": name, "value": Number(name)}


def split_symbol(symbol: str) -> tuple[str, int, str]:
    match = re.fullmatch(r"(\w+?)(?:_v(\d))?(_ptsz|_ptds)?", symbol)
    assert match
    return match[1], int(match[2] or 1), match[3] or ""


def exports(folder: Path) -> Iterator[Item]:
    """Each exported symbol, with the CUDA version from which cuGetProcAddress hands it out."""
    releases, families = defaultdict(set), defaultdict(list)
    for typedefs in folder.glob("cuda*Typedefs.h"):
        for base, release, suffix in re.findall(r"\*PFN_(cu\w+?)_v(\d{4,5})(_pt..)?\)", typedefs.read_text()):
            releases[base, suffix].add(int(release))
    for symbol in (HERE / "exports.txt").read_text().split():
        base, version, suffix = split_symbol(symbol)
        families[base, suffix].append((version, symbol))
    for family, symbols in families.items():
        # Where a family has fewer releases than symbols, its oldest symbols predate cuGetProcAddress.
        since = ([None] * len(symbols) + sorted(releases[family]))[-len(symbols) :]
        for (_, symbol), release in zip(sorted(symbols), since, strict=True):
            yield {"kind": "export", "name": symbol, "since": release}


def cuda(folder: Path) -> list[Item]:
    public = Header(folder, "cuda.h", [])
    internal = Header(folder, "cuda.h", ["-D__CUDA_API_VERSION_INTERNAL"])
    macros = public.macros()
    items = [
        *declarations(internal, "CUresult"),
        *constants(macros, "CU_(?!UUID_HAS)|CUDA_(?!CB)|RESOURCE_ABI"),
        *exports(folder),
    ]
    for name, text in macros.items():
        if target := re.fullmatch(r"(?:__CUDA_API_PT..\()?(cu\w+)\)?", text):
            items.append({"kind": "rename", "name": name, "symbol": target[1]})
    return internal.measure(items)


def hip(folder: Path) -> list[Item]:
    header = Header(folder, "hip/hip_runtime_api.h", ["-D__HIP_PLATFORM_AMD__"])
    return header.measure(
        [*declarations(header, "hipError_t"), *constants(header.macros(), "hip[A-Z]|HIP_(LAUNCH|IPC)")]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cuda", type=Path, help="the folder that holds cuda.h")
    parser.add_argument("hip", type=Path, help="the folder that holds hip/hip_runtime_api.h")
    parser.add_argument("--check", action="store_true", help="compare with the checked-in inventories; write nothing")
    options = parser.parse_args()
    for name, items in ("cuda", cuda(options.cuda.resolve())), ("hip", hip(options.hip.resolve())):
        unique = {(item["kind"], item["name"]): item for item in items}
        text, path = "".join(json.dumps(item) + "\n" for item in unique.values()), HERE / f"{name}.jsonl"
        if not options.check:
            path.write_text(text)
        elif path.read_text() != text:
            print(f"{path} does not match the headers", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
