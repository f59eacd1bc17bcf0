"""`assay demo`: a generate, a fix and a refine in the simulated IDE, with the real model."""

from __future__ import annotations

import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.padding import Padding
from rich.prompt import Confirm
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from assay.core.errors import InputError

if TYPE_CHECKING:
    from assay.ide import Ide, Json

_COLOURS = {"verified": "green", "unproven": "yellow", "question": "yellow", "clean": "blue", "failed": "red"}


@dataclass(frozen=True)
class _Scene:
    action: str
    path: str
    function: str
    story: str
    prompt: str = ""


_SCENES = (
    _Scene("generate", "bookshelf/links.py", "slug", "It has a docstring and tests, but no body."),
    _Scene("fix", "bookshelf/ratings.py", "average", "One of its tests fails."),
    _Scene("refine", "bookshelf/books.py", "pages_read", "It works.", "Use sum() instead of the loop."),
)


def demo() -> None:
    """Watch a generate, a fix and a refine on a sample project, in a simulated IDE."""
    import asyncio

    console = Console(highlight=False, markup=False)
    with tempfile.TemporaryDirectory(prefix="assay-demo-") as scratch:
        project = Path(scratch).resolve() / "bookshelf"
        shutil.copytree(_sample_project(), project, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        console.print(f"Model: {_ready_model(console, project)}. Project: a copy of the sample, in {project}")
        reports = asyncio.run(_play(console, project))
    console.rule("Summary")
    for scene, report in zip(_SCENES, reports, strict=True):
        console.print(f"{scene.action} {scene.function}:", _verdict(report))
    if any(report["verdict"] in ("failed", "question") for report in reports):
        console.print("Where no candidate passed, nothing was changed. A stronger model solves more.")
        raise typer.Exit(1)


def _sample_project() -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "demo-project"
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "fixtures" / "demo"


def _ready_model(console: Console, project: Path) -> str:
    from assay.cli.model import pull
    from assay.proposers.models.choice import choose_model, needs_consent
    from assay.proposers.models.consent import record_consent
    from assay.workspace.config import load_settings

    settings, _ = load_settings([project])
    if settings.model in ("none", "editor"):
        raise InputError(
            f"The demo needs a model, but the model setting is {settings.model}. Set it to auto."
        )
    if needs_consent(settings, project) and sys.stdin.isatty():
        allowed = Confirm.ask(
            "OPENAI_API_KEY is set. Use OpenAI for the demo?", console=console, default=False
        )
        record_consent(settings, project, allowed)
    if choose_model(settings, project) is None:
        console.print("There is no model yet, so the demo downloads the embedded one. This happens once.")
        pull()
    choice = choose_model(settings, project)
    if choice is None:
        raise InputError("The download left no model to use. Run `assay doctor` to see why.")
    return choice.label


async def _play(console: Console, project: Path) -> list[Json]:
    from assay.ide import Ide, Profile, ServerError

    # The scenes ask for each edit themselves, so nothing should be prepared behind their backs.
    settings = {"on_save": "off", "test_diagnostics": False, "pyright_diagnostics": False}
    try:
        async with Ide(project, settings=settings, profile=Profile(extensions=("events",))) as ide:
            return [await _act(console, ide, scene) for scene in _SCENES]
    except ServerError as error:
        raise InputError(str(error)) from None


async def _act(console: Console, ide: Ide, scene: _Scene) -> Json:
    from assay.core.text import split_lines
    from assay.syntax.symbols import function_named

    console.rule(f"{scene.action.capitalize()} {scene.path}::{scene.function}")
    buffer = ide.open(scene.path)
    buffer.move_after(f"def {scene.function}")
    console.print(scene.story + (f' The prompt is "{scene.prompt}"' if scene.prompt else ""))
    if function := function_named(buffer.text, scene.function):
        _show_code(console, "".join(split_lines(buffer.text)[function.start - 1 : function.end]), "python")
    judged: list[Json] = []
    with console.status("starting") as spinner:

        def watch(method: str, event: Json) -> None:
            if method == "assay/event" and event["kind"] == "stage":
                spinner.update(Text(f"{event['name']}: {event['detail']}"))
            elif method == "assay/event" and event["kind"] == "judged":
                judged.append(event)
                _show_candidate(console, len(judged), event["round"], event["diff"])

        ide.on_message = watch
        report = await ide.run(scene.action, buffer, prompt=scene.prompt)
    _show_report(console, report)
    if report["applied"]:
        await ide.save(buffer)
    return report


def _show_code(console: Console, code: str, language: str) -> None:
    syntax = Syntax(code.rstrip(), language, theme="ansi_dark", word_wrap=True)
    console.print(Padding(syntax, (1, 0, 1, 4), expand=False))


def _show_candidate(console: Console, number: int, judged: Json, diff: str) -> None:
    outcome = Text("passed", "green") if judged["passed"] else Text("rejected", "red")
    author = ", ".join(filter(None, (judged["proposer"], judged["approach"])))
    console.print(f"Candidate {number} ({author}), after {judged['seconds']:.1f} s:", outcome)
    if diff and not judged["passed"]:
        _show_code(console, diff[diff.find("@@") :], "diff")
    for objection in judged["objections"]:
        console.print(Padding(Text(objection), (0, 0, 0, 4), expand=False))


def _verdict(report: Json) -> Text:
    return Text(report["verdict"], f"bold {_COLOURS[report['verdict']]}")


def _show_report(console: Console, report: Json) -> None:
    if report["diff"]:
        _show_code(console, report["diff"], "diff")
    tests, scores = report["tests"], (report["quality_before"], report["quality"])
    rows = {
        "Result": report["message"],
        "Editor": "applied the edit" if report["applied"] else "unchanged",
        "Tests": f"{tests['passed']} of {tests['ran']} passed" if tests["ran"] else "",
        "Now passing": "\n".join(report["fixed_tests"]),
        "Diagnostics gone": "\n".join(report["diagnostics_gone"]),
        "Not proven": "\n".join(report["gaps"]),
        "Choices": "\n".join(report["choices"]),
        "Quality": " -> ".join(str(score) for score in scores if score is not None),
        "Effort": "rounds {iterations}, model calls {model_calls}, tokens {tokens}, {seconds:.1f} s".format(
            **report
        ),
        "Notes": "\n".join(report["notes"]),
        "Trace": report["trace_id"],
    }
    table = Table.grid(padding=(0, 2))
    table.add_row(Text("Verdict", "bold"), _verdict(report))
    for name, value in rows.items():
        if value:
            table.add_row(Text(name, "bold"), Text(value))
    console.print(table, "")
