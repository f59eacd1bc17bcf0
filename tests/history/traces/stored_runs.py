"""Short ways to write a trace, for runs that the engine cannot be made to give, and to read one back."""

import json
from dataclasses import make_dataclass
from pathlib import Path

from assay.core.events import Checked, Finished, Judged, ModelCalled, Started, ToolCalled
from assay.core.report import Report, Round, TestCounts
from assay.core.secrets import Redactor
from assay.history.traces.rows import row_of
from assay.history.traces.store import TraceWriter, new_trace_id, read_trace
from assay.history.traces.tree import tree_of
from assay.workspace.config import load_settings
from mock_model import fenced

MEAN = """
-- stats.py --
def mean(values):
    return sum(values)
-- test_stats.py --
from stats import mean


def test_mean():
    assert mean([2, 4]) == 3
"""
RIGHT = fenced("def mean(values):\n    return sum(values) / len(values)")
DIFF = "--- a/stats.py\n+++ b/stats.py\n@@ -2 +2 @@\n-    return sum(values)\n+    return fmean(values)\n"
STARTED = Started("fix", "stats.py::mean", "")
BASELINE = [
    Checked("ruff", "0 findings", 0, baseline=True),
    Checked("pyright", "0 findings", 0, baseline=True),
    Checked("tests", "0 passed, 1 failed", 0, baseline=True),
]
CHECKS = [
    Checked("ruff", "0 new findings", 0),
    Checked("pyright", "0 new findings", 0),
    Checked("tests", "1 passed, 0 failed", 0),
]


def wrong(number):
    return fenced(f"def mean(values):\n    return sum(values) / {number}")


def asked(prompt="Fix mean in stats.py", reply="", purpose="edit"):
    return ModelCalled("openai:mock", "Be brief.", prompt, reply, 100, 20, 0.01, 0, purpose)


ToolTested = make_dataclass("ToolCalled", [("tested", bool, True)], bases=(ToolCalled,), frozen=True)
"""As stored traces may have it, from when running the tests used up a round."""


def tool(name, result="", ok=True, tested=False, **arguments):
    return (ToolTested if tested else ToolCalled)(name, json.dumps(arguments), result, ok, 0)


def judged(*objections, diff=DIFF, approach="first"):
    tried = Round(
        proposer="agent",
        approach=approach,
        passed=not objections,
        objections=list(objections),
        quality=100,
        seconds=0,
        tokens=0,
    )
    return Judged(tried, diff)


def finished(**fields):
    good = {"verdict": "verified", "message": "1 test passed.", "diff": DIFF, "iterations": 1, "quality": 100}
    return Finished(Report(**good | {"tests": TestCounts(ran=1, passed=1), "trace_id": ""} | fields))


def with_calls(*calls):
    """A good run, in which the model makes these calls before it edits and verifies."""
    ending = [tool("edit_file", path="stats.py"), *CHECKS, judged(), tool("verify_edit"), finished()]
    return [STARTED, *BASELINE, asked(), *calls, *ending]


def store(events, trace_id=None, root="/project", **flags):
    trace_id = trace_id or new_trace_id()
    writer = TraceWriter(load_settings([], flags=flags)[0], trace_id, Path(root), Redactor())
    for event in events:
        writer(event)
    return trace_id


def tree(trace_id):
    return tree_of(read_trace(load_settings([])[0], trace_id))


def shape(node):
    """Labels, nested as the spans are."""
    label = row_of(node).label
    return {label: [shape(child) for child in node.children]} if node.children else label
