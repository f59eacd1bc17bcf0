"""One worker process, seen from the runner's side."""

import asyncio
import json
import os
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from assay.core.errors import CheckError
from assay.execution import process_tree
from assay.execution.job_object import START_FLAGS, JobObject
from assay.execution.port_bridge import Bridge
from assay.execution.ports import listening_ports
from assay.execution.sandbox import Sandbox

_FILE_SIZE = 1 << 30
_LONGEST_EVENT = 1 << 28
_STARTUP_SECONDS = 60
_PATROL_SECONDS = 0.4
_COUNTER = ThreadPoolExecutor(1, "patrol")


class Connection:
    def __init__(self, process: asyncio.subprocess.Process, forks: bool, lifeline: socket.socket) -> None:
        """When `lifeline` closes, as it does however Assay ends, the worker ends all that it started."""
        self._process, self._lifeline = process, lifeline
        self.forks = forks
        self.environment: dict[str, str] = {}
        self._ready = False
        self._bridge = Bridge()
        self._patrol_due = 0.0
        self._counting: Future[str | None] | None = None
        self._job: JobObject | None = None

    @classmethod
    async def start(cls, sandbox: Sandbox, fork: bool, shell: bool = False) -> "Connection":
        pipe, posix = asyncio.subprocess.PIPE, os.name == "posix"
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                process = await asyncio.create_subprocess_exec(
                    *sandbox.command(),
                    stdin=pipe,
                    stdout=pipe,
                    stderr=pipe,
                    env=(environment := sandbox.environment()),
                    cwd=sandbox.scratch / "lib",
                    limit=_LONGEST_EVENT,
                    start_new_session=posix,
                    pass_fds=[theirs.fileno()] if posix else [],
                    creationflags=START_FLAGS,
                )
                job = None if posix else JobObject(process.pid, process_tree.MEMORY, process_tree.PROCESSES)
            except OSError as error:
                ours.close()
                raise CheckError(f"The test worker did not start: {error}. Run `assay doctor`.") from None
            connection = cls(process, fork, ours)
            connection._job, connection.environment = job, environment
            bridged = sandbox.isolated and sandbox.allowed.ports and sandbox.allowed.ports & listening_ports()
            setup = {"fork": fork, "lifeline": theirs.fileno(), "ports": sorted(bridged or ())}
            connection.send({**setup, "shell": shell, "memory": process_tree.MEMORY, "file_size": _FILE_SIZE})
        return connection

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def ready(self) -> None:
        if self._ready:
            return
        event = await self.receive(_STARTUP_SECONDS)
        if event["event"] != "ready":
            await self.close()
            assert self._process.stderr
            said = (await self._process.stderr.read()).decode(errors="replace").strip().splitlines()
            reason = event.get("message") or (said[-1] if said else "it gave no answer")
            raise CheckError(f"The test worker did not start: {reason}. Run `assay doctor`.")
        for port in event["ports"]:
            _, descriptors, _, _ = socket.recv_fds(self._lifeline, 1, 1)
            await self._bridge.serve(socket.socket(fileno=descriptors[0]), port)
        self._ready = True

    def send(self, message: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._patrol_due, self._counting = time.monotonic() + _PATROL_SECONDS, None

    async def _next_event(self) -> dict[str, Any]:
        assert self._process.stdout
        while True:
            with suppress(ValueError):  # Too long, or cut off by a kill.
                line = await self._process.stdout.readline()
                if not line:
                    return {"event": "gone"}
                if line.startswith(b'{"event"'):
                    return json.loads(line)

    def _patrol(self) -> str | None:
        """The limit that the last count found broken. A count reads every process, so a thread does it."""
        self._patrol_due = time.monotonic() + _PATROL_SECONDS
        if not self.alive or (self._counting and not self._counting.done()):
            return None
        excess = self._counting and self._counting.result()
        self._counting = _COUNTER.submit(process_tree.excess, self._process.pid)
        return excess

    async def receive(self, seconds: float) -> dict[str, Any]:
        """The worker's next event; `silent` if none came in time, and `gone` if it has exited or was ended."""
        deadline = time.monotonic() + seconds
        while True:
            if time.monotonic() >= self._patrol_due and (excess := self._patrol()):
                self.kill()
                return {"event": "gone", "message": excess}
            with suppress(TimeoutError):
                async with asyncio.timeout(min(deadline, self._patrol_due) - time.monotonic()):
                    return await self._next_event()
            if time.monotonic() >= deadline:
                return {"event": "silent"}

    def kill(self) -> None:
        if self._job:
            self._job.close()
        elif self.alive:
            process_tree.end_tree(self._process.pid)
        assert self._process.stdin
        self._process.stdin.close()
        self._lifeline.close()
        self._bridge.close()

    async def close(self) -> None:
        self.kill()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 5)
