"""`assay check` itself. With a warm daemon, it loads neither the command-line framework nor the engine."""

from __future__ import annotations

import json
import os
import sys

from assay.cli.check_output import render
from assay.core.errors import InputError
from assay.core.wording import plain, progress_bar
from assay.service.client import ask_daemon

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FLAGS = frozenset({"--staged", "--json", "--strict", "--strength", "--all"})
"""Those that need no parser."""


def _progress_line(message: dict[str, Any]) -> str:
    detail = " ".join(plain(message["detail"]).split())
    return f"{progress_bar(message['done'], message['total'])} {detail}" if "total" in message else detail


def _progress(message: dict[str, Any] | None) -> None:
    """On stderr, and only if a person is watching. None clears it."""
    if sys.stderr.isatty():
        text = _progress_line(message)[: (os.get_terminal_size(2).columns or 80) - 1] if message else ""
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def get_report(folder: str, request: dict[str, Any]) -> dict[str, Any]:
    """`request` has the fields of a CheckRequest. Raises InputError."""
    call = {"where": {"folder": folder}, "request": request}
    try:
        reply = ask_daemon(folder, {"call": call}, _progress)
    finally:
        _progress(None)
    if "error" in reply:
        raise InputError(reply["error"])
    if "report" in reply:
        return reply["report"]
    if "trouble" in reply:
        print(plain(f"assay: {reply['trouble']}"), file=sys.stderr, flush=True)
    from assay.cli.terminal import with_service
    from assay.service.messages import CheckCall

    own = CheckCall.model_validate_json(json.dumps(call))
    report = with_service(lambda service, say: service.check(own.where, own.request, say))
    return report.model_dump(mode="json")


def check(base: str | None, staged: bool, strength: bool, everything: bool) -> dict[str, Any]:
    # During `git commit -a`, the index that is about to be committed is a temporary one.
    index = os.environ.get("GIT_INDEX_FILE") if staged else None
    request = {
        "base": base,
        "staged": staged,
        "strength": strength,
        "everything": everything,
        "index_file": index and os.path.abspath(index),
    }
    return get_report(os.getcwd(), request)


def show(report: dict[str, Any], as_json: bool, strict: bool) -> int:
    """Returns the exit status."""
    print(
        json.dumps(report)
        if as_json
        else render(report, sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
    )
    return exit_status(report, strict)


def exit_status(report: dict[str, Any], strict: bool) -> int:
    return int(report["verdict"] == "failed" or (strict and report["verdict"] == "unproven"))


def run(flags: list[str]) -> None:
    report = check(None, "--staged" in flags, "--strength" in flags, "--all" in flags)
    sys.exit(show(report, "--json" in flags, "--strict" in flags))
