"""`assay fix`, `assay generate` and `assay refine`."""

import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer

from assay.cli.terminal import Json, finish, plain, with_engine
from assay.core.errors import InputError
from assay.core.task import Request
from assay.core.wording import listed

if TYPE_CHECKING:
    from assay.core.events import Listener
    from assay.core.report import Report
    from assay.engine.session import Engine, Outcome, Session

_WRAPPING: dict[str, Any] = {"width": 72, "break_long_words": False, "break_on_hyphens": False}


@dataclass(frozen=True)
class _Delivery:
    """What is to become of the edit."""

    apply: bool
    allow_unproven: bool
    commit: bool

    def check(self, session: "Session") -> None:
        from assay.workspace.committing import repository_top

        if self.commit and self.apply:
            raise InputError(
                "--commit leaves the work tree alone, and --apply writes to it. Give one of them."
            )
        if self.commit and self.allow_unproven:
            raise InputError(
                "--commit takes only a verified edit. Leave out --allow-unproven, or use --apply."
            )
        if self.commit:
            repository_top(session.root)


def _noted(report: "Report", *notes: str) -> "Report":
    return report.model_copy(update={"notes": [*report.notes, *notes]})


def _stale(report: "Report", file: Exception, undone: str) -> "Report":
    message = f"{file} changed while Assay was working on it, so nothing was {undone}. Run it again."
    stale = {
        "verdict": "failed",
        "message": message,
        "diff": "",
        "best_attempt": report.diff,
        "proposer": None,
    }
    return report.model_copy(update=stale)


def _texts(outcome: "Outcome") -> dict[Path, tuple[str | None, str]]:
    return {change.file: (change.old, change.new) for change in outcome.changes}


def _applied(outcome: "Outcome", allow_unproven: bool) -> tuple["Report", bool]:
    from assay.workspace.writing import StaleError, write_edit

    report = outcome.report
    if report.verdict == "unproven" and not allow_unproven:
        return _noted(
            report, "Not written, because it is unproven. Add --allow-unproven to write it anyway."
        ), False
    if report.verdict not in ("verified", "unproven"):
        return report, False
    try:
        write_edit(_texts(outcome))
    except StaleError as error:
        return _stale(report, error, "written"), False
    return report, True


def _commit_message(subject: str, report: "Report") -> str:
    from assay.core.markdown import facts

    rows = [*facts(report), *(("Note", note) for note in report.notes)]
    evidence = (
        textwrap.fill(f"{name}: {value}", subsequent_indent="  ", **_WRAPPING) for name, value in rows
    )
    summary = textwrap.fill(f"Verified by Assay. {report.message}", **_WRAPPING)
    return plain("\n".join([subject, "", summary, "", *evidence, ""]))


def _committed(session: "Session", outcome: "Outcome", action: str) -> tuple["Report", str | None]:
    """The report, and the new branch."""
    from assay.workspace.committing import commit_edit
    from assay.workspace.writing import StaleError

    report = outcome.report
    if report.verdict == "unproven":
        return _noted(report, "Not committed, because it is unproven."), None
    if report.verdict != "verified":
        return report, None
    paths = [change.file.relative_to(session.root).as_posix() for change in outcome.changes]
    target = outcome.task and outcome.task.target
    function = target.name if target and paths == [target.path] else ""
    subject = f"{action.capitalize()} {f'{function} in ' if function else ''}{listed(paths, 2)}"
    name = f"{action} {function or Path(paths[0]).stem}"
    stamps = (outcome.snapshot or session.snapshot).disk.stamps()
    try:
        done = commit_edit(session.project, stamps, _texts(outcome), name, _commit_message(subject, report))
    except StaleError as error:
        return _stale(report, error, "committed"), None
    notes = {
        "It was verified with your uncommitted changes, so those are a commit before it": done.earlier,
        "Left off the branch, as git does not track their changes, though tests could read them": done.left_out,
    }
    return _noted(
        report, *(f"{note}: {listed(files)}." for note, files in notes.items() if files)
    ), done.branch


def _deliver(session: "Session", outcome: "Outcome", action: str, how: _Delivery, as_json: bool) -> NoReturn:
    from assay.history.journal import Journal

    report, written, branch = outcome.report, False, None
    if how.commit:
        report, branch = _committed(session, outcome, action)
    elif how.apply:
        report, written = _applied(outcome, how.allow_unproven)
    if written or branch:
        Journal(session.settings).note(report.trace_id, "accepted")
        files = ", ".join(change.file.name for change in outcome.changes)
        done = f"Committed to the new branch {branch}." if branch else f"Wrote {files}."
        report = report if as_json else report.model_copy(update={"message": f"{report.message} {done}"})
    finish(report, as_json, applied=written, branch=branch)


def _command(action: Literal["fix", "generate", "refine"], summary: str) -> Callable[..., None]:
    def command(
        target: Annotated[
            str,
            typer.Argument(
                metavar="[FILE[::FUNCTION]]", help="FUNCTION may be Class.method.", show_default=False
            ),
        ] = "",
        prompt: Annotated[str, typer.Option(help="What is wanted.", show_default=False)] = "",
        apply: Annotated[
            bool, typer.Option("--apply", help="Write a verified edit. Otherwise only a diff is printed.")
        ] = False,
        allow_unproven: Annotated[
            bool, typer.Option("--allow-unproven", help="With --apply, write an unproven edit too.")
        ] = False,
        commit: Annotated[
            bool,
            typer.Option("--commit", help="Put a verified edit on a new branch. Your files are left alone."),
        ] = False,
        answer: Annotated[str | None, typer.Option(help="One of the choices of an earlier question.")] = None,
        model: Annotated[str | None, typer.Option(help="Overrides ASSAY_MODEL.")] = None,
        as_json: Json = False,
    ) -> None:
        name, _, function = target.partition("::")
        place = Path(name) if name else None
        is_folder = bool(place and place.is_dir())
        if function and (not place or is_folder):
            raise InputError(f"{target} names a function but no file. Write FILE::FUNCTION.")
        if place and not place.exists() and not (action == "generate" and prompt and place.parent.is_dir()):
            raise InputError(f"There is no file {place}. Check the path.")

        how = _Delivery(apply, allow_unproven, commit)

        async def work(engine: "Engine", listener: "Listener") -> tuple["Session", "Outcome"]:
            file, folder = (None, place) if is_folder else (place, Path.cwd())
            session = engine.open(file, folder=folder, flags={"model": model})
            how.check(session)
            if as_json:
                for notice in session.notices:
                    print(f"assay: {notice}", file=sys.stderr)
            return session, await session.run(
                Request(action, function or None, None, prompt.strip(), answer), listener
            )

        _deliver(*with_engine(work), action, how, as_json)

    command.__name__, command.__doc__ = action, summary
    return command


fix = _command("fix", "Fix failing tests or findings. With no target, start from the failing tests.")
generate = _command("generate", "Fill in a stub, or write new code from a prompt.")
refine = _command("refine", "Improve a working function without changing what it does.")
