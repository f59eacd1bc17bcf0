import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from assay.core.errors import InputError
from assay.evals.arms import arms_from, recorded, resolved
from assay.evals.harness import flags_of
from assay.evals.reporting.page import page_of
from assay.evals.reporting.publishing import publish
from assay.evals.reporting.summary import summarise
from assay.evals.reporting.tables import markdown, tables
from assay.evals.results import Arm, EvalResult, Grade
from assay.evals.resuming import EvalOrder, carry_out
from assay.evals.store import EvalStore
from assay.evals.tracks.catalogue import Track
from assay.evals.tracks.practical import Fix
from assay.history.lessons import load_lessons, write_lesson
from assay.workspace.config import load_settings


@dataclass
class Counted:
    id: str
    log: list
    category: str = ""

    def check(self, arm):
        pass

    async def attempt(self, harness, arm):
        self.log.append(f"{arm.name} {self.id}")
        if self.log.count(self.log[-1]) == 1 and self.id == "broken":
            raise KeyError("gone")
        return Grade(success=True)


async def start(folder, *arms, tasks=("x", "y"), trials=1, data="tasks 1", retry=False, log=None):
    log = [] if log is None else log

    async def found(*_):
        return [Counted(name, log) for name in tasks]

    order = EvalOrder(arms, [], {}, 0, None, trials, retry, None, None)
    await carry_out(Track("mine", data, found), order, EvalStore(folder), lambda _: None)
    return log


async def test_a_later_start_does_only_what_is_missing_arm_by_arm(tmp_path):
    assert await start(tmp_path, "a") == ["a x", "a y"]
    assert await start(tmp_path, "a", "b", trials=2) == ["a x", "a y", "b x", "b y", "b x", "b y"]
    assert await start(tmp_path, "b", "a", trials=2) == []
    assert len({result.key for result in EvalStore(tmp_path).results()}) == 8


async def test_the_users_lessons_reach_an_eval_that_has_its_own_home(tmp_path, monkeypatch):
    monkeypatch.delenv("ASSAY_HOME")
    own = tmp_path / "own"
    monkeypatch.setattr("assay.history.lessons.config_file", lambda: own / "config.toml")
    lesson = write_lesson(own / "lessons" / "mine.md", {"match": {"keywords": ["x"]}}, "As it was.")
    await start(tmp_path / "out", "a")
    lesson.file.unlink()
    await start(tmp_path / "out", "b")
    settings, _ = load_settings([], flags=flags_of(resolved(Arm(name="b"), tmp_path / "out" / "home")))
    assert {one.id: one.text for one in load_lessons(settings, None)[0]}["mine"] == "As it was."


async def test_other_settings_or_other_data_are_refused(tmp_path, monkeypatch):
    await start(tmp_path, "a:max_rounds=2")
    assert await start(tmp_path, "a:max_rounds=2,search=true", data="renamed 1") == []
    with pytest.raises(InputError, match="ran with max_rounds=2, and now has max_rounds=3"):
        await start(tmp_path, "a:max_rounds=3")
    with pytest.raises(InputError, match="other data"):
        await start(tmp_path, "b", data="tasks 2")
    monkeypatch.setenv("ASSAY_MODEL", "ollama:other")
    with pytest.raises(InputError, match="now has model=ollama:other"):
        await start(tmp_path, "a:max_rounds=2")


async def test_an_error_is_a_failure_until_it_is_retried(tmp_path):
    log = await start(tmp_path, "a", tasks=["broken", "fine"])
    assert [(r.success, r.error) for r in EvalStore(tmp_path).results()] == [
        (False, "KeyError: 'gone'"),
        (True, None),
    ]
    await start(tmp_path, "a", tasks=["broken", "fine"], retry=True, log=log)
    assert log == ["a broken", "a fine", "a broken"]
    assert [result.success for result in EvalStore(tmp_path).results()] == [True, True]


