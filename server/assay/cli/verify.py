"""`assay verify`."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.terminal import Json, finish, with_service
from assay.core.encoding import decode
from assay.core.errors import InputError
from assay.service.messages import Where

if TYPE_CHECKING:
    from assay.core.events import Listener
    from assay.core.report import Report
    from assay.core.snapshot import Content
    from assay.service.facade import Service


def _read(file: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


def patched(patch: Path) -> "dict[Path, Content]":
    """Paths count from the current folder or, as git writes them, from the workspace's root."""
    from assay.workspace.patches import apply_patch, patched_paths
    from assay.workspace.project import find_project

    data, here = _read(patch), Path.cwd().resolve()
    paths, bases = patched_paths(data), [here, find_project(here).root, patch.resolve().parent]
    base = max(bases, key=lambda base: sum((base / path).exists() for path in paths))
    root = find_project(base).root
    if outside := [path for path in paths if not (base / path).resolve().is_relative_to(root)]:
        raise InputError(f"The patch changes {outside[0]}, which is outside the workspace.")
    contents = apply_patch(data, lambda path: _read(base / path) if (base / path).is_file() else None)
    return {(base / path).resolve(): content for path, content in contents.items()}


def main_file(texts: Collection[Path]) -> Path:
    """The file of an edit from which its project is found."""
    return next((path for path in texts if path.suffix == ".py"), next(iter(texts)))


def verify(
    file: Annotated[
        Path, typer.Argument(metavar="FILE|PATCH", help="A file, or a unified diff. - is stdin.")
    ],
    new: Annotated[Path | None, typer.Option("--with", metavar="NEW_FILE", help="FILE's new text.")] = None,
    as_json: Json = False,
) -> None:
    """Judge anyone's edit. Nothing is written."""
    if new and not file.is_file():
        raise InputError(f"There is no file {file}. Check the path.")
    texts: dict[Path, Content] = {file: decode(_read(new), str(new))} if new else patched(file)

    async def work(service: "Service", listener: "Listener") -> "Report":
        return await service.verify(Where(main_file(texts), Path.cwd()), texts, listener)

    finish(with_service(work), as_json)
