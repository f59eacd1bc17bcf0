"""Assay's own files, when they cannot be read or written."""

import errno
import os

import pytest

from assay.core.errors import InputError, cannot_write
from assay.workspace.allowances import allowance_for
from assay.workspace.config import load_settings
from assay.workspace.folders import config_file


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize(
    ("data", "line"),
    [
        (b"# A comment\nci = yes\n", 2),
        (b"\xef\xbb\xbfci = true\r\n\r\nci = false\r\n", 3),
        (b'ci = true\ncheckers = [\n  "ruff",\n\n', 2),
        (b'ci = true\ninstructions = """Be\nbrief\n', 2),
        (b"ci = true\n# caf\xe9\n", 2),
        ("ci = true\n\u00a0search = false\n".encode(), 2),
        ("ci = true\n".encode("utf-16"), 1),
    ],
)
def test_settings_that_do_not_parse_name_their_line(tmp_path, own, data, line):
    file = config_file() if own else tmp_path / "pyproject.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    with pytest.raises(InputError, match=f"{file.name}, line {line}: "):
        load_settings([tmp_path])


def test_allowances_that_do_not_parse_name_their_line(tmp_path):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().with_name("allowed.json").write_text('{\n"version": 1,,\n}', encoding="utf-8-sig")
    with pytest.raises(InputError, match="line 2"):
        allowance_for(tmp_path)


@pytest.mark.parametrize(
    ("number", "cure"), [(errno.ENOSPC, "Make room"), (errno.EACCES, "a folder of yours")]
)
def test_the_cure_for_a_failed_write_fits_its_cause(number, cure):
    assert cure in str(cannot_write("traces", OSError(number, os.strerror(number))))
