"""Carrying arguments from one worker to another. Assay passes these pickles on, and never opens one."""

from __future__ import annotations

import base64
import io
import marshal
import pickle
import sys
from importlib import import_module
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..swap import is_a, kind_of


class CapturedCall(NamedTuple):
    arguments: dict[str, Any]
    """By the old parameters' names. One that takes its default is left out."""
    files: dict[str, Any]
    """The temporary files that the arguments name, each with its text or bytes; None for a folder."""


def is_mock(value: object) -> bool:
    mock: Any = sys.modules.get("unittest.mock")
    return bool(mock) and is_a(value, mock.NonCallableMock)


def _function(code: bytes, module: str, cells: int) -> FunctionType:
    closure = tuple(CellType() for _ in range(cells))
    return FunctionType(marshal.loads(code), vars(sys.modules[module]), None, None, closure)


def _fill_function(function: Any, state: Any) -> None:
    function.__defaults__, function.__kwdefaults__, contents, attributes = state
    function.__dict__.update(attributes)
    for cell, content in zip(function.__closure__ or (), contents):
        cell.cell_contents = content


def _mock(kind: str) -> Any:
    return getattr(import_module("unittest.mock"), kind)()


def _fill_mock(mock: Any, state: dict[str, Any]) -> None:
    for name, value in state.items():
        setattr(mock, name, value)


def _mock_state(mock: Any) -> dict[str, Any]:
    held = mock.__dict__
    state = {name: child for name, child in held["_mock_children"].items() if is_mock(child)}
    state.update({name: value for name, value in held.items() if name[0] != "_" and name != "method_calls"})
    if held.get("_mock_return_value", mock) not in (mock, sys.modules["unittest.mock"].DEFAULT):
        state["return_value"] = held["_mock_return_value"]
    if held.get("_mock_side_effect") is not None:
        state["side_effect"] = held["_mock_side_effect"]
    return state


class _Pickler(pickle.Pickler):
    home: ModuleType

    def reducer_override(self, obj: Any) -> Any:
        kind = kind_of(obj)
        if kind is FunctionType and "<" in obj.__qualname__:
            contents = [cell.cell_contents for cell in obj.__closure__ or ()]
            made = marshal.dumps(obj.__code__), obj.__globals__["__name__"], len(contents)
            state = obj.__defaults__, obj.__kwdefaults__, contents, obj.__dict__
            return _function, made, state, None, None, _fill_function
        if kind is ModuleType:
            return import_module, (obj.__name__,)
        if kind is object:  # A sentinel is nothing but its identity.
            for name, value in vars(self.home).items():
                if value is obj:
                    return getattr, (self.home, name)
        if is_mock(obj):
            return _mock, (kind.__mro__[1].__name__,), _mock_state(obj), None, None, _fill_mock
        return NotImplemented


def frozen(value: object, home: ModuleType) -> bytes:
    stream = io.BytesIO()
    pickler = _Pickler(stream, 4)
    pickler.home = home
    pickler.dump(value)
    return stream.getvalue()


def pack(call: CapturedCall, home: ModuleType) -> str:
    return base64.b64encode(frozen(tuple(call), home)).decode()


def unpack(pickled: str) -> CapturedCall:
    return CapturedCall(*pickle.loads(base64.b64decode(pickled)))
