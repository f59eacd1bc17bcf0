"""Windows has no process groups that can be ended. A Job Object holds a worker with all that it starts."""

import ctypes
import sys
from typing import Any

import psutil

START_FLAGS = 0x4 | 0x200 | 0x0800_0000 if sys.platform == "win32" else 0
"""Suspended until it is in its job, deaf to the user's Ctrl-C, and with no window."""

_EXTENDED_LIMITS = 9
_ACTIVE_PROCESSES, _JOB_MEMORY, _NO_CRASH_DIALOG, _KILL_ON_CLOSE = 0x8, 0x200, 0x400, 0x2000
_SET_QUOTA_AND_TERMINATE = 0x100 | 0x1


class _Basic(ctypes.Structure):
    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("classes", ctypes.c_uint32 * 2),
    )


class _Limits(ctypes.Structure):
    _fields_ = (
        ("basic", _Basic),
        ("io", ctypes.c_uint64 * 6),
        ("process_memory", ctypes.c_size_t),
        ("job_memory", ctypes.c_size_t),
        ("peaks", ctypes.c_size_t * 2),
    )


def _call(name: str, *arguments: object, returns: Any = ctypes.c_int) -> Any:
    windows: Any = ctypes
    function = getattr(windows.WinDLL("kernel32", use_last_error=True), name)
    function.restype = returns
    if not (result := function(*arguments)):
        raise windows.WinError(windows.get_last_error())
    return returns(result)


class JobObject:
    """Its processes end when it is closed, which the system does however Assay ends."""

    def __init__(self, pid: int, memory: int, processes: int) -> None:
        """Takes a process that was started with START_FLAGS, and lets it run. Raises OSError."""
        self._handle = _call("CreateJobObjectW", None, None, returns=ctypes.c_void_p)
        flags = _ACTIVE_PROCESSES | _JOB_MEMORY | _NO_CRASH_DIALOG | _KILL_ON_CLOSE
        limits = _Limits(basic=_Basic(flags=flags, processes=processes), job_memory=memory)
        _call(
            "SetInformationJobObject",
            self._handle,
            _EXTENDED_LIMITS,
            ctypes.byref(limits),
            ctypes.sizeof(limits),
        )
        process = _call("OpenProcess", _SET_QUOTA_AND_TERMINATE, False, pid, returns=ctypes.c_void_p)
        try:
            _call("AssignProcessToJobObject", self._handle, process)
        except OSError:
            _call("TerminateProcess", process, 1)
            raise
        finally:
            _call("CloseHandle", process)
        psutil.Process(pid).resume()

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle:
            _call("CloseHandle", handle)
