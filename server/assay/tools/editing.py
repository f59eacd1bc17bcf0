"""Tools that edit the private view, and have an edit verified."""

import re

from pydantic import BaseModel, Field

from assay.core.diff import diff
from assay.core.errors import InputError
from assay.core.report import Report
from assay.core.text import line_ending
from assay.tools.checking import FileInput
from assay.tools.context import Input, ToolContext, clipped
from assay.workspace.patches import apply_patch


class EditInput(FileInput):
    old: str | None = Field(
        None, description="Text that is in the file exactly once. Omit it to write the whole file."
    )
    new: str | None = Field(None, description="Omit both to take back your edits of the file.")


class Edited(BaseModel):
    diff: str = Field(description="All the edits in the private view.")


def _writable(context: ToolContext, given: str) -> str:
    path = context.path(given)
    file, drafted = context.root / path, {context.root / other for other in context.draft.texts}
    in_a_file = any(parent.is_file() or parent in drafted for parent in file.parents)
    if file.is_dir() or in_a_file or any(file in other.parents for other in drafted):
        raise InputError(f"{given} is a folder, or lies in a file. Name a file.")
    return path


def _replaced(path: str, text: str, old: str, new: str) -> str:
    pattern = r"(?:\r\n?|\n)".join(map(re.escape, re.split(r"\r\n?|\n", old)))
    found = list(re.finditer(pattern, text)) if old else []
    if len(found) != 1:
        cure = "Include more of the lines around it." if found else "Read the file, and copy it exactly."
        raise InputError(f"`old` is in {path} {len(found)} times. {cure}")
    return text[: found[0].start()] + new + text[found[0].end() :]


async def edit_file(context: ToolContext, given: EditInput) -> Edited:
    """Replace text in a file, or create one, in the private view. The checks then see the edit, but the disk
    does not."""
    path, snapshot = _writable(context, given.path), context.snapshot
    if given.new is not None:
        new = re.sub(r"\r?\n", line_ending(context.view.get(path) or ""), given.new)
        text = new if given.old is None else _replaced(path, context.view.text(path), given.old, new)
        context.draft.put(snapshot, {path: text})
    elif given.old is not None:
        raise InputError('Give `new` too. To delete the text, give "".')
    else:
        context.draft.texts.pop(path, None)
    whole = "".join(
        diff(name, snapshot.get(name), text) for name, text in sorted(context.draft.texts.items())
    )
    return Edited(diff=clipped(context.tester.redactor.redact(whole)))


class VerifyInput(Input):
    path: str | None = None
    text: str | None = Field(None, description="The whole new text of `path`.")
    patch: str | None = Field(None, description="Or a unified diff.")


def proposed(context: ToolContext, given: VerifyInput) -> dict[str, str]:
    """The private view's edits, with those given laid over them."""
    if (given.path is None) != (given.text is None):
        raise InputError("Give `path` and `text` together, or neither.")
    texts = dict(context.draft.texts)
    if given.path is not None and given.text is not None:
        texts[_writable(context, given.path)] = given.text
    if given.patch:
        view = context.snapshot.with_texts(texts)
        contents = apply_patch(
            given.patch.encode(errors="replace"), lambda path: view.read(_writable(context, path))
        )
        patched = view.with_texts({_writable(context, path): content for path, content in contents.items()})
        texts |= {path: patched.text(path) for path in (_writable(context, path) for path in contents)}
    if not texts:
        raise InputError("There is no edit to verify. Call edit_file first, or give `path` and `text`.")
    return texts


async def verify_edit(context: ToolContext, given: VerifyInput) -> Report:
    """Judge the edits in the private view, and any given here, by the guards, ruff, pyright and the tests.
    `verified` means that passing tests ran every changed line."""
    assert context.verify
    return await context.verify(proposed(context, given))
