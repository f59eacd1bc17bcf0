"""The parts of SQLAlchemy that describe a schema or a statement, and so hold no test's leftovers.

Tables, types and mappers fill in thousands of notes on first use, and each of them leads to all the others. Sessions,
rows, connections, pools and listeners are real state, and are still followed. So is the schema while modules are
being imported, since that is when a model adds to it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

_OF_THE_SCHEMA = tuple(
    f"sqlalchemy.{name}."
    for name in (
        *("sql", "orm", "dialects", "engine.default", "engine.cursor", "engine.result"),
        *("event.registry", "inspection", "util.langhelpers"),
    )
)
_OF_A_SESSION = tuple(
    f"sqlalchemy.orm.{name}."
    for name in ("session", "scoping", "identity", "state", "collections", "mapped_collection", "unitofwork")
)
_STATEMENTS = frozenset({"sqlalchemy.sql.elements.ClauseElement", "sqlalchemy.orm.query.Query"})
_TABLES_AND_COLUMNS = frozenset(
    {"sqlalchemy.sql.selectable.TableClause", "sqlalchemy.sql.elements.ColumnClause"}
)
_STATEMENT_CACHE = "sqlalchemy.util._collections.LRUCache"
_OF_CONTAINERS = ("sqlalchemy.util.", "sqlalchemy.cyextension.")
NO_LISTENERS = "_EmptyListener"
"""The class of what an object keeps once it has fired an event that nobody listens to."""


@cache
def is_of_the_schema(name: str) -> bool:
    """`name` is a module's, or the full name of a class."""
    is_listed = f"{name}.".startswith(_OF_THE_SCHEMA) and not f"{name}.".startswith(_OF_A_SESSION)
    return is_listed or name == _STATEMENT_CACHE


def is_schema_class(ancestry: list[str]) -> bool:
    """A project's own column type is one. A model is not, though its base is: its instances are rows."""
    return is_of_the_schema(ancestry[0]) or any(name.startswith("sqlalchemy.sql.") for name in ancestry)


def is_statement_class(ancestry: list[str]) -> bool:
    """Its notes are no state, but a variable that holds another statement than before is."""
    return not _STATEMENTS.isdisjoint(ancestry) and _TABLES_AND_COLUMNS.isdisjoint(ancestry)


def is_container_class(name: str) -> bool:
    """It is whatever its holder is."""
    return name.startswith(_OF_CONTAINERS)


def _listeners(event: Any) -> list[object]:
    """Those of all instances of some class. Each subclass repeats them, so each is listed once."""
    by_class: list[Any] = list(event._clslevel.values())
    return list({id(listener): listener for listeners in by_class for listener in listeners}.values())


GAUGES: dict[str, Callable[[Any], object]] = {"sqlalchemy.event.attr._ClsLevelDispatch": _listeners}
"""How to read what lies behind weak references, which the walk does not follow."""
