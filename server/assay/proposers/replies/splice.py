"""From a reply to the new text of each file that it has code for.

A block that is a copy of a whole file replaces that file. Any other block is taken apart into definitions, and each
is put in the place of the definition that it stands for, so that whatever the model left out stays as it was.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from assay.core.roles import is_test_file
from assay.core.task import Target, Task
from assay.proposers.replies.code_blocks import CodeBlock, Defect, code_blocks, refuse_elisions
from assay.proposers.replies.file_splice import FileSplice
from assay.proposers.replies.routing import HEADING, Destination, Read, definitions, route
from assay.syntax.layout import in_style_of, parse_start, plain_lines
from assay.syntax.names import bound_by

_COPIED, _FEWEST_LINES = 0.85, 30
"""A block is a copy of a whole file if the file has at least 30 lines, and the block has 85% of them."""


def _is_copy(block: CodeBlock, old: list[str]) -> bool:
    lines = [line for line in old if line.strip()]
    new = set(block.lines)
    if (
        len(lines) < _FEWEST_LINES
        or lines[0] not in new
        or sum(line in new for line in lines) < _COPIED * len(lines)
    ):
        return False
    # A block that stops short of the end is an excerpt.
    last = [set(bound_by(node)) for node in parse_start(old).body[-1:]]
    return lines[-1] in new or any(names & {found.name for found in definitions(block)} for names in last)


def _copies(blocks: Sequence[CodeBlock], paths: Sequence[str], read: Read) -> dict[str, CodeBlock]:
    """The blocks that are whole files. They are taken as they are, with what they delete."""
    found: dict[str, CodeBlock] = {}
    for block in (block for block in blocks if len(block.lines) >= _FEWEST_LINES * _COPIED):
        heading = HEADING.match(block.lines[0])
        likeliest = sorted(paths, key=lambda path: not (heading and path.endswith(heading[1])))
        if path := next((path for path in likeliest if _is_copy(block, plain_lines(read(path) or ""))), None):
            found[path] = block
    return found


def _take_whole(block: CodeBlock, text: str) -> str:
    old = plain_lines(text)
    refuse_elisions(block.lines, old)
    has_own_heading = HEADING.match(block.lines[0]) and block.lines[0] != old[0]
    lines = block.lines[1:] if has_own_heading else block.lines
    return in_style_of(text, "\n".join(lines).strip("\n").split("\n"))


def _work_in(edit: FileSplice, targets: Sequence[Target], places: Sequence[Destination]) -> None:
    if whole := next((target for target in targets if target.kind == "file"), None):
        names = edit.rewrite(whole)
    else:
        names: list[str] = []
        # From the bottom up, so that the lines of the targets above stay true.
        for step in sorted({*places, *(t for t in targets if t.kind == "new")}, key=lambda step: -step.end):
            if isinstance(step, Target):
                names += edit.insert(step)
            else:
                edit.replace(step)
                names.append(step.name)
    for name in names:
        edit.add_support(name)


def splice(
    reply: str, task: Task, read: Read, earlier: Mapping[str, str] | None = None, others: Iterable[str] = ()
) -> dict[str, str]:
    """Raises Defect if the reply has no code for the task.

    `earlier` holds the texts of the last attempt, whose imports and new functions a revision may go on using.
    `others` are files beyond the task's, which the reply may replace whole.
    """
    blocks = code_blocks(reply)
    opened = [target.path for target in (*(t for t in task.targets if t.kind == "file"), *task.suspects)]
    copies = _copies(blocks, list(dict.fromkeys([*opened, *others])), read)
    texts = {path: _take_whole(block, read(path) or "") for path, block in copies.items()}
    if rest := [block for block in blocks if all(block is not copy for copy in copies.values())]:
        texts |= _splice_definitions(rest, task, read, earlier or {}, opened, copies)
    if not texts:
        wanted = f"`{task.target.name}`" if task.target.name else "anything new"
        raise Defect(f"The reply does not define {wanted}. Give the whole definition in a ```python block.")
    return {path: text for path, text in texts.items() if text != read(path)} or texts


def _splice_definitions(
    blocks: list[CodeBlock],
    task: Task,
    read: Read,
    earlier: Mapping[str, str],
    opened: Collection[str],
    copied: Collection[str],
) -> dict[str, str]:
    """`opened` are the files that may change anywhere, and `copied` those that the reply has replaced whole."""
    offered = [found for block in blocks for found in definitions(block)]
    routes = route(offered, task, read)
    # Where Assay chose the targets, new code goes to the suspect's file or the test file that its heading names.
    new = [found for found in offered if found.node not in routes] if task.suspects else []
    headings = {found.heading for found in new if found.heading}
    appended_to = sorted(path for path in headings if path in opened or is_test_file(path))
    paths = [*(place.path for place in routes.values()), *appended_to]
    # The user's own targets are always tried. Guessed targets are tried only if the reply points nowhere else.
    if not (task.suspects and (paths or copied)):
        paths = [*(target.path for target in task.targets), *paths]
    texts: dict[str, str] = {}
    for path in dict.fromkeys(path for path in paths if path not in copied):
        edit = FileSplice(path, read(path) or "", blocks, routes, task.prompt, earlier.get(path, ""))
        places = [place for place in routes.values() if place.path == path]
        if places or path not in appended_to:
            _work_in(edit, [target for target in task.targets if target.path == path], places)
        if task.suspects:
            edit.add_members()
        if path in appended_to:
            edit.append()
        if (result := edit.result()) is not None:
            texts[path] = result
    return texts
