"""Calls into Linux for which Python 3.11 has no function."""

import ctypes
import os
import struct

_CAPABILITY_VERSION = 0x20080522
_PR_SET_NO_NEW_PRIVS = 38


def call(function: str, *arguments: int | str | bytes | None) -> int:
    values = (ctypes.c_long(a) if isinstance(a, int) else a and os.fsencode(a) for a in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*values)
    if result < 0:
        paths = " ".join(argument for argument in arguments if isinstance(argument, str))
        raise OSError(ctypes.get_errno(), f"{function} {paths}: {os.strerror(ctypes.get_errno())}")
    return result


def renounce_privileges() -> None:
    """For good: running another program does not bring them back, even to root."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))
