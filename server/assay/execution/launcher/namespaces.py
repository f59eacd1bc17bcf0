"""A file system, a network and a process table of this process's own, as bubblewrap would make them."""

import os
import struct

from .system import call

_NAMESPACES = 0x10000000 | 0x20000 | 0x40000000 | 0x20000000 | 0x8000000  # User, mount, network, PID, IPC.
_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXECUTE, _BIND, _RECURSIVE, _PRIVATE = 1, 2, 4, 8, 4096, 16384, 1 << 18
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _DETACH = 442, -100, 0x8000, 2
_PR_SET_PDEATHSIG, _SIGKILL = 1, 9
_AF_INET, _SOCK_DGRAM, _SET_INTERFACE_FLAGS, _UP = 2, 2, 0x8914, 1
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "fd/0",
    "stdout": "fd/1",
    "stderr": "fd/2",
    "ptmx": "pts/ptmx",
}


def _unshare() -> None:
    """Returns in the first process of the new namespaces, with whose end all the others end."""
    user, group = os.geteuid(), os.getegid()
    call("unshare", _NAMESPACES)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    if child := os.fork():
        os._exit(os.waitpid(child, 0)[1] != 0)  # pyright: ignore[reportPrivateUsage]
    call("prctl", _PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)


def _make_read_only(place: str, flags: int) -> None:
    attributes = struct.pack("QQQQ", _READ_ONLY, 0, 0, 0)
    call("syscall", _MOUNT_SETATTR, _AT_FDCWD, place, flags, attributes, len(attributes))


def _mount(kind: str, source: str, place: str) -> None:
    """`kind` is one of bubblewrap's options."""
    os.makedirs(os.path.dirname(place), exist_ok=True)
    if kind == "symlink":
        os.symlink(source, place)
        return
    if os.path.isdir(source):
        os.makedirs(place, exist_ok=True)
    elif not os.path.exists(place):
        os.close(os.open(place, os.O_CREAT))
    call("mount", source, place, None, _BIND | _RECURSIVE, None)
    if kind == "ro-bind":
        _make_read_only(place, _AT_RECURSIVE)


def _mount_system(stage: str) -> None:
    for name in _DEVICES:
        if os.path.exists(f"/dev/{name}"):
            _mount("bind", f"/dev/{name}", f"{stage}/dev/{name}")
    for name, target in _DEVICE_LINKS.items():
        _mount("symlink", target, f"{stage}/dev/{name}")
    for folder in ("proc", "dev/pts"):
        os.mkdir(f"{stage}/{folder}")
    call("mount", "devpts", f"{stage}/dev/pts", "devpts", _NO_SUID, "newinstance,ptmxmode=0666")
    # Read-only, because root could otherwise change the kernel's settings.
    call("mount", "proc", f"{stage}/proc", "proc", _READ_ONLY | _NO_SUID | _NO_DEVICES | _NO_EXECUTE, None)


def enter(mounts: list[list[str]], stage: str) -> None:
    """Afterwards only the `mounts` exist. `stage` is an empty folder to put them together in."""
    _unshare()
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    call("mount", "tmpfs", stage, "tmpfs", _NO_SUID, "mode=0755")
    _mount_system(stage)
    for kind, source, place in mounts:
        _mount(kind, source, stage + place)
    os.chdir(stage)
    call("pivot_root", ".", ".")
    call("umount2", ".", _DETACH)
    _make_read_only("/", 0)
    control = call("socket", _AF_INET, _SOCK_DGRAM, 0)
    call("ioctl", control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    os.close(control)
