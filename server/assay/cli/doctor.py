"""`assay doctor`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.terminal import Json, with_service
from assay.core.errors import InputError
from assay.core.wording import plain
from assay.service.messages import Where

if TYPE_CHECKING:
    from assay.core.events import Listener
    from assay.core.report import SetUpItem
    from assay.service.facade import Service


def doctor(
    place: Annotated[
        Path, typer.Argument(metavar="[FILE|FOLDER]", help="In the project to look at.")
    ] = Path(),
    try_model: Annotated[
        bool,
        typer.Option("--try-model", help="Send a paid model one tiny request. A free one always gets it."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Check the interpreter, test and lint steps, sandbox and model, and say how to cure each problem."""
    from rich.console import Console
    from rich.text import Text

    if not place.exists():
        raise InputError(f"There is no file or folder {place}. Check the path.")

    async def work(service: "Service", _: "Listener") -> list["SetUpItem"]:
        where = Where(folder=place) if place.is_dir() else Where(place, Path.cwd())
        return await service.doctor(where, paid=try_model)

    findings = with_service(work)
    if as_json:
        print(json.dumps({"findings": [asdict(finding) for finding in findings]}))
    console = Console(highlight=False, soft_wrap=True, quiet=as_json)
    for finding in findings:
        mark = ("ok      ", "green") if finding.ok else ("problem ", "bold red")
        console.print(Text.assemble(mark, (f"{finding.topic:<14}", "bold"), plain(finding.detail)))
        if finding.cure:
            console.print(Text(f"{'':<22}{finding.cure}", "dim" if finding.ok else "yellow"))
    # Assay works without a model, tests or a known setting, but not without the rest.
    raise typer.Exit(
        2 if any(not f.ok and f.topic in ("interpreter", "checks", "configuration") for f in findings) else 0
    )
