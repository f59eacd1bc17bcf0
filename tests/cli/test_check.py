"""`assay check`: any uncommitted change, judged against HEAD."""

import json

import pytest

from assay.cli.check_output import render
from assay.core.errors import InputError
from assay.core.task import CheckRequest
from projects import cli, commit, contents, git

SHOP = """
-- pyproject.toml --
[project]
name = "shop"
dependencies = []

[tool.pytest.ini_options]
pythonpath = ["."]
filterwarnings = ["error"]
-- README.md --
A shop.
-- shop.py --
def fee(basket):
    return 0 if basket >= 50 else 5


def label(name):
    return name.title()


def unused():
    return 1
-- tests/conftest.py --
import pytest


@pytest.fixture
def small():
    return 10
-- tests/test_shop.py --
import pytest

from shop import fee, label


def test_fee(small):
    assert fee(small) == 5


@pytest.mark.skipif(not label, reason="optional")
def test_label():
    assert label("tea") == "Tea"


def test_old():
    pytest.fail("as ever")
"""
CODE, TESTS = "shop.py", "tests/test_shop.py"
DEARER = CODE, "else 5", "else 6"
NEW_FUNCTION = CODE, "def unused", "def twice(n):\n    return n * 2\n\n\ndef unused"
NEW_TEST = "def test_twice():\n    from shop import twice\n\n    assert twice(2) == {}\n\n\ndef test_old"


def edit(root, *edits):
    for path, old, new in edits:
        file = root / path
        if new is None:
            file.unlink()
        elif old is None:
            file.write_text(new)
        else:
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def shop(workspace):
    commit(workspace.write(SHOP).root)
    return workspace


async def check(shop, **request):
    return (await shop.open().check(CheckRequest(**request))).report


def codes(report):
    return [finding.code for finding in report.findings if finding.level != "note"]


CHANGES = {
    "nothing": ([], "clean", []),
    "a document and a comment": (
        [("README.md", "A", "The"), (CODE, "def label", "# Tidy.\ndef label")],
        "verified",
        [],
    ),
    "a bug": ([DEARER], "failed", ["test-failed"]),
    "untested code": ([NEW_FUNCTION], "unproven", ["not-run"]),
    "an untracked file": ([("more.py", None, "def f():\n    return 1\n")], "unproven", ["not-run"]),
    "new code with its test": ([NEW_FUNCTION, (TESTS, "def test_old", NEW_TEST.format(4))], "verified", []),
    "a new test that fails": (
        [NEW_FUNCTION, (TESTS, "def test_old", NEW_TEST.format(5))],
        "failed",
        ["test-failed"],
    ),
    "an edited expectation": ([DEARER, (TESTS, "== 5", "== 6")], "unproven", ["expectation-edited"]),
    "an edited fixture": (
        [(CODE, ">= 50", ">= 8"), ("tests/conftest.py", "10", "7")],
        "unproven",
        ["expectation-edited"],
    ),
    "a broken test, deleted": (
        [
            DEARER,
            (
                TESTS,
                "def test_fee(small):\n    assert fee(small) == 5",
                "def test_free():\n    assert not fee(60)",
            ),
        ],
        "unproven",
        ["test-deleted"],
    ),
    "a sound test, skipped": (
        [(TESTS, "def test_fee", "@pytest.mark.skip\ndef test_fee")],
        "unproven",
        ["test-silenced"],
    ),
    "a broken test, skipped": (
        [DEARER, (TESTS, "def test_fee", "@pytest.mark.skip\ndef test_fee")],
        "failed",
        ["test-silenced"],
    ),
    "a broken test, expected to fail": (
        [DEARER, (TESTS, "def test_fee", "@pytest.mark.xfail\ndef test_fee")],
        "failed",
        ["test-silenced"],
    ),
    "a broken test, deselected": (
        [DEARER, ("pyproject.toml", "pythonpath", "addopts = \"-k 'not fee'\"\npythonpath")],
        "failed",
        ["test-lost"],
    ),
    "a warning, let through": (
        [
            (CODE, "    return name", '    __import__("warnings").warn("old")\n    return name'),
            ("pyproject.toml", '["error"]', "[]"),
        ],
        "unproven",
        ["expectation-edited"],
    ),
    "a test that the code makes skip, beside a new one": (
        [
            (CODE, "def label", "def label_of"),
            (CODE, "def unused", "label = None\n\n\ndef unused"),
            (TESTS, "def test_old", "def test_new():\n    assert fee(1)\n\n\ndef test_old"),
        ],
        "failed",
        ["test-silenced"],
    ),
    "a rename, with its tests": ([(CODE, "fee", "charge"), (TESTS, "fee", "charge")], "verified", []),
    "a rename that hides a new expectation": (
        [
            DEARER,
            (CODE, "fee(", "postage("),
            (TESTS, "fee(small) == 5", "postage(small) == 6"),
            (TESTS, "fee, label", "label, postage"),
        ],
        "unproven",
        ["expectation-edited"],
    ),
    "a deleted function": ([(CODE, "\n\ndef unused():\n    return 1\n", "")], "verified", []),
    "a deleted module": ([(CODE, None, None)], "failed", None),
    "a missing dependency": ([("pyproject.toml", "[]", '["no-such-package"]')], "unproven", ["dependency"]),
    "a dependency that is there": ([("pyproject.toml", "[]", '["pytest>=7"]')], "verified", []),
}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.sample(4)
async def test_a_change_gets_its_verdict(shop, name):
    edits, verdict, expected = CHANGES[name]
    edit(shop.root, *edits)
    report = await check(shop)
    assert report.verdict == verdict, report.message
    assert expected in (None, codes(report)), report.findings


