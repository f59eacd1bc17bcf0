"""There is a change, each file can be saved, and its Python parses."""

import asyncio
from collections.abc import Iterator

from assay.checks.context import CheckContext
from assay.checks.testing.regression_rules import objection_to
from assay.core.change import Change, FileChange
from assay.core.diagnostic import SYNTAX_ERROR
from assay.core.errors import InputError
from assay.core.finding import Finding, Location, gap, reject
from assay.core.goal import Goal
from assay.syntax.symbols import parse, parse_strictly


def _findings(change: Change, goal: Goal, file: FileChange) -> Iterator[Finding]:
    try:
        change.head.read(file.path)
        text = change.head.get(file.path) if file.path.endswith(".py") else None
    except InputError as error:
        yield reject("encoding", str(error), Location(file.path))
        return
    # A test that does not parse fails to be collected, and any other file among the tests may be their data.
    if text is None or parse(text) or (file.role == "test" and goal.tests_may_change and not goal.focus):
        return
    to_be_mended = any(fault.rule == SYNTAX_ERROR for fault in goal.must_clear)
    if not to_be_mended and parse(change.base.get(file.old_path) or "") is None:
        # The error was there before, or the syntax is newer than our own Python's. Ruff still judges it.
        reason = (
            "the file does not parse under the Python that Assay runs on, so its statements cannot be traced"
        )
        yield gap("unparsed", reason, Location(file.path))
        return
    try:
        parse_strictly(text)
    except SyntaxError as error:
        line, source = error.lineno or 1, (error.text or "").strip()
        yield reject(
            "syntax", f"{file.path}:{line}: SyntaxError: {error.msg}\n  {source}", Location(file.path, line)
        )


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    if not (change.files or change.opaque):
        return [reject("unchanged", "The code is unchanged."), *map(objection_to, goal.must_pass[:1])]
    reason = (
        "changed, but cannot be compared: it is a link, a submodule, a file's mode or a huge file, "
        "or its earlier content is not at hand"
    )
    return [
        gap("opaque", f"{path} {reason}", Location(path)) for path in change.opaque
    ] + await asyncio.to_thread(lambda: [f for file in change.files for f in _findings(change, goal, file)])
