"""Downloads a SmolLM2 instruction model from Hugging Face, and writes it as GGUF for llama.cpp.

Usage: fetch_model.py NAME FILE

The makers publish safetensors, and llama.cpp's own converter would need all of PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import hf_hub_download


def tensors_in(file):
    """Yields the name and the values of each tensor in a safetensors file of bfloat16."""
    data = numpy.memmap(file, dtype=numpy.uint8, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, not BF16; choose a SmolLM2 model")
        first, last = entry["data_offsets"]
        halves = data[start + first : start + last].view(numpy.uint16)
        yield name, (halves.astype(numpy.uint32) << 16).view(numpy.float32).reshape(entry["shape"])


def paired_for_rotation(weights, heads):
    """llama.cpp rotates neighbouring rows of a head, where Transformers rotates its two halves."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, -1, columns).swapaxes(1, 2).reshape(rows, columns)


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, config, tokenizer):
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer, config, file):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for name, weights in tensors_in(file):
        if ".q_proj." in name:
            weights = paired_for_rotation(weights, config["num_attention_heads"])
        if ".k_proj." in name:
            weights = paired_for_rotation(weights, config["num_key_value_heads"])
        new_name = names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:
            writer.add_tensor(new_name, weights)
        else:
            writer.add_tensor(new_name, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)


def main(name, target):
    def json_of(file):
        return json.loads(Path(hf_hub_download(name, file)).read_bytes())

    config = json_of("config.json")
    unfinished = Path(target + ".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config, json_of("tokenizer.json"))
    add_weights(writer, config, hf_hub_download(name, "model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
