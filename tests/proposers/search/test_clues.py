"""Edits that follow from a message alone."""

from types import SimpleNamespace

import pytest

from assay.core.diagnostic import Diagnostic
from assay.core.evidence import Baseline
from assay.core.goal import Goal
from assay.core.snapshot import Snapshot
from assay.core.task import Target, Task
from assay.proposers.search.clues import clued_candidates
from assay.workspace.files import Files
from assay.workspace.project import find_project
from projects import write

PACKAGE = """
    -- shop/__init__.py --
    -- shop/money.py --
    import numpy as np

    def in_cents(amount, rounding=None): ...
"""
METHOD = "class A:\n    def __init__(self):\n        self.total = 0\n\n    def f(%s):\n        return %s\n"


@pytest.mark.parametrize(
    ("message", "before", "after"),
    [
        (
            "Undefined name `lenght`",
            "def f(length):\n    return lenght\n",
            "def f(length):\n    return length\n",
        ),
        (
            "Undefined name `math`",
            "def f(a):\r\n    return math.sqrt(a)\r\n",
            "import math\r\n\r\n\r\ndef f(a):\r\n    return math.sqrt(a)\r\n",
        ),
        (
            '"Counter" is not defined',
            "import os\n\nA = Counter()\n",
            "import os\nfrom collections import Counter\n\nA = Counter()\n",
        ),
        ("Undefined name `np`", "A = np.zeros(1)\n", "import numpy as np\n\nA = np.zeros(1)\n"),
        (
            "Undefined name `in_cents`",
            "A = in_cents(1)\n",
            "from shop.money import in_cents\n\nA = in_cents(1)\n",
        ),
        ("Undefined name `total`", METHOD % ("self", "total"), METHOD % ("self", "self.total")),
        ("Undefined name `self`", METHOD % ("n", "self.total"), METHOD % ("self, n", "self.total")),
        (
            'Cannot access attribute "totl" for class "A*"',
            METHOD % ("self", "self.totl"),
            METHOD % ("self", "self.total"),
        ),
        ('Cannot access attribute "apend" for class "list[int]"', "[1].apend(2)\n", "[1].append(2)\n"),
        ('"sqr" is not a known attribute of module "math"', "math.sqr(2)\n", "math.sqrt(2)\n"),
        ('No parameter named "roundng"', "in_cents(1, roundng=2)\n", "in_cents(1, rounding=2)\n"),
        (
            '"in_cent" is unknown import symbol',
            "from shop.money import in_cent\n",
            "from shop.money import in_cents\n",
        ),
        ("reportUnusedCoroutine", "async def f():\n    g(1)\n", "async def f():\n    await g(1)\n"),
        ("reportUnusedExpression", "def f(a):\n    a + 1\n", "def f(a):\n    return a + 1\n"),
        (
            "must return value on all code paths",
            "def f(a):\n    b = a\n",
            "def f(a):\n    b = a\n    return b\n",
        ),
        ("Undefined name `zzyzx`", "def f(a):\n    return zzyzx\n", None),
    ],
)
def test_the_likeliest_cure(tmp_path, message, before, after):
    write(tmp_path, PACKAGE)
    line = before.count("\n")
    case = SimpleNamespace(
        task=Task("fix", (Target("file", "shop/cart.py", line, line),)),
        snapshot=Snapshot(Files(find_project(tmp_path, tmp_path)), {"shop/cart.py": before}),
        baseline=Baseline(),
        goal=Goal(must_clear=(Diagnostic("pyright", "shop/cart.py", line, 0, line, 1, "", message),)),
    )
    assert next((found.texts["shop/cart.py"] for found in clued_candidates(case)), None) == after
