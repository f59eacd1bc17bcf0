"""Seeing which of the workspace's templates Django renders, and which of their branches."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .branches import WHOLE, Branch, ObservedTemplate, note_rendered


def _after_rendering(node: Any, note: Callable[[], None]) -> None:
    original = node.render_annotated

    def noted(context: Any) -> Any:
        text = original(context)
        note()
        return text

    node.render_annotated = noted


def observe(module: Any, recorder: Any) -> None:
    parse = module.Parser.parse

    def parse_a_branch(parser: Any, parse_until: Any, found: list[tuple[Branch, Any]]) -> Any:
        first = parser.tokens[-1].lineno if parser.tokens else 0  # The tokens are in reverse order.
        nodes = parse(parser, parse_until)
        if parse_until:  # Otherwise it is the rest of a template that extends another, and is never rendered.
            found.append((Branch(first, parser.tokens[-1].lineno), nodes))
        return nodes

    def parse_observed(parser: Any, parse_until: Any = None) -> Any:
        if (found := getattr(parser, "_assay_branches", None)) is not None:
            return parse_a_branch(parser, parse_until, found)
        name = str(getattr(parser.origin, "name", "<>"))
        if (path := recorder.paths.of(name)) is None:
            return parse(parser, parse_until)
        found = parser._assay_branches = list[tuple[Branch, Any]]()
        found.append((WHOLE, whole := parse(parser, parse_until)))
        found = [(branch, nodes) for branch, nodes in found if nodes]
        keys = ObservedTemplate(recorder, path).compiled([branch for branch, _ in found])
        for (_, nodes), own in zip(found, keys):
            # Some tags render the nodes of their body one by one, so it is the last node that tells.
            _after_rendering(nodes[-1], partial(_note, path, own))
        return whole

    def _note(path: str, keys: tuple[str, ...]) -> None:
        note_rendered(recorder.sink, path, keys)

    module.Parser.parse = parse_observed
