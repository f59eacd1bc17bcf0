"""Bugs that maintainers fixed: does Assay find the place?

prompt   From the failing tests alone: the faulty lines are in the first prompt, whose size includes the tools' schemas
tests    The rank of the first faulty function, from the failing tests
words    The same, from the commit's message, with no failing test

The faulty lines are those that the fix changes or deletes, or the one above each that it adds, in at least one
function or assignment. Each bug's coverage is cached, so a change of the ranking costs no test runs.
"""

import asyncio
import json
import pickle
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import median

from checkouts import Checkout, Row, checked_out, name_of, parser_for, pick, read_rows

from assay.core.budget import Budget
from assay.core.evidence import Baseline
from assay.core.goal import Goal
from assay.core.results import TestResult, TestRun
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.snapshot import Snapshot
from assay.core.task import Target, Task
from assay.core.text import hunks, split_lines
from assay.engine.diagnosis.failing_tests import find_failures
from assay.engine.diagnosis.suspects import narrow_by_tests
from assay.engine.engine import Engine
from assay.engine.request.targets import whole_file
from assay.proposers.agent.toolkit import own_spec
from assay.proposers.base import Case
from assay.proposers.models.exchange import estimate_tokens
from assay.proposers.prompting.approaches import FIRST
from assay.proposers.prompting.prompt import ROOMY, Brief
from assay.testing.fault_localization import locate
from assay.tools.calling import TOOLS
from assay.workspace.files import Files
from assay.workspace.project import find_project
from assay.workspace.symbol_index import SymbolIndex, symbols_in

Coverage = tuple[Sequence[TestResult], Sequence[TestResult]]
BUDGET = 8000


async def record(row: Row, root: Path) -> Coverage:
    engine = Engine()
    with tempfile.TemporaryDirectory() as home:
        try:
            session = engine.open(None, folder=root, flags={"home": home, "model": "none"})
            files = frozenset(path for path in row["test_files"] if path.endswith(".py"))
            found = await find_failures(
                (await session.checks()).tester, session.snapshot, files, lambda _: True
            )
        finally:
            await engine.aclose()
    return list(found.failing), list(found.passing)


def coverage_of(row: Row, root: Path, work: Path) -> Coverage:
    file = work / "coverage-1" / f"{name_of(row)}.pickle"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(pickle.dumps(asyncio.run(record(row, root))))
    return pickle.loads(file.read_bytes())


def faulty_lines(path: str, old: str, new: str) -> dict[Target, list[str]]:
    """By the function, class or assignment that holds them. A docstring is not at fault."""
    lines, found = split_lines(old), dict[Target, list[str]]()
    code = [n for n, line in enumerate(lines, 1) if line.strip()]
    for i, j, _, _ in hunks(lines, split_lines(new)):
        for n in [n for n in code if i < n <= j] or [n for n in code if n <= i][-1:]:
            around = [symbol for symbol in symbols_in(path, old) if symbol.start <= n <= symbol.end]
            if around and (line := lines[n - 1].strip()) in around[-1].code:
                found.setdefault(around[-1].target, []).append(line)
    return found


def rank_of(ranked: Sequence[Target], faulty: Collection[Target]) -> int | None:
    return next((rank for rank, target in enumerate(ranked, 1) if target in faulty), None)


def is_shown(target: Target, lines: Sequence[str], prompt: str) -> bool:
    headings = f"# {target.path}, lines {target.start}-", f"# {target.path}\n"
    return any(heading in prompt for heading in headings) and all(line in prompt for line in lines)


def measure(row: Row, checkout: Checkout, work: Path) -> Row:
    root, source = checkout.root, row["source"]
    old, new = checkout.versions(source)
    message = checkout.git("log", "-1", "--format=%B", checkout.commit).decode()
    faulty = faulty_lines(source, old, new)
    before = Snapshot(Files(find_project(root, root)))
    by_words = locate(before, SymbolIndex().of(before), message)
    checkout.lay_over(*row["test_files"])
    failing, passing = coverage_of(row, root, work)
    snapshot, settings = Snapshot(Files(find_project(root, root))), Settings.model_validate({})
    task = Task("fix", tuple(whole_file(p, snapshot.text(p)) for p in failing[0].executed), anywhere=True)
    task, aim = narrow_by_tests(snapshot, task, failing, passing, lambda _: None)
    goal = Goal(must_pass=aim, tests_may_change=False)
    case = Case(
        task,
        goal,
        root,
        snapshot,
        Baseline(tests=TestRun({test.id: test for test in passing})),
        settings,
        Budget(settings),
        Redactor(()),
        lambda _: None,
    )
    query = Brief(case, list(task.targets), ROOMY, False).query(FIRST, None, tools=True)
    schemas = json.dumps([vars(own_spec(name)) for name in TOOLS])
    shown = [is_shown(target, lines, query.prompt) for target, lines in faulty.items()]
    return {
        "bug": name_of(row),
        "prompt": any(shown),
        "every place": bool(shown) and all(shown),
        "tokens": query.tokens + estimate_tokens(schemas),
        "tests": rank_of(task.suspects, faulty),
        "words": rank_of(by_words, faulty),
    }


def main() -> None:
    options = parser_for(__doc__).parse_args()
    results: list[Row] = []
    for row in pick(read_rows(options.data / "real-bugs-dev.jsonl"), options.only):
        with checked_out(row, options.work, options.clones) as checkout:
            results.append(measure(row, checkout, options.work))
        print(json.dumps(results[-1]), flush=True)
    shown = sum(result["prompt"] and result["tokens"] <= BUDGET for result in results)
    print(f"In the first prompt, within {BUDGET} tokens: {shown} of {len(results)}")
    print(f"Its median size: {median(result['tokens'] for result in results):.0f} tokens")
    print(f"With every place that the fix changes: {sum(result['every place'] for result in results)}")
    for way in ("tests", "words"):
        first, five = (sum(0 < (result[way] or 0) <= most for result in results) for most in (1, 5))
        print(f"From {way}: first for {first}, among the first five for {five}")
    if options.out:
        options.out.write_text("".join(f"{json.dumps(result)}\n" for result in results))


if __name__ == "__main__":
    main()
