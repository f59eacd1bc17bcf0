"""Collecting and running tests with the project's own pytest, under its own configuration."""

# It must work with pytest 7 and later, through parts that carry no public types.
from __future__ import annotations

import os
import sys
import tempfile
import zlib
from collections.abc import Generator
from contextlib import ExitStack
from functools import partial
from glob import glob
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

from . import django_setup, doctests, processes, pytest_session, thresholds
from .failures import describe, shortened
from .ownership import is_installed
from .plans import ANY_TEST, WorkerSuite
from .stray_warnings import StrayWarnings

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
    "reuse_db": False,
    "xmlpath": None,
}


def _leave_alone(*_: object, **__: object) -> None:
    pass


def _is_subtest(report: Any) -> bool:
    return hasattr(report, "context")


def _fixture_key(definition: Any) -> str:
    """Its name, and where it is visible."""
    return f"{definition.argname} {getattr(definition, 'baseid', '')}"


def _signature(item: Any) -> str:
    """Changes when a test gets another function, fixture or mark, even if no code that it ran has changed."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    fixtures = [
        (name, [getattr(one.func, "__module__", "") for one in found]) for name, found in definitions.items()
    ]
    marks = [
        (mark.name, [word for word in mark.args[:1] if type(word) is bool]) for mark in item.iter_markers()
    ]
    function = getattr(getattr(item, "function", None), "__qualname__", "")
    return f"{zlib.crc32(repr((function, fixtures, marks)).encode(errors='replace')):x}"


class _BeforeConftests:
    """Its hook runs once capture and coverage have started, and before any conftest is loaded."""

    def __init__(self, suite: WorkerSuite) -> None:
        self._suite = suite
        self.open_before = processes.open_files()

    def pytest_load_initial_conftests(self, early_config: Any) -> None:
        tempfile.tempdir = None
        self._suite.shareable |= processes.open_files() - self.open_before
        pytest_session.limit_capture(early_config)


class _Plugin:
    def __init__(self, suite: WorkerSuite) -> None:
        self._suite = suite
        self.early = _BeforeConftests(suite)
        self.tails = pytest_session.Tail(sys.stdout), pytest_session.Tail(sys.stderr)
        self.coverage: Any = None
        """pytest-cov's plugin, if it is measuring."""
        self._items: dict[str, Any] = {}
        self._session: Any = None
        self._reports: list[Any] = []
        self._errors: list[BaseException] = []
        self._guests: set[str] = set()
        """Files loaded for their examples only, which the project itself would not collect."""
        self._fixtures: dict[str, Any] = {}
        """The definitions of those that the present test has asked for."""
        self._teardowns: dict[Any, ExitStack] = {}
        self.failure: dict[str, Any] | None = None

    def _path(self, file: Path) -> str:
        return self._suite.recorder.paths.of(str(file)) or str(file)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: Any, parser: Any, args: list[str]
    ) -> Generator[None, Any, None]:
        self._choose_coverage(early_config.known_args_namespace)
        self.early.open_before = processes.open_files()
        # On Windows the files of pytest's capture have names, and would be cleaned away from any other folder
        # that a worker may write to.
        if sys.platform == "win32":
            tempfile.tempdir = os.path.join(os.path.dirname(__file__), "__pycache__")
        outcome = yield
        self.coverage = early_config.pluginmanager.get_plugin("_cov")
        if outcome.excinfo:
            self.failure = describe(outcome.excinfo[1], self._suite.root)
        elif self._suite.command["guessed"] and (guessed := self._suite.command["options"]):
            # tox may give its own environment a plugin that this one lacks.
            unknown = set(parser.parse_known_and_unknown_args(args)[1]).intersection(guessed)
            unknown = {word for word in unknown if word.startswith("-")}
            self._suite.absent += sorted(word for word in unknown if not word.startswith("--cov"))
            args[:] = [word for word in args if word not in unknown]
            given = next((word.partition("=")[2] for word in unknown if "fail-under=" in word), None)
            if any(word.startswith("--cov") for word in unknown) and thresholds.is_set(given, None):
                self._suite.absent.append("pytest-cov")

    def _choose_coverage(self, options: Any) -> None:
        if not getattr(options, "cov_source", None):
            return
        if not options.no_cov and thresholds.is_set(options.cov_fail_under, options.cov_config):
            self._suite.judges.append(thresholds.JUDGE)
            if self._suite.files is None:
                thresholds.keep_data_apart()
                pytest_session.set_options(
                    options, numprocesses=0, distload=False, dist="no", cov_append=False
                )
                return
        options.no_cov, options.cov_source = True, []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        """Switch off what would run tests elsewhere, or leave some out."""
        if not self.coverage:
            pytest_session.set_options(config.option, no_cov=True, cov_source=[])
        self._suite.is_parallel |= getattr(config.option, "numprocesses", None) not in (None, 0, 1)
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
        if self._suite.command["guessed"] and self._suite.command["paths"]:
            # A plain `pytest` is the project's command too, if its configuration says what that runs.
            given = [Path(os.path.abspath(path)) for path in config.args]
            usual = (
                path
                for pattern in config.getini("testpaths")
                for path in glob(str(config.rootpath / pattern))
            )
            config.args += [path for path in usual if not any(map(Path(path).is_relative_to, given))]
        # Given a folder and a file within it, pytest 8 takes the folder for a duplicate, and drops its tests.
        config.option.keepduplicates |= pytest.__version__.startswith("8.")
        config.args.extend(os.path.join(self._suite.root, path) for path in self._suite.extra)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self._suite.is_whole or collection_path.name == "__init__.py":
            return None
        if collection_path.suffix != ".py" and collection_path.is_dir():
            return None  # Its conftest.py may have hooks for the whole session.
        path = str(collection_path).removeprefix(self._suite.root + os.sep).replace(os.sep, "/")
        # From pytest 9, a file that is given is dropped from the arguments if its folder is given too.
        if path in self._suite.extra:
            return None
        if self._suite.wants(path) or (
            collection_path.is_symlink() and self._suite.wants(self._path(collection_path))
        ):
            return None
        return True

    def pytest_collect_file(self, file_path: Path, parent: Any) -> Any:
        path = self._path(file_path)
        if path not in self._suite.extra or getattr(parent.config.option, "doctestmodules", False):
            return None
        self._guests.add(path)
        doctests: Any = import_module("_pytest.doctest")
        return doctests.DoctestModule.from_parent(parent, path=file_path)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        path = self._path(collector.path)
        is_file = collector.getparent(pytest.File) is not None and not collector.path.is_dir()
        with self._suite.collecting(path) if is_file else ExitStack():
            report = (yield).get_result()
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
            test = f"{path}::{item.nodeid.partition('::')[2] or item.name}"
            if hasattr(item, "dtest") and path in self._guests:
                if not doctests.claims_something(item.dtest):
                    continue
                item.runner._checker = doctests.KindChecker()
                self._suite.guests.add(test)
            self._add(test, item)
        django_setup.name_test_databases()
        self._session = session
        self._suite.judges += pytest_session.judges(session.config, self._suite.root)
        self._suite.serve(self)
        self._reports, self._errors = [], []
        pytest_session.prepare_to_end(session)
        for tail in self.tails:
            tail.text = ""
        return True

    def _add(self, test: str, item: Any) -> None:
        """Stacked `parametrize` marks can give different cases one id, so those are numbered."""

        def case(one: Any) -> object:
            return getattr(getattr(one, "callspec", None), "indices", None)

        name, number = test, 1
        while name in self._items:
            if case(self._items[name]) == case(item):
                return  # The same test, from two of the command's paths.
            number += 1
            name = f"{test}[#{number}]"
        self._items[name] = item

    def alias(self, name: str, test: str) -> None:
        self._items[name] = self._items[test]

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
        described = {"id": test, "line": line, "names": names, "doctest": hasattr(item, "dtest")}
        return {**described, "signature": _signature(item)}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        # Unlike `fixturenames`, this has the fixtures that were asked for by a call.
        self._fixtures.update(getattr(getattr(item, "_request", None), "_fixture_defs", {}))
        report = (yield).get_result()
        if call.excinfo and not report.skipped:
            self._errors.append(call.excinfo.value)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        with self._suite.fixture(key := _fixture_key(fixturedef)):
            outcome = yield
        if not outcome.excinfo:
            self._suite.leftovers.add_fixture(key, outcome.get_result())
        # The last finalizer to be added is the first to run.
        fixturedef.addfinalizer(partial(self._begin_teardown, fixturedef))

    def _begin_teardown(self, fixturedef: Any) -> None:
        self._suite.leftovers.end_fixture(key := _fixture_key(fixturedef))
        self._teardowns[fixturedef] = stack = ExitStack()
        stack.enter_context(self._suite.fixture(key))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if stack := self._teardowns.pop(fixturedef, None):
            stack.close()

    def _note_origins(self, item: Any) -> None:
        """What a test depends on even if it is skipped, or finds its fixtures already made."""
        recorder = self._suite.recorder
        recorder.add(*(f"asks {name}" for name in getattr(item, "fixturenames", ())))
        for name, definition in self._fixtures.items():
            recorder.add(f"asks {name}")
            if definition.scope != "function":
                recorder.add(f"fixture {_fixture_key(definition)}")
            module = str(getattr(definition.func, "__module__", ""))
            if not module.startswith("_pytest") and is_installed(
                str(getattr(sys.modules.get(module), "__file__", ""))
            ):
                recorder.add("plugin")
        if hasattr(item, "dtest"):
            recorder.add(
                f"examples {self._path(item.path)}", *(f"word {word}" for word in doctests.words(item.dtest))
            )
        recorder.note_definition(getattr(item, "function", None), getattr(item, "cls", None))

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    def finish(self) -> None:
        self._session._setupstate.teardown_exact(None)

    def run(self, test: str, following: str | None) -> dict[str, Any]:
        self._suite.ledger.begin()
        self._fixtures = {}
        result = self._run(test, following)
        self._note_origins(self._items[test])
        result["skipped_subtests"] = sum(report.skipped and _is_subtest(report) for report in self._reports)
        return self._suite.ledger.explain(result)

    def _run(self, test: str, following: str | None) -> dict[str, Any]:
        self._reports, self._errors = [], []
        item = self._items[test]
        after = self._session if following == ANY_TEST else self._items.get(following or "")
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=after)
        if failed := [report for report in self._reports if report.failed]:
            if self._errors:
                return {"status": "failed", **describe(self._errors[0], self._suite.root)}
            return {"status": "failed", "message": shortened(failed[0].longreprtext)}
        skipped = [report for report in self._reports if report.skipped]
        if all(map(_is_subtest, skipped)) and any(r.passed and _is_subtest(r) for r in self._reports):
            return {"status": "passed"}
        if skipped:
            reason: Any = skipped[0].longrepr
            return {
                "status": "skipped",
                "message": reason[2] if type(reason) is tuple else "expected to fail",
            }
        if any(report.when == "call" and report.passed for report in self._reports):
            return {"status": "passed"}
        return {"status": "skipped", "message": "its body was not run"}


