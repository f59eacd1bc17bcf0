"""A checker that is a command and prints a finding to a line: a row of the catalogue, or the user's own."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from assay.checkers import mypy_cache
from assay.checkers.base import Checker, name_functions
from assay.checkers.catalogue import values
from assay.checkers.programs import HOOKS_OWN, Program
from assay.checkers.tree import Tree
from assay.core.diagnostic import SYNTAX_ERROR, Diagnostic
from assay.core.finding import Level
from assay.core.roles import role_of
from assay.core.snapshot import Snapshot, digest_of
from assay.execution.shell import Ran

FAILED = "exit-status"
"""The rule for a command of the user's own that fails, and names no line."""

_DID_NOT_START = 126
_SYNTAX_RULES = ("E999", "syntax-error", "parse-error")
_FIELD = re.compile(r"\{(python|cache)\}")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def without_namesakes(snapshot: Snapshot, paths: Sequence[str]) -> list[list[str]]:
    """Few groups, in which no two import roots have a module of one name. Mypy would refuse or confuse those."""
    roots: dict[PurePosixPath, list[str]] = {}
    names: dict[PurePosixPath, set[str]] = {}
    given = set(paths)
    for path in dict.fromkeys([*paths, *snapshot.python_files()]):
        top = PurePosixPath(path)
        while top.parent.name and snapshot.has(f"{top.parent}/__init__.py"):
            top = top.parent
        names.setdefault(top.parent, set()).add(top.stem)
        if path in given:
            roots.setdefault(top.parent, []).append(path)
    groups: list[tuple[set[str], list[str]]] = []
    for root, files in roots.items():
        if not (group := next((group for group in groups if group[0].isdisjoint(names[root])), None)):
            groups.append(group := (set[str](), list[str]()))
        group[0].update(names[root])
        group[1].extend(files)
    return [files for _, files in groups]


