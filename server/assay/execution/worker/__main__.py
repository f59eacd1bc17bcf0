"""Limit this process, load the test framework, then take suites until the runner is gone."""

from __future__ import annotations

import gc
import os
import sys
import time
import warnings
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from typing import Any

from . import django_setup, preloading, processes, supervisor, variables
from .channel import Channel
from .failures import describe
from .ownership import LENT
from .plans import WorkerSuite
from .recording.inotify import Inotify


def _framework(command: dict[str, Any]) -> str:
    """The name of the module that collects and runs the tests."""
    if command["runner"] == "unittest" or django_setup.is_wanted(command) or not find_spec("pytest"):
        from . import with_unittest  # Now, so that its own imports are not recorded.

        return with_unittest.__name__
    return f"{__package__}.with_pytest"


def _set_variables(variables: dict[str, str]) -> None:
    """Python has read some of them already, so those are applied here."""
    os.environ.update(variables)
    if "TZ" in variables and sys.platform != "win32":
        time.tzset()
    if filters := variables.get("PYTHONWARNINGS"):
        sys.warnoptions += filters.split(",")
        vars(warnings)["_processoptions"](filters.split(","))


def _collect(channel: Channel, request: dict[str, Any], inotify: Inotify, fork: bool) -> None:
    variables.update(request["environment"])
    os.chdir(request["folder"])
    sys.path[:0] = request["path"]
    os.environ["PYTHONPATH"] = os.pathsep.join([os.environ["PYTHONPATH"], *request["path"]])
    invalidate_caches()
    _set_variables(request["command"]["variables"])
    processes.notice_seeding()
    preloading.unload_if_stale(request["root"])
    framework = _framework(request["command"])
    suite = WorkerSuite(channel, request, inotify, fork)
    try:
        # pytest may import the project, so the recorder must be there first.
        import_module(framework).collect(suite)
    except BaseException as error:  # noqa: BLE001 - A conftest may raise anything.
        if suite.served:
            # Several warnings at exit come as a group, whose own text names none of them.
            errors = getattr(error, "exceptions", [error])
            suite.conclude(1, [describe(one, suite.root)["message"] for one in errors])
        suite.give_up(describe(error, suite.root))


def main() -> None:
    gc.disable()  # Importing pytest makes many objects and next to no garbage.
    channel = Channel()
    if (setup := channel.receive()) is None:
        return
    ports = supervisor.hand_over_listeners(setup["lifeline"], setup["ports"])
    supervisor.stand_guard(setup["lifeline"], channel.close)
    try:
        processes.set_limits(setup["memory"], setup["file_size"])
        variables.pass_view_on()
        if os.path.isdir(LENT):
            sys.path.append(LENT)
        if find_spec("pytest") and not setup["shell"]:
            preloading.preload()
    except Exception as error:  # noqa: BLE001 - A broken environment may raise anything.
        channel.send("closed", message=f"{type(error).__name__}: {error}")
        return
    gc.freeze()  # Keeps the collector from touching, and so copying, the pages that forks share.
    gc.enable()
    channel.send("ready", ports=ports)
    if setup["shell"]:
        from .commands import serve

        serve(channel)
    inotify = Inotify()
    while (request := channel.receive()) is not None:
        if not setup["fork"]:
            _collect(channel, request, inotify, fork=False)
            break
        status = processes.in_child(lambda: _collect(channel, request, inotify, fork=True))
        channel.send("closed", status=status)
    processes.leave()


main()
