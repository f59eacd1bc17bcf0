"""Whatever an earlier release stored opens whole. Each file of fixtures/stores is one release's ASSAY_HOME."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from assay.core.settings import Settings
from assay.proposers.models.consent import consent_for
from projects import cli, write

STORES = sorted((Path(__file__).parents[2] / "fixtures" / "stores").glob("*.txt"))


@pytest.mark.sample(1)
@pytest.mark.parametrize("file", STORES, ids=lambda file: file.stem)
def test_the_journal_traces_lessons_and_answers_open_whole(tmp_path, file):
    (tmp_path / "pyproject.toml").touch()
    home = write(Path(os.environ["ASSAY_HOME"]), file.read_text().replace("WORKSPACE", str(tmp_path)))
    with closing(sqlite3.connect(home / "journal.sqlite")) as journal:
        journal.executescript((home / "journal.sql").read_text())
    (trace,) = (path.stem for path in home.glob("traces/*.jsonl"))

    def said(*arguments):
        done = cli(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    entry = said("journal", "show", trace)
    assert "+    return n * 2" in entry and "rejected 4/5" in entry
    assert "assert 10 == 4" in said("trace", trace)
    assert "return n * 5" in json.dumps(json.loads(said("trace", trace, "--json")))
    assert "port 5432 and the variable DATABASE_URL" in said("allow")
    assert "retired" in next(line for line in said("lessons").splitlines() if "indexes" in line)
    assert consent_for(Settings(home=home), tmp_path) is False
