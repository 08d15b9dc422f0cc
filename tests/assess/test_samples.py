"""Holdouts and diagnostics."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics
from statsmodels.stats.diagnostic import het_breuschpagan

import stepwise_stats as ss
from tests.support import BIRTHWT, RESPONSES, codes, plain_fit, r_output, real, simulated


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


@pytest.fixture
def split():
    data = simulated(2, rows=900)
    return data[:600], data[600:].assign(b=lambda frame: frame.b + 2)


@pytest.mark.parametrize(
    ("y", "name", "measure"), [("y", "r2", metrics.r2_score), ("event", "auc", metrics.roc_auc_score)]
)
def test_a_holdout_is_scored_at_every_step_and_never_chooses(split, y, name, measure):
    (train, later), formula = split, f"{y} ~ a + b + bs(d, df=3, lower_bound=-9, upper_bound=9) + g"
    result, without = (
        ss.stepwise(formula, train, holdout={"later": later}, min_terms=4),
        ss.stepwise(formula, train, min_terms=4),
    )
    pd.testing.assert_frame_equal(result.steps[list(without.steps)], without.steps)
    expected = [measure(later[y], result.model_at(step).predict(later)) for step in result.steps.step]
    np.testing.assert_allclose(result.steps[f"later_{name}"], expected)


def test_logit_performance(split):
    train, later = split
    samples = everything("event ~ a + b + g", train, holdout=later).samples
    p = plain_fit("logit", "event ~ a + b + g", train).predict(later)
    auc, odds = metrics.roc_auc_score(later.event, p), special.logit(p)
    expected = {
        "nobs": 300,
        "mean": later.event.mean(),
        "auc": auc,
        "gini": 2 * auc - 1,
        "ks": stats.ks_2samp(p[later.event == 1], p[later.event == 0]).statistic,
        "brier": metrics.brier_score_loss(later.event, p),
        "calibration_intercept": sm.GLM(later.event, np.ones(300), sm.families.Binomial(), offset=odds)
        .fit()
        .params.item(),
        "calibration_slope": plain_fit("logit", "event ~ odds", later.assign(odds=odds)).params.odds,
    }
    assert samples.performance.loc["holdout", list(expected)].to_dict() == pytest.approx(expected)
    by_decile = later.assign(p=p).groupby(pd.qcut(p, 10), observed=True)[["p", "event"]].mean()
    np.testing.assert_allclose(samples.deciles.query("sample == 'holdout'")[["predicted", "observed"]], by_decile)


@pytest.mark.parametrize(("name", "formula"), [("full", BIRTHWT), ("tied", "low ~ C(race) + smoke")])
def test_the_auc_interval_equals_that_of_proc(name, formula):
    performance = everything(formula, real("MASS", "birthwt")).samples.performance
    np.testing.assert_allclose(performance.loc["training", ["auc_low", "auc", "auc_high"]], r_output()["delong"][name])


@pytest.mark.parametrize(("model", "y"), RESPONSES.items())
def test_the_final_terms_are_refitted_on_the_holdout(split, model, y):
    refit = everything(f"{y} ~ a + b + g", split[0], holdout=split[1]).samples.refit
    expected = plain_fit(model, f"{y} ~ a + b + g", split[1])
    np.testing.assert_allclose(
        refit[["estimate", "pvalue"]], np.column_stack([expected.params, expected.pvalues]), rtol=1e-6
    )


def test_psi_of_the_score_and_each_driver(split):
    train, later = split
    psi = everything("y ~ b + g", train, holdout={"later": later, "same": train}).samples.psi
    edges = [-np.inf, *np.sort(train.b)[59:599:60], np.inf]
    for column, bins in (("b", lambda values: pd.cut(values, edges)), ("g", lambda values: values)):
        old, new = (bins(frame[column]).value_counts(normalize=True) for frame in (train, later))
        assert psi.later[column] == pytest.approx(((new - old) * np.log(new / old)).sum())
    assert psi.later["score"] > 0.05
    np.testing.assert_allclose(psi.same, 0, atol=1e-4)


def test_a_fraction_is_stratified_keeps_clusters_whole_and_is_left_out_of_the_fit():
    data = simulated(0)
    result = ss.stepwise("event ~ a + b", data, holdout=0.25)
    assert result.samples.performance.nobs.tolist() == [180, 60]
    assert np.ptp(result.samples.performance["mean"]) < 0.02
    fitted = ss.stepwise("y ~ b", data, holdout=0.3, cluster="site").final_model.fittedvalues.index
    assert set(data.site[fitted]).isdisjoint(data.site.drop(fitted))


def test_an_unseen_level_is_scored_as_the_commonest_and_incomplete_rows_are_counted(split):
    train, later = split
    odd = later.assign(g=later.g.mask(later.index < 610, "new"), b=later.b.mask(later.index > 894))
    result = everything("y ~ b + g", train, holdout=odd)
    # Two levels tie here, and the one that occurs first stands in.
    known = odd.dropna().replace({"g": {"new": train.g[train.g.isin(train.g.mode())].iloc[0]}})
    assert result.samples.performance.mae["holdout"] == pytest.approx(
        metrics.mean_absolute_error(known.y, result.predict(known))
    )
    assert {"unseen_levels", "holdout_rows_lost"} <= codes(result.findings)
    with pytest.raises(ss.StepwiseError, match=r"holdout 'holdout'.*no column 'b'"):
        everything("y ~ b + g", train, holdout=later.drop(columns="b"))


def test_influence_equals_r_and_tests_equal_statsmodels():
    formula, prestige = "prestige ~ education + income + women + type", real("carData", "Prestige")
    diagnostics, fit = everything(formula, prestige).diagnostics, plain_fit("ols", formula, prestige)
    np.testing.assert_allclose(diagnostics.residuals.cooks_distance, r_output()["cooks"]["prestige"], rtol=1e-8)
    pd.testing.assert_series_equal(diagnostics.residuals.residual, fit.resid, check_names=False)
    assert diagnostics.tests.loc["Breusch-Pagan", ["statistic", "pvalue"]].tolist() == pytest.approx(
        het_breuschpagan(fit.resid, fit.model.exog)[:2]
    )
    logit = everything(BIRTHWT, real("MASS", "birthwt")).diagnostics
    np.testing.assert_allclose(logit.residuals.cooks_distance, r_output()["cooks"]["birthwt"], rtol=1e-5)


def test_a_clustered_auc_interval_is_as_wide_as_the_jackknifes():
    rng, site = np.random.default_rng(3), np.arange(1200) % 40
    y = rng.integers(2, size=1200)
    data = pd.DataFrame({"y": y, "site": site, "x": y * (1 + rng.normal(size=40)[site]) + rng.normal(size=1200)})
    row = everything("y ~ x", data, holdout=data, cluster="site").samples.performance.loc["holdout"]
    without = [metrics.roc_auc_score(y[site != own], data.x[site != own]) for own in range(40)]
    width = 2 * stats.t.ppf(0.975, 39) * np.std(without) * 39**0.5
    assert row.auc_high - row.auc_low == pytest.approx(width, rel=0.03)


def test_copies_add_no_certainty_whether_written_out_or_counted(split):
    train, later = (frame[["event", "a", "b"]].assign(n=1) for frame in split)
    once, thrice, counted = (
        everything("event ~ a + b", train, holdout=held, freq_weights="n").samples
        for held in (later, pd.concat([later] * 3), later.assign(n=3))
    )
    widths = [own.performance.eval("auc_high - auc_low")["holdout"] for own in (once, thrice, counted)]
    assert widths[1] == pytest.approx(widths[2]) and widths[1] == pytest.approx(widths[0], rel=0.03)
    np.testing.assert_allclose(thrice.refit.std_error, once.refit.std_error, rtol=0.15)


def test_a_small_holdout_in_perfect_order_proves_little(split):
    held = pd.DataFrame({"a": np.arange(12.0), "event": [0] * 7 + [1] * 5})
    row = everything("event ~ a", split[0], holdout=held).samples.performance.loc["holdout"]
    assert (row.auc, row.auc_high) == (1, 1)
    assert row.auc_low == pytest.approx(stats.binomtest(5, 5).proportion_ci().low)


def test_a_holdout_is_scored_with_the_estimates_that_predict(split):
    train, later = (frame.assign(rare=(frame.index % 40 == 0) * 1) for frame in split)
    result = everything("event ~ a + rare", train.assign(event=train.event * (1 - train.rare)), holdout=later)
    assert "separation" in codes(result.findings)
    assert result.steps.holdout_brier[0] == pytest.approx(metrics.brier_score_loss(later.event, result.predict(later)))
    assert result.samples.performance.log_loss["holdout"] == pytest.approx(
        metrics.log_loss(later.event, result.predict(later))
    )


@pytest.mark.parametrize("y", ["y", "event"])
def test_no_residual_test_is_given_for_dependent_rows(y):
    data = simulated(0)
    assert len(everything(f"{y} ~ a + b", data).diagnostics.tests)
    assert everything(f"{y} ~ a + b", data, cluster="site").diagnostics.tests.empty
    assert everything(f"{y} ~ a + b", pd.concat([data] * 2)).diagnostics.tests.empty


def test_with_few_patterns_hosmer_lemeshow_is_pearsons_test():
    data = simulated(0).assign(high=lambda frame: frame.a > 3, event=lambda frame: (frame.index % 5 < 2) * 1)
    cells = data.groupby(["g", "high"]).event.agg(["mean", "size"]).reset_index()
    grouped = sm.GLM.from_formula(
        "mean ~ g + high", cells, family=sm.families.Binomial(), var_weights=cells["size"]
    ).fit()
    row = everything("event ~ g + high", data).diagnostics.tests.loc["Hosmer-Lemeshow"]
    assert [row.statistic, row.df] == pytest.approx([grouped.pearson_chi2, grouped.df_resid])
