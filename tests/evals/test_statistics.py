import random

import pytest

from assay.evals.statistics import agreement, paired_means, paired_rates, rate, t_quantile, unpaired_rates

RUNS = 1000


def outcomes(won, lost, same):
    pairs = [(1, 0)] * won + [(0, 1)] * lost + [(1, 1)] * same
    return ({n: [pair[side]] for n, pair in enumerate(pairs)} for side in (0, 1))


@pytest.mark.parametrize(("freedom", "t"), [(1, 12.706), (2, 4.303), (5, 2.571), (20, 2.086), (121, 1.980)])
def test_t_matches_the_tables(freedom, t):
    assert t_quantile(0.95, freedom) == pytest.approx(t, abs=0.001)


@pytest.mark.parametrize(
    ("won", "lost", "same", "detectable"),
    [
        (0, 0, 20, False),
        (3, 0, 6, False),
        (5, 0, 15, False),
        (6, 0, 14, True),
        (0, 6, 14, True),
        (7, 3, 10, False),
    ],
)
def test_few_discordant_tasks_prove_nothing(won, lost, same, detectable):
    interval = paired_rates(*outcomes(won, lost, same))
    assert interval.detectable is detectable
    assert interval.low < interval.estimate == (won - lost) / (won + lost + same) < interval.high


@pytest.mark.parametrize(
    ("win", "loss"),
    [(0.02, 0), (0.05, 0), (0.1, 0), (0.15, 0.02), (0.05, 0.05), (0.3, 0), (0.25, 0.25), (0.6, 0.1)],
)
def test_intervals_keep_their_coverage_on_twenty_tasks(win, loss):
    chance, covered = random.Random(7), 0
    for _ in range(RUNS):
        kinds = chance.choices("wls", [win, loss, 1 - win - loss], k=20)
        interval = paired_rates(*outcomes(*map(kinds.count, "wls")))
        covered += interval.low <= win - loss <= interval.high
    assert covered / RUNS >= 0.94


def test_trials_of_one_task_are_not_taken_for_more_tasks():
    """Each task favours one arm or the other, in nearly every trial. On the whole, neither is better."""
    chance, alarms, covered = random.Random(7), 0, 0
    for _ in range(RUNS):
        odds = [chance.choice([0.05, 0.95]) for _ in range(40)]
        trials = [[chance.random() < p for _ in range(5)] for p in odds]
        arm, baseline = dict(enumerate(trials[:20])), dict(enumerate(trials[20:]))
        alarms += paired_rates(arm, baseline).detectable
        covered += (found := rate(arm)).low <= 0.5 <= found.high
    assert alarms / RUNS <= 0.06
    assert covered / RUNS >= 0.94


def test_only_tasks_that_both_ran_are_paired():
    interval = paired_means({"a": [4, 6], "b": [9], "c": [100]}, {"a": [3], "b": [5], "d": [0]})
    assert (interval.estimate, interval.tasks) == (3, 2)
    assert interval.high == pytest.approx(3 + 12.706, abs=0.001)
    assert paired_means({"a": [1]}, {"a": [2]}) is None
    assert not paired_rates({"a": [1]}, {"b": [0]}).detectable


def test_kappa():
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    assert agreement(pairs).kappa == pytest.approx(0.4)
    assert agreement([(True, True), (True, False)]).kappa == 0
    assert agreement([(True, True)]).kappa is None


def test_unpaired_rates_match_newcombes_worked_example():
    one, other = (rate({n: [n < wins] for n in range(runs)}) for wins, runs in ((56, 70), (48, 80)))
    found = unpaired_rates(one, other)
    assert (found.estimate, found.low, found.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=0.0001)
