"""Ruff: the project's own if it has one, and else Assay's."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, cast

from ruff import find_ruff_bin  # pyright: ignore[reportMissingTypeStubs]

from assay.checkers.base import Checker, name_functions
from assay.checkers.catalogue import TOOLS, Options, values
from assay.checkers.discovery import CheckerChoice, discover
from assay.checkers.programs import Program, find_program
from assay.core.diagnostic import SYNTAX_ERROR, Diagnostic
from assay.core.errors import CheckError
from assay.core.finding import Level
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.core.text import LineIndex, TextEdit
from assay.syntax.symbols import function_at, functions
from assay.workspace.interpreter import named_interpreter
from assay.workspace.project import Project

_SECONDS = 20
_AT_ONCE = 8
_CHECK = ("check", "--no-cache", "--no-fix", "--no-fix-only", "--output-format=json", "--exit-zero")
_CERTAIN = (
    *("F821", "F822", "F823", "F701", "F702", "F704", "F706", "F707"),
    *("F501", "F502", "F503", "F505", "F506", "F507", "F508", "F509", "F521", "F524", "F525"),
    *("PLE0115", "PLE0117", "PLE0118", "PLE1142", "PLE1700"),
)
"""Code that raises whenever it runs: undefined names, misplaced statements, and formats that do not fit."""
_NOT_STYLE = re.compile(rf"(F|E[479]|B0|PLE)\d+|W605|{SYNTAX_ERROR}")
_OLD_DEFAULTS = ("E4", "E7", "E9", "F")
_DEFAULTS_GREW_IN = (0, 16)


@cache
def own_ruff() -> Program:
    return Program(Path(find_ruff_bin()), "Assay")


@dataclass(frozen=True)
class Violation:
    diagnostic: Diagnostic
    fix: tuple[TextEdit, ...]
    """Ruff's safe fix, if it has one."""


def _diagnostic(item: dict[str, Any], path: str) -> Diagnostic:
    start, end = item["location"], item["end_location"]
    return Diagnostic(
        "ruff",
        path,
        *(start["row"], start["column"] - 1, end["row"], end["column"] - 1),
        rule=item["code"] or item.get("name") or SYNTAX_ERROR,
        message=item["message"],
        fixable=bool(item["fix"] and item["fix"]["applicability"] == "safe" and item["fix"]["edits"]),
        url=item.get("url"),
    )


def _violation(item: dict[str, Any], path: str, text: str, index: LineIndex) -> Violation:
    def offset(place: dict[str, int]) -> int:
        return index.offset(place["row"] - 1, place["column"] - 1)

    found = _diagnostic(item, path)
    edits: list[dict[str, Any]] = item["fix"]["edits"] if found.fixable else []
    function = function_at(text, found.line)
    fix = (TextEdit(offset(e["location"]), offset(e["end_location"]), e["content"] or "") for e in edits)
    return Violation(replace(found, symbol=function.name) if function else found, tuple(fix))


async def violations(
    root: Path,
    path: str,
    text: str,
    options: Sequence[str],
    program: Program | None = None,
    named: bool = True,
) -> list[Violation]:
    """In a text that need not be on disk. To name each one's function takes longer than ruff does."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *((program or own_ruff()).path, *_CHECK, *options, f"--stdin-filename={root / path}", "-"),
            cwd=root if root.is_dir() else None,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
    except OSError as error:
        raise CheckError(f"ruff did not start: {error}. Install it again.") from None
    try:
        output, errors = await asyncio.wait_for(process.communicate(text.encode(errors="replace")), _SECONDS)
    except TimeoutError:
        raise CheckError(f"ruff took over {_SECONDS} s on {path}.") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        said = " ".join(line.strip() for line in errors.decode(errors="replace").splitlines()[:6])
        raise CheckError(f"ruff could not check {path}: {said[:400]} Correct its configuration.")
    items, index = json.loads(output or b"[]"), LineIndex(text)
    if items and named:
        await asyncio.to_thread(functions, text)
    return [_violation(item, path, text if named else "", index) for item in items]


def _is_newer_default(choice: CheckerChoice, rule: str) -> bool:
    """Whether a rule is on only because Assay's ruff has more on by default than older ones have."""
    options, given = choice.options, " ".join(choice.arguments)
    lint = {key.replace("-", "_"): value for key, value in cast(Options, options.get("lint", {})).items()}
    if choice.tool.name != "ruff" or "select" in given or {"select", "extend"} & {*options, *lint}:
        return False
    wanted = (*_OLD_DEFAULTS, *values(options, "extend_select"), *values(lint, "extend_select"))
    # `PL` is the one prefix that stands for several others, such as `PLR` and `PLW`.
    patterns = ("PL[A-Z]?" if prefix == "PL" else re.escape(prefix) for prefix in wanted)
    selected = (re.fullmatch(rf"{pattern}\d*", rule) for pattern in patterns)
    return rule != SYNTAX_ERROR and "ALL" not in wanted and not any(selected)


