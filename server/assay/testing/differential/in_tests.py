"""Comparing two versions of a function where the tests call them, with their fixtures alive.

The tests that run the function are run on the base and on the head, and each call of it is watched. That reaches what
cannot be copied or made up, such as a request or a database's rows. But the inputs are only the tests' own, so
agreement counts as proof only if it meets the demands of `demands.py`.
"""

import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from assay.core.results import TestId, TestResult
from assay.execution.suite import Watched, wire_watch
from assay.testing.differential import sufficiency
from assay.testing.differential.comparer import Comparer
from assay.testing.differential.demands import Demands, Rewrite
from assay.testing.differential.differences import is_partly_unread, reason_to_skip
from assay.testing.differential.drift import UnsteadyError, without_drift
from assay.testing.differential.formatting import format_value, short
from assay.testing.differential.versions import Seen, Version

_SECONDS, _MOST_TESTS = 3.0, 25
_Calls = dict[tuple[TestId, int], Seen]
"""By the test, and the call's number within it."""


@dataclass(frozen=True)
class InTestsResult:
    agreed: int = 0
    objection: str | None = None
    doubt: str | None = None
    """A difference that may be harmless."""
    lack: str | None = None
    """Why the agreements are no proof."""
    ran: frozenset[tuple[str, int]] = field(default_factory=frozenset[tuple[str, int]])
    """The lines of the new code that ran in the calls which agreed."""
    takes_tables: bool = False
    """Whether an argument is an array or a data frame, of which no variations are made up."""


def choose_tests(tests: Sequence[TestResult], path: str, lines: range) -> list[TestResult]:
    """One for each way through the function, then a second, and so on, the quickest first. They keep their order."""
    turns, ranks = Counter[frozenset[int]](), dict[TestId, int]()
    for test in sorted(tests, key=lambda test: test.seconds):
        if way := test.executed.get(path, frozenset()).intersection(lines):
            turns[way] += 1
            ranks[test.id] = turns[way]
    spent, chosen = 0.0, set[TestId]()
    for test in sorted((t for t in tests if t.id in ranks), key=lambda test: (ranks[test.id], test.seconds)):
        spent += test.seconds
        if len(chosen) < _MOST_TESTS and (ranks[test.id] == 1 or spent <= _SECONDS):
            chosen.add(test.id)
    return [test for test in tests if test.id in chosen]


def _format_effect(effect: Sequence[Any]) -> str:
    return short(f"{effect[0]}({format_value(effect[1])[1:-1]})")


def _holds_table(value: Sequence[Any]) -> bool:
    if value[0] == "array" or (value[0] == "object" and "index_names" in value[1]):
        return True
    parts = value[1].values() if value[0] == "object" else value[1]
    return not isinstance(parts, str | int | float) and any(map(_holds_table, parts))


