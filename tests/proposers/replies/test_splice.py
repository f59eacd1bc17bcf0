"""Each test is a file, a reply, and the file afterwards."""

from textwrap import dedent

import pytest

from assay.core.task import Target, Task
from assay.proposers.replies.code_blocks import Defect
from assay.proposers.replies.splice import splice
from assay.syntax.symbols import function_named
from mock_model import fenced

OLD = "def f(x):\n    return x\n"
NEW = "def f(x):\n    return -x\n"


def text(code):
    return dedent(code).lstrip("\n")


def spliced(before, reply, name="f", target=None, prompt="", earlier=None):
    if not target:
        function = function_named(before, name)
        target = Target("function", "m.py", function.start, function.end, name)
    return splice(reply, Task("fix", (target,), prompt), {"m.py": before}.get, earlier)["m.py"]


def check(before, code, after, **options):
    assert spliced(text(before), fenced(text(code)), **options) == text(after)


@pytest.mark.parametrize(
    "reply",
    [
        fenced(NEW),
        NEW,
        f"Here it is:\n\n{NEW}\nThat negates it.",
        f"Sure! Here it is:\n{fenced(NEW)}\nIt now works.",
        f"```\n{NEW}```",
        f"~~~py\n{NEW}~~~",
        f"```python\n{NEW.rstrip()}```",
        f"```python\n{NEW}",
        f"<think>Perhaps\n{fenced('def f(x): return 0')}\n</think>\n{fenced(NEW)}",
        f"The fault is in\n{fenced(OLD)}\nso write\n{fenced(NEW)}",
        f"{fenced(NEW)}\nin place of\n{fenced(OLD)}",
        f"{fenced(NEW)}\nUse it so:\n{fenced('print(f(1))')}\n```text\n-1 (one)\n```",
        f"{fenced(NEW)}\n```\n>>> f(1)\n-1\n```",
        "1. Negate:\n   ```python\n   def f(x):\n       return -x\n   ```",
        fenced(NEW).replace("\n", "\r\n"),
        fenced(f"import os\n\n{NEW}\nx = f(2)\nprint(x)\nassert f(1) == -1\ndef test_f():\n    pass"),
    ],
)
def test_the_function_is_found_in_a_reply(reply):
    assert spliced(OLD, reply) == NEW


def test_a_fence_inside_a_docstring_does_not_end_the_block():
    old = 'def f(x):\n    """Use:\n\n    ```python\n    f(1)\n    ```\n    """\n    return x\n'
    new = old.replace("return x", "return -x")
    assert spliced(old, f"{fenced(new)}\nDone.") == new
    assert spliced(old, new) == new


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (" \n", "empty"),
        ("<think>I wonder", "empty"),
        ("I cannot help with that.", "no code"),
        (fenced("def g(x):\n    return 1"), "does not define `f`"),
        (fenced("def f(x):\n    return (x"), "syntax error"),
        ("def f(x):\n    y = 1\n    return (x", "syntax error"),
        (fenced("def f(x):\n    y = 1\n    # ... rest unchanged"), "leaves code out"),
        (fenced("def f(x):\n    y = 1\n    ...\n    return y"), "leaves code out"),
        (fenced("def f(x):\n    # ... rest unchanged"), "syntax error"),
        (fenced("def f(x):\n    pass"), "without a body"),
    ],
)
def test_a_reply_without_usable_code_is_a_defect(reply, reason):
    with pytest.raises(Defect, match=reason):
        spliced(OLD, reply)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("def f(x):\r\n    return x\r\n", "def f(x):\r\n    if x:\r\n        return 1\r\n    return x\r\n"),
        ("def f(x):\n\treturn x\n", "def f(x):\n\tif x:\n\t\treturn 1\n\treturn x\n"),
        ("def f(x):\n  return x  ", "def f(x):\n  if x:\n    return 1\n  return x  "),
        ("def f(x):\r\n    return 0", "def f(x):\r\n    if x:\r\n        return 1\r\n    return x"),
        (
            "a = '\u2028'\n\x0c\ndef f(x):\r\n    return x\n",
            "a = '\u2028'\n\x0c\ndef f(x):\r\n    if x:\r\n        return 1\r\n    return x\n",
        ),
    ],
)
def test_old_lines_keep_their_bytes_and_new_ones_follow_them(before, after):
    assert spliced(before, fenced("def f(x):\n    if x:\n        return 1\n    return x")) == after


