"""`assay hook`."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from assay.cli.quick_check import get_report
from assay.hooks import dialects
from assay.hooks.install import AGENTS, set_hooks
from assay.service.client import find_root

app = typer.Typer(help="Check a coding agent's work each time it stops.", no_args_is_help=True)

Agent = Annotated[str, typer.Argument(help=f"One of {', '.join(AGENTS)}.", show_default=False)]


def _hook(agent: str) -> Callable[[], None]:
    def hook() -> None:
        """Answer one event, given as JSON on stdin."""
        started = time.monotonic()
        from assay.hooks.answer import answer, could_not_check

        event = dialects.HookEvent(None, agent, "", ())
        try:
            event = dialects.read_event(agent, json.loads(sys.stdin.buffer.read().decode("utf-8-sig")))
            reply = answer(agent, event, get_report, started)
        except Exception as error:  # noqa: BLE001 - To some agents, any other exit status is a block.
            print(problem := could_not_check(error), file=sys.stderr)
            reply = dialects.allow(event, problem if event.moment in (None, "stop") else "")
        print(json.dumps(reply), flush=True)
        # An ordinary exit would wait for the threads of a check that ran out of time.
        os._exit(0)

    return hook


for _agent in AGENTS:
    app.command(_agent)(_hook(_agent))


@app.command()
def install(agent: Agent) -> None:
    """Add the hook to this project's settings for an agent."""
    file, changed = set_hooks(Path(find_root(".") or "."), agent, wanted=True)
    print(f"Added the hook to {file}." if changed else f"{file} has the hook already.")
    if agent == "codex":
        print("Codex runs it once you have trusted it under /hooks.")


@app.command()
def uninstall(agent: Agent) -> None:
    """Take it out again."""
    file, changed = set_hooks(Path(find_root(".") or "."), agent, wanted=False)
    print(f"Took the hook out of {file}." if changed else f"{file} does not have the hook.")
