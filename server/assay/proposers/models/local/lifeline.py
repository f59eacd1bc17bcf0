"""Child processes that cannot outlive their parent.

The parent holds the child's stdin open. However the parent ends, the system closes that pipe.
"""

import os
import subprocess
import sys
import tempfile
import threading

from assay.core.secrets import is_secret


def end_with_parent() -> None:
    """Called in the child."""

    def watch() -> None:
        while os.read(0, 1024):
            pass
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


class Child:
    """A module of this package, run as a process. `secret` is the first line of its stdin."""

    def __init__(self, module: str, *arguments: str, secret: str = "") -> None:
        # A file, as a pipe that nobody reads would fill up and block the child.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            # -P keeps the current folder, which may be the user's project, off the import path.
            [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env={
                name: value
                for name, value in os.environ.items()
                if not is_secret(name, value) and not name.startswith(("LLAMA_", "OPENAI_"))
            },
        )
        assert self.process.stdin
        self.process.stdin.write(f"{secret}\n".encode())

    def read_line(self) -> str:
        """Waits for a line of output. Empty if the child has ended."""
        assert self.process.stdout
        try:
            return self.process.stdout.readline().decode(errors="replace").strip()
        except (OSError, ValueError):
            return ""

    def stop(self) -> str:
        """End the child, and give the last thing that it logged."""
        self.process.kill()
        status = self.process.wait()
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        for stream in (self.process.stdin, self.process.stdout, self._log):
            if stream:
                stream.close()
        causes = [line for line in lines if "error loading model" in line] or lines
        return causes[-1][-300:] if causes else f"exit status {status}"
