"""Suites as real projects have them: what judges a session as a whole, and tests that are awkward to run."""

import os
import sys
import sysconfig
import venv

import pytest

from assay.workspace import files
from assay.workspace.interpreter import find_interpreter
from assay.workspace.project import find_project
from projects import commit, write
from runs import not_passed

SHOP = """
    -- shop.py --
    OPEN = []


    def fee(weight):
        return 3 + weight
    -- test_shop.py --
    from shop import fee


    def test_fee():
        assert fee(1) == 4


    def test_old_failure():
        assert fee(1) == 0
    """


def fee(*lines):
    return {"shop.py": "OPEN = []\n\n\ndef fee(weight):\n" + "".join(f"    {line}\n" for line in lines)}


UNCOVERED = fee("if weight < 0:", "    return 0", "return 3 + weight")


@pytest.mark.parametrize(
    ("setup", "edit", "words", "judged"),
    [
        (
            "-- pytest.ini --\n[pytest]\naddopts = -n 2 --cov=shop\n-- .coveragerc --\n[report]\nfail_under = 100\n",
            UNCOVERED,
            "total of 80 is less than fail-under=100",
            True,
        ),
        (
            "-- Makefile --\ntest:\n\tcoverage run --source shop -m pytest\n\tcoverage report --fail-under 100\n",
            UNCOVERED,
            "total of 80.00 is less than fail-under=100",
            True,
        ),
        (
            """
            -- conftest.py --
            import pytest, shop

            def pytest_sessionfinish():
                if shop.OPEN:
                    pytest.exit(f"left open: {shop.OPEN}", 1)
            """,
            fee("OPEN.append(weight)", "return 3 + weight"),
            "left open: [1, 1]",
            True,
        ),
        (
            "-- pytest.ini --\n[pytest]\nfilterwarnings = error\n",
            fee("(cycle := [open(__file__)]).append(cycle)", "return 3 + weight"),
            "ResourceWarning: unclosed file",
            False,
        ),
    ],
    ids=["pytest-cov", "coverage run", "sessionfinish", "warning at exit"],
)
@pytest.mark.sample(2)
async def test_the_end_of_the_session_is_reported_apart_from_its_tests(project, setup, edit, words, judged):
    write(write(project.root, SHOP), setup)
    project.python = sys.executable if "cov" in setup else None
    results = await project.run(watch=["shop.py"])
    assert results["test_fee"].executed == {"shop.py": {5}}
    assert (project.last.session.failure, bool(project.last.judges)) == ("", judged)
    await project.run(edit)
    assert words in project.last.session.failure and "test_old_failure" not in project.last.session.failure
    await project.run(edit, only="test_fee", looks="often")
    assert (project.last.session is None) == judged


