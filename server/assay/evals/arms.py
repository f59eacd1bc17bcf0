"""From the command line's words to arms, and from an arm to every setting that it runs with."""

import os
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast, get_args

from assay.core.errors import InputError
from assay.core.settings import Settings
from assay.evals.results import Arm, Via
from assay.proposers.models.choice import HOW_TO_GET_A_MODEL, choose_model
from assay.workspace.config import load_settings

DEFAULTS: Mapping[str, object] = {"journal": False, "withhold_lessons": 0, "self_review": "on"}
"""With a journal, a later arm would learn from an earlier one."""

PRESETS: Mapping[str, Sequence[str]] = {
    "feedback": (
        "feedback:search=false,feedback=true",
        "blind:search=false,feedback=false",
        "one-round:search=false,feedback=true,max_rounds=1",
    ),
    "search": ("no-search:search=false", "search:search=true"),
    "context": ("no-context:context_tokens=0", "context"),
    "lessons": ("no-lessons:lessons=false", "lessons:lessons=true"),
    "tests": ("solve-no-tests:via=solve-no-tests", "solve:via=solve"),
    "grading": ("empty:via=empty", "reference:via=reference"),
}
"""The first arm of each is the baseline."""

_NAME = re.compile(r"[a-z0-9][a-z0-9._+-]{0,63}")
_NEXT_SETTING = re.compile(r",(?=[a-z_]+=)")
_UNRECORDED = {"home", "mcp_servers", "otlp_endpoint", "otlp_content"}
"""Where traces go changes no result, and a server's entry may hold a secret."""


def parse_settings(assignments: Sequence[str]) -> dict[str, object]:
    """Each is SETTING=VALUE. A value of @FILE stands for that file's text."""
    found: dict[str, object] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not value:
            raise InputError(f"{assignment!r} sets nothing. Write SETTING=VALUE, as in max_rounds=1.")
        try:
            found[name] = Path(value[1:]).read_text(encoding="utf-8") if value.startswith("@") else value
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {value[1:]}, the value of {name}: {error}.") from None
    return found


def parse_arm(text: str, shared: Mapping[str, object]) -> Arm:
    """NAME, or NAME:SETTING=VALUE,... `via` counts as a setting here."""
    name, _, rest = text.partition(":")
    settings = {**shared, **parse_settings(_NEXT_SETTING.split(rest) if rest else [])}
    via = settings.pop("via", "engine")
    if via not in get_args(Via):
        raise InputError(f"via cannot be {via!r}. Use one of {', '.join(get_args(Via))}.")
    return Arm(name=name, settings=settings, via=cast(Via, via))


def arms_from(written: Sequence[str], presets: Sequence[str], shared: Mapping[str, object]) -> list[Arm]:
    if unknown := [preset for preset in presets if preset not in PRESETS]:
        raise InputError(
            f"There is no comparison {unknown[0]!r}. Use one of {', '.join(PRESETS)}. "
            "Compare models, prompts or sampling with --arm NAME:SETTING=VALUE."
        )
    texts = [*(text for preset in presets for text in PRESETS[preset]), *written]
    return [parse_arm(text, shared) for text in dict.fromkeys(texts) or [str(shared.get("via", "default"))]]


def resolved(arm: Arm, home: Path | None) -> Arm:
    """The arm with all that the user's file and environment add, so that it means the same anywhere.

    `home` is used unless the user has chosen one.
    """
    if not _NAME.fullmatch(arm.name):
        raise InputError(
            f"An arm cannot be named {arm.name!r}. Use small letters, digits and dashes, as in cold:temperature=0."
        )
    for name in arm.settings.keys() - Settings.model_fields.keys():
        close = get_close_matches(name, Settings.model_fields, 1)
        hint = f"Did you mean {close[0]}?" if close else "docs/reference.md lists them."
        raise InputError(f"There is no setting {name}. {hint}")
    settings, _ = load_settings([], flags={**DEFAULTS, **arm.settings})
    settings = settings.model_copy(update={"home": settings.home or home})
    if (
        settings.lessons
        and (folder := settings.lessons_folder)
        and not os.path.isdir(os.path.expanduser(folder))
    ):
        raise InputError(f"There is no folder {folder}. Check lessons_folder.")
    choice = None if arm.via in ("reference", "empty") else choose_model(settings, Path.cwd())
    if choice and choice.kind == "editor":
        raise InputError("An eval has no editor to ask. Name a model with --set model=NAME.")
    # A value that equals the default is kept, or the environment or a task's pyproject.toml would overrule it.
    values = settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    # Consent is given for one workspace, and tasks run in others.
    if choice and settings.model == "auto" and choice.kind != "local":
        values["model"] = choice.label
    return Arm(name=arm.name, settings=values, via=arm.via, model=choice and choice.label)


def resolved_all(arms: Sequence[Arm], home: Path | None) -> list[Arm]:
    names = [arm.name for arm in arms]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two arms are named {repeated[0]}. Give each a name of its own.")
    return [resolved(arm, home) for arm in arms]


def recorded(arm: Arm) -> Arm:
    """What must be the same for two starts to count as one arm."""
    usual = Settings.model_validate({}).model_dump(mode="json")
    kept: dict[str, Any] = {
        name: value
        for name, value in arm.settings.items()
        if name not in _UNRECORDED and value != usual.get(name)
    }
    if servers := arm.settings.get("mcp_servers"):
        kept["mcp_servers"] = sorted(servers)
    return arm.model_copy(update={"settings": kept})


def require_via(arm: Arm, track: str, *ways: Via) -> None:
    if arm.via not in ways:
        raise InputError(f"The {track} track cannot be run via {arm.via}. Use {' or '.join(ways)}.")


def require_model(arm: Arm, reason: str) -> None:
    if not arm.model and arm.via not in ("reference", "empty"):
        raise InputError(f"The arm {arm.name} has no model, and {reason}. {HOW_TO_GET_A_MODEL}")
