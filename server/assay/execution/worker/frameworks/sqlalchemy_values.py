"""What there is to SQLAlchemy's sessions and mapped objects, where two versions of code are compared."""

from __future__ import annotations

import sys
from typing import Any, cast

from . import View

COMPARED = ("sqlalchemy.", "sqlmodel.")
"""What these modules do shows in the database's rows, or in a session's unsaved changes."""


def _is_a(value: object, *kinds: Any) -> bool:
    """Unlike `isinstance`, it does not load a proxy."""
    return issubclass(type(value), kinds)


def view_of(value: Any) -> View | None:
    kind: Any = type(cast(object, value))
    orm = sys.modules["sqlalchemy.orm"]
    if _is_a(value, orm.Session, orm.scoped_session):
        return View("Session", {})
    if _is_a(value, orm.Query):
        value = value.statement
    if _is_a(value, sys.modules["sqlalchemy"].ClauseElement):
        compiled = value.compile()
        return View("query", {"sql": str(compiled), "parameters": compiled.params})
    held: dict[str, Any] = value.__dict__ if "_sa_class_manager" in vars(kind) else {}
    if state := held.get("_sa_instance_state"):
        # A commit empties the object, and any later use fills it again.
        loaded = {name: part for name, part in held.items() if name in state.manager}
        own = {name: part for name, part in held.items() if name not in loaded and name[0] != "_"}
        return View(kind.__name__, {"key": state.identity, "": View("", loaded, bool(state.key)), **own})
    return None


def unsaved_changes() -> list[Any]:
    """What the caller's next commit would write."""
    changes: list[Any] = []
    for session in list(sys.modules["sqlalchemy.orm.session"]._sessions.values()):
        changes += [("add", new) for new in session.new]
        changes += [("delete", gone) for gone in session.deleted]
        for state in sorted(
            (changed._sa_instance_state for changed in session.dirty), key=lambda s: repr(s.key)
        ):
            altered = {
                part.key: list(part.history.added) for part in state.attrs if part.history.has_changes()
            }
            changes += [("change", state.class_.__name__, state.identity, altered)] if altered else []
    return changes
