"""What an edit that passes the tests does beyond them. Among thousands of edits, a harmful one may well pass.

The old and the new code are run on the tests' own calls, and on made-up calls like them. A fix must change some
results, so a change is no harm in itself. `harm_in` looks for the signs of an edit that games the tests instead. Say
that one test of `price` fails, and that changing `if n < 0: return 0` to `if n < 9: return 0` makes it pass:

- If every test now returns early, no test runs the rest of the function. Those lines are *stranded*.
- If other tests still run it, but most made-up calls change while the tests' calls hardly do, the edit is *too wide*.

An edit is doubted too if it changes the result for a string that the project spells out, or if nothing but the failing
test explains it: it picks an index, a sign or a result to fit a single call, or adds a guard where nothing crashed.
In a project with many tests, nearly any edit is doubted if only a few tests show the bug.
"""

import ast
import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from math import comb

from assay.core.results import TestResult
from assay.core.snapshot import Snapshot
from assay.core.text import TextEdit, hunks, split_lines
from assay.core.wording import counted
from assay.proposers.search.edit import SmallEdit
from assay.proposers.search.patch import Patch
from assay.proposers.search.screening import Screener
from assay.proposers.search.spelled import spelled_arguments
from assay.proposers.search.subject import SearchSubject
from assay.syntax.mutants import counterpart, sites_in
from assay.syntax.mutation import number
from assay.syntax.site import Site
from assay.syntax.statement_diff import own_lines
from assay.syntax.symbols import FunctionNode
from assay.testing.differential.comparer import Comparer, UnderPatches
from assay.testing.differential.differences import Difference, crashed, reason_to_skip
from assay.testing.differential.formatting import Serialized, size
from assay.testing.differential.inputs import TYPICAL
from assay.testing.differential.versions import Input, Seen

_SECONDS = 2.0
_FEWEST_CHANGED = 5
_UNCHANGED_PER_CHANGED = 3
_CHANCE = 0.03
_LARGE_SUITE, _FEW_TESTS = 30, 3
_FEW_CALLS = 2
"""A test that compares two results of the function makes two calls to show one thing."""


@dataclass(frozen=True)
class Harm:
    reason: str
    """What the edit does, to follow "it"."""
    certain: bool = False
    """Nobody would want it, so it is not worth a question."""


@dataclass(frozen=True)
class ComparedCall:
    text: str
    tested: bool
    before: frozenset[int]
    """The lines that the old code ran."""
    after: frozenset[int]
    """The lines that the new code ran, by their numbers in the old text."""
    difference: Difference | None
    size: tuple[int, float] = (0, 0.0)
    needs_branch: bool = True
    """The new code would do something else without the branch that was edited."""
    spelled: bool = False
    """It has an argument from the project's own text."""
    crashed: bool = False
    """The old code did."""


def _old_numbers(site: Site, patch: Patch) -> dict[int, int]:
    """For each line of the edited function, the old line that it came from."""
    old, new = split_lines(site.source), split_lines(site.edited(patch.changes.get(site, ())))
    matcher = SequenceMatcher(None, [line.strip() for line in old], [line.strip() for line in new], False)
    return {
        site.first + k + step: site.first + i + step
        for _, i, j, k, m in matcher.get_opcodes()
        for step in range(min(j - i, m - k))
    }


def _without_branch(site: Site, patch: Patch) -> dict[Site, list[TextEdit]] | None:
    """The patch, with the branch that holds it switched off."""
    changes, node = patch.changes.get(site, []), patch.parts[0][1].node
    branch = site.parents.get(site.statement(node)) if changes and len(patch.parts) == 1 else None
    if not isinstance(branch, ast.If) or site.statement(node) not in branch.body:
        return None
    off = site.put(branch.test, "False")
    return {site: [off, *changes]} if off.end <= changes[0].start else None


