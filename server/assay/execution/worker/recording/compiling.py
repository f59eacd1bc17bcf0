"""Compiling the project's modules: with probes where they are needed, and once for each content.

Bytecode in `__pycache__` is neither read nor written for them. It has no probes, and it is checked by size and whole
seconds, which two candidates can share. The code is kept in a folder that a project's workers share, so that
going from the base to the head and back compiles nothing twice.
"""

from __future__ import annotations

import _imp
import ast
import marshal
import os
import re
import sys
import warnings
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, source_hash
from types import CodeType
from typing import Any

from ..ownership import Paths
from .probes import insert_probes

_READS_BYTECODE = re.compile(rb"(?m)^\s*(import|from) numba\b")
"""Numba compiles a function from its bytecode, and could not compile a probe."""

# Bound now, because tests may patch these.
_open, _replace, _getpid, _loads, _dumps = open, os.replace, os.getpid, marshal.loads, marshal.dumps
_frames_by_thread = sys._current_frames  # pyright: ignore[reportPrivateUsage]

Rewrite = Callable[[ast.Module, bytes], None]


@contextmanager
def _one_at_a_time() -> Generator[None]:
    """Python 3.11 fails if two threads convert syntax trees at once. The lock on imports is safe across a fork."""
    _imp.acquire_lock()
    try:
        yield
    finally:
        _imp.release_lock()


def _silently(build: Callable[[], CodeType]) -> tuple[CodeType, bool]:
    """The code, and whether building it warned. With several threads no warning is caught: they share the filters."""
    if len(_frames_by_thread()) > 1:
        return build(), False
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        return build(), bool(warned)


class Compiler:
    def __init__(self, paths: Paths, folder: str, probes: bool, watched: dict[str, Any]) -> None:
        self._paths, self.folder, self._probes, self._watched = paths, folder, probes, watched

    def _compile(
        self, file: str, source: bytes, rewriter: str = "", rewrite: Rewrite | None = None
    ) -> CodeType:
        path = self._paths.of(file) or file
        probed = self._probes and not _READS_BYTECODE.search(source)
        watched = self._watched.get(path) if probed else None
        variant = repr((MAGIC_NUMBER, sys.flags.optimize, sys.warnoptions, file, rewriter, probed, watched))
        names = source_hash(source).hex(), source_hash(variant.encode(errors="replace")).hex()
        kept = os.path.join(self.folder, "-".join(names))
        with suppress(OSError, ValueError, EOFError), _open(kept, "rb") as stored:
            return _loads(stored.read())

        def build() -> CodeType:
            tree: Any = source
            if probed or rewrite:
                tree = compile(source, file, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
            if rewrite:
                rewrite(tree, source)
            if probed:
                insert_probes(tree, path, source, watched)
            return compile(tree, file, "exec", dont_inherit=True)

        with _one_at_a_time():
            code, has_warned = _silently(build)
            if has_warned:  # The project's own filters decide what becomes of that, each time.
                return build()
        with suppress(OSError):
            with _open(staged := f"{kept}.{_getpid()}.{os.urandom(4).hex()}", "wb") as stored:
                stored.write(_dumps(code))
            _replace(staged, kept)
        return code

    def take_over_imports(self) -> None:
        get_code, to_code = SourceFileLoader.get_code, SourceFileLoader.source_to_code

        def get_own_code(loader: Any, name: str) -> Any:
            file = loader.get_filename(name)
            # A loader with a compiler of its own, as typeguard has, keeps it. Its modules are traced instead.
            if loader.__class__.source_to_code is not to_code or self._paths.of(file) is None:
                return get_code(loader, name)
            return self._compile(file, loader.get_data(file))

        loader: Any = SourceFileLoader
        loader.get_code = get_own_code

    def take_over_pytest(self, rewriting: Any) -> None:
        """`rewriting` is pytest's module for rewriting assertions, whose work comes before the probes."""
        read, write, rewrite_file = rewriting._read_pyc, rewriting._write_pyc, rewriting._rewrite_test

        def is_own(file: Any) -> bool:
            return self._paths.of(str(file)) is not None

        def read_pyc(file: Any, *more: Any) -> Any:
            return None if is_own(file) else read(file, *more)

        def write_pyc(state: Any, code: CodeType, *more: Any) -> Any:
            return is_own(code.co_filename) or write(state, code, *more)

        def rewrite_test(file: Any, config: Any) -> Any:
            if not is_own(file):
                return rewrite_file(file, config)

            def rewrite(tree: ast.Module, source: bytes) -> None:
                rewriting.rewrite_asserts(tree, source, str(file), config)

            rewriter = f"{rewriting.PYC_TAIL} {config.getini('enable_assertion_pass_hook')}"
            return None, self._compile(str(file), file.read_bytes(), rewriter, rewrite)

        rewriting._read_pyc, rewriting._write_pyc, rewriting._rewrite_test = read_pyc, write_pyc, rewrite_test
