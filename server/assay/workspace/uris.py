"""From a `file:` URI to a path."""

import os
import re
from urllib.parse import unquote, urlsplit


def uri_to_path(uri: str, windows: bool = os.name == "nt") -> str:
    """`url2pathname` misses a drive whose colon is escaped, as pyright and VS Code write it."""
    parts = urlsplit(uri)
    path = unquote(parts.path, errors="surrogateescape")
    if not windows:
        return path
    share = "" if parts.netloc in ("", "localhost") else f"//{unquote(parts.netloc)}"
    return (share + re.sub(r"^/([a-zA-Z]:)", lambda drive: drive[1].upper(), path)).replace("/", "\\")
