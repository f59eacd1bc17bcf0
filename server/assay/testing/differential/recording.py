"""A test that records what the real code does on one input, in the respect in which a mutant differs."""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from assay.syntax.symbols import function_named, functions, parse
from assay.testing.differential.differences import Tolerances
from assay.testing.differential.formatting import Serialized, numbers_in
from assay.testing.differential.separation import Witness

NOTICE = "Records today's behaviour. Confirm that it is intended."
_WIDTH = 79
_NAMED = re.compile(r"<class '(?:[\w.]+\.)?(\w+)'>|<(\w+\.\w+): .*>")
_BRACKETS = {"list": "[{}]", "dict": "{{{}}}", "set": "{{{}}}", "iterator": "iter([{}])", "tuple": "({})"}


class Unwritable(Exception):
    """No source gives this value."""


@dataclass(frozen=True)
class Style:
    unittest: bool = False
    quote: str = '"'
    annotated: bool = False
    in_a_class: bool = False
    """The tests are methods, even under pytest."""

    @classmethod
    def of(cls, text: str) -> "Style":
        """The style of the tests in this text."""
        tests = [f.node for f in functions(text) if f.node and f.node.name.startswith("test")]
        in_case = "TestCase" in text and not any(f.name.startswith("test") for f in functions(text))
        quote = "'" if text.count("'") > text.replace('"""', "").count('"') else '"'
        return cls(in_case, quote, any(test.returns for test in tests))


