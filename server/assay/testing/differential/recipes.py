"""Hypothesis makes recipes for arguments from the shapes of their type hints. A worker builds the values."""

import datetime
import json
import os
import string
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.internal.conjecture import providers

_EXAMPLES = 100
_LETTERS = "abAB 01" + string.ascii_letters[2:8] + ",.-_/:'\n\téß"
_DAYS = datetime.datetime(1999, 1, 1), datetime.datetime(2033, 1, 1)
_ONE_AT_A_TIME = threading.Lock()
Strategy = st.SearchStrategy[Any]

# Nothing can be made below this path, and Hypothesis then does without its caches.
set_hypothesis_home_dir(os.path.join(os.devnull, "hypothesis"))
# Hypothesis would read Assay's source for constants: slowly, and with results that depend on what is imported.
_providers: Any = providers
if hasattr(providers, "_local_constants"):
    _providers._get_local_constants = lambda: _providers._local_constants


def _tagged(kind: str, contents: Strategy) -> Strategy:
    return contents.map(lambda content: [kind, content])


class _Strategies:
    def __init__(self, constants: Sequence[object]) -> None:
        numbers = [c + step for c in constants if isinstance(c, int | float) for step in (0, -1, 1)]
        words = [c for c in constants if isinstance(c, str)]
        whole = st.integers(-3, 12) | st.integers(-200, 1200) | st.sampled_from([0, *map(int, numbers)])
        # Far larger or smaller floats would only show the order in which sums are rounded.
        hundredths = st.integers(-10_000, 100_000).map(lambda n: n / 100)
        real = whole.map(float) | hundredths | st.sampled_from([0.5, *map(float, numbers)])
        pieces = st.lists(st.sampled_from([*words, *_LETTERS]), max_size=8).map("".join)
        text = pieces | st.sampled_from(["", "a", "b", *words])
        moments = st.datetimes(*_DAYS)
        self._scalars: dict[str, Strategy] = {
            "none": _tagged("value", st.none()),
            "bool": _tagged("value", st.booleans()),
            "int": _tagged("value", whole),
            "float": _tagged("value", real),
            "str": _tagged("value", text),
            "bytes": _tagged("bytes", st.binary(max_size=8).map(bytes.hex)),
            "decimal": _tagged("decimal", (whole | hundredths).map(str)),
            "date": _tagged("date", moments.map(lambda moment: moment.date().isoformat())),
            "datetime": _tagged("datetime", moments.map(datetime.datetime.isoformat)),
            "timedelta": _tagged("timedelta", whole | st.integers(-100_000, 10_000_000)),
        }

    def of(self, shape: list[Any]) -> Strategy:
        match shape:
            case ["just", recipe]:
                return st.just(recipe)
            case ["union", shapes]:
                return st.one_of([self.of(part) for part in shapes])
            case ["fixed", shapes]:
                return _tagged("tuple", st.tuples(*map(self.of, shapes)))
            case ["many", kind, item]:
                return _tagged(kind, st.lists(self.of(item), max_size=6))
            case ["object", address, needed, optional]:
                return self.named(needed, optional).map(lambda fields: ["object", address, fields])
            case _:
                return self._scalars[shape[0]]

    def named(self, needed: Mapping[str, Any], optional: Mapping[str, Any]) -> Strategy:
        return st.fixed_dictionaries(
            {name: self.of(shape) for name, shape in needed.items()},
            optional={name: self.of(shape) for name, shape in optional.items()},
        )


@lru_cache(maxsize=16)
def _generated(request: str) -> list[dict[str, Any]]:
    needed, optional, constants = json.loads(request)
    found: dict[str, dict[str, Any]] = {}

    @settings(
        max_examples=_EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[
            HealthCheck.too_slow,
            HealthCheck.data_too_large,
            HealthCheck.large_base_example,
        ],
        verbosity=Verbosity.quiet,
    )
    @given(_Strategies(constants).named(needed, optional))
    def keep(recipes: dict[str, Any]) -> None:
        found[json.dumps(recipes)] = recipes

    keep()
    return list(found.values())


def recipes_for(
    shapes: Mapping[str, Any], needed: frozenset[str], constants: Sequence[object]
) -> list[dict[str, Any]]:
    """Always the same for the same request. It takes a while, so call it from a thread."""
    always = {name: shape for name, shape in shapes.items() if name in needed}
    sometimes = {name: shape for name, shape in shapes.items() if name not in needed}
    with _ONE_AT_A_TIME:
        return _generated(json.dumps([always, sometimes, constants]))
