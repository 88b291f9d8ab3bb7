# /// script
# dependencies = ["gguf", "huggingface-hub", "numpy", "safetensors"]
# ///
"""Downloads a SmolLM2 model from Hugging Face and writes it as GGUF: `convert.py FILE [MODEL]`."""

import json
import sys
from pathlib import Path

import gguf
import numpy
import safetensors
from huggingface_hub import snapshot_download

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def add_hyperparameters(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))


def add_vocabulary(writer, directory):
    tokenizer = json.loads((directory / "tokenizer.json").read_bytes())
    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(directory, load_merges=True).add_to_gguf(writer)


def add_weights(writer, directory, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in safetensors.deserialize((directory / "model.safetensors").read_bytes()):
        raw_bits = numpy.frombuffer(tensor["data"], numpy.uint16)  # a bfloat16 is the top half of a float32
        weights = (raw_bits.astype(numpy.uint32) << 16).view(numpy.float32).reshape(tensor["shape"])
        if head_count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring rows, not halves
            weights = weights.reshape(head_count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        quantization = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(
            names.get_name(name, (".weight",)), gguf.quantize(weights, quantization), raw_dtype=quantization
        )


def main(output_path, model=DEFAULT_MODEL):
    directory = Path(snapshot_download(model, allow_patterns=["config.json", "token*.json", "model.safetensors"]))
    config = json.loads((directory / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output_path, "llama")
    add_hyperparameters(writer, config)
    add_vocabulary(writer, directory)
    add_weights(writer, directory, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
