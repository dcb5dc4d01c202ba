"""One training step of a small network. Then it has the preloaded sampler say where the time went."""

import ctypes

import torch
from torch import nn

model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 10)).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
loss = nn.functional.cross_entropy(model(torch.randn(16, 32).cuda()), torch.randint(10, (16,)).cuda())
loss.backward()
optimiser.step()
assert loss.item() > 0
ctypes.CDLL(None).print_samples()
