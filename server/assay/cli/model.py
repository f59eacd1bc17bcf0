"""`assay model`: show, download and allow models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.terminal import here

if TYPE_CHECKING:
    from assay.proposers.models.local.pull import Download

app = typer.Typer(help="Show which model is in use, download one, or allow OpenAI.")


@app.callback(invoke_without_command=True)
def status(context: typer.Context) -> None:
    if context.invoked_subcommand:
        return
    from assay.proposers.models.choice import HOW_TO_GET_A_MODEL, choose_model, needs_consent

    root, settings = here()
    choice = choose_model(settings, root)
    if not choice:
        typer.echo(f"Model: none. {HOW_TO_GET_A_MODEL}")
        return
    typer.echo(f"Model: {choice.label}")
    if choice.weights:
        typer.echo(f"It runs on this machine, from {choice.weights.checkpoint or choice.weights.file}.")
    elif choice.url:
        typer.echo(f"Code is sent to {choice.destination}.")
    if needs_consent(settings, root):
        typer.echo("OPENAI_API_KEY is set. `assay model allow` lets this workspace's code go to OpenAI.")


def pull_showing_progress(download: "Download") -> None:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

    from assay.proposers.models.local.pull import pull

    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), DownloadColumn(), TimeRemainingColumn()
    said: set[str] = set()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None, visible=False)

        def show(doing: str, done: int, total: int) -> None:
            bar.update(task, description=doing, completed=done, total=total, visible=bool(total))
            # A log has no bar, so it gets a line for each tenth.
            line = f"{doing}: {done * 10 // total * 10}%" if total else f"{doing}..."
            if line not in said and not (total and console.is_terminal):
                said.add(line)
                console.print(line, markup=False, highlight=False, soft_wrap=True)

        pull(download, show)


@app.command()
def pull(
    name: Annotated[
        str | None,
        typer.Argument(
            help="OWNER/REPO or OWNER/REPO/FILE.gguf on the hub. By default, the best for this machine."
        ),
    ] = None,
) -> None:
    """Download a model that runs on this machine."""
    from assay.proposers.models.local.pull import plan_pull
    from assay.proposers.models.local.store import default_weights

    _, settings = here()
    configured = settings.model if settings.model.startswith("local:") else None
    download = plan_pull(name or configured)
    if download.note:
        typer.echo(download.note)
    typer.echo(f"Model: {download}")
    pull_showing_progress(download)
    default = default_weights() if settings.model == "auto" else None
    in_use = configured == f"local:{download.name}" or (default and default.name == download.name)
    typer.echo("It is ready." if in_use else f"It is ready. To use it, set ASSAY_MODEL=local:{download.name}")


def _answer(allowed: bool) -> Path:
    from assay.proposers.models.consent import record_consent

    root, settings = here()
    record_consent(settings, root, allowed)
    return root


@app.command()
def allow() -> None:
    """Let this workspace's code go to OpenAI when the model is `auto` and OPENAI_API_KEY is set."""
    typer.echo(f"Code in {_answer(True)} may now go to OpenAI. `assay model deny` takes that back.")


@app.command()
def deny() -> None:
    """Keep this workspace's code from OpenAI when the model is `auto`."""
    typer.echo(f"Code in {_answer(False)} will not go to OpenAI, unless ASSAY_MODEL names it.")
