"""A check by the workspace's daemon, for front ends that have an event loop and a service of their own."""

import asyncio
import socket
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from assay.core.errors import InputError
from assay.core.events import Listener, Stage
from assay.core.report import Report
from assay.service.client import ask_daemon
from assay.service.messages import CheckCall

if TYPE_CHECKING:
    from assay.service.facade import Service


async def check_shared(fallback: "Service", call: CheckCall, listener: Listener) -> Report:
    loop, connections = asyncio.get_running_loop(), list[socket.socket]()

    def progress(message: dict[str, Any]) -> None:
        loop.call_soon_threadsafe(listener, Stage(message["stage"], message["detail"]))

    folder, request = str(fallback.describe(call.where).folder), {"call": call.model_dump(mode="json")}
    try:
        reply = await asyncio.to_thread(ask_daemon, folder, request, progress, connections.append)
    finally:
        for connection in connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
    if "error" in reply:
        raise InputError(reply["error"])
    if "report" in reply:
        return Report.model_validate(reply["report"])
    report = await fallback.check(call.where, call.request, listener, call.trace_id)
    return (
        report.model_copy(update={"notes": [reply["trouble"], *report.notes]})
        if "trouble" in reply
        else report
    )
