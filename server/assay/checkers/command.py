"""A checker that is a command and prints a finding to a line: a row of the catalogue, or the user's own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from assay.checkers.base import Checker, name_functions
from assay.checkers.catalogue import values
from assay.checkers.tree import Tree
from assay.core.diagnostic import SYNTAX_ERROR, Diagnostic
from assay.core.finding import Level
from assay.core.roles import role_of
from assay.core.snapshot import Snapshot
from assay.execution.shell import Ran

FAILED = "exit-status"
"""The rule for a command of the user's own that fails, and names no line."""

_DID_NOT_START = 126
_SYNTAX_RULES = ("E999", "syntax-error", "parse-error")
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


class Command(Checker):
    def covers(self, snapshot: Snapshot, path: str) -> bool:
        # Unless it is handed the file by name, mypy reads a module's stub in place of its code.
        by_stub = self.name == "mypy" and not self.choice.hook and snapshot.content(f"{path}i") is not None
        return super().covers(snapshot, path) and not by_stub

    @property
    def guesses_files(self) -> bool:
        """Nothing says which files the project runs it on."""
        keys = self.choice.tool.declares
        return keys is not None and not (self.choice.hook or values(self.choice.options, *keys))

    def level(self, found: Diagnostic, before: Sequence[Diagnostic]) -> Level:
        """Tests that already fail a tool, where nothing says that it is for them, are evidently not run by it."""
        if self.guesses_files and (role := role_of(found.path)) != "code":
            return "note" if role != "test" or any(role_of(old.path) == role for old in before) else "reject"
        return super().level(found, before)

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        choice, hook = self.choice, self.choice.hook
        program = None if choice.command and self.trusted else self._require()
        python = self.warm.state.interpreter.executable if self.warm.state.interpreter else ""
        arguments = [word.replace("{python}", python) for word in choice.tool.arguments]
        argv = (
            [str(program.path), *arguments, *(hook.arguments if hook else ())] if program else choice.command
        )
        picks_files = choice.tool.scope == "project" or (hook and not hook.passes_files)
        if self.name == "mypy":
            picks_files = picks_files or not (hook or self.guesses_files)
            # It looks for modules beside the files that it is given, and so must be given one in src.
            packages = re.compile(rf"{re.escape(choice.folder)}src/[^/]+(/__init__)?\.py")
            roots = [p for p in snapshot.paths() if packages.fullmatch(p) and self.covers(snapshot, p)]
            paths = sorted({*paths, *roots[:1]})
        tree = self._tree(program)
        async with tree.showing(snapshot):
            runs = await self._run(tree, argv, () if picks_files else paths)
            if not picks_files and any("Duplicate module named" in ran.output for ran in runs):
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
