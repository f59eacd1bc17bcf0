"""The learning loop on the real engine and model."""

import re
import tempfile
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.core.budget import Budget
from assay.core.errors import InputError
from assay.core.evidence import Baseline
from assay.core.goal import Goal
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.core.task import Task
from assay.evals.jobs import EvalTask
from assay.evals.learning.trials import (
    FEWEST_TASKS,
    Effect,
    Group,
    Outcomes,
    PastFailure,
    effect_in_trial,
    held_out,
    tried,
)
from assay.evals.results import Arm, EvalResult
from assay.evals.running import evaluate
from assay.evals.statistics import by_task
from assay.history.journal import Entry
from assay.history.lessons import Lesson, LessonTrial, user_folder, write_lesson
from assay.proposers.base import Case, Models
from assay.proposers.models.choice import HOW_TO_GET_A_MODEL, choose_model
from assay.proposers.prompting.draft_lesson import draft_lesson
from assay.workspace.files import Files
from assay.workspace.project import find_project


@dataclass(frozen=True)
class Learned:
    group: Group
    rule: str
    trial: LessonTrial
    effect: Effect
    lesson: Lesson | None
    """Written as `proposed`, and only if it helped."""


def _objections(task: str, rounds: Sequence[Any]) -> Iterator[PastFailure]:
    for attempt in rounds:
        if attempt["proposer"] == "agent":
            yield from (PastFailure(task, objection) for objection in attempt["objections"])


def failures_in(results: Sequence[EvalResult], entries: Sequence[Entry]) -> Iterator[PastFailure]:
    for result in results:
        yield from _objections(result.task, result.reported("rounds", ()))
    for entry in entries:
        yield from _objections(entry.target, [attempt.model_dump() for attempt in entry.attempts])


async def _draft(settings: Settings, root: Path, group: Group) -> tuple[str, str]:
    """The rule, and the model that wrote it."""
    choice = choose_model(settings, root)
    if not choice:
        raise InputError(f"Drafting a lesson needs a model, and there is none. {HOW_TO_GET_A_MODEL}")
    snapshot = Snapshot(Files(find_project(root)))
    task, budget, models = Task("fix", ()), Budget(settings), Models(choice)
    case = Case(
        task, Goal(), root, snapshot, Baseline(), settings, budget, Redactor(), lambda _: None, models
    )
    examples = [re.sub(r"\s+", " ", failure.objection)[:240] for failure in group.sources]
    return (await draft_lesson(case, examples))[:400], choice.label


@dataclass(frozen=True)
class Teacher:
    settings: Settings
    root: Path
    tasks: Sequence[EvalTask]
    shared: dict[str, object]
    """Settings for both sides of a trial."""
    most_tasks: int
    trials: int
    say: Callable[[str], None]

    async def learn(self, groups: Sequence[Group]) -> AsyncGenerator[Learned]:
        for group in groups:
            rule, model = await _draft(self.settings, self.root, group)
            self.say(f"{group.name}: {rule}")
            front: dict[str, Any] = {"id": group.name, "match": {"keywords": [group.keyword]}}
            body = f"# After {group.keyword}\n\n## Rule\n{rule}\n\n## Context\nDrafted by {model}.\n"
            names = held_out(group, [task.id for task in self.tasks], self.most_tasks)
            if len(names) < FEWEST_TASKS:
                self.say(
                    f"A draft has to win {FEWEST_TASKS} tasks, and this trial has {len(names)}, so it cannot "
                    "be kept. Give more with --track, --data or --tasks."
                )
            trial = (await self._try(front, body, names)).model_copy(update={"model": model})
            effect, lesson = effect_in_trial(trial), None
            if effect == "helps":
                front |= {"status": "proposed", "trial": trial.model_dump()}
                lesson = write_lesson(user_folder(self.settings) / f"{group.name}.md", front, body)
            yield Learned(group, rule, trial, effect, lesson)

    async def _try(self, front: dict[str, Any], body: str, names: Sequence[str]) -> LessonTrial:
        with tempfile.TemporaryDirectory(prefix="assay-lesson-") as folder:
            write_lesson(Path(folder, "lessons", "draft.md"), front, body)

            async def run(wanted: Sequence[str], given: bool) -> Outcomes:
                # Search would solve many tasks before any model read the lesson.
                own = {
                    "lessons": given,
                    "lessons_folder": f"{folder}/lessons",
                    "search": False,
                    "self_review": "off",
                }
                arm = Arm(name="with" if given else "without", settings=self.shared | own)
                results = await evaluate(
                    [task for task in self.tasks if task.id in wanted],
                    [arm],
                    self.trials,
                    home=Path(folder, "home"),
                    on_result=lambda r: self.say(
                        f"  {r.arm}, {r.task}: {'success' if r.success else 'failure'}"
                    ),
                )
                return by_task((result.task, result.success) for result in results if not result.error)

            return await tried(names, run)
