"""llama.cpp's server: `python -m` this module with a GGUF file.

It reads its key from stdin, where other users cannot see it, and prints its address when it is ready.
"""

import importlib
import os
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

from assay.proposers.models.local.lifeline import end_with_parent

_CONTEXT_TOKENS, _ROOMY_MACHINE = 4096, 12 * 2**30
"""A machine with that many bytes gets twice the context, which has room for tools, and costs under 1 GB more."""
_IDLE_SECONDS = 900


def _threads() -> int:
    """One for each core that may be used. llama.cpp's threads spin, so too many are worse than too few."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if sys.platform == "linux":
        limits.append(len(os.sched_getaffinity(0)))
        quota = Path("/sys/fs/cgroup/cpu.max")
        if quota.exists() and (share := quota.read_text().split())[0].isdigit():
            limits.append(max(int(share[0]) // int(share[1]), 1))
    return min(limits)


def _serve(file: str) -> None:
    key = sys.stdin.readline().strip()
    end_with_parent()
    # Whatever the library prints must not be taken for the address.
    announce = os.dup(1)
    os.dup2(2, 1)
    llama: Any = importlib.import_module("xllamacpp")  # It has no type information.
    params = llama.CommonParams()
    params.model.path = file
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = params.endpoint_slots = params.warmup = False
    params.verbosity = 1
    params.enable_reasoning = 0
    params.n_ctx = _CONTEXT_TOKENS * (2 if psutil.virtual_memory().total >= _ROOMY_MACHINE else 1)
    # A cancelled call is noticed between batches, so a long prompt must not be a single one.
    params.n_batch = params.n_ubatch = 64 if len(llama.get_device_info()) < 2 else 512
    params.cache_ram_mib = 512
    params.sleep_idle_seconds = _IDLE_SECONDS
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    # An edit mostly repeats its prompt, so the next tokens can be guessed from there and checked at once.
    params.speculative.types = [llama.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = 5
    # On a CPU, checking a wrong guess is dear, so guesses are few and short.
    params.speculative.ngram_simple.size_m = 7
    server = llama.Server(params)
    os.write(announce, f"{server.listening_address}\n".encode())
    threading.Event().wait()


if __name__ == "__main__":
    _serve(sys.argv[1])
