"""The wrong number, string or truth value, and bounds that are off by one."""

import ast
import re
from collections.abc import Iterator
from difflib import get_close_matches

from assay.core.text import TextEdit
from assay.proposers.search.edit import SmallEdit, edit
from assay.proposers.search.scope import NamesInScope
from assay.syntax import precedence
from assay.syntax.mutation import called, is_value, number, put_number
from assay.syntax.site import Site, insertion

_NUMBER = re.compile(r"(?<![\w.])\d{1,12}(?:\.\d{1,9})?(?!\w)")
_QUOTED = re.compile(r"""(?<!\w)(['"`])([^'"`\\\n]{1,40})\1""")
_SPELT = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_BRACKETS = "()[]{}<>"
_EMPTY = ("[]", '""', "0", "None", "False", "True", "{}", "-1", "1")


def _is_idle(site: Site, node: ast.AST, value: float) -> bool:
    """Nobody writes `n + 0`, `n * 1` or `n - -1`. Other families remove the operand or change the operator."""
    parent = site.parents[node]
    if not isinstance(parent, ast.BinOp | ast.AugAssign):
        return False
    if isinstance(parent.op, ast.Add | ast.Sub):
        return value == 0 or (value < 0 and node is not getattr(parent, "left", None))
    is_dividend = node is getattr(parent, "left", None) and not isinstance(parent.op, ast.Mult)
    return value == 0 or (
        value == 1 and not is_dividend and not isinstance(parent.op, ast.BitAnd | ast.LShift | ast.RShift)
    )


def _nearby_numbers(scope: NamesInScope) -> dict[float, float]:
    # The numbers in examples are data for one case, and say nothing of the code.
    prose = re.sub(r".*(>>>|\w\(|[\[\]]).*", "", scope.prose)
    said = [ast.literal_eval(text) for text in _NUMBER.findall(prose) if not re.match(r"0\d", text)]
    said += [value / 100 for value in said if f"{value}%" in prose]
    said += [value for value, word in enumerate(_SPELT) if re.search(rf"\b{word}\b", prose)]
    used = [value for node in scope.site.expressions if (value := number(node)) is not None]
    return {**dict.fromkeys(range(11), 3.3), **dict.fromkeys(used[:12], 2.4), **dict.fromkeys(said[:12], 2.0)}


def numbers(scope: NamesInScope) -> Iterator[SmallEdit]:
    site, nearby = scope.site, _nearby_numbers(scope)
    for node in site.expressions:
        old = number(node)
        if old is None or number(site.parents[node]) is not None:
            continue
        options = [
            *nearby.items(),
            (old + 1, 1.4),
            (old - 1, 1.4),
            (-old, 1.8),
            (0, 1.8),
            (1, 1.8),
            (-1, 2.2),
        ]
        if _starts_a_range(site, node) and old in (0, 1):
            options.append((1 - old, 1.0))
        options += [(2, 2.2), (old + 2, 2.6), (old - 2, 2.6), (old * 10, 2.8), (old * 2, 3.0)]
        options += [(round(old / by, 12), 2.8) for by in (10, 2) if isinstance(old, float) or not old % by]
        listed = 0.8 if len(getattr(site.parents[node], "elts", ())) > 3 else 0
        for value, cost in options:
            if value != old and not _is_idle(site, node, value):
                new = float(value) if isinstance(old, float) else int(value) if value == int(value) else value
                yield edit("constant", cost + listed, node, _put_number(site, node, new))


def _starts_a_range(site: Site, node: ast.AST) -> bool:
    parent = site.parents[node]
    return isinstance(parent, ast.Call) and called(parent) == "range" and parent.args[:-1] == [node]


def _put_number(site: Site, node: ast.AST, value: float) -> TextEdit:
    parent = site.parents[node]
    if value == 0 and isinstance(parent, ast.Call) and _starts_a_range(site, node):
        return site.without(parent.args, 0)
    if value == 0 and isinstance(parent, ast.Slice) and node is parent.lower:
        return TextEdit(*site.span(node), "")
    return put_number(site, node, value)


def quoted(value: str, like: str) -> str:
    """A string literal with the kind of quotes that `like` has."""
    quote = next((character for character in like if character in "'\""), '"')
    return repr(value) if quote in value else quote + repr(value)[1:-1] + quote


def _variations(old: str, scope: NamesInScope) -> Iterator[tuple[str, float]]:
    yield from ((new, 2.2) for new in (old.lower(), old.upper(), old.capitalize(), old.strip()))
    yield from ((new, 2.6) for new in (f"{old} ", f" {old}", old[::-1], old * 2))
    if len(old) <= 3:
        yield from (("", 1.6), (" ", 1.8), (",", 2.8), (", ", 2.8), ("\n", 2.8))
    if len(old) == 1:
        yield from ((chr(max(ord(old) + step, 0)), 2.8) for step in (1, -1))
    if len(old) == 1 and old in _BRACKETS:
        yield from ((new, 1.6 if _BRACKETS.index(old) ^ 1 == at else 2.2) for at, new in enumerate(_BRACKETS))
    if len(old) <= 30:
        yield from ((old[:at] + old[at + 1 :], 2.4) for at in range(len(old)))
    words = set(re.findall(r"\w{3,}", f"{scope.prose} {scope.tests} {scope.site.source}"))
    for word in re.findall(r"\w{3,}", old)[:8]:
        yield from ((old.replace(word, new), 1.8) for new in get_close_matches(word, words - {word}, 3, 0.75))
    if 2 < len(old) <= 30 and len(set(old)) == len(old):
        # A set of characters, such as the vowels, may lack one or the other case.
        yield from ((old + more, 2.8) for more in (old.swapcase(),) if more != old)
        letters = dict.fromkeys(text for _, text in _QUOTED.findall(scope.prose) if len(text) == 1)
        yield from ((old + letter, 3.0) for letter in letters if letter not in old)


