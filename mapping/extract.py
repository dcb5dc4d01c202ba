#!/usr/bin/env python3
"""Writes each library's inventories from the vendors' packages: names, types, numbers and symbols.

`cargo xtask inventory` runs it. The `source` tables of a library.toml say what to fetch and read.
"""

import argparse
import json
import re
import subprocess
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomllib
from declarations import Header, Item

HERE = Path(__file__).parent
Source = dict[str, Any]


def unpack_wheels(wheels: list[str], cache: Path, library: str) -> Path:
    """The headers of these wheels in one folder, with the names that `library` exports in LIBRARY.exports."""
    folder = cache / "+".join(wheels)
    exports = folder / f"{library}.exports"
    if not exports.exists():
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(folder)]
        subprocess.run([*download, *wheels], check=True)
        exported = ""
        for path in folder.glob("*.whl"):
            with zipfile.ZipFile(path) as wheel:
                wheel.extractall(folder, [name for name in wheel.namelist() if "/include/" in name])
                for name in filter(lambda name: library and name.endswith(f"/{library}"), wheel.namelist()):
                    file = Path(wheel.extract(name, folder))
                    exported += subprocess.check_output(["nm", "--dynamic", "--defined-only", file], text=True)
                    file.unlink()
            path.unlink()
        exports.write_text("\n".join(re.findall(r" [TWi] (\w+)", exported)))
    return folder


def unpack_debian(packages: list[str], cache: Path) -> Path:
    script = HERE.parent / "xtask/debian-rocm.sh"
    subprocess.run(["sh", script, "headers", cache / "debian", *packages], check=True)
    return cache / "debian/root"


def split_symbol(grammar: str, symbol: str) -> tuple[str, str, int]:
    match = re.fullmatch(grammar.replace("(?<", "(?P<"), symbol)
    assert match, symbol
    return match["base"], match["per_thread"] or "", int(match["version"] or 1)


def releases(typedefs: Iterator[Path], grammar: str, symbols: list[str]) -> dict[str, int]:
    """The CUDA version from which a lookup by name hands out each symbol."""
    listed, families = defaultdict(set), defaultdict(list)
    for path in typedefs:
        for base, release, suffix in re.findall(r"\*PFN_(\w+?)_v(\d{4,5})(_pt..)?\)", path.read_text()):
            listed[base, suffix].add(int(release))
    for symbol in symbols:
        base, suffix, version = split_symbol(grammar, symbol)
        families[base, suffix].append((version, symbol))
    # Where a family has fewer releases than symbols, its oldest symbols predate the lookup.
    return {
        symbol: release
        for family, members in families.items()
        for (_, symbol), release in zip(sorted(members)[::-1], sorted(listed[family])[::-1])
    }


def read_source(source: Source, folder: Path, cache: Path, soname: str = "", grammar: str = "") -> list[Item]:
    """One release of an API. NVIDIA's has a soname, and its functions are those that it exports."""
    root = unpack_debian(source["debian"], cache) if "debian" in source else None
    root = root or unpack_wheels(source["wheels"], cache, soname)
    includes = [*root.glob(source["include"]), folder]
    header = Header(includes, source["headers"], source.get("flags", []), source["names"])
    if not soname:
        return header.items(lambda name: bool(header.names.match(name)))
    listed = folder / source["exports"] if "exports" in source else root / f"{soname}.exports"
    symbols = sorted({*listed.read_text().split(), *source.get("also_exported", [])})
    since = releases(includes[0].glob(source["releases"]), grammar, symbols) if "releases" in source else {}
    exports: list[Item] = [{"kind": "export", "name": symbol, "since": since.get(symbol)} for symbol in symbols]
    return header.items(set(symbols).__contains__) + exports


def key(item: Item) -> tuple[str, str]:
    return item["kind"] if item["kind"] in ("export", "rename") else "", item["name"]


def inventories(folder: Path, cache: Path) -> Iterator[tuple[str, list[Item]]]:
    manifest = tomllib.loads((folder.parent / "library.toml").read_text())
    newest: dict[tuple[str, str], Item] = {}
    for major in manifest["major"]:
        items: dict[tuple[str, str], Item] = {}
        # Other releases of the major add only what the first lacks.
        sources: list[Source] = [{}, *major["source"].get("other_releases", [])]
        for other in sources:
            for item in read_source(major["source"] | other, folder, cache, major["soname"], manifest["symbols"]):
                items.setdefault(key(item), item)
        absent = [
            {"kind": "absent", "name": name} for kind, name in newest if kind == "export" and (kind, name) not in items
        ]
        yield str(major["number"]), [item for name, item in items.items() if newest.get(name) != item] + absent
        newest = newest or items
    for backend in manifest.get("backend", []):
        if "source" in backend:
            yield backend["name"], read_source(backend["source"], folder, cache)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path, help="where to keep the packages")
    parser.add_argument("libraries", nargs="*", help="folders of mapping/ (default: all)")
    parser.add_argument("--check", action="store_true", help="compare with the checked-in inventories; write nothing")
    options, status = parser.parse_args(), 0
    for library in options.libraries or sorted(path.parent.name for path in HERE.glob("*/library.toml")):
        folder = HERE / library / "inventory"
        folder.mkdir(exist_ok=True)
        for name, items in inventories(folder, options.cache.resolve()):
            text, path = "".join(json.dumps(item) + "\n" for item in items), folder / f"{name}.jsonl"
            if not options.check:
                path.write_text(text)
            elif path.read_text() != text:
                print(f"{path} does not match the headers", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
