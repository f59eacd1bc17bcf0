"""Finding functions in source, even while it has a syntax error."""

import ast
import gc
import re
import threading
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from assay.core.text import split_lines
from assay.syntax.newer_syntax import parse_newest

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

_HEADER = re.compile(r"([ \t]*)(?:async\s+)?(def|class)\s+(\w+)")
_PARSING = threading.RLock()


@dataclass(frozen=True)
class Function:
    """A function or method. A nested function is part of the one around it."""

    name: str
    """Qualified, as in `Cart.total`."""
    start: int
    """The first line, counted from 1, decorators included."""
    end: int
    """The last line."""
    node: FunctionNode | None = None
    """None while the file has a syntax error."""


@contextmanager
def _uninterrupted() -> Generator[None]:
    """Python 3.11 raises SystemError if a garbage collection lets other code build a syntax tree meanwhile."""
    with _PARSING:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


def parse_strictly(text: str) -> ast.Module:
    """Raises SyntaxError, whatever is wrong with the text."""
    try:
        with _uninterrupted(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return parse_newest(text)
    except ValueError as error:
        raise SyntaxError(str(error)) from None
    except (RecursionError, MemoryError):
        raise SyntaxError("the code is nested too deeply") from None


@lru_cache(maxsize=64)
def parse(text: str) -> ast.Module | None:
    """None on a syntax error. The tree is shared: do not change it."""
    try:
        return parse_strictly(text)
    except SyntaxError:
        return None


def first_line(node: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return min([node.lineno, *(decorator.lineno for decorator in decorators)])


def _defined(node: ast.AST, prefix: str) -> Iterator[Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FunctionNode):
            yield Function(prefix + child.name, first_line(child), child.end_lineno or child.lineno, child)
        elif isinstance(child, ast.ClassDef):
            yield from _defined(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _defined(child, prefix)


def _block_end(lines: list[str], header: int, indent: int) -> int:
    end = header
    for index in range(header + 1, len(lines)):
        content = lines[index].lstrip()
        if not content or content.startswith("#"):
            continue
        if len(lines[index]) - len(content) <= indent and not content.startswith((")", "]")):
            break
        end = index
    return end


def _guessed(lines: list[str]) -> Iterator[Function]:
    """Go by indentation, for text that does not parse."""
    classes: list[tuple[str, int]] = []
    inside = -1
    for index, line in enumerate(lines):
        header = _HEADER.match(line)
        if not header or index <= inside:
            continue
        end = _block_end(lines, index, len(header[1]))
        classes = [(name, last) for name, last in classes if last >= index]
        if header[2] == "class":
            classes.append((header[3], end))
            continue
        start, inside = index, end
        while start and lines[start - 1].lstrip().startswith("@"):
            start -= 1
        yield Function(".".join([*(name for name, _ in classes), header[3]]), start + 1, end + 1)


@lru_cache(maxsize=64)
def functions(text: str) -> tuple[Function, ...]:
    tree = parse(text)
    return tuple(_defined(tree, "") if tree else _guessed(split_lines(text)))


def function_at(text: str, line: int) -> Function | None:
    return next((function for function in functions(text) if function.start <= line <= function.end), None)


def function_named(text: str, name: str) -> Function | None:
    """The last definition, since that is the one in force after overloads."""
    return next((function for function in reversed(functions(text)) if function.name == name), None)


def body_without_docstring(node: FunctionNode | ast.ClassDef | ast.Module) -> list[ast.stmt]:
    return node.body[1:] if ast.get_docstring(node, clean=False) is not None else node.body


def is_stub(function: Function) -> bool:
    """Whether it has nothing but a docstring, `pass`, `...` or `raise NotImplementedError`."""
    return function.node is not None and all(
        re.fullmatch(r"pass|\.\.\.|raise NotImplemented(Error)?(\(.*\))?", ast.unparse(statement))
        for statement in body_without_docstring(function.node)
    )
