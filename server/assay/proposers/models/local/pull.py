"""Downloading a model. Nothing else in Assay does, and this only when the user has asked."""

# The hub's client leaves some type arguments out.
# pyright: reportUnknownMemberType=false

import io
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from assay.core.errors import InputError
from assay.proposers.models.local.catalogue import FALLBACKS, checkpoint_files, recommended
from assay.proposers.models.local.server import convert
from assay.proposers.models.local.store import (
    Weights,
    best_gguf,
    find_weights,
    shards_of,
    split_name,
    stored,
)

Progress = Callable[[str, int, int], None]
"""Takes what is being done, and the bytes done and in all (0 if unknown). Raising from it stops the pull."""


class _Refused(InputError):
    """The hub answered, but not with the model."""


@dataclass(frozen=True)
class Download:
    """What a pull would fetch, so that the user can be asked first."""

    name: str
    sizes: dict[str, int]
    """Each file's bytes. Empty if the model is already here."""
    note: str = ""
    """Why this is not the model that was first chosen."""

    @property
    def size(self) -> int:
        return sum(self.sizes.values())

    def __str__(self) -> str:
        size = f"{self.size / 1e9:.1f} GB" if self.size >= 1e9 else f"{self.size / 1e6:.0f} MB"
        return f"{self.name} ({size if self.sizes else 'already downloaded'})"


@contextmanager
def _explained(name: str) -> Generator[None]:
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status in (401, 403, 404):
            raise _Refused(
                f"The hub refused {name} (HTTP {status}). Check the name; a gated model also needs HF_TOKEN."
            ) from None
        raise InputError(f"The hub answered HTTP {status} for {name}. Try again later.") from None
    except errors.HFValidationError as error:
        raise InputError(f"{name} is not a name on the hub: {error}") from None
    except (OSError, httpx2.HTTPError) as error:
        raise InputError(
            f"Could not download {name}: {error}. Check the network and the free disk space, then pull again."
        ) from None


def _plan(name: str, note: str = "") -> Download:
    import huggingface_hub as hub

    if stored(name):
        return Download(name, {}, note)
    repo, file = split_name(name)
    with _explained(name):
        if checkpoint_files(repo) and not file:
            files = list(checkpoint_files(repo))
        elif file := file or best_gguf(hub.list_repo_files(repo)):
            files = shards_of(file)
        else:
            raise InputError(
                f"{repo} holds no .gguf file. Name a GGUF repository, such as {recommended().repo}."
            )
        # Mirrors leave the sizes out of a repository's listing.
        sizes = {
            file: hub.get_hf_file_metadata(hub.hf_hub_url(repo, file), timeout=30).size or 0 for file in files
        }
    return Download(name, sizes, note)


def plan_pull(name: str | None = None) -> Download:
    """Ask the hub about `name`, or the best model for this machine. It blocks, and downloads nothing."""
    if name and Path(name.removeprefix("local:")).is_file():
        return Download(name.removeprefix("local:"), {})
    if name:
        return _plan(name.removeprefix("local:"))
    best = recommended().repo

    def plan(repo: str) -> Download:
        note = f"The hub refused {best}, so Assay falls back to {repo}, a weaker model."
        return _plan(repo, "" if repo == best else note)

    for repo in (best, *FALLBACKS[:-1]):
        with suppress(_Refused):
            return plan(repo)
    return plan(FALLBACKS[-1])


def _reporting(report: Callable[[int], None]) -> Any:
    """A progress bar for the hub's client that draws nothing."""
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": True})
            self._done: int = options.get("initial", 0)

        def update(self, n: float | None = 1) -> None:
            self._done += int(n or 0)
            report(self._done)

    return Bar


def pull(download: Download, progress: Progress) -> Weights:
    """Fetch what `plan_pull` found, and convert it if need be. It blocks."""
    import huggingface_hub as hub
    from huggingface_hub import constants

    # Xet downloads in threads of its own, which an exception from `progress` does not stop.
    constants.HF_HUB_DISABLE_XET = True

    def report(before: int, done: int) -> None:
        progress(f"Downloading {download.name}", min(before + done, download.size), download.size)

    before = 0
    for file, size in download.sizes.items():
        with _explained(download.name):
            repo, _ = split_name(download.name)
            hub.hf_hub_download(repo, file, tqdm_class=_reporting(partial(report, before)))
        report(before, size)
        before += size
    weights = find_weights(download.name)
    convert(weights, lambda: bool(progress(f"Converting {download.name} to GGUF", 0, 0)))
    return weights
