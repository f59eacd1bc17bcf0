"""Whatever a model says, reading it gives an edit or a reason, and never a crash."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.core.task import Target, Task
from assay.proposers.replies.code_blocks import Defect
from assay.proposers.replies.splice import splice
from assay.syntax.symbols import function_named, parse

FILES = [
    'import os\n\n\ndef f(n):\n    """Doc."""\n    # Why.\n    return n\n\n\ndef g():\n    return 1\n',
    "class A:\r\n\t@property\r\n\tdef f(n):\r\n\t\treturn n\r\n\r\n\tdef g(self): return 1",
]
STATEMENTS = [
    "def f(n):",
    "async def f(n: int = 1) -> int:",
    "def f(n): return 2",
    "def g():",
    "class A:",
    "def f(",
    "):",
]
STATEMENTS += [
    "return n + 1",
    "pass",
    "...",
    "x = h(n)",
    "import math",
    "from a import *",
    "@cache",
    "if n:",
    "else:",
]
NOISE = [
    "```",
    "```python",
    "~~~",
    '"""',
    "'''",
    "<think>",
    "</think>",
    "# é😋",
    "\\",
    "\0",
    "\f",
    "\u2028",
    "\ud800",
]
NOISE += ["Here you go:", '{"arguments": {"code": "def f(n): return 3"}}', "<tool_call>", "(" * 300, ""]

lines = st.tuples(
    st.sampled_from(["", "", "    ", "    ", "\t", "        ", " "]),
    st.sampled_from(STATEMENTS * 3 + NOISE),
    st.sampled_from(["\n", "\n", "\n", "\r\n", "\r", " "]),
).map("".join)
bodies = st.lists(lines, max_size=8).map("".join)
replies = st.text() | bodies | bodies.map(lambda more: f"```python\ndef f(n):\n    return -n\n{more}```")


@pytest.mark.parametrize("examples", [200, pytest.param(1500, marks=pytest.mark.slow)])
def test_any_reply_gives_an_edit_or_a_defect(examples):
    cases = given(replies, st.sampled_from(FILES), st.sampled_from(["function", "new", "file"]))
    settings(derandomize=True, max_examples=examples, database=None, deadline=None)(cases(check_reply))()


def check_reply(reply, text, kind):
    name = "f" if text.startswith("import") else "A.f"
    function = function_named(text, name)
    target = Target(kind, "m.py", function.start, function.end, name if kind == "function" else None)
    try:
        texts = splice(reply, Task("fix", (target,)), {"m.py": text}.get)
    except Defect as defect:
        assert str(defect)
    else:
        if kind == "function" and parse(texts["m.py"]):
            assert function_named(texts["m.py"], name.replace("f", "g"))
