"""Where a reply's code lands when several files could take it."""

import pytest

from assay.core.task import EarlierEdit, Target, Task
from assay.proposers.replies.code_blocks import Defect
from assay.proposers.replies.splice import splice
from assay.workspace.symbol_index import symbols_in
from mock_model import fenced

CART = "class Cart:\n    limit = 9\n\n    def __init__(self, items):\n        self.items = list(items)\n"
USER = "class User:\n    def __init__(self, name):\n        self.name = name.strip()\n"
FILES = {"cart.py": CART, "user.py": USER, "old/user.py": USER}


def place(code, files=FILES):
    guesses = tuple(symbol.target for path, text in files.items() for symbol in symbols_in(path, text))
    first = tuple(target for target in guesses if target.kind == "function")[:1]
    return splice(fenced(code), Task("fix", first, suspects=guesses), files.get)


@pytest.mark.parametrize(
    ("code", "path"),
    [
        (USER, "user.py"),
        ("def __init__(self, name):\n    self.name = name.strip()", "user.py"),
        (f"# old/user.py, lines 2-3\n{USER}", "old/user.py"),
    ],
)
def test_a_method_goes_by_its_class_its_file_and_its_likeness(code, path):
    assert place(code.replace("strip", "title")) == {path: USER.replace("strip", "title")}


def test_a_method_of_an_unknown_class_goes_nowhere():
    with pytest.raises(Defect):
        place(USER.replace("User", "Guest"))


def test_one_reply_edits_two_files_and_adds_a_test():
    equal = "    def __eq__(self, other):\n        return self.name == other.name\n"
    test = "def test_equal():\n    assert User('a') == User('a')\n"
    code = f"class Cart:\n    limit = 10\nclass User:\n{equal}# tests/test_user.py\nfrom user import User\n{test}"
    assert place(f"# cart.py\n{code}".replace("class User", "# user.py\nclass User")) == {
        "cart.py": CART.replace("9", "10"),
        "user.py": f"{USER}\n{equal}",
        "tests/test_user.py": f"from user import User\n\n\n{test}",
    }


def test_a_remark_may_change_what_the_earlier_edit_wrote():
    drafted = {"m.py": "def f():\n    return 1\n"}
    task = Task("generate", (Target("new", "m.py", 0, 0),), earlier=EarlierEdit(drafted, "", "", "Make it 2"))
    assert splice("def f():\n    return 2", task, drafted.get) == {"m.py": "def f():\n    return 2\n"}


def test_a_whole_file_is_taken_with_what_it_deletes():
    large = "import os\n" + "".join(f"\n\ndef f{n}():\n    return {n}  # Why {n}.\n" for n in range(30))
    fixed = large.replace("return 7  # Why 7.", "return 8").replace(
        "\n\ndef f9():\n    return 9  # Why 9.\n", ""
    )
    assert place(fixed, FILES | {"large.py": large}) == {"large.py": fixed}
    start = fixed[: fixed.index("def f28")]
    assert "def f29" in place(start, FILES | {"large.py": large})["large.py"]