class CallRecorder:
    def __init__(self, unit: Mapping[str, Any], module: str, style: Style) -> None:
        """`unit` says how to call the function, and `module` is the text of its file."""
        self._unit, self._module, self._style = unit, module, style

    def _atom(self, text: str) -> str:
        if named := _NAMED.fullmatch(text):
            return named[1] or named[2]
        if not parse(text) or text == "...":
            raise Unwritable
        plain = re.fullmatch(r"""(b?)'([^'"]*)'""", text)
        return f"{plain[1]}{self._style.quote}{plain[2]}{self._style.quote}" if plain else text

    def _object(self, fields: dict[str, Serialized], name: str) -> str:
        """A guess at how it was built, which running the test puts to the proof."""
        wanted = {field: field for field in fields if field[0] != "_"}
        if (built := function_named(self._module, f"{name}.__init__")) and built.node:
            names = (given.arg for given in (*built.node.args.args[1:], *built.node.args.kwonlyargs))
            wanted = {given: field for given in names for field in (f"_{given}", given) if field in fields}
        return f"{name}({', '.join(f'{given}={self._source(fields[field])}' for given, field in wanted.items())})"

    def _source(self, value: Serialized) -> str:
        kind, content = value[:2]
        if kind in ("int", "float"):
            return repr(content) if math.isfinite(content) else f"float({self._atom(repr(str(content)))})"
        if kind == "atom":
            return self._atom(content)
        if kind == "object":
            return self._object(content, value[2])
        if kind not in (*_BRACKETS, "pair", "frozenset", "deque", "OrderedDict"):
            raise Unwritable
        items = (": " if kind == "pair" else ", ").join(map(self._source, content))
        if kind == "pair" or (kind == "set" and not items):
            return items or "set()"
        form = _BRACKETS.get(kind, f"{kind}({_BRACKETS['dict' if kind == 'OrderedDict' else 'list']})")
        return form.format(f"{items}," if kind == "tuple" and len(content) == 1 else items)

    def _call(self, given: Mapping[str, str]) -> str:
        parts: list[str] = []
        skipped, unit = False, self._unit
        for name, kind in unit["parameters"]:
            if name not in given:
                skipped = True
            elif kind in ("*", "**"):
                if given[name] not in ("()", "{}"):
                    parts.append(kind + given[name])
            else:
                parts.append(f"{name}={given[name]}" if skipped or kind == "keyword" else given[name])
        owner, _, name = unit["name"].rpartition(".")
        receiver = parts.pop(0) if unit["binding"] != "none" else owner
        call = ".".join(filter(None, [receiver, name]))
        call = call if unit["binding"] == "property" else f"{call}({', '.join(parts)})"
        function = function_named(self._module, unit["name"])
        return (
            f"asyncio.run({call})" if function and isinstance(function.node, ast.AsyncFunctionDef) else call
        )

    def _compare(self, actual: str, real: Serialized, mutated: Serialized | None) -> list[str]:
        """An object is compared by a public field in which the mutant differs."""
        if real[0] == "object":
            others: dict[str, Serialized] = mutated[1] if mutated and mutated[0] == "object" else {}
            for name, part in real[1].items():
                if (
                    name.isidentifier()
                    and name[0] != "_"
                    and not (name in others and Tolerances().alike(part, others[name]))
                ):
                    return self._compare(f"{actual}.{name}", part, others.get(name))
            raise Unwritable
        if real[0] == "iterator":
            actual, real = f"list({actual})", ["list", real[1]]
        wanted = self._source(real)
        inexact = any(float(f"{n:.6g}") != n for n in numbers_in([real], ("float",)))
        flat = real[0] == "float" or (
            real[0] in ("list", "tuple") and all(p[0] in ("int", "float") for p in real[1])
        )
        relation = "is" if wanted in ("True", "False", "None") else "=="
        form = f"assert {{}} {relation} {'pytest.approx({})' if inexact and flat else '{}'}"
        if self._style.unittest:
            method = (
                "Is" if relation == "is" else "AlmostEqual" if inexact and real[0] == "float" else "Equal"
            )
            form = f"self.assert{method}({{}}, {{}})"
        indent = 8 if self._style.unittest or self._style.in_a_class else 4
        if indent + len(line := form.format(actual, wanted)) <= _WIDTH:
            return [line]
        return [f"result = {actual}", f"expected = {wanted}", form.format("result", "expected")]

    def _body(self, witness: Witness, unordered: bool) -> Iterator[str]:
        real, mutated = witness.real["calls"][0], witness.mutated.get("calls", [{}])[0]
        before: dict[str, Serialized] = witness.real["given"]
        given = {name: self._source(value) for name, value in before.items()}
        result, other = real.get("returns"), mutated.get("returns")
        if raised := real.get("raises"):
            call = f"list({self._call(given)})" if result else self._call(given)
            catching = "self.assertRaises" if self._style.unittest else "pytest.raises"
            yield from (f"with {catching}({raised['type']}):", f"    {call}")
        elif unordered and result[0] in ("list", "tuple", "iterator"):
            items = ["list", sorted(result[1], key=lambda item: ast.literal_eval(self._source(item)))]
            yield from self._compare(f"sorted({self._call(given)})", items, None)
        elif unordered:
            raise Unwritable
        elif not other or "raises" in mutated or not Tolerances(floats=True).alike(result, other):
            yield from self._compare(self._call(given), result, other)
        else:
            yield from self._effect(before, real, mutated)

    def _effect(
        self, before: Mapping[str, Serialized], real: Mapping[str, Any], mutated: Mapping[str, Any]
    ) -> list[str]:
        given = {name: self._source(value) for name, value in before.items()}
        for name, value in before.items():
            after, other = (did["leaves"].get(name, value) for did in (real, mutated))
            if not Tolerances().alike(after, other):
                kept = "subject" if name == "self" else name
                return [
                    f"{kept} = {given[name]}",
                    self._call(given | {name: kept}),
                    *self._compare(kept, after, other),
                ]
        if real["prints"][0] == mutated["prints"][0] or self._style.unittest:
            raise Unwritable
        return [
            self._call(given),
            *self._compare("capsys.readouterr().out", ["atom", repr(real["prints"][0])], None),
        ]

    def write(self, name: str, witness: Witness, unordered: bool) -> list[str] | None:
        """`name` is in snake case. An `unordered` result follows the order of a set. None if it cannot be written."""
        try:
            body = [f'"""{NOTICE}"""', *self._body(witness, unordered)]
        except (Unwritable, TypeError, ValueError):  # The last two: items that cannot be put in order.
            return None
        style, printing = self._style, "capsys" in "".join(body)
        parameters = ["self"] if style.unittest or style.in_a_class else []
        if printing:
            parameters.append("capsys: pytest.CaptureFixture[str]" if style.annotated else "capsys")
        returns = " -> None" if style.annotated else ""
        lines = [
            f"def test_{name}({', '.join(parameters)}){returns}:",
            *(f"    {line}" for line in body),
        ]
        return lines if parse("\n".join(lines)) else None
