"""The options of `assay check`, and `assay daemon`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from assay.cli import quick_check
from assay.cli.terminal import Json, finish, with_service
from assay.core.errors import InputError
from assay.core.task import Request
from assay.core.wording import counted, plain
from assay.service.client import find_root, tell_daemons
from assay.service.messages import Where
from assay.service.transport import stem_for

if TYPE_CHECKING:
    from assay.core.events import Listener
    from assay.core.report import Report
    from assay.service.facade import Service

daemon_app = typer.Typer(help="The background processes that keep checks quick.", no_args_is_help=True)
Workspace = Annotated[
    Path | None,
    typer.Argument(exists=True, file_okay=False, help="Only the daemon of this folder's workspace."),
]


def _show_on_github(report: dict[str, Any], strict: bool) -> int:
    """The plain output is left out, since a line of a test's message could be read as a command."""
    from assay.cli.github_output import annotations, summary

    print(*annotations(report), report["verdict"], sep="\n")
    if file := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(file, "a", encoding="utf-8", errors="replace") as page:
            page.write(summary(report))
    return quick_check.exit_status(report, strict)


def check(
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="Judge all since HEAD parted from REV.")
    ] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Judge the index, and not the working tree.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 for `unproven` too.")] = False,
    strength: Annotated[
        bool, typer.Option("--strength", help="Also seed bugs in the changed lines.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Run every test, reuse nothing, and list every failure.")
    ] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Look for an edit that mends the new failures.")] = False,
    apply: Annotated[
        bool, typer.Option("--apply", help="With --fix, write that edit if it is verified.")
    ] = False,
    github: Annotated[
        bool, typer.Option("--github", help="Write annotations and a summary for GitHub Actions.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Judge your uncommitted changes, untracked files included. Nothing is written."""
    if (apply and not fix) or (fix and staged):
        raise InputError(
            "--apply goes with --fix, and --fix works on the working tree, so not with --staged."
        )
    report = quick_check.check(base, staged, strength, everything)
    if github:
        raise typer.Exit(_show_on_github(report, strict))
    new = [finding for finding in report["findings"] if finding["level"] == "reject"]
    tests = tuple(finding["data"]["test"] for finding in new if finding["code"] == "test-failed")
    findings = [finding for finding in new if finding["code"] in ("new-diagnostic", "syntax")]
    if not (fix and (tests or findings)):
        raise typer.Exit(quick_check.show(report, as_json, strict))

    async def work(service: "Service", listener: "Listener") -> tuple["Report", bool]:
        where, request = Where(folder=Path.cwd()), Request("fix", tests=tests)
        if not tests:
            first = findings[0]
            where = Where(service.describe(where).root / first["path"], where.folder)
            request = Request("fix", lines=(first["line"], first["line"]), rule=first["data"].get("rule"))
        outcome = await service.edit(where, request, listener)
        if not apply:
            return outcome.report, False
        delivered = service.apply(where, outcome, allow_unproven=False)
        return delivered.outcome.report, delivered.written

    if not as_json:
        quick_check.show(report, False, strict)
    fixed, written = with_service(work)
    finish(fixed, as_json, status=int(not written), applied=written, check=report)


def _tell(action: str, folder: Path | None, as_json: bool, verb: str) -> None:
    stems = None if folder is None else [stem_for(find_root(str(folder)) or str(folder))]
    daemons = tell_daemons(action, stems)
    lines = [
        plain(f"{verb} for {one['root']}: process {one['pid']}, {counted(one['requests'], 'request')}")
        for one in daemons
    ]
    print(json.dumps({"daemons": daemons}) if as_json else "\n".join(lines) or "No daemon is running.")


@daemon_app.command()
def status(folder: Workspace = None, as_json: Json = False) -> None:
    """List your daemons."""
    _tell("status", folder, as_json, "Running")


@daemon_app.command()
def stop(folder: Workspace = None, as_json: Json = False) -> None:
    """End your daemons. The next check starts one again."""
    _tell("stop", folder, as_json, "Stopped")