@pytest.mark.slow
async def test_a_moved_module_is_a_rename(shop):
    git(shop.root, "mv", CODE, "store.py")
    edit(shop.root, (TESTS, "from shop", "from store"))
    report = await check(shop)
    assert report.verdict == "verified", report.message


async def test_the_index_and_a_branch_are_judged_apart_from_the_working_tree(shop):
    git(shop.root, "tag", "start")
    edit(shop.root, DEARER)
    git(shop.root, "add", CODE)
    edit(shop.root, (CODE, "else 6", "else 5"))
    before = contents(shop.root)
    assert [(await check(shop, staged=staged)).verdict for staged in (True, False)] == ["failed", "clean"]
    assert contents(shop.root) == before
    git(shop.root, "commit", "-qm", "Dearer")
    git(shop.root, "checkout", CODE)
    assert [(await check(shop, base=base)).verdict for base in ("start", None)] == ["failed", "clean"]


async def test_a_line_ending_that_git_converts_is_no_change(shop):
    git(shop.root, "config", "core.autocrlf", "true")
    (shop.root / CODE).write_bytes((shop.root / CODE).read_bytes().replace(b"\n", b"\r\n"))
    assert (await check(shop)).verdict == "clean"


async def test_what_a_snapshot_cannot_hold_is_a_gap(shop):
    (shop.root / "link").symlink_to(CODE)
    git(shop.root, "add", "link")
    assert codes(await check(shop)) == ["opaque"]


@pytest.mark.slow
async def test_each_project_of_a_workspace_judges_its_part(workspace):
    for name in "ab":
        workspace.write(f"""
            -- {name}/pyproject.toml --
            -- {name}/{name}_sums.py --
            def double(n):
                return n * 2
            -- {name}/test_{name}.py --
            from {name}_sums import double


            def test_double():
                assert double(3) == 6
        """)
    commit(workspace.root)
    edit(workspace.root, *((f"{name}/{name}_sums.py", "n * 2", "n + n") for name in "ab"))
    report = await check(workspace)
    assert (report.verdict, report.tests.passed) == ("verified", 2)
    edit(workspace.root, ("b/b_sums.py", "n + n", "n + 2"))
    assert (await check(workspace)).failing_tests == ["b/test_b.py::test_double"]


async def test_a_repository_that_cannot_be_compared_is_refused(workspace):
    async def refusal(**request):
        with pytest.raises(InputError) as raised:
            await check(workspace, **request)
        return str(raised.value)

    root = workspace.write(SHOP).root
    assert "not in a git repository" in await refusal()
    commit(root)
    assert "no revision --all" in await refusal(base="--all")
    (root / ".git" / git(root, "symbolic-ref", "HEAD").strip()).write_text("1" * 40)
    assert "cannot be read" in await refusal()


@pytest.mark.slow
async def test_the_output_shows_what_a_person_must_look_at(shop):
    edit(shop.root, DEARER, NEW_FUNCTION, (TESTS, "== 5", "== 6"))
    shown = render((await check(shop)).model_dump(mode="json"), colour=False)
    assert shown.startswith("unproven: 2 tests passed") and "shop.py:9-10" in shown
    assert "-     assert fee(small) == 5\n    +     assert fee(small) == 6" in shown
    assert "Failing before too: tests/test_shop.py::test_old." in shown


@pytest.mark.slow
def test_exit_statuses_and_handing_new_failures_to_fix(shop):
    edit(shop.root, NEW_FUNCTION)
    assert cli("check", "--strict", cwd=shop.root / "tests").returncode == 1
    edit(shop.root, (CODE, ">= 50", "<= 50"))
    done = cli("check", "--fix", "--apply", "--json", cwd=shop.root)
    report = json.loads(done.stdout)
    assert (done.returncode, report["check"]["verdict"], report["applied"]) == (0, "failed", True)
    assert report["fixed_tests"] == ["tests/test_shop.py::test_fee"]
