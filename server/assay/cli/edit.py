"""`assay fix`, `assay generate` and `assay refine`."""

import codecs
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer

from assay.cli.terminal import Json, finish, with_service
from assay.core.errors import InputError
from assay.core.task import Request
from assay.service.messages import Delivered, Where

if TYPE_CHECKING:
    from assay.core.events import Listener
    from assay.service.facade import Service

_LONGEST_PROMPT = 100_000


def _check_options(apply: bool, allow_unproven: bool, commit: bool) -> None:
    if commit and apply:
        raise InputError("--commit leaves the work tree alone, and --apply writes to it. Give one of them.")
    if commit and allow_unproven:
        raise InputError("--commit takes only a verified edit. Leave out --allow-unproven, or use --apply.")


def _read_prompt(prompt: str) -> str:
    if prompt == "-":
        data = sys.stdin.buffer.read(4 * _LONGEST_PROMPT + 4)
        # PowerShell writes UTF-16.
        encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        if not (prompt := data.decode(encoding, errors="replace").replace("\r\n", "\n")).strip():
            raise InputError("The prompt on stdin is empty.")
    if len(prompt) > _LONGEST_PROMPT:
        raise InputError(f"The prompt is over {_LONGEST_PROMPT:,} characters. Give the part that matters.")
    return prompt.strip()


def deliver(delivered: "Delivered", as_json: bool) -> NoReturn:
    report, branch = delivered.outcome.report, delivered.branch
    if (delivered.written or branch) and not as_json:
        files = ", ".join(change.file.name for change in delivered.outcome.changes)
        done = f"Committed to the new branch {branch}." if branch else f"Wrote {files}."
        report = report.model_copy(update={"message": f"{report.message} {done}"})
    finish(report, as_json, applied=delivered.written, branch=branch)


def locate(target: str, creating: bool = False) -> tuple[Path | None, Path | None, str | None]:
    """The file, the folder and the function. With `creating`, the file need not exist."""
    name, _, function = target.partition("::")
    place = Path(name) if name else None
    is_folder = bool(place and place.is_dir())
    if function and (not place or is_folder):
        raise InputError(f"{target} names a function but no file. Write FILE::FUNCTION.")
    if place and not place.exists() and not (creating and place.parent.is_dir()):
        raise InputError(f"There is no file {place}. Check the path.")
    return (None, place, None) if is_folder else (place, Path.cwd(), function or None)


def _command(action: Literal["fix", "generate", "refine"], summary: str) -> Callable[..., None]:
    def command(
        target: Annotated[
            str,
            typer.Argument(
                metavar="[FILE[::FUNCTION]]", help="FUNCTION may be Class.method.", show_default=False
            ),
        ] = "",
        prompt: Annotated[
            str, typer.Option(help="What is wanted, or an issue's text. `-` reads stdin.", show_default=False)
        ] = "",
        go_on: Annotated[
            bool,
            typer.Option("--continue", help="Go on from the last edit here. The prompt says what to change."),
        ] = False,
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
        file, folder, function = locate(target, creating=action == "generate" and bool(prompt))
        _check_options(apply, allow_unproven, commit)
        if go_on and file:
            raise InputError("--continue keeps the target of the last edit. Leave out the file.")
        request = Request(
            action, function, None, _read_prompt(prompt), answer, continues="last" if go_on else None
        )

        async def work(service: "Service", listener: "Listener") -> Delivered:
            where = Where(file, folder, flags={"model": model})
            for notice in service.describe(where).notices if as_json else ():
                print(f"assay: {notice}", file=sys.stderr)
            if commit:
                service.check_committable(where)
                return service.commit(where, await service.edit(where, request, listener))
            outcome = await service.edit(where, request, listener)
            return service.apply(where, outcome, allow_unproven) if apply else Delivered(outcome)

        deliver(with_service(work), as_json)

    command.__name__, command.__doc__ = action, summary
    return command


fix = _command("fix", "Fix failing tests, findings or a reported bug. With no target, Assay finds the place.")
generate = _command("generate", "Fill in a stub, or write new code or a whole feature from a prompt.")
refine = _command("refine", "Improve, rename or move working code without changing what it does.")
