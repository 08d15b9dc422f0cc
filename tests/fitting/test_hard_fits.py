"""Aliasing, extreme units, separation and saturation."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stepwise_stats as ss
from stepwise_stats.fitting.tails import log_chi2_tail, log_f_tail
from tests.support import RESPONSES, assert_same_log, codes, limiting_fit, message, moves, plain_fit, simulated

EITHER = pytest.mark.parametrize(("model", "y"), RESPONSES.items())


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


@EITHER
@pytest.mark.parametrize(("twin", "cause"), [("2 * b", "aliased with b"), ("a + b / 3", "aliased with a and b")])
def test_a_redundant_term_never_enters_and_leaves_first(model, y, twin, cause):
    data = simulated(0).eval(f"twin = {twin}")
    forward = ss.stepwise(f"{y} ~ a + b + twin", data, direction="forward", include=["a", "b"], stop_early=False)
    assert forward.selected == ["a", "b"]
    assert forward.candidates.note.tolist() == [f"not estimable: {cause}"]
    assert cause in message(forward.findings, "aliased")
    for direction in ("forward", "backward", "both"):
        result = ss.stepwise(f"{y} ~ a + b + twin + d", data, direction=direction, start="full")
        assert (moves(result)[0], result.steps.df[1]) == ("-twin", 0)
        expected = plain_fit(model, f"{y} ~ a + b + d", data)
        assert result.steps.aic[:2].tolist() == pytest.approx([expected.aic] * 2)
        pd.testing.assert_series_equal(result.model_at(0).bse, expected.bse)


@EITHER
@pytest.mark.parametrize("options", [{}, {"criterion": "pvalue", "cov_type": "HC2"}, {"max_vif": 50}])
def test_empty_cells_and_overlapping_factors_take_their_df_from_rank(model, y, options):
    data = simulated(1, rows=400).query("not (g == 'w' and h == 'n')")
    data = data.assign(k=np.where(data.g == "u", "u", np.where(data.d > 0, "high", "low")))
    formula = f"{y} ~ g * h + k + b"
    fast, plain = (ss.stepwise(formula, data, start="full", engine=e, **options) for e in ("fast", "statsmodels"))
    assert_same_log(fast, plain, 1e-6)
    assert fast.candidates.query("step == 1").set_index("term").df.to_dict() == {"g:h": 1, "k": 1, "b": 1}
    assert fast.model_at(0).df_resid == len(data) - 7
    assert fast.steps.llf[0] == pytest.approx(
        (plain_fit("ols", formula, data) if model == "ols" else limiting_fit(formula, data)).llf
    )


@EITHER
def test_extreme_units_give_the_path_and_model_of_rescaled_data(model, y):
    data = simulated(5).assign(t=lambda frame: frame.site - 15.0, d=lambda frame: frame.d.round(3))
    extreme = data.assign(a=data.a * 1e-6, b=data.b * 1e15, d=(1.7e18 + data.d * 1e15).astype("int64"), t=data.t + 2005)
    formula = f"{y} ~ a + b + d + t + I(t**2) + I(t**3)"
    options = {"direction": "backward", "include": ["t", "I(t**2)"], "stop_early": False}
    result, tame = ss.stepwise(formula, extreme, **options), ss.stepwise(formula, data, **options)
    assert moves(result) == moves(tame)
    np.testing.assert_allclose(result.candidates.statistic, tame.candidates.statistic, rtol=1e-6, atol=1e-7)
    ours, expected = result.model_at(0), plain_fit(model, formula, data)
    assert (ours.llf, ours.aic, ours.df_model) == pytest.approx((expected.llf, expected.aic, 6), rel=1e-8)
    invariant = ["a", "b", "d", "I(t ** 3)"]
    np.testing.assert_allclose(ours.tvalues[invariant], expected.tvalues[invariant], rtol=1e-6)
    np.testing.assert_allclose(ours.predict(extreme), expected.predict(data), rtol=1e-6)


def test_a_tenth_degree_polynomial_matches_exact_arithmetic():
    """As ill-conditioned as NIST's Filip. The normal equations are solved in fractions."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-9, -3, 82)
    data = pd.DataFrame({f"x{k}": x**k for k in range(1, 11)}).assign(y=np.tanh(x + 6) + rng.normal(0, 0.003, 82))
    exact = np.array([[Fraction(1), *map(Fraction, row)] for row in data.to_numpy().tolist()])
    system = exact[:, :-1].T @ exact
    for k in range(11):
        system[k] /= system[k, k]
        system -= np.outer(system[:, k] * (np.arange(11) != k), system[k])
    np.testing.assert_allclose(everything("y ~ .", data).final_model.params, system[:, -1].astype(float), rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"criterion": "pvalue", "enter_test": "wald", "remove_test": "wald"}])
