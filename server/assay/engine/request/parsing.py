"""Parsing a front end's request, once, into the task that the rest of the engine works from."""

from dataclasses import dataclass, replace

from assay.core.errors import InputError
from assay.core.task import Request, Task
from assay.engine.request.targets import task_for
from assay.engine.session import Session
from assay.history.answers import read_answer
from assay.history.edits import KeptEdit, read_edit


@dataclass(frozen=True)
class ParsedRequest:
    request: Request
    task: Task
    """If the user named no file it has no targets, and the diagnosis chooses them."""
    earlier: KeptEdit | None = None
    """The edit that the request goes on from."""


def parse_request(session: Session, request: Request) -> ParsedRequest:
    settings, root, path = session.settings, session.root, session.path
    earlier = read_edit(settings, root, request.continues) if request.continues else None
    if earlier and not request.prompt:
        raise InputError("Say what to change about the earlier edit, with a prompt.")
    if not (path or request.prompt or request.action == "fix"):
        raise InputError(
            f"Name a file to {request.action}, as in `assay {request.action} app.py::total`, or give a prompt."
        )
    if path and not path.endswith(".py"):
        raise InputError(f"{path} is not a Python file. Assay edits files that end in .py.")
    request = replace(request, chosen=read_answer(settings, root, request.answer))
    if earlier or not path:
        action = earlier.task.action if earlier else request.action
        return ParsedRequest(
            request, Task(action, (), request.prompt, request.chosen, anywhere=True), earlier
        )
    is_new_file = request.action == "generate" and request.prompt and session.snapshot.get(path) is None
    text = "" if is_new_file else session.snapshot.text(path)
    return ParsedRequest(request, task_for(request, path, text))


def task_on_existing_code(session: Session, request: Request) -> Task:
    """For explaining or testing code. The targets are those that a fix would have, and never a place for new code."""
    return task_for(replace(request, action="fix"), session.path, session.snapshot.text(session.path))
