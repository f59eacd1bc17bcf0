"""Projects that are laid out, configured or broken in the ways that real ones are."""

import subprocess
import sys
import sysconfig

import pytest

from assay.core.errors import InputError
from assay.workspace.interpreter import find_interpreter, named_interpreter
from assay.workspace.project import find_project
from mock_model import MockModel
from projects import commit, write
from runs import Runs, not_passed

SHOP = '''
    -- shop.py --
    def price():
        """
        >>> price()
        3
        """
        return 3
    '''
DEARER = {"shop.py": 'def price():\n    """\n    >>> price()\n    3\n    """\n    return 4\n'}
TEST = """
    -- test_shop.py --
    from shop import price

    def test_price():
        assert price() == 3
    """


def bare_environment(folder, with_pytest=False):
    """Returns its folder of packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = next(folder.glob("lib/*/site-packages"))
    if with_pytest:
        (packages / "runner.pth").write_text(sysconfig.get_path("purelib"))
    return packages


async def test_each_package_of_a_monorepo_uses_its_own_environment_and_configuration(tmp_path):
    root = tmp_path / "repository"
    bare_environment(root / ".venv")
    for name in ("api", "billing"):
        packages = bare_environment(root / name / ".venv", with_pytest=True)
        (packages / "dependency.py").write_text(f"OWNER = {name!r}")
        write(
            root / name,
            f"""
            -- pyproject.toml --
            [tool.pytest.ini_options]
            python_functions = "{name}_*"
            -- tests/conftest.py --
            import pytest

            @pytest.fixture
            def owner():
                return {name!r}
            -- tests/test_it.py --
            import dependency

            def {name}_check(owner):
                assert owner == dependency.OWNER == {name!r}
            """,
        )
    commit(write(root, "-- pyproject.toml --\n-- .gitignore --\n.venv\n"))
    for name in ("api", "billing"):
        runs = Runs(root / name / "tests", tmp_path / "cache")
        results = await runs.run()
        await runs.aclose()
        assert [(t.id, t.status) for t in results.values()] == [
            (f"{name}/tests/test_it.py::{name}_check", "passed")
        ]


async def test_unittest_and_doctests_run_with_no_pytest(project):
    bare_environment(project.root / ".venv")
    write(
        project.root,
        SHOP
        + """-- tests/test_shop.py --
    import unittest
    from shop import price

    class Prices(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.share = 1 / (4 - price())

        def test_first(self):
            self.assertEqual(self.share, 1)

        def test_second(self):
            pass

    class Waiting(unittest.IsolatedAsyncioTestCase):
        async def test_async(self):
            self.assertEqual(price(), 3)
    """,
    )
    results = await project.run(examples=["shop.py"])
    assert not_passed(results) == {} and len(results) == 4
    assert not_passed(await project.run(DEARER, examples=["shop.py"])) == {
        "test_first": ("failed", "ZeroDivisionError: division by zero"),
        "test_second": ("failed", "ZeroDivisionError: division by zero"),
        "test_async": ("failed", "AssertionError: 4 != 3"),
        "shop.price": ("failed", "price() should give 3, but gave 4"),
    }


@pytest.mark.parametrize(
    "options",
    [
        "addopts = -n 2 --cov=shop --cov-fail-under=100 --cov-report=xml",
        "filterwarnings = error\naddopts = -p no:asyncio --strict-config -x --doctest-modules",
        "addopts = -p no:cacheprovider --strict-config --import-mode=importlib",
    ],
)
@pytest.mark.sample(1)
async def test_the_projects_own_options_do_not_stop_the_tests(project, options):
    write(project.root, SHOP + TEST)
    (project.root / "pytest.ini").write_text(f"[pytest]\n{options}\n")
    project.python = sys.executable if "--cov" in options else None
    results = await project.run(watch=["shop.py"], examples=["shop.py"])
    assert not_passed(results) == {}
    assert [test.executed for test in results.values()] == [{"shop.py": {6}}] * 2
    assert project.last.session.failure == ""
    assert (await project.run(DEARER))["test_price"].message.startswith("assert 4 == 3")


async def test_a_broken_environment_is_told_from_a_mistake_in_the_code(project):
    packages = bare_environment(project.root / ".venv", with_pytest=True)
    (packages / "damaged.py").write_text("raise ImportError('undefined symbol')")
    write(
        project.root,
        """
        -- test_absent.py --
        import nobody_installed_this
        -- test_damaged.py --
        import damaged
        -- test_misspelt.py --
        import json.decodr
        """,
    )
    assert not_passed(await project.run()) == {
        "test_absent.py": (
            "blocked",
            "the module nobody_installed_this is not installed in the project's interpreter",
        ),
        "test_damaged.py": (
            "blocked",
            "the installed package damaged cannot be imported (ImportError: undefined symbol)",
        ),
        "test_misspelt.py": ("failed", "ModuleNotFoundError: No module named 'json.decodr'"),
    }
    (project.root / "pytest.ini").write_text("[pytest]\naddopts = --option-of-a-plugin\n")
    [(status, message)] = not_passed(await project.run()).values()
    assert status == "blocked" and "--option-of-a-plugin" in message


@pytest.mark.slow
@pytest.mark.pyright
async def test_the_agent_is_not_sent_to_fix_a_missing_dependency(workspace, monkeypatch):
    workspace.write(
        "-- shop.py --\nimport nobody_installed_this\n\n\ndef price():\n    return nobody_installed_this.x\n"
    )
    workspace.write(TEST)
    with MockModel(["no"]) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        for target in (None, "shop.py", "shop.py::price"):
            with pytest.raises(InputError, match="nobody_installed_this.* (is not installed|Install it)"):
                await workspace.run("fix", target)
    assert model.prompts == []


async def test_an_environment_whose_python_is_gone_is_named(project):
    write(project.root, "-- .venv/pyvenv.cfg --\n-- .venv/bin/activate --\n")
    (project.root / ".venv/bin/python").symlink_to(project.root / "uninstalled")
    with pytest.raises(InputError, match=r"\(the project's .venv\) does not start.*Repair that environment"):
        await find_interpreter(find_project(project.root), None)


def test_the_conda_environment_that_the_project_names_beats_the_active_one(project, tmp_path, monkeypatch):
    home = write(
        tmp_path / "home", "-- base/conda-meta/history --\n-- base/envs/shop/conda-meta/history --\n"
    )
    write(home, f"-- .conda/environments.txt --\n{home}/base\n{home}/base/envs/shop\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("CONDA_PREFIX", str(home / "base"))
    assert named_interpreter(find_project(project.root), None)[0] == home / "base/bin/python"
    write(project.root, "-- environment.yml --\nname: shop\n")
    assert named_interpreter(find_project(project.root), None)[0] == home / "base/envs/shop/bin/python"
