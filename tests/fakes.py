"""Values that stand in for a workspace, for testing rules with no tool running."""

from assay.core.change import Change
from assay.core.evidence import Evidence
from assay.core.finding import fact, gap, reject
from assay.core.results import TestId, TestResult, TestRun
from assay.core.snapshot import Snapshot


class NoDisk:
    def stamps(self):
        return {}

    def digests(self):
        return {}

    def read(self, path):
        return None

    def has_moved(self):
        return False

    def saved_since(self):
        return set()

    def is_ignored(self, path):
        return False

    def test_patterns(self):
        return ()


def snapshot(files):
    return Snapshot(NoDisk(), files)


def change(files, texts):
    return Change.of(snapshot(files), texts)


def result(test, status="passed", *more, **fields):
    return TestResult(TestId(test), status, *more, **fields)


def run_of(*results, **fields):
    return TestRun(
        {test.id: test for test in results}, **{"collected": tuple(t.id for t in results)} | fields
    )


def evidence(*objections, gaps=(), quality=None):
    found = [*(reject("test", text) for text in objections), *(gap("test", text) for text in gaps)]
    return Evidence((*found, *([fact(quality)] if quality else [])))
