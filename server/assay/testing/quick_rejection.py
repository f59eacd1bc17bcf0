"""Rejecting an edit in milliseconds, by swapping one function's code where the tests are already collected.

It can only reject. Accepting takes an ordinary import of the real text.
"""

import ast
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace

from assay.core.results import Frame, TestId, TestResult
from assay.core.snapshot import Snapshot
from assay.core.text import TextEdit, hunks, split_lines
from assay.syntax.site import Site
from assay.syntax.symbols import Function, FunctionNode, function_at, parse
from assay.testing.baseline import Survey
from assay.testing.mentions import mentions
from assay.testing.patch_runner import PatchRunner, ran_at_import
from assay.testing.tester import Tester
from assay.workspace.import_index import source_of

_SECONDS = 0.3
"""Of tests. An edit that survives so much is probably right, and had better be imported."""
_SECONDS_FOR_ONE = 1.0
_SLOWER = 20
"""How much longer than at the baseline a test may take here. Beyond that, the ordinary run decides."""
_CLOCKS = frozenset({"time", "time_ns", "perf_counter", "perf_counter_ns", "monotonic", "timeit", "now"})
_TURNS = 2


@dataclass(frozen=True)
class Swap:
    """An edit that changes only the body of one function."""

    site: Site
    function: Function
    new_source: str
    new_lines: list[str]
    """Of the whole file."""
    growth: int


def _fixed_by_def(node: FunctionNode, swaps_defaults: bool) -> tuple[object, ...]:
    """What is fixed when the `def` runs, or is read by decorators and doctest."""
    arguments = node.args
    if swaps_defaults and not node.decorator_list:
        arguments = copy(arguments)
        arguments.defaults, arguments.kw_defaults = [], []
    parts = [arguments, node.returns, *node.decorator_list, *getattr(node, "type_params", ())]
    yields = any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in ast.walk(node))
    return type(node), yields, ast.get_docstring(node, clean=False), [p and ast.dump(p) for p in parts]


def swap_for(path: str, old: str, new: str, swaps_defaults: bool = False) -> Swap | None:
    """Works on lines, because parsing a large file would take longer than the tests."""
    before, after = split_lines(old), split_lines(new)
    changed = list(hunks(before, after))
    if not changed:
        return None
    start, end = changed[0][:2]
    # An insertion replaces no line, and belongs to the function of the line above it.
    function = function_at(old, start if start == end else start + 1)
    if not function or not function.node or changed[-1][1] > function.end:
        return None
    growth = len(after) - len(before)
    source = "".join(after[function.start - 1 : function.end + growth])
    indented = source[:1].isspace()
    tree = parse(f"class _:\n{source}" if indented else source)
    body = tree.body if tree else []
    if indented and len(body) == 1 and isinstance(body[0], ast.ClassDef):
        body = body[0].body
    node = body[0] if len(body) == 1 else None
    if not isinstance(node, FunctionNode) or node.name != function.node.name:
        return None
    if _fixed_by_def(node, swaps_defaults) != _fixed_by_def(function.node, swaps_defaults):
        return None
    return Swap(Site(path, old, function.name, function.node), function, source, after, growth)


def _likeliest(survey: Survey, goal: Collection[str], recent: Sequence[str]) -> list[TestResult]:
    """The last test to fail first, then those that must come to pass, then the quickest."""
    usable = (t for t in survey.run.results.values() if t.status == "passed" and t.executed or t.id in goal)
    ranked = sorted(
        (test for test in usable if not test.id.is_file and test.id not in survey.flaky),
        key=lambda test: (test.id not in recent, test.id not in goal, test.seconds),
    )
    spent = 0.0
    within = [test for test in ranked if (spent := spent + test.seconds) <= _SECONDS]
    return within or [test for test in ranked[:1] if test.seconds <= _SECONDS_FOR_ONE]


def _reads_the_clock(snapshot: Snapshot, test: TestId) -> bool:
    text = source_of(snapshot, test.path)
    return any(f"{name}(" in text for name in _CLOCKS) and mentions(snapshot, test, _CLOCKS)


def _moved(frame: Frame, swap: Swap) -> Frame:
    """The swapped code has its new line numbers, but the rest of the file still has the old ones."""
    if frame.path != swap.site.path:
        return frame
    swapped = f"def {frame.function}(" in swap.new_source or frame.function.startswith("<")
    has_moved = frame.line > swap.function.end and not swapped
    line = frame.line + swap.growth if has_moved else frame.line
    return replace(frame, line=line, code="".join(swap.new_lines[line - 1 : line]).strip())


async def first_failure(
    tester: Tester, snapshot: Snapshot, survey: Survey, swap: Swap, goal: Collection[str]
) -> TestResult | None:
    """A test that the edit surely fails. None says nothing about the edit."""
    suite, site = survey.suite, swap.site
    tests = _likeliest(survey, goal, tester.state.last_failed)
    if not tests or ran_at_import(site, survey.run.imported):
        return None
    runner = PatchRunner(tester, snapshot, suite, [site])
    patch = {site: [TextEdit(site.start, site.end, swap.new_source)]}
    seconds = min(tester.limits.test, 1 + _SLOWER * max(test.seconds for test in tests))

    async def failure(ids: Sequence[TestId]) -> TestResult | None:
        trials = await runner.first_failures(
            [(patch, dict.fromkeys(ids, seconds))], 2 * seconds, explain=True
        )
        result = trials[0].failure if trials else None
        return result if result and result.status == "failed" and not result.timed_out else None

    ids = [test.id for test in tests]
    found = await failure(ids)
    # It must fail alone as well, and pass alone every time on the snapshot, or order or chance may be to blame.
    if not found or (found.id != ids[0] and not await failure([found.id])):
        return None
    known = found.id in goal or found.id in survey.steady
    if not known and await tester.is_unsteady(snapshot, suite, survey.run.results[found.id]):
        return None
    # A test that reads the clock may have failed for the load. So the sides take turns, and the load hits both.
    for _ in range(_TURNS) if _reads_the_clock(snapshot, found.id) else ():
        if await tester.find_flaky(
            snapshot, suite, [replace(survey.run.results[found.id], status="passed")], 1
        ):
            return None
        if not await failure([found.id]):
            return None
    frames = (_moved(frame, swap) for frame in found.frames)
    return replace(found, frames=tuple(replace(f, code=tester.redactor.redact(f.code)) for f in frames))
