"""Whether two versions did the same with one input, and if not, what each did.

Values are compared by structure and by kind, so a list, a tuple and a generator all differ. Floats may differ by a
rounding error, and an int differs from a float unless both are zero or the result is annotated `float`. Exceptions
are compared by type, and by message and public fields too where the project's own code raised them. Arguments,
variables outside the function, output, warnings, log records, written files and rows of a database count, as does a
mutable object that is newly shared.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from assay.testing.differential.formatting import Serialized, contrasted, format_value, numbers_in, short
from assay.testing.differential.key_order import Where, settled
from assay.testing.differential.versions import Seen

_TOLERANCE = 1e-9
_WIDEST, _ROUNDING = 1e-6, 1e-12
"""Floats further apart than `_WIDEST` get the tighter `_ROUNDING`, since a billionth of a timestamp is a second."""
_CACHE = re.compile(r"(?i)_.*(cache|memo(?!ry))")
WRONG_TYPE = {"TypeError", "AttributeError"}
_Did = dict[str, Any]
"""What one call did."""
Difference = tuple[str, str]
"""What the old code does, and what the new code does."""


def crashed(seen: Seen) -> bool:
    """Whether the call raised, and not by a `raise` of the project's own."""
    raised = seen["calls"][0].get("raises")
    return bool(raised) and not raised["meant"]


def was_not_followed(new: Seen) -> bool:
    """Whether nothing can be said of what the new code did. That it hung or ended its process does say something."""
    return "skipped" in new and new["skipped"] not in ("slow", "died")


def reason_to_skip(seen: Seen) -> str | None:
    """Why what the old code did sets no standard for the new."""
    if "skipped" in seen:
        return seen.get("act") or seen["skipped"]
    first = seen["calls"][0]
    # Nobody counts on running out of stack, or on a variable that was never set.
    if crashed(seen) and first["raises"]["type"] in ("RecursionError", "UnboundLocalError"):
        return "broken"
    return "unreadable" if first.get("returns", [""])[0] == "opaque" else None


def is_partly_unread(seen: Seen) -> bool:
    """Whether its result holds something that cannot be inspected, so agreement on the rest proves little."""

    def unread(value: Serialized) -> bool:
        # An object's fields often hold a lock or a connection, which is no part of the answer.
        nested = value[0] not in ("int", "float", "atom", "unknown", "object")
        return value[0] == "opaque" or (nested and any(map(unread, value[1])))

    return unread(seen["calls"][0].get("returns", ["atom", ""]))


def _magnitudes(runs: Iterable[Seen]) -> Iterator[float]:
    """The sizes of the floats that these calls return or leave behind, but for zero and NaN."""
    for seen in runs:
        call, shared = seen["calls"][0], (after for _, after in seen["shared"].values())
        values = filter(None, (call.get("returns"), *call["leaves"].values(), *shared))
        yield from (abs(number) for number in numbers_in(values, ("float",)) if abs(number) > 0)


def scale_of(tested: Iterable[Seen], tried: Iterable[Seen]) -> float:
    """The smallest float from the tests' inputs or, as those may give only zero, the largest from any. At most 1."""
    return min(1.0, max(_magnitudes(tried), default=1.0), *_magnitudes(tested))


def _fields_alike(old: dict[str, Serialized], new: dict[str, Serialized], tolerances: "Tolerances") -> bool:
    """The new code may keep private fields of its own."""
    names = (name for name in old.keys() | new.keys() if name in old or not name.startswith("_"))
    return all(
        name in old and name in new and tolerances.alike(old[name], new[name])
        for name in names
        if not _CACHE.match(name)
    )


