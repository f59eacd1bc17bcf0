"""The wrong function, and a call, an argument or a slice that is missing or surplus."""

import ast
from collections.abc import Iterator

from assay.core.text import TextEdit
from assay.proposers.search.edit import SmallEdit, edit
from assay.proposers.search.scope import COLLECTIONS, NUMBERS, SEQUENCES, NamesInScope, alike, is_only
from assay.syntax import precedence
from assay.syntax.mutation import called, is_value
from assay.syntax.site import insertion
from assay.syntax.symbols import FunctionNode

_OPPOSITES = (
    "min max,any all,lower upper,islower isupper,startswith endswith,floor ceil,lstrip rstrip,find rfind,"
    "index rindex,split rsplit,partition rpartition,ljust rjust,append extend,pop popleft,append appendleft,"
    "keys values,union intersection,issubset issuperset,sin cos,ord chr,bisect_left bisect_right,"
    "heappush heappop,nlargest nsmallest,takewhile dropwhile,removeprefix removesuffix,encode decode,"
    "add update,remove discard,sort reverse,permutations combinations,match search,filter filterfalse"
)
_FAMILIES = (
    "min max sum len",
    "abs int float round str bool",
    "list set tuple sorted reversed frozenset",
    "map filter",
    "bin hex oct",
    "lower upper title capitalize swapcase casefold",
    "strip lstrip rstrip",
    "isdigit isalpha isalnum isupper islower isspace",
    "index find count",
    "keys values items",
    "append add extend remove",
    "get pop setdefault",
    "union intersection difference symmetric_difference",
    "floor ceil trunc sqrt",
    "log log2 log10 exp",
    "match search fullmatch findall",
    "split splitlines",
    "mean median",
    "copy deepcopy",
)
_SIBLINGS = [(pair.split(), 1.3) for pair in _OPPOSITES.split(",")] + [(f.split(), 2.0) for f in _FAMILIES]
_WRAPPERS = (
    (NUMBERS, {"abs({})": 2.4, "int({})": 2.9, "str({})": 3.0, "round({})": 3.1, "float({})": 3.3}),
    (NUMBERS, {"max({}, 0)": 3.2, "round({}, 2)": 3.7}),
    (
        COLLECTIONS,
        {"sorted({})": 2.6, "set({})": 2.7, "len({})": 2.8, "list({})": 2.9, "sorted(set({}))": 3.7},
    ),
    (COLLECTIONS - {"str"}, {"sum({})": 2.9, "max({})": 3.0, "min({})": 3.0, "tuple({})": 3.1}),
    ({"dict"}, {"{}.items()": 2.4, "{}.values()": 2.4, "dict({})": 2.9}),
    ({"str"}, {"{}.lower()": 2.5, "{}.strip()": 2.6, "{}.upper()": 2.8, "int({})": 2.7, "{}.split()": 3.1}),
    ({"str"}, {"float({})": 3.2, "ord({})": 3.2, "{}.swapcase()": 3.7, "{}.title()": 3.7}),
    (SEQUENCES, {"{}[::-1]": 2.8, "{}[1:]": 2.8, "{}[:-1]": 2.9, "{}[0]": 3.0, "{}[-1]": 3.0}),
    ({"list"}, {'"".join({})': 3.2, '" ".join({})': 3.7}),
    (NUMBERS | COLLECTIONS | {"object"}, {"[{}]": 3.7}),
)
_KEYWORDS = {
    "sorted": ("reverse=True", "key=len", "key=abs", "key=str.lower"),
    "sort": ("reverse=True", "key=len", "key=abs", "key=str.lower"),
    "max": ("key=len", "key=abs", "default=None", "default=0"),
    "min": ("key=len", "key=abs", "default=None", "default=0"),
    "pop": ("0", "None"),
    "get": ("0", "[]"),
    "next": ("None",),
    "round": ("1", "2"),
    "split": ("1",),
    "replace": ("1",),
}
_MOST_FUNCTIONS = 10


