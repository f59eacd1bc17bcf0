"""Each run's events, as JSON lines under its trace id. docs/dev/protocol.md gives the format."""

import json
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, cast

from pydantic_core import to_jsonable_python

from assay.core.errors import InputError, cannot_write
from assay.core.events import Event, Finished, TestsProgressed
from assay.core.report import Report
from assay.core.secrets import Redactor, each_text
from assay.core.settings import Settings
from assay.history.traces.otlp import sender_for
from assay.workspace.folders import data_folder

FORMAT = 1


def new_trace_id() -> str:
    """32 hexadecimal digits, as OpenTelemetry's are."""
    return uuid.uuid4().hex


def _folder(settings: Settings) -> Path:
    return data_folder(settings) / "traces"


def discard(settings: Settings, trace_id: str) -> None:
    with suppress(OSError):
        (_folder(settings) / f"{trace_id}.jsonl").unlink()


class TraceWriter:
    """A listener. Each event is on disk before the next, so a crash loses at most one line."""

    def __init__(self, settings: Settings, trace_id: str, root: Path, redactor: Redactor) -> None:
        self._file, self._redactor = _folder(settings) / f"{trace_id}.jsonl", redactor
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self._file.exists():
                self._write(
                    {"format": FORMAT, "trace_id": trace_id, "workspace": str(root), "at": time.time()}
                )
        except OSError as error:
            raise cannot_write(self._file.parent, error) from None
        self._sender = sender_for(settings)

    def _write(self, record: dict[str, Any]) -> None:
        with open(os.open(self._file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "w") as file:
            file.write(json.dumps(record) + "\n")

    def __call__(self, event: Event) -> None:
        if isinstance(event, TestsProgressed):
            return
        values = {field.name: getattr(event, field.name) for field in fields(event)}
        record = each_text(to_jsonable_python(values), self._redactor.redact)
        try:
            self._write({"event": type(event).__name__, "at": time.time(), **record})
            if self._sender and isinstance(event, Finished):
                # The file may have grown by the time that it is read, if the edit is carried over.
                size = self._file.stat().st_size
                self._sender.send(lambda: list(_records(self._file.read_bytes()[:size])))
        except OSError:
            return  # A full disk must not cost the user the edit.


def _records(data: bytes) -> Iterator[dict[str, Any]]:
    for line in data.decode(errors="replace").split("\n"):
        try:
            record = json.loads(line)
        except ValueError:
            continue  # A line that a crash cut short.
        if isinstance(record, dict):
            yield cast("dict[str, Any]", record)


def read_trace(settings: Settings, trace_id: str) -> list[dict[str, Any]]:
    """The header, then the events. The start of an id is enough."""
    files = (
        sorted(_folder(settings).glob(f"{trace_id}*.jsonl"))
        if re.fullmatch(r"[0-9a-f]{4,32}", trace_id)
        else []
    )
    if len(files) != 1:
        how = "Several traces start with" if files else "There is no trace"
        raise InputError(f"{how} {trace_id!r} in {_folder(settings)}. Use the trace_id of a report.")
    try:
        records = list(_records(files[0].read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {files[0]}: {error.strerror}.") from None
    if not records or records[0].get("format") != FORMAT or records[0].get("trace_id") != files[0].stem:
        raise InputError(f"{files[0]} is damaged, or from a later release of Assay.")
    return records


def recent_traces(settings: Settings, root: Path) -> Iterator[tuple[str, float]]:
    """The runs in `root`, or in a project below it, each with when it was last written to, newest first."""
    written: list[tuple[int, Path]] = []
    for file in _folder(settings).glob("*.jsonl"):
        with suppress(OSError):
            written.append((file.stat().st_mtime_ns, file))
    for at, file in sorted(written, reverse=True):
        with suppress(OSError), file.open("rb") as lines:
            for header in _records(lines.readline()):
                if Path(str(header.get("workspace"))).is_relative_to(root):
                    yield file.stem, at / 1e9


def latest_trace_id(settings: Settings, root: Path) -> str:
    for trace_id, _ in recent_traces(settings, root):
        return trace_id
    raise InputError(f"Assay has not run in {root}. Give the trace_id of a report, or run `assay fix` first.")


def page_file(settings: Settings, trace_id: str) -> Path:
    """Where a run's page goes if the user names no place: it holds their code, as the trace does."""
    return _folder(settings) / f"{trace_id}.html"


def read_report(settings: Settings, trace_id: str) -> Report:
    """The run's latest report: an edit that was carried over has more than one."""
    reports = [r["report"] for r in read_trace(settings, trace_id) if r.get("event") == Finished.__name__]
    if not reports:
        raise InputError(f"The run {trace_id} has no report: it is still going, or it was killed.")
    return Report.model_validate(reports[-1])
