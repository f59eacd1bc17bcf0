"""Adding our hooks to an agent's settings, and taking them out, with everything else left as it is."""

import json
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.core.errors import InputError
from assay.core.outcome import FileEdit
from assay.hooks.dialects import Json
from assay.hooks.jsonc import blank_comments, with_value
from assay.workspace.writing import StaleError, write_edit

_SECONDS = 600
"""The hook reads its time-out back from the agent's settings, and answers before it."""
_OURS = re.compile(r"""\bassay(\.exe)?["']? hook \w+$""")
_CLAUDE_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")


@dataclass(frozen=True)
class HookLayout:
    file: str
    events: tuple[str, str, str]
    """For the start of a session, the start of a turn, and its end."""
    grouped: bool = True
    """Each event holds groups of hooks. Otherwise it holds hooks, and the file has a version."""
    typed: bool = True
    """A hook says that it is a command."""
    per_second: int = 1
    """The unit of a time-out."""
    has_comments: bool = False
    other_files: tuple[str, ...] = ()
    """Patterns for where else the user may keep the hook, in the project or in their home."""


AGENTS = {
    "claude": HookLayout(
        ".claude/settings.json", _CLAUDE_EVENTS, other_files=(".claude/settings.local.json",)
    ),
    "codex": HookLayout(".codex/hooks.json", _CLAUDE_EVENTS),
    "gemini": HookLayout(
        ".gemini/settings.json",
        ("SessionStart", "BeforeAgent", "AfterAgent"),
        per_second=1000,
        has_comments=True,
    ),
    "cursor": HookLayout(
        ".cursor/hooks.json", ("sessionStart", "beforeSubmitPrompt", "stop"), grouped=False, typed=False
    ),
    "copilot": HookLayout(
        ".github/hooks/assay.json",
        _CLAUDE_EVENTS,
        grouped=False,
        other_files=(".github/hooks/*.json", ".copilot/hooks/*.json"),
    ),
}


def is_ours(hook: Json) -> bool:
    return bool(_OURS.search(str(hook.get("command") or hook.get("bash", ""))))


def _without_ours(entries: list[Json]) -> list[Json]:
    kept: list[Json] = []
    for entry in entries:
        if "hooks" in entry:
            inner = _without_ours(entry["hooks"])
            kept += [{**entry, "hooks": inner}] if inner or not entry["hooks"] else []
        elif not is_ours(entry):
            kept.append(entry)
    return kept


def with_hooks(settings: Json, agent: str, command: str | None) -> Json:
    """With None for the command, without them."""
    layout, hooks = AGENTS[agent], dict[str, Any](settings.get("hooks", {}))
    kind = {"type": "command"} if layout.typed else {}
    entry = {**kind, "timeout": _SECONDS * layout.per_second, "command": command}
    for event in layout.events:
        ours = [{"hooks": [entry]} if layout.grouped else entry] if command else []
        hooks[event] = [*_without_ours(hooks.get(event, [])), *ours]
        if not hooks[event]:
            del hooks[event]
    others = {name: value for name, value in settings.items() if name != "hooks"}
    if not hooks:
        return {} if others == {"version": 1} else others
    return {**({} if layout.grouped else {"version": 1}), **settings, "hooks": hooks}


def _command(agent: str) -> str:
    """The file is often committed, so it names no path unless it must."""
    return f"assay hook {agent}" if shutil.which("assay") else f'"{sys.executable}" -P -m assay hook {agent}'


def set_hooks(root: Path, agent: str, wanted: bool) -> tuple[Path, bool]:
    """The agent's file, and whether it was changed."""
    if agent not in AGENTS:
        raise InputError(f"There is no hook for {agent}. Choose one of {', '.join(AGENTS)}.")
    file = (root / AGENTS[agent].file).resolve()
    try:
        old = file.read_bytes().decode("utf-8-sig") if file.exists() else None
        text = old if old and old.strip() else "{}\n"
        plain = blank_comments(text) if AGENTS[agent].has_comments else text
        before: Json = json.loads(plain)
        after = with_hooks(before, agent, _command(agent) if wanted else None)
        if after != before:
            is_empty = not after and plain == text
            write_edit([FileEdit(file, old, None if is_empty else with_value(text, after))])
    except (OSError, ValueError, TypeError, AttributeError, StaleError) as error:
        raise InputError(
            f"{file} is not JSON with a table of hooks ({error}), so it was left alone. Correct it."
        ) from None
    return file, after != before
