"""A patch as people save it does what the plain one does."""

import pytest

from assay.core.errors import InputError
from assay.workspace.patches import apply_patch
from projects import commit, git

OLD, NEW = "# coding: latin-1\nx = 'é'\ny = 1\n", "# coding: latin-1\nx = 'é'\ny = 2\n"
PATCH = "--- a/m.py\n+++ b/m.py\n@@ -1,3 +1,3 @@\n # coding: latin-1\n x = 'é'\n-y = 1\n+y = 2\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "patch",
    [
        PATCH.encode("latin-1"),
        PATCH.encode(),
        PATCH.encode("utf-8-sig"),
        PATCH.replace("\n", "\r\n").encode("utf-16"),
        PATCH.replace("\n", "\r\n").encode("latin-1"),
        PATCH.replace("a/", "").replace("b/", "").encode(),
        f"Some words.\n{PATCH}\nverified: 1 test passed.\n".encode(),
        b"--- a/m.py\n+++ b/m.py\n@@ -3 +3 @@\n-y = 1\n+y = 2",
    ],
)
def test_however_it_was_saved(patch, ending):
    (new,) = apply_patch(patch, lambda _: OLD.replace("\n", ending).encode("latin-1")).values()
    assert (new.decode("latin-1") if isinstance(new, bytes) else new) == NEW.replace("\n", ending)


def test_whatever_git_can_write(tmp_path):
    before = {"old name.py": b"a = 1\nb = 2\n", "gone.py": b"c = 3\n"}
    for path, data in before.items():
        (tmp_path / path).write_bytes(data)
    commit(tmp_path)
    git(tmp_path, "mv", "old name.py", "café.py")
    git(tmp_path, "rm", "-q", "gone.py")
    (tmp_path / "empty.py").touch()
    (tmp_path / "logo.png").write_bytes(b"\0\xff")
    git(tmp_path, "add", "-A")
    after = {"café.py": before["old name.py"], "empty.py": b"", "logo.png": b"\0\xff"}
    patch = git(tmp_path, "diff", "--cached", "--binary").encode()
    assert apply_patch(patch, before.get) == dict.fromkeys(before) | after


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        ("x = 1\n", "not a unified diff"),
        (PATCH.replace("m.py", "../m.py"), "outside"),
        (PATCH, "does not apply"),
    ],
)
def test_a_bad_one_is_refused_with_its_cause(patch, said):
    with pytest.raises(InputError, match=said):
        apply_patch(patch.encode(), lambda _: b"z = 0\n")
