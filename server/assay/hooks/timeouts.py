"""How long an agent waits for our hook. Then it ends the hook, and goes on as if all were well."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from assay.hooks.dialects import HookEvent
from assay.hooks.install import AGENTS, is_ours
from assay.hooks.jsonc import blank_comments

_DEFAULT_SECONDS = {"claude": 600, "codex": 600, "gemini": 60}
"""For a hook that names no time-out. The other agents wait 30 seconds."""


def _stop_hooks(file: Path, installed_for: str) -> Iterator[dict[str, object]]:
    with suppress(OSError, ValueError, TypeError, AttributeError, KeyError):
        hooks = json.loads(blank_comments(file.read_text(encoding="utf-8-sig")))["hooks"]
        for entry in (*hooks.get(AGENTS[installed_for].events[2], ()), *hooks.get("agentStop", ())):
            yield from filter(is_ours, entry.get("hooks", [entry]))


def seconds_to_answer(installed_for: str, event: HookEvent, folders: Iterable[Path]) -> float:
    """The shortest time-out of our Stop hook in the agent's settings, less a margin for starting and ending."""
    layout, default = AGENTS[installed_for], _DEFAULT_SECONDS.get(event.caller, 30)
    patterns = layout.file, *layout.other_files
    files = {file for folder in (*folders, Path.home()) for name in patterns for file in folder.glob(name)}
    given = (
        hook.get("timeoutSec", hook.get("timeout"))
        for file in files
        for hook in _stop_hooks(file, installed_for)
    )
    timeout = min(
        (value / layout.per_second if isinstance(value, int | float) else default for value in given),
        default=default,
    )
    return timeout - min(max(timeout / 5, 2), 20)
