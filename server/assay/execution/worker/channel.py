"""JSON lines to and from the runner, on descriptors that the tests do not know."""

from __future__ import annotations

import json
import os
from typing import Any

# Bound now, because tests may patch these modules.
_read, _write, _dumps, _loads = os.read, os.write, json.dumps, json.loads


class Channel:
    def __init__(self) -> None:
        self._in, self._out = os.dup(0), os.dup(1)
        null = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(null, descriptor)
        os.close(null)

    def close(self) -> None:
        os.close(self._in)
        os.close(self._out)

    def send(self, event: str, **fields: Any) -> None:
        # The first newline ends any line that a killed child left unfinished.
        data = f"\n{_dumps({'event': event, **fields})}\n".encode()
        while data:
            data = data[_write(self._out, data) :]

    def receive(self) -> Any:
        """None once the runner is finished, or gone. It sends one line at a time, so nothing is read ahead."""
        chunks: list[bytes] = []
        while not chunks or not chunks[-1].endswith(b"\n"):
            chunks.append(_read(self._in, 1 << 20))
            if not chunks[-1]:
                return None
        return _loads(b"".join(chunks))
