"""Trains with `DistributedDataParallel`, one process on each GPU, and checks the weights against one CPU process."""

import argparse
import tempfile

import torch
from torch import distributed, nn

STEPS, ROWS = 3, 4


def network() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 2))


def train(model: nn.Module, inputs: torch.Tensor, targets: torch.Tensor) -> list[torch.Tensor]:
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(STEPS):
        optimiser.zero_grad()
        nn.functional.mse_loss(model(inputs), targets).backward()
        optimiser.step()
    return [weights.detach().cpu() for weights in model.parameters()]


def work(rank: int, ranks: int, backend: str, folder: str) -> None:
    torch.cuda.set_device(rank)
    distributed.init_process_group(backend, f"file://{folder}/meeting", rank=rank, world_size=ranks)
    torch.manual_seed(1)
    inputs, targets = torch.randn(ranks, ROWS, 8), torch.randn(ranks, ROWS, 2)
    # Each process sees only its own rows, so the weights agree only if the gradients were averaged.
    found = train(nn.parallel.DistributedDataParallel(network().cuda()), inputs[rank].cuda(), targets[rank].cuda())
    torch.testing.assert_close(found, train(network(), inputs, targets))
    distributed.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", nargs="?", default="nccl", choices=["nccl", "gloo"])
    backend, gpus = parser.parse_args().backend, torch.cuda.device_count()
    if gpus < 2:
        parser.error("this needs at least two GPUs")
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(work, (gpus, backend, scratch), nprocs=gpus)
    print("ok")