class InTestsComparison:
    def __init__(self, comparer: Comparer, new: Version, rewrite: Rewrite, changed: Sequence[str]) -> None:
        """`changed` has the files whose lines are to be followed."""
        self._comparer, self._new, self._rewrite = comparer, new, rewrite
        self._watch = wire_watch({path: Watched() for path in (comparer.subject.path, *changed)})
        # An error that a test provokes is no accident, so all else that such a call does counts too.
        self._tolerances = replace(comparer.tolerances, cleans_up=True)
        self._skipped: Counter[str] = Counter()
        self._unlike: str | None = None
        """Why a call was skipped although the versions may have differed in it."""
        self._is_served = bool(new.runner.tester.limits.allowed.needs)
        # A server may still have the rows of an earlier comparison, so their ids must not come again.
        self._seed = secrets.token_hex() if self._is_served else ""

    def _skip_unlike(self, reason: str) -> None:
        self._skipped[reason] += 1
        if not self._rewrite.has_same_flow:
            self._unlike = self._unlike or reason

    async def _watch_calls(self, version: Version, demands: Demands, tests: Sequence[TestResult]) -> _Calls:
        events = await version.ask(
            "in_tests",
            served=self._is_served,
            covering=[test.id for test in tests],
            timeout=version.runner.tester.limits.test,
            marked=demands.marked_source(),
            shared=self._comparer.reference.shared,
            watch=self._watch,
            seed=self._seed,
        )
        return {(TestId(e["test"]), e["number"]): e["seen"] for e in events if e["event"] == "seen"}

    async def compare(self, tests: Sequence[TestResult]) -> InTestsResult:
        reference = self._comparer.reference
        old = await self._watch_calls(reference, self._rewrite.old, tests)
        new = await self._watch_calls(self._new, self._rewrite.new, tests) if old else {}
        pairs = dict(self._followed(old, new))
        if differing := [key for key, (was, now) in pairs.items() if not self._agree(was, now)]:
            again = await self._watch_calls(reference, self._rewrite.old, tests)
            for key in differing:
                try:
                    pairs[key] = old[key], self._without_drift(old[key], new[key], again.get(key))
                except UnsteadyError:
                    self._skip_unlike("unsteady")
                    del pairs[key]
        return self._judge(pairs)

    def _followed(self, old: _Calls, new: _Calls) -> Iterator[tuple[tuple[TestId, int], tuple[Seen, Seen]]]:
        for key, was in old.items():
            if reason := reason_to_skip(was):
                self._skipped[reason] += 1
            elif key not in new:
                self._skip_unlike("unmatched")
            elif "skipped" in new[key]:
                self._skip_unlike(new[key].get("act") or new[key]["skipped"])
            else:
                yield key, (was, new[key])

    @staticmethod
    def _without_drift(first: Seen, new: Seen, second: Seen | None) -> Seen:
        if not second or "skipped" in second:
            raise UnsteadyError
        compared = ("given", "calls", "shared")
        return new | {part: without_drift(first[part], new[part], second[part]) for part in compared}

    def _same_arguments(self, old: Seen, new: Seen) -> bool:
        given = old["given"].items()
        return all(
            name in new["given"] and self._tolerances.alike(v, new["given"][name]) for name, v in given
        )

    def _agree(self, old: Seen, new: Seen) -> bool:
        return self._same_arguments(old, new) and not (
            self._tolerances.difference(old, new) or self._doubt(old, new)
        )

    def _doubt(self, old: Seen, new: Seen) -> str | None:
        """A difference that shows in nothing that the tests' data can tell."""
        was, now = old["calls"][0], new["calls"][0]
        for side, ours, theirs in (("old", was, now), ("new", now, was)):
            for kind in ("effects", "asks"):
                others = list(theirs[kind])
                for effect in ours[kind]:
                    same = (
                        o for o in others if o[0] == effect[0] and self._tolerances.alike(o[1], effect[1])
                    )
                    if not (match := next(same, None)):
                        return f"only the {side} code calls {_format_effect(effect)}"
                    others.remove(match)
            # A row that one version fetches by its key, the other may get by a join.
            joined = {column for join in theirs["queries"]["joins"] for column in join.split(" = ")}
            for condition in ours["queries"]["where"]:
                if (
                    condition not in theirs["queries"]["where"]
                    and condition.partition(" = ")[0] not in joined
                ):
                    return f"only the {side} code asks the database for `{short(condition)}`"
        return None

    def _judge(self, pairs: dict[tuple[TestId, int], tuple[Seen, Seen]]) -> InTestsResult:
        name, agreed, doubt = self._comparer.subject.name, list[tuple[Seen, Seen]](), None
        for (test, _), (old, new) in pairs.items():
            if not self._same_arguments(old, new):
                self._skip_unlike("unmatched")
            elif difference := self._tolerances.difference(old, new):
                where = f"{short(self._comparer.format_call(old))}, as {test} calls it"
                return InTestsResult(
                    objection=f"Behaviour changed for {where}.\n  Before: {difference[0]}\n  Now: {difference[1]}"
                )
            elif unlike := self._doubt(old, new):
                doubt = doubt or f"when {test} calls {name}, {unlike}"
            elif is_partly_unread(old):
                self._skipped["unreadable"] += 1
            else:
                agreed.append((old, new))
        return InTestsResult(
            len(agreed),
            doubt=doubt,
            lack=self._lack(agreed),
            ran=frozenset((path, line) for _, new in agreed for path, line in new["ran"]),
            takes_tables=any(
                _holds_table(value) for old, _ in pairs.values() for value in old["given"].values()
            ),
        )

    def _lack(self, agreed: Sequence[tuple[Seen, Seen]]) -> str | None:
        if self._unlike or self._skipped.total() > len(agreed):
            return f"where the tests call it, {sufficiency.why(self._unlike or self._skipped.most_common()[0][0])}"
        if not agreed:
            return "no test was seen to call it"
        for side, demands in enumerate((self._rewrite.old, self._rewrite.new)):
            calls = [pair[side] for pair in agreed]
            outcomes = {(number, outcome) for call in calls for number, outcome in call["marks"]}
            ran = {line for call in calls for path, line in call["ran"] if path == demands.site.path}
            if unmet := next(demands.unmet(outcomes, ran), None):
                return unmet
        return self._rewrite.unsettled
