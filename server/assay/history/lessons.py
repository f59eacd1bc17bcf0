"""Lessons: Markdown files in gptme's format, each with what triggers it."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ValidationError, field_validator

from assay.core.errors import InputError
from assay.core.patterns import PatternError, compiled
from assay.core.settings import Settings
from assay.workspace.folders import config_file, data_folder

FORMAT = 1
"""The version of the lesson files that Assay writes. gptme, whose format they have, ignores this key."""
Source = Literal["package", "user", "workspace"]

_PACKAGED = Path(__file__).parent / "starter"
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.DOTALL | re.MULTILINE)
_LARGEST = 100_000
_MATCH_SECONDS = 0.05


class _Match(BaseModel, coerce_numbers_to_str=True):
    keywords: list[str] = []
    patterns: list[str] = []
    tools: list[str] = []

    @field_validator("*", mode="before")
    @classmethod
    def _as_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value or []


class LessonTrial(BaseModel):
    """How a lesson fared on tasks that it was not drawn from."""

    tasks: int
    helped: int
    hurt: int
    model: str | None = None


class _Head(BaseModel, coerce_numbers_to_str=True):
    assay_format: int = FORMAT
    id: str | None = None
    status: str = "active"
    match: _Match = _Match()
    trial: LessonTrial | None = None


@dataclass(frozen=True)
class Lesson:
    id: str
    source: Source
    file: Path
    status: str
    title: str
    body: str
    triggers: tuple[str, ...]
    """Regular expressions."""
    tools: tuple[str, ...] = ()
    trial: LessonTrial | None = None

    @property
    def text(self) -> str:
        """What a model is given: the section "Rule" where there is one."""
        rule = re.search(r"(?ims)^#+[ \t]*Rule[ \t]*\n(.*?)(?=^##|\Z)", self.body)
        return (rule[1] if rule else self.body).strip() or self.title

    def matches(self, text: str, tools: Sequence[str] = ()) -> bool:
        try:
            return any(tool in self.tools for tool in tools) or any(
                compiled(trigger, ignore_case=True).search(text, timeout=_MATCH_SECONDS)
                for trigger in self.triggers
            )
        except TimeoutError:  # A workspace's pattern must not hang the editor.
            return False


def user_folder(settings: Settings) -> Path:
    return data_folder(settings) / "lessons" if settings.home else config_file().with_name("lessons")


@lru_cache(maxsize=256)
def _parts(text: str) -> tuple[dict[str, Any], str]:
    found = _FRONT_MATTER.match(text)
    if not found:
        raise ValueError("it does not start with front matter between two lines of ---")
    return yaml.safe_load(found[1]) or {}, found[2]


def read_lesson(file: Path, source: Source) -> Lesson:
    try:
        if file.stat().st_size > _LARGEST:
            raise ValueError(f"it is over {_LARGEST // 1000} kB")
        front, body = _parts(file.read_text(encoding="utf-8-sig"))
        head = _Head.model_validate(front)
        if head.assay_format > FORMAT:
            raise ValueError("it is from a later release of Assay")
        words = (re.escape(word).replace(r"\*", r"\w*") for word in head.match.keywords if word.strip(" *"))
        triggers = tuple(compiled(trigger).pattern for trigger in (*words, *head.match.patterns))
    except ValidationError as error:
        problem = error.errors()[0]
        reason = f"{'.'.join(map(str, problem['loc'])) or 'its front matter'}: {problem['msg']}"
        raise InputError(f"The lesson {file} is passed over: {reason}.") from None
    except (OSError, ValueError, RecursionError, yaml.YAMLError, PatternError) as error:
        raise InputError(f"The lesson {file} is passed over: {' '.join(str(error).split())}.") from None
    heading = re.search(r"(?m)^#+[ \t]+(.+)\n?", body)
    if heading and heading[1].strip().lower() == "rule":  # It has no title, and the section must stay.
        heading = None
    title, rest = (heading[1].strip(), body.replace(heading[0], "", 1)) if heading else (file.stem, body)
    tools = tuple(head.match.tools)
    return Lesson(
        head.id or file.stem, source, file, head.status, title, rest.strip(), triggers, tools, head.trial
    )


def _files(settings: Settings, root: Path | None) -> Iterator[tuple[Path, Source]]:
    folders: list[tuple[Path, Source]] = [(_PACKAGED, "package"), (user_folder(settings), "user")]
    if root:
        folders.append((root / ".assay" / "lessons", "workspace"))
    if settings.lessons_folder:
        folders = [(Path(os.path.expanduser(settings.lessons_folder)), "user")]
    for folder, source in folders:
        for file in sorted(folder.rglob("*.md")):
            # A workspace's link could lead to one of the user's private files.
            astray = source == "workspace" and file.resolve() != file
            if file.name.lower() != "readme.md" and file.is_file() and not astray:
                yield file, source


def load_lessons(settings: Settings, root: Path | None) -> tuple[list[Lesson], list[str]]:
    """Every lesson, and a notice for each bad file. Where ids clash, the user's wins, then the workspace's."""
    found: dict[str, Lesson] = {}
    notices: list[str] = []
    for file, source in _files(settings, root):
        try:
            lesson = read_lesson(file, source)
        except InputError as error:
            notices.append(str(error))
            continue
        earlier = found.get(lesson.id)
        if earlier and earlier.source == source:
            loser, winner = (lesson, earlier) if source == "user" else (earlier, lesson)
            notices.append(f"The lesson {loser.file} is passed over: {winner.file} has the same id.")
        if not earlier or earlier.source != "user":
            found[lesson.id] = lesson
    return list(found.values()), notices


def _replace(file: Path, text: str) -> Lesson:
    """Whole or not at all, and through a link, as to a folder of dotfiles."""
    real = file.resolve()
    staged = real.with_name(f".{real.name}.new")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        staged.write_bytes(text.encode(errors="replace"))
        if real.exists():
            shutil.copymode(real, staged)
        staged.replace(real)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
    return read_lesson(file, "user")


def write_lesson(file: Path, front: dict[str, Any], body: str) -> Lesson:
    head = yaml.safe_dump({**front, "assay_format": FORMAT}, sort_keys=False, allow_unicode=True)
    return _replace(file, f"---\n{head}---\n{body}")


def with_status(settings: Settings, lesson: Lesson, status: str) -> Lesson:
    """A lesson of the package or a workspace is left alone, and a copy in the user's folder overrides it."""
    text = lesson.file.read_text(encoding="utf-8-sig")
    front, body = _parts(text)
    wanted = {**front, "status": status}
    if lesson.source != "user":
        file = user_folder(settings) / (re.sub(r"[^\w-]", "-", lesson.id) + ".md")
        if file.exists():
            raise InputError(f"{file} is in the way. Rename it.")
        return write_lesson(file, {**wanted, "id": lesson.id}, body)
    # The user's comments in the front matter stay, unless its layout is beyond an edit of one line.
    opening, _, rest = text.partition("\n")
    head, mark, rest = re.split(r"(?m)^(---)", rest, maxsplit=1)
    kept = re.sub(r"(?m)^status\s*:.*\n", "", head)
    edited = f"{opening}\n{kept}status: {status}\n{mark}{rest}"
    with suppress(ValueError, yaml.YAMLError):
        if _parts(edited) == (wanted, body):
            crlf = b"\r\n" in lesson.file.read_bytes()
            return _replace(lesson.file, edited.replace("\n", "\r\n") if crlf else edited)
    return write_lesson(lesson.file, wanted, body)
