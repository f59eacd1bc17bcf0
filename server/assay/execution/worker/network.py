"""Noting what Python's sockets try to reach, and refusing it where the sandbox has no network of its own."""

from __future__ import annotations

import errno
import os
import sys
from typing import Any

from . import access_log
from .redirect import inside

_AF_UNIX, _SOCK_STREAM, _EAI_AGAIN = 1, 1, -3
_NEVER_FOUND = (".invalid", ".test", ".example")
"""Reserved names, which do not resolve outside either."""


def is_local(host: Any) -> bool:
    name = os.fsdecode(host or "").lower().rstrip(".").removeprefix("::ffff:")
    if name.startswith("127.") and name.replace(".", "").isdigit():
        return True
    own = ("", "localhost", "::1", "::", "0.0.0.0", sys.modules["_socket"].gethostname().lower())
    return name in own or name.endswith(".localhost")


def _is_address(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def _is_internet(address: Any) -> bool:
    return isinstance(address, tuple) and isinstance(address[0], (str, bytes))


class Network:
    def __init__(self, setup: dict[str, Any]) -> None:
        self._shared = not setup["isolated"]
        self._ports, self._scratch = setup["ports"], setup["scratch"]
        self._sockets = [os.path.realpath(path) for path in setup["sockets"]]

    def _refuse(self, number: int) -> None:
        if self._shared:
            raise OSError(number, os.strerror(number))

    def _to_path(self, address: Any) -> None:
        path = os.fsdecode(address if isinstance(address, str) else bytes(address))
        if path and not path.startswith("\0") and not inside(os.path.realpath(path), self._scratch):
            access_log.note("socket", os.path.abspath(path))
            if os.path.realpath(path) not in self._sockets:
                self._refuse(errno.ENOENT)

    def send(self, sock: Any, address: Any) -> None:
        if address is None:
            return
        if sock.family == _AF_UNIX:
            self._to_path(address)
        elif not _is_internet(address):
            return
        elif not is_local(address[0]):
            access_log.note("host", address[0])
            self._refuse(errno.ENETUNREACH)
        elif sock.type == _SOCK_STREAM:
            access_log.note("port", address[1])
            if self._shared and address[1] not in self._ports and address[1] in access_log.foreign_ports():
                self._refuse(errno.ECONNREFUSED)

    def bind(self, sock: Any, address: Any) -> None:
        if sock.family == _AF_UNIX and isinstance(address, str):
            access_log.note("bound", os.path.abspath(address))
        elif _is_internet(address) and address[1]:
            access_log.note("bound", address[1])

    def look_up(self, host: Any, *_: object) -> None:
        if not isinstance(host, (str, bytes)) or is_local(host) or _is_address(name := os.fsdecode(host)):
            return
        if not name.endswith(_NEVER_FOUND):
            access_log.note("host", name)
        if self._shared:
            raise sys.modules["_socket"].gaierror(_EAI_AGAIN, "Temporary failure in name resolution")

    def hooks(self) -> dict[str, Any]:
        return {
            **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), self.send),
            **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname"), self.look_up),
            "socket.bind": self.bind,
        }
