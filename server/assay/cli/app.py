"""The list of commands, and the one place where bad input becomes a message and exit status 2."""

import io
import os
import signal
import sys

import typer

from assay.cli import (
    allow,
    ci,
    demo,
    doctor,
    edit,
    evaluate,
    journal,
    lessons,
    mcp,
    model,
    serve,
    solve,
    testmap,
    trace,
    verify,
)
from assay.core.errors import InputError

app = typer.Typer(
    help="Generate, fix and refine Python, with edits that have already passed your checks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    edit.fix,
    edit.generate,
    edit.refine,
    verify.verify,
    solve.solve,
    demo.demo,
    doctor.doctor,
    allow.allow,
    serve.serve,
    mcp.mcp,
    trace.trace,
    ci.ci,
):
    app.command()(command)
app.command("map")(testmap.build)
app.command("eval")(evaluate.evaluate)
app.add_typer(model.app, name="model")
app.add_typer(journal.app, name="journal")
app.add_typer(lessons.app, name="lessons")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"assay {version('assay-ls')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    pass


def _interrupt(*_: object) -> None:
    signal.raise_signal(signal.SIGINT)


def run() -> None:
    # A pipe on Windows, or a bare locale, would otherwise refuse most of Unicode.
    if isinstance(output := sys.stdout, io.TextIOWrapper):
        chosen = output.isatty() or os.environ.get("PYTHONIOENCODING")
        output.reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")
    # Being told to stop must clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, _interrupt)
    # A script's background job starts with Ctrl-C ignored, and could then never be stopped.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        app(prog_name="assay")
    except InputError as error:
        print(f"assay: {error}", file=sys.stderr)
        sys.exit(2)
