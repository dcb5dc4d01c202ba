"""Converts distilgpt2 for llama.cpp, and checks that it continues a text on the GPU as it does on the CPU.

llama.cpp's programs must be on PATH. Its converter needs PyTorch, transformers, gguf and sentencepiece.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("prompt", nargs="?", default="Once upon a")
parser.add_argument("--tokens", type=int, default=3, help="how many to add")
parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on Hugging Face, or a folder")
options = parser.parse_args()


def find(program: str) -> str:
    return shutil.which(program) or sys.exit(f"llama.cpp's {program} is not on PATH")


def run(*command: str) -> tuple[str, str]:
    """Returns the output and the log."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stderr}\n{command[0]} ended with status {done.returncode}")
    return done.stdout, done.stderr


def convert(folder: Path) -> Path:
    # The converter refuses the attention masks in the published file. Saving the model again drops them.
    AutoModelForCausalLM.from_pretrained(options.model).save_pretrained(folder)
    AutoTokenizer.from_pretrained(options.model).save_pretrained(folder)
    model = folder / "model.gguf"
    run(sys.executable, find("convert_hf_to_gguf.py"), str(folder), "--outtype", "f16", "--outfile", str(model))
    return model


def generate(model: Path, device: str) -> str:
    greedy = ["--temp", "0", "--prompt", options.prompt, "--predict", str(options.tokens), "--no-warmup"]
    text, log = run(find("llama-completion"), "--model", str(model), "--device", device, "-ngl", "all", *greedy)
    if device != "none" and not re.search(r"offloaded (\d+)/\1 layers", log):
        sys.exit(f"{log}\nsome layers stayed on the CPU")
    print(f"{device}: {text.strip()!r}")
    return text


with tempfile.TemporaryDirectory() as scratch:
    converted = convert(Path(scratch))
    if generate(converted, "none") != generate(converted, "CUDA0"):
        sys.exit("the texts differ")
print("ok")