def strings(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    found = [
        (n, n.value) for n in site.expressions if isinstance(n, ast.Constant) and isinstance(n.value, str)
    ]
    said = [text for _, text in _QUOTED.findall(re.sub(r".*(>>>|\w\().*", "", scope.prose))]
    nearby = {**dict.fromkeys(said[:12], 2.2), **dict.fromkeys([value for _, value in found][:12], 2.0)}
    for node, old in found:
        if node.lineno != node.end_lineno:
            continue
        for new, cost in (*nearby.items(), *_variations(old, scope)):
            if new != old:
                yield edit("string", cost, node, site.put(node, quoted(new, site.written(node))))


def truths(scope: NamesInScope) -> Iterator[SmallEdit]:
    """A wrong `True` or `False`, a wrong empty value, or a number where an infinity should start a search."""
    site = scope.site
    returned: dict[ast.AST, list[SmallEdit]] = {}
    for node in site.expressions:
        written, parent = site.written(node), site.parents[node]
        if written in ("True", "False"):
            yield (flip := edit("constant", 1.2, node, site.put(node, str(written == "False"))))
            if isinstance(parent, ast.Return):
                owner = next(
                    a for a in site.ancestors(node) if isinstance(a, ast.FunctionDef | ast.AsyncFunctionDef)
                )
                returned.setdefault(owner, []).append(flip)
        if written.replace("'", '"') in _EMPTY and isinstance(parent, ast.Return | ast.Assign | ast.IfExp):
            for new in _EMPTY:
                text = quoted("", site.text[site.span(node)[0] :]) if new == '""' else new
                yield edit("constant", 2.9, node, site.put(node, text))
        if written == "[]":
            for new in ("[[]]", "[0]", "[1]", *(f"[{name}]" for name in scope.variables(node))):
                yield edit("constant", 3.2, node, site.put(node, new))
        if number(node) is not None and isinstance(parent, ast.Assign):
            for new in ("inf", "-inf"):
                yield edit("constant", 3.0, node, site.put(node, f"float({quoted(new, site.source[::-1])})"))
    for flips in returned.values():  # A function may have all of its answers the wrong way round.
        if len(flips) > 1:
            yield edit("constant", 1.8, flips[-1].node, *(flip.changes[0] for flip in flips))


def _shifted(site: Site, node: ast.expr, cost: float) -> Iterator[SmallEdit]:
    if (
        isinstance(node, ast.BinOp)
        and isinstance(node.op, ast.Add | ast.Sub)
        and number(node.right) is not None
    ):
        return
    for sign in "+-":
        text = f"{site.operand(node, precedence.SUM)} {sign} 1"
        yield edit("bound", cost, node, site.put(node, text, precedence.SUM))


def bounds(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.expressions:
        parent = site.parents[node]
        if number(node) is not None or not is_value(site, node) or not scope.may_be(node, {"int"}):
            continue
        if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Add | ast.Sub):
            continue  # The whole sum is shifted instead.
        counts = (
            isinstance(parent, ast.Slice)
            or called(parent) == "range"
            or node is getattr(parent, "slice", None)
        )
        yield from _shifted(site, node, 1.7 if counts else 2.5)


def ranges(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.nodes:
        match node:
            case ast.Call(ast.Name("range"), [stop]):
                text = site.operand(stop, precedence.SUM)
                for new, cost in ((f"1, {text}", 1.9), (f"1, {text} + 1", 2.3), (f"2, {text}", 2.9)):
                    yield edit("bound", cost, node, TextEdit(*site.span(stop), new))
                for name in scope.variables(node):
                    for start in (name, f"{name} + 1") if "int" in scope.held(name) and name != text else ():
                        yield edit("bound", 3.0, node, TextEdit(*site.span(stop), f"{start}, {text}"))
            case ast.Call(ast.Name("range"), [_, last]):
                yield from (
                    edit("bound", 3.0, node, insertion(site.span(last)[1], f", {n}")) for n in (2, -1)
                )
            case ast.Call(ast.Name("enumerate"), [last], []):
                yield edit("bound", 2.2, node, insertion(site.span(last)[1], ", 1"))
            case ast.Subscript(_, ast.Slice() as part):
                yield from _slices(site, part)
            case ast.Subscript(_, index) if scope.may_be(index, {"int"}):
                for new in (f"{site.written(index)}:", f":{site.written(index)}"):
                    yield edit("bound", 3.0, node, TextEdit(*site.span(index), new))
            case _:
                pass


def _slices(site: Site, node: ast.Slice) -> Iterator[SmallEdit]:
    lower, upper, step = (site.written(part) if part else "" for part in (node.lower, node.upper, node.step))
    options = [
        (upper, lower, step),
        ("" if lower else "1", upper, step),
        (lower, "" if upper else "-1", step),
    ]
    options.append((lower, upper, "" if step else "-1"))
    options += {("1", ""): [("", "-1", step)], ("", "-1"): [("1", "", step)]}.get((lower, upper), [])
    for parts in options:
        yield edit("bound", 2.2, node, TextEdit(*site.span(node), ":".join(parts if parts[2] else parts[:2])))
    if bool(lower) != bool(upper):
        yield edit("bound", 2.8, node, TextEdit(*site.span(node), lower or upper))
