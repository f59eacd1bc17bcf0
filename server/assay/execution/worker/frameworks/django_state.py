"""The parts of Django whose objects only remember what they would work out again, and so hold no test's leftovers.

Fields, routes and templates fill in thousands of such notes as a suite runs. Caches, settings, signals, querysets, the
outbox, the language, the time zone and the rows of a SQLite database are real state, and are still followed.
"""

from __future__ import annotations

from functools import cache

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
)
_PREFIXES = tuple(f"django.{name}." for name in _KEEP_NOTES)

STATE_ATTRIBUTES = {
    "django.utils.functional.LazyObject": "_wrapped",
    "django.db.backends.base.base.BaseDatabaseWrapper": "connection",
    "django.db.models.query.QuerySet": "_result_cache",
}
"""Instances of these classes and their subclasses hold state in this one attribute."""


@cache
def keeps_only_notes(module: str) -> bool:
    return f"{module}.".startswith(_PREFIXES) and not module.endswith(".signals")
