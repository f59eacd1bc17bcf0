"""Joins pygls to the handlers, from `initialize` to `exit`."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from cattrs import Converter
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest
from pygls.lsp.server import LanguageServer
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    default_converter,
)

from assay.core.errors import InputError
from assay.lsp.client.capabilities import ClientFeatures, server_capabilities

if TYPE_CHECKING:
    from assay.lsp.state import ServerState


def _converter() -> Converter:
    """Leaves the params of our own methods as JSON. pygls would make named tuples of them."""

    def with_params(message: dict[str, Any], kind: type[Any]) -> Any:
        return kind(**{"params": None, **message})

    def as_it_is(message: dict[str, Any], kind: type[Any]) -> Any:
        return kind(**message)

    converter = default_converter()
    converter.register_structure_hook(JsonRPCNotification, with_params)
    converter.register_structure_hook(JsonRPCRequestMessage, with_params)
    converter.register_structure_hook(JsonRPCResponseMessage, as_it_is)
    return converter


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("assay", version("assay-ls"), converter_factory=_converter)  # pyright: ignore[reportUnknownMemberType]
        self.started = asyncio.Event()
        self.exited = asyncio.Event()
        self.closing: asyncio.Task[None] | None = None
        self._state: ServerState | None = None

        # pygls's own handlers split lines wrongly and cannot cancel a command, so none is kept.
        self.protocol.fm.builtin_features.clear()  # pyright: ignore[reportUnknownMemberType]
        self._add_lifecycle()

    async def close(self) -> None:
        if self.closing is None:
            self.closing = asyncio.create_task(self._state.close() if self._state else asyncio.sleep(0))
        await asyncio.shield(self.closing)

    def _add_lifecycle(self) -> None:
        def initialize(params: types.InitializeParams) -> types.InitializeResult:
            if self.started.is_set():
                raise JsonRpcInvalidRequest("The server is already initialized.")
            self.process_id = params.process_id
            self.started.set()
            # This runs after the answer has gone out, and before the next message is read.
            asyncio.get_running_loop().call_soon(self._add_handlers, params)
            capabilities = server_capabilities(ClientFeatures.of(params))
            return types.InitializeResult(capabilities, types.ServerInfo(self.name, self.version))

        async def shutdown(_: None) -> None:
            await self.close()

        def leave(_: None) -> None:
            self.exited.set()

        self.feature(types.INITIALIZE)(initialize)
        self.feature(types.SHUTDOWN)(shutdown)
        self.feature(types.EXIT)(leave)

    def _add_handlers(self, params: types.InitializeParams) -> None:
        """Importing them takes a third of the start-up, which `initialize` need not wait for."""
        try:
            from assay.lsp.handlers import NOTIFICATIONS, REQUESTS
            from assay.lsp.state import ServerState

            self._state = ServerState(self, params)
        except Exception:
            # An editor reports a server that exits, but not one that lives on and answers nothing.
            self.exited.set()
            raise
        for method, handler in REQUESTS.items():
            self._add_request(self._state, method, handler)
        for method, handler in NOTIFICATIONS.items():
            self._add_notification(self._state, method, handler)

    # pygls would pass the server itself to a first parameter that is annotated as `object`.

    def _add_request(
        self, state: ServerState, method: str, handler: Callable[[ServerState, Any], object]
    ) -> None:
        async def handle(params: Any) -> object:
            if self.closing:
                raise JsonRpcInvalidRequest("The server has shut down.")
            state.tasks.adopt_current()
            try:
                result = handler(state, params)
                return await result if inspect.isawaitable(result) else result
            except InputError as error:
                raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None

        self.feature(method)(handle)

    def _add_notification(
        self, state: ServerState, method: str, handler: Callable[[ServerState, Any], None]
    ) -> None:
        def handle(params: Any) -> None:
            if not self.closing:
                handler(state, params)

        self.feature(method)(handle)
