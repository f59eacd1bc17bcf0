"""A small JSON-RPC client over a child's stdio, enough for pyright."""

import asyncio
import itertools
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any


class RpcError(Exception):
    """The peer answered with an error, or is gone."""


class RpcClient:
    def __init__(self, process: asyncio.subprocess.Process, answer: Callable[[str, Any], object]) -> None:
        """`answer` is given each request and notification from the peer."""
        self._process, self._answer = process, answer
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._reading = asyncio.create_task(self._read())

    @property
    def alive(self) -> bool:
        return not self._reading.done()

    def _send(self, message: dict[str, object]) -> None:
        assert self._process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def notify(self, method: str, params: object) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: object) -> Any:
        if not self.alive:
            raise RpcError("it has exited")
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._send({"id": number, "method": method, "params": params})
        try:
            return await self._waiting[number]
        except asyncio.CancelledError:
            self.notify("$/cancelRequest", {"id": number})
            raise
        finally:
            del self._waiting[number]

    async def _read(self) -> None:
        assert self._process.stdout
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    header = await self._process.stdout.readuntil(b"\r\n\r\n")
                    length = int(header.lower().partition(b"content-length:")[2].split()[0])
                    self._dispatch(json.loads(await self._process.stdout.readexactly(length)))
        finally:
            for future in self._waiting.values():
                if not future.done():
                    future.set_exception(RpcError("it has exited"))

    def _dispatch(self, message: dict[str, Any]) -> None:
        if "method" in message:
            result = self._answer(message["method"], message.get("params"))
            if "id" in message:
                self._send({"id": message["id"], "result": result})
        elif (future := self._waiting.get(message["id"])) and not future.done():
            if "error" in message:
                future.set_exception(RpcError(message["error"]["message"]))
            else:
                future.set_result(message["result"])

    async def close(self) -> None:
        assert self._process.stdin
        with suppress(ProcessLookupError):
            self._process.kill()
        self._process.stdin.close()
        await asyncio.gather(self._process.wait(), self._reading, return_exceptions=True)
