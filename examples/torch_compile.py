"""Has `torch.compile` fuse a function and its gradient into Triton kernels, and checks them against the CPU."""

from typing import Callable

import torch


def gated_norm(x: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
    y = x * gate.sigmoid()
    return y * (y.square().mean(-1, keepdim=True) + 1e-6).rsqrt()


def evaluate(function: Callable[..., torch.Tensor], device: str) -> list[torch.Tensor]:
    torch.manual_seed(0)
    x, gate, weights = (torch.randn(4, 96).to(device).requires_grad_() for _ in range(3))
    y = function(x, gate)
    return [result.cpu() for result in (y, *torch.autograd.grad(y, (x, gate), weights))]


compiled = torch.compile(gated_norm, fullgraph=True)
torch.testing.assert_close(evaluate(compiled, "cuda"), evaluate(gated_norm, "cpu"), rtol=1e-4, atol=1e-5)
print("ok")
