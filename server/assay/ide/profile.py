"""What kind of editor is simulated."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from assay.core.text import Encoding
from assay.ide.connection import Json


@dataclass(frozen=True)
class Profile:
    """The defaults are those of VS Code without Assay's extension."""

    command: Sequence[str] = (sys.executable, "-P", "-m", "assay", "serve")
    """Without -P, a module of the project could hide one of the server's."""
    encoding: Encoding = "utf-16"
    document_changes: bool = True
    """It takes versioned edits, and can create, rename and delete files."""
    resolves_actions: bool = True
    configuration: bool = True
    """It answers `workspace/configuration`. Otherwise it pushes its settings."""
    fix_all_on_save: bool = False
    """It asks for `source.fixAll` before each save."""
    will_save_wait_until: bool = True
    admits_refusal: bool = True
    """Neovim does not: it answers `applied: true` to a stale edit that it has refused."""
    extensions: tuple[str, ...] = ()
    """The options of docs/dev/protocol.md that it opts in to, such as `events`."""

    def capabilities(self) -> Json:
        edits = (
            {"documentChanges": True, "resourceOperations": ["create", "rename", "delete"]}
            if self.document_changes
            else {}
        )
        resolving = {"dataSupport": True, "resolveSupport": {"properties": ["edit"]}}
        return {
            "general": {"positionEncodings": [self.encoding]},
            "window": {"workDoneProgress": True, "showDocument": {"support": True}},
            "workspace": {
                "applyEdit": True,
                "workspaceEdit": edits,
                "workspaceFolders": True,
                "configuration": self.configuration,
                "codeLens": {"refreshSupport": True},
            },
            "textDocument": {
                "synchronization": {
                    "willSave": True,
                    "willSaveWaitUntil": self.will_save_wait_until,
                    "didSave": True,
                },
                "publishDiagnostics": {"relatedInformation": True, "versionSupport": True},
                "codeAction": {
                    "codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}},
                    **(resolving if self.resolves_actions else {}),
                },
            },
        }
