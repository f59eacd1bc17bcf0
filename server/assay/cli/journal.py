"""`assay journal`."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from assay.cli.terminal import here
from assay.core.errors import InputError
from assay.core.wording import plain

if TYPE_CHECKING:
    from assay.history.journal import Entry

app = typer.Typer(help="List and search what earlier runs did, and say what you made of one.")
_Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
_Id = Annotated[str, typer.Argument(metavar="ID", help="A run's trace_id, or its start.")]


def _reaction(entry: "Entry") -> str:
    return " ".join([*entry.feedback[-1:], *([f"{entry.rating}/5"] if entry.rating else [])])


@app.callback(invoke_without_command=True)
def journal(
    context: typer.Context,
    search: Annotated[str, typer.Option(help="Only runs that hold all of these words.")] = "",
    everywhere: Annotated[bool, typer.Option("--all", help="Every workspace, not only this one.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most runs to list.")] = 20,
    as_json: _Json = False,
) -> None:
    if context.invoked_subcommand:
        return
    from assay.history.journal import Journal

    root, settings = here()
    entries = Journal(settings).entries(None if everywhere else root, words=search.split(), limit=limit)
    if as_json:
        print(json.dumps([entry.model_dump(mode="json") for entry in entries]))
        return
    for entry in entries:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.at))
        target = str(Path(entry.workspace, entry.target)) if everywhere else entry.target
        row = f"{entry.trace_id[:8]}  {when}  {entry.verdict:<8}  {entry.action or '':<8}  {target}  {_reaction(entry)}"
        print(plain(row).replace("\n", " ").rstrip())
    if not entries:
        print("No run matches." if search else "No run is recorded here. --all lists every workspace.")


@app.command()
def show(trace_id: _Id, as_json: _Json = False) -> None:
    """Show one run in full."""
    from assay.history.journal import Journal

    entry = Journal(here()[1]).entry(trace_id)
    if as_json:
        print(entry.model_dump_json())
        return
    review = entry.review
    attempts = (
        f"{tried.approach or 'handed in'}: {'passed' if tried.passed else tried.objections[-1].splitlines()[0]}"
        for tried in entry.attempts
    )
    rows = {
        "Task": [f"{entry.action} {entry.target}", entry.prompt, *entry.problem.splitlines()],
        "Why": [entry.why],
        "Attempts": attempts,
        "Result": [f"{entry.verdict}: {entry.message}"],
        "Lessons": [*entry.lessons, *(f"{name} (withheld)" for name in entry.withheld)],
        "Self-review": [f"{review.scores} ({review.label})", review.comment] if review else [],
        "Next steps": entry.next_steps,
        "You": [_reaction(entry)],
    }
    for name, values in rows.items():
        for number, value in enumerate(filter(None, values)):
            print(plain(f"{'' if number else name:<13}{' '.join(value.split())}"))
    if entry.diff:
        print(plain(f"\n{entry.diff}"), end="")


def _mark(
    trace_id: str, kind: Literal["accepted", "rejected", "undone", "rated"], rating: int | None = None
) -> None:
    from assay.history.journal import Journal

    settings = here()[1]
    if not settings.journal:
        raise InputError("The journal is off. Set ASSAY_JOURNAL=1 to write to it.")
    entry = Journal(settings).entry(trace_id)
    if kind != "rated" and not entry.diff:
        raise InputError(f"The run {entry.trace_id[:8]} offered no edit. It can still be rated.")
    Journal(settings).mark(entry.trace_id, kind, rating)
    print(f"Noted: {entry.trace_id[:8]} was {kind}{f' {rating} of 5' if rating else ''}.")


@app.command()
def accept(trace_id: _Id) -> None:
    """Note that you used a run's edit."""
    _mark(trace_id, "accepted")


@app.command()
def reject(trace_id: _Id) -> None:
    """Note that you turned a run's edit down. It will not be offered again."""
    _mark(trace_id, "rejected")


@app.command()
def rate(trace_id: _Id, rating: Annotated[int, typer.Argument(min=1, max=5)]) -> None:
    """Rate a run from 1 to 5."""
    _mark(trace_id, "rated", rating)
