"""What Django or Alembic says of a change: models that disagree with their migrations, two heads, a system check.

Tests seldom notice those. A changed migration is also applied to a scratch database, which is what proves it.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from assay.checks.context import CheckContext
from assay.core.change import Change
from assay.core.errors import CheckError
from assay.core.finding import Finding, Location, fact, gap, reject
from assay.core.goal import Goal
from assay.core.results import TestResult
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.execution.suite import Suite
from assay.syntax.statement_diff import SourceDiff, own_lines, source_diffs
from assay.testing.tester import Tester

_NO_TESTS = Suite(frozenset())
"""Loading it sets the framework up as the tests do, with their settings and their conftest.py."""
_PATIENCE = 10
"""Applying every migration may take this many times as long as one test."""


@dataclass(frozen=True)
class AppliedMigrations:
    """For each changed migration that was applied to a scratch database, the lines that ran."""

    lines: Mapping[str, frozenset[int]]
    untried: frozenset[str] = frozenset()
    """Files that have a gap already, because the migrations could not be tried."""


@dataclass(frozen=True)
class Setback:
    failure: TestResult
    needed_by: Sequence[str]
    """The changed files that are not proven without the step."""


@dataclass(frozen=True)
class Complaint:
    objection: Finding
    step: str
    """The one that found it."""


@dataclass
class Examination:
    """What the frameworks said of one snapshot. A step is named by a phrase, such as "load Django's migrations"."""

    problems: dict[str, Complaint] = field(default_factory=dict[str, Complaint])
    done: set[str] = field(default_factory=set[str])
    setbacks: dict[str, Setback] = field(default_factory=dict[str, Setback])
    """By the step that could not be done."""
    applied: dict[str, frozenset[int]] = field(default_factory=dict[str, frozenset[int]])
    finished: bool = False


def _may_act_at_import(source: SourceDiff, imported: Mapping[str, frozenset[int]]) -> bool:
    ran = imported.get(source.path, frozenset[int]())
    inside = (changed for changed in source.everything if changed.scope.in_function)
    lines = (line for changed in inside for node in changed.block for line in own_lines(node))
    return bool(source.outside_functions) or not ran.isdisjoint(lines)


def request_for(change: Change, context: CheckContext) -> dict[str, Any] | None:
    """The job for the worker. None if no framework has anything to say of the change."""
    prefix, libraries = context.state.project.prefix, context.state.packages.libraries
    if not (change.having("code", "data", "config") and libraries & {"django", "alembic"}):
        return None
    sources, imported = source_diffs(change, "code"), context.found.tested.run.imported
    restructured = [source.path for source in sources if _may_act_at_import(source, imported)]
    frameworks = ["django"] if "django" in libraries else []
    scripts = tuple(path.removesuffix("env.py") for path in change.head.paths() if path.endswith("/env.py"))
    # Alembic can compare models only with a database, so it is not asked about an edit within a function.
    concerns_tables = restructured or any(path.startswith(scripts) for path in change.paths)
    if "alembic" in libraries and scripts and concerns_tables:
        frameworks.append("alembic")
    job = {"job": "examine", "frameworks": frameworks, "prefix": prefix, "must_apply": False}
    return {**job, "changed": change.paths, "restructured": restructured} if frameworks else None


def _read(events: Sequence[dict[str, Any]], tester: Tester, snapshot: Snapshot, served: bool) -> Examination:
    found, reader = Examination(), tester.runner.reader(snapshot, tester.redactor)
    allowed = tester.limits.allowed
    sandbox = replace(reader.sandbox, allowed=allowed) if served else reader.sandbox
    reader = replace(reader, allowed=allowed, sandbox=sandbox)
    for event in events:
        if event["event"] == "problem":
            message = tester.redactor.redact_output(event["message"])
            place = Location(event["path"]) if event["path"] else None
            complaint = Complaint(reject(event["code"], message, place), event["step"])
            found.problems[f"{event['code']} {event['key']}"] = complaint
        elif event["event"] == "applied":
            found.applied |= {path: frozenset(lines) for path, lines in event["lines"].items()}
        elif event["event"] == "finished":
            found.finished = True
        elif "failure" in event:
            found.setbacks[event["what"]] = Setback(reader.read(event["failure"], None), event["needed_by"])
        else:
            found.done.add(event["what"])
    return found


async def examine(
    tester: Tester, snapshot: Snapshot, job: Mapping[str, object], suite: Suite = _NO_TESTS
) -> Examination:
    """A database server is opened to it only if it turns out to need one."""
    limits = replace(tester.limits, test=tester.limits.test * _PATIENCE)

    async def ask(served: bool) -> Examination:
        events = await tester.runner.run_job(snapshot, suite, job, limits, served)
        return _read(events, tester, snapshot, served)

    found = await ask(served=False)
    if limits.allowed.needs and (found.setbacks or not found.finished):
        return await ask(served=True)
    return found


def _reason(failure: TestResult) -> str:
    return " ".join(failure.message.split())[:400].removesuffix(".")


def _judge_setbacks(head: Examination, base: Examination) -> Iterator[Finding]:
    for what, setback in head.setbacks.items():
        failure, frame = setback.failure, next(reversed(setback.failure.frames), None)
        if failure.status == "failed" and what in base.done:
            where = f" at {frame.path}:{frame.line}" if frame else ""
            message = f"It is no longer possible to {what}. That fails{where} with {_reason(failure)}."
            yield reject("migration-fails", message, frame and Location(frame.path, frame.line))
        elif setback.needed_by:
            yield gap(
                "migration-not-tried",
                f"for {listed(setback.needed_by)}, Assay could not {what}: {_reason(failure)}",
                Location(setback.needed_by[0]),
            )


def _judge_problems(head: Examination, base: Examination) -> Iterator[Finding]:
    for problem in (problem for key, problem in head.problems.items() if key not in base.problems):
        found = problem.objection
        if problem.step in base.done:
            yield found
        else:
            doubt = f"it is not known whether this is new, as Assay could not {problem.step} on the base"
            yield gap(found.code, f"{doubt}: {found.message.removesuffix('.')}", found.location)


def judge(head: Examination, base: Examination) -> list[Finding]:
    untried = frozenset(path for setback in head.setbacks.values() for path in setback.needed_by)
    applied = AppliedMigrations(head.applied, untried)
    return [*_judge_problems(head, base), *_judge_setbacks(head, base), fact(applied)]


async def _is_plainly_in_order(change: Change, context: CheckContext, job: dict[str, Any]) -> bool:
    """Asks the worker that has just run the tests, to save loading the project again.

    Test files may bring models of their own. So this serves only an edit within functions, and never objects.
    """
    tester = context.tester
    suites = [
        suite for suite in tester.runner.loaded(change.head) if suite.project is None and not suite.warm_up
    ]
    is_within_functions = not job["restructured"] and all(
        f.status == "modified" for f in change.having("code")
    )
    if not (is_within_functions and suites):
        return False
    head = await examine(tester, change.head, job, suites[0])
    return head.finished and not (head.problems or head.setbacks or head.applied)


async def _compare(change: Change, context: CheckContext, job: dict[str, Any]) -> list[Finding]:
    tester = context.tester
    if await _is_plainly_in_order(change, context, job):
        return [fact(AppliedMigrations({}))]
    head, base = await examine(tester, change.head, job), Examination()
    if not head.finished:
        raise CheckError("the project's models and migrations could not be examined")
    if head.problems or any(one.failure.status == "failed" for one in head.setbacks.values()):
        base = await examine(tester, change.base, {**job, "must_apply": bool(head.applied or head.setbacks)})
    return judge(head, base)


def _summarise(findings: list[Finding]) -> str:
    return next((finding.message for finding in findings if finding.message), "nothing new")


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    if (job := await asyncio.to_thread(request_for, change, context)) is None:
        return []
    return await context.tester.timed("migrations", _compare(change, context, job), _summarise)
