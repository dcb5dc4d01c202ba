"""A PEP 517 backend that leaves the work to `cargo xtask dist`."""

import pathlib
import shutil
import subprocess
import tempfile


class UnsupportedOperation(Exception):
    """PEP 517's way to decline a hook."""


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    if not shutil.which("cargo"):
        raise SystemExit("Building cuhip needs Rust's `cargo` on PATH. Install Rust, or install a cuhip wheel.")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cargo", "xtask", "dist", "--out", f"{folder}/tree", "--packages", folder], check=True)
        (wheel,) = pathlib.Path(folder).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("cuhip's source distribution is its git repository.")