async def test_tests_run_under_the_projects_capture_and_variables(project, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--strict-markers")
    write(
        project.root,
        """
        -- tox.ini --
        [testenv]
        setenv =
            PYTHONPATH = {toxinidir}/lib
            REGION = north
        commands = pytest --option-of-a-plugin 3 -W error
        -- lib/shop.py --
        -- test_shop.py --
        import os, warnings, pytest, shop

        def test_all(pytestconfig):
            assert os.environ["REGION"] == "north" and pytestconfig.getini("strict_markers")
            with pytest.raises(OSError, match="output is captured"):
                input()
            with pytest.raises(UserWarning):
                warnings.warn("an error")
        """,
    )
    assert not_passed(await project.run()) == {}


async def test_load_tests_and_skipped_subtests_count_as_unittest_counts_them(project):
    write(
        project.root,
        """
        -- tests/__init__.py --
        -- tests/test_cases.py --
        import unittest

        class Case(unittest.TestCase):
            number = 0

            def test_it(self):
                for part in (0, 1):
                    with self.subTest(part=part):
                        if part == self.number:
                            self.skipTest("not this one")
                        self.assertLess(self.number, 2)

        def load_tests(loader, tests, pattern):
            cases = [Case("test_it") for _ in range(3)]
            for number, case in enumerate(cases):
                case.number = number
            return unittest.TestSuite(cases)
        """,
    )
    fared = {name: (test.status, test.skipped_subtests) for name, test in (await project.run()).items()}
    assert fared == {"test_it": ("passed", 1), "test_it[2]": ("passed", 1), "test_it[3]": ("failed", 0)}
    under_pytest = await project.run({"pytest.ini": ""})
    assert [(test.status, test.skipped_subtests) for test in under_pytest.values()] == [("passed", 1)]


async def test_ids_with_random_values_or_times_last_and_others_follow_the_edit(project):
    write(
        project.root,
        """
        -- shop.py --
        SIZE, DAY = 1, "2041-03-01"
        -- test_shop.py --
        import os, pytest, shop

        @pytest.mark.parametrize("value", [os.urandom(4).hex(), os.urandom(4).hex()])
        def test_random(value):
            assert shop.SIZE == 1

        @pytest.mark.parametrize("value", [shop.DAY])
        def test_time(value): ...

        @pytest.mark.parametrize("value", [shop.SIZE])
        def test_size(value): ...
        """,
    )
    before, after = await project.run(), await project.run({"shop.py": 'SIZE, DAY = 2, "2041-03-02"\n'})
    assert before.keys() ^ after.keys() == {"test_size[1]", "test_size[2]"}
    assert list(not_passed(after)) == [name for name in before if "random" in name]


async def test_lines_that_run_in_a_pool_are_seen(project):
    write(
        write(project.root, SHOP),
        """
        -- test_shop.py --
        from multiprocessing import Pool
        from shop import fee

        def test_pool():
            with Pool(1) as pool:
                pool.map(fee, [1])
        """,
    )
    assert (await project.run(watch=["shop.py"]))["test_pool"].executed == {"shop.py": {5}}


async def test_links_saved_examples_and_ignored_data_are_as_in_the_workspace(project, monkeypatch):
    monkeypatch.setattr(files, "_BULKY_FILES", 3)
    monkeypatch.setattr(files, "_MOST_BORROWED", 3)
    write(
        project.root,
        """
        -- .gitignore --
        data/*
        !.gitkeep
        -- data/.gitkeep --
        -- .hypothesis/examples/key/value --
        -- cases/v1 --
        -- test_data.py --
        import os

        def test_all():
            assert [os.readlink(f"cases/{name}") for name in ("lost", "latest")] == ["../../nowhere", "stable"]
            assert os.path.isfile("cases/latest") and len(os.listdir("data")) == 6
            os.remove(".hypothesis/examples/key/value")
        """,
    )
    for name, target in {"lost": "../../nowhere", "stable": "v1", "latest": "stable"}.items():
        (project.root / "cases" / name).symlink_to(target)
    for number in range(5):
        (project.root / "data" / str(number)).touch()
    commit(project.root)
    assert not_passed(await project.run()) == not_passed(await project.run()) == {}
    assert [path for path in project.snapshot().paths() if path.startswith("data")] == ["data/.gitkeep"]
    assert not (project.runner.sandbox.mirror.copy / "data/0").is_file() or not project.runner.isolated


async def test_the_python_that_has_the_dependencies_is_used_though_it_lacks_pytest(
    project, tmp_path, monkeypatch
):
    venv.create(tmp_path / "python", symlinks=True)
    monkeypatch.setenv("PATH", f"{tmp_path / 'python/bin'}{os.pathsep}{os.environ['PATH']}")
    write(project.root, "-- test_it.py --\nimport dependency\n\ndef test_it(tmp_path): ...\n")
    assert "Assay's own" in (await find_interpreter(find_project(project.root), None)).origin
    write(tmp_path, f"-- {sysconfig.get_path('purelib', 'venv', {'base': 'python'})}/dependency.py --\n")
    assert not_passed(await project.run()) == {}


async def test_coverage_that_the_command_switches_off_is_no_failure_of_the_session(workspace):
    commit(write(workspace.write(SHOP).root, "-- pytest.ini --\n[pytest]\naddopts = --cov=shop --no-cov\n"))
    workspace.flags["python"] = sys.executable
    report = await workspace.verify("shop.py", "3 + weight", "weight + 3")
    assert (report.verdict, report.notes) == ("verified", []), report.message
