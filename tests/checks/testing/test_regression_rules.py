"""What a result on the head means, given the base's."""

from types import SimpleNamespace

import pytest

from assay.checks.testing.regression_rules import Rules, rules_for
from assay.core.goal import Goal
from assay.core.results import TestId
from assay.execution.suite import Suite
from assay.testing.baseline import Survey
from fakes import change, result, run_of

A, B = TestId("test_m.py::test_a"), TestId("test_m.py::test_b")


def survey(*results, relevant=(), flaky=(), **fields):
    run = run_of(*results, **fields)
    return Survey(
        SimpleNamespace(relevant=frozenset(relevant)), Suite(), run, run.collected, flaky=frozenset(flaky)
    )


def codes(findings):
    return [finding.code for finding in findings]


@pytest.mark.parametrize(
    ("before", "now", "counts"),
    [
        ("passed", "failed", True),
        ("passed", "skipped", True),
        ("passed", "blocked", True),
        ("skipped", "failed", True),
        ("failed", "failed", False),
        ("failed", "skipped", False),
        ("skipped", "skipped", False),
        ("blocked", "blocked", False),
        ("failed", "passed", False),
    ],
)
def test_only_what_is_worse_counts(before, now, counts):
    assert Rules(survey(result(A, before))).counts_against(result(A, now)) is counts


def test_a_goal_counts_though_it_failed_before_and_a_flaky_test_never_does():
    assert Rules(survey(result(A, "failed")), frozenset([A])).counts_against(result(A, "failed"))
    assert not Rules(survey(result(A), flaky=[A])).counts_against(result(A, "failed"))


def test_a_file_that_no_longer_loads_counts_unless_it_never_did():
    broken = result("test_m.py", "failed")
    assert Rules(survey(result(A))).counts_against(broken)
    assert not Rules(survey(broken, collected=())).counts_against(broken)


@pytest.mark.parametrize("had_run", [True, False])
def test_a_case_whose_parameters_the_edit_changed_counts(had_run):
    rules = Rules(survey(*[result(f"{A}[1]")][:had_run], collected=(TestId(f"{A}[1]"),)))
    assert rules.counts_against(result(f"{A}[2]", "failed"))


def test_a_new_test_that_fails_counts():
    edit = change(
        {"test_m.py": "def test_a(): pass\n"}, {"test_m.py": "def test_a(): pass\ndef test_b(): 1/0\n"}
    )
    assert rules_for(edit, Goal(), survey(result(A))).counts_against(result(B, "failed"))


def test_a_test_that_was_not_run_is_not_lost_but_one_that_is_not_collected_is():
    rules = Rules(survey(collected=(A, B)))
    assert codes(rules.missing(run_of(result(A), collected=(A, B)))) == []
    assert codes(rules.missing(run_of(result(A)))) == ["test-lost"]


def test_a_goal_that_did_not_run_is_not_met():
    rules = Rules(survey(result(A, "failed")), frozenset([A]))
    assert codes(rules.missing(run_of(collected=(A,), unfinished=(A,)))) == ["not-run"]


def test_only_a_test_that_is_known_to_have_failed_is_cured():
    rules = Rules(survey(result(A, "failed"), collected=(A, B)))
    assert rules.cured(run_of(result(A), result(B))) == (A,)


@pytest.mark.parametrize(
    ("base", "head", "gaps"),
    [
        (survey(result(A)), run_of(result(A), unfinished=(B,)), ["budget"]),
        (survey(result(A)), run_of(result(A), unloaded=3), ["budget"]),
        (survey(collected=(A,)), run_of(result(A, "failed")), ["no-baseline"]),
        (survey(result(A, "blocked"), relevant=[A.path]), run_of(result(A, "blocked")), ["blocked"]),
        (survey(result(A, "blocked")), run_of(result(A, "blocked", confined=True)), ["blocked"]),
        (survey(result(A, "blocked")), run_of(result(A, "blocked")), []),
        (survey(result(A, "failed", timed_out=True)), run_of(result(A, "failed")), ["timeout"]),
        (survey(relevant=[A.path]), run_of(result(A.path, "failed"), collected=()), ["not-collected"]),
        (survey(result(A, "failed"), relevant=[A.path]), run_of(result(A, "failed")), []),
    ],
)
def test_a_test_that_had_no_chance_to_object_is_a_gap(base, head, gaps):
    assert codes(Rules(base).gaps(head)) == gaps


def test_the_gap_for_a_file_that_cannot_be_collected_says_why():
    unloaded = result(A.path, "failed", message="KeyError:\n  'HOST'")
    (gap,) = Rules(survey(relevant=[A.path])).gaps(run_of(unloaded, collected=()))
    assert gap.message == f"{A.path} could not be collected: KeyError: 'HOST'"


def test_a_test_of_the_goal_is_cured_though_the_survey_did_not_run_it():
    rules = Rules(survey(result(A), collected=(A, B)), must_pass=frozenset([B]))
    assert rules.cured(run_of(result(A), result(B))) == (B,)
