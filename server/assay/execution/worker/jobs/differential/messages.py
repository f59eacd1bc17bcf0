"""The warnings that the project's code issues, and the records that it logs, however those are filtered or handled.

A warning from a library is left out, since giving up a deprecated call is a sound refinement. So is debug logging.
"""

from __future__ import annotations

import logging
import sys
import warnings
from collections import deque
from collections.abc import Generator
from contextlib import contextmanager, suppress
from typing import Any

from .serialize import steady
from .subject import holds

_MOST = 50
_get_frame = sys._getframe  # pyright: ignore[reportPrivateUsage]


class MessageLog:
    def __init__(self, root: str) -> None:
        """For a throwaway process: from now on, no warning is shown and no handler gets a record."""
        self._root = root
        self._messages: dict[str, list[str]] = {"warns": [], "logs": []}
        self._held: deque[Any] = deque(maxlen=_MOST)
        """The latest warnings, and records with their loggers, that were kept from their handlers."""
        warnings.resetwarnings()
        warnings.simplefilter("always")
        module: Any = warnings
        module._showwarnmsg = self._hear_warning(module._showwarnmsg)
        logging.disable(logging.NOTSET)
        logger: Any = logging.Logger
        logger.isEnabledFor = lambda _logger, level: level >= logging.INFO  # pyright: ignore[reportUnknownLambdaType]
        logger.handle = lambda logger, record: self._hear_record(logger, record)  # pyright: ignore[reportUnknownLambdaType, reportUnknownArgumentType]

    @classmethod
    @contextmanager
    def listening(cls, root: str) -> Generator[MessageLog]:
        """For one call in a test, which may be waiting for the messages. It gets them when the call ends."""
        module: Any = warnings
        hooks = module._showwarnmsg, logging.Logger.isEnabledFor, logging.Logger.handle
        disabled = logging.root.manager.disable
        with warnings.catch_warnings():
            log = cls(root)
            try:
                yield log
            finally:
                module._showwarnmsg, logging.Logger.isEnabledFor, logging.Logger.handle = hooks
                logging.disable(disabled)
                for logger, message in log._held:
                    if logger is None:
                        module._showwarnmsg(message)
                    elif logger.isEnabledFor(message.levelno):
                        logger.handle(message)

    def _add(self, verb: str, kind: str, text: object) -> None:
        if len(self._messages[verb]) < _MOST:
            self._messages[verb].append(f"{kind}: {steady(str(text))}")

    def _hear_warning(self, show: Any) -> Any:
        # The test runner may be recording warnings. If the project's own code begins to, it must get them.
        shown_by = vars(warnings)["_showwarnmsg_impl"]

        def hear(warning: Any) -> None:
            issuer = _get_frame(1).f_code
            if vars(warnings)["_showwarnmsg_impl"] is not shown_by:
                show(warning)
                return
            self._held.append((None, warning))
            if holds(self._root, issuer.co_filename) and any("warn" in name for name in issuer.co_names):
                self._add("warns", warning.category.__name__, warning.message)

        return hear

    def _hear_record(self, logger: logging.Logger, record: logging.LogRecord) -> None:
        self._held.append((logger, record))
        if record.levelno >= logging.WARNING or holds(self._root, record.pathname):
            with suppress(Exception):
                self._add("logs", record.levelname, record.getMessage())

    def take(self) -> dict[str, list[str]]:
        taken, self._messages = self._messages, {"warns": [], "logs": []}
        return taken
