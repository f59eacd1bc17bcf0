"""Asking a workspace's daemon, which is started if need be. Each import here is paid by every `assay check`."""

from __future__ import annotations

import json
import os
import sys
import time

from assay.service.transport import INSTALLATION, all_stems, connect, stem_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Callable
    from typing import Any

    Message = dict[str, Any]

MODEL_KEYS = (
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "OPENROUTER_API_KEY",
    "OLLAMA_API_KEY",
)
"""They stay in the client. The daemon is told only that they are set."""
_START_SECONDS = 15
_LONGEST_LOG = 1_000_000


class _DaemonFailedError(Exception):
    """Its message says how, as in "did not start"."""


def find_root(folder: str) -> str | None:
    folder = os.path.realpath(folder)
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def _environment() -> dict[str, str]:
    return {name: "set" if value and name in MODEL_KEYS else value for name, value in os.environ.items()}


def _is_wanted() -> bool:
    """In CI each check is the only one, and what is left running may hold up the job."""
    off = ("0", "false", "off", "no")
    return (
        os.environ.get("ASSAY_DAEMON") or str(os.environ.get("CI", "").lower() in ("", *off))
    ).lower() not in off


def _start(root: str, stem: str, request: Message) -> socket.socket:
    import subprocess

    command = [sys.executable, "-P", "-X", "faulthandler", "-m", "assay.service.daemon", root, stem]
    # A hidden console and not none, or each program that the daemon starts would open a window.
    detached = 0x0800_0000 | 0x200 if sys.platform == "win32" else 0
    with open(os.open(f"{stem}.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as log:
        if log.tell() > _LONGEST_LOG:
            log.truncate(0)
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            cwd=os.path.dirname(stem),
            env=_environment(),
            start_new_session=True,
            creationflags=detached,
        )
    deadline = time.monotonic() + _START_SECONDS
    while True:
        try:
            return connect(stem, request)
        except OSError:
            # One that finds another at work ends with 0, and that other is about to listen.
            if process.poll() or time.monotonic() > deadline:
                raise _DaemonFailedError("did not start") from None
            time.sleep(0.01)


def _exchange(connection: socket.socket, progress: Callable[[Message], None]) -> Message:
    with connection, connection.makefile("rb") as lines:
        for line in lines:
            if "stage" not in (message := json.loads(line)):
                return message
            progress(message)
    raise ConnectionResetError


def _ask(
    stem: str,
    request: Message,
    progress: Callable[[Message], None],
    connected: Callable[[socket.socket], None],
) -> Message:
    try:
        connection = connect(stem, request)
    except OSError:
        connection = _start(request["root"], stem, request)
    connected(connection)
    try:
        reply = _exchange(connection, progress)
    except (OSError, ValueError):
        raise _DaemonFailedError("ended without an answer") from None
    if "crashed" in reply:
        raise _DaemonFailedError(f"crashed with {reply['crashed']}")
    return reply


def ask_daemon(
    folder: str,
    request: Message,
    progress: Callable[[Message], None],
    connected: Callable[[socket.socket], None] = lambda _: None,
) -> Message:
    """The reply has `report` or `error`. With neither, the caller does the work, and shows any `trouble`.

    Closing the connection cancels the request.
    """
    if not _is_wanted() or not (root := find_root(folder)):
        return {}
    request = {**request, "root": root, "cwd": folder, "env": _environment(), "installation": INSTALLATION}
    try:
        stem = stem_for(root)
    except OSError:
        return {}
    try:
        reply = _ask(stem, request, progress, connected)
        return _ask(stem, request, progress, connected) if "outdated" in reply else reply
    except _DaemonFailedError as failure:
        return {"trouble": f"The daemon {failure}, so the check was made without it. Its log is {stem}.log."}
    except OSError:
        return {}


def tell_daemons(action: str, stems: list[str] | None = None) -> list[Message]:
    """`status` or `stop`, by default to all of this ASSAY_HOME. Each that is alive answers with its status."""
    replies: list[Message] = []
    for stem in all_stems() if stems is None else stems:
        try:
            (connection := connect(stem, {"action": action})).settimeout(_START_SECONDS)
            replies.append(_exchange(connection, lambda _: None))
        except (OSError, ValueError):
            continue
    return replies
