"""`assay/doctor` and `assay/pullModel`, for a client's first-run page."""

import asyncio
import threading
from dataclasses import asdict

from pygls.exceptions import JsonRpcRequestCancelled

from assay.core.errors import InputError
from assay.history.traces.store import new_trace_id
from assay.lsp.arguments import DoctorArgument, PullArgument
from assay.lsp.client.progress import EditorProgress, Stopped
from assay.lsp.state import ServerState


async def doctor(state: ServerState, params: object) -> dict[str, object]:
    wanted = DoctorArgument.parse(params or {}, "assay/doctor")
    opened = await state.sessions.open_workspace(wanted.uri)
    state.models.show(opened.workspace)
    findings = await opened.service.doctor(opened.where, paid=wanted.tryModel)
    return {"findings": [asdict(finding) for finding in findings]}


async def pull_model(state: ServerState, params: object) -> dict[str, str]:
    wanted = PullArgument.parse(params or {}, "assay/pullModel")
    try:
        async with state.progress_bars.track(
            "download the model", new_trace_id(), wanted.workDoneToken, reported=False
        ) as progress:
            opened = await state.sessions.open_workspace(wanted.uri)
            setting = opened.workspace.settings.model
            name = await _pull(state, setting if setting.startswith("local:") else None, progress)
    except Stopped:
        raise JsonRpcRequestCancelled("The download was cancelled.") from None
    state.models.show(opened.workspace)
    return {"model": f"local:{name}"}


async def _pull(state: ServerState, name: str | None, progress: EditorProgress) -> str:
    from assay.proposers.models.local.pull import plan_pull, pull

    download = await asyncio.to_thread(plan_pull, name)
    if download.note:
        state.editor.show(download.note)
    progress.say(str(download), 0)
    loop, abandoned = asyncio.get_running_loop(), threading.Event()
    shown: tuple[str, int | None] | None = None

    def on_progress(doing: str, done: int, total: int) -> None:
        nonlocal shown
        # A thread cannot be cancelled, so the download is stopped from inside.
        if abandoned.is_set():
            raise InputError("The download was cancelled.")
        step = (f"{doing} ({total / 1e9:.1f} GB)", done * 100 // total) if total else (doing, None)
        if step != shown:
            shown = step
            loop.call_soon_threadsafe(progress.say, *step)

    try:
        return (await asyncio.to_thread(pull, download, on_progress)).name
    finally:
        abandoned.set()