def test_a_change_of_indentation_alone_is_an_edit():
    old = "def f(x):\n    for y in x:\n        g(y)\n        return x\n"
    new = old.replace("        return", "    return")
    assert spliced(old, fenced(new)) == new


@pytest.mark.parametrize(
    "form", [NEW, "    def f(x):\n        return -x", "class B:\n  def f(x):\n    return -x"]
)
def test_a_method_may_come_with_or_without_its_class_and_indent(form):
    old = "class A:\n    def f(x):\n        return 0\nclass B:\n    def f(x):\n        return x\n"
    assert spliced(old, fenced(form), "B.f") == old.replace("return x", "return -x")


@pytest.mark.parametrize("prefix", ["", "f"])
def test_strings_are_never_reindented(prefix):
    after = spliced(
        "class A:\n\tdef f(s):\n\t\treturn 0\n", f'def f(s):\n    return {prefix}"""a\n    b\n"""', "A.f"
    )
    assert after == f'class A:\n\tdef f(s):\n\t\treturn {prefix}"""a\n    b\n"""\n'


def test_what_the_user_wrote_is_kept():
    before = '''
        class A:
            @cache
            def f(self, x: int, y: "é" = 1) -> int:  # hot
                """Sum.

                >>> A().f(1)
                2
                """
                # Why we copy.
                z = x  # a copy
                # Why we add.
                return z - y  # the sum
        '''
    check(
        before,
        "def f(self, x, y=1):\n    z = x\n    return z + y",
        before.replace("z - y", "z + y"),
        name="A.f",
    )


def test_annotations_are_kept_when_a_parameter_is_added():
    check(
        "def f(x: int = 0) -> int:\n    return x\n",
        "def f(x=0, y=1):\n    return x + y",
        "def f(x: int = 0, y=1) -> int:\n    return x + y\n",
    )


def test_a_docstring_changes_only_on_request():
    old, new = (f'def f(x):\n    """{words}"""\n    return x\n' for words in ("Mine.", "Theirs."))
    assert spliced(old, new) == old
    assert spliced(old, new, prompt="Reword the docstring") == new


def test_other_functions_are_left_alone_and_new_ones_come_only_if_used():
    check(
        "def g():\n    return 1\n\n\n# About f.\ndef f(x):\n    return x\n",
        """
        import math
        import os
        BASE = 2
        def g():
            return os.sep
        def f(x):
            return g() + h(x)
        def h(x):
            return math.log(x, BASE)
        def unused():
            pass
        """,
        """
        import math


        def g():
            return 1


        BASE = 2


        def h(x):
            return math.log(x, BASE)


        # About f.
        def f(x):
            return g() + h(x)
        """,
    )


def test_a_new_method_goes_into_the_class():
    check(
        "class A:\n    def f(self):\n        return 0\n",
        "def f(self):\n    return self._g()\ndef _g(self):\n    return 1",
        "class A:\n    def f(self):\n        return self._g()\n\n    def _g(self):\n        return 1\n",
        name="A.f",
    )


def test_a_revision_may_use_what_the_last_attempt_added():
    first = spliced(OLD, "from a import b\ndef g(x):\n    return b(x)\ndef f(x):\n    return g(x)")
    second = spliced(OLD, "def f(x):\n    return -g(x)", earlier={"m.py": first})
    assert second == first.replace("return g", "return -g")


@pytest.mark.parametrize(
    ("top", "offer", "use", "after"),
    [
        ('"""Doc."""\n\n\n', "import re", "re.I", '"""Doc."""\n\nimport re\n\n\n'),
        ("#!/bin/python\n", "", "re.I", "#!/bin/python\n\nimport re\n\n\n"),
        ("import os\nimport sys\n", "import re", "re.I", "import os\nimport re\nimport sys\n"),
        ("import re\n", "import re", "re.I", "import re\n"),
        ("import yaml\n", "", "Counter", "from collections import Counter\n\nimport yaml\n"),
        ("import os\n", "import numpy as np", "np.e", "import os\n\nimport numpy as np\n"),
        ("from math import pi\n", "from math import e, tau", "e", "from math import e, pi\n"),
        ("from a import (\n    b,\n)\n", "from a import c", "c", "from a import (\n    b,\n    c,\n)\n"),
        (
            "from __future__ import annotations\n",
            "",
            "re.I",
            "from __future__ import annotations\n\nimport re\n",
        ),
        ("from mine import *\n", "", "sqrt", "from mine import *\n"),
    ],
)
def test_missing_imports_go_in_sorted(top, offer, use, after):
    new = f"def f(x):\n    return {use}\n"
    assert spliced(top + OLD, fenced(f"{offer}\n{new}")) == after + new


