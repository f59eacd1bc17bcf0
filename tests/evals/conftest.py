from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def _lean_tasks(lean_python, monkeypatch):
    """Tasks have no project of their own, so the evals would run their tests in Assay's Python."""
    for module in ("harness", "tracks.catalogue", "behavioural.running"):
        monkeypatch.setattr(f"assay.evals.{module}.sys", SimpleNamespace(executable=lean_python))
