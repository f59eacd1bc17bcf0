"""GitHub's expression language: `${{ ... }}` and `if`."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from assay.checks.workflows.values import (
    FUNCTIONS,
    NUMBER,
    UnsupportedError,
    Value,
    as_number,
    as_text,
    member,
    order,
    truthy,
)

_STRING = r"'(?:[^']|'')*+'"
_NAME = r"[A-Za-z_][\w-]*"
_TOKEN = re.compile(rf"{_STRING}|{_NAME}|{NUMBER}|[=!<>]=|&&|\|\||\S")
_EMBEDDED = re.compile(rf"\$\{{\{{((?:{_STRING}|[^'])*?)\}}\}}")
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_PRECEDENCE = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_STATUS_CALL = re.compile(r"(?i)\b(success|failure|cancelled|always)\s*\(")


@dataclass(frozen=True)
class ExpressionScope:
    """What an expression can see."""

    contexts: Mapping[str, Value]
    hash_files: Callable[..., Value]
    succeeded: bool = True
    failed: bool = False

    def adding(self, **contexts: Value) -> "ExpressionScope":
        return replace(self, contexts={**self.contexts, **contexts})

    def evaluate(self, source: str) -> Value:
        try:
            return _Parser(source).whole()(self)
        except RecursionError:
            raise UnsupportedError("an expression is nested too deeply") from None
        except (ValueError, OverflowError) as error:
            raise UnsupportedError(f"cannot evaluate `{source.strip()}`: {error}") from None

    def fill(self, value: Value) -> Value:
        """With each `${{ }}` in it evaluated. A string that is one expression takes that value's type."""
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        if (source := _sole_expression(value)) is not None:
            return self.evaluate(source)
        if "${{" in _EMBEDDED.sub("", value):
            raise UnsupportedError("a `${{` is not closed")
        return _EMBEDDED.sub(lambda found: as_text(self.evaluate(found[1])), value)

    def text(self, value: Value) -> str:
        return as_text(self.fill(value))

    def holds(self, condition: Value) -> bool:
        """A condition that calls no status function holds only if all before it succeeded."""
        if condition in (None, ""):
            return self.succeeded
        source = as_text(condition)
        if not (self.succeeded or status_calls(source)):
            return False
        return truthy(self.fill(source) if "${{" in source else self.evaluate(source))

    def call(self, name: str, arguments: list[Value]) -> Value:
        statuses = {"success": self.succeeded, "failure": self.failed, "always": True, "cancelled": False}
        if name.lower() in statuses and not arguments:
            return statuses[name.lower()]
        if not (function := {**FUNCTIONS, "hashfiles": self.hash_files}.get(name.lower())):
            raise ValueError(f"there is no function {name}")
        try:
            return function(*arguments)
        except (TypeError, IndexError, ValueError):
            raise ValueError(f"{name} cannot take these arguments") from None

    def context(self, name: str) -> Value:
        if name.lower() not in self.contexts:
            raise ValueError(f"there is no context {name} here")
        return self.contexts[name.lower()]


def status_calls(condition: Value) -> set[str]:
    return {name.lower() for name in _STATUS_CALL.findall(re.sub(_STRING, "", as_text(condition)))}


def _sole_expression(text: str) -> str | None:
    found = _EMBEDDED.match(text.strip())
    return found[1] if found and found[0] == text.strip() else None


_Term = Callable[[ExpressionScope], Value]


class _Filtered(list[Value]):
    """What `.*` gives. A property of it is that property of each item."""


def _children(value: Value) -> list[Value]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _select(subject: _Term, key: _Term | None) -> _Term:
    """`key` is None for `*`."""

    def selected(scope: ExpressionScope) -> Value:
        value = subject(scope)
        items = value if isinstance(value, _Filtered) else [value]
        if key is None:
            return _Filtered(child for item in items for child in _children(item))
        found = [member(item, key(scope)) for item in items]
        return _Filtered(item for item in found if item is not None) if items is value else found[0]

    return selected


def _constant(value: Value) -> _Term:
    return lambda _: value


def _binary(sign: str, left: _Term, right: _Term) -> _Term:
    if sign in _COMPARISONS:
        return lambda scope: _COMPARISONS[sign](order(left(scope), right(scope)), 0)
    return lambda scope: first if truthy(first := left(scope)) == (sign == "||") else right(scope)


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens: list[str] = _TOKEN.findall(source)[::-1]

    def whole(self) -> _Term:
        term = self._expression()
        if self._tokens:
            raise ValueError(f"{self._next()} is not expected")
        return term

    def _next(self) -> str:
        if not self._tokens:
            raise ValueError("it ends too soon")
        return self._tokens.pop()

    def _take(self, *signs: str) -> str | None:
        return self._next() if self._tokens and self._tokens[-1] in signs else None

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise ValueError(f"{sign} is missing")

    def _expression(self, level: int = 0) -> _Term:
        if level == len(_PRECEDENCE):
            return self._unary()
        term = self._expression(level + 1)
        while sign := self._take(*_PRECEDENCE[level]):
            term = _binary(sign, term, self._expression(level + 1))
        return term

    def _unary(self) -> _Term:
        if self._take("!"):
            negated = self._unary()
            return lambda scope: not truthy(negated(scope))
        term = self._primary()
        while sign := self._take(".", "["):
            if self._take("*"):
                term = _select(term, None)
            else:
                term = _select(
                    term, self._expression() if sign == "[" else _constant(self._name(self._next()))
                )
            if sign == "[":
                self._expect("]")
        return term

    def _name(self, token: str) -> str:
        if not re.fullmatch(_NAME, token):
            raise ValueError(f"{token} is not expected")
        return token

    def _primary(self) -> _Term:
        token = self._next()
        if token == "(":
            term = self._expression()
            self._expect(")")
            return term
        if re.fullmatch(_STRING, token):
            return _constant(token[1:-1].replace("''", "'"))
        if re.fullmatch(NUMBER, token):
            return _constant(as_number(token))
        if token in _CONSTANTS:
            return _constant(_CONSTANTS[token])
        name = self._name(token)
        if not self._take("("):
            return lambda scope: scope.context(name)
        arguments: list[_Term] = []
        while not self._take(")"):
            if arguments:
                self._expect(",")
            arguments.append(self._expression())
        return lambda scope: scope.call(name, [argument(scope) for argument in arguments])
