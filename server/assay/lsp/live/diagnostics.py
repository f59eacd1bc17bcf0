"""Keeping each document's squiggles in step with the typing."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field

from lsprotocol import types

from assay.core.diagnostic import Diagnostic
from assay.core.errors import InputError
from assay.core.live import FailurePlace, KnownFailure
from assay.core.settings import Settings
from assay.lsp.client.capabilities import ClientFeatures
from assay.lsp.client.editor import Editor
from assay.lsp.client.tasks import Tasks
from assay.lsp.live.shown import ShownResults, line_in
from assay.lsp.sessions import OpenedDocument, Sessions
from assay.lsp.text.documents import Document, Documents
from assay.lsp.text.positions import line_map, line_range, position

TEST_FAILED = "test-failed"

_RUFF_PAUSE_SECONDS = 0.025
_PYRIGHT_PAUSE_SECONDS = 0.3
_IMPORTERS_PAUSE_SECONDS = 1.5
_MOST_RELATED = 10


@dataclass
class _Findings:
    by_source: dict[str, tuple[str, list[Diagnostic]]] = field(
        default_factory=dict[str, tuple[str, list[Diagnostic]]]
    )
    """Each with the text that it was found in."""
    settings: Settings | None = None
    linted: str | None = None
    """The text that ruff last saw, or would have if it were on."""
    beside: object = None
    """The buffers at that time."""
    typechecking: asyncio.Task[None] | None = None


class Diagnostics:
    def __init__(
        self,
        editor: Editor,
        client: ClientFeatures,
        documents: Documents,
        sessions: Sessions,
        tasks: Tasks,
        shown: ShownResults,
    ) -> None:
        self._shown, self._failures = shown, shown.failures()
        shown.listen(self._results_changed)
        self._editor, self._client, self._documents = editor, client, documents
        self._sessions, self._tasks = sessions, tasks
        self._findings: dict[Document, _Findings] = {}
        self._published: dict[Document, types.PublishDiagnosticsParams] = {}

    def refresh(self, document: Document) -> None:
        """Check the document at the next pause in typing."""
        if document.is_python:
            self._findings.setdefault(document, _Findings())
            self._tasks.replace((self, document), self._check(document))

    def edited(self, document: Document) -> None:
        self.refresh(document)
        self._tasks.replace(self, self._check_importers())

    async def _check_importers(self) -> None:
        """Types cross files, so each document is checked again once the typing has stopped."""
        await asyncio.sleep(_IMPORTERS_PAUSE_SECONDS)
        buffers = self._documents.buffers()
        for document, findings in self._findings.items():
            if findings.settings and findings.settings.pyright_diagnostics and findings.beside != buffers:
                self.refresh(document)

    def forget(self, document: Document) -> None:
        self._tasks.cancel((self, document))
        self._published.pop(document, None)
        if self._findings.pop(document, None):
            params = types.PublishDiagnosticsParams(document.uri, [])
            self._editor.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)

    def current(self, document: Document) -> list[Diagnostic]:
        """What is known of the document's present text. It runs nothing."""
        found = self._findings.get(document, _Findings()).by_source.values()
        return [
            diagnostic for text, diagnostics in found if text == document.text for diagnostic in diagnostics
        ]

    def failures_in(self, document: Document) -> dict[int, list[KnownFailure]]:
        settings = self._findings.get(document, _Findings()).settings
        return self._shown.by_line(document) if settings and settings.test_diagnostics else {}

    def _results_changed(self) -> None:
        if self._failures == (failures := self._shown.failures()):
            return
        self._failures = failures
        for document, findings in self._findings.items():
            if findings.linted == document.text:  # Otherwise ruff is about to publish.
                self._publish(document)
        self.refresh_lenses()

    def refresh_lenses(self) -> None:
        if self._client.refreshes_lenses:
            self._editor.post(types.WORKSPACE_CODE_LENS_REFRESH)

    async def _check(self, document: Document) -> None:
        await asyncio.sleep(_RUFF_PAUSE_SECONDS)
        opened = await self._sessions.open(document)
        findings, settings = self._findings[document], opened.workspace.settings
        before, findings.settings = findings.settings, settings
        if before != settings:
            self.refresh_lenses()
        if not settings.pyright_diagnostics:
            findings.by_source.pop("pyright", None)
        if settings.ruff_diagnostics:
            findings.by_source["ruff"] = opened.text, await self._found(opened.service.lint(opened.where))
        else:
            findings.by_source.pop("ruff", None)
        findings.linted, findings.beside = opened.text, opened.where.buffers
        self._publish(document)
        if settings.pyright_diagnostics:
            await asyncio.sleep(_PYRIGHT_PAUSE_SECONDS)
            # A keystroke must not cancel pyright itself, or it would never get warm while the user types.
            if findings.typechecking:
                await asyncio.wait([findings.typechecking])
            findings.typechecking = self._tasks.spawn(self._typecheck(opened, findings))

    async def _typecheck(self, opened: OpenedDocument, findings: _Findings) -> None:
        found = await self._found(opened.service.typecheck(opened.where))
        wanted = findings.settings and findings.settings.pyright_diagnostics
        if wanted and opened.document in self._findings:
            findings.by_source["pyright"] = opened.text, found
            # Otherwise ruff is about to publish for the newer text.
            if findings.linted == opened.document.text:
                self._publish(opened.document)

    async def _found(self, check: Awaitable[list[Diagnostic]]) -> list[Diagnostic]:
        try:
            return await check
        except InputError as error:
            self._editor.warn_once(str(error))
            return []

    def _publish(self, document: Document) -> None:
        shown = [
            carried
            for text, diagnostics in self._findings[document].by_source.values()
            for diagnostic in diagnostics
            if (carried := self._carried(diagnostic, text, document.text))
        ]
        shown += [self._failed(document, line, group) for line, group in self.failures_in(document).items()]
        params = types.PublishDiagnosticsParams(document.uri, shown, document.version)
        # On any publication VS Code drops the actions of an open light bulb, and a click then does nothing.
        if params != self._published.get(document):
            self._published[document] = params
            self._editor.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)

    def _carried(self, found: Diagnostic, then: str, now: str) -> types.Diagnostic | None:
        """Until its check has run again, a finding moves with its line, and goes if that line is edited."""
        line, unchanged = line_map(then, now)(found.line)
        if not unchanged:
            return None
        start = position(now, line, found.column, self._client.encoding)
        end = position(now, line + found.end_line - found.line, found.end_column, self._client.encoding)
        is_error = not found.advisory and (found.source == "pyright" or "syntax" in found.rule)
        return types.Diagnostic(
            range=types.Range(start, end),
            message=found.message,
            severity=types.DiagnosticSeverity.Error if is_error else types.DiagnosticSeverity.Warning,
            code=found.rule,
            code_description=types.CodeDescription(found.url) if found.url else None,
            source=f"assay ({found.source})",
        )

    def _failed(self, document: Document, line: int, group: list[KnownFailure]) -> types.Diagnostic:
        related = [
            types.DiagnosticRelatedInformation(
                self._location(place), failure.id if place is failure.test else f"{failure.name} runs this"
            )
            for failure in group[:_MOST_RELATED]
            for place in failure.places
            if place.file != document.file or line_in(document.text, place) != line
        ]
        others = f" (and {len(group) - 1} more)" if group[1:] else ""
        return types.Diagnostic(
            range=line_range(document.text, line, self._client.encoding),
            message=f"{group[0].name} fails{others}: {group[0].message}",
            severity=types.DiagnosticSeverity.Error,
            code=TEST_FAILED,
            source="assay (tests)",
            related_information=related,
        )

    def _location(self, place: FailurePlace) -> types.Location:
        document = self._documents.at(place.file)
        text = document.text if document else place.text
        span = line_range(text, line_in(text, place), self._client.encoding)
        return types.Location(self._documents.uri_of(place.file), span)
