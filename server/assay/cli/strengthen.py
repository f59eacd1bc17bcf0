"""`assay strengthen`."""

from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.edit import deliver, locate
from assay.cli.terminal import Json, with_service
from assay.core.task import Request
from assay.service.messages import Delivered, Where

if TYPE_CHECKING:
    from assay.core.events import Listener
    from assay.service.facade import Service


def strengthen(
    target: Annotated[
        str,
        typer.Argument(
            metavar="[FILE[::FUNCTION]]",
            help="By default, the functions changed since the last commit, or else all.",
            show_default=False,
        ),
    ] = "",
    apply: Annotated[
        bool, typer.Option("--apply", help="Write the tests. Otherwise only a diff is printed.")
    ] = False,
    _allow_unproven: Annotated[bool, typer.Option("--allow-unproven", hidden=True)] = False,
    model: Annotated[str | None, typer.Option(help="Overrides ASSAY_MODEL.")] = None,
    as_json: Json = False,
) -> None:
    """Seed bugs in the code, and write tests for those that the present tests miss."""
    file, folder, function = locate(target)

    async def work(service: "Service", listener: "Listener") -> Delivered:
        where = Where(file, folder, flags={"model": model})
        outcome = await service.strengthen(where, Request("generate", function), listener)
        # New tests are always unproven, and asking for them to be written is taking them.
        return service.apply(where, outcome, allow_unproven=True) if apply else Delivered(outcome)

    deliver(with_service(work), as_json)
