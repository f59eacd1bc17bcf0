import queue
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from assay.core.events import Checked, Noticed, Stage, Started
from assay.core.settings import Settings
from assay.history.traces.opentelemetry_spans import spans_of
from assay.history.traces.otlp import endpoint_of
from history.traces.stored_runs import BASELINE, CHECKS, STARTED, asked, finished, judged, store, tool, tree

PRIVATE_RUN = [
    Started("fix", "private0.py::mean", "private1"),
    Stage("plan", "private2"),
    asked("private3", "private4"),
    tool("read_file", "private5", path="private6"),
    Checked("guards", "private7", 0),
    judged("private8", diff="private9", approach="privateA"),
    Noticed("privateB"),
    finished(message="privateC", diff="privateD"),
]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Keep test output quiet."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.put((self.path, self.headers, body))
        self.server.answering.wait()
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.answering, self.status = queue.Queue(), threading.Event(), 200
        self.answering.set()

    def spans(self):
        """Those of the next request."""
        path, self.headers, self.body = self.requests.get(timeout=60)
        assert path == "/v1/traces"
        (resource,) = ExportTraceServiceRequest.FromString(self.body).resource_spans
        return list(resource.scope_spans[0].spans)


@pytest.fixture
def collector(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.answering.set()
        wait_for_senders()
        server.shutdown()


def wait_for_senders():
    for thread in threading.enumerate():
        if thread.name == "assay-otlp":
            thread.join()


def in_a_process(code):
    """`code` follows a finished run, whose writer was the first thing to need OpenTelemetry."""
    start = """if True:
        import sys
        from pathlib import Path
        from assay.core.events import Finished, Started
        from assay.core.report import Report
        from assay.core.secrets import Redactor
        from assay.history.traces.store import TraceWriter
        from assay.workspace.config import load_settings
        writer = TraceWriter(load_settings([])[0], "ab" * 16, Path(), Redactor())
        writer(Started("fix", "", ""))
        writer(Finished(Report(verdict="clean", message="", trace_id="")))
    """
    command = [sys.executable, "-c", f"{start}\n{code}"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_content_goes_out_only_when_it_is_asked_for(collector):
    trace_id = store(PRIVATE_RUN, root="/privateE", otlp_endpoint=collector.url)
    sent = collector.spans()
    assert {span.trace_id.hex() for span in sent} == {trace_id}
    assert [span.name for span in sent] == [
        "assay fix",
        "round",
        "chat mock",
        "execute_tool read_file",
        "check guards",
    ]
    assert b"private" not in collector.body and b"Be brief" not in collector.body
    store(PRIVATE_RUN, root="/privateE", otlp_endpoint=collector.url, otlp_content=True)
    collector.spans()
    assert all(f"private{number:X}".encode() in collector.body for number in range(15))


def test_each_span_is_sent_once_though_the_edit_is_carried_over(collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue")
    collector.answering.clear()  # The run goes on, whether or not the collector answers.
    trace_id = store([*PRIVATE_RUN, STARTED, *BASELINE, *CHECKS, finished()])
    sent = [int.from_bytes(span.span_id) for span in (*collector.spans(), *collector.spans())]
    assert sorted(sent) == sorted(span.context.span_id for span in spans_of(tree(trace_id), content=False))
    assert collector.headers["x-team"] == "blue"


def test_a_collector_that_refuses_costs_one_line(collector, caplog):
    collector.status = 400
    trace_id = store(PRIVATE_RUN, otlp_endpoint=collector.url)
    wait_for_senders()
    assert tree(trace_id).report and "was not sent" in caplog.text


@pytest.mark.slow
def test_a_process_sends_as_it_exits_and_does_not_wait_for_ever(collector, monkeypatch):
    monkeypatch.setenv("ASSAY_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600")
    collector.answering.clear()
    # A real run lasts long enough for the loading to finish.
    loaded = "import threading; [t.join() for t in threading.enumerate() if t.name == 'assay-otlp-load']"
    assert "did not answer in time" in in_a_process(loaded).stderr
    assert collector.spans()[0].trace_id.hex() == "ab" * 16


def test_with_no_endpoint_opentelemetry_is_never_loaded():
    loaded = in_a_process("import assay.cli.app, assay.lsp.handlers; print(*sys.modules)").stdout
    assert "opentelemetry" not in loaded and "trulens" not in loaded


@pytest.mark.parametrize(
    ("setting", "variables", "endpoint"),
    [
        (None, {}, None),
        ("http://a/", {"EXPORTER_OTLP_ENDPOINT": "http://b"}, "http://a/v1/traces"),
        ("http://a/v1/traces", {}, "http://a/v1/traces"),
        (
            None,
            {"EXPORTER_OTLP_ENDPOINT": "http://b", "EXPORTER_OTLP_TRACES_ENDPOINT": "http://c"},
            "http://c",
        ),
        (None, {"EXPORTER_OTLP_ENDPOINT": "http://b", "TRACES_EXPORTER": "none"}, None),
        ("http://a", {"SDK_DISABLED": "true"}, None),
    ],
)
def test_which_endpoint_wins(setting, variables, endpoint, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    assert endpoint_of(Settings(otlp_endpoint=setting)) == endpoint
