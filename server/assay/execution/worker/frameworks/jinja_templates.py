"""Seeing which of the workspace's templates Jinja renders, and which of their branches."""

from __future__ import annotations

from functools import wraps
from importlib import import_module
from typing import Any

from .branches import WHOLE, Branch, ObservedTemplate, note_rendered

_recorder: Any = None


def rendered(path: str, keys: tuple[str, ...]) -> None:
    """Compiled templates import this by its name."""
    note_rendered(_recorder.sink, path, keys)


def _add_probe(body: list[Any], path: str, keys: tuple[str, ...], line: int, environment: Any) -> None:
    nodes: Any = import_module("jinja2.nodes")
    arguments = [nodes.Const(path), nodes.Const(keys)]
    probe = nodes.ExprStmt(nodes.Call(nodes.ImportedName(f"{__name__}.rendered"), arguments, [], None, None))
    leaves = isinstance(body[-1], (nodes.Break, nodes.Continue))
    body.insert(len(body) - 1 if leaves else len(body), probe.set_lineno(line).set_environment(environment))


def _observe_parsing(parser_class: Any) -> None:
    parse, subparse = parser_class.parse, parser_class.subparse

    def parse_observed(parser: Any) -> Any:
        if (path := _recorder.paths.of(str(parser.filename or "<>"))) is None:
            return parse(parser)
        found: list[tuple[Branch, Any]] = []

        def parse_a_branch(end_tokens: Any = None) -> Any:
            first = parser.stream.current.lineno
            body = subparse(parser, end_tokens)
            if body:
                found.append((Branch(first, parser.stream.current.lineno) if end_tokens else WHOLE, body))
            return body

        parser.subparse = parse_a_branch
        tree, template = parse(parser), ObservedTemplate(_recorder, path)
        keys = template.compiled([branch for branch, _ in found])
        for (branch, body), own in zip(found, keys) if template.is_watched else ():
            _add_probe(body, path, own, max(branch.first, 1), parser.environment)
        return tree

    parser_class.parse = parse_observed


def _note_use(template: Any) -> None:
    if path := _recorder.paths.of(str(template.filename or "<>")):
        rendered(path, ())


def observe(module: Any, recorder: Any) -> None:
    global _recorder
    _recorder = recorder
    _observe_parsing(module.Parser)
    load, new_context = module.Environment._load_template, module.Template.new_context

    @wraps(load)
    def load_observed(*arguments: Any, **options: Any) -> Any:
        _note_use(template := load(*arguments, **options))
        return template

    @wraps(new_context)
    def new_context_observed(template: Any, *arguments: Any, **options: Any) -> Any:
        _note_use(template)
        return new_context(template, *arguments, **options)

    import_module("jinja2.utils").internalcode(load_observed)  # It is left out of tracebacks, as `load` is.
    module.Environment._load_template, module.Template.new_context = load_observed, new_context_observed