def test_writers_of_different_arms_share_a_folder_and_of_one_arm_do_not(tmp_path):
    def write(name):
        with EvalStore(tmp_path).claim("mine", "", [Arm(name=name)]):
            EvalStore(tmp_path).add(EvalResult(task="a/b", arm=name, trial=1))

    with EvalStore(tmp_path).claim("mine", "", [Arm(name="held")]), ThreadPoolExecutor(6) as pool:
        list(pool.map(write, "abcdef"))
        with pytest.raises(InputError, match="Another process is running the arm held"):
            pool.submit(write, "held").result()
    assert sorted(arm.name for arm in EvalStore(tmp_path).manifest().arms) == [*"abcdef", "held"]
    assert len(EvalStore(tmp_path).results()) == 6


async def test_a_folder_is_bound_by_its_results_or_by_a_run_under_way(tmp_path):
    under_way = EvalStore(tmp_path).claim("other", "tasks 2", [Arm(name="slip")])
    with under_way, pytest.raises(InputError, match="holds the other track"):
        await start(tmp_path, "a")
    assert await start(tmp_path, "a") == ["a x", "a y"]
    assert [arm.name for arm in EvalStore(tmp_path).manifest().arms] == ["a"]


def test_any_text_can_be_stored_and_a_copied_file_counts_once(tmp_path):
    store, task = EvalStore(tmp_path), "题" * 60
    with store.claim("mine", "caf\udce9.jsonl 1", [Arm(name="a")]):
        store.add(EvalResult(task=task, arm="a", trial=1, error="No caf\udce9.py", checks={"\udce9": False}))
    [file] = tmp_path.glob("results/a/*")
    file.with_stem(f"{file.stem} copy").write_bytes(file.read_bytes())
    summary = publish(store)
    assert (summary.arms[0].runs, summary.errors) == (1, [f"{task}, a, trial 1: No caf?.py"])

    fix = Fix(commit="c", parent="p", subject="", tests=["tests/caf\udce9.txt"], code=[], removed=[])
    store.put("commits/c.json", fix)
    assert store.read_all("commits", Fix) == [fix]


@pytest.mark.parametrize(("text", "message"), [('{"format": 99}', "a later Assay"), ('{"form', "damaged")])
def test_a_result_that_cannot_be_read_is_named(tmp_path, text, message):
    EvalStore(tmp_path).write("results/a/x.1.json", text)
    with pytest.raises(InputError, match=f"x.1.json .*{message}"):
        EvalStore(tmp_path).results()


def test_later_wins_among_eval_defaults_set_and_the_arm(tmp_path):
    (tmp_path / "prompt.txt").write_text("Be brief, and=exact.")
    shared = {"search": "true", "self_review": "off"}
    written = [
        f"terse:instructions=@{tmp_path / 'prompt.txt'},journal=true",
        "wordy:instructions=Think, then act",
    ]
    arms = {arm.name: resolved(arm, None).settings for arm in arms_from(written, ["feedback"], shared)}
    assert list(arms) == ["feedback", "blind", "one-round", "terse", "wordy"]
    assert {"search": False, "feedback": False, "journal": False, "self_review": "off"}.items() <= arms[
        "blind"
    ].items()
    assert (arms["terse"]["instructions"], arms["terse"]["journal"]) == ("Be brief, and=exact.", True)
    assert arms["wordy"]["instructions"] == "Think, then act"


