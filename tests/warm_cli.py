"""Runs `assay` in forks of a process that has imported it, which saves from one to three seconds a start.

`command()` gives a small client. It hands its streams, folder and environment to a fork, and exits as the fork
does. So the fork is no child of the test: to look at a real process or its start-up, use `python -m assay`.
"""

import gc
import json
import os
import select
import signal
import socket
import sys
from importlib import import_module

address = None
"""Where the warm process listens, while there is one."""


def command(*arguments):
    start = ["-I", "-S", __file__, address] if address else ["-P", "-m", "assay"]
    return [sys.executable, *start, *map(str, arguments)]


def _ask(place, *arguments):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
        line.connect(place)
        socket.send_fds(line, [json.dumps([arguments, os.getcwd(), dict(os.environ)]).encode()], [0, 1, 2])
        sys.exit(int(line.recv(16)))


def _preload(arguments, variables):
    for module, wanted in {
        "cli.app": True,
        "service.facade": True,
        "lsp": "serve" in arguments,
        "mcp": "mcp" in arguments,
        "proposers.models.client": "OPENAI_BASE_URL" in variables,
    }.items():
        if wanted:
            import_module(f"assay.{module}")
    gc.freeze()


def _supervise(line):
    """Returns only in a fork. Its parent reports its status, or ends it if the client has gone."""
    ended, alive = os.pipe()
    if not (pid := os.fork()):
        return
    os.close(alive)
    try:
        if line in select.select([line, ended], [], [])[0]:
            os.kill(pid, signal.SIGKILL)
        line.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def _accept(listener):
    """Returns only in a fork, with a client's streams and request. It ends when its own input does."""
    while 0 not in select.select([listener, 0], [], [])[0]:
        line, _ = listener.accept()
        request, streams, *_ = socket.recv_fds(line, 1 << 20, 3)
        arguments, folder, variables = json.loads(request)
        _preload(arguments, variables)
        if not os.fork():
            listener.close()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            _supervise(line)
            line.close()
            return arguments, folder, variables
        for descriptor in (line.detach(), *streams):
            os.close(descriptor)
    os._exit(0)


def _serve(descriptor):
    gc.set_threshold(20_000, 10, 20)
    sys.argv[1:], folder, variables = _accept(socket.socket(fileno=descriptor))
    # The old stream objects remember what they were first opened on.
    sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    import_module("assay.cli").main()


if __name__ == "__main__":
    _serve(int(sys.argv[1])) if sys.argv[1].isdigit() else _ask(*sys.argv[1:])
