"""Each tool of the catalogue, as the project has installed it."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from projects import commit

pytestmark = [pytest.mark.services, pytest.mark.pyright]

SHOP = '''
-- src/shop/__init__.py --
-- src/shop/prices.py --
"""Prices."""


def price(count: int) -> int:
    """What so many cost."""
    return count * 2
-- src/shop/old.py --
"""Wrong before any edit."""
import os
from shop.prices import price
TOTAL: str = price(count=1) + None
-- tests/test_prices.py --
from shop.prices import price


def test_price():
    assert price(1) == 2
'''
WRONG_TYPE = ("count * 2", "count * 2.0")
RENAMED = ("count", "items")
ROWS = {
    "mypy": (
        "-- mypy.ini --\n[mypy]\nstrict = true\npretty = true\n",
        WRONG_TYPE,
        "prices.py:6: return-value",
    ),
    "mypy on its files": ("-- setup.cfg --\n[mypy]\nfiles = src\n", RENAMED, "old.py:4: call-arg"),
    "flake8": ("-- .flake8 --\n[flake8]\nstatistics = True\n", (" * 2", "  * 2"), "prices.py:6: E221"),
    "pylint": ("-- .pylintrc --\n[MAIN]\n", RENAMED, "old.py:4: unexpected-keyword-arg"),
    "black": ("-- pyproject.toml --\n[tool.black]\n", (" * 2", "*2"), "prices.py:6: unformatted"),
    "ty": ("-- ty.toml --\n", RENAMED, "old.py:4: unknown-argument"),
    "pyrefly": ("-- pyrefly.toml --\n", WRONG_TYPE, "prices.py:6: bad-return"),
    "basedpyright": (
        "-- pyproject.toml --\n[tool.basedpyright]\n",
        ("count * 2", "2"),
        "reportUnusedParameter",
    ),
    "ruff": (
        "-- ruff.toml --\nrequired-version = '==0.6.9'\n",
        ("return count", "n = 1\n    return count"),
        "F841",
    ),
}


@pytest.fixture(scope="module")
def python(environment, tmp_path_factory):
    tools = ("mypy", "flake8", "pylint", "black", "ty", "pyrefly", "basedpyright", "ruff==0.6.9")
    return environment(tmp_path_factory.mktemp("tools") / "environment", "pytest", *tools)


@pytest.mark.parametrize("name", ROWS)
async def test_only_a_new_finding_of_the_projects_own_tool_rejects(workspace, python, name):
    configuration, wrong, finding = ROWS[name]
    workspace.write(SHOP + configuration).flags["python"] = str(python)
    right = await workspace.verify("src/shop/prices.py", "count * 2", "2 * count")
    assert right.verdict == "verified", right.message
    report = await workspace.verify("src/shop/prices.py", *wrong)
    assert report.verdict == "failed" and f"New {name.split()[0]} finding" in report.message
    assert finding in " ".join(one.message for one in report.findings)


async def test_mypys_cache_outlives_the_process_and_hides_no_edit(workspace, python):
    workspace.write(SHOP + ROWS["mypy"][0]).flags["python"] = str(python)
    file = workspace.root / "src/shop/prices.py"

    async def findings():
        session = workspace.open()
        checkers = (await session.checks()).checkers
        found = await checkers.diagnose("types", session.snapshot, ["src/shop/prices.py"])
        await workspace.engine.aclose()
        return [one.rule for one in found]

    assert await findings() == []
    assert list(Path(os.environ["ASSAY_HOME"]).glob("cache/mypy-1/*/files/*"))
    # Mypy itself would take a file of the same size and time to be the same.
    status = file.stat()
    file.write_text(file.read_text().replace("count * 2", "count / 2"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert await findings() == ["return-value"]


async def test_mypys_cache_is_not_kept_with_a_secret_in_it(workspace, python):
    private = "-- .gitignore --\nlocal.py\n-- src/shop/local.py --\nfrom typing import Final\n\n"
    workspace.write(SHOP + ROWS["mypy"][0] + private + 'DB_PASSWORD: Final = "hunter2-correct-horse"\n')
    commit(workspace.root)
    session = workspace.open(python=str(python))
    await (await session.checks()).checkers.diagnose("types", session.snapshot, ["src/shop/prices.py"])
    assert not list(Path(os.environ["ASSAY_HOME"]).glob("cache/mypy-1/*"))


async def test_mypy_sees_a_change_to_what_the_projects_own_plugin_reads(workspace, python):
    workspace.write("""
        -- mypy.ini --
        [mypy]
        plugins = typed.py
        -- typed.py --
        from mypy.plugin import Plugin


        class Typed(Plugin):
            def get_function_hook(self, name):
                if name == "conf.get":
                    return lambda context: context.api.named_generic_type(open("type.txt").read().strip(), [])


        def plugin(version):
            return Typed
        -- type.txt --
        builtins.int
        -- conf.py --
        def get() -> object: ...


        LIMIT = get()
        -- app.py --
        import conf

        TOTAL = 1 + conf.LIMIT
    """)

    async def findings():
        session = workspace.open(python=str(python))
        found = await (await session.checks()).checkers.diagnose("types", session.snapshot, ["app.py"])
        return [one.rule for one in found]

    assert await findings() == []
    (workspace.root / "type.txt").write_text("builtins.str\n")
    assert await findings() == ["operator"]


async def test_a_tool_that_only_pre_commit_has_installed(workspace, python, tmp_path, monkeypatch):
    hook = "repos:\n- {repo: there, rev: v1, hooks: [{id: flake8, args: [--max-line-length=35]}]}\n"
    workspace.write(f"{SHOP}-- .pre-commit-config.yaml --\n{hook}")
    (tmp_path / "py_env-python3").symlink_to(python.parent.parent)
    with closing(sqlite3.connect(tmp_path / "db.db")) as store, store:
        store.execute("CREATE TABLE repos (repo, ref, path)")
        store.execute("INSERT INTO repos VALUES ('there', 'v1', ?)", [str(tmp_path)])
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path))
    report = await workspace.verify("src/shop/prices.py", "count * 2", "count + count + 0 * count * count")
    assert "E501" in report.message
