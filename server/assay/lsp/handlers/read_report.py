"""`assay/readReport` and `assay/history`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

from assay.core.errors import InputError
from assay.core.events import Judged
from assay.core.markdown import render
from assay.core.settings import Settings
from assay.core.verdict import abort
from assay.history.traces import store
from assay.lsp.arguments import ScopeArgument, ScopedTrace
from assay.lsp.state import ServerState

_MOST_RUNS = 30


def _rendered(settings: Settings, trace_id: str) -> str:
    report = store.read_report(settings, trace_id)
    judged = [one for one in store.read_trace(settings, trace_id) if one.get("event") == Judged.__name__]
    rounds = (tried.model_dump(mode="json") for tried in report.rounds)
    return render(report, [next((one["diff"] for one in judged if one["round"] == r), "") for r in rounds])


async def read_report(state: ServerState, params: object) -> dict[str, str]:
    """With no trace, the last run that the user asked this server for, or else the last in any folder."""
    wanted = ScopedTrace.parse(params or {}, "assay/readReport")
    settings = (await state.sessions.open_workspace(wanted.uri)).workspace.settings
    if wanted.trace_id is not None:
        return {"markdown": _rendered(settings, wanted.trace_id)}
    last = state.progress_bars.last
    if last:
        with suppress(InputError):
            return {"markdown": _rendered(settings, last.trace_id)}
        if last.error:  # It ended before it had a trace.
            return {"markdown": render(abort(last.trace_id, last.error))}
    if not (runs := await _recent(state, wanted.uri, 1)):
        return {"markdown": "There is no report yet. Fix, generate, refine or check something first.\n"}
    return {"markdown": _rendered(settings, runs[0]["trace_id"])}


async def history(state: ServerState, params: object) -> dict[str, object]:
    return {"runs": await _recent(state, ScopeArgument.parse(params or {}, "assay/history").uri, _MOST_RUNS)}


def _summary(settings: Settings, trace_id: str, at: float) -> dict[str, Any] | None:
    with suppress(InputError):
        fields = {"trace_id", "action", "target", "verdict", "message"}
        return store.read_report(settings, trace_id).model_dump(include=fields) | {"at": at}
    return None


def _without_repeated_checks(runs: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """An open page of checks would otherwise crowd out all else. Of several in a row, the newest stays."""
    for is_check, group in groupby(runs, lambda run: run["action"] == "check"):
        yield from islice(group, 1 if is_check else None)


async def _recent(state: ServerState, uri: str | None, count: int) -> list[dict[str, Any]]:
    """The runs that have ended, newest first."""
    runs: dict[str, dict[str, Any]] = {}
    for place in [uri] if uri else state.documents.folder_uris or [d.uri for d in state.documents.all()]:
        workspace = (await state.sessions.open_workspace(place)).workspace
        found = store.recent_traces(workspace.settings, workspace.root)
        ended = filter(None, (_summary(workspace.settings, *one) for one in found))
        for run in islice(_without_repeated_checks(ended), count):
            runs[run["trace_id"]] = run | {"workspace": workspace.root.name}
    return sorted(runs.values(), key=lambda run: -run["at"])[:count]
