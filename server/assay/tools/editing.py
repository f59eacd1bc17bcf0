"""Tools that edit the private view, and have an edit verified."""

import re
from collections.abc import Mapping

from pydantic import Field

from assay.core.diff import diff
from assay.core.errors import InputError
from assay.core.report import Report
from assay.core.text import line_ending
from assay.tools.checking import FileInput
from assay.tools.context import Edited, Input, ToolContext, clipped
from assay.workspace.patches import apply_patch


class EditInput(FileInput):
    old: str | None = Field(
        None, description="Text that is in the file once. Empty: append. Omit it to write the whole file."
    )
    new: str | None = Field(None, description="Omit both to take back your edits of the file.")
    all: bool = Field(False, description="Replace `old` wherever it is not part of a longer name.")


def _writable(context: ToolContext, given: str) -> str:
    path = context.path(given)
    file = context.root / path
    drafted = {context.root / other for other, text in context.draft.texts.items() if text is not None}
    in_a_file = any(parent.is_file() or parent in drafted for parent in file.parents)
    if file.is_dir() or in_a_file or any(file in other.parents for other in drafted):
        raise InputError(f"{given} is a folder, or lies in a file. Name a file.")
    return path


def _pattern(old: str) -> str:
    return r"(?:\r\n?|\n)".join(map(re.escape, re.split(r"\r\n?|\n", old)))


def replace_text(path: str, text: str, old: str, new: str, everywhere: bool = False) -> str:
    """A prompt shows a method at the margin, so `old` and `new` may both lack the same indent."""
    for indent in ("", *sorted(set(re.findall(r"(?m)^[ \t]+", text)), key=len)):
        wanted, written = (re.sub(r"(?<=\n)(?=[^\r\n])", indent, side) for side in (old, new))
        pattern = _pattern(wanted)
        if everywhere:
            pattern = rf"\b{pattern}" if re.match(r"\w", old) else pattern
            pattern = rf"{pattern}\b" if re.search(r"\w\Z", old) else pattern
        found = len(re.findall(pattern, text)) if old else 0
        if found > 1 and not everywhere:
            raise InputError(f"`old` is in {path} {found} times. Include more of the lines around it.")
        if found:
            return re.sub(pattern, written.replace("\\", r"\\"), text)
    raise InputError(f"`old` is in {path} 0 times. Read the file, and copy it exactly.")


def put_in_draft(context: ToolContext, texts: Mapping[str, str | None], summary: str = "") -> Edited:
    before, snapshot = context.view, context.snapshot
    context.draft.put(snapshot, texts)
    if context.verify:
        shown = "".join(diff(p, snapshot.get(p), text) for p, text in sorted(context.draft.texts.items()))
    else:  # Assay's own agent pays for each result in every later turn, so it is shown only what is new.
        shown = summary or "".join(
            diff(path, old, text) if (old := before.get(path)) and text else f"{path}: done.\n"
            for path, text in texts.items()
        )
    return Edited(diff=clipped(context.tester.redactor.redact(shown)))


async def edit_file(context: ToolContext, given: EditInput) -> Edited:
    """Replace text in a file, or create one, in the private view. The checks then see the edit, but the disk
    does not."""
    path, view = _writable(context, given.path), context.view
    if given.new is None:
        if given.old is not None:
            raise InputError('Give `new` too. To delete the text, give "".')
        return put_in_draft(context, {path: context.snapshot.get(path)})
    new = re.sub(r"\r?\n", line_ending(view.get(path) or ""), given.new)
    if given.old == "":
        new = view.text(path) + new
    elif given.old is not None:
        new = replace_text(path, view.text(path), given.old, new, given.all)
    return put_in_draft(context, {path: new})


class MoveInput(FileInput):
    to: str


async def move_file(context: ToolContext, given: MoveInput) -> Edited:
    """Move or rename a file in the private view. Imports of it are not updated."""
    old, new = _writable(context, given.path), _writable(context, given.to)
    if context.view.has(new):
        raise InputError(f"{given.to} exists already. Delete it first, or give another path.")
    return put_in_draft(context, {old: None, new: context.view.text(old)}, f"{old} is now {new}.\n")


async def delete_file(context: ToolContext, given: FileInput) -> Edited:
    """Delete a file in the private view."""
    path = _writable(context, given.path)
    context.view.text(path)
    return put_in_draft(context, {path: None})


class VerifyInput(Input):
    path: str | None = None
    text: str | None = Field(None, description="The whole new text of `path`.")
    patch: str | None = Field(None, description="Or a unified diff.")


def proposed(context: ToolContext, given: VerifyInput) -> dict[str, str | None]:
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
        texts |= {path: patched.get(path) for path in (_writable(context, path) for path in contents)}
    if not texts:
        raise InputError("There is no edit to verify. Call edit_file first, or give `path` and `text`.")
    return texts


async def verify_edit(context: ToolContext, given: VerifyInput) -> Report:
    """Judge the edits in the private view, and any given here, by the guards, the checkers and the tests.
    `verified` means that passing tests ran every changed line."""
    assert context.verify
    return await context.verify(proposed(context, given))
