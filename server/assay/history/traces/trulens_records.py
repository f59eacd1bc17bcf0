"""Recording runs in a TruLens database, and having TruLens score them.

TruLens is slow to load and takes over the process's tracer provider. Only `trulens_store` imports this.
"""

# TruLens gives pandas frames, and neither they nor its exporter have types here.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false, reportMissingTypeStubs=false

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import sqlalchemy
from opentelemetry.sdk.trace.export import SpanExportResult
from trulens.core import Metric, Selector, TruSession
from trulens.core.database.connector import DefaultDBConnector
from trulens.core.feedback.selector import ProcessedContentNode, Trace
from trulens.core.schema.app import AppDefinition
from trulens.experimental.otel_tracing.core.exporter.connector import TruLensOtelSpanExporter
from trulens.otel.semconv.trace import ResourceAttributes, SpanAttributes

from assay.core.errors import InputError
from assay.history.traces.metrics import METRICS, MODEL_TOOL_CALLS, MetricScore
from assay.history.traces.opentelemetry_spans import KIND, LINE, VERSION, spans_of
from assay.history.traces.span import Attributes, Span
from assay.history.traces.tree import SpanTree

_APP = "assay"
_REVISION = "assay.revision"
_RUNS_AT_ONCE = 50
"""TruLens starts a thread for each, and drops scores that overflow its queue."""
_Type = SpanAttributes.SpanType
_TYPES = {"model": _Type.GENERATION, "tool": _Type.TOOL, "check": _Type.TOOL}


def _revision(tree: SpanTree) -> str:
    return f"{VERSION}:{tree.lines}"


def _app(tree: SpanTree) -> AppDefinition:
    """A version is a model, so that TruLens's leaderboard compares models."""
    root_class = {"name": "Engine", "module": {"module_name": "assay.engine.session"}}
    model = tree.report and tree.report.model
    return AppDefinition(app_name=_APP, app_version=model or "no model", root_class=root_class, app={})


def _tags(tree: SpanTree, app: AppDefinition, span: Span) -> Attributes:
    """TruLens drops a span that lacks these, and says nothing."""
    kind = _Type.RECORD_ROOT if span is tree.root else _TYPES.get(span.kind, _Type.WORKFLOW_STEP)
    tags: Attributes = {
        ResourceAttributes.APP_NAME: app.app_name,
        ResourceAttributes.APP_VERSION: app.app_version,
        ResourceAttributes.APP_ID: app.app_id,
        SpanAttributes.RECORD_ID: tree.trace_id,
        SpanAttributes.INPUT_ID: tree.trace_id,
        SpanAttributes.RUN_NAME: "",
        SpanAttributes.SPAN_TYPE: kind.value,
    }
    if span is tree.root:
        asked = map(span.text, ("assay.action", "assay.target", "assay.prompt"))
        ended = map(tree.latest.text, ("assay.verdict", "assay.message", "assay.diff"))
        tags[SpanAttributes.RECORD_ROOT.INPUT] = "\n".join(filter(None, asked))
        tags[SpanAttributes.RECORD_ROOT.OUTPUT] = "\n".join(filter(None, ended))
        tags[_REVISION] = _revision(tree)
    elif span.kind == "model":
        read, written = span.count("gen_ai.usage.input_tokens"), span.count("gen_ai.usage.output_tokens")
        tags[SpanAttributes.COST.MODEL] = span.text("gen_ai.request.model")
        tags[SpanAttributes.COST.NUM_PROMPT_TOKENS] = read
        tags[SpanAttributes.COST.NUM_COMPLETION_TOKENS] = written
        tags[SpanAttributes.COST.NUM_TOKENS] = read + written
        if "assay.cost" in span.facts:
            tags[SpanAttributes.COST.COST] = span.facts["assay.cost"]
    return tags


def _span(stored: ProcessedContentNode) -> Span:
    event: Any = stored.event
    attributes = event["record_attributes"]
    children = sorted(map(_span, stored.children), key=lambda child: child.line)
    return Span(
        attributes[KIND], event["record"]["name"], attributes[LINE], facts=attributes, children=children
    )


