"""The connection to a Dask scheduler, through which functions are called on chosen workers."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

from assay.core.errors import InputError

_CONNECT_SECONDS = 5
T = TypeVar("T")


def require_dask(what: str) -> Any:
    try:
        return import_module("distributed")
    except ImportError:
        raise InputError(f"{what} needs Dask. Install it with `pip install 'assay-ls[dask]'`.") from None


class Link:
    """Its calls raise OSError if the scheduler or the worker is lost."""

    def __init__(self) -> None:
        self._clients: dict[str, Any] = {}
        self._connecting = asyncio.Lock()

    async def _client(self, scheduler: str) -> Any:
        async with self._connecting:
            if scheduler in self._clients and self._clients[scheduler].status != "running":
                await self._close(scheduler)
            if scheduler not in self._clients:
                self._clients[scheduler] = await self._connect(scheduler)
            return self._clients[scheduler]

    async def _connect(self, scheduler: str) -> Any:
        dask = await asyncio.to_thread(require_dask, "The setting cluster")
        await asyncio.to_thread(
            dask.comm.resolve_address, scheduler
        )  # A client that fails on this leaves warnings.
        logging.getLogger("distributed.client").setLevel(
            logging.CRITICAL
        )  # It logs a lost scheduler as a crash.
        security = dask.Security(require_encryption=scheduler.startswith("tls://"))
        if security.require_encryption and not (security.tls_ca_file and security.tls_client_cert):
            raise InputError(
                f"{scheduler} needs certificates. Name them in Dask's configuration, as distributed.comm.tls.ca-file "
                "and distributed.comm.tls.client.cert."
            )
        return await dask.Client(
            scheduler, asynchronous=True, timeout=_CONNECT_SECONDS, set_as_default=False, security=security
        )

    async def workers(self, scheduler: str) -> list[str]:
        client = await self._client(scheduler)
        return sorted(await asyncio.wait_for(client.nthreads(), _CONNECT_SECONDS))

    async def call(
        self, scheduler: str, worker: str, function: Callable[..., Awaitable[T]], *arguments: object
    ) -> T:
        """A job must meet the files and the warm processes of one worker, so it is not left to Dask to place."""
        client = self._clients.get(scheduler)
        if not (client and client.scheduler):
            raise ConnectionError("the scheduler is gone")
        return (await client.run(function, *arguments, workers=[worker]))[worker]

    async def _close(self, scheduler: str) -> None:
        with suppress(OSError):
            await self._clients.pop(scheduler).close()

    async def aclose(self) -> None:
        for scheduler in list(self._clients):
            await self._close(scheduler)
