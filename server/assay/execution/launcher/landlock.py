"""Confining this process and its children with Linux's Landlock."""

import ctypes
import os
import struct
import sys

from .system import call, renounce_privileges

TCP_SINCE, SIGNALS_SINCE, UNIX_SOCKETS_SINCE = 4, 6, 9
"""The version of Landlock that first confines each."""

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_PATH_RULE, _PORT_RULE = 1, 2
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REFER, _TRUNCATE, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 16
_RIGHTS_SINCE = {1: (1 << 13) - 1, 2: _REFER, 3: _TRUNCATE, UNIX_SOCKETS_SINCE: _RESOLVE_UNIX}
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _RESOLVE_UNIX
_CONNECT_TCP = 2
_ABSTRACT_SOCKETS_AND_SIGNALS = 3


def version() -> int:
    """The kernel's Landlock version, or 0."""
    if sys.platform != "linux":
        return 0
    return max(0, ctypes.CDLL(None).syscall(_CREATE, None, 0, 1))


def _open_ports(ruleset: int, closed: list[int]) -> None:
    """Landlock knows ports but not addresses, and a test's own server may take any port that is free."""
    add, pack = ctypes.CDLL(None).syscall, struct.Struct("QQ").pack
    for port in set(range(1, 65536)).difference(closed):
        add(_ADD_RULE, ruleset, _PORT_RULE, pack(_CONNECT_TCP, port), 0)


def confine(readable: list[str], writable: list[str], closed_ports: list[int]) -> None:
    abi = version()
    everything = sum(rights for since, rights in _RIGHTS_SINCE.items() if abi >= since)
    network = _CONNECT_TCP if closed_ports and abi >= TCP_SINCE else 0
    scope = _ABSTRACT_SOCKETS_AND_SIGNALS if abi >= SIGNALS_SINCE else 0
    attributes = struct.pack("QQQ", everything, network, scope)
    ruleset = call("syscall", _CREATE, attributes, len(attributes), 0)
    for paths, rights in ((readable, _EXECUTE | _READ_FILE | _READ_DIR), (writable, everything)):
        for path in filter(os.path.exists, paths):
            place = os.open(path, os.O_PATH)
            allowed = rights if os.path.isdir(path) else rights & _FILE_RIGHTS
            call("syscall", _ADD_RULE, ruleset, _PATH_RULE, struct.pack("=Qi", allowed, place), 0)
            os.close(place)
    if network:
        _open_ports(ruleset, closed_ports)
    renounce_privileges()
    call("syscall", _RESTRICT, ruleset, 0)
    os.close(ruleset)
