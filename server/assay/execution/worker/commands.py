"""Running commands for a shell, and moving small files in and out for it."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from . import LIB
from .channel import Channel

_HEAD, _TAIL = 16_000, 48_000
_LARGEST_FILE = 1 << 20
_DRAIN_SECONDS = 1.0
"""The pipe stays open for as long as something runs in the background, so its end is not waited for."""


class _Output:
    """The start and the end of what comes through a pipe."""

    def __init__(self, pipe: Any, whole: bool) -> None:
        self._kept, self._dropped, self._whole = b"", 0, whole
        self._reader = threading.Thread(target=self._read, args=[pipe], daemon=True)
        self._reader.start()

    def _read(self, pipe: Any) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                kept = self._kept + chunk
                if (excess := len(kept) - _HEAD - _TAIL) > 0 and not self._whole:
                    kept, self._dropped = kept[:_HEAD] + kept[-_TAIL:], self._dropped + excess
                self._kept = kept

    def text(self) -> str:
        self._reader.join(_DRAIN_SECONDS)
        kept = self._kept
        if self._dropped:
            kept = b"%s\n[%d bytes left out]\n%s" % (kept[:_HEAD], self._dropped, kept[_HEAD:])
        return kept.decode(errors="replace")


def _environment(request: dict[str, Any]) -> dict[str, str]:
    variables = {**os.environ, "PYTHONUNBUFFERED": "1", **request["env"]}
    # Whatever the caller sets, the view is what is imported.
    path = [LIB, *variables["PYTHONPATH"].split(os.pathsep)]
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, dict.fromkeys([*path, *request["path"]])))
    return variables


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _run(request: dict[str, Any]) -> dict[str, Any]:
    (program, *arguments), variables = request["argv"], _environment(request)
    if not os.path.isdir(request["cwd"]):
        return {"status": 1, "output": f"{request['cwd']}: no such folder\n"}
    if sys.platform == "win32":  # There, Popen does not search the PATH that it is given.
        program = sys.executable if program == "python" else shutil.which(program, path=variables["PATH"])
    try:
        process = subprocess.Popen(
            [program or request["argv"][0], *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=request["cwd"],
            env=variables,
            start_new_session=True,
        )
    except FileNotFoundError:
        return {"status": 127, "output": f"{request['argv'][0]}: command not found\n"}
    except (OSError, ValueError) as error:
        return {"status": 126, "output": f"{request['argv'][0]}: {error}\n"}
    output = _Output(process.stdout, request["whole"])
    try:
        status = process.wait(request["seconds"])
    except subprocess.TimeoutExpired:
        _end(process)
        return {"status": None, "output": output.text()}
    return {"status": status if status >= 0 else 128 - status, "output": output.text()}


def _write(request: dict[str, Any]) -> dict[str, Any]:
    for path, text in request["texts"].items():
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(text.encode(errors="replace"))
    return {}


def _read(request: dict[str, Any]) -> dict[str, Any]:
    if os.path.isfile(request["path"]):
        with suppress(OSError), open(request["path"], "rb") as file:
            return {"text": file.read(_LARGEST_FILE).decode(errors="replace")}
    return {}


def serve(channel: Channel) -> None:
    actions = {"run": _run, "write": _write, "read": _read}
    while (request := channel.receive()) is not None:
        channel.send("done", **actions[request["action"]](request))
