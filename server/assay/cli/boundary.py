"""The one place where bad input becomes a message and exit status 2."""

import io
import os
import signal
import sys
from collections.abc import Callable

from assay.core.errors import InputError


def _interrupt(*_: object) -> None:
    signal.raise_signal(signal.SIGINT)


def _has_current_folder() -> bool:
    try:
        return bool(os.getcwd())
    except FileNotFoundError:
        return False


def guard(command: Callable[[], object]) -> None:
    # A pipe on Windows, or a bare locale, would otherwise refuse most of Unicode.
    if isinstance(output := sys.stdout, io.TextIOWrapper):
        chosen = output.isatty() or os.environ.get("PYTHONIOENCODING")
        output.reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")
    # Being told to stop must clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, _interrupt)
    # A script's background job starts with Ctrl-C ignored, and could then never be stopped.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        command()
    except InputError as error:
        print(f"assay: {error}", file=sys.stderr)
        sys.exit(2)
    except FileNotFoundError:
        if _has_current_folder():
            raise
        print("assay: The current folder has been deleted. Go to one that exists.", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