@dataclass(frozen=True)
class Tolerances:
    """What two versions of one function may differ in, and still count as doing the same."""

    floats: bool = False
    """The result is annotated as a float, which an int may stand for."""
    keys: frozenset[str] = frozenset()
    """The keys that the old code takes every record to have."""
    cleans_up: bool = False
    """What the old code leaves behind after an error is no accident."""
    loose: frozenset[Where] = frozenset()
    """The dicts whose order the old code takes from a set."""
    scale: float = 1.0
    """A float that is far smaller than this is taken for zero with a rounding error."""

    def is_malformed(self, old: Seen, new: Seen) -> bool:
        """Whether a made-up record lacks one of `keys`, and the old code got by only because it never read that key."""
        if "skipped" in new or "raises" in old["calls"][0] or not crashed(new):
            return False
        raised = new["calls"][0]["raises"]
        return raised["type"] == "KeyError" and raised["message"] in map(repr, self.keys)

    def alike(self, old: Serialized, new: Serialized) -> bool:
        if old == new or "unknown" in (old[0], new[0]):
            return True
        if {old[0], new[0]} in ({"float"}, {"float", "int"}):
            return self._numbers_alike(old, new)
        if old[0] != new[0] or old[0] in ("int", "atom", "opaque"):
            return False
        if old[0] == "object" and "partial" in (*old[3:], *new[3:]):
            return old[2] == new[2] and all(
                self.alike(old[1][n], new[1][n]) for n in old[1].keys() & new[1].keys()
            )
        if old[0] == "object":
            return old[2] == new[2] and _fields_alike(old[1], new[1], self)
        # A plain tuple loses nothing when its items get names.
        if old[2:] != new[2:] and not (old[0] == "tuple" and len(old) == 2):
            return False
        return len(old[1]) == len(new[1]) and all(map(self.alike, old[1], new[1]))

    def _numbers_alike(self, old: Serialized, new: Serialized) -> bool:
        if old[0] != new[0] and not (self.floats or old[1] == new[1] == 0):
            return False
        if math.isnan(old[1]) and math.isnan(new[1]):
            return True
        share = _ROUNDING if abs(old[1] - new[1]) > _WIDEST else _TOLERANCE
        return math.isclose(old[1], new[1], rel_tol=share, abs_tol=_TOLERANCE * self.scale)

    def difference(self, old: Seen, new: Seen) -> Difference | None:
        """`old` has no reason to be skipped."""
        if new.get("skipped") in ("slow", "died"):
            fate = "does not finish" if new["skipped"] == "slow" else "does not finish, or ends the process"
            return short(describe_outcome(old["calls"][0])), fate
        if self.loose:
            old, new = (settled(seen, self.loose.__contains__) for seen in (old, new))
        return next(self._differences(old, new), None)

    def only_order_differs(self, old: Seen, new: Seen) -> bool:
        """Whether the two would agree if the keys of every dict were sorted."""
        return not self.difference(settled(old, lambda _: True), settled(new, lambda _: True))

    def _differences(self, old: Seen, new: Seen) -> Iterator[Difference]:
        for opening, was, now in zip(("", "when called again, "), old["calls"], new["calls"], strict=False):
            crash = "raises" in was and not was["raises"]["meant"] and not self.cleans_up
            for before, after in self._outcomes(was, now) if crash else self._effects(old, new, was, now):
                yield opening + before, opening + after
            if crash:  # What the old code had done by the time that it crashed is an accident.
                return
        for name in sorted(old["shared"].keys() | new["shared"].keys()):
            untouched = [(old["shared"].get(name) or new["shared"][name])[0]] * 2
            was, now = old["shared"].get(name, untouched)[1], new["shared"].get(name, untouched)[1]
            if not self.alike(was, now):
                yield _both(f"after two calls, leaves {name} as", format_value(was), format_value(now))

    def _outcomes(self, was: _Did, now: _Did) -> Iterator[Difference]:
        before, after = was.get("raises"), now.get("raises")
        if before and after:
            kinds = {before["type"], after["type"]}
            same = len(kinds) == 1 or (kinds == WRONG_TYPE and not before["meant"])
            if same and before["meant"]:
                results = was.get("returns", ["none", ""]), now.get("returns", ["none", ""])
                same = before["message"] == after["message"] and self.alike(*results)
                if same and not self.alike(before["carries"], after["carries"]):
                    yield _both("raises", format_value(before["carries"]), format_value(after["carries"]))
        else:
            same = not before and not after and self.alike(was["returns"], now["returns"])
        if not same:
            before, after = describe_outcome(was), describe_outcome(now)
            if before.startswith("returns") and after.startswith("returns"):
                yield _both("returns", before.removeprefix("returns "), after.removeprefix("returns "))
            else:
                yield contrasted(before, after)

    def _effects(self, old: Seen, new: Seen, was: _Did, now: _Did) -> Iterator[Difference]:
        yield from self._outcomes(was, now)
        for name in sorted(was["leaves"].keys() | now["leaves"].keys()):
            before = was["leaves"].get(name, old["given"][name])
            after = now["leaves"].get(name, new["given"][name])
            if not self.alike(before, after):
                yield _both(f"leaves {name} as", format_value(before), format_value(after))
        for name, before in was.get("midway", {}).items():
            after = now.get("midway", {}).get(name, before)
            # An iterator may be read later than before, or one item ahead.
            lazy = before[0] == after[0] == "iterator" and len(after[1]) + 1 >= len(before[1])
            if not lazy and not self.alike(before, after):
                yield _both(f"at its first item, leaves {name} as", format_value(before), format_value(after))
        yield from self._outputs(old, was, now)
        if shared := [fact for fact in now["sharing"] if fact not in was["sharing"]]:
            yield "does not share it", f"{shared[-1]}, so a change to one shows in the other"

    def _outputs(self, old: Seen, was: _Did, now: _Did) -> Iterator[Difference]:
        for verb, before, after in zip(
            ("prints", "prints to stderr"), was["prints"], now["prints"], strict=True
        ):
            if before != after:
                yield _both(verb, repr(before), repr(after))
        for verb in ("warns", "logs"):
            if (before := was["messages"][verb]) != (after := now["messages"][verb]):
                yield _both(verb, "; ".join(before) or "nothing", "; ".join(after) or "nothing")
        for path in sorted(was["writes"].keys() | now["writes"].keys()):
            untouched = old["files"].get(path, "it was")
            before, after = was["writes"].get(path, untouched), now["writes"].get(path, untouched)
            if before != after:
                yield _both(f"leaves the file {path.rpartition('/')[2]} as", before, after)
        for table in sorted(was.get("rows", {}).keys() | now.get("rows", {}).keys()):
            before, after = (did["rows"].get(table, {}) for did in (was, now))
            if not self.alike(["object", before, table], ["object", after, table]):
                yield _both(f"in {table},", _describe_rows(before), _describe_rows(after))


def _both(verb: str, old: str, new: str) -> Difference:
    before, after = contrasted(old, new)
    return f"{verb} {before}", f"{verb} {after}"


def _describe_rows(changes: dict[str, Serialized]) -> str:
    return " and ".join(f"{verb} {format_value(rows)}" for verb, rows in changes.items()) or "changes nothing"


def describe_outcome(did: _Did) -> str:
    result: Serialized | None = did.get("returns")
    raised = did.get("raises")
    raising = raised and f"raises {raised['type']}({raised['message']!r})"
    if result and result[0] in ("iterator", "async iterator"):
        items = format_value(["list", result[1][: -1 if raised else None]])
        verb = "yields" if result[0] == "iterator" else "yields asynchronously"
        return f"{verb} {items}, then {raising}" if raising else f"{verb} {items}"
    return raising or f"returns {format_value(did['returns'])}"
