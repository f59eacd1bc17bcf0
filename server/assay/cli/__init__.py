"""The command line: one small module a command."""

import gc
import sys


def main() -> None:
    # By default, collecting takes over half of the time in which a large project's files are parsed.
    gc.set_threshold(20_000, 10, 20)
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
