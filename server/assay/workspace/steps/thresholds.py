"""Coverage thresholds. The report that applies one may be in another task than the run that it judges."""

import re
from collections.abc import Sequence
from dataclasses import replace

from assay.workspace.pytest_config import configured_options
from assay.workspace.steps.discovery import Found
from assay.workspace.steps.files import ProjectFiles
from assay.workspace.steps.kinds import kind_of, tool_words
from assay.workspace.steps.overlap import has_threshold
from assay.workspace.steps.plan import ProjectStep, RunnerStep
from assay.workspace.steps.task import Command
from assay.workspace.test_command import TestCommand

Report = tuple[Command, Found]

_PLAIN_REPORT = re.compile(
    r"coverage (combine( -q)?|(report|html|xml|json|lcov)"
    r"( (-[mqi]|--(show-missing|skip-covered|skip-empty|quiet|fail-under[= ][\d.]+|rcfile=\S+)))*)"
)
_USUAL_CONFIGURATION = {"rcfile": ".coveragerc"}
"""To coverage.py, this name means that it looks in all its usual files."""


def judges(report: Command, files: ProjectFiles) -> bool:
    return "combine" not in report.words and has_threshold(files, " ".join(report.words))


def _may_measure(run: RunnerStep, files: ProjectFiles) -> bool:
    if any(kind_of(command) == "unknown" or "coverage" in command.words for command in run.step.commands):
        return True
    options = f"{run.command.options} {configured_options(files.read).get('addopts')}"
    return run.command.runner == "pytest" and "--cov" in options


def _judged(sources: Sequence[RunnerStep], reports: Sequence[Report]) -> RunnerStep:
    """One step of the runs and their reports. A warm worker can take one run with plain reports."""
    commands = [*(one for run in sources for one in run.step.commands), *(report for report, _ in reports)]
    required = any(task.required for _, task in reports) or any(run.step.required for run in sources)
    # The data of the user's last run must not add to the total.
    step = ProjectStep(
        (Command(("coverage", "erase")), *dict.fromkeys(commands)), "test", reports[0][1].origin, required
    )
    texts = [" ".join(tool_words(report)) for report, _ in reports]
    if len(sources) != 1 or not all(map(_PLAIN_REPORT.fullmatch, texts)):
        obstacle = "only coverage.py's own command can make its report"
        return RunnerStep(replace(step, obstacle=obstacle), sources[0].command if sources else TestCommand())
    (run,) = sources
    given = dict(re.findall(r"--(fail-under|rcfile)[= ](\S+)", " ".join(texts)))
    if run.command.coverage is not None:
        command = replace(run.command, coverage={**_USUAL_CONFIGURATION, **given, **run.command.coverage})
    else:
        more = [f"--cov-fail-under={given['fail-under']}"] if "fail-under" in given else []
        command = replace(run.command, options=(*more, *run.command.options))
    return RunnerStep(replace(step, obstacle=run.step.obstacle), command)


def with_thresholds(
    runs: Sequence[RunnerStep], reports: Sequence[Report], files: ProjectFiles
) -> list[RunnerStep]:
    """The runs, each joined with the reports that judge it. The others need not measure at all."""
    measured = [run for run in runs if _may_measure(run, files)]
    groups: dict[tuple[ProjectStep, ...], list[Report]] = {}
    for report, task in reports:
        # A task such as `make coverage` reports on its own run, and one with no run on the usual ones.
        own = [run for run in measured if run.step.commands[0] in task.commands]
        sources = own or [run for run in measured if run.step.required] or measured
        groups.setdefault(tuple(run.step for run in sources), []).append((report, task))
    judged = [
        _judged([run for run in measured if run.step in sources], group)
        for sources, group in groups.items()
        if any(judges(report, files) for report, _ in group)
    ]
    others = (run for run in runs if not any(run.step.commands[0] in one.step.commands for one in judged))
    return [*judged, *(RunnerStep(run.step, replace(run.command, coverage=None)) for run in others)]
