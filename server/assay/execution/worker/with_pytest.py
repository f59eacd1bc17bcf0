"""Collecting and running tests with the project's own pytest, under its own configuration."""

# It must work with pytest 7 and later, through parts that carry no public types.
from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Generator
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from . import django_setup, doctests
from .failures import describe, relative
from .plans import Suite

_NEUTRAL: dict[str, Any] = {
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "maxfail": 0,
    "usepdb": False,
    "looponfail": False,
    "lf": False,
    "stepwise": False,
    "testmon": False,
    "no_cov": True,
    "cov_source": [],
    "reuse_db": False,
}
_SLOW_TO_IMPORT = ("anyio._backends._asyncio", "execnet")
"""What common plugins load at every start of pytest."""
_preloaded: set[str] = set()


def _leave_alone(*_: object, **__: object) -> None:
    pass


def preload() -> None:
    config: Any = import_module("_pytest.config")
    for plugin in config.default_plugins:
        import_module(f"_pytest.{plugin}")
    # Installed plugins are read-only here, so pytest would rewrite their asserts anew at every collection.
    config.Config._mark_plugins_for_rewrite = _leave_alone
    if find_spec("anyio") or find_spec("pytest_asyncio"):
        import_module("asyncio")
    before = set(sys.modules)
    for module in _SLOW_TO_IMPORT:
        with suppress(Exception):  # If it matters, pytest will meet the same error.
            import_module(module)
    _preloaded.update(name for name in sys.modules.keys() - before if "." not in name)


def _is_the_projects(package: str, root: str) -> bool:
    """Whether the project holds it, or has one of the same name that would go first."""
    file, found = getattr(sys.modules[package], "__file__", None), PathFinder.find_spec(package)
    return file is not None and (not found or found.origin != file or relative(file, root) is not None)


def _unload_if_stale(root: str) -> None:
    """What was preloaded must never stand in for a candidate."""
    if any(_is_the_projects(package, root) for package in _preloaded):
        for name in [name for name in sys.modules if name.partition(".")[0] in _preloaded]:
            del sys.modules[name]


