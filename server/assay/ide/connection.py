"""A server process, and plain JSON to and from it.

The client shares no protocol types with the server, so what it sees is what is on the wire.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from cattrs import Converter
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    default_converter,
)

Json = dict[str, Any]

_GRACE_SECONDS = 15


class ServerError(Exception):
    """The server answered a request with an error, or has died."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


def _plain_converter() -> Converter:
    def with_params(message: Json, kind: type[Any]) -> Any:
        # pygls handles this one itself, and reads its id as an attribute.
        if message["method"] == "$/cancelRequest":
            message["params"] = SimpleNamespace(**message["params"])
        return kind(**{"params": None, **message})

    def as_it_is(message: Json, kind: type[Any]) -> Any:
        return kind(**message)

    converter = default_converter()
    converter.register_structure_hook(JsonRPCNotification, with_params)
    converter.register_structure_hook(JsonRPCRequestMessage, with_params)
    converter.register_structure_hook(JsonRPCResponseMessage, as_it_is)
    return converter


class ServerConnection(JsonRPCClient):
    def __init__(self, on_exit: Callable[[], None]) -> None:
        super().__init__(converter_factory=_plain_converter)
        self.stderr = ""
        self._on_exit = on_exit
        self._awaited: set[asyncio.Future[Any]] = set()

    @property
    def process(self) -> asyncio.subprocess.Process:
        assert self._server, "The server has not been launched."
        return self._server

    async def launch(
        self, command: Sequence[str], folder: Path | None, environment: Mapping[str, str]
    ) -> None:
        await self.start_io(*command, cwd=folder, env=environment)  # pyright: ignore[reportUnknownMemberType]
        self._async_tasks.append(asyncio.create_task(self._keep_stderr()))

    async def _keep_stderr(self) -> None:
        while self.process.stderr and (data := await self.process.stderr.read(65536)):
            self.stderr += data.decode(errors="replace")

    async def _server_exit(self) -> None:
        """In place of pygls's, which fails if one of the server's own requests is still being answered."""
        await self.process.wait()
        for answer in self._awaited:
            if not answer.done():
                answer.set_exception(self.obituary())
        self._on_exit()

    def obituary(self) -> ServerError:
        return ServerError(f"The server exited with status {self.process.returncode}.\n{self.stderr}".strip())

    def notify(self, method: str, params: Json | None = None) -> None:
        self.protocol.notify(method, params)

    async def request(self, method: str, params: Json | None = None) -> Any:
        """Cancelling the caller sends `$/cancelRequest`."""
        if self.process.returncode is not None:
            raise self.obituary()
        identity = uuid4().hex
        answer = asyncio.wrap_future(self.protocol.send_request(method, params, msg_id=identity))
        self._awaited.add(answer)
        answer.add_done_callback(self._awaited.discard)
        try:
            return await answer
        except JsonRpcException as error:
            raise ServerError(error.message, error.code) from None
        except asyncio.CancelledError:
            self.notify("$/cancelRequest", {"id": identity})
            raise

    async def close(self) -> None:
        """Ask the server to exit, and kill it if it will not."""
        try:
            with suppress(ServerError, TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await self.request("shutdown")
                    self.notify("exit")
                    await self.process.wait()
        finally:
            if self.process.returncode is None:
                self.process.kill()
            await self.stop()
