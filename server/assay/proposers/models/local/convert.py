"""Writes a SmolLM2 checkpoint as a quantised GGUF file: `python -m` this module with FOLDER and FILE.

It runs as a process of its own, so that it can be stopped, and so that its memory is given back.
"""

# gguf and safetensors leave numpy's type arguments out.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false, reportUnknownArgumentType=false

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import safe_open

from assay.proposers.models.local.lifeline import end_with_parent
from assay.proposers.models.local.store import QUANTISATION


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


def _add_tokenizer(out: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(vocabulary, key=vocabulary.__getitem__))
    out.add_token_types([kinds.CONTROL if i in special else kinds.NORMAL for i in range(len(vocabulary))])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)
    out.add_add_bos_token(False)


def _add_tensors(out: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    importlib.import_module("ml_dtypes")  # It teaches numpy bfloat16.
    kinds = gguf.GGMLQuantizationType
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(folder / "model.safetensors", "np") as weights:
        for name in weights.offset_keys():
            weight = weights.get_tensor(name).astype(np.float32)
            if "q_proj" in name:
                weight = _interleaved(weight, config["num_attention_heads"])
            elif "k_proj" in name:
                weight = _interleaved(weight, config["num_key_value_heads"])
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
        out = gguf.GGUFWriter(draft, "llama")
        out.add_name(file.stem)
        _add_shape(out, config)
        _add_tokenizer(out, folder)
        _add_tensors(out, folder, config)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.write_tensors_to_file()
        out.close()
        draft.replace(file)


if __name__ == "__main__":
    end_with_parent()
    _convert(Path(sys.argv[1]), Path(sys.argv[2]))
