"""Telling a module from a function or a class of the same name.

Code that is handed a module may read any of its names. But `path("badges/", views.badges)` hands on a function of
`views.py`, and says nothing about `lib/badges.py`.
"""

import posixpath
from collections.abc import Mapping

from assay.syntax.definitions import Index
from assay.syntax.mentions import token
from assay.workspace.import_index import module_name


def _aliases(package: str, indexes: Mapping[str, Index]) -> set[str]:
    """Its own name, and each that is bound by a statement which mentions it, as in `import lib as api`."""
    mentions = {token(package), token(f".{package}"), token(f"module {package}")}
    definitions = (one for index in indexes.values() for one in index.definitions)
    return {package, *(name for one in definitions if one.at_import & mentions for name in one.binds)}


def files_that_mean_a_namesake(path: str, indexes: Mapping[str, Index]) -> set[str]:
    """The files in which the module's name can only be a function or a class of another module."""
    name, folder = module_name(path), posixpath.dirname(path.removesuffix("/__init__.py"))
    to_a_namesake, to_the_module = set[int](), {token(f"module {name}")}
    for other, index in indexes.items():
        if name in index.names or index.stars:
            kinds = {one.kind for one in index.definitions if not one.owner and name in one.binds}
            is_definition = kinds and kinds <= {"function", "class"}
            (to_a_namesake if is_definition else to_the_module).add(token(f"{module_name(other)}.{name}"))
    if not to_a_namesake:
        return set()
    to_the_module.update(token(f"{alias}.{name}") for alias in _aliases(posixpath.basename(folder), indexes))
    return {
        other
        for other, index in indexes.items()
        if index.mentions & to_a_namesake and not (index.mentions & to_the_module or index.stars)
    }
