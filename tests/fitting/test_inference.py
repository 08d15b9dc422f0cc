"""Wald tests, and the measures of performance."""

import numpy as np
import pytest
from sklearn import metrics

import stepwise_stats as ss
from stepwise_stats.families import family_named
from stepwise_stats.fitting.measuring import measure_named
from stepwise_stats.outcomes.exposure import Exposure
from tests.support import codes, formula_of, plain_fit, simulated


def test_wald_tests_of_entry_and_removal_equal_statsmodels():
    data, start, tests = simulated(0), ["a", "g"], {"enter_test": "wald", "remove_test": "wald"}
    result = ss.stepwise("event ~ a + b + g + h + C(f)", data, start=start, criterion="pvalue", max_steps=0, **tests)
    assert len(result.candidates) == 5
    for move in result.candidates.itertuples():
        fit = plain_fit("logit", formula_of("event", sorted({*start, move.term})), data)
        own = [name.partition("[")[0] == move.term for name in fit.params.index]
        test = fit.wald_test(np.eye(len(own))[own], scalar=True)
        assert (move.statistic, move.pvalue) == pytest.approx((test.statistic, test.pvalue), rel=1e-6)


@pytest.mark.filterwarnings("ignore::stepwise_stats.StepwiseWarning")
@pytest.mark.parametrize(("rows", "flagged"), [(400, True), (4000, False)])
def test_many_levels_with_few_events_each_are_a_finding(rows, flagged):
    rng, level = np.random.default_rng(0), np.arange(rows) % 20
    data = simulated(0, rows).assign(level=level, event=1 * (rng.random(rows) < np.where(level < 3, 0.6, 0.05)))
    result = ss.stepwise("event ~ C(level)", data)
    assert (result.selected, "sparse_levels" in codes(result.findings)) == (["C(level)"], flagged)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("auc", metrics.roc_auc_score),
        ("brier", metrics.brier_score_loss),
        ("log_loss", metrics.log_loss),
        ("r2", metrics.r2_score),
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
    ],
)
def test_measures_equal_those_of_scikit_learn(name, expected, weighted):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(2, size=300).astype(float), rng.normal(size=300)
    predictors = np.array([scores + y, (scores + y).round(), np.full(300, -0.3), 1e-9 * scores])
    weights = rng.integers(4, size=(4, 300)).astype(float) if weighted else None
    seen = 1 / (1 + np.exp(-predictors)) if name in ("brier", "log_loss") else predictors
    wanted = [expected(y, row, sample_weight=weights[i] if weighted else None) for i, row in enumerate(seen)]
    measure = measure_named(family_named("logit" if seen is not predictors else "ols"), name, Exposure())
    np.testing.assert_allclose(measure(y, predictors, weights), wanted, rtol=1e-10)
