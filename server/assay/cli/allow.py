"""`assay allow`."""

from pathlib import Path
from typing import Annotated

import typer

from assay.core.wording import plain


def allow(
    needs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PORT|SOCKET|VARIABLE]...",
            help="As in 5432, /run/postgresql/.s.PGSQL.5432 or DATABASE_URL.",
        ),
    ] = None,
    unattended: Annotated[
        bool, typer.Option("--unattended", help="Let repair search and background runs use them too.")
    ] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="First forget all that this workspace was allowed.")
    ] = False,
) -> None:
    """Let this workspace's tests use a service on this machine, or show what they may use."""
    from assay.core.allowance import in_words
    from assay.workspace.allowances import allowance_for, forget_answers, record_answer
    from assay.workspace.project import find_project

    here = Path.cwd().resolve()
    root = find_project(here, here).root
    if reset:
        forget_answers(root)
    if needs or unattended:
        record_answer(root, needs or [], True, unattended or None)
    allowed = allowance_for(root)
    if not allowed.needs:
        print(plain(f"The tests of {root} may use nothing outside the sandbox."))
        return
    when = "repair search and background runs too" if allowed.unattended else "only for work that you ask for"
    print(plain(f"The tests of {root} may use {in_words(sorted(allowed.needs))}, {when}."))
