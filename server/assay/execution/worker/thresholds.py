"""The project's coverage threshold. Measuring is slow, so it is on only where it could fail the session."""

from __future__ import annotations

import io
import os
import re
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

JUDGE = "a coverage threshold"


def is_set(given: object, file: str | None) -> bool:
    """`given` is the command's own threshold, and `file` the configuration that it names."""
    if given is not None:
        return bool(given)
    for name in (file or ".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml"):
        with suppress(OSError), open(name, "rb") as configuration:
            if re.search(rb"fail_under\s*[=:]\s*[1-9]", configuration.read()):
                return True
    return False


def keep_data_apart() -> None:
    """Or the data of the user's last run would be erased from the mirror, or added to."""
    os.environ["COVERAGE_FILE"] = os.path.join(tempfile.gettempdir(), ".coverage")
    if find_spec("coverage"):
        leave_out_worker(import_module("coverage.sqldata"))


def leave_out_worker(sqldata: Any) -> None:
    """With no `source`, coverage.py measures all that is not installed, and would count this package too."""
    ours, measured = os.path.dirname(os.path.realpath(__file__)), sqldata.CoverageData.measured_files

    def measured_files(data: Any) -> set[str]:
        return {file for file in measured(data) if not os.path.realpath(file).startswith(ours)}

    sqldata.CoverageData.measured_files = measured_files


def stop() -> Any:
    """Returns the measurement that was running, if any."""
    current = getattr(getattr(sys.modules.get("coverage"), "Coverage", None), "current", None)
    if measuring := current and current():
        measuring.stop()
    return measuring


@contextmanager
def paused() -> Generator[None]:
    # Once stopped, a tracer removes whichever has taken its place, so it is only set aside.
    tracer = sys.gettrace()
    if measuring := not tracer and stop():
        measuring.get_data()  # Or it would be lost, if nothing more is measured.
    sys.settrace(None)
    try:
        yield
    finally:
        measuring.start() if measuring else sys.settrace(tracer)


class CoverageRun:
    """What `coverage run` and `coverage report` would do around the test command."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._coverage: Any = None

    def start(self) -> bool:
        """Returns False if coverage.py is not installed."""
        if not find_spec("coverage"):
            return False
        keep_data_apart()
        given = self._options
        lists = {name: given[name].split(",") for name in ("source", "include", "omit") if name in given}
        self._coverage = import_module("coverage").Coverage(
            config_file=given.get("rcfile", True), branch="branch" in given or None, **lists
        )
        self._coverage.start()
        return True

    def report(self) -> tuple[float | None, str]:
        """The total, and the complaint if it is too low."""
        if not self._coverage:
            return None, ""
        self._coverage.stop()
        if self._coverage.config.parallel:  # Child processes have left files of their own.
            self._coverage.save()
            self._coverage.combine()
        config, total = self._coverage.config, self._coverage.report(file=io.StringIO())
        least = float(self._options.get("fail-under", config.fail_under))
        if import_module("coverage.results").should_fail_under(total, least, config.precision):
            return total, f"Coverage failure: total of {total:.2f} is less than fail-under={least:g}"
        return total, ""
