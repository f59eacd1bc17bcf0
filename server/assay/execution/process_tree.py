"""A worker with everything below it: what it may use in all, and how it is ended."""

from contextlib import suppress

import psutil

MEMORY = 4 << 30
PROCESSES = 512


def end_tree(pid: int) -> None:
    """End a process that we started, with everything below it."""
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        parent.suspend()  # So that it starts nothing new, and orphans still come to it.
        for _ in range(50):
            alive = [child for child in parent.children(recursive=True) if _kill(child)]
            if not alive:
                break
        parent.kill()


def _kill(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        if process.status() != psutil.STATUS_ZOMBIE:
            process.kill()
            return True
    return False


def _memory(process: psutil.Process, exact: bool) -> int:
    """The quick measure counts a page again for each fork that shares it."""
    with suppress(psutil.Error):
        shared_once = getattr(process.memory_full_info(), "pss", 0) if exact and psutil.LINUX else 0
        return shared_once or process.memory_info().rss
    return 0


def excess(pid: int) -> str | None:
    """The limit that the tree is over. The system's own limits hold for each process, and not for root."""
    try:
        tree = psutil.Process(pid).children(recursive=True) + [psutil.Process(pid)]
    except psutil.Error:
        return None
    if len(tree) > PROCESSES:
        return f"it was stopped for running more than {PROCESSES} processes"
    if all(sum(_memory(process, exact) for process in tree) > MEMORY for exact in (False, True)):
        return f"it was stopped for using more than {MEMORY >> 20} MB of memory"
    return None
