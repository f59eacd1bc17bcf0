"""Collecting and running tests without pytest: where there is none, or where unittest or manage.py runs them."""

from __future__ import annotations

import doctest
import inspect
import os
import sys
import unittest
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from importlib import import_module
from types import ModuleType
from typing import Any

from . import django_setup, doctests
from .failures import Timeout, describe, relative
from .plans import WorkerSuite

_DATABASES = "databases django"


def _loads_its_own(folder: str) -> bool:
    """Whether a package chooses its tests itself, in which case unittest does not look inside."""
    with suppress(OSError), open(os.path.join(folder, "__init__.py"), "rb") as file:
        return b"def load_tests(" in file.read()
    return False


def _test_files(suite: WorkerSuite) -> Iterator[str]:
    for start in map(os.path.abspath, suite.command["paths"] or ["."]):
        found = _discover(start, suite) if os.path.isdir(start) else [relative(start, suite.root)]
        yield from filter(None, found)


def _discover(start: str, suite: WorkerSuite) -> Iterator[str]:
    command = suite.command
    is_named = command["runner"] == "unittest" and (
        command["paths"] or command["options"] or command["django"]
    )
    patterns = [command["pattern"]] if is_named else ["test*.py", "*_test.py"]
    for folder, below, names in os.walk(start):
        skipped = ("build", "dist", "node_modules", "__pycache__")
        installed = [name for name in below if os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))]
        below[:] = sorted(n for n in below if not n.startswith(".") and n not in (*skipped, *installed))
        if _loads_its_own(folder):
            below.clear()
            yield from filter(None, [relative(os.path.join(folder, "__init__.py"), suite.root)])
            continue
        for name in sorted(name for name in names if any(fnmatch(name, pattern) for pattern in patterns)):
            path = relative(os.path.join(folder, name), suite.root)
            if path and suite.wants(path):
                yield path


def _load(file: str) -> ModuleType:
    folder, name = os.path.split(file[: -len(".py")])
    parts = [] if name == "__init__" else [name]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    if folder not in sys.path:
        sys.path.insert(0, folder)
    module = import_module(".".join(parts))
    if not os.path.samefile(module.__file__ or "", file):
        raise ImportError(f"another module is also named {module.__name__}")
    return module


def _cases(tests: Any) -> Iterator[Any]:
    if isinstance(tests, unittest.TestSuite):
        for test in tests:
            yield from _cases(test)
    else:
        yield tests


class _Result(unittest.TestResult):
    """Keeps the exceptions themselves, which unittest would turn into text."""

    def __init__(self) -> None:
        super().__init__()
        self.raised: list[BaseException] = []
        self.succeeded = False
        self.passed_subtests = 0
        self.torn_down: type | None = None
        """The class of the last test, if it has been torn down already."""

    def addError(self, test: Any, err: Any) -> None:
        self.raised.append(err[1])

    def addFailure(self, test: Any, err: Any) -> None:
        self.raised.append(err[1])

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.raised.append(err[1])
        else:
            self.passed_subtests += 1

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.raised.append(AssertionError("it was expected to fail, but passed"))

    def addSuccess(self, test: Any) -> None:
        self.succeeded = True


def _class_key(kind: type) -> str:
    return f"setUpClass {kind.__module__}.{kind.__qualname__}"


class _Recorded(unittest.TestSuite):
    """Charges what sets up or tears down a class or a module to that fixture, and not to the nearest test."""

    def __init__(self, suite: WorkerSuite, cases: list[Any]) -> None:
        super().__init__(cases)
        self._suite = suite

    def _as_fixture(self, key: str, step: str, *arguments: Any) -> None:
        with self._suite.fixture(key):
            getattr(super(), step)(*arguments)

    def _handleClassSetUp(self, test: Any, result: Any) -> None:
        if test.__class__ is not result._previousTestClass:
            result.torn_down = None
            self._as_fixture(_class_key(test.__class__), "_handleClassSetUp", test, result)

    def _tearDownPreviousClass(self, test: Any, result: Any) -> None:
        if (previous := result._previousTestClass) not in (None, test.__class__, result.torn_down):
            self._as_fixture(_class_key(previous), "_tearDownPreviousClass", test, result)

    def _handleModuleFixture(self, test: Any, result: Any) -> None:
        module, previous = test.__class__.__module__, result._previousTestClass
        if previous is None or previous.__module__ != module:
            self._as_fixture(f"setUpModule {module}", "_handleModuleFixture", test, result)

    def _handleModuleTearDown(self, result: Any) -> None:
        if previous := result._previousTestClass:
            self._as_fixture(f"setUpModule {previous.__module__}", "_handleModuleTearDown", result)


