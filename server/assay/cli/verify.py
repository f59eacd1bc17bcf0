"""`assay verify`."""

import sys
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
    from assay.service.facade import Service


def _read(file: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


def patched(patch: Path) -> dict[Path, str]:
    """Paths count from the current folder or, as git writes them, from the workspace's root."""
    from assay.core.patch import read_patch
    from assay.workspace.project import find_project

    data = _read(patch)
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    patches = read_patch(text)
    here = Path.cwd().resolve()
    bases = [here, find_project(here).root, patch.resolve().parent]
    base = max(bases, key=lambda base: sum((base / part.path).exists() for part in patches))
    root = find_project(base).root
    texts: dict[Path, str] = {}
    for part in patches:
        file = (base / part.path).resolve()
        if not file.is_relative_to(root):
            raise InputError(f"The patch changes {part.path}, which is outside the workspace.")
        texts[file] = part.apply(texts.get(file, decode(_read(file), part.path) if file.exists() else None))
    return texts


def main_file(texts: dict[Path, str]) -> Path:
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
    texts = {file: decode(_read(new), str(new))} if new else patched(file)

    async def work(service: "Service", listener: "Listener") -> "Report":
        return await service.verify(Where(main_file(texts), Path.cwd()), texts, listener)

    finish(with_service(work), as_json)
