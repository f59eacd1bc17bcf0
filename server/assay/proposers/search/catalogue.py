"""Every edit of every site, priced and without repeats."""

import ast
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from assay.proposers.search import families
from assay.proposers.search.edit import SmallEdit
from assay.proposers.search.families.undo import undone
from assay.proposers.search.line_scores import LineScores
from assay.proposers.search.patch import Patch
from assay.proposers.search.scope import NamesInScope
from assay.proposers.search.screening import Observation
from assay.proposers.search.subject import SearchSubject
from assay.syntax.site import Site

_UNSUSPECTED = 1.5
"""What an edit costs more on the least suspected line than on the most."""
_PUTS_TO_USE = 0.6
_NOT_ASKED_ABOUT = 1.0
"""For a function that the prompt passes over, when it names another."""
_MOVES = ("indentation", "order", "undo")
"""These can matter although no failing test ran their line."""
_PAIR, _BLIND_PAIR = 1.6, 2.4
_MOST_LARGE = 20_000


class Catalogue:
    def __init__(
        self,
        subject: SearchSubject,
        seen: Observation,
        scores: LineScores,
        earlier: Mapping[str, str],
        prompt: str,
    ) -> None:
        said = "\n".join(
            f"{t.message} {' '.join(frame.code for frame in t.frames)}" for t in subject.failing[:5]
        )
        self._scopes = [
            NamesInScope(site, kinds, prompt, said)
            for site, kinds in zip(subject.sites, seen.kinds, strict=True)
        ]
        self._scores, self._earlier = scores, earlier
        words = set(re.findall(r"\w+", prompt))
        self._asked = {site for site in subject.sites if site.name.rpartition(".")[2] in words}
        self._raising = {
            (frame.path, frame.line)
            for test in subject.failing
            for frame in test.frames
            if not test.message.startswith("Timeout")
        }
        self._known: set[Hashable] = {frozenset([(site, site.source)]) for site in subject.sites}
        self.unreached: list[Patch] = []
        """Small edits of lines that no failing test ran. A first edit may lead the tests to them."""

    def _deletes_behaviour(self, site: Site, edit: SmallEdit) -> bool:
        """Dropping the call that raises, or the check that objects, silences a test without fixing anything."""
        if edit.family != "surplus statement":
            return False
        change = edit.changes[0]
        if re.search(r"\b(raise|assert)\b", site.text[change.start : change.end]):
            return True
        statements = (node for node in ast.walk(edit.node) if isinstance(node, ast.Expr))
        return any(
            (site.path, line) in self._raising
            for n in statements
            for line in range(n.lineno, (n.end_lineno or 0) + 1)
        )

    def _priced(self, scope: NamesInScope, edits: Iterable[SmallEdit]) -> Iterator[Patch]:
        site = scope.site
        for edit in edits:
            if self._deletes_behaviour(site, edit):
                continue
            score = self._scores.of(site, edit.node)
            cost = edit.cost + _UNSUSPECTED * (1 - score)
            if self._asked and site not in self._asked:
                cost += _NOT_ASKED_ABOUT
            if scope.unused:
                gained = {word for change in edit.changes for word in re.findall(r"\w+", change.new)}
                lost = {word for c in edit.changes for word in re.findall(r"\w+", site.text[c.start : c.end])}
                if scope.unused & (gained - lost):
                    cost -= _PUTS_TO_USE
            patch = Patch(((site, edit),), round(cost, 3))
            if score or edit.family in _MOVES:
                yield patch
            elif edit.cost < 2:
                self.unreached.append(patch)

    def fresh(self, patches: Iterable[Patch]) -> list[Patch]:
        """The patches that were not seen before, cheapest first."""
        found: list[Patch] = []
        for patch in sorted(patches, key=lambda patch: patch.cost):
            if not patch.collides and (key := patch.key) not in self._known:
                self._known.add(key)
                found.append(patch)
        return found

    def small(self) -> list[Patch]:
        patches: list[Patch] = []
        for scope in self._scopes:
            site = scope.site
            edits = [edit for family in families.SMALL for edit in family(scope)]
            edits += list(families.repeated(site, edits))
            edits += undone(site, self._earlier[site.path]) if site.path in self._earlier else ()
            patches += self._priced(scope, edits)
        return self.fresh(patches)

    def large(self) -> list[Patch]:
        patches: list[Patch] = []
        for scope in self._scopes:
            if len(patches) < _MOST_LARGE:
                patches += self._priced(scope, (edit for family in families.LARGE for edit in family(scope)))
        return self.fresh(patches)

    def pairs(self, firsts: Sequence[Patch], seconds: Sequence[Patch], blind: bool) -> list[Patch]:
        """Two mistakes are less likely than one, but the second is likelier than it would be alone."""
        extra = _BLIND_PAIR if blind else _PAIR
        return self.fresh(
            Patch(first.parts + second.parts, round(max(costs) + min(costs) / 2 + extra, 3), blind)
            for first in firsts
            for second in seconds
            for costs in [(first.cost, second.cost)]
        )
