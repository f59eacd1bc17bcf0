"""Following a change by names, from the definitions that differ to every entry of a footprint that they bear on.

Say that `RATE` changes in `tax.py`. Its name is *marked*. `GROSS = NET * RATE` mentions it, so that statement is
*affected*, and `GROSS` is marked in turn. So is `GROSS` in each module that imports it. `def price()` mentions `GROSS`
in its body, so the entry `code shop.py::price` is affected, and with it each test, fixture and top-level statement that
entered `price`. This repeats until nothing is added.

A change within a function's body marks no name: the tests that entered the function are known. What a statement does
besides binding names is not guessed at here. It is observed when the statement runs, and comes back as `mark_state`.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from assay.core.results import Cell
from assay.syntax.definitions import BY_REFLECTION, Definition, Index, Kind
from assay.syntax.mentions import token
from assay.testing.map.handed import HandedModules
from assay.testing.map.late_imports import LateModules
from assay.testing.map.namesakes import files_that_mean_a_namesake
from assay.testing.map.records import TestMap, code, surface
from assay.workspace.import_index import module_name

EMPTY_INDEX = Index([])
TEST_NAME = re.compile(r"(?i)test")


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def may_stand_for(module: str, path: str) -> bool:
    """Whether a dotted name can stand for a file. Its first part is left out, since a folder may stand for it."""
    parts = module.split(".")
    return (
        f"/{path}".removesuffix(".py").removesuffix("/__init__").endswith("/" + "/".join(parts[1:] or parts))
    )


class Impact:
    def __init__(
        self,
        test_map: TestMap,
        indexes: Mapping[str, Index],
        own_modules: frozenset[str],
        libraries: frozenset[str],
    ) -> None:
        """`indexes` are those of the files that the map has seen run, as they are now."""
        self.test_map, self.indexes = test_map, indexes
        self._handed = HandedModules(test_map.handed, indexes)
        self._late = LateModules(test_map, indexes)
        self.own_modules, self.libraries = own_modules, libraries - own_modules
        self.entries: dict[str, str] = {}
        """The entries of footprints that are affected, each with the reason. A reason names what first changed."""
        self.statements: dict[str, dict[str, Definition]] = defaultdict(dict)
        """By path and name, the top-level statements that may do otherwise. Removed ones are among them."""
        self.edited: set[tuple[str, str]] = set()
        """The path and name of each definition whose own text differs."""
        self.redefined: dict[str, Kind] = {}
        """By `NAME PATH`, the top-level classes and functions that may differ in more than the bodies of functions."""
        self.whole_files: dict[str, str] = {}
        """Test files of which every test must run."""
        self.to_collect: set[str] = set()
        """Files, and folders with a final slash, that may now hold other tests."""
        self.whole_suite = ""
        self._tokens: dict[str, dict[int, str]] = defaultdict(dict)
        """The marks that are still to be followed: under a path those for that file alone, and under "" the others."""
        self._done: set[tuple[str, ...]] = set()
        self._unfollowed: set[str] = set()
        self._only_for_tests: set[str] = set()
        """Entries that bear on the tests and fixtures that used them, and on no statement."""
        self.earlier: Collection[tuple[str, str]] = ()
        """By path, the statements that had ended before the state that is being marked was changed."""
        self.new_test_files: set[str] = set()
        self._at_import = True
        self._trusted: frozenset[str] = frozenset()

    def fresh(self) -> "Impact":
        twin = Impact(self.test_map, self.indexes, self.own_modules, self.libraries)
        twin.new_test_files = self.new_test_files
        return twin

    def copy(self) -> "Impact":
        """One that can be marked further, while this one stays as it is."""
        twin = self.fresh()
        twin.entries, twin.edited, twin._done = dict(self.entries), set(self.edited), set(self._done)
        twin.whole_files, twin.to_collect = dict(self.whole_files), set(self.to_collect)
        twin.statements.update({path: dict(affected) for path, affected in self.statements.items()})
        twin.redefined, twin._only_for_tests = dict(self.redefined), set(self._only_for_tests)
        twin.whole_suite = self.whole_suite
        return twin

    def _is_new(self, *step: str) -> bool:
        is_new = step not in self._done
        self._done.add(step)
        return is_new

    def is_test_file(self, path: str) -> bool:
        if path in self.new_test_files:
            return True
        records = self.test_map.by_file.get(path)
        return bool(records and records.tests) and TEST_NAME.search(path.rpartition("/")[2]) is not None

    def mark(self, scope: str, why: str, *texts: str) -> None:
        for text in texts:
            if self._is_new("token", scope, text):
                self._tokens[scope][token(text)] = why

    def affect(self, entry: str, why: str) -> None:
        if entry not in self.entries or entry in self._only_for_tests:
            self.entries[entry] = why
            self._unfollowed.add(entry)
            self._only_for_tests.discard(entry)

    def import_again(self, path: str, why: str, may_act: bool = False) -> None:
        """The test that first imported a late module runs. If that one is gone, any of its users may be the first."""
        self.affect(f"ran {path}", why)
        if path not in self._late or not (may_act or f"ran {path}" not in self.test_map.entered):
            return
        for entry in self._late.entries_around(path) if self._is_new("late", path) else ():
            if entry not in self.entries:
                self.affect(entry, f"{why}, and {path} is first imported within a test")
                self._only_for_tests.add(entry)

    def imports_own_module(self, path: str, definition: Definition) -> bool:
        """Whether it is an edited import that may load a module of the project."""
        is_own = definition.kind == "import" and (
            not definition.sources[0] or definition.sources[0] in self.own_modules
        )
        return is_own and (path, definition.name) in self.edited

    def run_everything(self, why: str) -> None:
        self.whole_suite = self.whole_suite or why

    def class_of(self, path: str, member: Definition) -> Definition | None:
        return self.indexes.get(path, EMPTY_INDEX).by_name.get(member.owner)

    def _is_inspected(self, owner: Definition) -> bool:
        """Whether a decorator, a library's base class or its own reflection may read a class's docstrings and hints."""
        return any(source not in self.own_modules and source != BY_REFLECTION for source in owner.sources)

    def mark_body(self, path: str, function: Definition, why: str) -> None:
        self.affect(entry := code(path, function.name), why)
        # A decorator may compile a function, as Numba does. Then nothing ever enters it, and its callers stand for it.
        may_be_compiled = function.decorator == "other" and not function.owner
        if may_be_compiled and self._is_new("compiled", entry) and entry not in self.test_map.entered:
            self.mark_name(path, function.binds[0], why, anywhere=True)

    def mark_surface(self, path: str, definition: Definition, why: str) -> None:
        if not self._is_new("surface", path, definition.name):
            return
        name, owner = definition.binds[0], self.class_of(path, definition)
        self._must_import(path, owner or definition)
        # A decorator copies both to where no read of them is heard.
        if definition.kind == "function" and not definition.decorator:
            self.affect(surface(path, definition.name), why)
            self.affect("unseen surfaces", why)
            return
        self.mark("", why, f"@{name}", f"@.{name}")
        self.affect(f"word {name}", why)
        self.affect(f"inspected {path}", why)
        if definition.decorator == "fixture" or path in self._handed:
            self.affect(code(path, definition.name), why)
        if definition.kind == "class" and self._is_inspected(definition):
            self.mark_statement(path, definition, why)
        elif owner and self._is_inspected(owner) and not self.is_test_file(path):
            self.mark_statement(path, owner, why)
        elif owner and is_dunder(name):  # Those of `__init__` stand for the class's.
            self.mark("", why, *(f"{prefix}{owner.binds[0]}" for prefix in ("@", "@.")))
        elif not owner:
            self._reflect(path, why)

    def _must_import(self, path: str, definition: Definition) -> None:
        """Even a type hint can raise as it is evaluated, so the module is imported again."""
        if self._at_import:
            self.statements[path].setdefault(definition.name, definition._replace(acts=False))

    def mark_statement(self, path: str, definition: Definition, why: str, is_rerun: bool = False) -> None:
        """What the definition does at import may differ. With `is_rerun`, that is only for something that it called."""
        if definition.kind == "class":
            self.redefined[f"{definition.binds[0]} {path}"] = "class"
        elif definition.kind == "function" and not (definition.owner or is_rerun):
            self.redefined[f"{definition.binds[0]} {path}"] = "function"
            self.affect(surface(path, definition.name), why)
        if not self._is_new(
            "statement", path, definition.name, definition.header, str(definition.acts), *definition.binds
        ):
            return
        self.affect(code(path, definition.name), why)
        if self._at_import:
            top = self.class_of(path, definition) or definition
            acts = definition.acts or self.statements[path].get(top.name, definition).acts
            self.statements[path][top.name] = top._replace(acts=acts)
            may_act = self.imports_own_module(path, definition) if definition.kind == "import" else acts
            self.import_again(path, why, may_act)
        if definition.owner:
            self._member(path, definition, why)
            return
        for name in definition.binds:
            # Whatever an import brings in is marked at its source already, and only tests import from tests.
            is_own = definition.kind != "import" and not self.is_test_file(path)
            self.mark_name(path, name, why, anywhere=is_own and not is_dunder(name))
        if definition.kind == "class":
            self.mark_class(path, definition, why)
        if self._at_import:
            self._read_by_a_framework(path, definition, why)

    def _member(self, path: str, member: Definition, why: str) -> None:
        """A method's callers have entered it, unless the call did not fit its signature, as a test's may not."""
        # Another attribute counts through its class. Names such as `url` are too common to follow further.
        is_called_or_edited = member.kind == "function" or (path, member.name) in self.edited
        for name in member.binds:
            self.mark(path, why, name)
            if is_called_or_edited and not is_dunder(name):
                self.affect(f"word {name}", why)
                for file in self._test_files:
                    self.mark(file, why, f".{name}")
        is_abstract = not member.at_import.isdisjoint(map(token, ("abstractmethod", ".abstractmethod")))
        is_method = member.kind == "function" and member.decorator in ("", "plain") and not is_abstract
        is_test = member.kind == "function" and member.binds[0].startswith("test")
        if (owner := self.class_of(path, member)) is None:
            return
        if not (is_method or is_test) or any(map(is_dunder, member.binds)):
            # A base class or a decorator may hand the member to a registry, as a model's columns are.
            acts = member.acts or (owner.acts and not self.is_test_file(path))
            self.mark_statement(path, owner._replace(acts=acts), why)
        elif not is_test:
            self.affect(
                surface(path, member.name), why
            )  # A mock that is made to its measure reads its signature.
            self.mark_surface(path, member, why)

    @cached_property
    def _test_files(self) -> list[str]:
        return [path for path in self.indexes if self.is_test_file(path)]

    def mark_class(self, path: str, definition: Definition, why: str) -> None:
        """An instance may come from anywhere, so whoever calls one of its methods counts as a user."""
        self.affect(f"class {definition.binds[0]} {path}", why)
        for member in self.indexes.get(path, EMPTY_INDEX).definitions:
            if member.owner == definition.name:
                self.affect(code(path, member.name), why)

    def _read_by_a_framework(self, path: str, definition: Definition, why: str) -> None:
        """Some names are read by the test runner or by a library, and by no code of the project."""
        if definition.kind == "import":
            return
        if self._handed.may_read(path, definition):
            self._affect_a_library(path, f"{why}, and a library reads {path} by itself")
        if definition.decorator == "fixture":
            self.affect(f"asks {definition.binds[0]}", why)
            if not self.is_test_file(path):
                self.to_collect.add(posixpath.dirname(path) + "/" if path.endswith("conftest.py") else "/")
        elif path.endswith("conftest.py") and definition.kind == "statement":
            self.to_collect.add(posixpath.dirname(path) + "/")
        elif self.is_test_file(path) and definition.kind != "class":
            mentions = self.indexes.get(path, EMPTY_INDEX).mentions
            unused = [name for name in definition.binds if token(name) not in mentions]
            if any(not name.startswith(("test", "condition ", "__doc__")) for name in unused):
                self.whole_files.setdefault(path, why)

    def _affect_a_library(self, path: str, why: str) -> None:
        """It may keep what it has read for any later test. But a test file is only for the tests that point to it."""
        if not self.is_test_file(path):
            self.run_everything(why)
            return
        self.whole_files.setdefault(path, why)
        self.affect(f"handed {path}", why)
        self.mark("", why, f"module {module_name(path)}")

    def _reflect(self, path: str, why: str) -> None:
        """Mark the code that may go through all of a module's names."""
        self.mark(path, why, "*")
        for scope in self._holders_of(path) if self._is_new("holders", path) else ():
            self.mark(scope, why, f"@{module_name(path)}")
        self.affect(f"inspected {path}", why)

    def _holders_of(self, path: str) -> Iterable[str]:
        """The scopes in which a value with the module's name may be that module."""
        if self._handed.is_followed(path):
            return self._handed.holders_of(path)
        others = files_that_mean_a_namesake(path, self.indexes)
        return self.indexes.keys() - others if others else [""]

    def mark_name(self, path: str, name: str, why: str, anywhere: bool) -> None:
        """A top-level name may now stand for something else. With `anywhere`, so may any attribute of that name."""
        if anywhere:
            self.mark("", why, f".{name}")
        if not self._is_new("name", path, name):
            return
        if self._at_import and name.isupper() and path in self._handed:
            self.affect(f"setting {name}", why)
            if self._handed.may_read_constant(path, name):
                self._affect_a_library(path, f"{why}, and a library reads {name} of {path} by itself")
        elif self._at_import and name.isupper():
            # Given its name as text, a library may import the module and read its constants.
            self.mark("", why, *(f"named {dotted}" for dotted in self._import_names(path)))
        self.mark(path, why, name)
        self.mark(
            "", why, f"{module_name(path)}.{name}", *([f"^.{name}"] if path.endswith("__init__.py") else [])
        )
        self.affect(f"word {name}", why)
        if not name.startswith("condition "):
            self._reflect(path, why)
            self.re_export(path, name, why)

    def _import_names(self, path: str) -> list[str]:
        """Each starts outside any package, as `src.shop.config` and `shop.config` do."""
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        starts = (
            n for n in range(len(parts)) if "/".join([*parts[:n], "__init__.py"]) not in self.indexes or not n
        )
        return [".".join(parts[start:]) for start in starts]

    def re_export(self, path: str, name: str, why: str) -> None:
        for other in self._taking_all_of(path):
            self.mark_name(other, name, why, anywhere=False)

    def _taking_all_of(self, path: str) -> list[str]:
        importers = self._star_importers.get(module_name(path), ())
        return [other for other, module in importers if may_stand_for(module, path)]

    def is_a_librarys_setting(self, path: str, name: str) -> bool:
        """Whether a library has looked the name up in this module, or in one that gets all of its names."""
        holders, more = set[str](), {path}
        while more:
            holders |= more
            more = {other for one in more for other in self._taking_all_of(one)} - holders
        return any(f"{holder}::{name}" in self.test_map.handed for holder in holders)

    @cached_property
    def _star_importers(self) -> Mapping[str, list[tuple[str, str]]]:
        """By the last part of a module's name, the files that import all of its names, each with the whole name."""
        found: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for path, index in self.indexes.items():
            for module in index.stars:
                found[module.rpartition(".")[2]].append((path, module))
        return found

    def mark_libraries(self, why: str) -> None:
        """Some installed library may behave otherwise. One builds on another, so the users of any may notice."""
        self.mark("", why, *(f"module {name}" for name in self.libraries))
        self.affect("plugin", why)

    def mark_state(self, cell: Cell, why: str, at_import: bool, trusted: Iterable[str] = ()) -> None:
        """Mark whatever could read a cell. State that a test left cannot bear on a statement, unless `at_import`.

        A statement that reads the cell only through a `trusted` entry is not affected.
        """
        self._at_import, self._trusted = at_import, frozenset(trusted)
        for owner in cell.owners:
            kind, _, rest = owner.partition(" ")
            if kind == "global":
                name, _, path = rest.partition(" ")
                if not any(one.startswith("member ") and one.endswith(f" {rest}") for one in cell.owners):
                    self.mark_name(path, name, why, anywhere=not self.is_test_file(path))
            elif kind == "member":
                member, name, path = rest.split(" ", 2)
                self.mark(path if self.is_test_file(path) else "", why, f".{member}")
                self.affect(f"class {name} {path}", why)
                if is_dunder(member):
                    self.mark_name(path, name, why, anywhere=True)
            elif kind == "library":
                self.mark_libraries(why)
            elif kind == "process":
                self.run_everything(why)
            else:
                self.affect(owner, why)

    def spread(self) -> "Impact":
        """Follow every mark to its end."""
        while (self._tokens or self._unfollowed) and not self.whole_suite:
            tokens, self._tokens = self._tokens, defaultdict[str, dict[int, str]](dict)
            anywhere = tokens.get("", {})
            for path, index in self.indexes.items() if anywhere else self._only(tokens):
                marks = anywhere | tokens[path] if path in tokens else anywhere
                if hits := index.mentions.intersection(marks):
                    self._follow_mentions(path, index, {hit: marks[hit] for hit in hits})
            self._follow_footprints()
        return self

    def _only(self, paths: Iterable[str]) -> list[tuple[str, Index]]:
        return [(path, self.indexes[path]) for path in paths if path in self.indexes]

    def _follow_mentions(self, path: str, index: Index, marks: Mapping[int, str]) -> None:
        for definition in index.definitions:
            for mentions, react in (
                (definition.at_import, self.mark_statement),
                (definition.in_hints if self._at_import else (), self.mark_surface),
                (definition.in_body, self.mark_body),
            ):
                if hits := marks.keys() & mentions:
                    react(path, definition, marks[min(hits)])

    def _follow_footprints(self) -> None:
        entries, self._unfollowed = self._unfollowed, set()
        # That a module is imported says nothing of what the importer does with it.
        for_imports = {
            entry for entry in entries - self._trusted - self._only_for_tests if not entry.startswith("ran ")
        }
        for path, unit, footprint in self.test_map.units() if entries else ():
            is_fixture = unit.startswith("fixture ")
            if not (is_fixture or self._at_import) or (path, unit) in self.earlier:
                continue
            if hits := footprint & (entries if is_fixture else for_imports):
                self._unit(path, unit, hits)

    def _unit(self, path: str, unit: str, hits: frozenset[str]) -> None:
        """A fixture, a statement, a file's collection or the session has used entries that are affected."""
        kind, _, name = unit.partition(" ")
        why, only_looked_up = self.entries[min(hits)], all(hit.endswith("__getattr__") for hit in hits)
        if kind == "fixture":
            self.affect(unit, why)
        elif kind == "session":
            self.run_everything(f"{why}, and the test runner used that outside any test")
        elif kind == "collection" and only_looked_up:
            self.to_collect.add(path)  # The runner asks every object in a test file for attributes.
        elif kind == "collection":
            self.whole_files.setdefault(path, why)
        elif definition := self.indexes.get(path, EMPTY_INDEX).by_name.get(name):
            if definition.kind == "import":
                self.edited.add((path, name))
                self.statements[path][name] = definition
            # An import brings in what it names, whatever a module's `__getattr__` does.
            if not (definition.kind == "import" and only_looked_up):
                self.mark_statement(path, definition._replace(acts=True), why, is_rerun=True)
                self._may_raise(path, definition, why)

    def _may_raise(self, path: str, definition: Definition, why: str) -> None:
        """A `try` around the statement may now take its other branch."""
        for other in self.indexes[path].definitions:
            if other.name.startswith("condition ") and token(other.binds[0]) in definition.at_import:
                self.mark_statement(path, other, why)