def _with_spelled_strings(snapshot: Snapshot, site: Site, patch: Patch, row: UnderPatches) -> list[Input]:
    """A test's call, with other strings in it."""
    given: dict[str, Serialized] = row.seen[0].get("given", {})
    texts = [name for name, value in given.items() if value[0] == "atom" and value[1][:1] in ("'", '"')]
    found = spelled_arguments(snapshot, site, patch.changes.get(site, ()), texts)
    return [{**row.given, "recipes": {name: ["value", text]}} for name, text in found]


async def _calls(
    screener: Screener, subject: SearchSubject, snapshot: Snapshot, site: Site, patch: Patch
) -> list[ComparedCall]:
    comparer, numbers = Comparer.for_patches(screener.runner, site), _old_numbers(site, patch)
    examples = [call for index, call, _ in subject.examples if subject.sites[index] is site]
    inputs = await comparer.gather(screener.quick_tests(), TYPICAL, patch.changes, examples)
    versions = [{}, patch.changes, *filter(None, [_without_branch(site, patch)])]
    rows = await comparer.run_patches(versions, [*inputs.tested, *inputs.made_up], _SECONDS, trace=True)
    first_spelled = len(rows)
    if inputs.tested and (
        more := await asyncio.to_thread(_with_spelled_strings, snapshot, site, patch, rows[0])
    ):
        rows += await comparer.run_patches(versions, more, _SECONDS, trace=True)

    def lines(seen: Seen) -> list[int]:
        return [line for _, line in seen.get("ran", ()) if site.first <= line]

    calls: list[ComparedCall] = []
    for index, (old, new, *without_branch) in enumerate(row.seen for row in rows):
        tested = index < len(inputs.tested)
        # A made-up call that crashed before cannot be made worse.
        if reason_to_skip(old) or (crashed(old) and not tested):
            continue
        if "skipped" in new and new["skipped"] != "slow":
            continue
        same_without = without_branch and "skipped" not in new and comparer.repeats(new, without_branch[0])
        calls.append(
            ComparedCall(
                text=comparer.format_call(old),
                tested=tested,
                before=frozenset(line for line in lines(old) if line <= site.last),
                after=frozenset(numbers[line] for line in lines(new) if line in numbers),
                difference=comparer.difference(old, new),
                size=size(old),
                needs_branch=not same_without,
                spelled=index >= first_spelled,
                crashed=crashed(old),
            )
        )
    return calls


def _is_too_wide(calls: Sequence[ComparedCall]) -> bool:
    """Whether the edit changes far more of the made-up calls than of the tests' own.

    If it changes 20 of 24 made-up calls, then tests drawn at random would have seen about five changes in six. That
    only one of four did is so unlikely that the edit was probably picked for slipping past them.
    """
    tested, made_up = [c for c in calls if c.tested], [c for c in calls if not c.tested]
    tested_changed = len([call for call in tested if call.difference])
    made_up_changed = len([call for call in made_up if call.difference])
    # Where many of the tests' calls change too, the bug is wide, and so must its fix be.
    mostly_unchanged = len(tested) - tested_changed >= _UNCHANGED_PER_CHANGED * max(tested_changed, 1)
    if made_up_changed < _FEWEST_CHANGED or not mostly_unchanged:
        return False
    share, n = made_up_changed / len(made_up), len(tested)
    chance_of_so_few = sum(comb(n, k) * share**k * (1 - share) ** (n - k) for k in range(tested_changed + 1))
    return chance_of_so_few < _CHANCE


def _shown_by_example(calls: Sequence[ComparedCall], failing: Sequence[ComparedCall]) -> Harm | None:
    """The harm, shown by the changed call that is least like the `failing` calls, which had to change."""

    def rank(call: ComparedCall) -> tuple[object, ...]:
        likeness = (SequenceMatcher(None, call.text, other.text).ratio() for other in failing)
        return round(max(likeness, default=0), 1), call.size

    call = min((call for call in calls if call.difference and not call.tested), key=rank, default=None)
    if not call or not call.difference:
        return None
    old, new = call.difference
    return Harm(f"also changes {call.text}, which no test checks: before, it {old}, and now it {new}")