def collect(suite: WorkerSuite) -> None:
    config: Any = import_module("_pytest.config")
    # Installed plugins are read-only here, so pytest would rewrite their asserts anew at every collection.
    config.Config._mark_plugins_for_rewrite = _leave_alone
    suite.recorder.compiler.take_over_pytest(import_module("_pytest.assertion.rewrite"))
    plugin, strays = _Plugin(suite), StrayWarnings(suite.root)
    cache = os.path.join(tempfile.gettempdir(), ".pytest_cache")
    arguments = ["--tb=native", "--color=no", "--no-header", "-o", f"cache_dir={cache}"]
    out, errors = sys.stdout, sys.stderr = plugin.tails
    sys.argv = ["pytest", *suite.command["options"], *suite.command["paths"]]
    status = pytest.main([*sys.argv[1:], *arguments], plugins=[plugin, plugin.early, strays])
    if suite.served:
        status = 0 if status == pytest.ExitCode.NO_TESTS_COLLECTED else int(status)
        last_words = [*out.lines(), *errors.lines(), *strays.complaints]
        suite.conclude(status, last_words, getattr(plugin.coverage, "cov_total", None))
    said = [line.strip() for line in errors.text.splitlines() if "error" in line.lower()]
    crash = [line.partition("> ")[2] for line in out.text.splitlines() if line.startswith("INTERNALERROR> ")]
    message = (crash or said or [f"pytest ended with status {status}"])[-1]
    lacks_plugin = "unrecognized arguments" in message or "required plugins" in message
    suite.give_up(plugin.failure or {"message": message, "lacks_plugin": lacks_plugin})
