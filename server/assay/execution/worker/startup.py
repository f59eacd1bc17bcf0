"""Runs as `sitecustomize` in the worker, and in every Python that a test starts."""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

from . import access_log, variables
from .footprint import HOOKS
from .network import Network
from .redirect import Redirect


def _run_own_sitecustomize() -> None:
    ours = os.path.dirname(os.path.dirname(__file__))
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != ours])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


def _watch_the_walls(setup: dict[str, Any]) -> None:
    access_log.keep_in(os.path.join(setup["scratch"], "notes"))
    variables.note_reads(setup["withheld"], setup["view"])
    hooks = Network(setup).hooks()
    if setup["view"] != setup["real"]:
        Redirect(setup["real"], setup["view"]).install()
    if not setup["isolated"]:
        from .files import Files

        hooks.update(Files(setup).hooks())
    opened = access_log.note_reads_in(setup["view"])

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect"):
            opened(*arguments)
        elif event == "subprocess.Popen" and isinstance(arguments[1], list):
            for word in " ".join(map(str, arguments[1])).split():  # pyright: ignore[reportUnknownArgumentType]
                opened(word)  # What another program opens cannot be seen, but it is often named.
        if event in hooks:
            hooks[event](*arguments)
        if event in HOOKS:
            HOOKS[event](*arguments)

    sys.addaudithook(audit)


def start() -> None:
    if setup := json.loads(os.environ.get("_ASSAY_VIEW", "null")):
        _watch_the_walls(setup)
    if "_ASSAY_WATCH" in os.environ:
        from .coverage import watch_as_child

        watch_as_child(os.environ["_ASSAY_WATCH"])
    if "_ASSAY_ATTACH" in os.environ:
        from . import attached

        attached.start()
    _run_own_sitecustomize()
