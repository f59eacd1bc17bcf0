"""Takes one request as its argument, and prints the answer as one line of JSON."""

import json
import os
import sys
import tempfile
from dataclasses import asdict, replace
from importlib import import_module

from assay.workspace.steps.task import Command, ProjectTask, UnreadableError
from assay.workspace.test_command import ROOT, TEMPORARY

_MODULES = {
    "tox": "with_tox",
    "nox": "with_nox",
    "make": "with_make",
    "gmake": "with_make",
    "just": "with_just",
}


def _portable(task: ProjectTask, root: str) -> ProjectTask:
    places = {root: ROOT, tempfile.gettempdir(): TEMPORARY, os.path.expanduser("~"): TEMPORARY}

    def rewrite(text: str) -> str:
        for place in sorted(places, key=len, reverse=True):
            text = text.replace(place, places[place])
        return text

    def rewritten(command: Command) -> Command:
        command = command.rewritten(rewrite)
        return replace(command, folder=command.folder.replace(os.sep, "/"))

    return replace(task, commands=tuple(map(rewritten, task.commands)))


def main() -> None:
    request = json.loads(sys.argv[1])
    program, *arguments = request["words"]
    # The tool must see the project's own PYTHONPATH, and not the one by which this module was found.
    del os.environ["PYTHONPATH"]
    os.environ.update(request["variables"])
    answers = os.fdopen(os.dup(1), "w")
    with tempfile.TemporaryFile() as noise:
        os.dup2(noise.fileno(), 1)
        os.dup2(noise.fileno(), 2)
        try:
            module = import_module(f"{__package__}.{_MODULES[os.path.basename(program)]}")
            tasks: list[ProjectTask] = module.tasks(program, arguments, request["everything"])
            answer = {"tasks": [asdict(_portable(task, request["root"])) for task in tasks]}
        except UnreadableError as error:
            answer = {"problem": str(error).replace(request["root"] + os.sep, "")}
    with answers:
        print(json.dumps(answer), file=answers)


main()
