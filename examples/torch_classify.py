"""Classifies a picture with resnet18 in PyTorch, and checks that the GPU finds the class that the CPU does."""

import argparse
import sys

import numpy
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional

MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", nargs="?", help="a file; the default is a drawing of the Mandelbrot set")
parser.add_argument("--size", type=int, default=32, help="pixels on a side; the model was trained with 224")
options = parser.parse_args()


def resnet18(weights: dict[str, torch.Tensor], pixels: torch.Tensor) -> torch.Tensor:
    def layer(x: torch.Tensor, convolution: str, norm: str, stride: int = 1) -> torch.Tensor:
        kernel = weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        statistics = [weights[f"{norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias")]
        return functional.batch_norm(x, *statistics)

    x = functional.max_pool2d(layer(pixels, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        halves = f"{block}.downsample.0.weight" in weights
        shortcut = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else x
        x = layer(x, f"{block}.conv1", f"{block}.bn1", 2 if halves else 1).relu()
        x = (layer(x, f"{block}.conv2", f"{block}.bn2") + shortcut).relu()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def classify(picture: Image.Image, device: str) -> torch.Tensor:
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"), device=device)
    pixels = torch.tensor(numpy.array(picture.convert("RGB").resize((options.size, options.size)))) / 255
    scores = resnet18(weights, ((pixels - MEAN) / DEVIATION).permute(2, 0, 1)[None].contiguous().to(device))[0]
    print(f"{scores.device}: ImageNet class {scores.argmax().item()}, with a score of {scores.max().item():.3f}")
    return scores.cpu()


source = Image.open(options.picture) if options.picture else Image.effect_mandelbrot((224, 224), (-2, -1.5, 1, 1.5), 20)
expected, found = classify(source, "cpu"), classify(source, "cuda")
# cuDNN may compute with TF32's ten bits.
torch.testing.assert_close(found, expected, rtol=0, atol=0.02)
if found.argmax() != expected.argmax():
    sys.exit("the classes differ")
print("ok")
