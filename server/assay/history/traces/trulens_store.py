"""The way in to TruLens: whether it is installed, where its database is, and keeping it quiet."""

import io
import logging
import os
import warnings
from collections.abc import Generator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec

from filelock import FileLock

from assay.core.errors import InputError
from assay.core.settings import Settings
from assay.history.traces.metrics import PASS_OR_FAIL, MetricScore
from assay.history.traces.tree import SpanTree
from assay.workspace.folders import data_folder


@dataclass(frozen=True)
class Recorded:
    database: str
    """Its URL, with no password."""
    scores: dict[str, dict[str, MetricScore]]
    """By trace id, then by metric, as TruLens gave them back."""

    @property
    def pass_rates(self) -> dict[str, float]:
        runs = self.scores.values()
        return {name: sum(run[name].value for run in runs) / len(runs) for name in PASS_OR_FAIL}


@contextmanager
def _undisturbed() -> Generator[None]:
    """TruLens prints as it goes. It stores scores as spans, which settings meant for a collector would drop."""
    hidden = {
        name: os.environ.pop(name) for name in list(os.environ) if name.startswith(("OTEL_", "TRULENS_"))
    }
    logging.disable(logging.WARNING)
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
        os.environ.update(hidden)


def record_in_trulens(settings: Settings, trees: Sequence[SpanTree], database: str | None = None) -> Recorded:
    """Record the runs, score them there, and read the scores back. Never call it in the language server."""
    if not all(map(find_spec, ("trulens", "trulens.core", "trulens.feedback"))):
        raise InputError("TruLens is not installed. Install it with `pip install 'assay-ls[trulens]'`.")
    import sqlalchemy
    from sqlalchemy.exc import SQLAlchemyError

    folder = data_folder(settings) / "trulens"
    url = sqlalchemy.URL.create("sqlite", database=str(folder / "default.sqlite"))
    try:
        url = sqlalchemy.make_url(database or url)
    except (SQLAlchemyError, ValueError):
        raise InputError("The database must be a SQLAlchemy URL, as in sqlite:///runs.sqlite.") from None
    trees = list({tree.trace_id: tree for tree in trees}.values())
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        # Two commands at once would each find a run missing, and each add its scores.
        with FileLock(folder / "lock"), _undisturbed():
            from trulens.core.database.exceptions import DatabaseVersionException

            from assay.history.traces.trulens_records import scored

            try:
                scores = scored(url, trees)
            except DatabaseVersionException as error:
                raise InputError(f"The TruLens database {url} is of another release: {error}") from None
    except (SQLAlchemyError, ImportError, OSError) as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0]
        raise InputError(
            f"Cannot use the TruLens database {url}: {reason}. Name another with --database."
        ) from None
    for trace_id, found in scores.items():
        if missing := PASS_OR_FAIL.keys() - found.keys():
            raise InputError(f"TruLens gave no {min(missing)} for {trace_id}. Check that {url} is writable.")
    return Recorded(str(url), scores)
