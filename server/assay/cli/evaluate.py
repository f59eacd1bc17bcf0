"""`assay eval`."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from assay.core.errors import InputError
from assay.core.wording import plain


def _option(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **more)


def evaluate(
    track: Annotated[
        str,
        typer.Argument(
            metavar="TRACK",
            help="humanevalfix, humaneval, swebench, behavioural or practical; or report, to run nothing.",
        ),
    ],
    out: Annotated[Path, _option("The folder for results. A later start does only what is missing.")],
    data: Annotated[
        Path | None, _option("The tasks: a file, a folder of scenarios, or a repository.")
    ] = None,
    tasks: Annotated[int | None, _option("Run only this many tasks.", min=1)] = None,
    skip: Annotated[int, _option("Pass over this many tasks first.", min=0)] = 0,
    trials: Annotated[int, _option("Run each task this many times in each arm.", min=1, max=1000)] = 1,
    settings: Annotated[list[str] | None, _option("For every arm.", "--set", metavar="SETTING=VALUE")] = None,
    arm: Annotated[list[str] | None, _option("An arm to run.", metavar="NAME:SETTING=VALUE,...")] = None,
    compare: Annotated[
        list[str] | None, _option("Ready-made arms: feedback, search, context, lessons, tests or grading.")
    ] = None,
    baseline: Annotated[str | None, _option("The arm that the others are compared with.")] = None,
    via: Annotated[str | None, _option("engine, ide, solve, solve-no-tests, reference or empty.")] = None,
    ide: Annotated[bool, _option("Go through the simulated IDE, as --via ide.", "--ide")] = False,
    repos: Annotated[list[Path] | None, _option("For swebench: a clone, or a folder of clones.")] = None,
    cluster: Annotated[str | None, _option("Run on this Dask scheduler.", metavar="ADDRESS")] = None,
    retry_errors: Annotated[bool, _option("Run again what ended in an error.", "--retry-errors")] = False,
    as_json: Annotated[bool, _option("Print the summary as JSON, and nothing else.", "--json")] = False,
) -> None:
    """Measure Assay on a set of tasks, and compare models, prompts or settings."""
    from assay.evals.arms import parse_settings
    from assay.evals.reporting import tables
    from assay.evals.reporting.publishing import PAGE, publish
    from assay.evals.resuming import EvalOrder, carry_out
    from assay.evals.store import EvalStore
    from assay.evals.tracks.catalogue import load_track

    store = EvalStore(out)
    if track != "report":
        if ide and via not in (None, "ide"):
            raise InputError(f"--ide and --via {via} name two ways in. Give one.")
        shared = parse_settings(settings or []) | ({"via": via or "ide"} if via or ide else {})
        order = EvalOrder(
            arm or [], compare or [], shared, skip, tasks, trials, retry_errors, cluster, baseline
        )
        try:
            asyncio.run(carry_out(load_track(track, data, repos or [], _say), order, store, _say))
        except KeyboardInterrupt:
            _say("Stopped. The same command goes on from here, and `assay eval report` shows what is done.")
            raise
    summary = publish(store, baseline)
    print(summary.model_dump_json() if as_json else plain(tables.markdown(summary)))
    _say(f"The page is {store.folder / PAGE}.")


def _say(line: str) -> None:
    print(plain(line), file=sys.stderr, flush=True)
