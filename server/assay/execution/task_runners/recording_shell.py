"""The shell that make and just are given. It writes each line of a recipe down, and runs none.

It runs a command only where the tool wants its output, as for `$(shell ...)`. Its output is then a pipe.
"""

import json
import os
import stat
import sys


def main(log: str, shell: str, *arguments: str) -> None:
    if stat.S_ISFIFO(os.fstat(1).st_mode):
        os.execvp(shell, [shell, *arguments])
    with open(log, "a+") as file:
        file.seek(0)
        number = len(file.readlines())
        print(json.dumps([[shell, *arguments], dict(os.environ), os.getcwd()]), file=file)
    sys.exit(1 if os.environ.get("_ASSAY_FAIL_AT") == str(number) else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
