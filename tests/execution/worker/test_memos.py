"""A dictionary is a memo only where no code could tell whether a key was there."""

import pytest

from assay.execution.worker.state.memos import holds_no_state, is_only_read_through

GETTER = """
_table = {}
def get(key):
    found = _table.get(key)
    if found is None:
        found = _table[key] = work(key)
    return found
"""
DECORATOR = """
def memoize(function):
    _table = {}
    function._table = _table
    def get(name, arrays):
        key = (name,)
        for array in arrays:
            key += (array.kind,)
        try:
            return _table[key]
        except KeyError:
            _table[key] = function(name, arrays)
            return _table[key]
    return get
"""


@pytest.mark.parametrize("source", [GETTER, DECORATOR, GETTER + "def reset():\n    _table.clear()"])
def test_a_table_that_is_filled_on_a_miss_is_a_memo(source):
    assert is_only_read_through(source, "_table")


@pytest.mark.parametrize(
    "more",
    [
        "def has(key):\n    return key in _table",
        "def names():\n    return list(_table)",
        "def put(key, value):\n    _table[key] = value",
        "def put(key, value):\n    if key not in _table:\n        _table[key] = value\n    return value",
        "def warn_once(key):\n    if key not in _table:\n        _table[key] = text = warn(key)",
        "def make(key, more):\n    if key not in _table:\n        _table[key] = f(more)\n    return _table[key]",
        "def forget(key):\n    del _table[key]",
        "def add(key):\n    if key in _table:\n        raise KeyError\n    _table[key] = one = make()\n    return one",
        "def peek(module):\n    return module._table",
        "ALIAS = _table",
    ],
)
def test_any_other_use_makes_it_state(more):
    assert not is_only_read_through(GETTER + more, "_table")


def test_only_a_value_that_cannot_be_altered_or_counted_is_passed_over():
    assert all(map(holds_no_state, (int, "text", (int, str), test_any_other_use_makes_it_state)))
    assert not any(map(holds_no_state, (1, True, [], {}, object(), [].append, (int, {}))))
