"""The list of commands."""

import typer

from assay.cli import (
    affected,
    allow,
    check,
    ci,
    demo,
    doctor,
    edit,
    evaluate,
    hook,
    journal,
    lessons,
    mcp,
    model,
    serve,
    solve,
    strengthen,
    testmap,
    trace,
    verify,
)

app = typer.Typer(
    help="Generate, fix and refine Python, with edits that have already passed your checks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    check.check,
    affected.affected,
    edit.fix,
    edit.generate,
    edit.refine,
    verify.verify,
    strengthen.strengthen,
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
app.add_typer(check.daemon_app, name="daemon")
app.add_typer(hook.app, name="hook")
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


def run() -> None:
    app(prog_name="assay")
