"""The kinds of edit that search tries. Each family is a function from a scope to edits, with their costs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations

from assay.proposers.search.edit import SmallEdit, edit
from assay.proposers.search.families import calls, conditions, literals, operators, statements, variables
from assay.proposers.search.scope import NamesInScope
from assay.syntax.site import Site

Family = Callable[[NamesInScope], Iterator[SmallEdit]]

SMALL: tuple[Family, ...] = (
    operators.comparisons,
    operators.operators,
    operators.order,
    operators.grouping,
    operators.surplus,
    operators.surplus_in_chains,
    operators.signs,
    literals.numbers,
    literals.strings,
    literals.truths,
    literals.bounds,
    literals.ranges,
    variables.names,
    variables.attributes,
    variables.exchanges,
    variables.stand_ins,
    calls.siblings,
    calls.surplus,
    calls.arguments,
    calls.missing,
    calls.both_sides,
    calls.idioms,
    calls.awaits,
    conditions.truthiness,
    statements.keywords,
    statements.results,
    statements.surplus,
    statements.surplus_runs,
    statements.misplaced,
    statements.branches,
    statements.shared_defaults,
)
LARGE: tuple[Family, ...] = (
    operators.terms,
    variables.expressions,
    calls.limits,
    conditions.clauses,
    conditions.filters,
    conditions.guards,
    statements.missing,
)
"""They write new code, and there are many more of them, so they are made only when small ones fail."""
LEAST_LARGE = 3.6


def repeated(site: Site, edits: Iterable[SmallEdit]) -> Iterator[SmallEdit]:
    """The same mistake in several places."""
    twins: defaultdict[tuple[str, str], dict[int, SmallEdit]] = defaultdict(dict)
    for found in edits:
        if len(found.changes) == 1 and found.cost <= 2.5:
            change = found.changes[0]
            twins[site.text[change.start : change.end], change.new].setdefault(change.start, found)
    for group in twins.values():
        chosen = [tuple(group.values())] if 1 < len(group) <= 6 else []
        for some in (*chosen, *(combinations(group.values(), 2) if len(group) == 3 else ())):
            cost = max(found.cost for found in some) + (0.8 if len(some) == len(group) else 1.3)
            yield edit(some[0].family, cost, some[0].node, *(found.changes[0] for found in some))
