"""The command line: one small module a command."""

import atexit
import gc
import sys


def main() -> None:
    # By default, collecting takes over half of the time in which a large project's files are parsed.
    gc.set_threshold(20_000, 10, 20)
    # A thread that copies files waits this long after each one, while another thread computes. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    # This spares the last collection of garbage, which would go through all that is loaded.
    atexit.register(gc.freeze)
    if sys.argv[1:] in (["serve"], ["serve", "--stdio"]):
        # An editor is waiting, so skip loading the other commands.
        from assay.lsp import serve

        serve()
        return
    from assay.cli import boundary, quick_check

    if sys.argv[1:2] == ["check"] and quick_check.FLAGS.issuperset(sys.argv[2:]):
        boundary.guard(lambda: quick_check.run(sys.argv[2:]))
    from assay.cli.app import run

    boundary.guard(run)
