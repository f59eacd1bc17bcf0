"""What Assay needs from a workspace, whether it is there, and the cure if it is not."""

import asyncio
import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from assay.checkers.base import Checker
from assay.checks.context import CheckContext
from assay.checks.static.diagnostics import everything
from assay.checks.steps.listing import describe_steps
from assay.core.allowance import in_words
from assay.core.errors import CheckError, InputError
from assay.core.report import SetUpItem
from assay.core.results import TestId, TestResult, TestRun
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.core.wording import counted
from assay.execution.launcher import landlock
from assay.execution.sandbox import Sandbox
from assay.execution.suite import Plan, Suite, TestCase
from assay.proposers.models.choice import HOW_TO_GET_A_MODEL, ModelChoice, choose_model
from assay.proposers.models.exchange import EditorModel
from assay.proposers.models.probe import try_model
from assay.testing.tester import Tester
from assay.workspace.interpreter import Interpreter

_RAN_MANAGE_PY = re.compile(r"ran (.*/)?manage\.py$")
_SAMPLE_SECONDS, _FEW_TESTS = 5.0, 50


def _failed(topic: str, error: InputError) -> SetUpItem:
    """An error says what happened, then what to do."""
    detail, dot, cure = str(error).rpartition(". ")
    return SetUpItem(topic, False, detail, cure) if dot else SetUpItem(topic, False, cure)


async def examine_model(settings: Settings, root: Path, editor: EditorModel | None, paid: bool) -> SetUpItem:
    """The model is sent one tiny request if that is free, or if `paid` allows it."""
    try:
        return await _try(settings, choose_model(settings, root), editor, paid)
    except InputError as error:
        return _failed("model", error)


async def _try(
    settings: Settings, choice: ModelChoice | None, editor: EditorModel | None, paid: bool
) -> SetUpItem:
    if choice is None:
        return SetUpItem(
            "model", settings.model == "none", "none: only fixes that need no model", HOW_TO_GET_A_MODEL
        )
    name = f"{choice.label} at {choice.destination}" if choice.url else choice.label
    if choice.paid and not paid:
        cure = "`assay doctor --try-model` sends it one tiny request, which may cost money."
        return SetUpItem("model", True, f"{name}, not tried", cure)
    if refusal := await try_model(choice, settings, editor):
        return SetUpItem("model", True, f"{name} answers", f"It will work without tools, since {refusal}.")
    return SetUpItem("model", True, f"{name} answers")


def _sandbox(sandbox: Sandbox) -> SetUpItem:
    detail, cure = (
        "tests write only to a throwaway copy, and see neither your network nor your home folder",
        "",
    )
    if sandbox.level == "copy":
        detail = "tests run in a throwaway copy, but native code and other programs are not confined"
        cure = "On Linux 5.13 or later, or with bubblewrap, those are confined too."
    elif sandbox.level == "landlock" and not sandbox.isolated:
        since = {"any TCP port": landlock.TCP_SINCE, "Unix sockets": landlock.UNIX_SOCKETS_SINCE}
        reach = ", ".join(
            [*(name for name in since if landlock.version() < since[name]), "UDP and high TCP ports"]
        )
        detail = f"tests write only to a throwaway copy, but native code and other programs can reach {reach}"
        cure = "For a network of their own, install bubblewrap or allow user namespaces."
    return SetUpItem("sandbox", True, f"{sandbox.level}: {detail}", cure)


def _cure(test: TestResult, python: Interpreter | None) -> str:
    if test.status != "blocked":
        return "Mend it, so that it can be collected."
    if python and (missing := re.match(r"the module ([A-Za-z]\w*)\S* is not installed", test.message)):
        command = shlex.join([str(python.executable), "-m", "pip", "install", missing[1]])
        return f"Install its package, which may have another name: `{command}`. Or set ASSAY_PYTHON."
    return "Install it there, or set ASSAY_PYTHON." if "install" in test.message else ""


async def _cluster(tester: Tester, snapshot: Snapshot) -> list[SetUpItem]:
    if not (crew := (await tester.on_cluster(snapshot)).crew):
        return []
    fit = SetUpItem("cluster", True, f"{counted(len(crew.workers), 'worker')} at {tester.settings.cluster}")
    return [
        *([fit] if crew.workers else []),
        *(SetUpItem("cluster", False, remark) for remark in crew.remarks),
    ]


def _sample(cases: Sequence[TestCase]) -> Plan:
    """Of a large suite, one test for each file and each set of fixtures, since those connect to services."""
    if len(cases) <= _FEW_TESTS:
        return Plan([], [case.id for case in cases], _SAMPLE_SECONDS)
    kinds: dict[tuple[str, ...], TestId] = {}
    for case in cases:
        kinds.setdefault((case.id.path, *case.names[1:]), case.id)
    return Plan([], list(kinds.values()), _SAMPLE_SECONDS)


