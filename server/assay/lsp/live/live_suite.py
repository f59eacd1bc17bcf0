"""One project's tests, kept in step with its present snapshot.

Whatever happens, the same thing is done: take a snapshot, show what is known of it, and run what is not. So an undo or
a return to a branch finds its results already there. The only thing that passes from one snapshot to the next is that,
as the user types, a failure stays in view until its test has run again.
"""

from __future__ import annotations

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from assay.core.errors import CheckError, InputError
from assay.core.live import LiveRequest, LiveResults, Recalled
from assay.core.wording import counted
from assay.lsp.client.editor import Editor
from assay.lsp.client.progress import ProgressBars
from assay.lsp.client.status import Activity, StatusBar
from assay.lsp.client.tasks import Tasks
from assay.lsp.live.shown import ProjectKey, ShownResults
from assay.lsp.live.tested_texts import TestedTexts
from assay.lsp.live.testmap_updates import Mapper
from assay.lsp.sessions import Opened
from assay.workspace.allowances import allowance_for

if TYPE_CHECKING:
    from assay.service.facade import LoadedSuite

_PAUSE_SECONDS = 0.1
_LONGER_PAUSE_SECONDS = 0.1
"""More, before a real run: cancelling one costs a worker, which a glance does not."""
_GLANCE_SECONDS = 0.5
"""The real run waits this long for a glance, and then goes on beside it."""
_AUDIT_AFTER_SECONDS = 15


@dataclass(frozen=True)
class SuiteParts:
    """What the suites of all projects share."""

    editor: Editor
    tasks: Tasks
    status: StatusBar
    progress_bars: ProgressBars
    shown: ShownResults
    tested: TestedTexts
    mapper: Mapper


@dataclass(frozen=True)
class _Look:
    """A snapshot, as far as the editor has a part in it."""

    opened: Opened
    request: LiveRequest
    known: Recalled

    @property
    def key(self) -> object:
        return self.known.key, self.opened.workspace.settings


def is_live(opened: Opened) -> bool:
    """Half-typed code must never reach a database, even one that background work may use."""
    settings = opened.workspace.settings
    uses_services = allowance_for(opened.workspace.root).when_unattended().needs
    return settings.test_diagnostics and settings.live_results and not uses_services


