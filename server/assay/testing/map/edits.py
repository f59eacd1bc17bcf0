"""From the two versions of each changed file to the first marks, which `impact` then follows."""

import posixpath
from difflib import SequenceMatcher

from assay.syntax.definitions import Definition, Index
from assay.syntax.mentions import token
from assay.testing.map.impact import EMPTY_INDEX, TEST_NAME, Impact, is_dunder, may_stand_for
from assay.testing.map.records import code
from assay.workspace.import_index import module_name

_NOTICES_A_MISSING_NAME = ("AttributeError", "ImportError", "hasattr", "getattr")


def _displaced(old: Index, new: Index) -> set[str]:
    """The definitions that both versions have, but in another order."""
    before = [name for name in old.by_name if name in new.by_name]
    after = [name for name in new.by_name if name in old.by_name]
    if before == after:
        return set()
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return set(before) - {name for start, _, size in blocks for name in before[start : start + size]}


class EditMarker:
    def __init__(self, impact: Impact) -> None:
        self._impact, self._test_map, self._indexes = impact, impact.test_map, impact.indexes

    def add_module(self, path: str) -> None:
        """A new file may be found where another module was, or none. It may also turn a folder into a package."""
        self._impact.mark("", f"{path} is new", f"module {module_name(path)}")
        self._may_repackage(path, "is new")

    def _may_repackage(self, path: str, how: str) -> None:
        folder = posixpath.dirname(path) + "/"
        remaining = self._test_map.by_file.keys() & self._indexes.keys()
        if path.endswith("__init__.py") and any(other.startswith(folder) for other in remaining):
            self._impact.run_everything(
                f"{path} {how}, which may change how the modules beside it are imported"
            )

    def add_test_file(self, path: str) -> None:
        """No known test uses its names. But it is imported before any test runs, and that may act on anything."""
        self._impact.new_test_files.add(path)
        for definition in self._indexes.get(path, EMPTY_INDEX).definitions:
            if definition.acts and not definition.owner:
                self._impact.edited.add((path, definition.name))
                self._impact.statements[path][definition.name] = definition
                if definition.kind == "class":
                    self._impact.mark("", f"{path} is new", ".__subclasses__")

    def compare(self, path: str, old: Index | None, new: Index | None) -> None:
        """Mark what differs between two versions of a file that the tests ran. None is for a deleted file."""
        if new is None:
            self._impact.mark("", f"{path} was deleted", f"module {module_name(path)}")
            self._impact.affect(f"ran {path}", f"{path} was deleted")
            self._may_repackage(path, "was deleted")
        else:
            self._must_compile(path)
        old, new = old or EMPTY_INDEX, new or EMPTY_INDEX
        moved = _displaced(old, new)
        for name in {**old.by_name, **new.by_name}:
            before, after = old.by_name.get(name), new.by_name.get(name)
            owner = next(one.owner for one in (before, after) if one)
            if owner and not (owner in old.by_name and owner in new.by_name):
                self._impact.affect(code(path, name), f"{path}::{owner} was added or removed")
                continue
            if (
                not (before and after)
                or name in moved
                or (before.header, before.body) != (after.header, after.body)
            ):
                self._impact.edited.add((path, name))
            short_name = name.partition(" #")[0].removesuffix(" =")
            label = path if "statement " in name else f"{path}::{short_name}"
            if not (before and after):
                one, how = (after, "is new") if after else (before, "was removed")
                assert one
                why = f"{label} {how}" if label != path else f"a statement of {path} changed"
                self._redefined(path, one, why, old if before else new, is_new_member=True)
                continue
            if before.header != after.header or name in moved:
                self._redefined(path, after, f"{label} changed", new, is_new_member=False)
                self._impact.mark_statement(path, before._replace(name=after.name), f"{label} changed")
            if before.surface != after.surface:
                self._impact.mark_surface(path, after, f"the docstring or type hints of {label} changed")
            if before.body != after.body:
                self._impact.mark_body(path, after, f"{label} changed")
        if old.exports != new.exports:
            both = old.exports is not None and new.exports is not None
            names = set(old.exports or ()) ^ set(new.exports or ()) if both else old.names | new.names
            for name in names:
                self._impact.re_export(path, name, f"the `__all__` of {path} changed")

    def _must_compile(self, path: str) -> None:
        """Two texts with one syntax tree may differ in a warning, as for an escape, that the tests make an error."""
        self._impact.statements.setdefault(path, {})
        if path in self._test_map.by_file and self._test_map.by_file[path].importer is None:
            self._impact.import_again(path, f"{path} changed")

    def _redefined(
        self, path: str, definition: Definition, why: str, index: Index, is_new_member: bool
    ) -> None:
        """The text of a definition was edited, beyond a function's body. `index` is a version that has it."""
        self._impact.mark_statement(path, definition, why)
        name = definition.binds[0] if definition.binds else ""
        if (definition.owner or definition.kind == "class") and not self._impact.is_test_file(path):
            self._reached_unnamed(path, definition, why, is_new_member)
        if definition.owner and definition.kind == "function" and is_new_member:
            self._new_method(path, definition, why, index)
        elif definition.kind == "import" and not definition.owner:
            self._edited_import(path, definition, why, index)
        if self._may_change_subclasses(path, definition):
            self._impact.mark("", why, ".__subclasses__")
        if name.startswith("pytest_") and not (self._impact.is_test_file(path) and name != "pytest_plugins"):
            self._impact.run_everything(why)
        if name == "__getattr__" and not definition.owner:
            for other in self._indexes:
                self._impact.mark(other, why, *_NOTICES_A_MISSING_NAME)
        if path.endswith("conftest.py") and (definition.kind != "function" or definition.decorator):
            self._impact.to_collect.add(posixpath.dirname(path) + "/")

    def _may_change_subclasses(self, path: str, definition: Definition) -> bool:
        """A class lists itself with its bases, and no look at the heap sees that."""
        if definition.kind == "import":
            return self._impact.imports_own_module(path, definition)
        owner = self._impact.class_of(path, definition) or definition
        is_a_test = definition.kind == "function" and self._impact.is_test_file(path)
        return owner.kind == "class" and owner.acts and not is_a_test

    def _reached_unnamed(self, path: str, definition: Definition, why: str, is_new_member: bool) -> None:
        """A class that registers itself can be used by code that never names it, and enters only what it inherits."""
        owner = self._impact.class_of(path, definition) or definition
        if not owner.acts or (definition.kind == "function" and not is_new_member):
            return
        names = [name for name in definition.binds if definition.owner]
        self._impact.mark("", why, *(f".{name}" for name in names if not is_dunder(name)))
        records = self._test_map.by_file.get(path)
        has_called_the_project = records is not None and f"statement {owner.name}" in records.units
        is_listed = any(token(".__subclasses__") in index.mentions for index in self._indexes.values())
        if (has_called_the_project or is_listed) and (
            definition.kind == "class" or any(map(is_dunder, names))
        ):
            for file, ancestor in self._ancestors(owner):
                self._impact.mark_class(file, ancestor, why)

    def _ancestors(self, child: Definition) -> list[tuple[str, Definition]]:
        """The project's classes that it may derive from, going by their names."""
        classes = [
            (path, one)
            for path, index in self._indexes.items()
            for one in index.definitions
            if one.kind == "class"
        ]
        found, mentions = list[tuple[str, Definition]](), set(child.at_import)
        while more := [
            (path, one)
            for path, one in classes
            if (path, one) not in found
            and not mentions.isdisjoint(map(token, (one.binds[0], f".{one.binds[0]}")))
        ]:
            found += more
            mentions.update(*(one.at_import for _, one in more))
        return found

    def _edited_import(self, path: str, definition: Definition, why: str, index: Index) -> None:
        (name,), (package, module) = definition.binds, definition.sources
        if package == "__future__":
            for other in index.definitions:  # It changes what every hint means.
                self._impact.mark_statement(path, other, why)
        elif (path, definition.name) in self._impact.edited and definition.name not in self._indexes.get(
            path, EMPTY_INDEX
        ).by_name:
            # Importing a submodule makes it an attribute of its package, for all the code there is.
            submodules = self._impact.own_modules.intersection((name, *module.split(".")[1:]))
            self._impact.mark("", why, *(f".{submodule}" for submodule in submodules - {package}))
        if name == "*":
            sources = (other for file, other in self._indexes.items() if may_stand_for(module, file))
            for one in {name for source in sources for name in source.names}:
                self._impact.mark_name(path, one, why, anywhere=False)
            for other in index.definitions:  # It may hide, or stop hiding, any name that the file uses.
                self._impact.affect(code(path, other.name), why)
        elif (
            package in self._impact.libraries
            and token(name) not in index.mentions
            and not path.endswith("__init__.py")
        ):
            self._impact.mark_libraries(
                why
            )  # A library that is imported and never used is there for its effects.

    def _new_method(self, path: str, method: Definition, why: str, index: Index) -> None:
        """An operator, a base class or a library may call a method that no code of the project names."""
        (name,), owner = method.binds, self._impact.class_of(path, method)
        if name.startswith("test") and TEST_NAME.search(path):
            for test in self._test_map.users([f"class {method.owner} {path}"]):
                self._impact.to_collect.add(test.path)
        elif owner and (owner.sources or not self._is_private_helper(method, index)):
            self._impact.mark_statement(path, owner._replace(acts=method.acts), why)
        else:
            self._impact.mark("", why, f".{name}")

    def _is_private_helper(self, method: Definition, index: Index) -> bool:
        """Its own file calls it, and it neither overrides a method nor is overridden."""
        (name,) = method.binds
        if not name.startswith("_") or name.endswith("_") or token(f".{name}") not in index.mentions:
            return False
        others = (one for other in self._indexes.values() for one in other.definitions)
        return not any(one.owner and one.binds == method.binds and one.name != method.name for one in others)
