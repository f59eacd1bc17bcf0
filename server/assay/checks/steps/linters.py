"""The project's lint steps that are no checker of Assay's, and what a report must say of all its steps."""

import asyncio
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from assay.checkers.discovery import is_left_out
from assay.checkers.hooks import configuration_of
from assay.checks.context import CheckContext
from assay.checks.steps.rules import as_dropped, judge_command
from assay.checks.steps.running import NOT_FOUND, CommandOutcome, missing_tool, run_step
from assay.core.change import Change
from assay.core.finding import Finding, gap, note, reject
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.core.wording import listed
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import tool_words
from assay.workspace.steps.plan import ProjectStep, Steps

_TABLES = ("pyproject.toml", "hatch.toml", "pixi.toml", "poe_tasks.toml")


def unreadable_files(snapshot: Snapshot, prefix: str) -> Iterator[str]:
    """For each file of hooks or tasks that does not parse, what is wrong and where."""
    try:
        configuration_of(snapshot)
    except ValueError as error:
        yield str(error)
    for name in _TABLES:
        try:
            tomllib.loads(ProjectFiles(snapshot, prefix).read(name))
        except tomllib.TOMLDecodeError as error:
            yield f"{prefix}{name} does not parse: {error}"


def wanted_steps(steps: Steps, setting: Sequence[str]) -> list[ProjectStep]:
    """The lint steps, without what the `checkers` setting leaves out."""
    kept: list[ProjectStep] = []
    for step in (step for step in steps.as_written if step.role == "lint"):
        names = ((tool_words(command)[0].rpartition("/")[2], command) for command in step.commands)
        if commands := tuple(
            command for name, command in names if not is_left_out(setting, name, step.origin)
        ):
            kept.append(replace(step, commands=commands))
    return kept


def _on_files(change: Change, old: Steps, new: Steps, context: CheckContext) -> Iterator[Finding]:
    """A file that cannot be read may hold any step."""
    prefix = context.state.project.prefix
    for fault in unreadable_files(change.head, prefix):
        is_new = not any(
            known.split()[0] == fault.split()[0] for known in unreadable_files(change.base, prefix)
        )
        yield reject("unreadable", f"{fault}.") if is_new else gap("unreadable", f"{fault}. Mend it")
    for problem in new.problems:
        if context.settings.test_command and problem in old.problems:
            yield note("unreadable", f"{problem}. Its lint steps did not run.")
        else:
            yield gap("unreadable", f"{problem.rstrip('.')}. Mend that, or set test_command")
    if new.passed_over:
        # A whole task may hold tests, so each of those is named.
        whole_tasks = sum(not one.origin for one in new.passed_over)
        names = listed([f"`{one.what}`" for one in new.passed_over], max(whole_tasks, 3))
        yield note("passed-over", f"Passed over: {names}.")


async def _run(snapshot: Snapshot, step: ProjectStep, context: CheckContext) -> list[CommandOutcome]:
    state = context.state
    files, python = ProjectFiles(snapshot, state.project.prefix), state.runner.sandbox.interpreter
    if all(tools := [missing_tool(command, python, files) for command in step.commands]):
        pairs = zip(step.commands, tools, strict=True)
        return [CommandOutcome(command, NOT_FOUND, f"{tool}: command not found") for command, tool in pairs]
    tree = context.checkers.tree("steps")
    async with tree.showing(snapshot):
        return await run_step(tree.shell, context.tester, snapshot, step, None)


async def _judge(step: ProjectStep, change: Change, context: CheckContext) -> list[Finding]:
    head = await _run(change.head, step, context)
    if not any(outcome.failed for outcome in head):
        return []
    base = head if any(outcome.status is None for outcome in head) else await _run(change.base, step, context)
    paths = [path.removeprefix(context.state.project.prefix) for path in change.paths]
    return [
        found for old, new in zip(base, head, strict=True) for found in judge_command(step, old, new, paths)
    ]


async def run(change: Change, goal: Goal, context: CheckContext) -> list[Finding]:
    find, setting = context.state.steps, context.checkers.setting
    old, new = [await asyncio.to_thread(find, side) for side in (change.base, change.head)]
    findings = list(_on_files(change, old, new, context))
    before, now = wanted_steps(old, setting(change.base)), wanted_steps(new, setting(change.head))
    for step in dict.fromkeys([*now, *before]):
        found = await context.tester.timed(step.origin, _judge(step, change, context), summarise)
        findings += found if step in now else [as_dropped(step, f) for f in found if f.level == "reject"]
    return findings


def summarise(findings: list[Finding]) -> str:
    return "failed" if any(finding.level == "reject" for finding in findings) else "nothing new"
