"""Partitioned rows give what the same rows give in memory, which the other tests hold against R and statsmodels."""

import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from stepwise_stats.assess import reruns
from tests.partitions.tables import partitioned, simulated

DATA = simulated()
PLAIN = "a + b + c + noise + region + branch + flag"
GAPS = f"{PLAIN} + patchy + kind"
CURVES = "center(patchy) + standardize(b) + bs(a, df=4) + cr(c, df=3) + pd.qcut(noise, 3) + np.log(c):region"
CURVES += " + C(n) + I(a * b)"
CASES = {
    "ols": (f"y ~ {PLAIN}", {}),
    "flagged gaps": (f"y ~ {GAPS}", {"direction": "backward", "criterion": "bic"}),
    "dropped gaps": (f"np.log(cost) ~ {GAPS}", {"missing": "drop", "weights": "w"}),
    "few gaps": (f"y ~ {PLAIN} + kind + offset(noise)", {"criterion": "cp", "max_vif": 3}),
    "transforms": (f"y ~ {CURVES}", {"start": "full"}),
    "aliased": ("y ~ a + b + I(a + b) + region", {"direction": "backward"}),
    "robust": (f"y ~ {PLAIN}", {"cov_type": "HC3"}),
    "repeats": (f"y ~ {GAPS}", {"freq_weights": "n", "holdout": 0.3}),
    "logit": (f"said ~ {GAPS}", {"holdout": 0.25, "grades": {"A": 0.2, "B": 0.5, "C": 1}}),
    "score tests": (f"bad ~ {PLAIN}", {"criterion": "pvalue", "enter_test": "score", "remove_test": "wald"}),
    "survey": ("bad ~ a + b + noise + region", {"sample_weights": "w", "holdout": simulated(900, 1)}),
    "bins": (f"bad ~ {GAPS}", {"bins": True, "min_iv": 0.01, "holdout": 0.2}),
    "weighted bins": ("bad ~ a * region + patchy", {"bins": {"a": True, "patchy": True}, "sample_weights": "w"}),
    "separated": ("bad ~ a + I((a > 2.5) & (b < 2000))", {"start": "full", "firth": True}),
    "probit": ("bad ~ a + b + noise + region", {"model": "probit"}),
    "poisson": ("claims ~ a + b + noise + region + offset(np.log(years))", {"model": "poisson", "holdout": 0.3}),
    "negbin": ("claims ~ a + noise + offset(np.log(years))", {"model": "negbin"}),
    "gamma": ("cost ~ a + b + noise + region", {"model": "gamma"}),
    "fractional": ("share ~ a + b + noise", {"model": "logit"}),
}
BY_HISTOGRAM = ["auc", "auc_low", "auc_high", "gini", "ks", "holdout_auc"]


def assert_same(ours, theirs, tolerance=1e-8):
    rough = ours.columns.intersection(BY_HISTOGRAM)
    pd.testing.assert_frame_equal(ours.drop(columns=rough), theirs.drop(columns=rough), rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(ours[rough].astype(float), theirs[rough].astype(float), atol=5e-4)


@pytest.fixture(params=CASES)
def both(request, small_limits):
    formula, options = CASES[request.param]
    return ss.stepwise(formula, partitioned(DATA), **options), ss.stepwise(formula, DATA, **options)


def test_the_search_and_all_that_follows_it_are_as_in_memory(both, tmp_path):
    ours, theirs = both
    assert len(ours.diagnostics.residuals) <= 400 < ours.nobs == theirs.nobs
    assert (ours.selected, ours.stop_reason) == (theirs.selected, theirs.stop_reason)
    for table in ("steps", "candidates", "coefficients", "term_tests", "bins", "terms"):
        assert_same(getattr(ours, table), getattr(theirs, table))
    assert_same(ours.adjusted, theirs.adjusted, 1e-5)
    assert_same(ours.samples.performance, theirs.samples.performance)
    # In memory, a holdout's copies of a row are found, and its refit takes them for clusters.
    same = ["estimate"] if ours.options.freq_weights else slice(None)
    assert_same(ours.samples.refit.loc[:, same], theirs.samples.refit.loc[:, same])
    np.testing.assert_allclose(ours.samples.psi, theirs.samples.psi, atol=1e-8)
    np.testing.assert_allclose(ours.samples.deciles["predicted"], theirs.samples.deciles["predicted"], 0.02, 0.02)
    assert set(ours.findings["message"]) == set(theirs.findings["message"])
    record = ss.load(ours.save(tmp_path / "run.json"))
    np.testing.assert_allclose(record.predict(DATA, "response"), theirs.predict(DATA, "response"), 1e-8, 1e-8)


@pytest.mark.parametrize(
    ("case", "method"),
    [
        *((case, "cv") for case in ("flagged gaps", "dropped gaps", "logit", "weighted bins", "poisson")),
        *((case, "bootstrap") for case in ("ols", "survey")),
    ],
)
def test_validation_draws_the_same_rows_and_gives_the_same_figures(case, method):
    formula, options = CASES[case]
    results = [ss.stepwise(formula, data, **options) for data in (partitioned(DATA, 1100), DATA)]
    ours, theirs = (result.validate(10, method) for result in results)
    assert ours.selections.equals(theirs.selections)
    assert_same(ours.coefficients, theirs.coefficients, 1e-6)
    assert_same(ours.performance.T, theirs.performance.T, 1e-7)
    assert_same(ours.path, theirs.path, 2e-4 if ours.measure == "auc" else 1e-8)
    np.testing.assert_allclose(*(result.predict(DATA, "response", shrink=True) for result in results), 1e-7, 1e-7)


def test_a_long_table_whose_resamples_run_one_at_a_time_gives_the_same_figures(monkeypatch):
    result = ss.stepwise(f"bad ~ {PLAIN}", DATA, sample_weights="w")
    together = result.validate(3)
    monkeypatch.setattr(reruns, "lanes_at_once", lambda problem: 1)
    apart = result.validate(3)
    assert apart is not together and apart.selections.equals(together.selections)
    assert_same(apart.coefficients, together.coefficients, 1e-8)
