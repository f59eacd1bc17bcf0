"""Finding weights that are already on this machine.

They live in Hugging Face's caches, so that every ASSAY_HOME, and other programs, share one copy.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from assay.core.errors import InputError
from assay.proposers.models.local.catalogue import CATALOGUE, FALLBACKS, checkpoint_files, recommended

QUANTISATION = "Q4_0"

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/((?:\w[\w.-]*/)*\w[\w.-]*\.gguf))?")
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$")
_PREFERRED = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")


@dataclass(frozen=True)
class Weights:
    name: str
    file: Path
    """The GGUF file."""
    checkpoint: Path | None = None
    """The safetensors folder from which `file` has yet to be made."""


def split_name(name: str) -> tuple[str, str | None]:
    """A name on the hub, as its repository and the file in it, if one is meant."""
    found = _HUB_NAME.fullmatch(name)
    if not found:
        raise InputError(
            f"There is no model file {name}. Give the path of a .gguf file, or a hub name: OWNER/REPO."
        )
    return found[1], found[2] or next((entry.file for entry in CATALOGUE if entry.repo == found[1]), None)


def best_gguf(files: Iterable[str]) -> str | None:
    """The usual balance of size and quality among a repository's files."""

    def rank(file: str) -> tuple[int, int, str]:
        place = next((place for place, tag in enumerate(_PREFERRED) if tag in file.lower()), len(_PREFERRED))
        return place, len(file), file

    return min(
        (file for file in files if file.endswith(".gguf") and "mmproj" not in file), key=rank, default=None
    )


def shards_of(file: str) -> list[str]:
    found = _SHARD.search(file)
    if not found:
        return [file]
    return [f"{file[: found.start()]}-{n + 1:05}-of-{found[2]}.gguf" for n in range(int(found[2]))]


def _snapshots(repo: str) -> list[Path]:
    """Newest first."""
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots")
    with suppress(OSError):
        return sorted(folder.iterdir(), key=lambda snapshot: -snapshot.stat().st_mtime)
    return []


def _converted(repo: str) -> Weights | None:
    from huggingface_hub import constants

    file = Path(constants.HF_ASSETS_CACHE, "assay", f"{repo.replace('/', '--')}-{QUANTISATION}.gguf")
    if file.is_file():
        return Weights(repo, file)
    needed = checkpoint_files(repo)
    whole = (folder for folder in _snapshots(repo) if all((folder / name).is_file() for name in needed))
    return next((Weights(repo, file, folder) for folder in whole), None)


def stored(name: str) -> Weights | None:
    """The weights for a name on the hub, if all of them have been downloaded."""
    repo, wanted = split_name(name)
    if checkpoint_files(repo) and not wanted:
        return _converted(repo)
    for folder in _snapshots(repo):
        file = wanted or best_gguf(path.relative_to(folder).as_posix() for path in folder.rglob("*.gguf"))
        if file and all((folder / shard).is_file() for shard in shards_of(file)):
            return Weights(name, folder / shards_of(file)[0])
    return None


def find_weights(name: str) -> Weights:
    """The weights that `local:NAME` means. Raises InputError if they are not on this machine."""
    path = Path(name).expanduser() if name.startswith(("~/", "~\\")) else Path(name)
    try:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(4) != b"GGUF":
                    raise InputError(
                        f"{name} is not a GGUF file. Name one that is, or run `assay model pull`."
                    )
            return Weights(path.name, path.absolute())
    except OSError as error:
        raise InputError(
            f"Cannot read {name}: {error.strerror}. Check the path and its permissions."
        ) from None
    if name.endswith(".gguf") and name.count("/") < 2:
        raise InputError(f"There is no model file {name}. Check the path.")
    if weights := stored(name):
        return weights
    raise InputError(f"The model {name} is not on this machine. Run `assay model pull {name}`.")


def default_weights() -> Weights | None:
    """The best downloaded model that suits this machine, or failing that any from the catalogue."""
    best = CATALOGUE.index(recommended())
    names = [entry.repo for entry in (*CATALOGUE[best:], *reversed(CATALOGUE[:best]))]
    return next(filter(None, map(stored, [*names, *FALLBACKS])), None)
