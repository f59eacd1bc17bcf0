"""Keeping the verdict on each folder's uncommitted work current, for as long as the editor shows it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from assay.core.errors import InputError
from assay.core.report import Report
from assay.core.task import CheckRequest
from assay.history.traces import store
from assay.history.traces.store import new_trace_id
from assay.lsp.client.allowances import AllowancePrompts
from assay.lsp.client.progress import Stopped
from assay.lsp.client.status import Activity
from assay.lsp.live.findings import LocatedReport
from assay.lsp.live.live_suite import SuiteParts, is_live
from assay.lsp.live.test_results import LiveTests
from assay.lsp.live.watcher import Watcher
from assay.lsp.sessions import Opened, Sessions
from assay.lsp.text.documents import Documents
from assay.workspace.allowances import allowance_for
from assay.workspace.git import git_at

_PAUSE_SECONDS = 1.0

Work = Literal["verdict", "problems", "strength"]
"""What is being sought: the verdict, the problems after the first, or the bugs that the tests would miss."""


@dataclass(eq=False)
class _Folder:
    uri: str
    key: object = None
    """Stands for its files, its HEAD and its settings, as they are now."""
    judged_key: object = None
    report: LocatedReport | None = None
    error: str = ""
    is_asked_for: bool = True
    """The check that the user asked for has yet to end."""
    traces: list[str] = field(default_factory=list[str])
    """Of the checks that nobody asked for."""
    work: Work | None = "verdict"
    sent: dict[str, Any] = field(default_factory=dict[str, Any])


class CheckPage:
    def __init__(
        self,
        documents: Documents,
        sessions: Sessions,
        watcher: Watcher,
        tests: LiveTests,
        allowances: AllowancePrompts,
        parts: SuiteParts,
    ) -> None:
        self._documents, self._sessions, self._watcher, self._tests = documents, sessions, watcher, tests
        self._allowances, self._parts, self._tasks = allowances, parts, parts.tasks
        self._folders: list[_Folder] = []

    async def follow(self, uris: list[str]) -> list[str]:
        """Check these folders now, in place of any others. Returns those that have a verdict of their own."""
        roots: dict[Path | str, str] = {}
        for uri in uris:
            try:
                root = (await self._sessions.open_workspace(uri)).workspace.root
                roots.setdefault(root, uri)
            except InputError:  # Its check will say why.
                roots[uri] = uri
        # A folder that is in no repository is worth an error only if there is nothing else to check.
        kept = [uri for root, uri in roots.items() if isinstance(root, str) or git_at(root)] or uris[:1]
        for folder in self._folders:
            self._tasks.cancel((self, folder))
            self._tasks.cancel((self, folder, "asked"))
        self._folders = [_Folder(uri) for uri in kept]
        for folder in self._folders:
            self._tasks.replace((self, folder, "asked"), self._check_as_asked(folder))
        self._tasks.replace(self, self._look())
        return kept

    def look_again(self) -> None:
        if self._folders:
            self._tasks.replace(self, self._look())

    async def _open(self, folder: _Folder) -> tuple[Opened, object]:
        opened = await self._sessions.open_workspace(folder.uri)
        return opened, (await opened.service.identify_change(opened.where), opened.workspace.settings)

    async def _look(self) -> None:
        watched: list[Opened] = []
        for folder in self._folders:
            opened, key = None, None
            with suppress(InputError):
                opened, key = await self._open(folder)
                watched.append(opened)
            if not folder.is_asked_for and key != folder.key:
                folder.key = key
                self._check_again(folder, opened)
            self._send(folder)
        self._watcher.watch(self, (opened.workspace.project for opened in watched))

    def _check_again(self, folder: _Folder, opened: Opened | None) -> None:
        self._tasks.cancel((self, folder))
        folder.work = None
        if not (opened and self._may_check_unasked(opened)):
            return
        if folder.key == folder.judged_key:  # The change was undone.
            self._go_on(folder, _unattended(opened))
        else:
            folder.work = "verdict"
            self._tasks.replace((self, folder), self._check_unasked(folder))

    def _may_check_unasked(self, opened: Opened) -> bool:
        """Unattended, a project's tests would lack their services, and so get a worse verdict than they deserve."""
        root, edited = opened.workspace.root, (one.file for one in self._documents.all() if one.is_edited)
        is_saved = not any(file and file.is_relative_to(root) for file in edited)
        return not allowance_for(root).needs and (is_live(opened) or is_saved)

    async def _check_as_asked(self, folder: _Folder) -> None:
        """Typing does not stop this one, since there may be no other."""
        try:
            async with self._parts.progress_bars.track("check", new_trace_id()) as progress:
                opened, folder.key = await self._open(folder)
                report = await opened.service.check(
                    opened.where, CheckRequest(), progress.listen, progress.trace_id
                )
            self._allowances.offer(opened.workspace.root, report.needs)
            self._record(folder, LocatedReport.of(report, opened))
            self._go_on(folder, opened)
        except (InputError, Stopped) as error:
            self._record_error(folder, "Stopped." if isinstance(error, Stopped) else str(error))
        folder.is_asked_for = False
        self.look_again()

    async def _check_unasked(self, folder: _Folder) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        await self._tests.until_settled()  # Their results are then in the store, and cost this check nothing.
        try:
            opened, folder.key = await self._open(folder)
            await self._check_in_background(folder, _unattended(opened), CheckRequest())
            await self._add_details(folder, _unattended(opened))
        except InputError as error:
            self._record_error(folder, str(error))

    def _go_on(self, folder: _Folder, opened: Opened) -> None:
        folder.work = _next_work(folder.report)
        self._tasks.replace((self, folder), self._add_details(folder, opened))

    async def _add_details(self, folder: _Folder, opened: Opened) -> None:
        folder.work = work = _next_work(folder.report)
        self.look_again()
        try:
            if work:
                request = CheckRequest(thorough=work == "problems", strength=work == "strength")
                await self._check_in_background(folder, opened, request)
        except InputError as error:
            self._parts.editor.log(f"The check of {opened.workspace.root} has only its verdict: {error}")
        folder.work = None
        self.look_again()

    async def _check_in_background(self, folder: _Folder, opened: Opened, request: CheckRequest) -> None:
        """There may be one at every pause, so it leaves no entry in the journal, and only the last leaves a trace."""
        where, settings = replace(opened.where, flags={"journal": False}), opened.workspace.settings

        async def check() -> Report:
            folder.traces.append(new_trace_id())
            return await opened.service.check(where, request, None, folder.traces[-1])

        try:
            with self._parts.status.doing(Activity("checking your changes")):
                report = await self._parts.progress_bars.giving_way(check)
            self._record(folder, LocatedReport.of(report, opened, is_final=request != CheckRequest()))
        finally:
            shown = folder.report and folder.report.report.trace_id
            for trace_id in [trace_id for trace_id in folder.traces if trace_id != shown]:
                folder.traces.remove(trace_id)
                store.discard(settings, trace_id)

    def _record(self, folder: _Folder, report: LocatedReport) -> None:
        """It is sent only after another look, which tells whether it is still current."""
        folder.judged_key, folder.report, folder.error = folder.key, report, ""

    def _record_error(self, folder: _Folder, error: str) -> None:
        folder.judged_key, folder.report, folder.error, folder.work = folder.key, None, error, None
        self.look_again()

    def _send(self, folder: _Folder) -> None:
        state = {
            "uri": folder.uri,
            "report": folder.report and folder.report.describe(self._documents),
            "error": folder.error,
            "current": folder.key == folder.judged_key,
            "working": folder.work,
        }
        if state != folder.sent:
            folder.sent = state
            self._parts.editor.notify("assay/checked", state)


def _unattended(opened: Opened) -> Opened:
    return replace(opened, where=replace(opened.where, unattended=True))


def _next_work(found: LocatedReport | None) -> Work | None:
    if found is None or found.is_final:
        return None
    tests = found.report.tests
    if found.report.verdict == "failed":
        return "problems"
    return "strength" if tests.passed + tests.reused else None
