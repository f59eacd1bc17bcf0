"""Each step and hook of a project, and how it will run, for `assay doctor`."""

from collections.abc import Iterator

from assay.checks.context import CheckContext
from assay.checks.steps.hooks import find_installed, other_hooks
from assay.checks.steps.linters import unreadable_files, wanted_steps
from assay.checks.steps.rules import cure_for
from assay.checks.steps.running import missing_tool
from assay.core.report import SetUpItem
from assay.core.snapshot import Snapshot
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.plan import ProjectStep, Steps


def _runner(steps: Steps, context: CheckContext) -> SetUpItem:
    command = steps.warm.placed(".", "TMP")
    if command.stands_in:
        return SetUpItem(
            "runner", True, f"{command}, but only to look for edits: verdicts come from the steps"
        )
    if command.runner == "pytest" and not context.state.runner.sandbox.interpreter.has_pytest:
        return SetUpItem(
            "runner", True, "unittest and doctest", "Install pytest there to run pytest's tests too."
        )
    return SetUpItem("runner", True, str(command))


def _as_written(step: ProjectStep, files: ProjectFiles, context: CheckContext) -> SetUpItem:
    python, name = context.state.runner.sandbox.interpreter, f"`{step}` ({step.origin})"
    for command in step.commands:
        if tool := missing_tool(command, python, files):
            cure = f"Install it in the project's environment, or {cure_for(step, command)}."
            return SetUpItem("step", not step.required, f"{name} cannot run: {tool} is not installed", cure)
    return SetUpItem(
        "step", True, f"{name} runs as written" + (f", as {step.obstacle}" if step.obstacle else "")
    )


def _items(snapshot: Snapshot, context: CheckContext) -> Iterator[SetUpItem]:
    steps, files = context.state.steps(snapshot), ProjectFiles(snapshot, context.state.project.prefix)
    for fault in unreadable_files(snapshot, files.prefix):
        yield SetUpItem("configuration", False, fault, "Mend it. Until then, no change can be verified.")
    for problem in steps.problems:
        yield SetUpItem(
            "configuration", bool(context.settings.test_command), problem, "Mend that, or set test_command."
        )
    yield _runner(steps, context)
    if step := steps.warm_step:
        yield SetUpItem("step", True, f"`{step}` ({step.origin}) runs in a warm worker")
    tests = [step for step in steps.as_written if step.role == "test"]
    for step in (*tests, *wanted_steps(steps, context.checkers.setting(snapshot))):
        yield _as_written(step, files, context)
    for command, origin in steps.checkers:
        yield SetUpItem("step", True, f"`{command}` ({origin}) runs as a checker")
    for one in steps.elsewhere:
        yield SetUpItem("step", True, f"`{one.what}` ({one.origin}): {one.how}")
    for one in steps.passed_over:
        origin = f" ({one.origin})" if one.origin else ""
        yield SetUpItem("step", True, f"`{one.what}`{origin} is passed over, as it {one.how}")
    if steps.other_work:
        names = ", ".join(f"`{name}`" for name in steps.other_work)
        yield SetUpItem("step", True, f"passed over, as they add no test or lint: {names}")
    hooks = other_hooks(snapshot, steps, context)
    absent = [hook for hook in hooks if not find_installed(hook, snapshot, context)]
    yield from (
        SetUpItem("hook", True, f"{h.id} runs on the changed files") for h in hooks if h not in absent
    )
    if absent:
        names = ", ".join(dict.fromkeys(hook.id for hook in absent))
        yield SetUpItem(
            "hook", True, f"not installed, and not run: {names}", "Run `pre-commit install-hooks`."
        )


def describe_steps(snapshot: Snapshot, context: CheckContext) -> list[SetUpItem]:
    return list(_items(snapshot, context))
