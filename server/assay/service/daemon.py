"""One workspace's daemon: `python -m` this module with its root and stem. It keeps workers, checkers and results warm.

Its stderr is its log.
"""

import asyncio
import gc
import hmac
import json
import os
import secrets
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from traceback import format_exception
from typing import Any

from filelock import FileLock, Timeout

from assay.core.errors import CheckError, InputError
from assay.core.events import Event, Stage, TestsProgressed
from assay.service.client import MODEL_KEYS, tell_daemons
from assay.service.facade import Service
from assay.service.messages import CheckCall, Where
from assay.service.transport import INSTALLATION, all_stems, encode
from assay.workspace.allowances import allowance_for
from assay.workspace.files import Files
from assay.workspace.project import Project
from assay.workspace.secrets import redactor_for

IDLE_SECONDS = 20 * 60
MOST_ALIVE = 3
_AUDIT_AFTER = 15
"""Seconds without a request."""
_PATROL_SECONDS = 2
_LONGEST_REQUEST = 1 << 30

Message = dict[str, Any]


def _version() -> list[int]:
    """Changes when Assay is installed again, or its source is edited."""
    files = (os.path.join(folder, name) for folder, _, names in os.walk(INSTALLATION[1]) for name in names)
    return [os.stat(file).st_mtime_ns for file in files if file.endswith(".py")]


