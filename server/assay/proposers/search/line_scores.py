"""How much each line is suspected: by which tests and assertions fail, the traceback, and recent changes.

Ochiai's measure is taken over single assertions as well as over tests, so that one test with twenty asserts still
tells lines apart.
"""

import ast
from collections.abc import Mapping

from assay.core.text import split_lines
from assay.proposers.search.families.undo import changed_lines
from assay.proposers.search.screening import Observation
from assay.proposers.search.subject import SearchSubject
from assay.syntax.site import Site
from assay.syntax.statement_diff import own_lines
from assay.syntax.symbols import FunctionNode
from assay.testing.fault_localization import ochiai, suspect_lines

_RECENT = 0.35
_CONSTANT = 0.8
"""No trace shows a constant being read, so it counts a little less than the likeliest line."""
_SHOWN = 5


class LineScores:
    def __init__(self, subject: SearchSubject, seen: Observation, earlier: Mapping[str, str]) -> None:
        """`earlier` has the text of files before their recent changes."""
        by_test = suspect_lines(subject.failing, subject.passing)
        by_assertion = ochiai(*([ran for held, ran in seen.checks if held is kind] for kind in (False, True)))
        self._scores: dict[Site, dict[int, float]] = {}
        for index, site in enumerate(subject.sites):
            recent = changed_lines(earlier[site.path], site.text) if site.path in earlier else set[int]()
            scores: dict[int, float] = {}
            for line in range(site.first, site.last + 1):
                # An assertion that holds does not clear the lines before it: they may have set up the next.
                score = (by_test.get((site.path, line), 0.0) + by_assertion.get((index, line), 0.0)) / 2
                if not isinstance(site.root, FunctionNode) or site in subject.used_at_import and not score:
                    score = _CONSTANT * max(
                        (s for other in self._scores.values() for s in other.values()), default=1
                    )
                if score:
                    scores[line] = score + _RECENT if line in recent else score
            self._scores[site] = scores
        self._top = max((score for scores in self._scores.values() for score in scores.values()), default=1.0)
        self._statements: dict[ast.AST, float] = {}

    def of(self, site: Site, node: ast.AST) -> float:
        """From 0, for a statement that no failing test ran, to 1."""
        statement, scores = site.statement(node), self._scores[site]
        if statement not in self._statements:
            lines = scores if statement is site.root else own_lines(statement)
            self._statements[statement] = (
                max((scores.get(line, 0.0) for line in lines), default=0.0) / self._top
            )
        return self._statements[statement]

    def hint(self) -> str | None:
        """The ranking, for a model to read. None if no line is suspected."""
        ranked = sorted(
            (
                (self.of(site, node), site, node)
                for site in self._scores
                for node in site.nodes
                if isinstance(node, ast.stmt) and not isinstance(node, FunctionNode) and self.of(site, node)
            ),
            key=lambda item: -item[0],
        )
        lines = [
            f"  {site.path}:{node.lineno} ({score:.2f}): {split_lines(site.text)[node.lineno - 1].strip()[:120]}"
            for score, site, node in ranked[:_SHOWN]
        ]
        return (
            "\n".join(["No small edit fixes it. Lines by how much they are suspected:", *lines])
            if lines
            else None
        )
