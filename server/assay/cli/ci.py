"""`assay ci`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.terminal import Json, with_service
from assay.cli.verify import main_file, patched
from assay.core.wording import plain
from assay.service.messages import Where

if TYPE_CHECKING:
    from assay.checks.workflows.results import CiReport, JobResult, StepResult
    from assay.core.events import Listener
    from assay.service.facade import Service

_LAST_LINES = 30
_COLOURS = {
    **dict.fromkeys(("failed", "nothing ran"), "red"),
    **dict.fromkeys(("incomplete", "unsupported", "tolerated", "held"), "yellow"),
    "passed": "green",
}


def _line(*parts: str, status: str = "", width: int = 0) -> None:
    """`status` goes, in colour, after the first part."""
    word = typer.style(status.ljust(width), fg=_COLOURS.get(status)) if status else ""
    typer.echo(plain(parts[0]) + word + plain("".join(parts[1:])))


def _show_step(step: "StepResult", verbose: bool) -> None:
    indent = " " * 15
    _line("  ", step.name, f": {step.detail}" if step.detail else "", status=step.status, width=13)
    for install in step.installs:
        _line(f"{indent}not installed, as there is no network: {install}")
    if verbose or step.status in ("failed", "tolerated"):
        for line in step.output.splitlines() if verbose else step.last_lines(_LAST_LINES):
            _line(f"{indent}| {line}")


def _show_job(job: "JobResult", trigger: str, verbose: bool) -> None:
    _line(f"{job.title}, on {trigger}: ", f" ({job.detail})" if job.detail else "", status=job.status)
    for step in job.steps:
        _show_step(step, verbose)
    if job.folder:
        _line(f"  What it wrote is only in {job.folder}")
    _line("")


def _show(report: "CiReport", verbose: bool) -> None:
    for job in report.jobs:
        _show_job(job, report.triggers[job.workflow], verbose)
    _line("", f": {report.message}", status=report.verdict)
    for name, value in (("Sandbox", report.sandbox), *(("Note", note) for note in report.notes)):
        _line(f"  {name:<9}{value}")


def ci(
    patch: Annotated[
        Path | None, typer.Option(help="Run on the code as this diff would leave it. - is stdin.")
    ] = None,
    event: Annotated[str | None, typer.Option(help="By default push, or else pull_request.")] = None,
    branch: Annotated[
        str | None,
        typer.Option(help="The branch pushed to, or a pull request's base. By default the current one."),
    ] = None,
    job: Annotated[
        str | None, typer.Option(help="Run only this job, and those that must pass before it.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show the output of every step.")] = False,
    as_json: Json = False,
) -> None:
    """Run the project's GitHub Actions workflows in the sandbox. Nothing is written, or really deployed."""
    texts = patched(patch) if patch else {}

    async def work(service: "Service", listener: "Listener") -> "CiReport":
        where = Where(main_file(texts) if texts else None, Path.cwd(), texts)
        return await service.run_workflows(where, event, branch, job, listener)

    report = with_service(work)
    print(report.model_dump_json(ensure_ascii=True)) if as_json else _show(report, verbose)
    raise typer.Exit(0 if report.verdict in ("passed", "incomplete") else 1)
