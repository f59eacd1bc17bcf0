import json
from collections import Counter
from random import Random

import pytest

from assay.history.bandit import BanditArm, LessonDraw, Tally
from assay.history.journal import Journal
from assay.history.lessons import load_lessons, read_lesson, user_folder, with_status
from assay.workspace.config import load_settings
from mock_model import fenced
from projects import cli, write

PROJECT = """
-- m.py --
def mean(numbers):
    return sum(numbers) / 2
-- test_m.py --
from m import mean


def test_mean():
    assert (mean([1, 2, 3]), mean([])) == (2, 0)
-- .assay/lessons/deep/empty.md --
---
match:
  keywords: ["zerodivision*"]
---
# Empty input

## Rule
Mind the empty list.

## Context
Not for the model.
-- .assay/lessons/sums.md --
---
match: {patterns: ['sum\\(\\w+\\)']}
status: active
---
# Sums
Divide by the count.
-- .assay/lessons/old.md --
---
match: {keywords: mean}
status: deprecated
---
Never shown.
-- .assay/lessons/broken.md --
---
match: {patterns: ["("]}
---
-- .assay/lessons/slow.md --
---
match: {patterns: ['^(\\w|\\w\\w|\\s)+!!$']}
---
Never shown.
"""
REPLIES = [
    fenced(f"def mean(numbers):\n    return sum(numbers) / {count}")
    for count in ("len(numbers)", "(len(numbers) or 1)")
]


async def test_lessons_come_when_triggered_and_are_withheld_by_chance(workspace, model):
    mock = model(REPLIES)
    report = (
        await workspace.write(PROJECT).run("fix", "m.py::mean", "word " * 40, withhold_lessons=0)
    ).report
    assert {"sums", "empty"} <= {*report.lessons} and "broken.md is passed over" in report.notes[0]
    assert ["Divide by the count." in prompt for prompt in mock.prompts] == [True, True]
    assert ["Mind the empty list." in prompt for prompt in mock.prompts] == [False, True]
    assert "Never shown" not in mock.prompts[1] and "Not for the model" not in mock.prompts[1]

    mock = model(REPLIES)
    report = (await workspace.run("fix", "m.py::mean", withhold_lessons=1)).report
    assert report.lessons == [] and "Divide by" not in mock.prompts[1]
    assert "sums" in Journal(load_settings([])[0]).entry(report.trace_id).withheld
    (row,) = [
        row for row in json.loads(cli("lessons", "--json", cwd=workspace.root).stdout) if row["id"] == "sums"
    ]
    assert row["given"] == row["withheld"] == {"successes": 1, "runs": 1} and row["effect"] is None
    assert "Its gain is +0 points (99% interval: -87 to +87)" in cli("lessons", cwd=workspace.root).stdout


def test_retiring_a_lesson_leaves_the_workspace_and_the_users_comments_alone(tmp_path):
    root, settings = write(tmp_path, PROJECT + "-- pyproject.toml --\n"), load_settings([])[0]
    write(
        user_folder(settings),
        "-- mine.md --\n---\n# Why.\nstatus: proposed\nmatch: {keywords: [a]}\n---\n# Mine\n",
    )
    before = (root / ".assay/lessons/sums.md").read_text()
    assert [
        cli("lessons", *words, cwd=root).returncode
        for words in (("retire", "sums"), ("accept", "mine"), ("accept", "x"))
    ] == [0, 0, 2]
    statuses = {lesson.id: lesson.status for lesson in load_lessons(settings, root)[0]}
    assert (statuses["sums"], statuses["mine"]) == ("retired", "active")
    assert (root / ".assay/lessons/sums.md").read_text() == before
    assert "# Why.\n" in (user_folder(settings) / "mine.md").read_text()


def test_the_starter_lessons_load_and_none_fires_on_everything():
    lessons, notices = load_lessons(load_settings([])[0], None)
    assert lessons and not notices
    assert all(lesson.triggers and not lesson.matches("def f(x):\n    return x") for lesson in lessons)


def test_the_bandit_prefers_the_lesson_that_gains_most_within_the_budget(tmp_path):
    text = "".join(
        f"-- {name}.md --\n---\nmatch: {{keywords: [a]}}\n---\n{'x' * 700}\n" for name in ("easy", "hard")
    )
    settings = load_settings([], flags={"lessons_folder": write(tmp_path, text)})[0]
    arms = {"easy": BanditArm(Tally(90, 100), Tally(18, 20)), "hard": BanditArm(Tally(50, 100), Tally(4, 20))}
    chosen, chance = Counter(), Random(1)
    for _ in range(200):
        choice = LessonDraw(arms, 0.1, chance)
        choice.consider(load_lessons(settings, None)[0])
        chosen[
            (*(lesson.id for lesson in choice.given), "|", *(lesson.id for lesson in choice.withheld))
        ] += 1
    assert chosen["hard", "|"] > 160 and 8 < chosen["|", "hard"] < 35 and max(map(len, chosen)) == 2


@pytest.mark.parametrize(
    "front",
    [
        "{status: proposed, match: {keywords: [a]}}",
        "status:\n  proposed\nmatch: {keywords: [a]}",
        "  status: proposed\n  match: {keywords: [a]}",
        "match: {keywords: [a]}\nstatus: >-\n  proposed",
    ],
)
def test_accepting_a_lesson_keeps_it_whole_however_it_is_laid_out(tmp_path, front):
    (file := tmp_path / "mine.md").write_text(f"---\n{front}\n---\n# Mine\nKeep this.\n")
    lesson = with_status(load_settings([])[0], read_lesson(file, "user"), "active")
    assert (lesson.status, lesson.triggers, lesson.text) == ("active", ("a",), "Keep this.")


def test_accepting_a_lesson_keeps_its_link_and_its_line_ends(tmp_path):
    (real := tmp_path / "real.md").write_bytes(b"---\r\nstatus: proposed\r\n---\r\nText.\r\n")
    (link := tmp_path / "link.md").symlink_to(real)
    with_status(load_settings([])[0], read_lesson(link, "user"), "active")
    assert link.is_symlink() and real.read_bytes() == b"---\r\nstatus: active\r\n---\r\nText.\r\n"


def test_a_lesson_that_can_never_be_given_is_named(tmp_path):
    head = "---\nmatch: {keywords: [a]}\n---\n"
    files = {
        "stray.md": "---\nkeywords: [a]\n---\nText.\n",
        "long.md": f"{head}{'x' * 1300}\n",
        "a/untitled.md": f"{head}## Rule\nOnly this.\n## Context\n{'x' * 1300}\n",
        "b/untitled.md": f"{head}Text.\n",
    }
    write(user_folder(load_settings([])[0]), "".join(f"-- {name} --\n{text}" for name, text in files.items()))
    listed = cli("lessons", "--json", cwd=tmp_path)
    rows = {row["id"]: row for row in json.loads(listed.stdout)}
    assert "no keywords" in rows["stray"]["problem"] and "over 1200" in rows["long"]["problem"]
    assert (rows["untitled"]["text"], rows["untitled"]["problem"]) == ("Only this.", None)
    assert "b/untitled.md is passed over" in listed.stderr
