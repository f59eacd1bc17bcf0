"""Which tests need something that the user has allowed, and whose turn it is to run them."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from assay.core.allowance import Allowance
from assay.core.results import TestResult


class Services:
    def __init__(self, cache: Path) -> None:
        self._lock_file = cache / "services.lock"
        self._needs: dict[str, tuple[str, ...]] = {}
        self._latest = Allowance()

    def learn(self, results: Iterable[TestResult], allowed: Allowance) -> bool:
        """Whether any of these tests was refused something that it may have."""
        needs = {test.id: test.needs for test in results if not allowed.needs.isdisjoint(test.needs)}
        self._needs.update(needs.items())
        self._latest = allowed
        return bool(needs)

    def wanted_by(self, tests: Iterable[str], allowed: Allowance) -> bool:
        # A file, or the whole suite, that needs a service to be loaded is needed by all its tests.
        loading = [name for name in self._needs if "::" not in name]
        names = (name for test in tests for name in (test, *loading)) if self._needs else ()
        return any(not allowed.needs.isdisjoint(self._needs.get(name, ())) for name in names)

    def for_job(self, tests: Iterable[str]) -> Allowance | None:
        """Experiments run many unchecked edits, so they get a service only if the user has said so."""
        return self._latest if self._latest.unattended and self.wanted_by(tests, self._latest) else None

    @asynccontextmanager
    async def turn(self) -> AsyncGenerator[None]:
        """One at a time across workspaces and editors, since they may all share one database."""
        lock = FileLock(self._lock_file)
        while True:
            try:
                lock.acquire(blocking=False)
                break
            except Timeout:
                await asyncio.sleep(0.05)
        try:
            yield
        finally:
            lock.release()
