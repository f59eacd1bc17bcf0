"""The raw material for edits at a site: its variables, what they hold, and the words and values around it."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property, lru_cache

from assay.syntax.mutation import called
from assay.syntax.site import Site
from assay.syntax.symbols import FunctionNode, functions, parse

Kinds = frozenset[str]
"""What a value may be: int, float, bool, str, list, tuple, set, dict, none, callable or object. Empty if unknown."""
NUMBERS: Kinds = frozenset({"int", "float"})
SEQUENCES: Kinds = frozenset({"str", "list", "tuple"})
COLLECTIONS: Kinds = SEQUENCES | {"set", "dict"}
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_RESULTS = {
    name: kind
    for kind, names in {
        "int": "len int ord round count index find rfind floor ceil bit_length",
        "float": "float sqrt log",
        "str": "str chr bin hex repr join lower upper strip lstrip rstrip replace format title swapcase capitalize",
        "list": "list sorted split rsplit splitlines range reversed enumerate zip map filter keys values items",
        "bool": "bool any all isinstance startswith endswith isdigit isalpha isupper islower",
        "set": "set frozenset",
        "dict": "dict Counter defaultdict",
        "tuple": "tuple divmod",
    }.items()
    for name in names.split()
}
_DISPLAYS: dict[type[ast.AST], str] = {
    **dict.fromkeys((ast.List, ast.ListComp, ast.GeneratorExp), "list"),
    **dict.fromkeys((ast.Set, ast.SetComp), "set"),
    **dict.fromkeys((ast.Dict, ast.DictComp), "dict"),
    ast.Tuple: "tuple",
    ast.JoinedStr: "str",
    ast.Compare: "bool",
    ast.Lambda: "callable",
}


def names_in(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def is_only(kinds: Kinds, kind: str) -> bool:
    return len(kinds) == 1 and kind in kinds


def alike(these: Kinds, those: Kinds) -> bool:
    """Whether one value could stand in for the other."""
    these, those = these - {"none"}, those - {"none"}
    groups = (NUMBERS, COLLECTIONS - {"str"})
    return not these or not those or bool(these & those) or any(these & g and those & g for g in groups)


@lru_cache(maxsize=8)
def _attributes(text: str) -> Mapping[str, Counter[str]]:
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for owner, name in re.findall(r"(\w+)\.([^\W\d]\w*)", text):
        found[owner][name] += 1
    return found


class NamesInScope:
    def __init__(self, site: Site, seen: Mapping[str, Collection[str]], prompt: str, tests: str) -> None:
        """`seen` is what the variables were seen to hold, and `tests` is the text of the failures."""
        self.site, self._seen, self.tests = site, seen, tests
        root = site.root
        docstring = ast.get_docstring(root) if isinstance(root, FunctionNode) else None
        self.prose = "\n".join([docstring or "", prompt, *re.findall(r"#(.*)", site.source)])
        """What people have said about it."""
        self._bound: defaultdict[ast.AST, dict[str, int]] = defaultdict(dict)
        self._kinds: dict[ast.AST, Kinds] = {}
        self._read = Counter[str]()
        for node in site.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._read[node.id] += 1
            elif isinstance(node, ast.Name | ast.arg):
                owners = (
                    a
                    for a in site.ancestors(node)
                    if isinstance(a, (FunctionNode, ast.Lambda, *COMPREHENSIONS))
                )
                name = node.id if isinstance(node, ast.Name) else node.arg
                self._bound[next(owners, root)].setdefault(name, node.lineno)

    @cached_property
    def locals(self) -> frozenset[str]:
        return frozenset(name for names in self._bound.values() for name in names)

    @cached_property
    def unused(self) -> frozenset[str]:
        return frozenset(
            n for n in self.locals if not self._read[n] and n not in ("self", "cls") and n[0] != "_"
        )

    @cached_property
    def constants(self) -> Mapping[str, Kinds]:
        """The module's own values."""
        tree, found = parse(self.site.text), dict[str, Kinds]()
        for node in tree.body if tree else ():
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    if (
                        not name.startswith("__")
                        and not isinstance(value, ast.Call)
                        and node is not self.site.root
                    ):
                        # The kind of a name or an attribute is itself looked up among the constants.
                        refers = any(isinstance(n, ast.Name | ast.Attribute) for n in ast.walk(value))
                        found[name] = frozenset() if refers else self.kind(value)
                case _:
                    pass
        return found

    @cached_property
    def functions(self) -> Mapping[str, range]:
        """The functions that can be called by a bare name, each with the numbers of arguments that it takes."""
        top = [f.node for f in functions(self.site.text) if f.node and "." not in f.name]
        nested = [node for node in self.site.nodes[1:] if isinstance(node, FunctionNode)]
        return {
            node.name: range(most - len(node.args.defaults), 99 if node.args.vararg else most + 1)
            for node in (*nested, *sorted(top, key=lambda node: abs(node.lineno - self.site.first)))
            for most in [len(node.args.posonlyargs) + len(node.args.args)]
        }

    def attributes(self, owner: str) -> list[str]:
        """What else is asked of this name: seen on it, then used here, then used elsewhere in the file."""
        seen = [
            name.partition(".")[2] for name in self._seen if name.startswith(f"{owner}.") and "[" not in name
        ]
        here = re.findall(rf"(?<![\w.]){re.escape(owner)}\.(\w+)", self.site.source)
        family = self.site.name.rpartition(".")[0]
        if owner in ("self", "cls") and family:
            parts = (function.name.rpartition(".") for function in functions(self.site.text))
            elsewhere = [name for holder, _, name in parts if holder == family and not name.startswith("__")]
        else:
            elsewhere = [
                name for name, _ in _attributes(self.site.text).get(owner, Counter[str]()).most_common(8)
            ]
        return list(dict.fromkeys([*seen, *here, *elsewhere]))[:20]

    def variables(self, node: ast.AST) -> list[str]:
        """The variables that may have a value by the time that `node` runs, innermost first."""
        around = list(self.site.ancestors(node))
        loops = [a.end_lineno or 0 for a in around if isinstance(a, ast.For | ast.While)]
        line = max([getattr(node, "end_lineno", 0), *loops])
        nested = sum(isinstance(a, FunctionNode) for a in around) > 1
        found = (
            name
            for owner in around
            for name, first in self._bound.get(owner, {}).items()
            if first <= line or not isinstance(owner, FunctionNode) or (nested and owner is self.site.root)
        )
        return [name for name in dict.fromkeys(found) if name not in ("_", "cls")]

    def values(self, node: ast.AST) -> list[str]:
        """The variables, with the fields of `self` in its place."""
        names = self.variables(node)
        fields = [n for n in self._seen if n.startswith("self.") and "[" not in n] if "self" in names else []
        return [name for name in (*names, *fields[:12]) if name != "self"]

    def held(self, name: str) -> Kinds:
        if name in self._seen:
            return frozenset(self._seen[name])
        return frozenset() if name in self.locals else self.constants.get(name, frozenset())

    def kind(self, node: ast.AST) -> Kinds:
        if node not in self._kinds:
            self._kinds[node] = self._infer(node)
        return self._kinds[node]

    def _infer(self, node: ast.AST) -> Kinds:
        match node:
            case ast.Name() | ast.Attribute():
                return self.held(node.id if isinstance(node, ast.Name) else ast.unparse(node))
            case ast.Constant(value):
                return frozenset(["none" if value is None else type(value).__name__])
            case ast.UnaryOp(op, operand):
                return frozenset(["bool"]) if isinstance(op, ast.Not) else self.kind(operand)
            case ast.BinOp(left, op, right):
                both = self.kind(left) | self.kind(right)
                return both & COLLECTIONS or (both | {"float"} if isinstance(op, ast.Div) else both)
            case ast.BoolOp(_, [first, *_, last]) | ast.IfExp(_, first, last):
                return self.kind(first) | self.kind(last)
            case ast.Subscript(value, index):
                if isinstance(index, ast.Slice) or "str" in self.kind(value):
                    return self.kind(value)
                return self.held(re.sub(r"\[[^\[\]]*\]", "[]", f"{ast.unparse(value)}[]"))
            case ast.Call(_, arguments):
                return self._result(called(node), arguments)
            case _:
                return frozenset(filter(None, [_DISPLAYS.get(type(node))]))

    def _result(self, name: str, arguments: list[ast.expr]) -> Kinds:
        if name in ("abs", "sum") or (name in ("min", "max") and len(arguments) > 1):
            given = frozenset(kind for argument in arguments for kind in self.kind(argument))
            return given & NUMBERS or (NUMBERS if name in ("abs", "sum") else given)
        if name in ("min", "max") and arguments:
            return self.held(f"{ast.unparse(arguments[0])}[]")
        return frozenset(filter(None, [_RESULTS.get(name)]))

    def may_be(self, node: ast.AST, kinds: Collection[str]) -> bool:
        found = self.kind(node) - {"none"}
        return not self.kind(node) or not found.isdisjoint(kinds)