class CommandChecker(Checker):
    def covers(self, snapshot: Snapshot, path: str) -> bool:
        # Unless it is handed the file by name, mypy reads a module's stub in place of its code.
        by_stub = (
            self.name == "mypy" and not self.choice.names(path) and snapshot.content(f"{path}i") is not None
        )
        return super().covers(snapshot, path) and not by_stub

    @property
    def guesses_files(self) -> bool:
        """Nothing says which files the project runs it on."""
        keys = self.choice.tool.declares
        return keys is not None and not (self.choice.run or values(self.choice.options, *keys))

    @property
    def finds_its_files(self) -> bool:
        choice = self.choice
        return not (
            choice.command or choice.tool.scope == "file" or choice.is_handed_files or self.guesses_files
        )

    def level(self, found: Diagnostic, before: Sequence[Diagnostic]) -> Level:
        """Tests that already fail a tool, where nothing says that it is for them, are evidently not run by it."""
        if self.guesses_files and (role := role_of(found.path)) != "code":
            return "note" if role != "test" or any(role_of(old.path) == role for old in before) else "reject"
        return super().level(found, before)

    def _cache(self, snapshot: Snapshot) -> str:
        """Mypy's cache folder, or empty if it is to have none. Each set of options has its own."""
        if self.name != "mypy" or mypy_cache.has_own_plugin(snapshot, values(self.choice.options, "plugins")):
            return ""
        return f"{mypy_cache.FOLDER}/{digest_of(repr(self.choice.arguments))[:8]}"

    def _argv(self, program: Program, cache: str) -> list[str]:
        """Assay's own options come last, so that the output is as it expects."""
        given, interpreter = self.choice.arguments, self.warm.state.interpreter
        own = list(self.choice.tool.arguments)
        action = [own.pop(0)] if own and not own[0].startswith("-") else []
        # In its hook's environment, mypy sees the stubs that are installed there, and not the project's packages.
        keeps_python = self.name == "mypy" and program.origin == HOOKS_OWN
        if keeps_python or any(
            word.startswith(("--python=", "--python-executable", "--python-int")) for word in given
        ):
            own = [word for word in own if "{python}" not in word]
        filled = (
            word.format(python=interpreter and interpreter.executable, cache=cache or os.devnull)
            if _FIELD.search(word)
            else word
            for word in own
        )
        return [str(program.path), *action, *given, *filled]

    def _files(self, snapshot: Snapshot, paths: Sequence[str]) -> Sequence[str]:
        """What to name on its command line. With none, it finds its own."""
        choice = self.choice
        if choice.command or choice.tool.scope == "file":
            return paths
        if self.finds_its_files:
            return self._places(snapshot)
        if choice.tool.scope == "project":
            # Some of pylint's findings, and its score, depend on all the files of one run.
            ours = (p for p in snapshot.python_files() if not snapshot.disk.is_ignored(p))
            paths = [path for path in ours if self.covers(snapshot, path)]
        elif self.name == "mypy":
            # It looks for modules beside the files that it is given, and so must be given one in src.
            packages = re.compile(rf"{re.escape(choice.folder)}src/[^/]+(/__init__)?\.py")
            roots = [p for p in snapshot.paths() if packages.fullmatch(p) and self.covers(snapshot, p)]
            paths = sorted({*paths, *roots[:1]})
        return [*dict.fromkeys([*self._places(snapshot), *paths])]

    def _apart(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Sequence[str]]:
        """Where nothing says that pylint is for the tests too, their findings must not lower the code's score."""
        if not (self.name == "pylint" and self.guesses_files):
            return [paths]
        code = [path for path in paths if snapshot.role(path) == "code"]
        return [group for group in (code, sorted({*paths} - {*code})) if group]

    def lacks(self) -> list[str]:
        hook, python = self.choice.hook, self.warm.state.interpreter
        if not (hook and python and self.program) or self.program.origin == HOOKS_OWN:
            return []
        folders = [*python.path] if self.name == "mypy" else self.program.packages
        have = {
            canonicalize_name(one.name) for one in distributions(path=list(map(str, folders))) if one.name
        }
        names = (re.split(r"[^\w.-]", requirement)[0] for requirement in hook.dependencies)
        return [name for name in names if canonicalize_name(name) not in have]

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        program = None if self.choice.command and self.trusted else self._require()
        cache = self._cache(snapshot) if program else ""
        argv = self._argv(program, cache) if program else self.choice.command
        paths = self._files(snapshot, paths)
        if not paths and (self.choice.is_handed_files or self.guesses_files):
            return []
        tree = self._tree(program)
        async with tree.showing(snapshot, cache and self.choice.folder + cache):
            runs = [
                ran for group in self._apart(snapshot, paths) for ran in await self._run(tree, argv, group)
            ]
            if self.choice.run is None or self.choice.is_handed_files:
                refused = any("Duplicate module named" in ran.output for ran in runs)
                if refused and paths:
                    groups = without_namesakes(snapshot, paths)
                    runs = [ran for group in groups for ran in await self._run(tree, argv, group)]
        # A file that several parts import is reported by each.
        found = dict.fromkeys(one for ran in runs for one in self._read(ran, tree, snapshot))
        return await name_functions(snapshot, list(found))

    def _read(self, ran: Ran, tree: Tree, snapshot: Snapshot) -> list[Diagnostic]:
        found = list(self._findings(ran, tree))
        if ran.status and all(one.advisory for one in found):  # It is set to fail on warnings.
            found = [replace(one, advisory=False) for one in found]
        if not self.choice.command:
            if (
                ran.status is None
                or ran.status not in self.choice.tool.statuses
                or (ran.status and not found)
            ):
                raise self._failure(ran)
            return [one for one in found if snapshot.has(one.path) and not snapshot.disk.is_ignored(one.path)]
        if ran.status is None or ran.status >= _DID_NOT_START:
            raise self._failure(ran)
        if ran.status == 0:
            return []
        said = "\n".join([f"it exits with {ran.status}", *ran.output.strip().splitlines()[-12:]])
        failed = Diagnostic(self.name, f"{self.choice.folder}pyproject.toml", 1, 0, 1, 0, FAILED, said[:2000])
        return [one for one in found if snapshot.has(one.path)] or [failed]

    def _findings(self, ran: Ran, tree: Tree) -> Iterator[Diagnostic]:
        for line in _COLOUR.sub("", ran.output).splitlines():
            if match := re.fullmatch(self.choice.tool.pattern, line):
                parts = match.groupdict()
                row, column = max(int(parts["line"]), 1), max(int(parts["column"] or 0) - 1, 0)
                rule = parts.get("rule") or "error"
                yield Diagnostic(
                    self.name,
                    tree.path_of(parts["path"], self.choice.folder),
                    *(row, column, row, column),
                    rule=SYNTAX_ERROR if rule in _SYNTAX_RULES else rule,
                    message=parts["message"],
                    advisory=bool(parts.get("warning")) or ran.status == 0,
                )
