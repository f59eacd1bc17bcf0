"""What an edit that passes the tests does beyond them. Among thousands of edits, a harmful one may well pass."""

import ast
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from math import comb

from assay.core.text import TextEdit, hunks, split_lines
from assay.proposers.search.patch import Patch
from assay.proposers.search.screening import Screener
from assay.proposers.search.subject import Subject
from assay.syntax.mutants import counterpart, sites_in
from assay.syntax.site import Site
from assay.syntax.symbols import FunctionNode
from assay.testing.differential.differences import Difference, crashed, reason_to_skip
from assay.testing.differential.formatting import size
from assay.testing.differential.inputs import TYPICAL
from assay.testing.differential.patches import PatchComparer
from assay.testing.differential.versions import Seen

_SECONDS = 2.0
_FEWEST_CHANGED = 5
_MOSTLY = 3
_CHANCE = 0.03
"""The tests would seldom have missed a change so wide, unless the edit had been picked for their missing it."""


@dataclass(frozen=True)
class Harm:
    reason: str
    """What the edit does, to follow "it"."""
    certain: bool = False
    """Nobody would want it, so it is not worth a question."""


@dataclass(frozen=True)
class Call:
    text: str
    tested: bool
    before: frozenset[int]
    """The lines that the old code ran."""
    after: frozenset[int]
    """Those that the new code ran, by their numbers in the old text."""
    difference: Difference | None
    size: tuple[int, float] = (0, 0.0)
    needs_branch: bool = True
    """The new code would do something else without the branch that was edited."""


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


async def _calls(screener: Screener, subject: Subject, site: Site, patch: Patch) -> list[Call]:
    comparer, numbers = PatchComparer(screener.runner, site), _old_numbers(site, patch)
    examples = [call for index, call, _ in subject.examples if subject.sites[index] is site]
    inputs = await comparer.gather(screener.quick_tests(), TYPICAL, patch.changes, examples)
    versions = [{}, patch.changes, *filter(None, [_without_branch(site, patch)])]
    rows = await comparer.run(versions, [*inputs.tested, *inputs.made_up], _SECONDS, trace=True)

    def lines(seen: Seen) -> list[int]:
        return [line for _, line in seen.get("ran", ()) if site.first <= line]

    return [
        Call(
            comparer.format_call(old),
            tested,
            frozenset(line for line in lines(old) if line <= site.last),
            frozenset(numbers[line] for line in lines(new) if line in numbers),
            comparer.rules.difference(old, new),
            size(old),
            not off or any("skipped" in s for s in (new, *off)) or bool(comparer.rules.difference(new, *off)),
        )
        for index, (old, new, *off) in enumerate(row.seen for row in rows)
        for tested in [index < len(inputs.tested)]
        # What crashed before cannot be made worse.
        if not reason_to_skip(old) and (tested or not crashed(old)) and new.get("skipped", "slow") == "slow"
    ]


def _is_too_wide(calls: Sequence[Call]) -> bool:
    """Whether it changes far more of the made-up calls than it does of the tests' own."""
    tested, made_up = ([bool(c.difference) for c in calls if c.tested is kind] for kind in (True, False))
    # Where many of the tests' calls change too, the bug is wide, and so must its fix be.
    if sum(made_up) < _FEWEST_CHANGED or len(tested) - sum(tested) < _MOSTLY * max(sum(tested), 1):
        return False
    share, n = sum(made_up) / len(made_up), len(tested)
    return sum(comb(n, k) * share**k * (1 - share) ** (n - k) for k in range(sum(tested) + 1)) < _CHANCE


def _changes(calls: Sequence[Call], failing: Sequence[Call]) -> Harm | None:
    """Told by the changed call that is least like any that had to change."""

    def rank(call: Call) -> tuple[object, ...]:
        likeness = (SequenceMatcher(None, call.text, other.text).ratio() for other in failing)
        return round(max(likeness, default=0), 1), call.size

    call = min((call for call in calls if call.difference and not call.tested), key=rank, default=None)
    if not call or not call.difference:
        return None
    old, new = call.difference
    return Harm(f"also changes {call.text}, which no test checks: before, it {old}, and now it {new}")


def harm_in(site: Site, calls: Sequence[Call], kept: Collection[int], tested: Collection[int]) -> Harm | None:
    """`kept` are the old lines that are still there, and `tested` those that the tests run with the edit."""
    assert isinstance(site.root, FunctionNode)
    tested = {*tested, *(line for call in calls if call.tested for line in call.after)}
    failing = [call for call in calls if call.tested and call.difference]
    starts = {node.lineno for node in site.nodes[1:] if isinstance(node, ast.stmt)}
    # Tests ran these, and run them no more. So nothing shows that the edit sends the right calls there.
    stranded = {line for call in calls if call.tested for line in call.before & starts} - tested
    # A statement that was removed may well be surplus, unless the calls that were right never came to it.
    right = [call.before for call in calls if call.tested and not call.difference]
    stranded = {n for n in stranded if n in kept or (right and all(n not in lines for lines in right))}
    dead = stranded.intersection(kept) - {line for call in calls for line in call.after}
    if len(dead) > 1 and (main := dead & {node.lineno for node in site.root.body}):
        return Harm(f"leaves the code from {site.path}:{min(main)} on unreachable", certain=True)
    diverted = [call for call in calls if stranded & (call.before - call.after)]
    if harm := _changes(diverted, failing):
        return harm
    # A branch that used to work something out, and that now might as well not be there.
    results = {call.difference[0] for call in calls if call.difference}
    if len(results) >= _FEWEST_CHANGED and not any(call.needs_branch for call in calls):
        return _changes(calls, failing)
    by_path: defaultdict[frozenset[int], list[Call]] = defaultdict(list)
    for call in calls:
        by_path[call.before].append(call)
    if wide := next(filter(_is_too_wide, (*by_path.values(), calls)), None):
        return _changes(wide, failing)
    return Harm(f"leaves {site.path}:{min(dead)} unreachable on every input that was tried") if dead else None


def takes_back_a_slip(changes: Mapping[Site, Sequence[TextEdit]], earlier: Mapping[str, str]) -> bool:
    """Whether one line's change gives a function its earlier text, whose results nobody need be asked about."""
    (site, edits), *others = changes.items()
    old, new = split_lines(site.source), split_lines(edited := site.edited(edits))
    is_small = not others and sum(max(j - i, m - k) for i, j, k, m in hunks(old, new)) == 1
    was = counterpart(site, sites_in(site.path, earlier.get(site.path, "")))
    return is_small and was is not None and was.source == edited


async def find_harm(
    screener: Screener, subject: Subject, patch: Patch, lines: Sequence[int] | None
) -> Harm | None:
    """`lines` are those that the tests ran in the new text of the patch's first site, if that is known."""
    if not await screener.cures_reliably(patch):
        return Harm("cures no test that fails every time", certain=True)
    for site in subject.to_call([patch]):
        numbers = _old_numbers(site, patch)
        ran = [numbers[line] for line in lines or () if line in numbers and site is patch.parts[0][0]]
        if harm := harm_in(site, await _calls(screener, subject, site, patch), {*numbers.values()}, ran):
            return harm
    return None
