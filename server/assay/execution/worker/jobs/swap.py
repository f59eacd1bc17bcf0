"""Putting new code into a function that is already imported, so that every reference to it sees the change."""

from __future__ import annotations
import __future__

import ast
import gc
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..recording import probes

_FUTURE = __future__.annotations.compiler_flag
_MOST_WRAPPERS = 300
_STARTS_A_PROCESS = frozenset({"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"})


class Unswappable(Exception):
    """A swap would not behave as an import of the same text does."""


def kind_of(value: object) -> Any:
    return type(value)


def is_a(value: object, *kinds: type) -> bool:
    """Unlike isinstance, it runs none of a proxy's or a lazy object's code."""
    return issubclass(type(value), kinds)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """`code` and all that is nested in it, outermost first."""
    pending = [code]
    for found in pending:
        yield found
        pending += [value for value in found.co_consts if isinstance(value, CodeType)]


def module_at(root: str, path: str) -> ModuleType:
    wanted = os.path.normcase(os.path.realpath(os.path.join(root, path)))
    name = os.path.basename(path)
    loaded: list[Any] = list(sys.modules.values())
    found = {
        id(module): module
        for module in loaded
        # Not getattr, which would make a lazy module load.
        if is_a(module, ModuleType)
        and (file := str(object.__getattribute__(module, "__dict__").get("__file__"))).endswith(name)
        and os.path.normcase(os.path.realpath(file)) == wanted
    }
    if len(found) != 1:
        raise Unswappable(f"{path} is imported {len(found)} times")
    return found.popitem()[1]


def _wrapped_in(value: object) -> Iterator[object]:
    """What decorators, properties and partials hold. Far cheaper than asking the collector for everything."""
    pending, seen = [value], {id(value)}
    for found in pending:
        yield found
        if len(pending) > _MOST_WRAPPERS or is_a(found, type, ModuleType):
            continue
        held = [found.__closure__, vars(found)] if type(found) is FunctionType else gc.get_referents(found)
        pending += [inner for inner in held if id(inner) not in seen and gc.is_tracked(inner)]
        seen.update(map(id, held))


class LiveFunction:
    """One function of the project. `unit` has its `path`, qualified `name`, first `line` and `source`."""

    def __init__(self, root: str, unit: dict[str, Any]) -> None:
        self.module = module_at(root, unit["path"])
        self.source: str = unit["source"]
        self.line: int = unit["line"]
        *self._owners, self._name = unit["name"].split(".")
        self.function = self._find()
        self._original = self.function.__code__, self.function.__defaults__, self.function.__kwdefaults__

    def _find(self) -> FunctionType:
        def is_it(value: Any) -> bool:
            return (
                type(value) is FunctionType
                and value.__globals__ is vars(self.module)
                and (value.__code__.co_name, value.__code__.co_firstlineno) == (self._name, self.line)
            )

        holder: Any = self.module
        for name in (*self._owners, self._name):
            holder = getattr(holder, "__dict__", {}).get(name)
        found: Any = next(filter(is_it, _wrapped_in(holder)), None) or next(
            filter(is_it, gc.get_objects()), None
        )
        if found is None:
            raise Unswappable(f"{self._name} is not among the imported functions")
        return found

    def _framed(self, source: str, line: int) -> str:
        """A method needs its class around it, for private names and `super()`."""
        if source[0] not in " \t":
            return "\n" * (line - 1) + source
        return "\n" * (line - 2) + (f"class {self._owners[-1]}:\n" if self._owners else "if 1:\n") + source

    def compiled(self, source: str) -> CodeType:
        """Raises SyntaxError."""
        old = self._original[0]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            text = self._framed(source, self.line)
            module = compile(text, old.co_filename, "exec", old.co_flags & _FUTURE, dont_inherit=True)
        new = next((c for c in codes_in(module) if c.co_name == self._name and c.co_flags & 1), None)
        if new is None or new.co_freevars != old.co_freevars:
            raise Unswappable(f"{self._name} would need another closure")
        return new

    def check_untouched(self) -> None:
        """An import hook or a decorator may have rewritten the function, and would rewrite an edit too."""
        live, plain = self._original[0], self.compiled(self.source)
        if (set(live.co_names) - probes.NAMES, live.co_varnames) != (
            set(plain.co_names) - probes.NAMES,
            plain.co_varnames,
        ):
            raise Unswappable(f"{self._name} was rewritten when it was imported")

    def install(self, code: CodeType) -> None:
        if code.co_flags == self.function.__code__.co_flags:
            self.function.__code__ = code
            return
        with warnings.catch_warnings():  # Python warns when a generator becomes a plain function.
            warnings.simplefilter("ignore")
            self.function.__code__ = code

    def install_defaults(self, source: str) -> None:
        tree = ast.parse(self._framed(source, 2))
        given = next(n for n in ast.walk(tree) if isinstance(n, (ast.FunctionDef, ast.AsyncFunctionDef))).args

        def value(node: ast.expr) -> object:
            try:
                return eval(compile(ast.Expression(node), "<default>", "eval"), vars(self.module))
            except Exception as error:
                raise Unswappable("a default cannot be worked out away from its class") from error

        named = {name.arg: value(node) for name, node in zip(given.kwonlyargs, given.kw_defaults) if node}
        self.function.__defaults__ = tuple(map(value, given.defaults)) or None
        self.function.__kwdefaults__ = named or None

    def reset(self) -> None:
        code, self.function.__defaults__, self.function.__kwdefaults__ = self._original
        self.install(code)


