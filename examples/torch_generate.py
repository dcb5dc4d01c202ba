"""Continues a text with distilgpt2 in PyTorch, and checks that the GPU picks the tokens that the CPU does."""

import argparse
import sys

from transformers import AutoModelForCausalLM, AutoTokenizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("prompt", nargs="?", default="Once upon a")
parser.add_argument("--tokens", type=int, default=3, help="how many to add")
parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on Hugging Face, or a folder")
options = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(options.model)
model = AutoModelForCausalLM.from_pretrained(options.model)


def generate(device: str) -> list[int]:
    prompt = tokenizer(options.prompt, return_tensors="pt").to(device)
    output = model.to(device).generate(**prompt, max_new_tokens=options.tokens, do_sample=False)
    tokens: list[int] = output[0].tolist()
    print(f"{device}: {tokenizer.decode(tokens)!r}")
    return tokens


if generate("cpu") != generate("cuda"):
    sys.exit("the tokens differ")
print("ok")
