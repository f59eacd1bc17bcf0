"""Carries connections from a port on the sandbox's own loopback to the same port on this machine's."""

import asyncio
import socket
from contextlib import suppress


async def _pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.close()


class Bridge:
    def __init__(self) -> None:
        self._servers: list[asyncio.Server] = []
        self._streams: set[asyncio.StreamWriter] = set()

    async def serve(self, listener: socket.socket, port: int) -> None:
        """`listener` was opened inside the sandbox. Where it leads is decided here, outside it."""

        async def carry(inner: asyncio.StreamReader, inward: asyncio.StreamWriter) -> None:
            streams = {inward}
            with suppress(OSError, asyncio.CancelledError):
                self._streams |= streams
                outer, outward = await asyncio.open_connection("localhost", port)
                streams.add(outward)
                self._streams |= streams
                await asyncio.gather(_pump(inner, outward), _pump(outer, inward))
            self._streams -= streams
            for stream in streams:
                stream.close()

        self._servers.append(await asyncio.start_server(carry, sock=listener))

    def close(self) -> None:
        for part in (*self._servers, *self._streams):
            part.close()
        self._servers.clear()
