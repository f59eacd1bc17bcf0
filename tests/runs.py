"""A project's tests put straight through the runner, for when the verdict is not the point."""

from assay.core.secrets import Redactor
from assay.core.snapshot import Snapshot
from assay.execution import sandbox_levels
from assay.execution.runner import Limits, Runner
from assay.execution.suite import Plan, Suite, Watched
from assay.workspace.allowances import allowance_for
from assay.workspace.files import Files
from assay.workspace.interpreter import find_interpreter
from assay.workspace.project import find_project

LEVELS = ["bubblewrap", "landlock", "landlock without namespaces", "copy"]


def use_level(name, monkeypatch):
    """The setting for one of LEVELS. The test is skipped where that level does not work."""
    import pytest

    level = name.split()[0]
    if level not in sandbox_levels.available_levels() or (
        name == "landlock" and not sandbox_levels.namespaces_work()
    ):
        pytest.skip(f"{name} does not work on this machine")
    if name != level:
        monkeypatch.setattr(sandbox_levels, "namespaces_work", lambda: False)
    return level


class Runs:
    def __init__(self, root, cache, level="auto", python=None):
        self.root, self.level, self.python, self._cache = root, level, python, cache
        self.runner = None

    async def start(self):
        if self.runner is None:
            self.project = find_project(self.root)
            python = await find_interpreter(self.project, self.python and str(self.python))
            level = sandbox_levels.choose_level(self.level)
            self.runner = Runner(self.project, python, level, level != "copy", self._cache)
        return self.runner

    def snapshot(self, texts=None):
        return Snapshot(Files(self.project), texts)

    async def run(self, texts=None, only="", watch=(), examples=(), timeout=60, allowed=None, **plan):
        """Results by the tests' own names. `texts` is a candidate, and `only` is in the names of tests to run."""
        runner = await self.start()
        watched = dict.fromkeys(watch, Watched())
        run = await runner.run(
            self.snapshot(texts),
            Suite(extra=frozenset(examples), watched=frozenset(watch)),
            lambda cases: Plan([case.id for case in cases if only in case.id], watch=watched, **plan),
            Limits(timeout, 600, allowed or allowance_for(self.project.root)),
            Redactor(),
        )
        self.last = run
        return {test.id.rpartition("::")[2]: test for test in run.results.values()}

    async def aclose(self):
        if self.runner:
            await self.runner.aclose()


def not_passed(results):
    assert results, "no test ran"
    return {name: (test.status, test.message) for name, test in results.items() if test.status != "passed"}