def test_a_dummy_that_is_one_only_for_events_competes_on_its_limiting_likelihood(options):
    data = simulated(0)
    data["rare"] = 1 * (data.event.cumsum() * data.event).between(1, 14)
    with pytest.warns(ss.StepwiseWarning, match="Separation.*rare"):
        result = ss.stepwise("event ~ b + rare", data, include=["b"], firth=False, **options)
    # In the limit its rows are fitted perfectly, and the rest alone decide the other coefficients.
    rest, without = plain_fit("logit", "event ~ b", data[data.rare == 0]), plain_fit("logit", "event ~ b", data)
    assert moves(result) == ["+rare"]
    assert result.steps.statistic[1] == pytest.approx(2 * (rest.llf - without.llf), rel=1e-6)
    assert result.coefficients.loc["rare", ["odds_ratio", "std_error"]].isna().all()
    assert result.coefficients.pvalue["rare"] == pytest.approx(result.steps.pvalue[1], rel=1e-5)
    assert result.coefficients.loc["b", ["estimate", "std_error"]].tolist() == pytest.approx(
        [rest.params.b, rest.bse.b]
    )


def test_a_strong_finite_effect_with_an_outlier_is_not_taken_for_separation():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=500), 400)
    data = pd.DataFrame({"x": x, "y": 1 * (8 * x + rng.logistic(size=501) > 0)})
    result = ss.stepwise("y ~ x", data)
    assert not codes(result.findings, "serious")
    assert result.coefficients.estimate.x == pytest.approx(plain_fit("logit", "y ~ x", data[:500]).params.x)


@pytest.mark.parametrize("direction", ["forward", "both", "backward"])
@pytest.mark.parametrize(("y", "leak"), [("y", "3 * y + 1"), ("event", "event * 2 + w / 10")])
def test_a_perfect_fit_ends_the_search_and_is_flagged(y, leak, direction):
    with pytest.warns(ss.StepwiseWarning) as raised:
        result = ss.stepwise(f"{y} ~ a + b + leak + g", simulated(0).eval(f"leak = {leak}"), direction=direction)
    assert result.selected == ["leak"]
    assert "perfectly" in result.stop_reason
    assert any("once leak is in" in str(warning.message) for warning in raised)


@EITHER
def test_of_two_very_strong_terms_the_stronger_enters(model, y):
    rng = np.random.default_rng(0)
    weak, strong = rng.normal(size=(2, 30_000))
    signal = 1.5 * weak + 1.6 * strong + rng.logistic(size=30_000)
    data = pd.DataFrame({"weak": weak, "strong": strong, "y": signal, "event": signal > 0})
    result = ss.stepwise(f"{y} ~ weak + strong", data, criterion="pvalue")
    assert result.candidates.pvalue[:2].tolist() == [0, 0]
    assert result.selected == ["strong", "weak"]
    assert all("<0.0001" in line for line in result.summary().splitlines() if " + " in line and "~" not in line)


