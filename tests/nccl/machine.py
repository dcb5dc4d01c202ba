"""Gives RCCL what Linux would tell it about two mock GPUs, and runs a command.

Start it in private mount and network namespaces: `unshare --map-root-user --mount --net python3 machine.py COMMAND`.
Ranks can then reach nothing but each other, through loopback.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

CLASSES = Path("/sys/class")
NODES = CLASSES / "kfd/kfd/topology/nodes"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
AMD, PCIE_LINK = 0x1002, 2
VARIABLES = {
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",
    # On gfx942 RCCL demands this unless it can read a recent version of the firmware.
    "HSA_NO_SCRATCH_RECLAIM": "1",
}


def write(folder: Path, **files: object) -> None:
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")


def table(**values: int) -> str:
    return "\n".join(f"{name} {value}" for name, value in values.items())


def add_gpu(node: int) -> None:
    bus = node + 2
    write(
        NODES / str(node), gpu_id=node, properties=table(unique_id=node, location_id=bus << 8, domain=0, vendor_id=AMD)
    )
    link = table(type=PCIE_LINK, node_from=node, node_to=0, weight=20, min_bandwidth=0, max_bandwidth=32000)
    write(NODES / f"{node}/io_links/0", properties=link)
    # RCCL finds a card by going up from its bus.
    name = f"0000:{bus:02x}"
    root = CLASSES / f"devices/pci{name}"
    card = {"class": "0x030000", "vendor": hex(AMD), "device": "0x0", "numa_node": 0}
    write(root / f"{name}:00.0", max_link_width=16, max_link_speed="16.0 GT/s PCIe", **card)
    write(root / "pci_bus" / name)
    (CLASSES / "pci_bus" / name).symlink_to(root / "pci_bus" / name)


def main() -> None:
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", CLASSES], check=True)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    write(CLASSES / "pci_bus")
    write(NODES / "0", gpu_id=0, properties=table(location_id=0, domain=0, vendor_id=0))
    for node in (1, 2):
        add_gpu(node)
    inherited = {name: value for name, value in os.environ.items() if name != "NCCL_COMM_ID"}
    os.execvpe(sys.argv[1], sys.argv[1:], inherited | VARIABLES)


if __name__ == "__main__":
    main()
