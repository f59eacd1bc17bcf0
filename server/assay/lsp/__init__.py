"""The language server: a thin front end over the engine. docs/dev/protocol.md describes its protocol.

Nothing here may import the engine at module level, since `initialize` must not wait for it.
"""

from assay.lsp.stdio import serve

__all__ = ["serve"]
