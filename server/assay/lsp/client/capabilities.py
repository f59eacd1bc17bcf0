"""What the client can do, as plain flags, and what the server offers it."""

from dataclasses import dataclass
from typing import Any, Self, cast

from lsprotocol import types

from assay.core.text import Encoding

FIX_ALL = "source.fixAll.assay"
COMMANDS = tuple(
    f"assay.{name}"
    for name in (
        "fix",
        "generate",
        "refine",
        "generateTests",
        "explain",
        "verify",
        "check",
        "apply",
        "review",
        "decline",
        "strengthen",
        "measureStrength",
        "addTests",
    )
)


def as_object(value: object) -> dict[str, Any]:
    """A JSON object, or an empty one for anything else. Lua clients send `[]` for an empty table."""
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


@dataclass(frozen=True)
class ClientFeatures:
    encoding: Encoding
    versioned_edits: bool
    file_operations: frozenset[str]
    """Which of `create`, `rename` and `delete` the editor can do to a file."""
    resolves_edits: bool
    configuration: bool
    registers_configuration: bool
    progress: bool
    shows_documents: bool
    refreshes_lenses: bool
    refreshes_hints: bool

    reviews: bool
    wants_status: bool
    wants_events: bool
    has_model: bool
    draws_marks: bool
    tells_of_undo: bool

    @classmethod
    def of(cls, params: types.InitializeParams) -> Self:
        def offered(path: str) -> Any:
            value: Any = params.capabilities
            for name in path.split("."):
                value = getattr(value, name, None)
            return value or ()

        known: tuple[Encoding, ...] = ("utf-8", "utf-16", "utf-32")
        shared = (
            ours for theirs in offered("general.position_encodings") for ours in known if ours == theirs
        )
        options = as_object(as_object(params.initialization_options).get("client"))
        versioned = bool(offered("workspace.workspace_edit.document_changes"))
        operations = offered("workspace.workspace_edit.resource_operations") if versioned else ()
        return cls(
            encoding=cast("Encoding", next(shared, "utf-16")),
            versioned_edits=versioned,
            file_operations=frozenset(types.ResourceOperationKind(kind).value for kind in operations),
            resolves_edits="edit" in offered("text_document.code_action.resolve_support.properties"),
            configuration=bool(offered("workspace.configuration")),
            registers_configuration=bool(offered("workspace.did_change_configuration.dynamic_registration")),
            progress=bool(offered("window.work_done_progress")),
            shows_documents=bool(offered("window.show_document.support")),
            refreshes_lenses=bool(offered("workspace.code_lens.refresh_support")),
            refreshes_hints=bool(offered("workspace.inlay_hint.refresh_support")),
            draws_marks=options.get("marks") is True,
            tells_of_undo=options.get("undo") is True,
            reviews=options.get("review") is True,
            wants_status=options.get("status") is True,
            wants_events=options.get("events") is True,
            has_model=options.get("model") is True,
        )


def server_capabilities(client: ClientFeatures) -> types.ServerCapabilities:
    kinds = [types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite, FIX_ALL]
    return types.ServerCapabilities(
        position_encoding=client.encoding,
        text_document_sync=types.TextDocumentSyncOptions(
            open_close=True,
            change=types.TextDocumentSyncKind.Incremental,
            will_save=True,
            will_save_wait_until=True,
            save=True,
        ),
        notebook_document_sync=types.NotebookDocumentSyncOptions(
            [types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")])]
        ),
        code_action_provider=types.CodeActionOptions(code_action_kinds=kinds, resolve_provider=True),
        code_lens_provider=types.CodeLensOptions(),
        hover_provider=True,
        inlay_hint_provider=True,
        execute_command_provider=types.ExecuteCommandOptions(
            commands=list(COMMANDS), work_done_progress=True
        ),
        workspace=types.WorkspaceOptions(
            workspace_folders=types.WorkspaceFoldersServerCapabilities(
                supported=True, change_notifications=True
            )
        ),
    )
