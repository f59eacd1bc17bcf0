"""Telling a module from a function or a class of the same name.

Code that is handed a module may read any of its names. But `path("badges/", views.badges)` hands on a function of
`views.py`, and says nothing about `lib/badges.py`.
"""

import posixpath
from collections.abc import Mapping

from assay.syntax.definitions import Index
from assay.syntax.mentions import token
from assay.workspace.import_index import module_name


def files_that_mean_a_namesake(path: str, indexes: Mapping[str, Index]) -> set[str]:
    """Those that take the module's name from a file that defines it, and have no way to the module itself."""
    name, parent = module_name(path), posixpath.dirname(path.removesuffix("/__init__.py"))
    to_the_module = {token(f"module {name}"), token(f"{module_name(f'{parent}/__init__.py')}.{name}")}
    to_a_namesake: set[int] = set()
    for other, index in indexes.items():
        if name in index.names or index.stars:
            kinds = {one.kind for one in index.definitions if not one.owner and name in one.binds}
            is_definition = kinds and kinds <= {"function", "class"}
            (to_a_namesake if is_definition else to_the_module).add(token(f"{module_name(other)}.{name}"))
    return {
        other
        for other, index in indexes.items()
        if index.mentions & to_a_namesake and not (index.mentions & to_the_module or index.stars)
    }
