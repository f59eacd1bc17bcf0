"""Working a reply into one file. What was not asked for is left out."""

import ast
import re
from collections.abc import Mapping

from assay.core.task import Target
from assay.proposers.replies.code_blocks import CodeBlock, Defect, refuse_elisions
from assay.proposers.replies.restore import function_in, keep_comments, keep_writing
from assay.proposers.replies.routing import HEADING, Defining, Destination, RoutedDefinition, definitions
from assay.syntax.imports import with_imports
from assay.syntax.layout import in_style_of, indent_of, indent_unit, parse_start, plain_lines, reindent
from assay.syntax.names import attributes, bound_by, free_names, module_names
from assay.syntax.symbols import Function, FunctionNode, first_line, function_named, functions, is_stub, parse

_WHOLE_FILE_LINES = 120


def region_of(text: str, target: Target) -> slice:
    """The lines of a `file` target that a model is shown: all, or the statements of most interest."""
    lines = plain_lines(text)
    if len(lines) <= _WHOLE_FILE_LINES:
        return slice(0, len(lines))
    spans = [(first_line(node), node.end_lineno or 0) for node in parse_start(lines).body]
    spans += [(function.start, function.end) for function in functions(text)]
    touched = [span for span in spans if span[0] <= target.end and target.start <= span[1]]
    edges = [target.start, target.end, *(line for span in touched for line in span)]
    return slice(max(min(edges) - 1, 0), max(edges))


def _inserted(lines: list[str], row: int, new: list[str], gap: int, attached: bool = False) -> list[str]:
    """Insert `new` before `row`, with at least `gap` blank lines on each side."""
    before, after = lines[:row], lines[row:]
    above = next((count for count, line in enumerate(reversed(before)) if line.strip()), gap)
    below = next((count for count, line in enumerate(after) if line.strip()), gap)
    return [*before, *[""] * (0 if attached else gap - above), *new, *[""] * (gap - below), *after]


def _keep_each(before: list[str], lines: list[str], request: str) -> None:
    """Put back in `lines` what the user wrote in each function."""
    was = {function.name: function for function in functions("\n".join(before))}
    for function in reversed(functions("\n".join(lines))):
        rows, earlier = slice(function.start - 1, function.end), was.pop(function.name, None)
        if earlier and (old := before[earlier.start - 1 : earlier.end]) != lines[rows]:
            kept = keep_writing(reindent(old, ""), reindent(lines[rows], ""), request)
            lines[rows] = reindent(kept, indent_of(lines[rows.start]))


