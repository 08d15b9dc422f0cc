"""Averaged effects equal statsmodels' own, or a loop over the rows. Data that is not named is simulated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import stepwise_stats as ss
from tests.support import RESPONSES, plain_fit, real, simulated


def drivers(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)._assessment.margins.drivers


def test_a_flag_and_a_small_step_give_get_margeff():
    data, formula = real("MASS", "birthwt"), "low ~ lwt + smoke + ht"
    found, fit = drivers(formula, data), plain_fit("logit", formula, data)
    for name, expected in zip(["smoke", "ht"], fit.get_margeff(dummy=True).margeff[1:], strict=True):
        margin = found[name].between(0, 1, {})
        assert (margin.after - margin.before, margin.rows) == (pytest.approx(expected), 189)
    margin, below_the_top = found["lwt"].raised(1e-4, {}), data["lwt"] < data["lwt"].max()
    expected = fit.get_margeff(at="all").margeff[below_the_top, 0].mean()
    assert (margin.after - margin.before) / 1e-4 == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("model", "weighting"), [("logit", "freq_weights"), ("ols", "weights")])
def test_interactions_splines_and_weights_give_a_plain_loop(model, weighting):
    data, formula = simulated(1, 80), f"{RESPONSES[model]} ~ a * h + bs(d, knots=[0]) + b"
    data = data.assign(f=1 + (data.index % 9 == 0))
    found = drivers(formula, data, **{weighting: "f"})
    family = sm.families.Binomial() if model == "logit" else sm.families.Gaussian()
    fit = smf.glm(formula, data, family=family, freq_weights=data["f"]).fit()
    for name, values in {"h": ("m", "n"), "d": (-0.5, 0.5)}.items():
        margin = found[name].between(*values, {})
        expected = [sum(fit.predict(data.assign(**{name: value})) * data["f"]) / data["f"].sum() for value in values]
        assert [margin.before, margin.after] == pytest.approx(expected)


@pytest.mark.parametrize("model", RESPONSES)
@pytest.mark.parametrize("robust", [None, "HC0"])
def test_unadjusted_effects_are_single_fits(model, robust):
    data, y = simulated(2), RESPONSES[model]
    found = drivers(f"{y} ~ a + b + g", data, cov_type=robust)
    for term, name, margin, step in [
        ("b", "b", found["b"].raised(2, {}), 2),
        ("g", "g[T.w]", found["g"].between("u", "w", {}), 1),
    ]:
        fit = plain_fit(model, f"{y} ~ {term}", data, cov_type=robust or "nonrobust", use_t=model == "ols")
        expected = [step * fit.params[name], *(step * fit.conf_int().loc[name]), fit.pvalues[name]]
        assert list(margin.unadjusted) == pytest.approx(expected, rel=1e-5)


def test_the_other_terms_account_for_the_whole_gap_in_least_squares():
    data = simulated(3)
    margin = drivers("y ~ a + b + d + g", data)["a"].raised(1, {})
    whole = plain_fit("ols", "y ~ a + b + d + g", data).params
    shares = {term.label: share for term, share in margin.shares.items()}
    assert sum(shares.values()) == pytest.approx(margin.unadjusted.estimate - whole["a"])
    assert shares["b"] == pytest.approx(whole["b"] * plain_fit("ols", "b ~ a", data).params["a"])


def test_a_curve_and_its_band_are_those_of_the_delta_method():
    data, formula = simulated(4), "event ~ bs(d, df=4) + b"
    curve = drivers(formula, data)["d"].curve(np.array([0.7]), np.ones(len(data), bool))[:, 0]
    average = plain_fit("logit", formula, data).get_prediction(data.assign(d=0.7), average=True)
    mean, error = np.ravel(average.predicted)[0], np.ravel(average.se)[0]
    ends = np.log(mean / (1 - mean)) + np.array([-1, 1]) * 1.959964 * error / (mean * (1 - mean))
    assert curve == pytest.approx([mean, *(1 / (1 + np.exp(-ends)))], rel=1e-5)


def test_importance_is_pratts_share_or_for_a_suppressor_what_it_alone_adds():
    data, formula = real("ISLR", "Credit"), "Balance ~ Income + Limit"
    found, fit = drivers(formula, data), plain_fit("ols", formula, data)
    pratt = fit.params["Limit"] * data["Limit"].cov(data["Balance"]) / fit.fittedvalues.var()
    assert found["Limit"].importance == pytest.approx(pratt)
    assert found["Income"].importance == pytest.approx(1 - plain_fit("ols", "Balance ~ Limit", data).ess / fit.ess)


def test_a_combination_that_is_merely_rare_is_not_ruled_out():
    data = real("MASS", "birthwt")
    assert pd.crosstab(data["ht"], data["ui"]).loc[1, 1] == 0
    assert drivers("low ~ ht + ui", data)["ht"].between(0, 1, {}).rows == len(data)
