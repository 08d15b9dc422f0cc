"""Wald and robust tests, and the measures of performance."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import stepwise_stats as ss
from stepwise_stats.outcomes.measures import MEASURES
from tests.support import RESPONSES, codes, formula_of, plain_fit, simulated


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *(("ols", {"cov_type": kind, "weights": w}) for kind in ("HC0", "HC1", "HC2", "HC3") for w in (None, "w")),
        ("ols", {"cluster": "site"}),
        ("ols", {"cluster": "site", "weights": "w"}),
        ("logit", {"cluster": "site"}),
        ("logit", {"cov_type": "HC1"}),
        ("logit", {"enter_test": "wald", "remove_test": "wald"}),
    ],
)
def test_wald_tests_of_entry_and_removal_equal_statsmodels(model, options):
    data, y, start = simulated(0), RESPONSES[model], ["a", "g"]
    result = ss.stepwise(f"{y} ~ a + b + g + h + C(f)", data, start=start, criterion="pvalue", max_steps=0, **options)
    robust = {"cov_type": options.get("cov_type", "nonrobust")}
    if "cluster" in options:
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": data.site}}
    assert len(result.candidates) == 5
    for move in result.candidates.itertuples():
        fit = plain_fit(model, formula_of(y, sorted({*start, move.term})), data, options.get("weights"), **robust)
        own = [name.partition("[")[0] == move.term for name in fit.params.index]
        test = fit.wald_test(np.eye(len(own))[own], scalar=True)
        assert (move.statistic, move.pvalue) == pytest.approx((test.statistic, test.pvalue), rel=1e-6)


def test_cluster_level_noise_enters_at_about_the_nominal_rate():
    rng, site = np.random.default_rng(0), np.repeat(np.arange(80), 20)
    entered = np.zeros(2)
    for _ in range(300):
        y = 2 * rng.normal(size=80)[site] + rng.normal(size=1600)
        data = pd.DataFrame({"y": y, "noise": rng.normal(size=80)[site], "site": site})
        entered += [len(ss.stepwise("y ~ noise", data, criterion="pvalue", cluster=c).selected) for c in ("site", None)]
    clustered, ordinary = entered / 300
    assert 0.025 < clustered < 0.085
    assert ordinary > 0.5


def test_a_likelihood_criterion_with_robust_errors_is_a_serious_finding():
    with pytest.warns(ss.StepwiseWarning, match="AIC assumes independent rows"):
        ss.stepwise("y ~ a + b", simulated(0), cluster="site")
    assert not codes(ss.stepwise("y ~ a + b", simulated(0), cluster="site", criterion="pvalue").findings, "serious")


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
    np.testing.assert_allclose(MEASURES[name](y, predictors, weights), wanted, rtol=1e-10)


@pytest.mark.parametrize("options", [{"cov_type": "HC0"}, {"cov_type": "HC3", "weights": "w"}, {"cluster": "site"}])
def test_a_dummy_for_one_row_is_tested_about_as_classically(options):
    data = simulated(0).assign(one=lambda frame: 1 * (frame.index == 0))
    table = ss.add1("y ~ b + one", data, ["b"], criterion="pvalue", **options)
    classical = plain_fit("ols", "y ~ b + one", data, options.get("weights")).tvalues.one ** 2
    assert table.statistic[0] == pytest.approx(classical, rel=0.05)


@pytest.mark.parametrize("right", ["C(site)", "b + C(site)"])
def test_a_term_that_the_clusters_cannot_test_does_not_enter(right):
    with pytest.warns(ss.StepwiseWarning, match=r"30 clusters are too few for the joint test of C\(site\)"):
        result = ss.stepwise(f"y ~ {right}", simulated(0), criterion="pvalue", cluster="site")
    logged = result.candidates.query("term == 'C(site)'")
    assert "C(site)" not in result.selected
    assert logged.pvalue.isna().all() and logged.note.str.contains("too few clusters").all()
