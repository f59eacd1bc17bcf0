import json

import pytest

from lsp.bench import BUGGY, FIXED, RIGHT, TESTS, at_rest, commit
from mock_model import MockModel
from projects import cli


async def test_unsaved_text_is_checked_and_a_finding_carries_its_cure(launch, project):
    (project / "shop.py").write_text(FIXED)
    (project / "test_shop.py").write_text(TESTS)
    commit(project)
    with MockModel([RIGHT]) as model:
        environment = model.env | {"ASSAY_DAEMON": "0"}
        async with launch(project, settings={"model": "openai:mock"}, environment=environment) as ide:
            buffer = ide.open("shop.py")
            assert (await ide.execute("assay.check", {}))["verdict"] == "clean"

            buffer.replace("sum(prices)", "sum(prices[1:])")
            report = await ide.execute("assay.check", {"uri": project.as_uri()})
            (finding,) = [found for found in report["findings"] if found["level"] == "reject"]
            assert (report["verdict"], buffer.text) == ("failed", BUGGY)
            assert (finding["uri"], finding["line"]) == ((project / "test_shop.py").as_uri(), 5)

            assert (await ide.pick({"command": finding["cure"]}))["verdict"] == "verified"
            assert buffer.text == FIXED


def make_shop(folder):
    folder.mkdir(exist_ok=True)
    for name, text in {"pyproject.toml": "", "shop.py": FIXED, "test_shop.py": TESTS}.items():
        (folder / name).write_text(text)
    commit(folder)
    return folder


async def checked(ide, folder, holds=lambda state: state["current"] and not state["working"]):
    """Wait until the last word on the folder is as `holds` wants it."""

    def last():
        states = [state for state in ide.received["assay/checked"] if state["uri"] == folder.as_uri()]
        return states and holds(states[-1]) and states[-1]

    return await ide.until(last)


def problems(state):
    return [finding for finding in state["report"]["findings"] if finding["level"] == "reject"]


@pytest.mark.slow
async def test_a_followed_check_notices_a_closed_file_and_lists_every_failure(launch, project):
    make_shop(project)
    (project / "shop.py").write_text(FIXED.replace("sum(prices)", "sum(prices, 0)"))
    async with launch(project, extensions=("review",)) as ide:
        await ide.request("assay/followCheck", {"uris": [project.as_uri()]})
        assert (await checked(ide, project))["report"]["verdict"] == "verified"
        ide.received["assay/checked"].clear()

        (project / "shop.py").write_text(BUGGY.replace("title", "upper"))

        last = await checked(ide, project)
        first = ide.received["assay/checked"][0]
        assert (first["current"], first["report"]["verdict"]) == (False, "verified")
        assert [finding["data"]["test"].rpartition("_")[2] for finding in problems(last)] == [
            "total",
            "label",
        ]
        assert any(
            state["working"] == "problems" and problems(state) for state in ide.received["assay/checked"]
        )
        assert "test_label" in (await ide.request("assay/readReport", last["report"]))["markdown"]
        assert len((await ide.request("assay/history", {}))["runs"]) == 1

        commit(project)
        await checked(ide, project, lambda state: state["current"] and state["report"]["verdict"] == "clean")


@pytest.mark.slow
async def test_a_finding_and_its_cure_follow_their_code_until_the_next_check(launch, project):
    make_shop(project)
    (project / "shop.py").write_text(FIXED + "\n\ndef double(n):\n    return n * 2\n")
    async with launch(project, settings={"live_results": False}, extensions=("review",)) as ide:
        buffer = ide.open("shop.py")
        await ide.request("assay/followCheck", {"uris": [project.as_uri()]})
        judged = await checked(ide, project)

        buffer.replace("def label", "def spare():\n    return 1\n\n\ndef label")

        moved = await checked(ide, project, lambda state: not state["current"])
        (gap,) = [finding for finding in moved["report"]["findings"] if finding["code"] == "not-run"]
        assert buffer.text.split("\n")[gap["line"] - 1] == "def double(n):"
        assert gap["cure"]["arguments"][0]["range"]["start"]["line"] == gap["line"] - 1
        assert moved["working"] is None, "Without live results, unsaved text is not run unasked."

        buffer.undo()
        assert await checked(ide, project) == judged


@pytest.mark.slow
async def test_every_repository_is_judged_once_and_named_in_the_history(launch, tmp_path):
    first, second, loose = make_shop(tmp_path / "first"), make_shop(tmp_path / "second"), tmp_path / "loose"
    (inner := second / "docs").mkdir()
    loose.mkdir()
    (second / "shop.py").write_text(BUGGY)
    async with launch(first, second, inner, loose, extensions=("review",)) as ide:
        followed = await ide.request(
            "assay/followCheck", {"uris": [folder.as_uri() for folder in ide.folders]}
        )

        assert followed["uris"] == [first.as_uri(), second.as_uri()]
        assert [(await checked(ide, one))["report"]["verdict"] for one in (first, second)] == [
            "clean",
            "failed",
        ]
        runs = (await ide.request("assay/history", {}))["runs"]
        assert {run["workspace"]: run["verdict"] for run in runs} == {"first": "clean", "second": "failed"}

        await ide.request("assay/followCheck", {"uris": [loose.as_uri()]})
        assert "not in a git repository" in (await checked(ide, loose))["error"]


@pytest.mark.slow
async def test_what_ran_in_the_editor_is_free_in_the_terminal_and_the_reverse(launch, project, tmp_path):
    def check_in_a_terminal():
        report = json.loads(
            cli("check", "--json", cwd=project, env={"ASSAY_HOME": str(tmp_path / "home")}).stdout
        )
        return report["verdict"], report["tests"]["ran"]

    make_shop(project)
    async with launch(project, settings={"test_diagnostics": True}, extensions=("status", "marks")) as ide:
        buffer = ide.open("shop.py")
        await at_rest(ide)
        buffer.replace("sum(prices)", "sum(prices, 0)")
        await ide.until(lambda: ide.marks(buffer) == {3: "passed"})
        await ide.save(buffer)
        await at_rest(ide)
        assert check_in_a_terminal() == ("verified", 0)

        ide.close(buffer)
        await at_rest(ide)
        (project / "shop.py").write_text(FIXED.replace("sum(prices)", "sum(list(prices))"))
        assert check_in_a_terminal() == ("verified", 1)
        await ide.request("assay/followCheck", {"uris": [project.as_uri()]})
        await checked(ide, project, lambda state: state["report"])
        first = next(state["report"] for state in ide.received["assay/checked"] if state["report"])
        assert (first["verdict"], first["tests"]["ran"]) == ("verified", 0)
