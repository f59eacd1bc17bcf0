"""The tracks, and where each gets its tasks."""

import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path

from assay.core.errors import InputError
from assay.evals.behavioural import scenarios
from assay.evals.jobs import EvalTask
from assay.evals.results import Arm
from assay.evals.store import EvalStore
from assay.evals.tracks import datafile, humaneval, practical, swebench
from assay.evals.tracks import scenarios as scenario_tasks
from assay.evals.usage import usage_of
from assay.history.journal import Journal
from assay.workspace.config import load_settings
from assay.workspace.interpreter import named_interpreter
from assay.workspace.project import find_project

NAMES = ("humanevalfix", "humaneval", "swebench", "behavioural", "practical")
Say = Callable[[str], None]


@dataclass(frozen=True)
class Track:
    name: str
    data: str
    """What the tasks come from, as the manifest records it."""
    tasks: Callable[[EvalStore, Arm, int | None], Awaitable[Sequence[EvalTask]]]
    """Finds them, and may stop at a number. The arm has the interpreter for any tests that this takes."""
    defaults: Mapping[str, object] = field(default_factory=dict[str, object])
    """Settings that suit its tasks."""


def _listed(name: str, data: str, tasks: Sequence[EvalTask], **defaults: object) -> Track:
    async def found(*_: object) -> Sequence[EvalTask]:
        return tasks

    return Track(name, data, found, defaults)


def _practical(folder: Path, say: Say) -> Track:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --data a repository.")
    project = find_project(folder.resolve())
    root, (settings, _) = project.root, load_settings([project.root, project.folder])

    async def mine(store: EvalStore, arm: Arm, most: int | None) -> Sequence[EvalTask]:
        practical.check_arm(arm)
        store.set_usage(usage_of(Journal(settings).entries(workspace=root)))
        known, tasks = store.read_all("commits", practical.Fix), list[EvalTask]()
        async with aclosing(practical.examine_all(root, arm, known)) as fixes:
            async for fix, obstacle in fixes:
                # Where nothing passed, the environment may be at fault, and may be mended by the next start.
                if fix not in known and (fix.fail_to_pass or fix.pass_to_pass):
                    store.put(f"commits/{fix.commit}.json", fix)
                tasks += [practical.CommitTask(root, fix)] if fix.fail_to_pass else []
                why_not = obstacle or "none of its tests fails before it and passes after"
                say(
                    f"{fix.commit[:12]} {fix.subject}: {'a task' if fix.fail_to_pass else f'left out, {why_not}'}"
                )
                if len(tasks) == most:
                    break
        if not tasks:
            say("No commit gives a task. That takes a fix, named so, which comes with a test that it cures.")
        return tasks

    # The project's environment is not in a checkout of its history, so it has to be named.
    python = named_interpreter(project, settings.python)
    return Track(
        "practical", practical.identity(root), mine, {"python": str(python[0]) if python else sys.executable}
    )


def load_track(name: str, data: Path | None, clones: Sequence[Path], say: Say) -> Track:
    if name not in NAMES:
        raise InputError(f"There is no track {name!r}. Use one of {', '.join(NAMES)}, or report.")
    if name == "practical":
        return _practical(data or Path.cwd(), say)
    if name == "behavioural":
        found = scenarios(data)
        return _listed(name, scenario_tasks.identity(found), [*map(scenario_tasks.ScenarioTask, found)])
    if not data:
        raise InputError(f"The {name} track needs its tasks. Give --data FILE.")
    if name == "swebench":
        return _listed(name, datafile.identity(data), swebench.load(data, clones))
    tasks = humaneval.load(data, "fix" if name == "humanevalfix" else "generate")
    return _listed(name, datafile.identity(data), tasks, **humaneval.DEFAULTS)
