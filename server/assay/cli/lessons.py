"""`assay lessons`."""

import asyncio
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from assay.cli.terminal import here
from assay.core.errors import InputError
from assay.core.wording import counted, plain

if TYPE_CHECKING:
    from assay.core.settings import Settings
    from assay.history.lessons import Lesson

app = typer.Typer(help="List the lessons that the agent is given, with their evidence, and learn new ones.")
_Id = Annotated[str, typer.Argument(metavar="ID")]
_COMMANDS = {"active": "accept", "retired": "retire"}


def _say(text: str) -> None:
    print(plain(text), file=sys.stderr)


def _loaded() -> "tuple[Path, Settings, list[Lesson]]":
    from assay.history.lessons import load_lessons

    root, settings = here()
    found, notices = load_lessons(settings, root)
    for notice in notices:
        _say(f"assay: {notice}")
    return root, settings, found


def _show(row: dict[str, Any]) -> None:
    lines = [f"{row['id']} ({row['source']}, {row['status']}): {row['title']}"]
    if row["problem"]:
        lines.append(f"  {row['problem']}")
    if trial := row["trial"]:
        lines.append(
            f"  In its trial: helped on {trial['helped']}, hurt on {trial['hurt']}, of {trial['tasks']} tasks"
        )
    given, withheld = row["given"], row["withheld"]
    if given["runs"] or withheld["runs"]:
        counts = " with it, ".join(
            f"{side['successes']} of {side['runs']} runs" for side in (given, withheld)
        )
        lines.append(f"  Succeeded: {counts} with it left out: {row['effect'] or 'no detectable difference'}")
    if gain := row["gain"]:
        estimate, low, high = (f"{100 * gain[end]:+.0f}" for end in ("estimate", "low", "high"))
        lines.append(f"  Its gain is {estimate} points (99% interval: {low} to {high})")
    for found in row["corrections"]:
        cure = f" Run `assay lessons {_COMMANDS[found['status']]} {row['id']}`." if found["status"] else ""
        lines.append(f"  {found['reason']}{cure}")
    print(plain("\n".join(lines)))


@app.callback(invoke_without_command=True)
def lessons(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")] = False,
) -> None:
    if context.invoked_subcommand:
        return
    from assay.evals.learning.trials import corrections, effect_in_use, gain_in_use
    from assay.history.bandit import arms_of, why_never_given
    from assay.history.journal import Journal

    _, settings, found = _loaded()
    arms = arms_of(Journal(settings).with_lessons())
    rows = [
        {
            **{
                name: str(getattr(lesson, name))
                for name in ("id", "source", "status", "title", "file", "text")
            },
            "problem": why_never_given(lesson),
            "trial": lesson.trial and lesson.trial.model_dump(),
            **asdict(arms[lesson.id]),
            "effect": effect_in_use(arms[lesson.id]),
            "gain": (gain := gain_in_use(arms[lesson.id])) and asdict(gain),
            "corrections": [*map(asdict, corrections(lesson.status, lesson.trial, arms[lesson.id]))],
        }
        for lesson in found
    ]
    for row in () if as_json else rows:
        _show(row)
    if as_json or not rows:
        print(json.dumps(rows) if as_json else "There are no lessons.")


def _set_status(name: str, status: str) -> None:
    from assay.history.lessons import with_status

    _, settings, found = _loaded()
    if not (lesson := next((lesson for lesson in found if lesson.id == name), None)):
        raise InputError(f"There is no lesson {name!r}. `assay lessons` lists them.")
    print(plain(f"{name} is {status}, in {with_status(settings, lesson, status).file}."))


@app.command()
def accept(name: _Id) -> None:
    """Start giving a lesson to the agent."""
    _set_status(name, "active")


@app.command()
def retire(name: _Id) -> None:
    """Stop giving a lesson to the agent."""
    _set_status(name, "retired")


@app.command()
def learn(
    evals: Annotated[list[Path] | None, typer.Argument(help="Folders that `assay eval --out` wrote.")] = None,
    track: Annotated[str, typer.Option(help="The eval track on which drafts are tried.")] = "behavioural",
    data: Annotated[Path | None, typer.Option(help="That track's tasks, as for `assay eval`.")] = None,
    repos: Annotated[list[Path] | None, typer.Option(help="For swebench, as for `assay eval`.")] = None,
    tasks: Annotated[int, typer.Option(min=1, help="The most tasks in a draft's trial.")] = 20,
    trials: Annotated[int, typer.Option(min=1, help="Runs of each task, with and without the draft.")] = 1,
    drafts: Annotated[
        int, typer.Option(min=0, help="The most lessons to draft. 0 only lists the groups.")
    ] = 1,
) -> None:
    """Group the failures in the journal and in evals, draft lessons, and propose those that pass a trial."""
    import tempfile

    from assay.evals.arms import resolved
    from assay.evals.learning.teacher import Teacher, failures_in
    from assay.evals.learning.trials import grouped
    from assay.evals.results import Arm
    from assay.evals.store import EvalStore
    from assay.evals.tracks.catalogue import load_track
    from assay.history.journal import Journal

    root, settings, known = _loaded()
    stores = [store for store in map(EvalStore, evals or ()) if store.manifest()]
    results = [result for store in stores for result in store.results()]
    groups = grouped(failures_in(results, Journal(settings).entries(root)))
    for group in groups:
        print(
            plain(f"{counted(len(group.sources) + len(group.others), 'task')} failed with: {group.keyword}")
        )
    fresh = [group for group in groups if group.name not in {lesson.id for lesson in known}][:drafts]
    if not fresh:
        print("Nothing to draft." if groups else "No failure has been seen on more than one task.")
        return

    async def main(scratch: Path) -> None:
        source = load_track(track, data, repos or [], _say)
        shared = dict(source.defaults)
        found = await source.tasks(
            EvalStore(scratch), resolved(Arm(name="trial", settings=shared), scratch), None
        )
        async for one in Teacher(settings, root, found, shared, tasks, trials, _say).learn(fresh):
            figures = (
                f"helped on {one.trial.helped} and hurt on {one.trial.hurt} of {one.trial.tasks} other tasks"
            )
            offer = one.lesson and f"Read {one.lesson.file}, then run `assay lessons accept {one.lesson.id}`."
            dropped = "It hurts" if one.effect else "That is no detectable difference"
            print(
                plain(
                    f"{one.group.name}: {one.rule}\n  It {figures}. {offer or f'{dropped}, so it is dropped.'}"
                )
            )

    with tempfile.TemporaryDirectory(prefix="assay-learn-") as scratch:
        asyncio.run(main(Path(scratch)))
