"""Assay as a user installs it, away from this checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mock_model import MockModel, fenced
from projects import commit, write

pytestmark = pytest.mark.services

CHECKOUT = Path(__file__).parents[2]
REPLIES = {
    "`slug`": 'def slug(title: str) -> str:\n    return "-".join(title.lower().split())',
    "`pages_read`": "def pages_read(books: list[Book]) -> int:\n    return sum(b.pages for b in books if b.finished)",
}
PROJECT = """
    -- shop.py --
    def double(n):
        return n + n
    -- test_shop.py --
    from shop import double

    def test_double():
        assert double(3) == 6
    """


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_a_check_run(tool, tmp_path, source):
    if source == "wheel":
        tool("uv", "build", "-q", "--wheel", "-o", tmp_path, CHECKOUT)
    package = next(tmp_path.glob("*.whl"), f"git+{CHECKOUT.as_uri()}")
    tool("uv", "venv", "-q", "--no-project", "-p", sys.executable, tmp_path / "assay")
    tool("uv", "pip", "install", "-q", "-p", tmp_path / "assay", "-c", CHECKOUT / "constraints.txt", package)
    assay = tmp_path / "assay/bin/assay"
    env = os.environ | {"PATH": os.defpath, "ASSAY_DAEMON": "0"}

    project = write(tmp_path / "project", PROJECT)
    commit(project)
    write(project, "-- shop.py --\ndef double(n):\n    return n * n\n")
    checked = subprocess.run(
        [assay, "check", "--json"], cwd=project, env=env, capture_output=True, check=False
    )
    assert (checked.returncode, json.loads(checked.stdout)["verdict"]) == (1, "failed")
    assert b"9 == 6" in checked.stdout

    with MockModel(
        lambda prompt: fenced(next((code for name, code in REPLIES.items() if name in prompt), ""))
    ) as model:
        demo = tool(assay, "demo", cwd=tmp_path, env=env | model.env)
    for line in ("generate slug: verified", "fix average: verified", "refine pages_read: verified"):
        assert line in demo
