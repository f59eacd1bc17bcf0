"""Telling a variable that test after test sets anew, as a fixture does with the application, from a leftover.

Looks are too few to show that. But once a variable is known to change, it costs nothing to ask after every test.
"""

from __future__ import annotations

from dataclasses import dataclass
from gc import get_referents
from types import FunctionType
from typing import Any

from .chunks import Link, link, value_at

_ENOUGH_TESTS = 8
_MOST_LINKS = 500


@dataclass
class _Followed:
    holder: object
    key: str
    value: object
    times: int = 0
    """How many tests have left another object there."""


class Renewals:
    def __init__(self) -> None:
        self._followed: dict[Link, _Followed] = {}

    def follow(self, holder: object, key: object) -> None:
        if type(key) is str and len(self._followed) < _MOST_LINKS:
            self._followed.setdefault(link(holder, key), _Followed(holder, key, value_at(holder, key)))

    def follow_class(self, kind: type) -> None:
        """A class of tests has often ended before a look sees what its fixtures store in it."""
        space: dict[str, Any] = get_referents(vars(kind))[0]
        for key in [key for key, value in space.items() if type(value) is not FunctionType]:
            self.follow(space, key)

    def after_test(self) -> None:
        for one in self._followed.values():
            if (value := value_at(one.holder, one.key)) is not one.value:
                one.value, one.times = value, one.times + 1

    def drop_the_quiet(self) -> None:
        self._followed = {name: one for name, one in self._followed.items() if one.times}

    @property
    def links(self) -> set[Link]:
        """Those that enough tests have set anew."""
        return {name for name, one in self._followed.items() if one.times >= _ENOUGH_TESTS}
