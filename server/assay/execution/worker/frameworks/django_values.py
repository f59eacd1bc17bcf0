"""What there is to Django's requests, responses, models and querysets, where two versions of code are compared."""

from __future__ import annotations

import sys
from typing import Any

from . import View

COMPARED = ("django.db.models.",)
"""What these modules do shows in the database's rows."""
_OF_THE_SERVER = ("environ", "META", "scope", "resolver_match")


def _is_a(value: object, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(f"django.{module}"), name, None)
    return kind is not None and issubclass(type(value), kind)


def _public(value: object) -> dict[str, Any]:
    return {name: part for name, part in vars(value).items() if not name.startswith("_")}


def _of_model(model: Any) -> dict[str, Any]:
    own, kind = _public(model), model.__class__
    columns = {field.attname for field in kind._meta.concrete_fields}
    # Related rows, deferred columns and cached properties are there only if something has asked for them.
    loaded = {name: own.pop(name) for name in list(own) if name in columns or hasattr(kind, name)}
    return {"": View("", {**loaded, **model._state.fields_cache}, is_partial=True), **own}


def _of_request(request: Any) -> dict[str, Any]:
    own, kind = _public(request), request.__class__
    return {
        name: part for name, part in own.items() if name not in _OF_THE_SERVER and not hasattr(kind, name)
    }


def _of_response(response: Any) -> dict[str, Any] | None:
    if response.streaming:
        return None
    parts = {"status": response.status_code, "headers": dict(response.items())}
    parts["cookies"] = [cookie.OutputString() for cookie in response.cookies.values()]
    if not getattr(response, "is_rendered", True):
        return {**parts, "template": response.template_name, "context": response.context_data}
    return {**parts, "content": response.content.decode(errors="backslashreplace")}


def view_of(value: Any) -> View | None:
    name = type(value).__name__
    if _is_a(value, "utils.functional", "LazyObject"):
        wrapped = object.__getattribute__(value, "_wrapped")
        is_loaded = wrapped is not sys.modules["django.utils.functional"].empty
        return View("lazy", {"value": wrapped} if is_loaded else {}, is_partial=True)
    if _is_a(value, "db.models", "Model"):
        return View(name, _of_model(value))
    if _is_a(value, "db.models", "QuerySet"):
        return View(name, {"rows": list(value.all()) if value._result_cache is None else value._result_cache})
    if _is_a(value, "http", "HttpRequest"):
        return View(name, _of_request(value))
    if _is_a(value, "http.response", "HttpResponseBase") and (parts := _of_response(value)):
        return View("response", parts)
    if _is_a(value, "contrib.sessions.backends.base", "SessionBase"):
        return View("session", {"saves": value._session_cache if value.modified else None})
    return None


def unsaved_changes() -> list[Any]:
    """Django writes at once."""
    return []
