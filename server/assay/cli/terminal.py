"""Running the engine from a terminal, and showing what it found."""

import asyncio
import json
import shlex
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn, TypeVar

import typer

from assay.core.wording import plain

if TYPE_CHECKING:
    from assay.core.events import Listener
    from assay.core.report import Report
    from assay.core.settings import Settings
    from assay.service.facade import Service

T = TypeVar("T")
Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON, and nothing else.")]

_COLOURS = {"verified": "green", "clean": "green", "unproven": "yellow", "question": "cyan", "failed": "red"}


def here() -> "tuple[Path, Settings]":
    """The workspace around the current folder, and its settings."""
    from assay.workspace.config import load_settings
    from assay.workspace.project import find_project

    project = find_project(Path.cwd().resolve(), Path.cwd().resolve())
    settings, notices = load_settings([project.root, project.folder])
    for notice in notices:
        print(plain(f"assay: {notice}"), file=sys.stderr)
    return project.root, settings


def with_service(work: Callable[["Service", "Listener"], Awaitable[T]]) -> T:
    """Progress goes to stderr, and only if a person is watching."""
    from rich.console import Console
    from rich.text import Text

    from assay.core.events import Event, Stage
    from assay.service.facade import Service

    async def main() -> T:
        service = Service()
        try:
            with Console(stderr=True, quiet=not sys.stderr.isatty()).status("starting") as status:

                def listener(event: Event) -> None:
                    if isinstance(event, Stage):
                        status.update(Text(plain(f"{event.name}: {event.detail}")))

                return await work(service, listener)
        finally:
            await service.aclose()

    return asyncio.run(main())


def _show(report: "Report") -> None:
    """The diff goes to stdout, where it can be piped to `git apply`, which passes over the rest."""
    from rich.console import Console
    from rich.syntax import Syntax
    from rich.text import Text

    from assay.core.markdown import facts, survivors

    console = Console(highlight=False, soft_wrap=True)
    if report.diff and console.is_terminal:
        console.print(Syntax(plain(report.diff), "diff", background_color="default", theme="ansi_dark"))
    elif report.diff:
        sys.stdout.buffer.write(f"{report.diff}\n".encode(errors="replace"))
        sys.stdout.flush()
    console.print(
        Text.assemble((report.verdict, f"bold {_COLOURS[report.verdict]}"), ": ", plain(report.message))
    )
    for choice in report.choices:
        console.print(Text(f"  --answer {shlex.quote(plain(choice))}"))
    rows = facts(report) + [("Missed", line) for line in survivors(report)]
    for name, value in rows + [("Note", note) for note in report.notes]:
        console.print(Text.assemble((f"  {name:<14}", "dim"), plain(" ".join(value.split()))))
    if report.unfinished or report.unloaded:
        console.print(Text("  To run the rest, raise ASSAY_TEST_BUDGET, which is in seconds."))
    if report.best_attempt:
        console.print(Text("\nThe closest attempt, which did not pass:"))
        console.print(
            Text("\n".join(f"  | {line}" for line in plain(report.best_attempt).splitlines()), "dim")
        )


def finish(report: "Report", as_json: bool, status: int = 0, **more: object) -> NoReturn:
    if as_json:
        print(json.dumps({**report.model_dump(mode="json"), **more}))
    else:
        _show(report)
    raise typer.Exit(status or exit_status(report.verdict))


def exit_status(verdict: str) -> int:
    return 1 if verdict in ("failed", "question") else 0
