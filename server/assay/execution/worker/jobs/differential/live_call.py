"""Watching one call that a test makes, without changing what it does. `seen` has the form that `replay.py` gives."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Generator
from contextlib import ExitStack, contextmanager
from typing import Any

from ... import frameworks
from ...failures import Timeout
from .effects import EffectLog
from .lines import LineTracer
from .live_values import LiveSerializer
from .messages import MessageLog
from .module_state import ModuleState
from .replay import describe_raised, sharing
from .serialize import Serializer, TooLarge
from .side_effects import temporary_folder
from .subject import LoadedFunction


def _without_places(seen: dict[str, Any], root: str) -> dict[str, Any]:
    """Each version runs in a folder of its own, and each run's temporary files have other names."""
    text = json.dumps(seen).replace(json.dumps(root)[1:-1], "<workspace>")
    temporary = re.escape(json.dumps(temporary_folder())[1:-1])
    return json.loads(re.sub(rf"{temporary}(?:pytest-of-[\w.-]+[\\/]+)?[\w-]+", "<temporary>", text))


class LiveCall:
    def __init__(
        self,
        subject: LoadedFunction,
        arguments: dict[str, Any],
        shared: Collection[str],
        watch: Collection[str],
    ) -> None:
        self._subject, self._arguments, self._root = subject, arguments, subject.root
        self._seen: dict[str, Any] = {"files": {}}
        self._shared, self._tracer = ModuleState(subject, set(shared)), LineTracer(subject.root, watch)
        self._effects = EffectLog(subject.root)

    @property
    def seen(self) -> dict[str, Any]:
        return _without_places(self._seen, self._root)

    @contextmanager
    def _describing(self) -> Generator[None]:
        """Trouble with a value is not the call's."""
        try:
            yield
        except TooLarge:
            self._seen["skipped"] = "large"
        except Exception:  # noqa: BLE001 - A __repr__ or a query may raise anything.
            self._seen["skipped"] = "unreadable"

    @contextmanager
    def watching(self, results: list[Any]) -> Generator[None]:
        """Around the call, which puts its result in `results`."""
        seen, error, pending = self._seen, None, None
        with self._describing():
            seen["given"] = {n: LiveSerializer(self._root).serialize(v) for n, v in self._arguments.items()}
            pending = self._pending()
        with ExitStack() as stack:
            messages = stack.enter_context(MessageLog.listening(self._root))
            stack.enter_context(self._effects.listening())
            try:
                with self._tracer:
                    yield
            except Timeout:
                seen["skipped"] = "slow"
                raise
            except BaseException as raised:
                error = raised
                raise
            finally:
                if "skipped" not in seen:
                    with self._describing():
                        seen["calls"] = [
                            {"messages": messages.take(), **self._outcome(results, error, pending)}
                        ]
                        seen["shared"] = self._shared.changes(restore=False)
                        seen["ran"] = sorted(self._tracer.ran)
                if self._effects.unfollowed:
                    seen.update(skipped="refused", act=self._effects.unfollowed)

    def _pending(self) -> list[Any]:
        changes = [change for module in frameworks.value_readers() for change in module.unsaved_changes()]
        return LiveSerializer(self._root).serialize(changes)

    def _outcome(self, results: list[Any], error: BaseException | None, pending: object) -> dict[str, Any]:
        did: dict[str, Any] = {}
        values: dict[str, tuple[Any, Serializer]] = {}
        # Reading a lazy result, such as a queryset, asks the database, so it is done while that is still watched.
        if error:
            did["raises"] = describe_raised(error, self._subject)
        else:
            serializer = LiveSerializer(self._root, whole=True)
            did["returns"] = serializer.serialize(results[0])
            values["the result"] = results[0], serializer
        did.update(self._effects.take())
        arguments = {name: (value, LiveSerializer(self._root)) for name, value in self._arguments.items()}
        after = {name: its.serialize(value) for name, (value, its) in arguments.items()}
        did["leaves"] = {name: now for name, now in after.items() if now != self._seen["given"][name]}
        did["sharing"] = list(sharing({**arguments, **values}))
        if (unsaved := self._pending()) != pending:
            did["rows"]["the session"] = {"leaves unsaved": unsaved}
        return did
