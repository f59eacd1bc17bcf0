"""The commands of a Makefile's targets, with those of their prerequisites."""

import re
from collections.abc import Sequence

from assay.execution.task_runners.recipes import output_of, record
from assay.workspace.steps.purpose import is_worth_asking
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
    patterns, _, files = listing.stdout.partition("\n# Implicit Rules\n")[2].partition("\n# Files\n")
    found = [
        task(name, [name]) if is_worth_asking(name, recipe) else ProjectTask(name)
        for name, recipe in sorted(_recipes(files).items())
    ]
    stems = sorted(set(re.findall(r"(?m)^([A-Za-z][\w-]*%):", patterns)))
    return found + [ProjectTask(name, needs="an argument") for name in stems]


def _recipes(listing: str) -> dict[str, str]:
    """For each target that is a task, and not a file to be made, the lines of its own recipe."""
    recipes: dict[str, str] = {}
    for rule in re.sub(r"# Not a target:\n.*", "", listing).split("\n\n"):
        pattern = r"[A-Za-z][\w./-]*" if "#  Phony target" in rule else r"[A-Za-z][\w-]*"
        if target := re.search(rf"(?m)^({pattern})::?(?![^\n]*=)(?: |$)", rule):
            recipes[target[1]] = recipes.get(target[1], "") + "\n".join(re.findall(r"(?m)^\t.*", rule))
    return recipes


def _is_option(before: str, word: str) -> bool:
    return word.startswith("-") or "=" in word or before in ("-C", "-f", "--directory", "--file")
