"""Per-test results and executed lines from a command that runs as written. `worker/attached.py` reports them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from assay.core.results import TestId, TestResult, TestRun
from assay.execution.sandbox import Sandbox
from assay.execution.suite import ResultReader, Watched, lines_seen, recorder_setup

_WORST_FIRST = ("failed", "blocked", "passed", "skipped")


def merge_results(first: TestResult, second: TestResult) -> TestResult:
    """Of a test that ran twice: the worse result, with the lines of both."""
    worse = min(first, second, key=lambda result: _WORST_FIRST.index(result.status))
    return replace(
        worse, executed=union(first.executed, second.executed), columns=union(first.columns, second.columns)
    )


def union(
    first: Mapping[str, frozenset[Any]], second: Mapping[str, frozenset[Any]]
) -> dict[str, frozenset[Any]]:
    return {path: first.get(path, frozenset()) | second.get(path, frozenset()) for path in {*first, *second}}


@dataclass(frozen=True)
class Reported:
    run: TestRun
    outside: TestResult
    """What ran in no test, as if it were one. It is all there is to see of a plain script."""
    files_read: frozenset[str]


class Attachment:
    """For one command."""

    def __init__(self, sandbox: Sandbox, watch: Mapping[str, Watched]) -> None:
        self._folder = Path(mkdtemp(dir=sandbox.scratch / "notes"))
        (self._folder / "wanted").write_text(json.dumps(recorder_setup(sandbox, watch)))
        self.variables = {"_ASSAY_ATTACH": str(self._folder)}

    def _events(self) -> Iterator[dict[str, Any]]:
        # The command could have left a link here, which would lead out of the sandbox.
        for file in sorted(self._folder.glob("*.events")):
            lines = file.read_bytes().splitlines() if file.resolve() == file and file.is_file() else []
            for line in lines:
                with suppress(ValueError):  # Its process was killed as it wrote.
                    yield json.loads(line)

    def read(self, reader: ResultReader, name: TestId) -> Reported:
        """`name` is for what ran outside the tests."""
        events = list(self._events())
        seen: defaultdict[str | None, list[Any]] = defaultdict(list)
        for event in (event for event in events if event["event"] == "outside"):
            seen[event["test"]] += event["seen"]
        results: dict[TestId, TestResult] = {}
        for event in (event for event in events if event["event"] == "result"):
            result = reader.read(event | {"seen": [*event.get("seen", ()), *seen[event["id"]]]}, None)
            result = replace(result, id=TestId(reader.redactor.mask_id(result.id)), line=event.get("line", 1))
            results[result.id] = merge_results(results.get(result.id, result), result)
        late = (hit for event in events for hit in event.get("seen", ()) if hit[0] == "imported")
        imported = lines_seen([*seen[None], *late], "lines", "imported")
        run = TestRun(
            results, collected=tuple(test for test in results if not test.is_file), imported=imported
        )
        outside = reader.read({"id": name, "status": "passed", "seen": seen[None]}, None)
        return Reported(run, outside, frozenset(path for event in events for path in event.get("read", ())))
