"""The parts of Django whose objects only remember what they would work out again, and so hold no test's leftovers.

Fields, routes and templates fill in thousands of such notes as a suite runs. Caches, settings, signals, querysets, the
language and the time zone are real state, and are still followed. Django itself empties the test database.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from functools import cache, partial
from operator import attrgetter
from types import FunctionType
from typing import Any

_KEEP_NOTES = (
    *(
        "apps",
        "db.backends",
        "db.migrations",
        "db.models",
        "forms",
        "template",
        "templatetags",
        "urls",
        "test",
    ),
    *("contrib.admin", "contrib.contenttypes", "contrib.staticfiles", "core.checks", "core.management"),
    *("core.serializers", "core.validators", "utils.formats", "utils.functional", "utils.regex_helper"),
    "tasks.backends.immediate",
)
_PREFIXES = tuple(f"django.{name}." for name in _KEEP_NOTES)

STATE_ATTRIBUTES = {
    "django.utils.functional.LazyObject": "_wrapped",
    "django.db.models.query.QuerySet": "_result_cache",
}
"""Instances of these classes and their subclasses hold state in this one attribute."""


SET_ANEW = {
    "django.core.mail": ("outbox",),
    "django.test.testcases.SimpleTestCase": (
        *("databases", "client", "async_client", "atomics", "cls_atomics", "_pre_setup_ran_eagerly"),
    ),
}
"""Names in a module, or in a class and its subclasses, that Django sets before each test or each class of tests."""


def is_unset(value: object) -> bool:
    """Whether it is what a lazy object holds until its first use."""
    lazy = sys.modules.get("django.utils.functional")
    return lazy is not None and value is vars(lazy).get("empty")


def is_set_up_by_django(attributes: Any) -> bool:
    """Of a lazy object, such as the pattern of a validator."""
    set_up = attributes.get("_setupfunc") if attributes.__class__ is dict else None
    return isinstance(set_up, FunctionType) and set_up.__module__.startswith("django.")


def _receivers(signal: Any) -> list[str]:
    """Django's own are left out, since many last only until the garbage collector finds their object."""
    held: list[Any] = [entry[1] for entry in signal.receivers]
    alive: list[Any] = [one() if issubclass(one.__class__, weakref.ref) else one for one in held]
    alive = [one.func if one.__class__ is partial else one for one in alive]
    own = (one for one in alive if one and not str(getattr(one, "__module__", "")).startswith("django."))
    return sorted(getattr(receiver, "__qualname__", "") for receiver in own)


GAUGES: dict[str, Callable[[Any], object]] = {
    "django.dispatch.dispatcher.Signal": _receivers,
    # What it holds is in the variables of its module, which are followed.
    "django.core.cache.backends.locmem.LocMemCache": attrgetter("key_prefix"),
    "asgiref.local._Storage": attrgetter("data"),
}
"""How to read these without the addresses, thread ids and times that they hold, which differ between processes."""


@cache
def keeps_only_notes(module: str) -> bool:
    return f"{module}.".startswith(_PREFIXES) and not module.endswith(".signals")
