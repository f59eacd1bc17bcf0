"""The models that Assay picks from by itself."""

from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class CatalogueModel:
    repo: str
    file: str
    memory_gb: int
    """The least memory at which it leaves room for an editor, a browser and the tests."""


# Best first. All are under Apache-2.0, and answer at once: thinking first takes minutes on a CPU.
CATALOGUE = (
    CatalogueModel(
        "unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF", "Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf", 44
    ),
    CatalogueModel("Qwen/Qwen2.5-Coder-7B-Instruct-GGUF", "qwen2.5-coder-7b-instruct-q4_k_m.gguf", 15),
    CatalogueModel("Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF", "qwen2.5-coder-1.5b-instruct-q4_k_m.gguf", 0),
)

FALLBACKS = ("HuggingFaceTB/SmolLM3-3B", "HuggingFaceTB/SmolLM2-1.7B-Instruct")
"""For a hub or mirror that refuses the catalogue, best first. They come as safetensors, and are converted once."""

_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json")
_TWO_SHARDS = ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
_CHECKPOINTS = {
    "smollm2-": (*_SETTINGS, "model.safetensors"),
    "smollm3-3b": (*_SETTINGS, "chat_template.jinja", *_TWO_SHARDS),
    "granite-3.3-2b-": (*_SETTINGS, *_TWO_SHARDS),
}


def recommended() -> CatalogueModel:
    memory_gb = psutil.virtual_memory().total / 2**30
    return next(entry for entry in CATALOGUE if memory_gb >= entry.memory_gb)


def checkpoint_files(repo: str) -> tuple[str, ...]:
    """What its conversion needs. Empty if Assay cannot convert it."""
    name = repo.rpartition("/")[2].lower()
    known = (files for start, files in _CHECKPOINTS.items() if name.startswith(start))
    return () if "gguf" in name else next(known, ())