def with_exclusions(choice: CheckerChoice) -> list[str]:
    """Its arguments. Assay names each file, where the project may leave ruff to find them and skip some."""
    places = choice.run.places if choice.run else ()
    names_files = choice.is_handed_files or (
        places and all(place.endswith((".py", ".pyi")) for place in places)
    )
    needed = choice.tool.name != "black" and not names_files and "--force-exclude" not in choice.arguments
    return ["--force-exclude", *choice.arguments] if needed else [*choice.arguments]


def _pinned(choice: CheckerChoice) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", choice.hook.version)))[:2] if choice.hook else ()


@dataclass(frozen=True)
class TextLinter:
    """Ruff on one text, at the speed of typing, under the configuration that is saved."""

    root: Path
    choice: CheckerChoice
    program: Program | None
    python: tuple[int, ...] = ()
    spare: bool = False
    """The project has chosen another linter."""

    @classmethod
    def of(cls, project: Project, settings: Settings, snapshot: Snapshot, path: str) -> "TextLinter":
        choices = discover(snapshot, project.prefix, settings.checkers, [path])
        own = [choice for choice in choices if choice.tool.name == "ruff" and choice.origin]
        if not own:
            spare = any(choice.origin and choice.tool.name in ("flake8", "pylint") for choice in choices)
            return cls(project.root, CheckerChoice(TOOLS["ruff"]), None, spare=spare)
        choice = next((choice for choice in own if choice.takes(path)), own[0])
        if not settings.trusted:
            return cls(project.root, choice, None)
        python = named_interpreter(project, settings.python)
        return cls(project.root, choice, find_program(choice, python and python[0], project.root))

    @property
    def options(self) -> list[str]:
        if self.choice.origin:
            return with_exclusions(self.choice)
        # Otherwise the builtins of a newer Python would be undefined names.
        version = [f"--target-version=py3{min(self.python[1], 14)}"] if self.python else []
        return ["--force-exclude", f"--extend-select={','.join(_CERTAIN)}", *version]

    def advise(self, found: Diagnostic) -> Diagnostic:
        """A matter of style that the project has not chosen is only advice."""
        if not self.choice.origin:
            return replace(found, advisory=not _NOT_STYLE.fullmatch(found.rule))
        unsure = not self.program and _pinned(self.choice) < _DEFAULTS_GREW_IN
        return replace(found, advisory=unsure and _is_newer_default(self.choice, found.rule))

    async def violations(self, path: str, text: str, named: bool = True) -> list[Violation]:
        if self.choice.origin and not self.choice.takes(path):
            return []
        found = await violations(self.root, path, text, self.options, self.program, named)
        return [replace(one, diagnostic=self.advise(one.diagnostic)) for one in found]


class Ruff(Checker):
    @property
    def stand_in(self) -> str:
        return "" if self.program else "ruff"

    @property
    def _linter(self) -> TextLinter:
        state = self.warm.state
        python = state.interpreter.version if state.interpreter else ()
        return TextLinter(state.project.root, self.choice, self.program, python)

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        linter = self._linter
        if self.chosen and self.trusted:
            return [*map(linter.advise, await self._in_tree(snapshot, paths, linter.options))]
        found: list[Diagnostic] = []
        for batch in (paths[start : start + _AT_ONCE] for start in range(0, len(paths), _AT_ONCE)):
            parts = await asyncio.gather(*(linter.violations(path, snapshot.text(path)) for path in batch))
            found += [one.diagnostic for part in parts for one in part]
        return found

    async def _in_tree(
        self, snapshot: Snapshot, paths: Sequence[str], options: Sequence[str]
    ) -> list[Diagnostic]:
        program = self.program or own_ruff()
        tree = self._tree(program)
        async with tree.showing(snapshot):
            runs = await self._run(tree, [str(program.path), *_CHECK, "--quiet", *options], paths)
        found: list[Diagnostic] = []
        for ran in runs:
            if ran.status != 0 or not (start := re.search(r"(?m)^\[(\]|$)", ran.output)):
                raise self._failure(ran)
            items = json.JSONDecoder().raw_decode(ran.output, start.start())[0]
            found += [_diagnostic(item, tree.path_of(item["filename"], self.choice.folder)) for item in items]
        return await name_functions(snapshot, found)

    def level(self, found: Diagnostic, before: Sequence[Diagnostic]) -> Level:
        if not self.chosen:
            return "reject" if found.rule in (SYNTAX_ERROR, *_CERTAIN) else "note"
        if found.advisory:  # With no version pinned, the project may well run one that has the rule on.
            return "note" if _pinned(self.choice) else "gap"
        # The project passes its own ruff, so a rule that the base breaks may be one that its version lacks.
        newer = self.stand_in and _pinned(self.choice) and any(old.rule == found.rule for old in before)
        return "gap" if newer else "reject"
