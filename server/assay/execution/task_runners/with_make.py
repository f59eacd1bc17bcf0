"""The commands of a Makefile's targets, with those of their prerequisites."""

import re
from collections.abc import Sequence

from assay.execution.task_runners.recipes import output_of, record
from assay.workspace.steps.names import is_wanted
from assay.workspace.steps.task import Command, ProjectTask, UnreadableError

_NO_TARGET = "assay-asks-for-nothing"


def tasks(program: str, arguments: Sequence[str], everything: bool) -> list[ProjectTask]:
    # A goal with an empty rule makes it print its rules and variables, and do nothing else.
    options = [
        word for before, word in zip(["", *arguments], arguments, strict=False) if _is_option(before, word)
    ]
    listing = output_of([program, "-pqrR", *options, _NO_TARGET])
    if fault := re.search(r"(?m)^\S+:\d+: (\*\*\* .*|.*No such file.*)", listing.stderr):
        raise UnreadableError(fault[0].replace("*** ", "").removesuffix("  Stop.").removesuffix("."))
    shell = found[1] if (found := re.search(r"(?m)^SHELL :?= (.+)", listing.stdout)) else "sh"
    may_ignore = bool(re.search(r"(?m)^\t[@+ ]*(-|\$)|^\.IGNORE", listing.stdout)) or "-i" in arguments

    def task(name: str, words: Sequence[str]) -> ProjectTask:
        # Whether a file is up to date depends on times, which say nothing in a copy.
        try:
            return ProjectTask(
                name, record(lambda own: [program, "-B", *words, "-j1", f"SHELL={own}"], shell, may_ignore)
            )
        except UnreadableError as error:
            return ProjectTask(name, (Command((program, *words)),), problem=str(error))

    if not everything:
        return [task("", arguments)]
    rules = re.sub(r"# Not a target:\n.*", "", listing.stdout.partition("\n# Files\n")[2])
    targets = sorted(set(re.findall(r"(?m)^([A-Za-z][\w-]*)::?(?![^\n]*=)(?: |$)", rules)))
    return [task(name, [name]) for name in targets if is_wanted(name)]


def _is_option(before: str, word: str) -> bool:
    return word.startswith("-") or "=" in word or before in ("-C", "-f", "--directory", "--file")