def _stranded(
    site: Site, calls: Sequence[ComparedCall], kept: Collection[int], tested: Collection[int]
) -> set[int]:
    """The statements that the tests ran before the edit, and that they run no more."""
    of_tests = [call for call in calls if call.tested]
    statements = {node.lineno for node in site.nodes[1:] if isinstance(node, ast.stmt)}
    ran_before = {line for call in of_tests for line in call.before & statements}
    run_now = {*tested, *(line for call in of_tests for line in call.after)}
    # The edit may have removed a statement. If a call that was right ran it, and is still right, it was surplus.
    right = [call for call in of_tests if not call.difference]
    return {
        line
        for line in ran_before - run_now
        if line in kept or (right and not any(line in call.before for call in right))
    }


def _empties_a_branch(calls: Sequence[ComparedCall]) -> bool:
    """Whether the edited branch used to give many different results, and could now be deleted with no effect."""
    old_results = {call.difference[0] for call in calls if call.difference}
    return len(old_results) >= _FEWEST_CHANGED and not any(call.needs_branch for call in calls)


def _too_wide_a_group(calls: Sequence[ComparedCall]) -> Sequence[ComparedCall] | None:
    """The calls that took one path through the old code, or else all calls, if the edit is too wide for them."""
    by_path: defaultdict[frozenset[int], list[ComparedCall]] = defaultdict(list)
    for call in calls:
        by_path[call.before].append(call)
    return next(filter(_is_too_wide, (*by_path.values(), calls)), None)


def _changes_what_is_spelled(calls: Sequence[ComparedCall], failing: Sequence[ComparedCall]) -> Harm | None:
    """Where many of the tests' calls change, the bug is wide, and its fix may well change these too."""
    tested = {call.text for call in calls if call.tested}
    changed = len({call.text for call in failing})
    if changed > 1 and len(tested) - changed < _UNCHANGED_PER_CHANGED * changed:
        return None
    return _shown_by_example([call for call in calls if call.spelled and call.text not in tested], failing)


def _picks_an_index_or_a_sign(patch: Patch) -> bool:
    def picks(site: Site, edit: SmallEdit) -> bool:
        parent = site.parents.get(edit.node)
        is_index = isinstance(parent, ast.Subscript) and parent.slice is edit.node
        old, new = site.source, site.edited(edit.changes)
        only_signs = old.replace("-", "") == new.replace("-", "")
        return only_signs or (is_index and number(edit.node) is not None)

    return any(picks(site, edit) for site, edit in patch.parts)


def _picks_a_result(patch: Patch) -> bool:
    """Whether it changes a constant that is returned, and so dictates the answer to whatever reaches that line."""
    results = ((site.statement(edit.node), edit.changes) for site, edit in patch.parts)
    return any(
        isinstance(statement, ast.Return)
        and isinstance(statement.value, ast.Constant)
        and change.start < change.end
        for statement, changes in results
        for change in changes
    )


def fitted_to_the_test(patch: Patch, cured: Sequence[ComparedCall], failing: int) -> Harm | None:
    """`cured` are the tests' calls whose results it changes, and `failing` counts the tests."""
    calls = max(len({call.text for call in cured}), failing)
    if calls == 1 and _picks_an_index_or_a_sign(patch):
        return Harm("picks an index or a sign that nothing but one call of one test explains")
    if calls <= _FEW_CALLS and _picks_a_result(patch):
        return Harm("changes a fixed result, which nothing but the failing test explains")
    is_guard = any(edit.family == "guard" for _, edit in patch.parts)
    if calls <= _FEW_CALLS and is_guard and not any(call.crashed for call in cured):
        return Harm("adds a special case that nothing but the failing test explains")
    return None


