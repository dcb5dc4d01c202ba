"""Writes a one-layer language model with random weights of four bits, for llama-bench: `model.py FILE`."""

import sys

import gguf
import numpy

WIDTH, HEADS, VOCABULARY = 1024, 16, 256
KIND = gguf.GGMLQuantizationType.Q4_0

generator = numpy.random.default_rng(1)
out = gguf.GGUFWriter(sys.argv[1], "llama")
out.add_context_length(256)
out.add_embedding_length(WIDTH)
out.add_feed_forward_length(WIDTH)
out.add_block_count(1)
out.add_head_count(HEADS)
out.add_layer_norm_rms_eps(1e-5)
out.add_tokenizer_model("none")
out.add_vocab_size(VOCABULARY)
for name in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
    out.add_tensor(f"{name}.weight", numpy.ones(WIDTH, "f4"))
layer = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
for name, rows in [("token_embd", VOCABULARY), ("output", VOCABULARY), *((f"blk.0.{it}", WIDTH) for it in layer)]:
    weights = generator.standard_normal((rows, WIDTH), "f4") / WIDTH**0.5
    out.add_tensor(f"{name}.weight", gguf.quantize(weights, KIND), raw_dtype=KIND)
out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