def evaluate(trace: Trace, metric: str) -> tuple[float, dict[str, str]]:
    """What TruLens calls, with the spans that it has stored."""
    score = METRICS[metric](_span(trace.processed_content_roots[0]))
    return score.value, {"explanation": score.reason}


class _Database:
    def __init__(
        self, session: TruSession, connector: DefaultDBConnector, exporter: TruLensOtelSpanExporter
    ) -> None:
        self._session, self._connector, self._exporter = session, connector, exporter

    def _events(self, trees: Sequence[SpanTree]) -> Any:
        return self._session.get_events(_APP, None, record_ids=[tree.trace_id for tree in trees])

    def _delete(self, events: list[str]) -> None:
        """TruLens can only add events, so this goes to its table."""
        database: Any = self._connector.db
        table = database.orm.Event
        with database.session.begin() as transaction:
            transaction.execute(sqlalchemy.delete(table).where(table.event_id.in_(events)))

    def record(self, trees: Sequence[SpanTree]) -> None:
        """A run that is there already is left alone, unless it has gone on since."""
        events = self._events(trees)
        stored: dict[str, dict[str, Any]] = {tree.trace_id: {} for tree in trees}
        for event, attributes in zip(events["event_id"], events["record_attributes"], strict=True):
            stored[attributes[SpanAttributes.RECORD_ID]][event] = attributes.get(_REVISION)
        for tree in trees:
            if _revision(tree) in stored[tree.trace_id].values():
                continue
            self._delete(list(stored[tree.trace_id]))
            app = _app(tree)
            self._connector.add_app(app)
            spans = spans_of(tree, content=True, more=partial(_tags, tree, app))
            if self._exporter.export(spans) != SpanExportResult.SUCCESS:
                raise InputError(
                    f"TruLens could not store the run {tree.trace_id}. Is its database writable?"
                )

    def compute(self, trees: Sequence[SpanTree]) -> None:
        """TruLens itself passes over the scores that it has."""
        with_tools = [tree for tree in trees if any(tree.root.walk("tool"))]
        for chosen, names in ((trees, METRICS.keys() - {MODEL_TOOL_CALLS}), (with_tools, {MODEL_TOOL_CALLS})):
            metrics = [
                Metric(
                    name=name, implementation=evaluate, selectors={"trace": Selector(trace_level=True)}
                ).with_arguments(metric=name)
                for name in sorted(names)
            ]
            if chosen:
                self._session.compute_feedbacks_on_events(self._events(chosen), metrics)
        self._session.force_flush()

    def scores(self, trees: Sequence[SpanTree]) -> dict[str, dict[str, MetricScore]]:
        records: Any = self._session.get_records_and_feedback(record_ids=[t.trace_id for t in trees])[0]
        found: dict[str, dict[str, MetricScore]] = {tree.trace_id: {} for tree in trees}
        for row in records.to_dict("records"):
            for name in METRICS:
                calls = row.get(f"{name}_calls")
                if isinstance(calls, list) and row[name] is not None and row[name] >= 0:
                    reasons: list[str] = [call["meta"]["explanation"] for call in calls if "meta" in call]
                    found[row["record_id"]][name] = MetricScore(
                        float(row[name]), reasons[-1] if reasons else ""
                    )
        return found


@contextmanager
def _opened(url: sqlalchemy.URL) -> Generator[_Database]:
    engine = sqlalchemy.create_engine(url)
    connector = DefaultDBConnector(database_engine=engine)
    # Naming the exporter leaves TruLens no other place to send anything.
    exporter = TruLensOtelSpanExporter(connector)
    try:
        yield _Database(TruSession(connector, span_exporter=exporter), connector, exporter)
    finally:
        # A session is a singleton, and would go on writing here after another database was asked for.
        exporter.disable()
        TruSession.delete_singleton(TruSession)
        engine.dispose()


def scored(url: sqlalchemy.URL, trees: Sequence[SpanTree]) -> dict[str, dict[str, MetricScore]]:
    found: dict[str, dict[str, MetricScore]] = {}
    with _opened(url) as database:
        for start in range(0, len(trees), _RUNS_AT_ONCE):
            some = trees[start : start + _RUNS_AT_ONCE]
            database.record(some)
            database.compute(some)
            found |= database.scores(some)
    return found