class _Plugin:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._items: dict[str, Any] = {}
        self._session: Any = None
        self._reports: list[Any] = []
        self._errors: list[BaseException] = []
        self._guests: set[str] = set()
        """Files loaded for their examples only, which the project itself would not collect."""
        self.failure: dict[str, Any] | None = None

    def _path(self, file: Path) -> str:
        return relative(str(file), self._suite.root) or str(file)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        early_config.known_args_namespace.no_cov = True
        early_config.known_args_namespace.cov_source = []
        outcome = yield
        if outcome.excinfo:
            self.failure = describe(outcome.excinfo[1], self._suite.root)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        """Switch off what would run tests elsewhere, leave some out, or take over the tracer."""
        for name, value in _NEUTRAL.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        config = session.config
        if config.getini("python_files") == ["test_*.py", "*_test.py"]:
            config.addinivalue_line("python_files", "tests.py")  # Where unittest and Django look too.
            config.addinivalue_line("python_files", "test.py")
        # Given a folder and a file within it, pytest 8 takes the folder for a duplicate, and drops its tests.
        config.option.keepduplicates |= pytest.__version__.startswith("8.")
        config.args.extend(os.path.join(self._suite.root, path) for path in self._suite.extra)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        files = self._suite.files
        if files is None or collection_path.suffix != ".py" or collection_path.name == "__init__.py":
            return None
        return True if self._path(collection_path) not in files else None

    def pytest_collect_file(self, file_path: Path, parent: Any) -> Any:
        path = self._path(file_path)
        if path not in self._suite.extra or getattr(parent.config.option, "doctestmodules", False):
            return None
        self._guests.add(path)
        doctests: Any = import_module("_pytest.doctest")
        return doctests.DoctestModule.from_parent(parent, path=file_path)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        path = self._path(collector.path)
        if report.failed and path not in self._guests:
            call = getattr(report, "call", None)
            failure = (
                describe(call.excinfo.value, self._suite.root) if call else {"message": report.longreprtext}
            )
            problem = {"id": path, "status": "failed", **failure}
            self._suite.problems.append(self._suite.ledger.explain(problem, importing=True))
        elif report.skipped and path not in self._guests:
            skip: dict[str, Any] = {"id": path, "status": "skipped", "message": report.longreprtext}
            if (skip := self._suite.ledger.explain(skip, importing=True))["asked_on_import"]:
                self._suite.problems.append(skip)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        for item in session.items:
            path = self._path(item.path)
            if hasattr(item, "dtest") and path in self._guests:
                if not doctests.claims_something(item.dtest):
                    continue
                item.runner._checker = doctests.KindChecker()
            self._items.setdefault(f"{path}::{item.nodeid.partition('::')[2] or item.name}", item)
        django_setup.name_test_databases()
        self._session = session
        self._suite.serve(self)
        return True

    def describe(self) -> list[dict[str, Any]]:
        return [self._describe(test, item) for test, item in self._items.items()]

    def _describe(self, test: str, item: Any) -> dict[str, Any]:
        if hasattr(item, "dtest"):
            line, names = (item.dtest.lineno or 0) + 1, doctests.words(item.dtest)
        else:
            code = getattr(getattr(item, "function", None), "__code__", None)
            line = code.co_firstlineno if code and code.co_filename == str(item.path) else 1
            classes = [base.__name__ for base in getattr(getattr(item, "cls", None), "__mro__", ())]
            names = [getattr(item, "originalname", item.name), *classes, *getattr(item, "fixturenames", ())]
        return {"id": test, "line": line, "names": names, "doctest": hasattr(item, "dtest")}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.excinfo and not report.skipped:
            self._errors.append(call.excinfo.value)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    def finish(self) -> None:
        self._session._setupstate.teardown_exact(None)

    def run(self, test: str, following: str | None) -> dict[str, Any]:
        self._suite.ledger.begin()
        return self._suite.ledger.explain(self._run(test, following))

    def _run(self, test: str, following: str | None) -> dict[str, Any]:
        self._reports, self._errors = [], []
        item = self._items[test]
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=self._items.get(following or ""))
        if failed := [report for report in self._reports if report.failed]:
            if self._errors:
                return {"status": "failed", **describe(self._errors[0], self._suite.root)}
            return {"status": "failed", "message": failed[0].longreprtext[-2000:]}
        if skipped := [report for report in self._reports if report.skipped]:
            reason: Any = skipped[0].longrepr
            return {
                "status": "skipped",
                "message": reason[2] if type(reason) is tuple else "expected to fail",
            }
        if any(report.when == "call" and report.passed for report in self._reports):
            return {"status": "passed"}
        return {"status": "skipped", "message": "its body was not run"}


class _Tail:
    """Keeps the end of what is written to a stream, which is where pytest says why it would not start."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.text = ""

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        self.text = (self.text + text)[-2000:]
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def collect(suite: Suite) -> None:
    _unload_if_stale(suite.root)
    plugin = _Plugin(suite)
    cache = os.path.join(tempfile.gettempdir(), ".pytest_cache")
    # Output goes to the null device, so there is nothing to capture and a flood costs nothing.
    arguments = ["--capture=no", "--tb=native", "--color=no", "--no-header", "-o", f"cache_dir={cache}"]
    tail = sys.stderr = _Tail(sys.stderr)
    sys.argv = ["pytest"]
    status = pytest.main(arguments, plugins=[plugin])
    said = [line.strip() for line in tail.text.splitlines() if "error" in line.lower()]
    message = said[-1] if said else f"pytest ended with status {status}"
    lacks_plugin = "unrecognized arguments" in message or "required plugins" in message
    suite.give_up(plugin.failure or {"message": message, "lacks_plugin": lacks_plugin})
