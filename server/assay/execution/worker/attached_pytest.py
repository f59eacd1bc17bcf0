"""The pytest plugin of `attached`. PYTEST_DONT_REWRITE"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .attached import reporter
from .failures import describe, relative, shortened

_running: dict[Any, dict[str, Any]] = {}
"""How each item that is reported has fared so far. Those of a pytest that a test runs are not among them."""


@pytest.hookimpl(trylast=True)
def pytest_load_initial_conftests() -> None:
    reporter.resume()


def pytest_configure(config: Any) -> None:
    if not reporter.busy:
        config.option.maxfail = 0  # A test that always failed must not hide the later ones.


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and not reporter.busy:
        call = getattr(report, "call", None)
        failure = describe(call.excinfo.value, reporter.root) if call else {"message": report.longreprtext}
        path = relative(str(collector.path), reporter.root) or str(collector.path)
        reporter.tell("result", **reporter.ledger.explain({"id": path, "status": "failed", **failure}, True))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: Any) -> Generator[None, Any, None]:
    if reporter.busy:
        yield
        return
    path = relative(str(item.path), reporter.root) or str(item.path)
    test = f"{path}::{item.nodeid.partition('::')[2] or item.name}"
    with reporter.running(test, (item.location[1] or 0) + 1) as _running[item]:
        yield
        del _running[item]


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if (fared := _running.get(item)) is None:
        return
    if call.when == "setup":  # A plugin may run a test again.
        fared.clear()
        fared.update(status="skipped", message="its body was not run")
    if fared["status"] == "failed":
        return
    if report.failed:
        failure = describe(call.excinfo.value, reporter.root) if call.excinfo else {}
        fared.update({"status": "failed", "message": shortened(report.longreprtext), **failure})
    elif report.skipped:
        reason: Any = report.longrepr
        fared.update(status="skipped", message=reason[2] if type(reason) is tuple else "expected to fail")
    elif call.when == "call":
        fared.update(status="passed", message="")
