"""What a patch would do. Git applies it to copies of the files that it names."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from assay.core.encoding import decode
from assay.core.errors import InputError
from assay.core.snapshot import Content
from assay.workspace.git import OWN_REPOSITORY, Git, GitError

Reader = Callable[[str], bytes | None]
"""Gives the file at a path of the patch, or None if there is none."""


def _as_git_wrote_it(patch: bytes) -> bytes:
    """PowerShell saves output as UTF-16, and editors add a BOM or CRLF."""
    if patch[:2] in (b"\xff\xfe", b"\xfe\xff"):
        patch = patch.decode("utf-16", "replace").encode()
    patch = patch.removeprefix(b"\xef\xbb\xbf")
    if re.search(rb"(?m)^(diff --git|\+\+\+) .*\r$", patch):
        patch = patch.replace(b"\r\n", b"\n")
    return patch if patch.endswith(b"\n") else patch + b"\n"


def _apply(folder: Path, patch: bytes, *options: str) -> str:
    prefixed = re.search(rb'(?m)^(diff --git|---|\+\+\+) "?[abciwo]/', patch)
    git = Git(folder, env={**OWN_REPOSITORY, "GIT_CEILING_DIRECTORIES": str(folder.parent)})
    return git.run("apply", f"-p{int(bool(prefixed))}", "--whitespace=nowarn", *options, given=patch)


def patched_paths(patch: bytes) -> list[str]:
    """With both names of a file that is renamed or copied."""
    patch = _as_git_wrote_it(patch)
    if not re.search(rb"(?m)^(diff --git|@@ -\d)", patch):
        raise InputError(
            "That is not a unified diff. To judge a file's new text, use `assay verify FILE --with NEW_FILE`."
        )
    if re.search(rb"(?m)^((new|deleted) file mode|new mode|index \S+) 1[26]0000$", patch):
        raise InputError("The patch changes a symbolic link or a submodule. Apply it, and run `assay check`.")
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        try:
            listing = "".join(_apply(Path(folder), patch, "--numstat", "-z", *way) for way in ([], ["-R"]))
        except GitError as error:
            raise InputError(f"That patch cannot be read. {error}") from None
    paths = list(dict.fromkeys(entry.split("\t", 2)[2] for entry in listing.split("\0") if entry))
    for path in paths:
        if os.path.isabs(path) or {"..", ".git"} & {*PurePosixPath(path).parts}:
            raise InputError(f"The patch changes {path}, which is outside the workspace.")
    return paths


def _applied(patch: bytes, files: Mapping[str, bytes | None], *options: str) -> dict[str, bytes | None]:
    with tempfile.TemporaryDirectory(prefix="assay-") as name:
        folder = Path(name).resolve()
        for path, data in files.items():
            if data is not None:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(data)
        _apply(folder, patch, *options)
        return {path: (folder / path).read_bytes() if (folder / path).is_file() else None for path in files}


def _applied_leniently(patch: bytes, files: Mapping[str, bytes | None]) -> Iterator[tuple[str, Content]]:
    """The patch may have other line endings than its files, be in UTF-8 where they are not, or lack context."""
    is_utf8 = patch.decode(errors="ignore").encode() == patch
    held = {path: decode(data, path).encode() if is_utf8 else data for path, data in files.items() if data}
    plain = {**files, **{path: data.replace(b"\r\n", b"\n") for path, data in held.items()}}
    for path, data in _applied(patch.replace(b"\r\n", b"\n"), plain, "--unidiff-zero").items():
        if data and b"\r\n" in held.get(path, b""):
            data = data.replace(b"\n", b"\r\n")
        yield path, data.decode() if is_utf8 and data is not None else data


def apply_patch(patch: bytes, read: Reader) -> dict[str, Content]:
    """The new content of each file, with None for one that it deletes."""
    files, patch = {path: read(path) for path in patched_paths(patch)}, _as_git_wrote_it(patch)
    try:
        return dict(_applied(patch, files))
    except GitError as error:
        try:
            return dict(_applied_leniently(patch, files))
        except (InputError, UnicodeError):
            said = str(error).removeprefix("git refused: ").replace("error: ", "")
            raise InputError(
                f"The patch does not apply: {said}. Make it again, and run this from its root."
            ) from None
