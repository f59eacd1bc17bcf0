"""The one embedded server of this process: started on demand, kept warm, and restarted if it died."""

import secrets
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

from assay.core.errors import ModelError
from assay.proposers.models.local.lifeline import Child
from assay.proposers.models.local.store import Weights


@dataclass(frozen=True)
class LocalServer:
    file: Path
    url: str
    key: str = field(repr=False)
    child: Child


_lock = threading.Lock()
_running: LocalServer | None = None


def _first_line(child: Child, abandoned: Callable[[], bool]) -> str:
    with ThreadPoolExecutor(1) as pool:
        line = pool.submit(child.read_line)
        try:
            while not abandoned() and wait([line], 0.05).not_done:
                pass
        finally:
            if not line.done():
                child.process.kill()
        return line.result()


def convert(weights: Weights, abandoned: Callable[[], bool] = bool) -> None:
    """Make the GGUF file of a checkpoint, unless it is there."""
    if weights.file.exists() or not weights.checkpoint:
        return
    child = Child("convert", str(weights.checkpoint), str(weights.file))
    _first_line(child, abandoned)
    cause = child.stop()
    if not weights.file.exists():
        raise ModelError(
            f"Converting {weights.name} failed: {cause}. Check the space in {weights.file.parent}, "
            f"then run `assay model pull {weights.name}`."
        )


def server_for(weights: Weights, abandoned: Callable[[], bool] = bool) -> LocalServer:
    """Blocks until the model is loaded, or until `abandoned` says that nobody waits for it."""
    global _running
    with _lock:
        if _running and _running.file == weights.file and _running.child.process.poll() is None:
            return _running
        if _running:
            _running.child.stop()
            _running = None
        convert(weights, abandoned)
        key = secrets.token_urlsafe(32)
        child = Child("serve", str(weights.file), secret=key)
        address = _first_line(child, abandoned)
        if not address:
            raise ModelError(
                f"{weights.name} did not load: {child.stop()}. Check that {weights.file} is a whole "
                "GGUF file, and that there is memory enough for it."
            )
        _running = LocalServer(weights.file, f"{address}/v1", key, child)
        return _running
