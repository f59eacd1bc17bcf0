"""Confines itself on Linux, then becomes the worker, so that not even a `.pth` file runs unconfined.

It runs in Assay's own interpreter without `site`, so it uses only relative imports and the standard library.
"""

import json
import os
import sys

from . import landlock, namespaces


def main() -> None:
    setup = json.loads(sys.argv[1])
    try:
        if setup["mounts"]:
            namespaces.enter(setup["mounts"], setup["stage"])
        landlock.confine(setup["readable"], setup["writable"], setup["closed_ports"])
        os.chdir(setup["folder"])
        if setup["command"]:
            os.execv(setup["command"][0], setup["command"])
    except OSError as error:
        sys.exit(f"the sandbox could not be set up ({error})")
