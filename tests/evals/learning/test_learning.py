"""The learning loop in a simulated world, where each lesson's true effect is known, and once on the real engine."""

import json
from pathlib import Path
from random import Random

import pytest

from assay.evals.learning.trials import (
    FEWEST_TASKS,
    PastFailure,
    corrections,
    effect_in_trial,
    grouped,
    held_out,
    tried,
)
from assay.history.bandit import BanditArm, LessonDraw, Tally, arms_of
from assay.history.journal import Entry
from assay.history.lessons import Lesson, LessonTrial
from mock_model import fenced
from projects import cli

WORLDS = 400


async def promoted(seed, gain):
    """A first pass over 60 tasks of mixed difficulty gives the failures. Then the loop takes over."""
    chance = Random(seed)
    odds = {f"task {n}": chance.uniform(0.05, 0.6) for n in range(60)}
    failed = [task for task, share in odds.items() if chance.random() > share]
    (group,) = grouped(PastFailure(task, "t.py::t fails: KeyError: 'a'") for task in failed)

    async def run(tasks, given):
        assert not {*tasks} & {source.task for source in group.sources}
        return {task: [chance.random() < odds[task] + gain * given for _ in range(3)] for task in tasks}

    return effect_in_trial(await tried(held_out(group, [*odds], 30), run)) == "helps"


@pytest.mark.parametrize(("gain", "least", "most"), [(0.3, 0.9, 1), (0, 0, 0.05), (-0.3, 0, 0)])
async def test_a_helpful_lesson_is_found_and_a_useless_one_is_seldom_promoted(gain, least, most):
    share = sum([await promoted(seed, gain) for seed in range(WORLDS)]) / WORLDS
    print(f"gain {gain}: promoted in {share:.1%} of {WORLDS} worlds")
    assert least <= share <= most


def retired(seed, gain):
    """600 runs, with a look at the journal after every 50. The lesson only ever fires on hard tasks."""
    chance, entries = Random(seed), []
    lesson = Lesson("l", "user", Path(), "active", "", "text", ())
    for number in range(1, 601):
        choice, hard = LessonDraw({}, 0.1, chance), chance.random() < 0.8
        choice.consider([lesson] * hard)
        verdict = (
            "verified" if chance.random() < (0.55 if hard else 0.95) + gain * len(choice.given) else "failed"
        )
        names = {"lessons": ["l"] * len(choice.given), "withheld": ["l"] * len(choice.withheld)}
        entries.append(Entry(trace_id="", at=0, workspace="", verdict=verdict, **names))
        if number % 50 == 0 and [c.status for c in corrections("active", None, arms_of(entries)["l"])] == [
            "retired"
        ]:
            return True
    return False


@pytest.mark.parametrize(("gain", "least", "most"), [(-0.3, 0.9, 1), (0, 0, 0.05)])
@pytest.mark.sample(1)
def test_a_harmful_lesson_is_retired_and_one_that_only_meets_hard_tasks_is_not(gain, least, most):
    share = sum(retired(seed, gain) for seed in range(100)) / 100
    print(f"gain {gain}: retired in {share:.1%} of 100 worlds")
    assert least <= share <= most


def test_the_fewest_tasks_are_the_fewest_that_can_be_won():
    sweeps = (LessonTrial(tasks=n, helped=n, hurt=0) for n in (FEWEST_TASKS - 1, FEWEST_TASKS))
    assert [*map(effect_in_trial, sweeps)] == [None, "helps"]


def test_where_the_bandit_and_the_evals_disagree_it_says_so():
    (found,) = corrections(
        "active", LessonTrial(tasks=20, helped=9, hurt=0), BanditArm(Tally(20, 100), Tally(12, 15))
    )
    assert (
        found.status == "retired"
        and "disagree: it helps on eval tasks, but hurts in your own" in found.reason
    )
    assert not [
        *corrections("active", LessonTrial(tasks=9, helped=3, hurt=0), BanditArm(Tally(9, 9), Tally(6, 9)))
    ]


@pytest.mark.slow
def test_a_lesson_is_learned_from_an_eval_and_waits_to_be_accepted(tmp_path, model):
    def reply(prompt):
        if "general rule" in prompt:
            return "Counting starts at zero."
        return fenced(f"def first(xs):\n    return xs[{0 if 'Counting starts' in prompt else 9}]")

    model(reply)
    code = "def first(xs):\n    return xs[7]\n"
    task = {"entry_point": "first", "bug_type": "value", "instruction": "", "buggy": code, "stub": code}
    task |= {"reference": code, "tests": "assert first([4, 5]) == 4", "hidden": [["[[1]]", "1"]]}
    (tmp_path / "tasks.jsonl").write_text(
        "".join(json.dumps(task | {"id": f"t{n}"}) + "\n" for n in range(8))
    )
    (tmp_path / "work").mkdir()
    data, given = (
        ("--data", tmp_path / "tasks.jsonl"),
        {"cwd": tmp_path / "work", "env": {"ASSAY_MAX_ROUNDS": "1"}},
    )
    seen = cli(
        "eval",
        "humanevalfix",
        *data,
        "--tasks",
        2,
        "--set",
        "lessons=false",
        "--out",
        tmp_path / "out",
        **given,
    )
    assert seen.returncode == 0, seen.stderr
    learned = cli("lessons", "learn", tmp_path / "out", "--track", "humanevalfix", *data, **given)
    assert "2 tasks failed with: IndexError" in learned.stdout, learned.stderr
    assert "helped on 6 and hurt on 0 of 6 other tasks" in learned.stdout
    assert "learned-indexerror (user, proposed)" in cli("lessons", **given).stdout