class LiveSuite:
    def __init__(self, project: ProjectKey, parts: SuiteParts) -> None:
        self._project, self._parts, self._tasks = project, parts, parts.tasks
        self._look: _Look | None = None
        """The snapshot whose results are on show, or on their way."""
        self._updating: asyncio.Task[None] | None = None
        self._running: asyncio.Task[None] | None = None
        self._glancing: asyncio.Task[None] | None = None
        self._loading: asyncio.Task[None] | None = None
        self._loaded: LoadedSuite | None = None
        self._to_load: _Look | None = None
        """The latest snapshot whose tests have all run, until the worker for glances has caught up with it."""
        self._glanced_at: _Look | None = None
        """The latest snapshot whose changes could be swapped in."""
        self._only_typed = True
        """Nothing else has happened since the last snapshot was taken."""
        self._is_wanted = False
        """A save needs the results, even if none are to be shown."""

    def update(self, opened: Opened, request: LiveRequest, *, typed: bool, wanted: bool, saved: bool) -> None:
        """`saved` says that no open file has unsaved edits."""
        self._only_typed &= typed
        self._is_wanted |= wanted
        self._tasks.cancel((self, "audit"))
        self._updating = self._tasks.replace(self, self._update(opened, request, typed))
        if saved and opened.workspace.settings.test_diagnostics:
            self._tasks.replace((self, "audit"), self._audit_when_idle())

    def close(self) -> None:
        self._tasks.cancel(self)
        self._tasks.cancel((self, "audit"))
        self._stop()
        self._to_load = None
        self._parts.shown.replace(self._project, None)

    async def until_settled(self, for_good: bool = True) -> None:
        """Without `for_good`, only until the present snapshot has been looked at."""
        while busy := [t for t in (self._updating, for_good and self._running) if t and not t.done()]:
            await asyncio.wait(busy)

    async def _recall(self, opened: Opened, request: LiveRequest) -> _Look:
        return _Look(opened, request, await opened.service.recall_live_results(opened.where, request))

    async def _update(self, opened: Opened, request: LiveRequest, typed: bool) -> None:
        live = is_live(opened)
        if typed and live:
            self._stop()
            pause = asyncio.get_running_loop().time() + _PAUSE_SECONDS
            look = await self._recall(opened, request)
            if look.known.results:
                self._show(look.known.results, opened)
            else:
                await asyncio.sleep(pause - asyncio.get_running_loop().time())
        else:
            look = None
        buffers = await self._parts.tested.buffers(live)
        if not look or buffers != opened.where.buffers:
            look = await self._recall(replace(opened, where=replace(opened.where, buffers=buffers)), request)
        self._follow(look, typed)

    def _follow(self, look: _Look, typed: bool) -> None:
        only_typed, is_wanted = self._only_typed, self._is_wanted
        self._only_typed, self._is_wanted = True, False
        earlier = self._parts.shown.of(self._project)
        is_running = self._running and not self._running.done()
        # Finished results are asked for again, since the engine forgets them once packages are installed.
        if self._look and self._look.key == look.key and (is_running or not earlier.is_complete):
            return
        self._stop()
        may_run = look.opened.workspace.settings.test_diagnostics or is_wanted
        carried = replace(earlier, is_complete=False) if only_typed and may_run else LiveResults()
        self._show(look.known.results or carried, look.opened)
        if look.known.is_enough:
            self._look = look
            self._keep_loaded(look)
        elif may_run:
            failed = frozenset(failure.id for failure in (look.known.results or earlier).failures)
            self._start(replace(look, request=replace(look.request, failed_before=failed)), typed)

    def _stop(self) -> None:
        self._look = None
        if self._running and not self._running.cancelling():
            self._running.cancel()

    def _start(self, look: _Look, typed: bool = False) -> None:
        activity = Activity("running tests")
        self._look, self._running = look, self._tasks.spawn(self._run(look, self._running, activity, typed))
        self._parts.status.show_during(self._running, activity)

    def _show(self, results: LiveResults, opened: Opened) -> None:
        settings = opened.workspace.settings
        has_marks = settings.test_diagnostics and settings.live_results
        self._parts.shown.replace(self._project, results if has_marks else replace(results, marks={}))

    def _show_so_far(self, look: _Look, activity: Activity, results: LiveResults) -> None:
        earlier, heard = self._parts.shown.of(self._project), {failure.id for failure in results.failures}
        unheard = (f for f in earlier.failures if f.id not in heard and f.id not in results.cleared)
        failures = tuple(sorted((*results.failures, *unheard), key=lambda failure: failure.id))
        marks = {**earlier.marks, **{file: one for file, one in results.marks.items() if one.lines}}
        self._show(replace(results, failures=failures, marks=marks), look.opened)
        activity.left = results.left
        activity.detail = f"running tests, {results.left:,} left" if results.left else "running tests"
        self._parts.status.send()

    async def _run(
        self, look: _Look, previous: asyncio.Task[None] | None, activity: Activity, typed: bool
    ) -> None:
        service, where, parts = look.opened.service, look.opened.where, self._parts
        try:
            if typed:
                self._glancing = self._tasks.spawn(self._glance(look, self._glancing))
                glanced = asyncio.wait([self._glancing], timeout=_GLANCE_SECONDS)
                await asyncio.gather(glanced, asyncio.sleep(_LONGER_PAUSE_SECONDS))
        finally:
            if previous:
                await asyncio.wait([previous])

        async def run() -> LiveResults:
            failed = frozenset(failure.id for failure in parts.shown.of(self._project).failures)
            request = replace(look.request, failed_before=look.request.failed_before | failed)
            is_free = typed and self._glanced_at is not look and self._loading and self._loading.done()
            listener = partial(self._show_so_far, look, activity)
            return await service.run_live_tests(where, request, listener, self._loaded if is_free else None)

        results = LiveResults()
        try:
            results = await parts.progress_bars.giving_way(run)
        except CheckError as error:
            parts.editor.warn_once(f"The tests could not run: {error}")
        finally:
            if self._look is look:  # Even after an error, nothing of older text may stay.
                self._show(results, look.opened)
        self._follow_up(look, results)

    def _follow_up(self, look: _Look, results: LiveResults) -> None:
        parts = self._parts
        if results.fault:
            parts.editor.log(f"The tests of {self._project[1]} cannot be trusted: {results.fault}")
        if results.unloadable:  # It would otherwise look as if they had all passed.
            parts.editor.warn_once(
                f"No test could be loaded: {results.unloadable}. `assay doctor` checks the set-up."
            )
        if results.left:
            parts.editor.log(
                f"The test budget left out {counted(results.left, 'test')} of {self._project[1]}."
            )
        if results.is_cut_short and not look.known.results:
            # With something known, the run that follows the map does not ask for the map again.
            again = replace(look, known=look.known._replace(results=results))
            parts.mapper.refresh(look.opened, then=lambda: self._start(again) if self._look is look else None)
        elif results.is_complete:
            self._keep_loaded(look)

    def _keep_loaded(self, look: _Look) -> None:
        if is_live(look.opened):
            self._to_load = look
            if not self._loading or self._loading.done():
                self._loading = self._tasks.spawn(self._load())

    async def _load(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)  # Showing the results comes first.
        while look := self._to_load:
            self._to_load, opened = None, look.opened
            with suppress(CheckError):
                self._loaded = await opened.service.prepare_glances(opened.where, look.request, self._loaded)

    async def _glance(self, look: _Look, previous: asyncio.Task[None] | None) -> None:
        """It is never cancelled by typing, since that would kill the worker that the next one needs."""

        def is_wanted() -> bool:
            return self._look is look and bool(self._running and not self._running.done())

        def go_on() -> bool:
            self._glanced_at = look
            return is_wanted()

        if busy := [task for task in (previous, self._loading) if task]:
            await asyncio.wait(busy)
        if not (self._loaded and is_wanted()):
            return
        opened = look.opened
        with suppress(InputError, CheckError):  # The run will meet it too, and tell of it.
            found = await opened.service.glance(opened.where, look.request, self._loaded, go_on)
            shown = self._parts.shown.of(self._project)
            if found and is_wanted() and found.id not in shown.cleared:
                others = (failure for failure in shown.failures if failure.id != found.id)
                self._show(replace(shown, failures=(found, *others)), opened)

    async def _audit_when_idle(self) -> None:
        await self.until_settled()
        await asyncio.sleep(_AUDIT_AFTER_SECONDS)
        if (look := self._look) and self._parts.shown.of(self._project).is_complete:
            with suppress(InputError, CheckError):  # The next run will meet it too, and tell of it.
                audit = partial(look.opened.service.audit, look.opened.where)
                if await self._parts.progress_bars.giving_way(audit):
                    self._start(look)