def _services(run: TestRun) -> list[SetUpItem]:
    """One item for each thing that kept a test of the sample from running."""
    blocked = {test.message: test for test in reversed(run.having("blocked")) if not test.id.is_file}
    return [SetUpItem("services", False, f"{test.id} cannot run: {cause}") for cause, test in blocked.items()]


async def _tests(tester: Tester, snapshot: Snapshot) -> list[SetUpItem]:
    findings = [_sandbox(tester.state.runner.sandbox), *await _cluster(tester, snapshot)]
    if allowed := tester.limits.allowed.needs:
        findings.append(SetUpItem("services", True, f"tests may use {in_words(sorted(allowed))}"))
    run = await tester.run(snapshot, Suite(), _sample)
    files = {test.path for test in run.collected}
    found = f"{counted(len(run.collected), 'test')} in {counted(len(files), 'file')}, in {tester.state.project.folder}"
    problems = [test for test in run.results.values() if test.id.is_file and test.status != "skipped"]
    findings += _services(run)
    # Only the worker can tell that a project with no test command is to be run by Django.
    script = next((entry[4:] for entry in run.units.get("session", ()) if _RAN_MANAGE_PY.match(entry)), None)
    if script and not tester.runner.loader.command(snapshot).django:
        findings.append(SetUpItem("runner", True, f"{script} test"))
    findings += [
        SetUpItem("tests", False, str(test), _cure(test, tester.state.interpreter)) for test in problems[:10]
    ]
    cure = "" if run.collected or problems else "Add tests: without them, no edit can be more than unproven."
    return [*findings, SetUpItem("tests", bool(run.collected), found, cure)]


async def _checker(checks: CheckContext, checker: Checker, snapshot: Snapshot) -> SetUpItem:
    """It is tried on one of the project's files."""
    prefix, program, origin = checks.state.project.prefix, checker.program, checker.choice.origin
    if hook := checker.choice.hook:
        origin = f"the hook {hook.id}"
    if checker.choice.advises and checker.missing:
        return SetUpItem(
            "checks", True, f"{checker.name}: set up in {origin}, but not installed and not relied on"
        )
    own = [p for p in everything(snapshot) if p.startswith(prefix) and checker.covers(snapshot, p)]
    path = min(own, key=lambda path: snapshot.role(path) != "code", default=f"{prefix}assay_probe.py")
    try:
        await checks.checkers.run(checker, snapshot if own else snapshot.with_texts({path: ""}), [path])
    except CheckError as error:
        return _failed("checks", InputError(checks.tester.redactor.redact(str(error))))
    if not checker.chosen:
        return SetUpItem("checks", True, f"{checker.name}: Assay's own, which rejects only certain bugs")
    if checker.stand_in:
        detail = (
            f"{checker.name}: chosen by {origin}, but not installed, so Assay's {checker.stand_in} stands in"
        )
        return SetUpItem("checks", True, detail, f"For the project's own version, {checker.cure}.")
    if checker.choice.advises:
        return SetUpItem("checks", True, f"{checker.name}: chosen by {origin}, and only advises")
    given = f" with {shlex.join(checker.choice.arguments)}" if checker.choice.arguments else ""
    where = f", run from {program.origin} ({program.path})" if program else ""
    return SetUpItem("checks", True, f"{checker.name}: chosen by {origin}{given}{where}")


def _audit(tester: Tester) -> list[SetUpItem]:
    if not tester.settings.audit:
        return [
            SetUpItem("audit", True, "off, so no reused result is checked against a run of the whole suite")
        ]
    misses = tester.state.store.count_misses()
    return [
        SetUpItem(
            "audit", True, f"misses: {misses} (reused results that a run of the whole suite contradicted)"
        )
    ]


async def examine(snapshot: Snapshot, open_checks: Callable[[], Awaitable[CheckContext]]) -> list[SetUpItem]:
    findings: list[SetUpItem] = []
    topic = "interpreter"
    try:
        checks = await open_checks()
        tester = checks.tester
        if python := tester.state.interpreter:
            version = ".".join(map(str, python.version))
            findings.append(
                SetUpItem(topic, True, f"Python {version} at {python.executable} ({python.origin})")
            )
            findings += await asyncio.to_thread(describe_steps, snapshot, checks)
        topic = "tests"
        of_tests = await _tests(tester, snapshot)
        if runner := next((item for item in of_tests if item.topic == "runner"), None):
            findings = [runner if item.topic == "runner" else item for item in findings]
        findings += [item for item in of_tests if item is not runner]
        findings += _audit(tester)
        topic = "checks"
        active = (
            checker
            for checker in checks.checkers.of(snapshot)
            if not (checker.spare or checker.choice.beside)
        )
        findings += [await _checker(checks, checker, snapshot) for checker in active]
    except InputError as error:
        findings.append(_failed(topic, error))
    return findings