class Daemon:
    def __init__(self, root: str, stem: str) -> None:
        self._root, self._stem, self._token = root, stem, secrets.token_hex(16)
        self._version = _version()
        self._service = Service()
        self._idle_work: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        """Requests take turns, since each brings its own environment and they would share the workers anyway."""
        self._stopping, self._stopped = asyncio.Event(), asyncio.Event()
        self._connections: set[asyncio.Task[Any]] = set()
        self._used, self._requests = time.monotonic(), 0

    async def serve(self, release: Callable[[], None]) -> None:
        if sys.platform == "win32":
            server = await asyncio.start_server(self._connected, "127.0.0.1", limit=_LONGEST_REQUEST)
            port = server.sockets[0].getsockname()[1]
        else:
            server, port = (
                await asyncio.start_unix_server(
                    self._connected, f"{self._stem}.sock", limit=_LONGEST_REQUEST
                ),
                0,
            )
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._stopping.set)
        Path(f"{self._stem}.new").write_bytes(encode({"token": self._token, "port": port}))
        os.replace(f"{self._stem}.new", f"{self._stem}.json")
        evicting = asyncio.ensure_future(asyncio.to_thread(self._make_room))
        while not self._stopping.is_set() and self._is_needed():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), _PATROL_SECONDS)
        self._stopping.set()
        server.close()
        for suffix in (".json", ".sock"):
            Path(self._stem + suffix).unlink(missing_ok=True)
        release()
        async with self._turn:
            await self._make_way()
            await self._service.aclose()
        self._stopped.set()
        await asyncio.wait([evicting, *self._connections], timeout=5)

    def _is_needed(self) -> bool:
        there = all(map(os.path.exists, (f"{self._root}/.git", f"{self._stem}.json")))
        is_auditing = self._idle_work is not None and not self._idle_work.done()
        return there and (self._turn.locked() or is_auditing or time.monotonic() - self._used < IDLE_SECONDS)

    def _make_room(self) -> None:
        others = [stem for stem in all_stems(self._stem) if stem != self._stem]
        alive = [stem for stem in others if tell_daemons("status", [stem])]
        tell_daemons("retire", alive[MOST_ALIVE - 1 :])

    async def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(message: Message) -> None:
            writer.write(encode(message))

        task = asyncio.current_task()
        assert task
        self._connections.add(task)
        with suppress(OSError, ValueError, KeyError):
            request = json.loads(await reader.readline())
            if hmac.compare_digest(str(request["token"]), self._token):
                send(await self._answer(request, reader, send))
                await writer.drain()
        writer.close()
        self._connections.discard(task)

    async def _answer(
        self, request: Message, reader: asyncio.StreamReader, send: Callable[[Message], None]
    ) -> Message:
        action = request.get("action")
        if action in ("stop", "retire"):
            self._stopping.set()
        if action == "stop":
            await self._stopped.wait()
        if action:
            idle = round(time.monotonic() - self._used)
            status = {"root": self._root, "pid": os.getpid(), "requests": self._requests}
            return status | {"idle_seconds": idle, "log": f"{self._stem}.log"}
        if request["root"] != self._root:
            return {"declined": True}
        if request["installation"] != INSTALLATION or _version() != self._version:
            self._stopping.set()
            await self._stopped.wait()
            return {"outdated": True}
        working, gone = (
            asyncio.ensure_future(self._check(request, send)),
            asyncio.ensure_future(reader.read(1)),
        )
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        working.cancel()
        gone.cancel()
        reply = (await asyncio.gather(working, return_exceptions=True))[0]
        return {"declined": True} if isinstance(reply, BaseException) else reply

    async def _check(self, request: Message, send: Callable[[Message], None]) -> Message:
        def listener(event: Event) -> None:
            if isinstance(event, Stage):
                counts = (
                    {"done": event.done, "total": event.total} if isinstance(event, TestsProgressed) else {}
                )
                send({"stage": event.name, "detail": event.detail, **counts})

        async with self._turn:
            if self._stopping.is_set():
                return {"declined": True}
            await self._make_way()
            os.utime(f"{self._stem}.json")
            os.environ.clear()
            os.environ.update(request["env"])
            try:
                os.chdir(request["cwd"])
                return await self._report(
                    CheckCall.model_validate_json(json.dumps(request["call"])), listener
                )
            except InputError as error:
                return {"error": str(error)}
            except Exception as error:  # noqa: BLE001 - The client shows it, and does the work itself.
                return self._crashed(error)
            finally:
                os.chdir(os.path.dirname(self._stem))
                self._used, self._requests = time.monotonic(), self._requests + 1

    def _crashed(self, error: Exception) -> Message:
        """What is warm may be what caused it, so the daemon ends."""
        self._stopping.set()
        redact = redactor_for(Files(Project(Path(self._root), Path(self._root)))).redact
        print(time.strftime("%Y-%m-%d %H:%M:%S"), redact("".join(format_exception(error))), file=sys.stderr)
        return {"crashed": redact(f"{type(error).__name__}: {error}").splitlines()[0][:200]}

    async def _make_way(self) -> None:
        if self._idle_work:
            self._idle_work.cancel()
            await asyncio.wait([self._idle_work])

    async def _while_idle(self, where: Where, resume: bool) -> None:
        """A check that was cut short goes on at once. The audit waits until requests have stopped coming."""
        await asyncio.sleep(0 if resume else _AUDIT_AFTER)
        with suppress(InputError, CheckError):  # The next check will meet it too, and has someone to tell.
            await self._service.audit(where, resume)

    async def _report(self, call: CheckCall, listener: Callable[[Event], None]) -> Message:
        service = self._service
        if not service.describe(call.where).settings.daemon:
            self._stopping.set()
            return {"declined": True}
        if not allowance_for(Path(self._root)).variables.isdisjoint(MODEL_KEYS):
            return {"declined": True}
        is_cut_short = True
        try:
            report = await service.check(call.where, call.request, listener, call.trace_id)
            is_cut_short = report.unfinished > 0
        finally:
            self._idle_work = asyncio.ensure_future(self._while_idle(call.where, resume=is_cut_short))
        return {"report": report.model_dump(mode="json")}


def main(root: str, stem: str) -> None:
    gc.set_threshold(20_000, 10, 20)
    gc.freeze()
    lock = FileLock(f"{stem}.lock")
    with suppress(Timeout):
        lock.acquire(timeout=0)
        asyncio.run(Daemon(root, stem).serve(lock.release))


if __name__ == "__main__":
    main(*sys.argv[1:])
