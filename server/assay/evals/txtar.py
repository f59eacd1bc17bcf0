"""Several files in one text, after Go's txtar format: each `-- name --` line starts one."""

import re


def split_archive(text: str) -> tuple[str, list[tuple[str, str]]]:
    """The text before the first file, and each file's name and content."""
    head, *parts = re.split(r"(?m)^-- (.+) --[ \t]*$\n?", text)
    return head, list(zip(parts[::2], parts[1::2], strict=True))
