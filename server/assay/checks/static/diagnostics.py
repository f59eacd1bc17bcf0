"""The rule for every checker: no new finding, and none left that the goal was to clear."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from assay.checkers.base import Checker
from assay.checkers.catalogue import TOOLS, Kind
from assay.checkers.command import FAILED
from assay.checkers.discovery import options_in
from assay.checkers.matching import FindingsDiff, compare
from assay.checks.context import CheckContext
from assay.checks.static.refuted import find_refuted
from assay.core.change import Change, FileChange
from assay.core.diagnostic import Diagnostic, difference
from assay.core.errors import CheckError
from assay.core.evidence import Diagnosed
from assay.core.finding import Finding, Level, Location, fact, gap, note, reject
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.core.text import split_lines
from assay.core.wording import counted, listed
from assay.workspace.import_index import source_of

_MOST_ADVICE = 8
_CONFIGURATIONS = (".toml", ".ini", ".cfg", ".json", "rc")
_UNDEFINED = ("F821", "reportUndefinedVariable")


@dataclass(frozen=True)
class Job:
    """What one checker is to compare."""

    change: Change
    paths: Sequence[str]
    otherwise: "Job | None" = None
    """For a change that was cut down: the whole one, in case the part cannot settle it."""


Planner = Callable[[Checker, Change], Awaitable[Job]]


def everything(snapshot: Snapshot) -> list[str]:
    return [p for p in snapshot.paths() if p.endswith((".py", ".pyi")) and not snapshot.disk.is_ignored(p)]


def _reconfigured(change: Change, checker: Checker, others: Sequence[Checker]) -> list[FileChange]:
    """The files by which a change alters what a checker is told. `others` are those of the other side."""
    choice = checker.choice
    replaced = all(other.choice != choice for other in others)

    def alters(file: FileChange) -> bool:
        name = file.path.rpartition("/")[2]
        if options_in(change.base, file.old_path, choice.tool) != options_in(
            change.head, file.path, choice.tool
        ):
            return True
        # One configuration file may extend another, and a hook may name one.
        named = name in f"{choice.options} {choice.arguments}"
        return (named and name.endswith(_CONFIGURATIONS)) or (replaced and file.role in ("config", "data"))

    return [file for file in change.files if alters(file)]


def _likeness(checker: Checker, other: Checker) -> tuple[bool, bool]:
    return other.choice.run == checker.choice.run, other.choice.origin == checker.choice.origin


async def judge_checkers(
    kinds: Collection[Kind], plan: Planner, change: Change, goal: Goal, context: CheckContext
) -> list[Finding]:
    old, new = (
        [checker for checker in context.checkers.of(side, change.paths) if checker.kind in kinds]
        for side in (change.base, change.head)
    )
    asked = {fault.source for fault in goal.must_clear}

    async def judge(checker: Checker) -> list[Finding]:
        if checker.chosen and _reconfigured(change, checker, old):
            namesakes = [other for other in old if other.name == checker.name and other.chosen]
            before = max(namesakes, key=partial(_likeness, checker), default=None)
            job = Job(change, [*everything(change.head), *change.paths])
            return await _judge(before, checker, job, goal, context)
        return await _judge(checker, checker, await plan(checker, change), goal, context)

    async def judge_as_before(checker: Checker, files: list[FileChange]) -> list[Finding]:
        where = listed([file.path for file in files])
        said = f"The change alters how {checker.name} is set up, in {where}, so it is judged both ways."
        job = await plan(checker, change.without(files))
        found = await _judge(checker, checker, job, Goal(), context, " under the base's configuration")
        return [note("reconfigured", said, Location(files[0].path)), *(f for f in found if f.level != "note")]

    jobs = [judge(c) for c in new if not c.spare or c.name in asked]
    for checker in old:
        if checker.chosen and checker.kind != "format" and (files := _reconfigured(change, checker, new)):
            jobs.append(judge_as_before(checker, files))
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        parts = await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    findings: dict[object, Finding] = {}
    for finding in (finding for part in parts for finding in part):
        # Both configurations may find the same thing.
        same = finding.data if isinstance(finding.data, Diagnostic) else finding.message or id(finding)
        findings.setdefault((finding.level, finding.code, same), finding)
    unrun = {name for name in asked - {checker.name for checker in new} if TOOLS[name].kind in kinds}
    return [
        *findings.values(),
        *(gap("did-not-run", f"{name} is no longer among the checkers") for name in unrun),
    ]


async def _compare(
    before: Checker | None, after: Checker, job: Job, goal: Goal, context: CheckContext
) -> FindingsDiff:
    run, change = context.checkers.run, job.change
    new = await run(after, change.head, job.paths)
    # Most changes leave nothing to excuse, and then the base is not needed.
    try:
        old = (
            await run(before, change.base, job.paths)
            if before and (new or goal.focus or goal.must_clear)
            else []
        )
    except CheckError:
        if new:
            raise
        # Mypy, for one, stops at a syntax error, which may be just what the change mends.
        old = [fault for fault in goal.must_clear if fault.source == after.name]
    found = await asyncio.to_thread(compare, old, new, change) if old or new else FindingsDiff()
    # A score may fall below its limit with no new finding, and the old ones then fail the tool.
    if old and not found.new and all(one.advisory for one in old):
        found = replace(found, new=tuple(one for one in new if not one.advisory)[:1])
    # What looks unused in a part of a file may not be, and only the whole file can say.
    if job.otherwise and any(one.rule.startswith("reportUnused") for one in found.new):
        return await _compare(before, after, job.otherwise, goal, context)
    return found


async def _judge(
    before: Checker | None, after: Checker, job: Job, goal: Goal, context: CheckContext, under: str = ""
) -> list[Finding]:
    asked = any(fault.source == after.name for fault in goal.must_clear)
    if not (job.paths or asked):
        return []
    if after.missing and after.choice.advises and not asked:
        return [note("did-not-run", f"{after.name} is not installed, and the project does not rely on it.")]
    redact = context.tester.redactor.redact
    try:
        work = _compare(before, after, job, goal, context)
        found = await context.tester.timed(after.name, work, lambda c: counted(len(c.new), "new finding"))
    except CheckError as error:
        said, relied_on = redact(str(error)), (after.chosen and not after.choice.advises) or asked
        return [gap("did-not-run", said.removesuffix(".")) if relied_on else note("did-not-run", said)]
    findings = list(_findings(after, found, job.change, goal, under))
    if not (after.chosen or asked):
        findings = await _without_refuted(findings, (job.otherwise or job).change, context)
    lacking = after.lacks() if any(after.covers(job.change.head, path) for path in job.paths) else []
    if lacking:
        said = (
            f"{after.name} ran without {listed(lacking)}, which its hook adds, and may have missed something"
        )
        findings.append(gap("stand-in", f"{said} (to settle it, run `pre-commit install-hooks`)"))
    return [replace(finding, message=redact(finding.message)) for finding in findings]


async def _without_refuted(findings: list[Finding], change: Change, context: CheckContext) -> list[Finding]:
    objections = (finding.data for finding in findings if finding.level == "reject")
    refuted = await find_refuted(
        [one for one in objections if isinstance(one, Diagnostic)], change.head, context
    )
    return [
        note(
            "warning",
            f"{f.data.source} warns, though a passing test ran the line: {f.data}",
            f.location,
            f.data,
        )
        if isinstance(f.data, Diagnostic) and f.data in refuted
        else f
        for f in findings
    ]


def _level(checker: Checker, found: Diagnostic, before: Sequence[Diagnostic], goal: Goal) -> Level:
    run = checker.choice.run
    if run and (run.advisory or (run.mends and found.fixable)):
        return "note"
    if checker.chosen:
        return checker.level(found, before)
    # A fix may not trade one of a checker's findings for another.
    if any(fault.source == checker.name for fault in goal.must_clear) and not found.advisory:
        return "reject"
    # What the file already does, such as using a name that is put into builtins, is no certain bug.
    known = any((old.path, old.message) == (found.path, found.message) for old in before)
    return "note" if known and found.rule in _UNDEFINED else checker.level(found, before)


def _findings(
    checker: Checker, found: FindingsDiff, change: Change, goal: Goal, under: str = ""
) -> Iterator[Finding]:
    name, advice, doubted = checker.name, list[Finding](), set[str]()
    if any(one.rule == FAILED for one in found.before) and found.after:
        said = found.after[0].message.replace("\n", " ")
        yield gap("did-not-run", f"`{name}` fails with and without the change, so it shows nothing: {said}")
        return
    for one in found.new:
        place = Location(one.path, one.line)
        level = _level(checker, one, found.before, goal)
        if one.rule == FAILED:
            yield reject("new-diagnostic", f"`{name}` now fails{under}: {one.message}", data=one)
        elif level == "reject":
            lines = [
                line.strip()
                for line in split_lines(source_of(change.head, one.path))[one.line - 1 : one.line]
            ]
            yield reject(
                "new-diagnostic", "\n  ".join([f"New {name} finding{under}: {one}", *lines]), place, one
            )
        elif level == "gap" and one.path not in doubted:
            doubted.add(one.path)
            said = f"the project's {name} is not installed, and may object to {str(one).removesuffix('.')}"
            yield gap("stand-in", f"{said} (to settle it, {checker.cure})", place, one)
        elif level == "note":
            advice.append(note("warning", f"{name} warns: {one}", place, one))
    yield from advice[:_MOST_ADVICE]
    if rest := advice[_MOST_ADVICE:]:
        yield note("warning", f"{name} has {counted(len(rest), 'more warning')}.")
    for one in difference([fault for fault in goal.must_clear if fault.source == name], found.gone):
        yield reject("not-cleared", f"Still there: {one}", Location(one.path, one.line), one)
    before, after = (
        tuple(replace(one, advisory=True) if checker.spare else one for one in side)
        for side in (found.before, found.after)
    )
    yield fact(Diagnosed(before, after, found.gone))
