import json
import signal
import sqlite3
import subprocess
import sys

import pytest

from assay.core.errors import InputError
from assay.history.journal import Entry, Journal
from assay.workspace.config import load_settings
from mock_model import fenced
from projects import cli

PROJECT = """
-- m.py --
def double(n):
    return n + 2
-- test_m.py --
from m import double


def test_double():
    assert double(3) == 6
    assert double(5) == 10
"""
TIMES, PLUS, WRONG = (fenced(f"def double(n):\n    return {body}") for body in ("n * 2", "n + n", "n - 2"))
WRITER = """
import itertools, sys
from assay.history.journal import Entry, Journal
from assay.workspace.config import load_settings

journal = Journal(load_settings([])[0])
for n in range(int(sys.argv[2])):
    journal.add(Entry(trace_id=f"{sys.argv[1]}{n}", at=n, workspace="w", verdict="clean", diff="x" * 5000))
    print(n, flush=True)
"""


@pytest.fixture
def settings():
    return load_settings([])[0]


async def test_a_run_is_recorded_and_a_rejected_edit_is_not_offered_again(workspace, model, settings):
    mock = model([WRONG, TIMES, TIMES, PLUS])
    first = (await workspace.write(PROJECT).run("fix", "m.py::double", "It should double")).report
    assert cli("journal", "reject", first.trace_id[:6], cwd=workspace.root).returncode == 0
    (entry,) = json.loads(
        cli("journal", "--json", "--search", "SHOULD test_double", cwd=workspace.root).stdout
    )
    assert (entry["target"], entry["verdict"], entry["feedback"]) == (
        "m.py::double",
        "verified",
        ["rejected"],
    )
    assert [attempt["passed"] for attempt in entry["attempts"]] == [False, True]
    assert (
        "first attempt, then revised after feedback" in entry["why"] and "assert 5 == 6" in entry["problem"]
    )
    assert Journal(settings).entries(words=["%"]) == Journal(settings).entries(workspace.root.parent) == []

    moved = {"m.py": "# Moved down.\ndef double(n):\n    return n + 2\n"}
    second = (await workspace.run("fix", "m.py::double", buffers=moved)).report
    assert (
        "The user rejected an earlier edit here, so offer another. It had:\n    return n * 2"
        in mock.prompts[2]
    )
    assert "rejected this very edit" in second.rounds[0].objections[0] and "+    return n + n" in second.diff
    shown = cli("journal", "show", second.trace_id, cwd=workspace.root).stdout
    assert "Result       verified" in shown and "+    return n + n" in shown


@pytest.mark.slow
async def test_a_rejected_edit_of_several_parts_is_not_offered_again(workspace, settings):
    workspace.write(
        PROJECT + PROJECT.replace("m.py", "n.py").replace("from m", "from n").replace("double", "twice")
    )
    first = (await workspace.run("fix", search_budget=60)).report
    assert (first.verdict, first.diff.count("+++")) == ("verified", 2)
    Journal(settings).mark(first.trace_id, "rejected")
    assert (await workspace.run("fix", search_budget=60)).report.diff != first.diff


@pytest.mark.slow
async def test_an_edit_that_is_indented_otherwise_is_not_the_rejected_one(workspace, model, settings):
    loop = "def double(n):\n    total = 0\n    for _ in (1, 2):\n        total += n\n"
    body = loop + "{}total = int(total)\n    return total"
    model([fenced(body.format(indent)) for indent in (" " * 8, " " * 4)])
    first = (await workspace.write(PROJECT).run("fix", "m.py::double")).report
    Journal(settings).mark(first.trace_id, "rejected")
    second = (await workspace.run("fix", "m.py::double")).report
    assert second.verdict == "verified" and "+    total = int(total)" in second.diff