def siblings(scope: NamesInScope) -> Iterator[SmallEdit]:
    """A function that was taken for a like one, as `min` for `max`, or for another that takes as many arguments."""
    site = scope.site
    for node in site.expressions:
        if not isinstance(node, ast.Name | ast.Attribute):
            continue
        old, end = node.id if isinstance(node, ast.Name) else node.attr, site.span(node)[1]
        options = [
            (new, cost)
            for group, cost in _SIBLINGS
            if old in group and old not in scope.locals
            for new in group
        ]
        call = site.parents[node]
        if isinstance(node, ast.Name) and isinstance(call, ast.Call) and call.func is node:
            fitting = [name for name, takes in scope.functions.items() if len(call.args) in takes]
            options += [(new, 2.0 if old in scope.functions else 3.0) for new in fitting[:_MOST_FUNCTIONS]]
        for new, cost in options:
            if new != old:
                yield edit("sibling function", cost, node, TextEdit(end - len(old), end, new))


def surplus(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.expressions:
        if not isinstance(node, ast.Call):
            continue
        inner = [*node.args[:2], *([node.func.value] if isinstance(node.func, ast.Attribute) else [])]
        for kept in inner if not isinstance(site.parents[node], ast.Expr) else ():
            if not isinstance(kept, ast.Starred | ast.GeneratorExp):
                yield edit("surplus call", 2.4 if len(inner) > 1 else 2.0, node, site.move(kept, node))
        given: list[ast.AST] = sorted([*node.args, *node.keywords], key=site.span)
        for index, argument in enumerate(given):
            change = site.without(given, index) if len(given) > 1 else TextEdit(*site.span(argument), "")
            yield edit("surplus argument", 2.1, node, change)


def _with_argument(scope: NamesInScope, node: ast.Call, text: str) -> TextEdit:
    site = scope.site
    given: list[ast.AST] = [*node.args, *(node.keywords if "=" in text else ())]
    if not given:
        at = site.text.index("(", site.span(node.func)[1]) + 1
        return TextEdit(at, at, f"{text}, " if node.keywords else text)
    last = max(given, key=site.span)
    if site.span(last)[1] == site.span(node)[1]:  # A generator that shares the call's parentheses.
        return TextEdit(*site.span(last), f"({site.written(last)}, {text})")
    return insertion(site.bracketed(last)[1], f", {text}")


def arguments(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.expressions:
        if not isinstance(node, ast.Call):
            continue
        for text in _KEYWORDS.get(called(node), ()):
            yield edit(
                "missing argument",
                2.3 if text.startswith("reverse") else 2.9,
                node,
                _with_argument(scope, node, text),
            )
        ours = len(node.args) + 1 in scope.functions.get(called(node), ()) or site.written(node).startswith(
            "self."
        )
        for name in scope.values(node) if ours or "positional argument" in scope.tests else ():
            yield edit("missing argument", 2.8, node, _with_argument(scope, node, name))
        for name in scope.variables(node):
            if name in scope.unused:
                yield edit("missing argument", 3.0, node, _with_argument(scope, node, f"{name}={name}"))


def _wrapped(scope: NamesInScope, node: ast.expr, form: str) -> TextEdit:
    site = scope.site
    if '"' in form and site.source.count("'") > site.source.replace('"""', "").count('"'):
        form = form.replace('"', "'")
    if form.startswith("{}"):
        return site.put(node, form.format(site.operand(node)))
    return site.put(node, form.format(site.operand(node, precedence.LAMBDA)))


def _forms(scope: NamesInScope, node: ast.expr, unary: list[str]) -> dict[str, float]:
    """What the expression could be wrapped in, with `{}` in its place, such as `abs({})`. Each has its cost."""
    kind, parent = scope.kind(node), scope.site.parents[node]
    forms = {f"{name}({{}})": 3.1 for name in unary}
    for kinds, wrappers in _WRAPPERS:
        if scope.may_be(node, kinds):
            forms |= {form: cost if kind else cost + 0.6 for form, cost in wrappers.items()}
    if isinstance(node, ast.Name | ast.Attribute) and not isinstance(parent, ast.Attribute):
        if scope.may_be(node, {"callable"}):
            forms["{}()"] = 2.2
        if kind & {"list", "dict", "set"}:
            forms["{}.copy()"] = 2.7
    for name in scope.variables(node) if kind & SEQUENCES else ():
        if is_only(scope.held(name), "int"):
            forms |= {f"{{}}[:{name}]": 3.3, f"{{}}[{name}:]": 3.3, f"{{}}[{name}]": 3.3}
    return forms


def missing(scope: NamesInScope) -> Iterator[SmallEdit]:
    """A call that was left out, as in `x` for `abs(x)`."""
    site = scope.site
    unary = [name for name, takes in scope.functions.items() if 1 in takes and name != site.name][:4]
    for node in site.expressions:
        if isinstance(node, ast.Constant | ast.GeneratorExp | ast.UnaryOp) or not is_value(site, node):
            continue
        if isinstance(node, ast.Name) and node.id not in scope.locals and not scope.kind(node):
            continue
        parent = site.parents[node]
        for form, cost in _forms(scope, node, unary).items():
            # `abs(abs(x))` is no fix, but the project's own function may well be meant to apply twice.
            if not form.startswith((f"{called(node)}({{", f"{called(parent)}({{")) or form[:-4] in unary:
                yield edit("missing call", cost, node, _wrapped(scope, node, form))


def both_sides(scope: NamesInScope) -> Iterator[SmallEdit]:
    """Values that had to be converted before they were compared."""
    for node in scope.site.expressions:
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            sides = (node.left, node.comparators[0])
            for kinds, forms in _WRAPPERS:
                if all(scope.may_be(side, kinds) and not isinstance(side, ast.Constant) for side in sides):
                    for form, cost in forms.items():
                        yield edit(
                            "missing call", cost + 0.5, node, *(_wrapped(scope, s, form) for s in sides)
                        )


def idioms(scope: NamesInScope) -> Iterator[SmallEdit]:
    site = scope.site
    for node in site.nodes:
        match node:
            case ast.Assign([target], value) if node is not site.root and scope.may_be(value, NUMBERS):
                for name in ("max", "min"):
                    best = f"{name}({site.written(target)}, {site.operand(value, precedence.LAMBDA)})"
                    yield edit("missing call", 3.0, node, site.put(value, best))
            case ast.Subscript(value, key, ast.Load()) if "dict" in scope.kind(value):
                for default, cost in (("", 2.6), (", 0", 2.7), (", []", 3.2)):
                    lookup = f"{site.operand(value)}.get({site.operand(key, 0)}{default})"
                    yield edit("missing call", cost, node, site.put(node, lookup))
            case ast.Call(ast.Attribute(value, "sort" | "reverse" as name), [], keywords):
                given = ", ".join([site.written(value), *map(site.written, keywords)])
                if not isinstance(site.parents[node], ast.Expr):
                    yield edit(
                        "sibling function",
                        2.0,
                        node,
                        site.put(node, f"sorted({given})" if name == "sort" else f"{given}[::-1]"),
                    )
            case ast.Call(ast.Name("sorted"), [first]) if scope.may_be(first, {"list"}):
                yield edit("missing call", 2.8, node, _wrapped(scope, first, "set({})"))
            case ast.Yield(ast.expr() as value):
                yield edit(
                    "missing call",
                    2.2,
                    node,
                    TextEdit(site.span(node)[0], site.bracketed(value)[0], "yield from "),
                )
            case _:
                pass


def limits(scope: NamesInScope) -> Iterator[SmallEdit]:
    """A number that had to be kept within another."""
    site = scope.site
    for node in site.expressions:
        whole = isinstance(site.parents[node], ast.Assign | ast.Return | ast.Call | ast.AugAssign)
        if whole and scope.kind(node) & NUMBERS and not isinstance(node, ast.Constant):
            for name in scope.values(node):
                if scope.held(name) and alike(scope.held(name), NUMBERS) and name != site.written(node):
                    for form in (f"max({{}}, {name})", f"min({{}}, {name})"):
                        yield edit("missing call", 4.2, node, _wrapped(scope, node, form))


def awaited(scope: NamesInScope, node: ast.expr) -> TextEdit | None:
    site = scope.site
    owner = next((a for a in site.ancestors(node) if isinstance(a, FunctionNode | ast.Lambda)), None)
    if not isinstance(owner, ast.AsyncFunctionDef) or isinstance(site.parents[node], ast.Await):
        return None
    return site.put(node, f"await {site.operand(node)}", precedence.AWAIT)


def awaits(scope: NamesInScope) -> Iterator[SmallEdit]:
    for node in scope.site.expressions:
        if isinstance(node, ast.Call) and (change := awaited(scope, node)):
            yield edit("missing await", 1.2, node, change)
        elif isinstance(node, ast.Await):
            yield edit("surplus await", 2.0, node, scope.site.move(node.value, node))
