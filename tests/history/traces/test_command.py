import json
import os
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from typer.testing import CliRunner

from assay.cli.app import app
from assay.core.errors import InputError
from assay.core.events import Stage, Started
from history.traces.stored_runs import BASELINE, STARTED, asked, finished, judged, store, tool, with_calls

MARKUP = "</pre><script>x</script>[bold]{{ 1 + 1 }}\x1b[2J"


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").touch()
    monkeypatch.chdir(tmp_path)


def trace(*arguments):
    result = CliRunner().invoke(app, ["trace", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_with_markup():
    calls = [asked(MARKUP, MARKUP), tool("read_file", MARKUP, path=MARKUP), judged(MARKUP, diff=MARKUP)]
    return store([Started("fix", MARKUP, MARKUP), *calls, finished(message=MARKUP, notes=[MARKUP])])


def test_the_tree_is_of_this_workspaces_latest_run(tmp_path):
    ids = [store(with_calls(), root=root) for root in (tmp_path, tmp_path, tmp_path.parent)]
    for age, trace_id in enumerate(ids):
        os.utime(Path(os.environ["ASSAY_HOME"]) / "traces" / f"{trace_id}.jsonl", (age, age))
    assert json.loads(trace("--json"))[0]["trace_id"] == ids[1]
    lines = trace().splitlines()
    assert lines[0].startswith("assay fix  verified") and "verified: 1 test passed." in lines
    assert any(line.startswith("   └─ verify_edit  [model]") for line in lines)
    assert any(line.startswith("      └─ tests  [engine]") and "1 passed" in line for line in lines)


def test_a_killed_run_says_where_it_was():
    trace_id = store([STARTED, *BASELINE, Stage("implement", "asking the model")])
    assert "last seen at implement: asking the model" in trace(trace_id[:6])
    assert "killed" in trace(trace_id, "--html")


def test_the_projects_text_cannot_steer_the_terminal():
    shown = trace(run_with_markup())
    assert "\x1b" not in shown and "[bold]" in shown


def test_the_page_stands_alone_and_text_stays_text(tmp_path):
    trace_id, tags, texts = run_with_markup(), [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    page = trace(trace_id, "--html")
    parser.feed(page)
    assert not {"script", "link", "src", "href"} & set(tags)
    assert texts.count(MARKUP) >= 8
    assert trace(trace_id, "--html", "run.html").strip() == (tmp_path / "run.html").as_uri()
    assert (tmp_path / "run.html").read_text("utf-8") == page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "has not run in"),
        ("0123", "no trace"),
        ("abab", "Several traces"),
        ("abab1 abab2 --html", "goes alone"),
        ("abab1 --html --json", "goes alone"),
        ("abab1 --html absent/run.html", "Cannot write"),
        ("abab1 --database sqlite://", "Add --trulens"),
        ("abab1 --trulens --database runs.sqlite", "SQLAlchemy URL"),
    ],
)
def test_bad_input_gets_one_message(arguments, message):
    for digit in "12":
        store(with_calls(), "abab" + digit * 28)
    with pytest.raises(InputError, match=message):
        trace(*arguments.split())


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "trulens", None)
    with pytest.raises(InputError, match=r"assay-ls\[trulens\]"):
        trace(store(with_calls()), "--trulens")