async def test_a_damaged_journal_costs_a_note_and_is_left_as_it_is(workspace, model, settings):
    model([TIMES])
    (settings.home / "journal.sqlite").write_text("not a database " * 99)
    report = (await workspace.write(PROJECT).run("fix", "m.py::double")).report
    assert report.verdict == "verified" and "Cannot use the journal" in report.notes[0]
    assert (settings.home / "journal.sqlite").read_text() == "not a database " * 99


def test_two_writers_and_a_crash_lose_nothing_that_was_written(settings):
    def start(name, count):
        return subprocess.Popen([sys.executable, "-c", WRITER, name, str(count)], stdout=subprocess.PIPE)

    with start("a", 200) as steady, start("b", 10**6) as doomed:
        for _ in range(200):
            doomed.stdout.readline()
        doomed.send_signal(signal.SIGKILL)
        written = 200 + len(doomed.stdout.readlines())
        assert steady.wait() == 0
    ids = {entry.trace_id for entry in Journal(settings).entries()}
    assert ids >= {*(f"a{n}" for n in range(200)), *(f"b{n}" for n in range(written))}


def test_it_is_append_only_and_has_a_version(settings, tmp_path):
    journal = Journal(settings)
    for verdict in ("unproven", "verified"):
        journal.add(Entry(trace_id="ab", at=1, workspace="w", verdict=verdict))
    journal.mark("ab", "rated", 4)
    assert [(entry.verdict, entry.rating) for entry in journal.entries()] == [("verified", 4)]
    database = sqlite3.connect(settings.home / "journal.sqlite")
    assert database.execute("PRAGMA user_version").fetchone() == (1,)
    for statement in ("DELETE FROM runs", "UPDATE feedback SET rating = 5"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            database.execute(statement)
    database.close()

    later = sqlite3.connect(tmp_path / "journal.sqlite")
    later.execute("PRAGMA user_version = 2")
    later.close()
    with pytest.raises(InputError, match="later release"):
        Journal(settings.model_copy(update={"home": tmp_path})).entries()


def test_search_is_blind_to_case_in_any_alphabet_and_bad_text_gives_a_message(settings):
    journal = Journal(settings)
    journal.add(Entry(trace_id="ab", at=1, workspace="w", verdict="clean", prompt="ÉCHEC, Ошибка"))
    assert [len(journal.entries(words=[word])) for word in ("échec", "ОШИБКА", "none")] == [1, 1, 0]
    with pytest.raises(InputError, match="has no run"):
        journal.entry("\udcff")
    database = sqlite3.connect(settings.home / "journal.sqlite", isolation_level=None)
    database.execute("INSERT INTO runs VALUES ('cd', 'w', '', '{}')")
    database.close()
    with pytest.raises(InputError, match="an entry cannot be read"):
        journal.entries()


@pytest.mark.slow
async def test_a_review_can_ask_for_a_round_but_never_decides_the_verdict(workspace, model, settings):
    doubt = "fit: 2\nscope: 5\nclarity: 4\ncomment: Add, as the request says."
    praise = '{"fit": 5, "scope": 5, "clarity": 5, "comment": "Good"}'
    workspace.write(PROJECT).flags |= {"self_review": "on"}

    mock = model([TIMES, doubt, PLUS, praise])
    report = (await workspace.run("fix", "m.py::double")).report
    assert "Add, as the request says." in mock.prompts[2] and "+    return n + n" in report.diff
    assert (report.review.fit, report.review.label, report.iterations) == (5, "model-labelled", 2)

    model([TIMES, doubt, WRONG, praise])
    report = (await workspace.run("fix", "m.py::double")).report
    assert (report.verdict, report.model_calls, report.review.fit) == ("verified", 3, 2)
    assert "+    return n * 2" in report.diff and "doubts this edit" in report.notes[0]
    assert Journal(settings).entry(report.trace_id).next_steps == [
        "Read the edit with care: Add, as the request says."
    ]

    model([WRONG, praise])
    report = (await workspace.run("fix", "m.py::double", max_rounds=1)).report
    assert (report.verdict, report.review) == ("failed", None)
