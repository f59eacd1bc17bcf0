"""Running one test many times over: by calling it, where that is all its framework would do."""

from __future__ import annotations

import inspect
import unittest
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..plans import Collected

_IDLE_FIXTURES = ("event_loop_policy", "_session_faker", "_unittest_setUpClass_fixture")
"""Plugins give these to every test, and a plain test does not notice them."""
_CLASS_HOOKS = ("setUpClass", "tearDownClass", "run", "__call__")
_MODULE_HOOKS = ("setUpModule", "tearDownModule")


def _as_case(kind: Any, name: str) -> Callable[[], object] | None:
    ours = [base for base in kind.__mro__ if base not in unittest.TestCase.__mro__]
    if any(hook in vars(base) for base in ours for hook in _CLASS_HOOKS):
        return None
    method = getattr(kind, name, None)
    if any(hook in getattr(method, "__globals__", _MODULE_HOOKS) for hook in _MODULE_HOOKS):
        return None

    def call() -> None:
        case = kind(name)
        case.setUp()
        try:
            getattr(case, name)()
        finally:
            case.tearDown()
            case.doCleanups()

    return None if inspect.iscoroutinefunction(method) else call


def _as_item(item: Any) -> Callable[[], object] | None:
    if not hasattr(item, "originalname") or any(mark.name != "parametrize" for mark in item.iter_markers()):
        return None
    given = getattr(getattr(item, "callspec", None), "params", {})
    definitions = item._fixtureinfo.name2fixturedefs
    for name in item.fixturenames:
        passed_in = name in given and "direct_param" in definitions[name][-1].func.__name__
        if not (passed_in or name.startswith(_IDLE_FIXTURES)):
            return None
    kind, name, function = item.cls, item.originalname, item.function
    if kind and issubclass(kind, unittest.TestCase):
        return _as_case(kind, name)
    if inspect.iscoroutinefunction(function):
        return None
    return (lambda: getattr(kind(), name)(**given)) if kind else (lambda: function(**given))


def _no_report(*_: object, **__: object) -> str:
    return ""


def skip_report(collected: Collected, test: str) -> None:
    """Pytest takes longer to describe a failure than to run most tests."""
    if item := getattr(collected, "_items", {}).get(test):
        item.repr_failure = item._repr_failure_py = _no_report


class Caller:
    def __init__(self, collected: Collected, test: str) -> None:
        self._collected, self._test = collected, test
        self._item: Any = getattr(collected, "_items", {}).get(test)
        self._case: Any = getattr(collected, "_cases", {}).get(test)
        self.direct: Callable[[], object] | None = None
        """Many times faster than the framework. Set it to None where it proves to differ."""
        with suppress(Exception):  # Another version of pytest may keep these things elsewhere.
            if self._item:
                self.direct = _as_item(self._item)
                skip_report(collected, test)
            elif not isinstance(self._case, unittest.FunctionTestCase):
                self.direct = _as_case(self._case.__class__, self._case._testMethodName)
        inner = getattr(self._case, "_testFunc", None)
        self._examples: Any = getattr(self._item, "dtest", None) or next(
            iter(getattr(inner, "args", ())), None
        )
        self._names = dict(self._examples.globs) if self._examples else {}

    def uses(self) -> list[object]:
        """Its function, class, parameters and fixtures."""
        item = self._item
        if not item:
            return [self._case.__class__, getattr(self._case, "_testFunc", None)]
        fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
        return [
            getattr(item, "function", None),
            getattr(item, "cls", None),
            *getattr(getattr(item, "callspec", None), "params", {}).values(),
            *(definition.func for definitions in fixtures.values() for definition in definitions),
        ]

    def call(self) -> str | None:
        """Why the test did not pass, or None if it did."""
        if self.direct:
            try:
                self.direct()
            except BaseException as error:  # noqa: BLE001 - It is the test's.
                return type(error).__name__
            return None
        if self._examples:  # Doctest empties its names after a run.
            self._examples.globs = dict(self._names)
        if getattr(self._item, "cls", None):  # Pytest would use the same instance again.
            self._item.__dict__.pop("_instance", None)
            self._item._obj = None
        result = self._collected.run(self._test, None)
        if result["status"] == "passed":
            return None
        kind = result.get("message", "").partition(":")[0]
        return kind if kind.isidentifier() else "AssertionError"
