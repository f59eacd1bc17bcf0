"""`assay/doctor` and `assay/pullModel`, for a client's first-run page."""

import asyncio
import threading
from dataclasses import asdict

from pygls.exceptions import JsonRpcRequestCancelled

from assay.core.errors import InputError
from assay.history.traces import new_trace_id
from assay.lsp.handlers.arguments import Doctor, Pull
from assay.lsp.runs import Run, Stopped
from assay.lsp.state import State


async def doctor(state: State, params: object) -> dict[str, object]:
    wanted = Doctor.parse(params or {}, "assay/doctor")
    opened = await state.sessions.open_workspace(wanted.uri)
    state.models.show(opened.workspace)
    findings = await opened.service.doctor(opened.where, paid=wanted.tryModel)
    return {"findings": [asdict(finding) for finding in findings]}


async def pull_model(state: State, params: object) -> dict[str, str]:
    wanted = Pull.parse(params or {}, "assay/pullModel")
    try:
        async with state.runs.track(
            "download the model", new_trace_id(), wanted.workDoneToken, reported=False
        ) as run:
            opened = await state.sessions.open_workspace(wanted.uri)
            setting = opened.workspace.settings.model
            name = await _pull(state, setting if setting.startswith("local:") else None, run)
    except Stopped:
        raise JsonRpcRequestCancelled("The download was cancelled.") from None
    state.models.show(opened.workspace)
    return {"model": f"local:{name}"}


async def _pull(state: State, name: str | None, run: Run) -> str:
    from assay.proposers.models.local.pull import plan_pull, pull

    download = await asyncio.to_thread(plan_pull, name)
    if download.note:
        state.editor.show(download.note)
    run.say(str(download), 0)
    loop, abandoned = asyncio.get_running_loop(), threading.Event()
    shown: tuple[str, int | None] | None = None

    def progress(doing: str, done: int, total: int) -> None:
        nonlocal shown
        # A thread cannot be cancelled, so the download is stopped from inside.
        if abandoned.is_set():
            raise InputError("The download was cancelled.")
        step = (f"{doing} ({total / 1e9:.1f} GB)", done * 100 // total) if total else (doing, None)
        if step != shown:
            shown = step
            loop.call_soon_threadsafe(run.say, *step)

    try:
        return (await asyncio.to_thread(pull, download, progress)).name
    finally:
        abandoned.set()