def test_a_syntax_error_in_the_target_can_be_fixed():
    before = 'import os\n\n@cache\ndef f(x)\n    """Doc."""\n    return x  # same\n\ndef g(): pass\n'
    check(before, OLD, before.replace("f(x)", "f(x):"))


def test_a_syntax_error_elsewhere_is_left():
    broken = "import os\n\ndef g(:\n    pass\n\n"
    after = broken.replace("os\n", "os\nimport re\n") + "def f(x):\n    return re.I\n"
    check(broken + OLD, "def f(x):\n    return re.I", after)


def test_a_property_and_its_setter_are_told_apart():
    old = "class A:\n    @property\n    def f(s):\n        return 0\n"
    old += "    @f.setter\n    def f(s, x):\n        s.x = 0\n"
    after = spliced(old, fenced(old.replace("0", "1")), target=Target("function", "m.py", 2, 4, "A.f"))
    assert after == old.replace("return 0", "return 1")


def test_new_code_goes_under_its_comment():
    check(
        "x = 1\n\n\n# Negate.\ny = 2\n",
        f"x = 5\n{NEW}print(f(1))\ndef test_f():\n    assert f(1)",
        f"x = 1\n\n\n# Negate.\n{NEW}\n\ny = 2\n",
        target=Target("new", "m.py", 4, 4),
    )


def test_new_code_may_fill_an_empty_file():
    code = "import re\n\n\ndef f(x):\n    return re.I\n"
    check("", f"{code}print(f(1))", code, target=Target("new", "m.py", 0, 0, "f"))


def test_a_new_method_takes_the_indent_of_its_class():
    before = "class A:\n  x = 1\n\n  # One.\n"
    check(
        before,
        "def f(self):\n    return 1",
        f"{before}  def f(self):\n    return 1\n",
        target=Target("new", "m.py", 4, 4),
    )


@pytest.mark.parametrize(
    ("reply", "old", "new"),
    [
        ("import os\n\nA = 2\n\ndef f(x):\n    return x\n\ndef g():\n    return A\n\nprint(g())", "1", "2"),
        ("A = 2", "1", "2"),
        (NEW, "return x", "return -x"),
    ],
)
def test_a_file_takes_all_of_itself_or_some_definitions(reply, old, new):
    before = "import os\n\nA = 1  # why\n\ndef f(x):\n    return x\n\ndef g():\n    return A\n"
    check(before, reply, before.replace(old, new), target=Target("file", "m.py", 1, 9))


def test_a_script_keeps_its_own_calls():
    check("x = 1\nprint(y)\n", "x = 1\nprint(x)", "x = 1\nprint(x)\n", target=Target("file", "m.py", 2, 2))


def test_a_long_file_takes_a_reply_to_its_excerpt():
    before = "".join(f"x{n} = {n}\n" for n in range(200))
    check(before, "x7 = -7", before.replace("x7 = 7", "x7 = -7"), target=Target("file", "m.py", 8, 8))


def test_a_reply_goes_to_the_target_that_it_defines():
    files = {"a.py": "def g():\n    return 1\n", "b.py": OLD}
    targets = Target("function", "a.py", 1, 2, "g"), Target("function", "b.py", 1, 2, "f")
    assert splice(files["a.py"] + NEW, Task("fix", targets), files.get) == {"b.py": NEW}


def test_a_table_brings_the_new_constant_that_it_uses():
    before = "import re\n\nTABLE = {'a': 1}\n\n\ndef f():\n    return TABLE\n"
    reply = fenced("PIPE = '|'\n\n\nTABLE = {'a': PIPE}")
    after = spliced(before, reply, target=Target("file", "m.py", 1, 7))
    assert after == before.replace("TABLE = {'a': 1}", "\nPIPE = '|'\n\n\nTABLE = {'a': PIPE}")


def test_a_table_brings_the_new_statements_that_amend_it():
    before = "TABLE = {'a': 1, 'b': 1}\nTABLE['c'] = 3\n\n\ndef f():\n    return TABLE\n"
    reply = fenced("TABLE = {'a': 1}\nTABLE['b'] = TABLE['a']\nTABLE['c'] = 3\nprint(TABLE)")
    after = spliced(before, reply, target=Target("file", "m.py", 1, 6))
    assert after == before.replace(", 'b': 1}", "}\nTABLE['b'] = TABLE['a']")
