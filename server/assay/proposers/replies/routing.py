"""Which of the project's definitions each definition in a model's reply is meant to replace.

A reply may hold a bare `def save(self)`, while the project has both `Order.save` and `Invoice.save`. The name alone
never decides between them. A heading such as `# orders.py` or an enclosing class does, and failing those, the one whose
code the reply resembles more.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile

from assay.core.task import Target, Task
from assay.proposers.replies.code_blocks import CodeBlock
from assay.syntax.layout import parse_start, plain_lines, reindent
from assay.syntax.names import bound_by
from assay.syntax.symbols import Function, FunctionNode, first_line, functions

Defining = FunctionNode | ast.ClassDef | ast.Assign | ast.AnnAssign
Read = Callable[[str], str | None]

HEADING = re.compile(r"#\s*(?:[Ff]ile:\s*)?((?:\w[\w.-]*/)*\w[\w.-]*\.py)(?:$|[,:]| \()")
"""A comment that says which file the code below it is for."""
_ALIKE = 0.4
"""How much a bare name's code must resemble what it would replace, where nothing else points there."""


@dataclass(frozen=True)
class RoutedDefinition:
    """A function, method, class, variable or class's field."""

    name: str
    node: ast.stmt
    lines: list[str]
    """Starting at the margin."""
    remarks: list[str]
    """The indented comments after its last statement."""
    heading: str | None

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def is_method(self) -> bool:
        if not isinstance(self.node, FunctionNode):
            return False
        return "." in self.name or [arg.arg for arg in self.node.args.args[:1]] in (["self"], ["cls"])

    def may_be_for(self, path: str) -> bool:
        return not self.heading or f"/{path}".endswith(f"/{self.heading}")


@dataclass(frozen=True)
class Destination:
    """A function or an assignment that a reply may replace."""

    path: str
    name: str
    start: int
    end: int
    is_function: bool


def definitions(block: CodeBlock) -> list[RoutedDefinition]:
    headings = {row: found[1] for row, line in enumerate(block.lines) if (found := HEADING.match(line))}

    def visit(body: Sequence[ast.stmt], prefix: str) -> Iterator[RoutedDefinition]:
        for node in body:
            if isinstance(node, Defining):
                lines = reindent(block.lines[first_line(node) - 1 : node.end_lineno], "")
                inside = re.compile(rf"\s*$|\s{{{node.col_offset + 1},}}#").match
                remarks = list(takewhile(inside, block.lines[node.end_lineno :]))
                heading = next((path for row, path in reversed(headings.items()) if row < node.lineno), None)
                yield from (
                    RoutedDefinition(prefix + name, node, lines, remarks, heading) for name in bound_by(node)
                )
            if isinstance(node, ast.ClassDef):
                yield from visit(node.body, f"{prefix}{node.name}.")
            elif isinstance(node, ast.If | ast.Try):
                yield from visit(
                    [c for c in (*node.body, *node.orelse) if hasattr(c, "decorator_list")], prefix
                )

    return list(visit(block.tree.body, ""))


def function_of(text: str, target: Target) -> Function | None:
    """The target's own definition, where a name has several (a property and its setter)."""
    same = [function for function in functions(text) if function.name == target.name]
    inside = [function for function in same if function.start <= target.end and target.start <= function.end]
    return (inside or same or [None])[-1]


def _assignments(body: Sequence[ast.stmt], path: str, prefix: str = "") -> Iterator[Destination]:
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            yield Destination(
                path, prefix + next(bound_by(node), ""), node.lineno, node.end_lineno or 0, False
            )
        elif isinstance(node, ast.ClassDef):
            yield from _assignments(node.body, path, f"{prefix}{node.name}.")


def _places(task: Task, read: Read) -> dict[Destination, float]:
    """Every possible destination, with how much it is favoured. Those with 0 merely lie in a suspect's file."""
    places: dict[Destination, float] = {}
    for rank, target in enumerate((*task.targets, *task.suspects)):
        if target.kind == "function" and (found := function_of(read(target.path) or "", target)):
            places.setdefault(
                Destination(target.path, found.name, found.start, found.end, True), 0.1 + 0.1 / (1 + rank)
            )
    opened = [target.path for target in task.targets if target.kind == "file"]
    opened += [path for path in (task.earlier.texts if task.earlier else ()) if path.endswith(".py")]
    for path in dict.fromkeys([*opened, *(target.path for target in task.suspects)]):
        text = read(path) or ""
        found = [Destination(path, f.name, f.start, f.end, True) for f in functions(text)]
        for place in (*found, *_assignments(parse_start(plain_lines(text)).body, path)):
            places.setdefault(place, 0.05 if path in opened else 0)
    return places


def _likeness(found: RoutedDefinition, place: Destination, read: Read) -> float:
    old = [line.strip() for line in plain_lines(read(place.path) or "")[place.start - 1 : place.end]]
    before, after = (re.findall(r"\w+", "\n".join(lines))[:400] for lines in (old, found.lines))
    same_decorator = old[0].startswith("@") and old[0] == found.lines[0]
    likeness = SequenceMatcher(None, before, after, autojunk=False).ratio()
    return likeness + 0.5 if same_decorator else likeness


def resembles(found: RoutedDefinition, target: Target, read: Read) -> bool:
    return (
        _likeness(found, Destination(target.path, found.name, target.start, target.end, True), read) >= _ALIKE
    )


def _same_kind(found: RoutedDefinition, namesakes: Sequence[Destination], read: Read) -> list[Destination]:
    """Of the destinations with the same short name, those with the same full name, or the methods that it may be."""
    exact = [place for place in namesakes if place.name == found.name]
    if "." in found.name:
        return exact
    methods = [
        place
        for place in namesakes
        if "." in place.name
        and place.is_function
        # A static method may come without its class, but a copy of some other function is not that method.
        and (found.is_method or all(f.name != found.name for f in functions(read(place.path) or "")))
    ]
    return (methods or exact) if found.is_method else (exact or methods)


def _likeliest(
    found: RoutedDefinition, favour: Mapping[Destination, float], read: Read
) -> Destination | None:
    """None if only its name connects the definition with any of these, so that it is better taken as new code."""
    if not favour:
        return None
    if len(favour) == 1 and favour[only := next(iter(favour))]:
        return only
    worth = {place: _likeness(found, place, read) + favour[place] for place in favour}
    best = max(worth, key=worth.__getitem__)
    is_pointed_to = favour[best] or found.heading or "." in found.name
    return best if is_pointed_to or worth[best] >= _ALIKE else None


def route(offered: Sequence[RoutedDefinition], task: Task, read: Read) -> dict[ast.stmt, Destination]:
    """The destination of each offered definition that has one."""
    places, routes = _places(task, read), dict[ast.stmt, Destination]()
    # A heading such as `solution.py` may be the model's own idea, so it matters only where there is a choice of files.
    headings_matter = task.suspects or len({place.path for place in places}) > 1
    by_name: dict[tuple[str, bool], list[Destination]] = {}
    for place in places:
        by_name.setdefault((place.name.rpartition(".")[2], place.is_function), []).append(place)
    for found in (found for found in offered if not isinstance(found.node, ast.ClassDef)):
        namesakes = by_name.get((found.short_name, isinstance(found.node, FunctionNode)), [])
        if headings_matter:
            namesakes = [place for place in namesakes if found.may_be_for(place.path)]
        favour = {place: places[place] for place in _same_kind(found, namesakes, read)}
        if destination := _likeliest(found, favour, read):
            routes[found.node] = destination
    return routes
