"""The server's process: its streams, and ending cleanly however the editor goes."""

import asyncio
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import BinaryIO

from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async

from assay.lsp.server import Server

_EDITOR_POLL_SECONDS = 2


class _Stdin(asyncio.StreamReader):
    async def readexactly(self, n: int) -> bytes:
        # Let the last request's handler start, so that it sees the text that the request was about.
        await asyncio.sleep(0)
        return await super().readexactly(n)

    def pump(self, descriptor: int, loop: asyncio.AbstractEventLoop) -> None:
        """Runs in a daemon thread, since pygls's own reader would keep the process from exiting."""
        with suppress(RuntimeError):
            with suppress(OSError):
                while data := os.read(descriptor, 65536):
                    loop.call_soon_threadsafe(self.feed_data, data)
            loop.call_soon_threadsafe(self.feed_eof)


class _Stdout:
    def __init__(self, stream: BinaryIO, on_broken: asyncio.Event) -> None:
        self._stream, self._on_broken = stream, on_broken

    def write(self, data: bytes) -> None:
        try:
            self._stream.write(data)
            self._stream.flush()
        except OSError:
            self._on_broken.set()

    def close(self) -> None:
        with suppress(OSError):
            self._stream.close()


def _take_streams() -> tuple[int, BinaryIO]:
    """Move the protocol off descriptors 0 and 1, where a child process or a stray print would corrupt it."""
    source, sink = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return source, os.fdopen(sink, "wb")


def _is_a_fault(record: logging.LogRecord) -> bool:
    """pygls logs a traceback even for an error that was sent on purpose."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


async def _editor_gone(server: Server) -> None:
    """Another process may hold the editor's end of the pipe open, so end of input is not enough."""
    await server.started.wait()
    import psutil  # Not before `initialize` is answered.

    pid = server.process_id
    # An editor outside this container has a pid that cannot be seen from here.
    if pid is None or not psutil.pid_exists(pid):
        await server.exited.wait()
    while pid is not None and psutil.pid_exists(pid):
        await asyncio.sleep(_EDITOR_POLL_SECONDS)


async def _serve(source: int, sink: BinaryIO) -> int:
    loop = asyncio.get_running_loop()
    server, reader = Server(), _Stdin()
    writer = _Stdout(sink, server.exited)
    server.protocol.set_writer(writer)
    threading.Thread(target=reader.pump, args=(source, loop), daemon=True).start()
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            loop.add_signal_handler(number, server.exited.set)
    reading = run_async(threading.Event(), reader, server.protocol)
    ends = [asyncio.create_task(end) for end in (reading, server.exited.wait(), _editor_gone(server))]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    for end in ends:
        end.cancel()
    await asyncio.gather(*ends, return_exceptions=True)
    status = 0 if server.closing else 1
    await server.close()
    writer.close()
    return status


def serve() -> None:
    """Speak LSP on stdio until the editor exits."""
    logging.getLogger("pygls").setLevel(logging.ERROR)
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_a_fault)
    sys.exit(asyncio.run(_serve(*_take_streams())))
