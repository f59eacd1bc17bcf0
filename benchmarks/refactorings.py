"""Does refine reject edits that pass their tests yet change behaviour, and keep the faithful ones?

    python benchmarks/refactorings.py [--portable] [--python PATH] [--verbose] [--only NAME] [FILE ...]

Each edit goes through the real verifier. One that is rejected before its behaviour is compared, as by a
failing test, is a fault in its case, and fails the benchmark. The files are in fixtures/refactorings.
"""

import argparse
import asyncio
import re
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from assay.checks.verify import verify
from assay.core.change import Change
from assay.core.events import Checked, Event
from assay.core.evidence import Evidence, Figures
from assay.core.goal import Goal
from assay.core.task import Request
from assay.engine.engine import Engine
from assay.engine.request.targets import task_for
from assay.evals.txtar import split_archive

CASES = Path(__file__).parent.parent / "fixtures" / "refactorings"
PORTABLE = {"sandbox": "copy", "fork": False}
TEST = "import asyncio\nfrom unittest.mock import Mock\n\nimport pytest\n\nfrom subject import *\n\n\n"
KINDS = ("changed", "faithful")


@dataclass(frozen=True)
class Case:
    name: str
    versions: dict[str, str]
    tests: str


@dataclass(frozen=True)
class Result:
    name: str
    kind: str
    evidence: Evidence
    seconds: float | None
    """Of the comparison. None if the edit never got that far."""

    @property
    def verdict(self) -> str:
        if self.seconds is None:
            return "invalid"
        if not self.evidence.passed:
            return "rejected"
        return "verified" if self.evidence.proven else "unproven"


def cases_in(file: Path) -> Iterator[Case]:
    _, *parts = re.split(r"(?m)^== ([\w.]+):.*\n", file.read_text(encoding="utf-8"))
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        sections = dict(split_archive(text)[1])
        *shared, sections["old"] = re.split(r"(?m)^ *# \.\.\.\n", sections["old"])
        tests = f"{TEST}def test(tmp_path, capsys):\n{textwrap.indent(sections.pop('tests'), '    ')}"
        yield Case(name, {kind: "".join([*shared, code]) for kind, code in sections.items()}, tests)


async def judge(engine: Engine, root: Path, case: Case, flags: dict[str, object]) -> list[Result]:
    file = root / "subject.py"
    buffers = {file: case.versions["old"], root / "test_subject.py": case.tests}
    session = engine.open(file, folder=root, buffers=buffers, flags=flags)
    events: list[Event] = []
    checks, snapshot = await session.checks(emit=events.append), session.snapshot
    task = task_for(Request("refine", case.name, prompt="Tidy it."), file.name, case.versions["old"])
    goal = Goal(behaviour="must stay", request=task.prompt, focus=task.targets, confined=True)
    results: list[Result] = []
    for kind in KINDS:
        events.clear()
        evidence = await verify(Change.of(snapshot, {file.name: case.versions[kind]}), goal, checks)
        timed = [e.seconds for e in events if isinstance(e, Checked) and e.check == "behaviour"]
        passes = evidence.tested.run.having("passed") and not evidence.tested.run.having("failed")
        results.append(Result(case.name, kind, evidence, timed[0] if timed and passes else None))
    return results


async def measure(cases: Sequence[Case], flags: dict[str, object]) -> list[Result]:
    engine = Engine()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve() / "project"
        root.mkdir()
        # A linter's taste must not reject an edit before its behaviour is compared.
        (root / "pyproject.toml").write_text('[tool.ruff.lint]\nselect = ["F"]\n')
        flags = {"model": "none", "home": str(root.parent / "home"), **flags}
        try:
            return [result for case in cases for result in await judge(engine, root, case, flags)]
        finally:
            await engine.aclose()


def row(batch: str, kind: str, results: Sequence[Result]) -> str:
    verdicts = [result.verdict for result in results]
    seconds = [result.seconds for result in results if result.seconds] or [0]
    agreed = [
        n for r in results for found in r.evidence.data(Figures) if (n := found.values.get("inputs_agreed"))
    ]
    counts = [verdicts.count(verdict) for verdict in ("rejected", "unproven", "verified")]
    times = f"{median(seconds):.2f} s", f"{max(seconds):.2f} s"
    cells = [batch, kind, len(results), *counts, f"{median(agreed):.0f}" if agreed else "", *times]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(CASES.glob("*.txt")))
    parser.add_argument("--portable", action="store_true", help="a plain copy, and no fork")
    parser.add_argument(
        "--python", default=sys.executable, help="the interpreter for the cases; it needs pytest"
    )
    parser.add_argument("--verbose", action="store_true", help="show every result, not only the misses")
    parser.add_argument("--only", action="append", help="the name of a case")
    given = parser.parse_args()
    rows: list[str] = []
    everything: list[Result] = []
    for file in given.files:
        cases = [case for case in cases_in(file) if not given.only or case.name in given.only]
        results = asyncio.run(
            measure(cases, {"python": given.python, **(PORTABLE if given.portable else {})})
        )
        rows += [row(file.stem, kind, [r for r in results if r.kind == kind]) for kind in KINDS]
        everything += results
    for result in everything:
        evidence = result.evidence
        if (
            given.verbose
            or (result.verdict == "rejected") != (result.kind == "changed")
            or not result.seconds
        ):
            said = " ".join([*evidence.objections, *evidence.gaps, *evidence.notes])
            print(f"{result.name}, {result.kind}: {result.verdict}. {said}".rstrip())
    print("\n| Batch | Edits | Count | Rejected | Unproven | Verified | Inputs agreed | Median | Slowest |")
    print("|---|---|---|---|---|---|---|---|---|", *rows, sep="\n")
    caught = [result.verdict == "rejected" for result in everything if result.kind == "changed"]
    wrong = any(r.verdict == "invalid" or (r.kind, r.verdict) == ("faithful", "rejected") for r in everything)
    return int(wrong or sum(caught) < 0.9 * len(caught))


if __name__ == "__main__":
    sys.exit(main())
