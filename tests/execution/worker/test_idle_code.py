"""Which edits to a module leave the result of a set-up as it was."""

import pytest

from assay.execution.worker.frameworks.idle_code import moved_lines, taken_from

MODULE = """import os
import sys
from stock import LIMIT, SPARE


def called():
    return os.sep * LIMIT


def idle():
    return sys.argv
"""


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("sys.argv", "1", 6),
        ("import sys\n", "", 5),
        ("import sys", "import sys\nimport re", 7),
        ("def idle():", "def more():\n    pass\n\n\ndef idle(n):", 6),
        ("import os\n", "", None),
        ("LIMIT, SPARE", "LIMIT", None),
        ("from stock", "from other", None),
        ("* LIMIT", "* 2", None),
        ("def idle", "@register\ndef idle", None),
        ("def idle", "def LIMIT", None),
        ("import sys", "import sys\nfrom other import *", None),
    ],
)
def test_only_what_the_set_up_used_counts(old, new, line):
    taken = taken_from("shop/tools.py", [b"from shop.tools import (\n    SPARE,\n)"])
    moved = moved_lines(MODULE.encode(), MODULE.replace(old, new).encode(), {6}, taken)
    assert (moved and moved[6]) == line
