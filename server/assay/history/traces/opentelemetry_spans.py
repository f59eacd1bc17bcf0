"""A run's spans in OpenTelemetry's form. Loading the SDK is slow, so import this only when it is needed."""

import hashlib
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from assay.history.traces.span import Attributes, Span
from assay.history.traces.tree import SpanTree

KIND, LINE = "assay.kind", "assay.line"
VERSION = version("assay-ls")
_SCOPE = InstrumentationScope("assay", VERSION)


def _context(tree: SpanTree, node: Span) -> SpanContext:
    # A group begins on the same line as its first call, and its kind may change as the trace grows.
    role = node.kind if node.kind in ("run", "model", "tool", "check") else "group"
    digest = hashlib.sha256(f"{tree.trace_id}:{role}:{node.line}".encode()).digest()
    return SpanContext(
        int(tree.trace_id, 16), int.from_bytes(digest[:8]), False, TraceFlags(TraceFlags.SAMPLED)
    )


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000


def spans_of(
    tree: SpanTree,
    *,
    content: bool,
    only_latest: bool = False,
    more: Callable[[Span], Attributes] = lambda _: {},
) -> list[ReadableSpan]:
    """Parents come first. `only_latest` leaves out what came before the edit was last carried over.

    The spans are past, so they are made whole, with no tracer: a tracer would sample, cut or drop them as the
    environment says, and belongs to whoever has embedded Assay.
    """
    # `Resource.create` needs a thread pool, and there is none while the process exits.
    resource = Resource({"service.name": "assay", "service.version": VERSION})
    resource = resource.merge(OTELResourceDetector().detect())

    def below(node: Span, parent: Span | None) -> Iterator[ReadableSpan]:
        attributes = {KIND: node.kind, LINE: node.line, **node.facts, **(node.content if content else {})}
        yield ReadableSpan(
            name=node.name,
            context=_context(tree, node),
            parent=parent and _context(tree, parent),
            resource=resource,
            attributes=attributes | more(node),
            events=[
                Event(moment.name, {"assay.message": moment.text} if content else {}, _nanoseconds(moment.at))
                for moment in node.moments
            ],
            kind=SpanKind.CLIENT if node.kind == "model" else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR, node.error) if node.error else Status(StatusCode.UNSET),
            start_time=_nanoseconds(node.start),
            end_time=_nanoseconds(node.end),
            instrumentation_scope=_SCOPE,
        )
        for child in node.children:
            yield from below(child, node)

    top = tree.latest if only_latest else tree.root
    return list(below(top, None if top is tree.root else tree.root))


def as_json(span: ReadableSpan) -> dict[str, Any]:
    """With OTLP's names, and ids that can be given back to `assay trace`."""
    assert span.context
    return {
        "trace_id": f"{span.context.trace_id:032x}",
        "span_id": f"{span.context.span_id:016x}",
        "parent_span_id": span.parent and f"{span.parent.span_id:016x}",
        "name": span.name,
        "kind": span.kind.name,
        "start_time_unix_nano": span.start_time,
        "end_time_unix_nano": span.end_time,
        "status": {"code": span.status.status_code.name, "message": span.status.description or ""},
        "attributes": dict(span.attributes or {}),
        "events": [
            {
                "name": event.name,
                "time_unix_nano": event.timestamp,
                "attributes": dict(event.attributes or {}),
            }
            for event in span.events
        ],
    }
