"""Compiles the PTX oracle's CUDA C with our own NVRTC, and has the oracle's runner check the results.

A source that includes a header of the toolkit is built with NVIDIA's. If we have that header too, it is also built with
ours, as the module NAME_own_headers.
"""

import argparse
import os
import pathlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from nvrtc import CompileError, to_ptx

ONLY_NVIDIAS = re.compile(rb"#include <(cub|cuda)/")
EITHER = re.compile(rb"#include <(cooperative_groups|cuComplex|cuda_|mma)")


def builds(source: pathlib.Path, headers: pathlib.Path) -> Iterator[tuple[str, str, list[str]]]:
    """For each way to build the source: the module with its recorded results, our name for it, and the options."""
    text, nvidias = source.read_bytes(), [f"-I{headers}", f"-I{headers / 'cccl'}"]
    for suffix, flags in re.findall(r"// build: \w+ (\S+) (.*)", text.decode()):
        module, options = f"kernel_{source.stem}" + f"_{suffix}" * (suffix != "-"), [*flags.split(), "--device-int128"]
        # We optimise whether or not -G is given.
        if suffix == "debug":
            continue
        if EITHER.search(text) and not ONLY_NVIDIAS.search(text):
            yield module, f"{module}_own_headers", options
        yield module, module, options + nvidias * bool(EITHER.search(text) or ONLY_NVIDIAS.search(text))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oracle", type=pathlib.Path)
    parser.add_argument("headers", type=pathlib.Path, help="the folder with NVIDIA's headers")
    parser.add_argument("sources", nargs="*", help="names without .cu [default: all]")
    arguments = parser.parse_args()
    os.environ["CUHIP_NVRTC"] = "none"
    with tempfile.TemporaryDirectory() as folder:
        modules = pathlib.Path(folder, "modules")
        modules.mkdir()
        for source in sorted((arguments.oracle / "kernels").glob("*.cu")):
            is_chosen = not arguments.sources or source.stem in arguments.sources
            for recorded, name, options in builds(source, arguments.headers) if is_chosen else []:
                for extension in ("json", "in.npz", "out.npz"):
                    (modules / f"{name}.{extension}").symlink_to(
                        (arguments.oracle / f"modules/{recorded}.{extension}").resolve()
                    )
                try:
                    ptx = to_ptx(source.read_bytes(), source.name, options)
                except CompileError as error:
                    # The runner then fails the module's cases.
                    print(
                        f"{name} does not compile:",
                        *re.findall(".*error: .*", str(error))[:9],
                        sep="\n    ",
                        flush=True,
                    )
                    ptx = b""
                (modules / f"{name}.ptx").write_bytes(ptx)
        return subprocess.call([sys.executable, "-u", arguments.oracle / "run.py", "--set", folder, "--timeout=500"])


if __name__ == "__main__":
    sys.exit(main())
