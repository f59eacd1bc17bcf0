"""Which earlier tests should run with some chosen ones, for the state that they leave."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from assay.core.results import TestId
from assay.syntax.mentions import Tokens, token
from assay.testing.map.records import code
from assay.testing.map.shared_state import SERVICES, SharedState, Write, files_in

_OF_TESTS = re.compile(r"(?<![a-z])(conf)?test")
"""In a path. `latest.py` is no test's file."""


def _mentions_of(state: SharedState, entries: Iterable[str]) -> Tokens:
    found: set[int] = set()
    for entry in (entry for entry in entries if entry.startswith("code ")):
        path, _, name = entry.removeprefix("code ").partition("::")
        if (index := state.selection.indexes.get(path)) and (definition := index.by_name.get(name)):
            found.update(definition.in_body, definition.at_import)
    return frozenset(found)


def _used_by(state: SharedState, tests: Iterable[TestId]) -> set[str]:
    test_map = state.selection.test_map
    entries = set[str]().union(*{test_map.tests[test].footprint for test in tests if test in test_map.tests})
    shared = test_map.shared_units
    return entries.union(*(shared[entry] for entry in entries & shared.keys()))


def could_be_read(
    state: SharedState, tests: Collection[TestId], writes: Iterable[Write], also_used: Iterable[str] = ()
) -> Iterator[tuple[Write, bool]]:
    """Those of the writes that these tests could read, each with whether changed code names its cell."""
    impact = state.selection.impact
    edited = {code(path, name) for path, name in impact.edited}
    used = _used_by(state, tests).union(edited, also_used)
    mentions, by_the_change = _mentions_of(state, used), _mentions_of(state, edited)
    libraries = {token(f"module {name}") for name in impact.libraries}
    files = files_in(frozenset(used)) | {test.path for test in tests}
    indexes = (state.selection.indexes[path] for path in files if path in state.selection.indexes)
    uses_libraries = "plugin" in used or any(not libraries.isdisjoint(index.mentions) for index in indexes)

    def reaches(owner: str, tokens: Tokens) -> bool:
        kind, _, rest = owner.partition(" ")
        name = rest.partition(" ")[0]
        if kind == "global":
            return token(name) in tokens or token(f".{name}") in tokens
        return (
            kind == "member" and not _OF_TESTS.search(rest.split(" ", 2)[2]) and token(f".{name}") in tokens
        )

    for write in writes:
        owners = write.cell.owners
        if state.is_scratch(write) or state.is_one_more_key(write) or write.name in SERVICES:
            continue
        if (holders := state.test_files_holding(write.cell)) and files.isdisjoint(holders):
            continue
        classes = (f"class {owner.split(' ', 2)[2]}" for owner in owners if owner.startswith("member "))
        is_member = any(owner.startswith("member ") for owner in owners)
        named = [owner for owner in owners if not (is_member and owner.startswith("global "))]
        is_named = any(reaches(owner, by_the_change) for owner in named)
        could_read = (
            "process" in owners
            or ("library" in owners and uses_libraries)
            or not used.isdisjoint([*owners, *classes])
            or any(reaches(owner, mentions) for owner in named)
        )
        if draws := [owner for owner in owners if owner.startswith("draws ")]:
            # A test that newly draws is seen to, as it runs.
            is_named, could_read = False, not used.isdisjoint(draws)
        if is_named or could_read:
            yield write, is_named


def leaned_on(state: SharedState, tests: Collection[TestId], last: int) -> Iterator[tuple[Write, bool]]:
    """The map's writes before the place `last` that these tests could read, likewise."""
    places = state.selection.test_map.places
    for first, is_named in could_be_read(state, tests, (writes[0] for writes in state.recorded.values())):
        yield from (
            (write, is_named) for write in state.recorded[first.name] if places[write.tests[0]] < last
        )


def _likely_writers(state: SharedState, write: Write) -> Sequence[TestId]:
    """Of a long batch, those that have a way to the cell."""
    if not write.is_the_projects:
        return write.tests
    readers = state.readers([write], state.selection.test_map.order)
    return [test for test in write.tests if test in readers] or write.tests


def precautions(
    state: SharedState,
    tests: Collection[TestId],
    last: int,
    spare: float,
    files: Collection[str],
    running: Collection[TestId] = (),
) -> dict[TestId, str]:
    """The earlier tests whose state `tests` could read, each with the reason.

    They are all those whose state the changed code names, and the cheapest of the others, for `spare` seconds.
    The `files` are loaded anyway, and the tests that are `running` cost nothing more.
    """
    test_map, found = state.selection.test_map, dict[TestId, str]()
    loaded, known = set(files), {*tests, *running}
    cheapest_first = sorted(leaned_on(state, tests, last), key=lambda pair: test_map.seconds(pair[0].tests))
    for write, is_named in cheapest_first:
        more = [test for test in write.tests if test not in known]
        if is_named and test_map.cost(more, loaded) > spare:
            more = [test for test in _likely_writers(state, write) if test not in known]
        if more and ((cost := test_map.cost(more, loaded)) <= spare or is_named):
            why = f"it leaves {write.cell.title} behind, which a later test may read"
            found.update(dict.fromkeys(more, why))
            known.update(more)
            loaded.update(test.path for test in more)
            spare -= cost
    return found
