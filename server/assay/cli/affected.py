"""`assay affected`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.terminal import Json, with_service
from assay.core.task import CheckRequest
from assay.core.wording import counted, plain
from assay.service.messages import Where

if TYPE_CHECKING:
    from assay.core.affected import AffectedTests
    from assay.core.events import Listener
    from assay.service.facade import Service


def affected(
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="Take all since HEAD parted from REV.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the tests that a check would run, one argument for the runner to a line. --json adds each reason."""

    async def work(service: "Service", _listener: "Listener") -> "AffectedTests":
        return await service.affected_tests(Where(folder=Path.cwd()), CheckRequest(base=base))

    found = with_service(work)
    if as_json:
        print(found.model_dump_json())
        return
    for argument in found.arguments:
        print(plain(argument))
    summary = (
        f"{counted(len(found.tests), 'test')} would run, and {counted(found.reused, 'result')} be reused."
    )
    has_only_steps = found.steps and not (found.tests or found.reused)
    remarks = [] if has_only_steps else [summary]
    remarks += (f"`{step}` always runs whole." for step in found.steps)
    if found.whole_suite:
        remarks.append(f"The whole suite runs because {found.whole_suite}.")
    print(plain(" ".join(remarks)), file=sys.stderr)
