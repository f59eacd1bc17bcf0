"""Ruff, on text that need not be on disk."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ruff import find_ruff_bin  # pyright: ignore[reportMissingTypeStubs]

from assay.checkers.base import Kind
from assay.core.diagnostic import SYNTAX_ERROR, Diagnostic
from assay.core.errors import CheckError
from assay.core.snapshot import Snapshot
from assay.core.text import LineIndex, TextEdit
from assay.syntax.symbols import function_at, functions
from assay.workspace.project import Project

_SECONDS = 20
_program = cache(find_ruff_bin)


@dataclass(frozen=True)
class Violation:
    diagnostic: Diagnostic
    fix: tuple[TextEdit, ...]
    """Ruff's safe fix, if it has one."""


async def _run(root: Path, path: str, text: str, options: Sequence[str]) -> list[dict[str, Any]]:
    pipe = asyncio.subprocess.PIPE
    fixed = ["--no-cache", "--no-fix", "--no-fix-only", "--output-format=json", "--exit-zero"]
    try:
        process = await asyncio.create_subprocess_exec(
            *(_program(), "check", *fixed, *options, f"--stdin-filename={root / path}", "-"),
            cwd=root if root.is_dir() else None,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
    except OSError as error:
        raise CheckError(f"ruff did not start: {error}. Install Assay again.") from None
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
    return json.loads(output or b"[]")


def _finding(item: dict[str, Any], path: str, text: str, index: LineIndex) -> Violation:
    def offset(place: dict[str, int]) -> int:
        return index.offset(place["row"] - 1, place["column"] - 1)

    safe = item["fix"] and item["fix"]["applicability"] == "safe"
    edits: list[dict[str, Any]] = item["fix"]["edits"] if safe else []
    start, end = item["location"], item["end_location"]
    function = function_at(text, start["row"])
    diagnostic = Diagnostic(
        "ruff",
        path,
        start["row"],
        start["column"] - 1,
        end["row"],
        end["column"] - 1,
        rule=item["code"] or SYNTAX_ERROR,
        message=item["message"],
        symbol=function.name if function else "",
        fixable=bool(edits),
        url=item["url"],
    )
    fix = (TextEdit(offset(e["location"]), offset(e["end_location"]), e["content"] or "") for e in edits)
    return Violation(diagnostic, tuple(fix))


async def findings(
    root: Path, path: str, text: str, options: Sequence[str] = ("--force-exclude",), *, named: bool = True
) -> list[Violation]:
    """By default, under the configuration that the project has for that path.

    Naming each finding's function parses the file, which takes longer than ruff does.
    """
    items = await _run(root, path, text, options)
    if items and named:
        await asyncio.to_thread(functions, text)
    index = LineIndex(text)
    return [_finding(item, path, text if named else "", index) for item in items]


async def lint(root: Path, path: str, text: str, *, named: bool = True) -> list[Diagnostic]:
    return [finding.diagnostic for finding in await findings(root, path, text, named=named)]


class Ruff:
    name = "ruff"
    kind: Kind = "lint"

    def __init__(self, project: Project) -> None:
        self._root = project.root

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        found = await asyncio.gather(*(lint(self._root, path, snapshot.text(path)) for path in paths))
        return [diagnostic for diagnostics in found for diagnostic in diagnostics]

    async def aclose(self) -> None:
        pass
