"""`assay map`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.terminal import with_service
from assay.core.errors import InputError
from assay.core.map_request import MapRequest, Shard
from assay.core.wording import plain
from assay.service.messages import Where

if TYPE_CHECKING:
    from assay.core.events import Listener
    from assay.service.facade import Service


def build(
    more: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", hidden=True)] = None,
    imports: Annotated[
        list[Path] | None,
        typer.Option("--import", metavar="FILE...", help="Take over the results in exported files."),
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="Run only the Kth of N equal shares of the tests.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Then write the results to a file, for others to import."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Run every test, and reuse nothing.")] = False,
    base: Annotated[
        str | None,
        typer.Option(metavar="REV", help="With --shard, the --base of the check that will follow."),
    ] = None,
) -> None:
    """Find out which tests run which functions, so that later checks run fewer. Editors do this by themselves."""
    if more and not imports:
        raise InputError(f"What is {more[0]} for? Put --import or --export before it.")
    if base is not None and shard is None:
        raise InputError("--base goes with --shard.")
    files = (*(imports or ()), *(more or ()))
    request = MapRequest(files, None if shard is None else Shard.parse(shard), export, everything, base)

    async def work(service: "Service", listener: "Listener") -> list[str]:
        return await service.share_map(Where(folder=Path.cwd()), request, listener)

    print(plain("\n".join(with_service(work))))
