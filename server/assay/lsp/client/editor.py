"""Talking to the editor, and through it to the user."""

import asyncio
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from assay.core.errors import ModelError
from assay.lsp.client.capabilities import as_object


class Editor:
    def __init__(self, server: LanguageServer) -> None:
        self._protocol = server.protocol
        self._warned: set[str] = set()

    def notify(self, method: str, params: object) -> None:
        self._protocol.notify(method, params)

    def post(self, method: str, params: object = None) -> None:
        """Send a request whose answer does not matter."""
        self._protocol.send_request(method, params)

    async def request(self, method: str, params: object) -> Any:
        """Raises JsonRpcException. Cancelling the caller cancels the request in the editor too."""
        identity = uuid4().hex
        try:
            return await asyncio.wrap_future(self._protocol.send_request(method, params, msg_id=identity))
        except asyncio.CancelledError:
            self.notify(types.CANCEL_REQUEST, types.CancelParams(identity))
            raise

    def show(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.notify(types.WINDOW_SHOW_MESSAGE, types.ShowMessageParams(kind, f"Assay: {message}"))

    def warn_once(self, message: str) -> None:
        """For trouble in work that the user did not ask for, which would recur at every keystroke."""
        if message not in self._warned:
            self._warned.add(message)
            self.show(message, types.MessageType.Warning)

    def log(self, message: str) -> None:
        self.notify(types.WINDOW_LOG_MESSAGE, types.LogMessageParams(types.MessageType.Log, message))

    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        """None if the user dismisses the question, or the editor cannot ask it."""
        actions = [types.MessageActionItem(choice) for choice in choices]
        params = types.ShowMessageRequestParams(types.MessageType.Info, f"Assay: {question}", actions)
        try:
            answer = await self.request(types.WINDOW_SHOW_MESSAGE_REQUEST, params)
        except JsonRpcException:
            return None
        return answer.title if answer and answer.title in choices else None

    async def ask_model(self, instructions: str, prompt: str) -> str:
        try:
            answer = await self.request("assay/askModel", {"instructions": instructions, "prompt": prompt})
        except JsonRpcException as error:
            raise ModelError(f"The editor's model gave no reply: {error.message}") from None
        text = as_object(answer).get("text")
        if not isinstance(text, str):
            raise ModelError("The editor answered assay/askModel without text. Update its Assay extension.")
        return text
