"""Runners that outlive a test, because starting their workers is half of what a small job costs.

To a runner, the next test is a user who has replaced every file. All else in the engine starts afresh.
"""

import os
from pathlib import Path

from assay.execution.runner import Runner

_MOST_IDLE = 3
_NEVER_SEEN_BY_TESTS = ("ASSAY_", "OPENAI_", "XDG_", "PYTEST_")


class _Lent(Runner):
    def __init__(self, idle, conditions, *arguments, **options):
        super().__init__(*arguments, **options)
        self.idle, self.conditions = idle, conditions

    async def aclose(self):
        if self not in self.idle:
            self.idle.append(self)


class WarmRunners:
    def __init__(self, folder: Path):
        self.root, self._cache = folder / "project", folder / "cache"
        self.root.mkdir()
        self._idle = []

    def lend(self, project, *arguments, **options):
        """Stands in for Runner(), and gives a used one only if a new one would be set up in the same way."""
        if project.root != self.root or (self.root / ".git").exists():
            return Runner(project, *arguments, **options)
        own_cache = Path(os.environ["ASSAY_HOME"], "cache")
        arguments = [project, *(self._cache if value == own_cache else value for value in arguments)]
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_NEVER_SEEN_BY_TESTS)}
        files = (file for file in self.root.iterdir() if file.suffix in (".toml", ".ini", ".cfg"))
        conditions = arguments, options, variables, {file: file.read_bytes() for file in files}
        for runner in self._idle:
            if runner.conditions == conditions:
                self._idle.remove(runner)
                return runner
        return _Lent(self._idle, conditions, *arguments, **options)

    async def close_idle(self, keep=_MOST_IDLE):
        while len(self._idle) > keep:
            await Runner.aclose(self._idle.pop(0))
