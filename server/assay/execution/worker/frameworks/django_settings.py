"""Seeing who asks for each of Django's settings, so that the project's own settings cost only their readers.

A library may keep what it has read, so a change to a setting that one has asked for runs the whole suite.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from ..ownership import LIBRARY, PROJECT, acting_for, is_standard
from .django_patches import Patches

EVERY = "*"
_get_frame = sys._getframe  # pyright: ignore[reportPrivateUsage]


class _Readers:
    def __init__(self, conf: Any, recorder: Any) -> None:
        self._recorder, self._django = recorder, os.path.dirname(os.path.dirname(conf.__file__)) + os.sep
        self._modules: list[str] = []
        self._handed: set[str] = set()
        self._patches = Patches(conf.LazySettings)
        self._djangos_own = [name for name in dir(conf.global_settings) if name.isupper()]

    def load(self, module: str) -> None:
        """Django reads some of its own settings before they can be asked for."""
        self._modules.append(module)
        self._handed.clear()
        for name in self._djangos_own:
            self.hand(name)

    def hand(self, name: str) -> None:
        if self._recorder.inputs.active and self._modules:
            self._handed.add(name)
            self._recorder.add(*(f"handed {module}::{name}" for module in self._modules))

    def ask(self, name: str) -> None:
        """It is called from the method that the reader has called."""
        if name in self._patches and acting_for(_get_frame(2)) == LIBRARY:
            self._patches.note_read(name, _get_frame(2))
        if name in self._handed:
            return
        if name in ("_wrapped", "__dict__"):
            file = _get_frame(2).f_code.co_filename
            if not (file.startswith(self._django) or is_standard(file)):  # As `mock.patch` is.
                self.hand(EVERY)
        elif name.isupper() and acting_for(_get_frame(2)) == PROJECT:
            self._recorder.add(f"setting {name}")
        elif name.isupper():
            self.hand(name)


def observe(module: Any, recorder: Any) -> None:
    readers, lazy, loaded = _Readers(module, recorder), module.LazySettings, module.Settings
    get, names, load, is_set = lazy.__getattribute__, loaded.__dir__, loaded.__init__, loaded.is_overridden

    def __getattribute__(settings: Any, name: str) -> Any:
        readers.ask(name)
        return get(settings, name)

    def __dir__(settings: Any) -> Any:
        readers.hand(EVERY)
        return names(settings)

    def __init__(settings: Any, settings_module: str) -> None:
        readers.load(settings_module)
        load(settings, settings_module)

    def is_overridden(settings: Any, setting: str) -> bool:
        readers.hand(setting)
        return is_set(settings, setting)

    lazy.__getattribute__ = __getattribute__
    loaded.__dir__, loaded.__init__, loaded.is_overridden = __dir__, __init__, is_overridden
