"""The loop and the verdict, on values."""

import asyncio
from types import SimpleNamespace

import pytest

from assay.checks.context import CheckContext
from assay.checks.verify import CheckStage, verify
from assay.core.budget import Budget
from assay.core.errors import CheckError, ModelError
from assay.core.evidence import Attempt, Baseline, Quality
from assay.core.finding import gap, note, reject
from assay.core.goal import Goal
from assay.core.question import Question
from assay.core.settings import Settings
from assay.core.task import Candidate
from assay.core.verdict import pick_verdict
from assay.engine.solving.loop import Loop
from assay.engine.solving.ranking import best_of
from assay.proposers.base import Case, Hint
from assay.workspace.steps.plan import Steps
from fakes import change, evidence

EVIDENCE = {
    "wrong": evidence("It fails."),
    "right": evidence(quality=Quality(100)),
    "unproven": evidence(gaps=["no test ran it"]),
    "clumsy": evidence(quality=Quality(50, ("too complex",), before=100)),
    "as clumsy as before": evidence(quality=Quality(50, before=50)),
}


class Scripted:
    """Proposes its steps in turn, and keeps what it was given."""

    def __init__(self, *steps, by_model=False):
        self.steps, self.by_model, self.sent, self.case = steps, by_model, [], None

    async def propose(self, case):
        self.case = case
        for step in self.steps:
            if isinstance(step, Exception):
                raise step
            named = isinstance(step, str)
            self.sent.append((yield Candidate(approach=step, by_model=self.by_model) if named else step))


async def loop(*proposers, **settings):
    chosen, seen = Settings(**settings), []
    case = Case(None, Goal(), None, None, Baseline(), chosen, Budget(chosen), None, lambda _: None)

    async def judge(candidate):
        case.budget.rounds += candidate.by_model
        seen.append(name := candidate.approach)
        return Attempt(candidate, EVIDENCE[name.rstrip("0123456789")], repeat=name in seen[:-1])

    async def review(attempt):
        return attempt

    tried = Loop(case, proposers, SimpleNamespace(verify=judge, review=review))
    stopped = await tried.run()
    best = best_of(tried.attempts)
    return seen, best and best.candidate.approach, stopped


async def test_the_first_edit_that_passes_ends_it_and_each_proposer_hears_its_evidence():
    first, second, third = (
        Scripted("wrong1", Hint("line 3")),
        Scripted("wrong2", "unproven", "right"),
        Scripted(),
    )
    assert await loop(first, second, third) == (["wrong1", "wrong2", "unproven"], "unproven", None)
    assert [attempt.evidence for attempt in second.sent] == [EVIDENCE["wrong"]]
    assert (second.case.hints, len(second.case.attempts), third.case) == (("line 3",), 1, None)


@pytest.mark.parametrize(
    ("steps", "by_model", "tried", "best"),
    [
        (["clumsy", "right"], True, 2, "right"),
        (["clumsy", "wrong", "right"], True, 2, "clumsy"),
        (["clumsy", ModelError("gone")], True, 1, "clumsy"),
        (["clumsy", "right"], False, 1, "clumsy"),
        (["as clumsy as before", "right"], True, 1, "as clumsy as before"),
        ([f"wrong{n}" for n in range(9)], True, 5, None),
        ([f"wrong{n}" for n in range(9)], False, 9, None),
        ([Candidate(approach="right", question=Question("Which?", ())), "unproven"], False, 2, "unproven"),
    ],
)
async def test_when_it_stops_and_what_it_keeps(steps, by_model, tried, best):
    seen, kept, _ = await loop(Scripted(*steps, by_model=by_model))
    assert (len(seen), kept) == (tried, best)


async def test_a_model_that_repeats_itself_or_is_gone():
    assert await loop(Scripted(*["wrong"] * 5, by_model=True)) == (
        ["wrong"] * 4,
        None,
        "the model kept giving the same edit",
    )
    with pytest.raises(ModelError):
        await loop(Scripted("wrong", ModelError("gone")))


@pytest.mark.parametrize(
    ("found", "changed", "asks", "verdict"),
    [
        ("right", True, False, "verified"),
        ("right", False, False, "clean"),
        ("unproven", True, False, "unproven"),
        ("unproven", False, False, "unproven"),
        ("wrong", True, False, "failed"),
        ("right", True, True, "question"),
    ],
)
def test_the_verdict(found, changed, asks, verdict):
    assert pick_verdict(EVIDENCE[found], changed=changed, asks=asks) == verdict


def check(name, *findings, error=None, wait=None):
    async def run(*_):
        await (wait or asyncio.sleep(0))
        if error:
            raise error
        return findings

    return SimpleNamespace(__name__=name, run=run)


async def found_by(*stages, thorough=False):
    tester = SimpleNamespace(state=SimpleNamespace(steps=lambda _: Steps()))
    found = await verify(change({}, {"a.py": ""}), Goal(), CheckContext(tester, None, thorough), stages)
    return [(finding.check, finding.level) for finding in found.findings]


async def test_a_check_that_cannot_run_is_a_gap_and_only_a_rejection_ends_the_rest():
    stages = [
        CheckStage([check("a", note("n", "Noted.")), check("b", error=CheckError("It crashed."))]),
        CheckStage([check("c", reject("r", "No."))], conclusive=False),
        CheckStage([check("d", gap("g", "unseen"))]),
    ]
    quick = [("a", "note"), ("b", "gap"), ("c", "reject")]
    assert [await found_by(*stages), await found_by(*stages, thorough=True)] == [
        quick,
        [*quick, ("d", "gap")],
    ]
    endless = check("e", wait=asyncio.Future())
    assert await found_by(CheckStage([check("c", reject("r", "No.")), endless])) == [("c", "reject")]