def _needs_pytest() -> None:
    raise ModuleNotFoundError("No module named 'pytest'", name="pytest")


def _examples_case(test: doctest.DocTest) -> unittest.TestCase:
    def run() -> None:
        doctest.DebugRunner(checker=doctests.KindChecker(), verbose=False).run(test)

    return unittest.FunctionTestCase(run)


class _Tests:
    def __init__(self, suite: WorkerSuite, django: django_setup.Django | None) -> None:
        self._suite, self._django = suite, django
        self._cases: dict[str, Any] = {}
        self._described: list[dict[str, Any]] = []
        self._result: Any = _Result()
        self._last: tuple[list[Any], list[Any]] = [], []

    def _add(self, test: str, case: Any, line: int, names: list[str], is_doctest: bool = False) -> None:
        if test not in self._cases:
            self._cases[test] = case
            method = getattr(case.__class__, case._testMethodName, None)
            signature = str(getattr(method, "__qualname__", ""))
            described = {"id": test, "line": line, "names": names, "doctest": is_doctest}
            self._described.append({**described, "signature": signature})

    def _load_cases(self, module: ModuleType) -> Iterator[Any]:
        loader, pattern, file = unittest.TestLoader(), self._suite.command["pattern"], module.__file__ or ""
        if hasattr(module, "__path__") and _loads_its_own(folder := os.path.dirname(file)):
            top = os.path.normpath(folder + "/.." * len(module.__name__.split(".")))
            return _cases(loader.discover(folder, pattern, top))
        return _cases(loader.loadTestsFromModule(module, pattern=pattern))

    def add_tests(self, path: str, module: ModuleType) -> None:
        counts: Counter[str] = Counter()
        for case in self._load_cases(module):
            kind: Any = case.__class__
            method = case._testMethodName
            code = getattr(getattr(kind, method, None), "__code__", None)
            own = code and code.co_filename == module.__file__
            # A doctest, or a function that is wrapped as a case, names itself.
            name = f"{kind.__name__}::{method}" if own or kind.id is unittest.TestCase.id else case.id()
            counts[name] += 1  # load_tests may make many cases of one method.
            if counts[name] > 1:
                name += f"[{counts[name]}]"
            line = code.co_firstlineno if code and own else 1
            names = [method, *(base.__name__ for base in kind.__mro__)]
            examples = getattr(case, "_dt_test", None)
            self._add(f"{path}::{name}", case, line, doctests.words(examples) if examples else names)
        if self._suite.command["runner"] == "unittest":
            return  # What follows is for tests that were written for pytest, where that is missing.
        for name, value in list(vars(module).items()):
            is_definition = inspect.isfunction(value) or inspect.isclass(value)
            if not is_definition or value.__module__ != module.__name__:
                continue
            if name.startswith("test") and inspect.isfunction(value):
                plain = not inspect.signature(value).parameters and not value.__code__.co_flags & 0x2A0
                case = unittest.FunctionTestCase(
                    value if plain else _needs_pytest
                )  # 0x2A0: async or generator
                self._add(f"{path}::{name}", case, value.__code__.co_firstlineno, [name])
            elif (
                name.startswith("Test") and inspect.isclass(value) and not hasattr(value, "failureException")
            ):
                self._add(f"{path}::{name}", unittest.FunctionTestCase(_needs_pytest), 1, [name, *dir(value)])

    def add_examples(self, path: str, module: ModuleType) -> None:
        for test in filter(doctests.claims_something, doctest.DocTestFinder().find(module)):
            case = _examples_case(test)
            self._suite.guests.add(f"{path}::{test.name}")
            self._add(f"{path}::{test.name}", case, (test.lineno or 0) + 1, doctests.words(test), True)

    def describe(self) -> list[dict[str, Any]]:
        if django := self._django:
            django.expect(list(self._cases.values()))
        return sorted(self._described, key=lambda test: django.rank(self._cases[test["id"]]) if django else 0)

    def alias(self, name: str, test: str) -> None:
        self._cases[name] = self._cases[test]

    def _end_fixtures(self) -> None:
        self._result._testRunEntered = False
        _Recorded(self._suite, []).run(self._result)
        self._result._previousTestClass = None

    def finish(self) -> None:
        self._end_fixtures()
        if self._django:
            self._django.finish()

    def _end_class(self, following: Any) -> None:
        """unittest would wait for the next test, and a look for state would take the class's set-up for a leftover."""
        _Recorded(self._suite, [])._tearDownPreviousClass(following, self._result)  # pyright: ignore[reportPrivateUsage]
        self._result.torn_down = self._result._previousTestClass

    def run(self, test: str, following: str | None) -> dict[str, Any]:
        self._suite.ledger.begin()
        try:
            if self._django:
                with self._suite.fixture(_DATABASES):
                    self._django.prepare(self._cases[test])
                if getattr(self._cases[test], "databases", None) != set():
                    self._suite.recorder.add(f"fixture {_DATABASES}")
            result: dict[str, Any] = self._run(test, following)
        except (Timeout, Exception) as error:  # noqa: BLE001 - A database or a migration may raise anything.
            result = {"status": "failed", **describe(error, self._suite.root)}
        result["skipped_subtests"] = sum(hasattr(part, "test_case") for part, _ in self._result.skipped)
        return self._suite.ledger.explain(result)

    def _note_origins(self, test: str, case: Any) -> None:
        """What a test depends on even if it is skipped, or finds its class already set up."""
        recorder, kind = self._suite.recorder, case.__class__
        recorder.add(f"fixture {_class_key(kind)}", f"fixture setUpModule {kind.__module__}")
        function = getattr(case, "_testFunc", None) or getattr(kind, case._testMethodName, None)
        recorder.note_definition(function, kind)
        if examples := getattr(case, "_dt_test", None):
            path = recorder.paths.of(examples.filename or "<>") or test.partition("::")[0]
            recorder.add(f"examples {path}", *(f"word {word}" for word in doctests.words(examples)))

    def _run(self, test: str, following: str | None) -> dict[str, Any]:
        # One result throughout, and marked as entered, so class and module fixtures live across tests.
        result = self._result
        result.raised.clear()
        result.skipped.clear()
        result.succeeded, result.passed_subtests = False, 0
        result._testRunEntered = True
        case = self._cases[test]
        _Recorded(self._suite, [case]).run(result)
        self._note_origins(test, case)
        if result.raised or result.skipped:
            self._last = list(result.raised), list(result.skipped)
        elif result._moduleSetUpFailed or getattr(case.__class__, "_classSetupFailed", False):
            # unittest reports a fixture's failure once, and passes over the other tests that need it.
            result.raised[:], result.skipped[:] = self._last
        if following is None:
            self._end_fixtures()
        elif (next_case := self._cases.get(following, case)).__class__ is not case.__class__:
            self._end_class(next_case)
        if result.raised:
            return {"status": "failed", **describe(result.raised[0], self._suite.root)}
        if result.succeeded:
            return {"status": "passed"}
        if result.passed_subtests and result.skipped and all(part is not case for part, _ in result.skipped):
            return {"status": "passed"}
        return {"status": "skipped", "message": result.skipped[0][1] if result.skipped else "it was not run"}


def collect(suite: WorkerSuite) -> None:
    files = dict.fromkeys([*_test_files(suite), *suite.extra])
    tests = _Tests(
        suite, django_setup.Django(suite.command) if django_setup.is_wanted(suite.command) else None
    )
    for path in files:
        try:
            with suite.collecting(path):
                module = _load(os.path.join(suite.root, path))
                tests.add_tests(path, module)
            if path in suite.extra:
                tests.add_examples(path, module)
        except unittest.SkipTest as reason:
            skip = suite.ledger.explain(
                {"id": path, "status": "skipped", "message": str(reason)}, importing=True
            )
            suite.problems += [skip] if skip["asked_on_import"] else []
        except BaseException as error:  # noqa: BLE001 - Importing a test may raise anything, even SystemExit.
            if path not in suite.extra:
                problem = {"id": path, "status": "failed", **describe(error, suite.root)}
                suite.problems.append(suite.ledger.explain(problem, importing=True))
    suite.serve(tests)
    tests.finish()
    suite.conclude(0, [])