def test_an_arm_that_asks_for_a_default_gets_it_whatever_else_is_set(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_LESSONS", "0")
    (tmp_path / "pyproject.toml").write_text("[tool.assay]\nsearch = false\n")
    arms = [resolved(arm, None) for arm in arms_from([], ["lessons", "search"], {})]
    run_with = [load_settings([tmp_path], flags=flags_of(arm))[0] for arm in arms]
    assert [settings.lessons for settings in run_with[:2]] == [False, True]
    assert [settings.search for settings in run_with[2:]] == [False, True]
    assert "lessons" not in recorded(arms[1]).settings


def test_an_arms_lessons_folder_must_exist_and_is_found_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arm = Arm(name="a", settings={"lessons_folder": "mine"})
    with pytest.raises(InputError, match="There is no folder mine"):
        resolved(arm, None)
    (tmp_path / "mine").mkdir()
    assert flags_of(resolved(arm, None))["lessons_folder"] == str(tmp_path.resolve() / "mine")


def result(task, arm, success, verdict="verified", fit=5, **more):
    report = {"verdict": verdict, "seconds": 10, "tokens": 100, "cost": 0.5, "iterations": 2}
    review = {"review": {"fit": fit}} if verdict == "verified" else {}
    return EvalResult(task=task, arm=arm, trial=1, success=success, report=report | review, **more)


def test_failures_are_charged_to_the_successes():
    results = [
        result("1", "a", True),
        result("2", "a", False, fit=3),
        result("3", "a", False, "question"),
        EvalResult(task="4", arm="a", trial=1, error="The disk is full."),
        *(result(task, "b", True) for task in "123"),
    ]
    summary = summarise("humanevalfix", "", [Arm(name="a"), Arm(name="b"), Arm(name="unrun")], results)
    (a, _), [b_to_a] = summary.arms, summary.comparisons
    assert dict(a.cost_per_success) == {"dollars": 1.5, "tokens": 300, "seconds": 30}
    assert (a.success_rate.estimate, a.errors, a.verdicts) == (0.25, 1, {"verified": 2, "question": 1})
    assert (a.review.both, a.review.neither, a.review.kappa) == (1, 1, 1)
    assert (b_to_a.success.tasks, b_to_a.better, b_to_a.finding) == (3, 2, "no detectable difference")
    assert all(
        words in markdown(summary) for words in ("Model-labelled", "The disk is full.", "no detectable")
    )


@pytest.mark.parametrize(("runs", "p90"), [(1, 1), (9, 9), (10, 9), (11, 10), (70, 63)])
def test_the_90th_percentile_is_by_nearest_rank(runs, p90):
    results = [
        EvalResult(task=str(n), arm="a", trial=1, success=True, report={"verdict": "verified", "seconds": n})
        for n in range(1, runs + 1)
    ]
    assert summarise("mine", "", [Arm(name="a")], results).arms[0].p90_seconds_to_verified == p90


def test_a_run_that_ends_in_an_error_does_not_shrink_the_tests_that_there_were_to_pass():
    results = [
        result("1", "a", True, passed=100, total=100),
        EvalResult(task="2", arm="a", trial=1, error="Gone."),
    ]
    assert "50.0 of 100.0" in markdown(summarise("mine", "", [Arm(name="a")], results))


def test_a_comparison_of_lessons_says_in_how_many_runs_one_was_given(tmp_path):
    store, arms = EvalStore(tmp_path), [Arm(name="off", settings={"lessons": False}), Arm(name="on")]

    def add(task, arm, model_calls, *lessons):
        report = {"verdict": "failed", "model_calls": model_calls, "lessons": lessons}
        store.add(EvalResult(task=task, arm=arm, trial=1, report=report))

    def rows():
        return next(table.rows for table in tables(publish(store)) if table.title == "Lessons given")

    with store.claim("mine", "", arms):
        add("1", "off", 1)
        add("1", "on", 1)
    assert rows()[1] == ["on", "1 of 1 (100%)", "0 of 1 (0%)", "-"]
    add("2", "on", 2, "loops", "indexes")
    add("3", "on", 5, "indexes")
    add("4", "on", 0, "unread")
    store.add(EvalResult(task="5", arm="on", trial=1, error="The disk is full."))
    assert rows() == [
        ["off", "1 of 1 (100%)", "0 of 1 (0%)", "-"],
        ["on", "3 of 5 (60%)", "2 of 5 (40%)", "indexes (2), loops (1)"],
    ]
    stored = json.loads((tmp_path / "summary.json").read_text())["arms"][1]["lessons"]
    assert stored == {"asked": 3, "given": 2, "by_lesson": {"indexes": 2, "loops": 1}}
    assert "<td>2 of 5 (40%)</td>" in (tmp_path / "report.html").read_text("utf-8")


def test_the_page_has_plots_and_shows_markup_as_text():
    markup = '"><script>x</script>'
    results = [result(markup, "a", True, category=markup), result(markup, "b", False, error=markup)]
    page = page_of(summarise("mine", markup, [Arm(name="a"), Arm(name="b")], results), results)
    assert page.count("<svg") == 4
    assert "&lt;script&gt;" in page
    assert not any(loads in page for loads in ("<script", "src=", "href=", "url("))
