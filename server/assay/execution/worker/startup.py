"""Runs as `sitecustomize` in the worker, and in every Python that a test starts."""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

from . import LIB, access_log, variables
from .network import Network
from .recording import children
from .recording.audit import EVENTS, HOOKS
from .redirect import Redirect


def _run_own_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != LIB])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


def _watch_the_walls(setup: dict[str, Any]) -> None:
    access_log.keep_in(os.path.join(setup["scratch"], "notes"))
    variables.note_reads(setup["withheld"], setup["view"])
    hooks = Network(setup).hooks()
    if setup["view"] != setup["real"]:
        Redirect(setup["real"], setup["view"]).install()
    if not setup["isolated"]:
        from .files import FileGuard

        hooks.update(FileGuard(setup).hooks())
    opened = access_log.note_reads_in(setup["view"])

    def started(_program: Any, words: Any, *_: object) -> None:
        for word in " ".join(map(str, words)).split() if isinstance(words, list) else ():  # pyright: ignore[reportUnknownArgumentType]
            opened(word)  # What another program opens cannot be seen, but it is often named.

    reads = {"open": opened, "sqlite3.connect": opened, "subprocess.Popen": started}
    heard = frozenset({*reads, *hooks, *EVENTS})

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in heard:  # This runs even for each call of `id`, so it must return at once.
            for listeners in (reads, hooks, HOOKS):
                if event in listeners:
                    listeners[event](*arguments)

    sys.addaudithook(audit)


def start() -> None:
    sys.path.sort(key=lambda entry: entry == LIB)  # The project's own PYTHONPATH comes first again.
    if setup := json.loads(os.environ.get("_ASSAY_VIEW", "null")):
        _watch_the_walls(setup)
    if "_ASSAY_ATTACH" in os.environ:
        from . import attached

        attached.start()
    elif children.VARIABLE in os.environ:
        from .recording.recorder import record_as_child

        record_as_child()
    _run_own_sitecustomize()
