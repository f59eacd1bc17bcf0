"""The language server: a thin front end over the engine. docs/dev/protocol.md describes its protocol.

handlers/   one module for each LSP request or notification
commands/   one module for each `assay.*` command
client/     talking to the editor and its user
text/       documents, notebooks and positions
live/       what is shown as the user types
on_save/    what a save sets off
delivery/   getting an edit into the editor

Nothing here may import the engine at module level, since `initialize` must not wait for it.
"""

from assay.lsp.stdio import serve

__all__ = ["serve"]