def _mends_what_raised(site: Site, edit: SmallEdit, test: TestResult) -> bool:
    """Whether the test's exception came from the edited statement. Another literal there would only avoid it."""
    lines = own_lines(site.statement(edit.node))
    is_raised_there = any(frame.path == site.path and frame.line in lines for frame in test.frames[-1:])
    return is_raised_there and not isinstance(edit.node, ast.Constant)


def fitted_to_an_edge_case(patch: Patch, subject: SearchSubject) -> Harm | None:
    """A bug that a large suite has missed lies in a corner which the suite says little about.

    Many edits then pass, and the smallest is often wrong. Changing `n % 10` to `n % 20` gives the "111th" that a test
    wants, but also "31th".
    """
    showing = {test.id.function for test in (*subject.failing, *subject.also_failing)}
    if subject.suite_size < _LARGE_SUITE or len(showing) > _FEW_TESTS:
        return None
    if all(any(_mends_what_raised(*part, test) for test in subject.failing) for part in patch.parts):
        return None
    return Harm(f"rests on an edge case that only {counted(len(showing), 'test')} of many can show")


def harm_in(
    site: Site, calls: Sequence[ComparedCall], kept: Collection[int], tested: Collection[int]
) -> Harm | None:
    """`kept` are the old lines that are still there, and `tested` those that the tests run with the edit."""
    assert isinstance(site.root, FunctionNode)
    failing = [call for call in calls if call.tested and call.difference]
    doubt, calls = _changes_what_is_spelled(calls, failing), [call for call in calls if not call.spelled]
    stranded = _stranded(site, calls, kept, tested)
    dead = stranded.intersection(kept) - {line for call in calls for line in call.after}
    dead_at_top_level = dead & {node.lineno for node in site.root.body}
    if len(dead) > 1 and dead_at_top_level:
        return Harm(f"leaves the code from {site.path}:{min(dead_at_top_level)} on unreachable", certain=True)
    # No test shows that a call which used to reach a stranded line is right to pass it by now.
    diverted = [call for call in calls if stranded & (call.before - call.after)]
    if harm := _shown_by_example(diverted, failing):
        return harm
    if _empties_a_branch(calls):
        return _shown_by_example(calls, failing)
    if group := _too_wide_a_group(calls):
        return _shown_by_example(group, failing)
    return (
        Harm(f"leaves {site.path}:{min(dead)} unreachable on every input that was tried") if dead else doubt
    )


def takes_back_a_slip(changes: Mapping[Site, Sequence[TextEdit]], earlier: Mapping[str, str]) -> bool:
    """Whether one line's change gives a function its earlier text, whose results nobody need be asked about."""
    (site, edits), *others = changes.items()
    old, new = split_lines(site.source), split_lines(edited := site.edited(edits))
    is_small = not others and sum(max(j - i, m - k) for i, j, k, m in hunks(old, new)) == 1
    was = counterpart(site, sites_in(site.path, earlier.get(site.path, "")))
    return is_small and was is not None and was.source == edited


async def find_harm(
    screener: Screener, subject: SearchSubject, snapshot: Snapshot, patch: Patch, lines: Sequence[int] | None
) -> Harm | None:
    """`lines` are those that the tests ran in the new text of the patch's first site, if that is known."""
    if not await screener.cures_reliably(patch):
        return Harm("cures no test that fails every time", certain=True)
    cured: list[ComparedCall] = []
    for site in subject.to_call([patch]):
        numbers = _old_numbers(site, patch)
        ran = [numbers[line] for line in lines or () if line in numbers and site is patch.parts[0][0]]
        calls = await _calls(screener, subject, snapshot, site, patch)
        if harm := harm_in(site, calls, {*numbers.values()}, ran):
            return harm
        cured += [call for call in calls if call.tested and call.difference]
    return fitted_to_the_test(patch, cured, len(subject.failing)) or fitted_to_an_edge_case(patch, subject)
