"""The commands of a justfile's recipes, with those of their dependencies."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from assay.execution.task_runners.recipes import output_of, record
from assay.workspace.steps.purpose import is_worth_asking
from assay.workspace.steps.task import Command, ProjectTask, UnreadableError


def _with_dependencies(recipes: dict[str, Any], name: str) -> Iterator[Any]:
    """None stands for a recipe of another module."""
    yield (recipe := recipes.get(name))
    for dependency in recipe["dependencies"] if recipe else ():
        yield from _with_dependencies(recipes, dependency["recipe"])


def _needs_arguments(recipe: Any) -> bool:
    return any(one["default"] is None and one["kind"] != "star" for one in recipe["parameters"])


def _of_modules(justfile: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each recipe by the name that just takes, such as `backend::test`."""
    yield from ((prefix + name, recipe) for name, recipe in justfile["recipes"].items())
    for name, module in justfile.get("modules", {}).items():
        yield from _of_modules(module, f"{prefix}{name}::")


def tasks(program: str, arguments: Sequence[str], everything: bool) -> list[ProjectTask]:
    dump = output_of([program, "--dump", "--dump-format=json"])
    if dump.returncode:
        said = (line.strip(" —▶") for line in dump.stderr.splitlines()[:2])
        raise UnreadableError(" at ".join(said).removeprefix("error: "))
    justfile = json.loads(dump.stdout)
    recipes: dict[str, Any] = justfile["recipes"]
    chosen: Any = justfile["settings"].get("shell") or {"command": "sh", "arguments": ["-cu"]}
    flags = [f"--shell-arg={flag}" for flag in chosen["arguments"]]

    def task(name: str, words: Sequence[str]) -> ProjectTask:
        itself = (Command((program, *words)),)
        called = [name, *(word for word in words if word in recipes)]
        needed = [recipe for one in called for recipe in _with_dependencies(recipes, one)]
        # just gives a script to its own interpreter, and so would run it for real.
        if any(not recipe or recipe["shebang"] or "script" in str(recipe["attributes"]) for recipe in needed):
            return ProjectTask(name, itself, problem="one of its recipes is a script")
        may_ignore = any(str(line[:1]).startswith(("['-", "['@-")) for one in needed for line in one["body"])
        try:
            return ProjectTask(
                name,
                record(
                    lambda own: [program, f"--shell={own}", *flags, *words], chosen["command"], may_ignore
                ),
            )
        except UnreadableError as error:
            return ProjectTask(name, itself, problem=str(error))

    if not everything:
        return [task(arguments[0] if arguments else justfile["first"], arguments)]
    found: list[ProjectTask] = []
    for name, recipe in _of_modules(justfile):
        if _needs_arguments(recipe):
            found.append(ProjectTask(name, needs="an argument"))
        elif is_worth_asking(name, str(recipe["body"])):
            found.append(task(name, [name]))
        else:
            found.append(ProjectTask(name))
    return found