def test_log_tails_carry_on_smoothly_where_floats_end():
    # With 2 degrees of freedom both tails have a closed form.
    statistic, two, rows = np.geomspace(100, 1e6, 50), np.full(50, 2.0), np.full(50, 5000.0)
    np.testing.assert_allclose(log_chi2_tail(statistic, two), -statistic / 2, rtol=1e-9)
    np.testing.assert_allclose(log_f_tail(statistic, two, rows), -rows / 2 * np.log1p(2 * statistic / rows), rtol=1e-9)
    np.testing.assert_allclose(
        log_chi2_tail(statistic, two / 2), np.log(2) + stats.norm.logsf(statistic**0.5), rtol=1e-8
    )


@EITHER
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_when_nothing_qualifies_the_result_is_the_intercept(model, y, direction):
    data = simulated(0)
    result = ss.stepwise(f"{y} ~ w + p", data, direction=direction, criterion="bic")
    assert (result.selected, result.formula) == ([], f"{y} ~ 1")
    assert result.final_model.aic == pytest.approx(plain_fit(model, f"{y} ~ 1", data).aic)
    np.testing.assert_allclose([result.predict(data), result.final_model.predict(data)], data[y].mean())
    assert result.term_tests.empty


def test_more_columns_than_rows():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 31))).add_prefix("x")
    with pytest.warns(ss.StepwiseWarning, match="before saturation"):
        result = ss.stepwise("x0 ~ .", data, direction="forward")
    assert (len(result.selected), result.final_model.df_resid) == (10, 1)
    assert np.isfinite(result.steps.aic).all() and result.steps.cp.isna().all()
    assert result.verify().agrees.all()
    with pytest.raises(ss.StepwiseError, match="31 columns and only 12 rows"):
        ss.stepwise("x0 ~ .", data, direction="backward")
    with pytest.raises(ss.StepwiseError, match="Cp needs"):
        ss.stepwise("x0 ~ .", data, criterion="cp")


def test_a_rare_reference_level_changes_neither_the_test_nor_the_vif_of_its_term():
    data = simulated(0)
    data.loc[:1, "g"] = "a_rare"
    rare, common = (everything(f"y ~ b + C(g, Treatment('{level}'))", data).term_tests for level in ("a_rare", "u"))
    np.testing.assert_allclose(rare[["pvalue", "vif"]], common[["pvalue", "vif"]])
    assert rare.vif.max() < 1.1
    assert rare.pvalue.iloc[1] == pytest.approx(
        plain_fit("ols", "y ~ b + g", data).compare_f_test(plain_fit("ols", "y ~ b", data))[1]
    )


@pytest.mark.parametrize("further", ["", " + g + I(x3 + x5)"])
def test_updates_that_are_held_back_give_the_same_log(further, monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(700, 330)) + rng.normal(size=(700, 1))).add_prefix("x")
    formula = f"y ~ {' + '.join(data)}{further}"
    data = data.assign(y=data.iloc[:, 3:40].sum(axis=1) + rng.normal(size=700), g=rng.choice(list("uvw"), 700))
    result = ss.stepwise(formula, data, start=["x0", "x1"], criterion="bic")
    assert len(result.steps) > 40 and {"-x0", "-x1"} <= set(moves(result))
    assert result.steps.bic.iloc[-1] == pytest.approx(plain_fit("ols", result.formula, data).bic, rel=1e-10)
    monkeypatch.setattr("stepwise_stats.fitting.tableau._WORTH_HOLDING", np.inf)
    assert_same_log(result, ss.stepwise(formula, data, start=["x0", "x1"], criterion="bic"), 1e-9)


def test_a_wide_tableau_is_swept_as_a_narrow_one_is():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 220))).add_prefix("x").assign(g=rng.choice(list("uvw"), 600))
    data["y"] = data.x3 + data.x200 + (data.g == "v") + rng.normal(size=600)
    result = ss.stepwise("y ~ .", data, start=["x0", "x1"], criterion="bic")
    assert {"+x3", "+x200", "+g", "-x0", "-x1"} <= set(moves(result))
    assert result.steps.bic.iloc[-1] == pytest.approx(plain_fit("ols", result.formula, data).bic, rel=1e-10)
