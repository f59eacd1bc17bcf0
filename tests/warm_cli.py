"""Runs `assay` in forks of a process that has imported it, which saves from one to three seconds a command.

Each command still has its own process, folder, environment, streams and exit status.
"""

import atexit
import gc
import json
import os
import subprocess
import sys
import tempfile
import threading
from functools import cache
from importlib import import_module
from pathlib import Path

_STREAMS = ("stdin", "stdout", "stderr")
_turn = threading.Lock()


@cache
def _parent():
    pipe = subprocess.PIPE
    process = subprocess.Popen([sys.executable, __file__], stdin=pipe, stdout=pipe, text=True, bufsize=1)
    atexit.register(process.communicate)
    return process


def run(arguments, cwd, env, stdin):
    with _turn, tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in _STREAMS]
        for file, text in zip(files, (stdin or "", "", ""), strict=True):
            file.write_text(text, encoding="utf-8")
        print(json.dumps([arguments, os.path.abspath(cwd), env, folder]), file=_parent().stdin)
        status = int(_parent().stdout.readline())
        return subprocess.CompletedProcess(arguments, status, *(f.read_text("utf-8") for f in files[1:]))


def _wait_for_command():
    """Returns only in a fork."""
    gc.set_threshold(20_000, 10, 20)
    for module in ("cli.app", "engine.session"):
        import_module(f"assay.{module}")
    with open(0, closefd=False) as requests:
        for line in requests:
            request = json.loads(line)
            if "OPENAI_BASE_URL" in request[2]:
                import_module("assay.proposers.models.client")
            gc.freeze()
            if not (pid := os.fork()):
                return request
            os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _become(arguments, cwd, env, folder):
    for descriptor, name in enumerate(_STREAMS):
        with open(Path(folder, name), "r+b") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments
    import_module("assay.cli").main()


if __name__ == "__main__":
    del sys.path[0]
    _become(*_wait_for_command())
