"""A warm pyright language server: on the saved files with edits as open documents, or on a tree."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal, TypeVar

from assay.checkers.json_rpc import RpcClient, RpcError
from assay.checkers.tree import SECONDS, Tree
from assay.core.diagnostic import Diagnostic
from assay.core.errors import CheckError
from assay.core.snapshot import Snapshot
from assay.core.text import LineIndex
from assay.workspace.import_index import module_name, source_of
from assay.workspace.uris import uri_to_path

_ERROR, _WARNING = 1, 2
_CREATED, _CHANGED, _DELETED = 1, 2, 3
_CONFIGURATION = ("pyrightconfig.json", "pyproject.toml", "py.typed")
_UNRESOLVED = re.compile(r'(\w+)" (?:could not be resolved$|is unknown import symbol)')
T = TypeVar("T")


class PyrightServer:
    def __init__(
        self, name: str, command: Sequence[str], root: Path, folder: str, python: str, tree: Tree | None
    ) -> None:
        """Only on a tree does it see a file that is deleted, or a file or configuration that is not saved."""
        self._name, self._command, self._folder, self._python, self._tree = (
            name,
            command,
            folder,
            python,
            tree,
        )
        self._root = tree.sandbox.root if tree else root
        self._client: RpcClient | None = None
        self._lock = asyncio.Lock()
        self._open: dict[str, str] = {}
        self._files: Mapping[str, object] = {}
        self._mounted: object = None
        self._version = 0
        self._registered = asyncio.Event()

    async def diagnose(self, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        """Restarts pyright once if it has died. Raises CheckError rather than report nothing."""
        return await self._ask(snapshot, paths, lambda client: self._check(client, snapshot, paths))

    async def find(
        self, snapshot: Snapshot, path: str, offset: int, kind: Literal["definition", "references"]
    ) -> list[tuple[str, int]]:
        line, character = LineIndex(snapshot.text(path)).position(offset, "utf-16")
        params = {
            "textDocument": {"uri": self._uri(path)},
            "position": {"line": line, "character": character},
            "context": {"includeDeclaration": True},
        }
        found: list[Any] = (
            await self._ask(snapshot, [path], lambda c: c.request(f"textDocument/{kind}", params)) or []
        )
        root = self._root
        places = {(Path(uri_to_path(str(one["uri"]))), one["range"]["start"]["line"]) for one in found}
        return sorted((f.relative_to(root).as_posix(), n + 1) for f, n in places if f.is_relative_to(root))

    async def _ask(
        self, snapshot: Snapshot, paths: Sequence[str], work: Callable[[RpcClient], Awaitable[T]]
    ) -> T:
        async with self._lock, self._tree.showing(snapshot) if self._tree else nullcontext():
            reason = ""
            for _ in range(2):
                try:
                    async with asyncio.timeout(SECONDS):
                        return await work(await self._in_step(snapshot, paths))
                except (RpcError, OSError) as error:
                    reason = str(error) or f"no answer in {SECONDS} s"
                    await self.aclose()
                    if isinstance(error, TimeoutError):
                        break
            raise CheckError(f"{self._name} could not check {paths[0]}: {reason}. Run `assay doctor`.")

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    def _uri(self, path: str) -> str:
        return (self._root / path).as_uri()

    def _answer(self, method: str, params: Any) -> object:
        if method == "client/registerCapability":
            if any(entry["method"] == "textDocument/diagnostic" for entry in params["registrations"]):
                self._registered.set()
        elif method == "workspace/configuration":
            analysis = {"diagnosticMode": "openFilesOnly", "autoSearchPaths": True, "logLevel": "Error"}
            sections = {
                "python": {"pythonPath": self._python, "analysis": analysis},
                "python.analysis": analysis,
                "basedpyright": {"analysis": analysis},
                "basedpyright.analysis": analysis,
            }
            return [sections.get(item.get("section"), {}) for item in params["items"]]
        return None

    async def _start(self) -> RpcClient:
        folder, sandbox = self._uri(self._folder), self._tree and self._tree.sandbox
        pipe, null = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        process = await asyncio.create_subprocess_exec(
            *(sandbox.command(self._command) if sandbox else self._command),
            env=sandbox and sandbox.environment(),
            stdin=pipe,
            stdout=pipe,
            stderr=null,
        )
        client = RpcClient(process, self._answer)
        self._open, self._registered = {}, asyncio.Event()
        capabilities = {
            "textDocument": {"diagnostic": {"dynamicRegistration": True}},
            "workspace": {"configuration": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
        }
        where = {"rootUri": folder, "workspaceFolders": [{"uri": folder, "name": "project"}]}
        try:
            # It ends when it cannot see its parent, as in a sandbox, and also when its input does.
            parent = None if sandbox else os.getpid()
            await client.request("initialize", {"processId": parent, "capabilities": capabilities, **where})
            client.notify("initialized", {})
            await self._registered.wait()
        except BaseException:
            await client.close()
            raise
        return client

    async def _in_step(self, snapshot: Snapshot, paths: Sequence[str]) -> RpcClient:
        files = snapshot.digests if self._tree else await asyncio.to_thread(snapshot.disk.stamps)
        changes, mounted = _changes(self._files, files), self._tree and self._tree.sandbox.mirror.borrowed
        # Pyright takes up new files and settings only after a delay of its own, which could hide an error.
        if mounted != self._mounted or any(
            kind != _CHANGED or path.endswith(_CONFIGURATION) for path, kind in changes.items()
        ):
            await self.aclose()
        if self._client is None:
            self._client = await self._start()
        elif changes:
            events = [{"uri": self._uri(path), "type": kind} for path, kind in changes.items()]
            self._client.notify("workspace/didChangeWatchedFiles", {"changes": events})
        self._files, self._mounted = files, mounted
        # An open document is taken up at once. Off a tree, an empty one stands for a deleted file.
        edited = [*changes, *snapshot.edits] if self._tree and self._open else snapshot.edits
        shown = [p for p in edited if p.endswith((".py", ".pyi")) and (snapshot.has(p) or not self._tree)]
        self._show(
            self._client,
            {path: source_of(snapshot, path) for path in shown}
            | {path: snapshot.text(path) for path in paths},
        )
        return self._client

    async def _check(self, client: RpcClient, snapshot: Snapshot, paths: Sequence[str]) -> list[Diagnostic]:
        # Off a tree, it would miss a module that is not saved yet.
        unsaved = {
            module_name(p)
            for p in snapshot.edits
            if p.endswith(".py") and p not in self._files and snapshot.has(p)
        }
        found: list[Diagnostic] = []
        for path in paths:
            answer = await client.request(
                "textDocument/diagnostic", {"textDocument": {"uri": self._uri(path)}}
            )
            items = [item for item in answer["items"] if item.get("severity", _ERROR) <= _WARNING]
            items = [item for item in items if unsaved.isdisjoint(_UNRESOLVED.findall(item["message"]))]
            index = LineIndex(snapshot.text(path))
            found += [self._diagnostic(item, path, index) for item in items]
        return found

    def _show(self, client: RpcClient, texts: Mapping[str, str]) -> None:
        """Make the open documents exactly these."""
        for path in self._open.keys() - texts.keys():
            client.notify("textDocument/didClose", {"textDocument": {"uri": self._uri(path)}})
        for path, text in texts.items():
            self._version += 1
            document = {"uri": self._uri(path), "version": self._version}
            if path not in self._open:
                client.notify(
                    "textDocument/didOpen",
                    {"textDocument": {**document, "languageId": "python", "text": text}},
                )
            elif self._open[path] != text:
                client.notify(
                    "textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]}
                )
        self._open = dict(texts)

    def _diagnostic(self, item: dict[str, Any], path: str, index: LineIndex) -> Diagnostic:
        (line, column), (end_line, end_column) = (
            index.position(index.offset(place["line"], place["character"], "utf-16"))
            for place in (item["range"]["start"], item["range"]["end"])
        )
        return Diagnostic(
            self._name,
            path,
            line + 1,
            column,
            end_line + 1,
            end_column,
            rule=item.get("code", "error"),
            message=item["message"].replace("\xa0", " "),
            advisory=item.get("severity") == _WARNING,
            url=item.get("codeDescription", {}).get("href"),
        )


def _changes(before: Mapping[str, object], after: Mapping[str, object]) -> dict[str, int]:
    paths = {
        path for path, _ in before.items() ^ after.items() if path.endswith((".py", ".pyi", *_CONFIGURATION))
    }
    return {p: _CREATED if p not in before else _DELETED if p not in after else _CHANGED for p in paths}
