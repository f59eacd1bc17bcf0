import os
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest
from huggingface_hub import constants

import fakes
from assay.core.budget import Budget
from assay.core.events import ModelCalled
from assay.core.evidence import Attempt, Baseline
from assay.core.goal import Goal
from assay.core.secrets import Redactor
from assay.core.settings import Settings
from assay.core.task import Target, Task
from assay.proposers.base import Case, Models
from assay.proposers.completion import proposer
from assay.proposers.models.choice import choose_model
from assay.syntax.symbols import function_named
from mock_model import MockModel


class Loop:
    """The agent on the function `name` of m.py, with the test in the verifier's place."""

    def __init__(self, files, name="f", action="fix", goal=None, editor=None, secrets=(), **settings):
        chosen = Settings(**{"model": os.environ.get("ASSAY_MODEL", "none")} | settings)
        function = function_named(files["m.py"], name)
        task = Task(action, (Target("function", "m.py", function.start, function.end, name),))
        snapshot = fakes.snapshot(files)
        self.events = []
        models = Models(choose_model(chosen, Path()), editor=editor)
        shared = chosen, Budget(chosen), Redactor(secrets), self._emit, models
        self.case = Case(task, goal or Goal(), Path(), snapshot, Baseline(), *shared)
        self.candidates, self._attempt = proposer.propose(self.case), None

    def _emit(self, event):
        self.events.append(event)
        if isinstance(event, ModelCalled):
            self.case.budget.charge(event)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def round(self, *objections, repeat=False, quality=None):
        """The next candidate, which is then judged to have these objections."""
        candidate = await self.candidates.asend(self._attempt)
        self.case.budget.rounds += 1
        self._attempt = Attempt(candidate, fakes.evidence(*objections, quality=quality), repeat)
        return candidate


@pytest.fixture
def loop(no_ambient_model):
    return Loop


@pytest.fixture
def no_ambient_model(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "OLLAMA_", "ASSAY_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path / "home"))


@pytest.fixture
def serve(no_ambient_model, monkeypatch):
    """Start a mock model, and point the environment at it."""
    with ExitStack() as stack:

        def start(script):
            model = stack.enter_context(MockModel(script))
            for name, value in model.env.items():
                monkeypatch.setenv(name, value)
            return model

        yield start


@pytest.fixture
def fixed_prices(monkeypatch):
    """The library knows of changes of price ahead of their dates."""
    import genai_prices

    then = datetime(2025, 11, 1, tzinfo=UTC)
    monkeypatch.setattr(
        genai_prices, "calc_price", partial(genai_prices.calc_price, genai_request_timestamp=then)
    )


@pytest.fixture
def hub_cache(monkeypatch, tmp_path):
    """An empty cache of the hub, and a way to put a file in it."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))

    def put(repo, name):
        file = tmp_path / "hub" / f"models--{repo.replace('/', '--')}" / "snapshots" / "0" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"GGUF")
        return file

    return put
