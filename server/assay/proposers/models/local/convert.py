"""Writes a SmolLM or Granite checkpoint as a quantised GGUF file: `python -m` this module with FOLDER and FILE.

It runs as a process of its own, so that it can be stopped, and so that its memory is given back.
"""

# gguf and safetensors leave numpy's type arguments out.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false, reportUnknownArgumentType=false

import importlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import safe_open

from assay.proposers.models.local.lifeline import end_with_parent
from assay.proposers.models.local.store import QUANTISATION

_PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe", "granite": "refact"}
"""For each architecture, llama.cpp's name for the way that its tokenizer splits text."""


def _interleaved(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder rotary halves into the pairs that llama.cpp expects."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def _add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_file_type(gguf.LlamaFileType[f"MOSTLY_{QUANTISATION}"])
    if config["model_type"] == "granite":
        out.add_attention_scale(config["attention_multiplier"])
        out.add_embedding_scale(config["embedding_multiplier"])
        out.add_residual_scale(config["residual_multiplier"])
        out.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(out: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer, kinds = json.loads((folder / "tokenizer.json").read_bytes()), gguf.TokenType
    texts = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    types = [kinds.UNUSED] * len(texts)
    for text, number in tokenizer["model"]["vocab"].items():
        texts[number], types[number] = text, kinds.NORMAL
    for token in tokenizer["added_tokens"]:
        texts[token["id"]] = token["content"]
        types[token["id"]] = kinds.CONTROL if token["special"] else kinds.USER_DEFINED
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(_PRE_TOKENIZERS[config["model_type"]])
    out.add_token_list(texts)
    out.add_token_types(types)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)
    out.add_add_bos_token(False)


def _read_tensors(folder: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    importlib.import_module("ml_dtypes")  # Importing it teaches numpy bfloat16.
    for shard in sorted(folder.glob("model*.safetensors")):
        with safe_open(shard, "np") as weights:
            yield from ((name, weights.get_tensor(name).astype(np.float32)) for name in weights.offset_keys())


def _add_tensors(out: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    kinds = gguf.GGMLQuantizationType
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in _read_tensors(folder):
        rotary = heads.get(name.split(".")[-2])
        weight = _interleaved(stored, rotary) if rotary else stored
        # The embedding is also the output layer, which suffers most from rounding.
        kind = kinds.F32 if weight.ndim == 1 else kinds.Q8_0 if "embed" in name else kinds[QUANTISATION]
        renamed = names.get_name(name, try_suffixes=(".weight",)) or name
        out.add_tensor(renamed, gguf.quantize(weight, kind), raw_dtype=kind)


def _convert(folder: Path, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        if file.exists():
            return
        config = json.loads((folder / "config.json").read_bytes())
        draft = file.with_suffix(".part")
        out = gguf.GGUFWriter(draft, config["model_type"])
        out.add_name(file.stem)
        _add_shape(out, config)
        _add_tokenizer(out, folder, config)
        _add_tensors(out, folder, config)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.write_tensors_to_file()
        out.close()
        draft.replace(file)


if __name__ == "__main__":
    end_with_parent()
    _convert(Path(sys.argv[1]), Path(sys.argv[2]))
