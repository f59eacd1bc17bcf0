"""Adding our hooks to an agent's settings, and taking them out, with everything else left as it is."""

import json
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.core.errors import InputError
from assay.core.outcome import FileEdit
from assay.hooks.dialects import Json
from assay.workspace.writing import StaleError, write_edit

_SECONDS = 600
"""Above the test budget, which a check may spend on the base as well as on the head."""
_OURS = re.compile(r"""\bassay(\.exe)?["']? hook \w+$""")
_CLAUDE_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")


@dataclass(frozen=True)
class Layout:
    file: str
    events: tuple[str, str, str]
    """For the start of a session, the start of a turn, and its end."""
    grouped: bool = True
    """Each event holds groups of hooks. Otherwise it holds hooks, and the file has a version."""
    entry: Json = field(default_factory=lambda: {"type": "command", "timeout": _SECONDS})


AGENTS = {
    "claude": Layout(".claude/settings.json", _CLAUDE_EVENTS),
    "codex": Layout(".codex/hooks.json", _CLAUDE_EVENTS),
    "gemini": Layout(
        ".gemini/settings.json",
        ("SessionStart", "BeforeAgent", "AfterAgent"),
        entry={"type": "command", "timeout": _SECONDS * 1000},
    ),
    "cursor": Layout(
        ".cursor/hooks.json", ("sessionStart", "beforeSubmitPrompt", "stop"), False, {"timeout": _SECONDS}
    ),
    "copilot": Layout(".github/hooks/assay.json", _CLAUDE_EVENTS, False),
}


def _without_ours(entries: list[Json]) -> list[Json]:
    kept: list[Json] = []
    for entry in entries:
        if "hooks" in entry:
            inner = _without_ours(entry["hooks"])
            kept += [{**entry, "hooks": inner}] if inner or not entry["hooks"] else []
        elif not _OURS.search(str(entry.get("command", ""))):
            kept.append(entry)
    return kept


def with_hooks(settings: Json, agent: str, command: str | None) -> Json:
    """With None for the command, without them."""
    layout, hooks = AGENTS[agent], dict[str, Any](settings.get("hooks", {}))
    entry = {**layout.entry, "command": command}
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
        before: Json = json.loads(old) if old and old.strip() else {}
        after = with_hooks(before, agent, _command(agent) if wanted else None)
        if after != before:
            indent = next(iter(re.findall(r"\n([ \t]+)", old or "")), "  ")
            text = json.dumps(after, indent=indent, ensure_ascii=False) + "\n"
            write_edit(
                [
                    FileEdit(
                        file,
                        old,
                        text.replace("\n", "\r\n" if "\r\n" in (old or "") else "\n") if after else None,
                    )
                ]
            )
    except (OSError, ValueError, TypeError, AttributeError, StaleError) as error:
        raise InputError(
            f"{file} is not plain JSON with a table of hooks ({error}), so it was left alone. Correct it."
        ) from None
    return file, after != before
