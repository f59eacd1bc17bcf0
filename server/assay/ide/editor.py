"""The simulated editor: what a user can do in it, and how it answers the server."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from pygls.uris import to_fs_path

from assay.core.encoding import decode, encode
from assay.ide.buffer import Buffer
from assay.ide.connection import Json, ServerConnection
from assay.ide.profile import Profile

T = TypeVar("T")

_ONLY_RECORDED = (
    "$/progress",
    "assay/changed",
    "assay/checked",
    "assay/event",
    "assay/marks",
    "assay/report",
    "assay/status",
    "client/registerCapability",
    "window/logMessage",
    "window/showMessage",
    "window/workDoneProgress/create",
    "workspace/codeLens/refresh",
)
_EXPLICIT_SAVE, _AUTOSAVE = 1, 2


class Ide:
    """An editor with `assay serve` behind it. Enter it with `async with`."""

    def __init__(
        self,
        *folders: Path,
        settings: Mapping[str, object] | None = None,
        environment: Mapping[str, str] | None = None,
        profile: Profile | None = None,
        patience: float = 120,
    ) -> None:
        """`environment` is added to this process's. `patience` is how many seconds `until` waits."""
        self.folders = list(folders)
        self.settings = dict(settings or {})
        self.folder_settings: dict[Path, Mapping[str, object]] = {}
        self.profile = profile or Profile()
        self.buffers: dict[str, Buffer] = {}
        self.capabilities: Json = {}
        self.received: defaultdict[str, list[Json]] = defaultdict(list)
        """The params of every message from the server, by method."""
        self.on_message: Callable[[str, Json], None] = lambda method, params: None
        """Called as each message arrives, before the editor acts on it."""
        self.choose: Callable[[str, list[str]], str | None] = lambda question, choices: None
        """How the user answers a question. None dismisses it."""
        self.model: Callable[[str, str], Awaitable[str]] | None = None
        """The editor's own model, for the `model` extension."""
        self._environment = {**os.environ, **(environment or {})}
        self._patience = patience
        self._signal = asyncio.Event()
        self.connection = ServerConnection(on_exit=self._signal.set)

    async def __aenter__(self) -> Self:
        self._listen()
        folder = self.folders[0] if self.folders else None
        await self.connection.launch(self.profile.command, folder, self._environment)
        client = dict.fromkeys(self.profile.extensions, True)
        params = {
            "processId": os.getpid(),
            "rootUri": self.folders[0].as_uri() if self.folders else None,
            "workspaceFolders": [{"uri": folder.as_uri(), "name": folder.name} for folder in self.folders],
            "capabilities": self.profile.capabilities(),
            "initializationOptions": {"settings": self.settings, "client": client},
        }
        try:
            self.capabilities = (await self.request("initialize", params))["capabilities"]
        except BaseException:
            await self.connection.close()
            raise
        self.connection.notify("initialized", {})
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.connection.close()

    def open(self, path: str | Path, *, uri: str | None = None, text: str | None = None) -> Buffer:
        """Open a file. A relative path starts at the first folder; `uri` is another spelling of it.

        `text` is unsaved text, as an editor restores it after a restart.
        """
        file = self.folders[0] / path if self.folders else Path(path)
        saved = decode(file.read_bytes(), file.name) if text is None or file.exists() else None
        buffer = self._open(uri or file.as_uri(), file, (saved or "") if text is None else text)
        buffer.saved = saved
        return buffer

    def reload(self) -> None:
        """Load each changed file again unless it has unsaved edits, as VS Code does by itself. Others stay open."""
        for buffer in self.buffers.values():
            if buffer.text == buffer.saved and buffer.file and buffer.file.exists():
                text = decode(buffer.file.read_bytes(), buffer.file.name)
                if text != buffer.text:
                    buffer.load(text)

    def open_untitled(self, text: str) -> Buffer:
        return self._open(f"untitled:Untitled-{len(self.buffers) + 1}", None, text)

    def close(self, buffer: Buffer) -> None:
        del self.buffers[buffer.uri]
        self.connection.notify("textDocument/didClose", buffer.identifier)

    async def save(self, buffer: Buffer, *, auto: bool = False) -> None:
        """Save as VS Code does: save actions, then `willSaveWaitUntil`, then the write."""
        if buffer.file is None:
            raise ValueError(f"{buffer.uri} has no file to be saved to.")
        if self.profile.fix_all_on_save and not auto:
            for action in await self.actions(buffer, only=["source.fixAll"]):
                await self.pick(action)
        params = {**buffer.identifier, "reason": _AUTOSAVE if auto else _EXPLICIT_SAVE}
        self.connection.notify("textDocument/willSave", params)
        if self.profile.will_save_wait_until:
            buffer.apply(await self.request("textDocument/willSaveWaitUntil", params) or [])
        before = buffer.file.read_bytes() if buffer.file.exists() else b""
        buffer.file.parent.mkdir(parents=True, exist_ok=True)
        buffer.file.write_bytes(encode(buffer.text, buffer.file.name, like=before))
        buffer.saved = buffer.text
        self.connection.notify("textDocument/didSave", buffer.identifier)

    def marks(self, buffer: Buffer) -> dict[int, str]:
        """The state of each marked line, counted from 1, unless the marks are stale."""
        sent = [params for params in self.received["assay/marks"] if params["uri"] == buffer.uri]
        is_current = sent and sent[-1]["version"] == buffer.version
        return {mark["line"] + 1: mark["state"] for mark in sent[-1]["marks"]} if is_current else {}

    def configure(self, **settings: object) -> None:
        self.settings.update(settings)
        pushed = None if self.profile.configuration else {"assay": self.settings}
        self.connection.notify("workspace/didChangeConfiguration", {"settings": pushed})

    async def run(self, command: str, buffer: Buffer, **fields: object) -> Json:
        """Run `assay.<command>` on the selection. `fields` are such as `prompt` and `apply`."""
        return await self.execute(f"assay.{command}", {"uri": buffer.uri, "range": buffer.range, **fields})

    async def execute(self, command: str, *arguments: object) -> Any:
        return await self.request("workspace/executeCommand", {"command": command, "arguments": arguments})

    async def request(self, method: str, params: Json | None = None) -> Any:
        return await self.connection.request(method, params)

    async def actions(self, buffer: Buffer, only: Sequence[str] | None = None) -> list[Json]:
        """What the light bulb offers for the selection."""
        context = {"diagnostics": buffer.diagnostics_at_selection(), **({"only": only} if only else {})}
        params = {**buffer.identifier, "range": buffer.range, "context": context}
        return await self.request("textDocument/codeAction", params) or []

    async def lenses(self, buffer: Buffer) -> list[Json]:
        return await self.request("textDocument/codeLens", buffer.identifier) or []

    async def pick(self, action: Json) -> Any:
        """Carry out a code action or a lens, and return its command's result."""
        if "edit" not in action and "command" not in action:
            action = await self.request("codeAction/resolve", action)
        if action.get("edit"):
            self.apply(action["edit"])
        command = action.get("command")
        return command and await self.execute(command["command"], *command["arguments"])

    def cancel(self, token: str) -> None:
        """Press the cancel button of a progress bar."""
        self.connection.notify("window/workDoneProgress/cancel", {"token": token})

    def apply(self, edit: Json) -> bool:
        """Apply a whole WorkspaceEdit, or none of it if a version is wrong. Nothing is saved."""
        changes: list[Json] = edit.get("documentChanges") or [
            {"textDocument": {"uri": uri}, "edits": edits} for uri, edits in edit.get("changes", {}).items()
        ]
        for document in (change["textDocument"] for change in changes if "textDocument" in change):
            buffer = self.buffers.get(document["uri"])
            if document.get("version") not in (None, buffer and buffer.version):
                return False
        for change in changes:
            uri = change.get("uri") or change.get("oldUri") or change["textDocument"]["uri"]
            file = Path(to_fs_path(uri) or "")
            if change.get("kind") == "create":
                self._open(uri, file, "")
            elif change.get("kind") == "delete":
                file.unlink()
                if buffer := self.buffers.get(uri):
                    self.close(buffer)
            elif change.get("kind") == "rename":
                moved = Path(to_fs_path(change["newUri"]) or "")
                moved.parent.mkdir(parents=True, exist_ok=True)
                file.rename(moved)
                if buffer := self.buffers.get(uri):
                    self.close(buffer)
                    self._open(change["newUri"], moved, buffer.text)
            else:
                (self.buffers.get(uri) or self.open(file, uri=uri)).apply(change["edits"])
        return True

    async def until(self, found: Callable[[], T | None]) -> T:
        """Wait until `found` gives something true, trying it after each message from the server."""
        try:
            async with asyncio.timeout(self._patience):
                while not (result := found()):
                    if self.connection.process.returncode is not None:
                        raise self.connection.obituary()
                    self._signal.clear()
                    await self._signal.wait()
        except TimeoutError:
            logged = [params["message"] for params in self.received["window/logMessage"]]
            said = "\n".join([*self.messages, *logged, self.connection.stderr]).strip() or "nothing"
            raise TimeoutError(f"Waited {self._patience:g} s in vain. The server said: {said}") from None
        return result

    async def report(self, trace_id: str) -> Json:
        """Wait for the report of a command that did not wait."""
        reports = self.received["assay/report"]
        return await self.until(lambda: next((r for r in reports if r["trace_id"] == trace_id), None))

    async def diagnostic(self, buffer: Buffer, code: str) -> Json:
        """Wait until the buffer's present text has a diagnostic with this code."""

        def found() -> Json | None:
            current = buffer.diagnostics if buffer.diagnosed_version == buffer.version else []
            return next((diagnostic for diagnostic in current if diagnostic.get("code") == code), None)

        return await self.until(found)

    @property
    def messages(self) -> list[str]:
        """What the user has been shown."""
        return [params["message"] for params in self.received["window/showMessage"]]

    def _open(self, uri: str, file: Path | None, text: str) -> Buffer:
        buffer = self.buffers[uri] = Buffer(uri, file, text, self.profile.encoding, self.connection.notify)
        document = {"uri": uri, "languageId": "python", "version": buffer.version, "text": text}
        self.connection.notify("textDocument/didOpen", {"textDocument": document})
        return buffer

    def _listen(self) -> None:
        answers: dict[str, Callable[[Json], object]] = {
            **dict.fromkeys(_ONLY_RECORDED, lambda params: None),
            "textDocument/publishDiagnostics": self._show_diagnostics,
            "window/showDocument": lambda params: {"success": True},
            "window/showMessageRequest": self._ask_user,
            "workspace/applyEdit": self._apply_for_server,
            "workspace/configuration": self._configuration,
        }
        for method, answer in answers.items():
            self.connection.feature(method)(self._recording(method, answer))
        self.connection.feature("assay/askModel")(self._model_handler())

    def _record(self, method: str, params: Json) -> None:
        self.received[method].append(params)
        self.on_message(method, params)
        self._signal.set()

    def _recording(self, method: str, answer: Callable[[Json], object]) -> Callable[[Json], object]:
        def handle(params: Json) -> object:
            self._record(method, params)
            return answer(params)

        return handle

    def _model_handler(self) -> Callable[[Json], Awaitable[Json]]:
        # pygls sets attributes on a handler, so it cannot be a method.
        async def handle(params: Json) -> Json:
            self._record("assay/askModel", params)
            if self.model is None:
                raise LookupError("This editor has no model.")
            return {"text": await self.model(params["instructions"], params["prompt"])}

        return handle

    def _show_diagnostics(self, params: Json) -> None:
        if buffer := self.buffers.get(params["uri"]):
            buffer.diagnostics, buffer.diagnosed_version = params["diagnostics"], params.get("version")

    def _ask_user(self, params: Json) -> Json | None:
        choice = self.choose(params["message"], [action["title"] for action in params["actions"]])
        return None if choice is None else {"title": choice}

    def _apply_for_server(self, params: Json) -> Json:
        return {"applied": self.apply(params["edit"]) or not self.profile.admits_refusal}

    def _configuration(self, params: Json) -> list[Json]:
        scoped = {folder.as_uri(): settings for folder, settings in self.folder_settings.items()}
        return [{**self.settings, **scoped.get(item.get("scopeUri"), {})} for item in params["items"]]
