"""Who may notice what a *late* module does as it is imported. Such a module is first imported within a test.

Say that `create_app()` imports `views.py`, which adds routes to a blueprint. Only the first test to call it runs the
statements of `views.py`, but every later one gets that blueprint. What they do to objects that were there before
shows as that test's leftover. What they do to the objects of late modules is seen by nobody, so it is assumed.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from assay.syntax.definitions import Index
from assay.syntax.mentions import token
from assay.testing.map.records import TestMap, code
from assay.workspace.import_index import module_name


@dataclass(frozen=True)
class LateModules:
    test_map: TestMap
    indexes: Mapping[str, Index]

    def __contains__(self, path: str) -> bool:
        records = self.test_map.by_file.get(path)
        return records is not None and records.importer is None and not records.tests

    @cached_property
    def _imports(self) -> Mapping[str, set[str]]:
        """For each late module, the late modules that it imports, with the packages that it lies in."""
        late = {path: token(f"module {module_name(path)}") for path in self.indexes if path in self}
        packages = {path: path.removesuffix("__init__.py") for path in late if path.endswith("/__init__.py")}
        found: dict[str, set[str]] = {}
        for path in late:
            named = {one for definition in self.indexes[path].definitions for one in definition.at_import}
            found[path] = {other for other, mention in late.items() if mention in named}
            found[path].update(package for package, folder in packages.items() if path.startswith(folder))
        return found

    def _closure(self, paths: set[str], leads_to: Callable[[str, str], bool]) -> set[str]:
        reached = list(paths)
        for path in reached:
            reached += [other for other in self._imports if leads_to(path, other) and other not in reached]
        return set(reached)

    def entries_around(self, path: str) -> Iterator[str]:
        """The ways to any object that the module could alter: code beside that object, and code that imports it."""
        altered = self._closure({path}, lambda one, other: other in self._imports.get(one, ()))
        holders = self._closure(altered, lambda one, other: one in self._imports[other])
        imports = {token(f"module {module_name(holder)}") for holder in holders}
        yield from (f"inspected {holder}" for holder in holders)
        for file, index in self.indexes.items():
            for definition in index.definitions:
                if file in holders or not imports.isdisjoint(definition.in_body):
                    yield code(file, definition.name)
