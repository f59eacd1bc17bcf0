"""The engine, behind calls that take and give plain data. Only progress and questions are callbacks."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from assay.checks.workflows.results import CiReport
from assay.core.affected import AffectedTests
from assay.core.diagnostic import Diagnostic
from assay.core.errors import InputError
from assay.core.events import Listener, Stage
from assay.core.live import KnownFailure, LiveRequest, LiveResults, Recalled
from assay.core.map_request import MapRequest
from assay.core.outcome import Outcome, Standing
from assay.core.redaction import redacted
from assay.core.report import Report, SetUpItem
from assay.core.snapshot import Content
from assay.core.task import CheckRequest, Request
from assay.engine import doctor
from assay.engine.actions import (
    apply,
    check,
    commit,
    edit,
    explain,
    inspect_file,
    rebase,
    strengthen,
    strengthen_edit,
    verify,
    write_tests,
)
from assay.engine.actions.affected import affected_tests
from assay.engine.actions.share_map import share_map
from assay.engine.engine import Engine
from assay.engine.live import glance
from assay.engine.live import run as live
from assay.engine.live.glance import LoadedSuite
from assay.engine.session import Session
from assay.execution.runner import NO_BUDGET
from assay.proposers.models.exchange import EditorModel
from assay.service.messages import Delivered, Where, Workspace
from assay.testing.audit import audit
from assay.testing.mapping import Ask, build_map
from assay.tools.calling import ToolReply, call_tool
from assay.tools.context import Draft, ToolContext

__all__ = ["LoadedSuite", "Service"]


class Service:
    def __init__(self, editor_model: EditorModel | None = None) -> None:
        self._engine = Engine(editor_model)

    async def aclose(self) -> None:
        await self._engine.aclose()

    def _open(self, where: Where) -> Session:
        return self._engine.open(**vars(where))

    def scratch_file(self, name: str) -> Path:
        return self._engine.scratch_file(name)

    def describe(self, where: Where) -> Workspace:
        session = self._open(where)
        return Workspace(session.project, session.path, session.settings, session.notices)

    async def edit(
        self,
        where: Where,
        request: Request,
        listener: Listener,
        trace_id: str | None = None,
        paid: bool = True,
    ) -> Outcome:
        async with self._open(where) as session:
            return await edit.edit(session, request, listener, trace_id, paid=paid)

    async def write_tests(
        self, where: Where, request: Request, listener: Listener, trace_id: str | None = None
    ) -> Outcome:
        async with self._open(where) as session:
            return await write_tests.write_tests(session, request, listener, trace_id)

    async def strengthen(
        self, where: Where, request: Request, listener: Listener, trace_id: str | None = None
    ) -> Outcome:
        async with self._open(where) as session:
            return await strengthen.strengthen(session, request, listener, trace_id)

    async def measure_strength(self, where: Where, outcome: Outcome, listener: Listener) -> Outcome:
        """For an edit that was made with the flag `strength="later"`, so that its verdict could be shown first."""
        async with self._open(where) as session:
            return await strengthen_edit.measure_strength(session, outcome, listener)

    async def add_missing_tests(self, where: Where, outcome: Outcome, listener: Listener) -> Outcome:
        async with self._open(where) as session:
            return await strengthen_edit.add_missing_tests(session, outcome, listener)

    async def explain(self, where: Where, request: Request, listener: Listener) -> str:
        async with self._open(where) as session:
            return await explain.explain(session, request, listener)

    async def verify(
        self,
        where: Where,
        texts: Mapping[Path, Content],
        listener: Listener | None,
        trace_id: str | None = None,
    ) -> Report:
        async with self._open(where) as session:
            return (await verify.verify(session, texts, listener, trace_id)).report

    async def check(
        self, where: Where, request: CheckRequest, listener: Listener | None, trace_id: str | None = None
    ) -> Report:
        async with self._open(where) as session:
            return (await check.check(session, request, listener, trace_id)).report

    async def rebase(
        self, where: Where, outcome: Outcome, listener: Listener, unhurried: bool = False
    ) -> Outcome:
        async with self._open(where) as session:
            return await rebase.rebase(session, outcome, listener, unhurried=unhurried)

    async def is_stale(self, where: Where, outcome: Outcome) -> bool:
        """Whether the files now differ from those that its verdict holds for."""
        return await asyncio.to_thread(self._open(where).snapshot.inputs) != outcome.inputs

    async def standing(self, where: Where, outcome: Outcome) -> Standing:
        return await asyncio.to_thread(rebase.standing, self._open(where), outcome)

    async def identify_change(self, where: Where) -> str:
        """The same for as long as a check would judge the same change."""
        return await asyncio.to_thread(check.identify_change, self._open(where))

    def check_committable(self, where: Where) -> None:
        commit.check_committable(self._open(where))

    def apply(self, where: Where, outcome: Outcome, allow_unproven: bool) -> Delivered:
        return Delivered(*apply.apply(self._open(where), outcome, allow_unproven))

    def commit(self, where: Where, outcome: Outcome) -> Delivered:
        outcome, branch = commit.commit(self._open(where), outcome)
        return Delivered(outcome, branch=branch)

    async def lint(self, where: Where) -> list[Diagnostic]:
        async with self._open(where) as session:
            return await inspect_file.lint(session)

    async def typecheck(self, where: Where) -> list[Diagnostic]:
        async with self._open(where) as session:
            return await inspect_file.typecheck(session)

    async def recall_live_results(self, where: Where, request: LiveRequest) -> Recalled:
        async with self._open(where) as session:
            return await live.recall(session, request)

    async def run_live_tests(
        self,
        where: Where,
        request: LiveRequest,
        listener: Callable[[LiveResults], None],
        loaded: LoadedSuite | None = None,
    ) -> LiveResults:
        """The listener hears the results so far: at each new failure, and now and then in between.

        `loaded` is given only if no glance could be taken with it.
        """
        async with self._open(where) as session:
            return await live.run_tests(session, request, listener, loaded)

    async def prepare_glances(
        self, where: Where, request: LiveRequest, loaded: LoadedSuite | None
    ) -> LoadedSuite | None:
        """Have a worker hold the tests, unless those that it has `loaded` still serve. None if it would not pay."""
        async with self._open(where) as session:
            return await glance.prepare(session, request, loaded)

    async def glance(
        self, where: Where, request: LiveRequest, loaded: LoadedSuite, go_on: Callable[[], bool]
    ) -> KnownFailure | None:
        """It tries a few tests at a time, for as long as `go_on` says to."""
        async with self._open(where) as session:
            return await glance.first_failure(session, request, loaded, go_on)

    async def build_map(
        self, where: Where, ask: Ask | None, listener: Listener = lambda _: None
    ) -> int | None:
        """Bring the test map up to date. Returns how many tests ran, or None if the user would rather not."""
        async with self._open(where) as session:
            return await build_map((await session.checks(NO_BUDGET, listener)).tester, session.snapshot, ask)

    async def share_map(self, where: Where, request: MapRequest, listener: Listener) -> list[str]:
        """Import results, record the suite or a shard of it, and export. Returns what to tell the user."""
        async with self._open(where) as session:
            return await share_map(session, request, listener)

    async def affected_tests(self, where: Where, request: CheckRequest) -> AffectedTests:
        async with self._open(where) as session:
            here = (where.folder or session.root).resolve().relative_to(session.root).as_posix()
            return await affected_tests(session, request, here)

    async def audit(self, where: Where, resume: bool = False) -> list[str]:
        """Run what the latest verdict left out, at the lowest priority. Returns the tests that it was wrong about."""
        async with self._open(where) as session:
            if not session.settings.audit:
                return []
            return sorted(await audit((await session.checks()).tester, session.snapshot, resume))

    async def doctor(self, where: Where, paid: bool = False) -> list[SetUpItem]:
        async with self._open(where) as session:
            found = redacted(await doctor.examine(session.snapshot, session.checks), session.redactor)
            found.append(
                await doctor.examine_model(session.settings, session.root, session.editor_model, paid)
            )
            return [*found, *(SetUpItem("settings", False, notice) for notice in session.notices)]

    async def run_workflows(
        self, where: Where, event: str | None, branch: str | None, job: str | None, listener: Listener
    ) -> CiReport:
        from assay.checks.workflows.head import read_head
        from assay.checks.workflows.running import WorkflowOrder, run_workflows
        from assay.checks.workflows.triggers import likely_triggers

        async with self._open(where) as session:
            if outside := [file for file in where.buffers if not file.is_relative_to(session.root)]:
                raise InputError(f"The patch changes {outside[0]}, which is outside the workspace.")
            head, tester = read_head(session.root), (await session.checks()).tester
            order = WorkflowOrder(head, likely_triggers(head, event, branch), job)
            report = await run_workflows(
                tester, session.snapshot, order, lambda now: listener(Stage("test", now))
            )
            return report.model_copy(update={"notes": [*session.notices, *report.notes]})

    async def call_tool(
        self, where: Where, draft: Draft, name: str, arguments: Mapping[str, Any]
    ) -> tuple[ToolReply, Draft]:
        """The draft holds a client's private edits from one call to the next."""
        async with self._open(where) as session:
            draft = draft.copy()
            checks = await session.checks()
            checks.tester.redactor.placeholders = draft.placeholders

            async def verify_draft(texts: Mapping[str, str | None]) -> Report:
                files = {session.root / path: text for path, text in texts.items()}
                # In a monorepo, the project nearest to the edit judges it.
                first = next((file for file in files if file.suffix == ".py"), next(iter(files)))
                return await self.verify(Where(first, where.folder), files, None)

            return await call_tool(
                ToolContext(session.snapshot, draft, checks, verify_draft), name, arguments
            ), draft
