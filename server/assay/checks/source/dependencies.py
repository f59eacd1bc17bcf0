"""The tests run in the environment as it is, so they prove nothing of a requirement that it does not reflect."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from importlib.metadata import distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from assay.checks.context import CheckContext
from assay.core.change import Change, FileChange
from assay.core.finding import Finding, Location, gap, reject
from assay.core.goal import Goal
from assay.syntax.requirements import Declared, read_declared
from assay.syntax.statement_diff import source_diffs
from assay.workspace.import_index import source_of
from assay.workspace.interpreter import Interpreter

_CURE = "Install the project again, and check again"


def _unmet(new: Requirement, installed: Mapping[str, str], in_use: bool, python: str) -> str | None:
    """`in_use`: its group, such as an extra, was installed before the change."""
    marks = {"python_version": python.rpartition(".")[0], "python_full_version": python, "extra": ""}
    if new.marker and not new.marker.evaluate(marks):
        return None
    if (version := installed.get(canonicalize_name(new.name))) is None:
        return f"it requires {new}, which is not installed" if in_use else None
    satisfied = new.specifier.contains(version, prereleases=True)
    return None if satisfied or not in_use else f"it requires {new}, and the tests ran with {version}"


def judge_declared(old: Declared, new: Declared, installed: Mapping[str, str], python: str) -> Iterator[str]:
    for group, requirements in new.groups.items():
        before = old.groups.get(group, [])
        in_use = not group or bool(before) and not any(_unmet(one, installed, True, python) for one in before)
        yield from filter(
            None, (_unmet(one, installed, in_use, python) for one in requirements if one not in before)
        )
    for name, versions in new.locked.items():
        if installed.get(name) in old.locked.get(name, set()) - versions:
            yield f"it locks {name} at {min(versions)}, and the tests ran with {installed[name]}"
    if old.entry_points != new.entry_points:
        yield "it changes the project's entry points, which only an install puts into effect"


def _dropped_but_imported(change: Change, old: Declared, new: Declared) -> Iterator[str]:
    kept = {canonicalize_name(one.name) for group in new.groups.values() for one in group}
    dropped = [one.name for one in old.groups.get("", []) if canonicalize_name(one.name) not in kept]
    code = (
        [path for path in change.head.python_files() if change.head.role(path) == "code"] if dropped else []
    )
    for name in dropped:
        module = re.escape(re.sub(r"^py(thon-)?", "", name.lower()).replace("-", "_"))
        importing = re.compile(rf"(?im)^\s*(from|import) (py)?{module}\b")
        if user := next((path for path in code if importing.search(source_of(change.head, path))), None):
            yield f"it no longer requires {name}, which {user} imports"


def _findings(change: Change, file: FileChange, python: Interpreter) -> Iterator[Finding]:
    try:
        old = read_declared(file.old_path, source_of(change.base, file.old_path))
    except ValueError:
        old = Declared()
    try:
        new = read_declared(file.path, source_of(change.head, file.path))
    except ValueError as error:
        yield reject("syntax", f"{file.path} cannot be read: {error}", Location(file.path))
        return
    if file.path.endswith(".py") and any(s.everything for s in source_diffs(change) if s.path == file.path):
        yield gap("not-read", f"no test runs {file.path}", Location(file.path))
    if old != new:
        found = reversed([*distributions(path=list(python.path))])
        installed: dict[str, str] = {canonicalize_name(one.name): one.version for one in found if one.name}
        reasons = judge_declared(old, new, installed, ".".join(map(str, python.version)))
        yield from (gap("dependency", f"{reason}. {_CURE}", Location(file.path)) for reason in reasons)
        yield from (
            gap("dependency", why, Location(file.path)) for why in _dropped_but_imported(change, old, new)
        )


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    files, python = change.having("config"), context.state.interpreter
    if not (files and python):
        return []
    return await asyncio.to_thread(
        lambda: [found for file in files for found in _findings(change, file, python)]
    )
