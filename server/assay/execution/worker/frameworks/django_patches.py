"""Settings that a test assigns and then puts back, as `monkeypatch` and `mock.patch` do.

`override_settings` tells Django, which then forgets what it has worked out. An assignment does not, so whatever read
the setting meanwhile may go on using that value in later tests. Looks pass over such notes, so each is named here.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from . import lingering

_DELETED = object()


class _Patch(NamedTuple):
    original: object
    value: object
    readers: set[str]


class Patches:
    def __init__(self, lazy_settings: Any) -> None:
        self._in_force: dict[str, _Patch] = {}
        assign, delete = lazy_settings.__setattr__, lazy_settings.__delattr__

        def __setattr__(settings: Any, name: str, value: object) -> None:
            self._replace(settings, name, value)
            assign(settings, name, value)

        def __delattr__(settings: Any, name: str) -> None:
            self._replace(settings, name, _DELETED)
            delete(settings, name)

        lazy_settings.__setattr__, lazy_settings.__delattr__ = __setattr__, __delattr__

    def _replace(self, settings: Any, name: str, value: object) -> None:
        if not name.isupper():
            return
        if patch := self._in_force.pop(name, None):
            lingering.update(
                {f"what {one} keeps of the setting {name}": patch.value for one in patch.readers}
            )
        if not (patch and (value is _DELETED or value is patch.original)):
            values = object.__getattribute__(settings, "_wrapped")
            self._in_force[name] = _Patch(getattr(values, name, _DELETED), value, set())

    def note_read(self, name: str, frame: Any) -> None:
        """The code in `frame` has read a setting that is patched."""
        self._in_force[name].readers.add(f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}")

    def __contains__(self, name: str) -> bool:
        return name in self._in_force