class FileSplice:
    """One file, as a reply is worked into it."""

    def __init__(
        self,
        path: str,
        text: str,
        blocks: list[CodeBlock],
        routes: Mapping[ast.stmt, Destination],
        request: str,
        earlier: str,
    ) -> None:
        self._text = text
        self._blocks = blocks
        self._request = request
        self._routes = {node: place for node, place in routes.items() if place.path == path}
        offered = [found for block in blocks for found in definitions(block)]
        is_named = any(found.heading and found.may_be_for(path) for found in offered)
        self._offered = [
            found
            for found in offered
            if found.node in self._routes
            or (found.node not in routes and (found.may_be_for(path) or not is_named))
        ]
        self._earlier = CodeBlock(plain_lines(earlier), parse_start(plain_lines(earlier)))
        self._original = plain_lines(text)
        self._lines = list(self._original)
        self._unit = indent_unit(self._lines) or "    "
        self._taken: list[ast.stmt] = []

    def result(self) -> str | None:
        """None if the reply had nothing for this file."""
        if not self._taken:
            return None
        offered = [node for block in (self._earlier, *self._blocks) for node in block.tree.body]
        return in_style_of(self._text, with_imports(self._lines, self._taken, offered))

    def _version_of(self, place: Destination, old: list[str]) -> RoutedDefinition | None:
        matches = [found for found in self._offered if self._routes.get(found.node) == place]
        was = function_in(old)
        alike = [found for found in matches if found.lines[0].startswith("@") and found.lines[0] == old[0]]
        matches = alike or matches
        # A reply may quote the old code before or after the new.
        changed = [found for found in matches if not was or ast.dump(found.node) != ast.dump(was)]
        return (changed or matches or [None])[-1]

    def replace(self, place: Destination) -> None:
        """The lines below `place` move."""
        rows = slice(place.start - 1, place.end)
        base = indent_of(self._lines[rows.start])
        old = reindent(self._lines[rows], "")
        if not (found := self._version_of(place, old)):
            return
        if not isinstance(found.node, FunctionNode):
            amendments = [] if base else self._amendments(place.name)
            self._lines[rows] = [*keep_comments(self._lines[rows], self._take(found, base)), *amendments]
            return
        refuse_elisions(found.lines + found.remarks, self._original)
        if is_stub(Function(found.name, 0, 0, found.node)) and not is_stub(
            Function("", 0, 0, function_in(old))
        ):
            raise Defect(f"The reply leaves `{place.name}` without a body. Write all of it.")
        new = keep_writing(old, reindent(found.lines, "", indent_unit(old) or self._unit), self._request)
        self._lines[rows] = reindent(new, base)
        self._taken.append(found.node)

    def _amendments(self, name: str) -> list[str]:
        """The reply's new statements that alter a variable, as `TABLE[key] = value` and `TABLE.update()` do."""
        known, lines = {ast.unparse(node) for node in parse_start(self._original).body}, list[str]()
        amends = re.compile(rf"{re.escape(name)}(\[|\.\w)").match
        for block in self._blocks:
            for node in block.tree.body:
                if amends(code := ast.unparse(node)) and code not in known:
                    known.add(code)
                    lines += block.lines[node.lineno - 1 : node.end_lineno]
                    self._taken.append(node)
        return lines

    def _support(self, roots: list[ast.stmt], owner: str) -> list[RoutedDefinition]:
        """The new definitions that `roots` use, directly or not, in the reply's order."""
        known = module_names(self._lines)
        methods = {function.name for function in functions("\n".join(self._lines))}
        offered = [*definitions(self._earlier), *self._offered]
        spare = {found.name: found for found in offered if found.node not in roots}
        used: list[RoutedDefinition] = []
        pending = list(roots)
        while pending:
            node = pending.pop()
            names, members = free_names(node) - known, attributes(node)
            for found in list(spare.values()):
                ours = owner and found.name.rpartition(".")[0] in ("", owner)
                new_method = ours and f"{owner}.{found.short_name}" not in methods
                if (new_method and found.short_name in members) if found.is_method else found.name in names:
                    used.append(spare.pop(found.name))
                    pending.append(found.node)
        return list({id(found.node): found for found in offered if found in used}.values())

    def _take(self, found: RoutedDefinition, base: str) -> list[str]:
        refuse_elisions(found.lines + found.remarks, self._original)
        self._taken.append(found.node)
        return reindent(found.lines, base, self._unit)

    def add_support(self, name: str) -> None:
        """Add what the function or variable `name` now uses: methods after it, and the rest above it or its class."""
        if function := function_named("\n".join(self._lines), name):
            start, end = function.start, function.end
            node = function_in(reindent(self._lines[start - 1 : end], ""))
        else:
            node = next((node for node in parse_start(self._lines).body if name in bound_by(node)), None)
            start, end = (node.lineno, node.end_lineno or 0) if node else (0, 0)
        if not node:
            return
        support = self._support([node], name.rpartition(".")[0])
        base = indent_of(self._lines[start - 1])
        for found in reversed([found for found in support if found.is_method]):
            self._lines = _inserted(self._lines, end, self._take(found, base), 1)
        row = self._top_of_statement(start) if support else 0
        for found in reversed([found for found in support if not found.is_method]):
            self._lines = _inserted(self._lines, row, self._take(found, ""), 2)

    def _top_of_statement(self, line: int) -> int:
        """The row at which the top-level statement around `line` starts, with the comments above it."""
        tree = parse("\n".join(self._lines))
        row = line - 1
        if tree:
            row = max(first_line(node) for node in tree.body if first_line(node) <= line) - 1
        while row and (self._lines[row][:1] in " \t)" or self._lines[row - 1].startswith(("#", "@"))):
            if self._lines[row - 1].startswith("#!"):
                break
            row -= 1
        return row

    def insert(self, target: Target) -> list[str]:
        """Insert new code, and give the names of its functions."""
        owner, _, wanted = (target.name or "").rpartition(".")
        above = self._lines[target.end - 1] if 0 < target.end <= len(self._lines) else ""
        comment = above.lstrip().startswith("#")
        # A method is indented for its class. Code that a comment asks for is indented like the comment.
        if owner:
            base = self._unit * (owner.count(".") + 1)
        elif comment:
            base = indent_of(above)
        else:
            base = ""
        known = module_names(self._lines) | {function.name for function in functions(self._text)}
        new = {
            found.short_name: found
            for found in self._offered
            if found.name not in known
            and found.node not in self._routes
            and (found.is_method if base else "." not in found.name)
        }
        defined = [found for found in new.values() if isinstance(found.node, FunctionNode | ast.ClassDef)]
        meant = [
            found
            for found in defined
            if not found.name.startswith(("test_", "Test")) and found.name != "main"
        ]
        if wanted in new:
            roots = [new[wanted]]
        elif wanted:
            roots = []
        else:  # A reply often adds tests and a `main` to show its code off. They are taken only if there is no more.
            roots = meant or defined or list(new.values())
        support = [] if base else self._support([found.node for found in roots], "")
        chosen = {id(found.node): found for found in (*support, *roots)}
        code: list[str] = []
        for found in chosen.values():
            code = _inserted(code, len(code), self._take(found, base), 1 if base else 2)
        before = {function.name for function in functions("\n".join(self._lines))}
        if code:
            self._lines = _inserted(self._lines, target.end, code, 1 if base else 2, attached=comment)
        return [
            function.name for function in functions("\n".join(self._lines)) if function.name not in before
        ]

    def rewrite(self, target: Target) -> list[str]:
        """Work the reply into a `file` target, and give the names of the definitions that it replaced."""
        block = max(reversed(self._blocks), key=lambda block: len(block.lines))
        region = region_of(self._text, target)
        offered = {found.name for found in definitions(block)}
        everything = functions(self._text)
        if len(block.lines) > (len(self._lines) + region.stop - region.start) / 2:
            region = slice(0, len(self._lines))
        inside = [function for function in everything if region.start < function.start <= region.stop]
        old = parse_start(self._lines[region])
        # A file of one function and that function alone differ by the statements around it.
        only_functions = all(isinstance(node, FunctionNode | ast.ClassDef) for node in block.tree.body)
        has_more = any(not isinstance(node, FunctionNode | ast.ClassDef) for node in old.body)
        variables = {name for node in old.body if isinstance(node, Defining) for name in bound_by(node)}
        complete = all(function.name in offered for function in inside) and not (only_functions and has_more)
        is_short = region.stop - region.start <= _WHOLE_FILE_LINES
        is_ours = all(found.node in {ours.node for ours in self._offered} for found in definitions(block))
        if complete and is_ours and ((is_short and not inside) or variables <= offered):
            self._replace_region(region, block, old)
            return []
        places = sorted(set(self._routes.values()), key=lambda place: -place.start)
        for place in places:
            self.replace(place)
        return [place.name for place in places]

    def append(self) -> None:
        """Add the reply's new definitions at the end."""
        known = module_names(self._lines)
        for found in self._offered:
            if (
                found.name not in known
                and "." not in found.name
                and not found.is_method
                and found.node not in self._taken
            ):
                self._lines = _inserted(self._lines, len(self._lines), self._take(found, ""), 2)

    def add_members(self) -> None:
        """Add the methods and fields that the reply gives a class, such as `__eq__`, which no code names."""
        for found in self._offered:
            owner = found.name.rpartition(".")[0]
            if not owner or found.node in self._taken or found.node in self._routes:
                continue
            classes = (node for node in parse_start(self._lines).body if isinstance(node, ast.ClassDef))
            node = next((node for node in classes if node.name == owner), None)
            if node and all(found.short_name not in bound_by(member) for member in node.body):
                code = self._take(found, indent_of(self._lines[node.body[-1].lineno - 1]))
                self._lines = _inserted(self._lines, node.end_lineno or 0, code, 1)

    def _replace_region(self, region: slice, block: CodeBlock, old: ast.Module) -> None:
        before = self._lines[region]
        refuse_elisions(block.lines, before)
        lines, body = list(block.lines), list(block.tree.body)
        # Calls that a model adds to show its work are left out, but a script's own calls are its code.
        script = not parse("\n".join(before)) or any(map(_is_example, old.body))
        while body and not script and _is_example(body[-1]):
            body.pop()
            del lines[body[-1].end_lineno if body else 0 :]
        lines = reindent(
            [line for line in lines if line in before or not HEADING.match(line)], "", self._unit
        )
        _keep_each(before, lines, self._request)
        if ast.get_docstring(old) and not ast.get_docstring(block.tree):
            lines[:0] = [*before[old.body[0].lineno - 1 : old.body[0].end_lineno], ""]
        while lines and not lines[-1].strip():
            lines.pop()
        self._lines[region] = keep_comments(before, lines)
        self._taken += body


def _is_example(node: ast.stmt) -> bool:
    call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return (
        call
        or isinstance(node, ast.Assert)
        or (isinstance(node, ast.If) and "__name__" in free_names(node.test))
    )
