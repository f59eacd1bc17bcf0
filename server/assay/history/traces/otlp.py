"""Sending a finished run to the user's collector, on a thread. With no endpoint, OpenTelemetry is not loaded."""

import atexit
import importlib
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from assay.core.settings import Settings

_PATH = "/v1/traces"
_SECONDS_AT_EXIT = 2.0
_MOST_AT_ONCE = 64
"""Spans in one request. With their content they are large, and collectors refuse a large request."""
_THREAD = "assay-otlp"
_log = logging.getLogger(__name__)

_Read = Callable[[], list[dict[str, Any]]]


def endpoint_of(settings: Settings) -> str | None:
    """The full address for spans, or None if they are to stay here."""
    variable = os.environ.get
    if variable("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    if settings.otlp_endpoint:
        return settings.otlp_endpoint.rstrip("/").removesuffix(_PATH) + _PATH
    if variable("OTEL_TRACES_EXPORTER", "").strip().lower() == "none":
        return None
    base = variable("OTEL_EXPORTER_OTLP_ENDPOINT")
    return variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or (base.rstrip("/") + _PATH if base else None)


def _start(name: str, work: Callable[[], None]) -> None:
    with suppress(RuntimeError):  # The process is exiting, or has too many threads.
        threading.Thread(target=work, name=name, daemon=True).start()


def _not_sent(reason: object) -> None:
    # The address may hold a password, so it is not named.
    _log.warning(
        "assay: the trace was not sent to the OTLP endpoint: %s. `assay trace` still has it.", reason
    )


def _wait_a_little() -> None:
    deadline = time.monotonic() + _SECONDS_AT_EXIT
    for thread in threading.enumerate():
        if thread.name == _THREAD:
            thread.join(max(0, deadline - time.monotonic()))
            if thread.is_alive():
                _not_sent("it did not answer in time")
                return


def _load() -> None:
    with suppress(Exception):  # Sending meets the same error, and reports it.
        importlib.import_module("assay.history.traces.opentelemetry_spans")
        importlib.import_module("opentelemetry.exporter.otlp.proto.http.trace_exporter")


@cache
def _prepare() -> None:
    """Load while the run works, so that the wait at exit is all for the collector."""
    atexit.register(_wait_a_little)
    # The exporter logs every retry. One line of ours says enough.
    logging.getLogger("opentelemetry.exporter.otlp.proto.http.trace_exporter").addHandler(
        logging.NullHandler()
    )
    _start(f"{_THREAD}-load", _load)


@dataclass(frozen=True)
class Sender:
    endpoint: str
    content: bool

    def send(self, read: _Read) -> None:
        """Returns at once, and never raises. `read` gives the trace, up to the `Finished` that is meant."""
        _start(_THREAD, lambda: self._send(read))

    def _send(self, read: _Read) -> None:
        try:
            if not self._export(read):
                _not_sent("it could not be reached, or refused the spans")
        except Exception as error:  # noqa: BLE001
            _not_sent(type(error).__name__)

    def _export(self, read: _Read) -> bool:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace.export import SpanExportResult

        from assay.history.traces.opentelemetry_spans import spans_of
        from assay.history.traces.tree import tree_of

        spans = spans_of(tree_of(read()), content=self.content, only_latest=True)
        exporter = OTLPSpanExporter(self.endpoint)
        try:
            batches = (spans[start : start + _MOST_AT_ONCE] for start in range(0, len(spans), _MOST_AT_ONCE))
            return all(exporter.export(batch) == SpanExportResult.SUCCESS for batch in batches)
        finally:
            exporter.shutdown()


def sender_for(settings: Settings) -> Sender | None:
    if not (endpoint := endpoint_of(settings)):
        return None
    _prepare()
    return Sender(endpoint, settings.otlp_content)