class LiveConstant:
    """An assignment in a module or a class. What was worked out from its old value stays as it was."""

    def __init__(self, root: str, unit: dict[str, Any]) -> None:
        self.module = module_at(root, unit["path"])
        self.source: str = unit["source"]
        *owners, self._name = unit["name"].split(".")
        try:
            self._holder: Any = attrgetter(".".join(owners))(self.module) if owners else self.module
            self._original: object = self._holder.__dict__[self._name]
        except (AttributeError, KeyError):
            raise Unswappable(f"{self._name} was not assigned") from None
        loaded: list[Any] = [] if owners else list(sys.modules.values())
        self._importers = [
            module
            for module in loaded
            if type(module) is ModuleType
            and str(vars(module).get("__file__")).startswith(root)
            and vars(module).get(self._name, self) is self._original
        ]

    def assign(self, source: str) -> None:
        statement: Any = ast.parse(source.lstrip()).body[0]
        code = compile(ast.Expression(statement.value), "<constant>", "eval")
        self._set(eval(code, vars(self.module), self._holder.__dict__))

    def _set(self, value: object) -> None:
        for holder in (self._holder, *self._importers):
            setattr(holder, self._name, value)

    def reset(self) -> None:
        if self._holder.__dict__.get(self._name) is not self._original:
            self._set(self._original)


class Patcher:
    """Swaps patches in and out. A patch lists changes in order of place: (unit, start, end, new text)."""

    def __init__(self, root: str, units: list[dict[str, Any]]) -> None:
        """A unit's `body` is where that begins in its source, and 0 for a constant."""
        self._described = units
        self.units = [self._find(root, unit) for unit in units]
        self._edited: list[LiveFunction | LiveConstant] = []
        self.restore_state: Callable[[], None] = lambda: None
        """Called between two patches."""

    @staticmethod
    def _find(root: str, unit: dict[str, Any]) -> LiveFunction | LiveConstant | None:
        try:
            return LiveFunction(root, unit) if unit["body"] else LiveConstant(root, unit)
        except Unswappable:
            return None

    def install(self, patch: Sequence[Sequence[Any]], strictly: bool = False) -> None:
        """In place of the patch before. `strictly` refuses a function that is not as its source says."""
        while self._edited:
            self._edited.pop().reset()
        self.restore_state()
        sources: dict[int, str] = {}
        for index, start, end, new in reversed(patch):
            before = sources.get(index) or str(self._described[int(index)]["source"])
            sources[index] = before[:start] + new + before[end:]
        for index, source in sources.items():
            unit = self.units[index]
            if unit is None:
                raise Unswappable("it is not among what was imported")
            self._edited.append(unit)
            if isinstance(unit, LiveConstant):
                unit.assign(source)
                continue
            if strictly:
                unit.check_untouched()
            unit.install(unit.compiled(source))
            if not source.startswith(unit.source[: self._described[index]["body"]]):
                unit.install_defaults(source)


class BypassDetector:
    """Notices a test that gets at the file itself, by another process or a fresh import, and so misses a swap."""

    def __init__(self, files: set[str]) -> None:
        self._files = {os.path.basename(file) for file in files}
        self._seen = False
        self._children = self._used_by_children()
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        imported = (
            event == "exec" and os.path.basename(getattr(arguments[0], "co_filename", "")) in self._files
        )
        self._seen = self._seen or imported or event in _STARTS_A_PROCESS

    @staticmethod
    def _used_by_children() -> object:
        """Multiprocessing starts its processes without an audit event."""
        if sys.platform == "win32":
            return None
        import resource

        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt

    @property
    def seen(self) -> bool:
        pools: Any = sys.modules.get("multiprocessing")
        return (
            self._seen
            or self._children != self._used_by_children()
            or bool(pools and pools.active_children())
        )
