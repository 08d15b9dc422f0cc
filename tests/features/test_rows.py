"""Missing values, weights, and coding new rows."""

import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from tests.support import assert_same_log, codes, message, plain_fit, simulated


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


def test_a_noise_column_with_gaps_does_not_win_by_its_fewer_rows():
    data = simulated(0)[["y", "b"]].assign(noise=np.random.default_rng(2).normal(size=240))
    data.loc[:23, "noise"] = np.nan
    with pytest.warns(ss.StepwiseWarning, match="24 of 240 rows"):
        result = ss.stepwise("y ~ .", data, missing="drop")
    assert (result.selected, result.nobs, result.final_model.nobs) == (["b"], 216, 216)
    assert result.steps.aic.iloc[-1] == pytest.approx(plain_fit("ols", "y ~ b", data[24:]).aic)
    text = message(result.findings, "rows_lost")
    assert "noise (24)" in text and f"{data.y[:24].mean():.4g}" in text and f"{data.y[24:].mean():.4g}" in text
    assert ss.stepwise("y ~ .", data, exclude=["noise"]).nobs == 240
    with pytest.raises(ss.StepwiseError, match=r"missing in noise \(24\)"):
        ss.stepwise("y ~ .", data, missing="raise")


@pytest.mark.parametrize("term", ["center(a)", "standardize(a)", "bs(a, df=4)", "cr(a, df=3, constraints='center')"])
def test_transforms_learn_from_the_rows_that_are_left(term):
    data = simulated(0)
    data.loc[3, "a"] = data.loc[data.a.idxmax(), "b"] = np.nan
    result, fit = everything(f"y ~ {term} + b", data), plain_fit("ols", f"y ~ {term} + b", data.dropna())
    pd.testing.assert_series_equal(result.final_model.params, fit.params)
    pd.testing.assert_series_equal(result.predict(data.dropna()[:5]), fit.fittedvalues[:5], check_names=False)


@pytest.fixture
def gappy():
    data = simulated(4)
    data.loc[:14, "a"] = data.loc[20:24, "b"] = data.loc[30:44, "g"] = data.loc[50:52, "h"] = data.loc[60, "y"] = np.nan
    return data


def test_flag_fills_and_marks(gappy):
    result = everything("y ~ a + b + g + h", gappy, missing="flag", signs={"a": "+"})
    known = gappy[gappy.y.notna()]
    filled = gappy.fillna({"a": known.a.median(), "b": known.b.median(), "g": "z", "h": known.h.mode()[0]})
    fit = plain_fit("ols", "y ~ a + mark + b + g + h", filled.assign(mark=1.0 * gappy.a.isna()))
    np.testing.assert_allclose(result.coefficients.estimate, fit.params)
    assert result.coefficients.term["a[missing]"] == "a"
    assert "g[T.(missing)]" in result.coefficients.index
    assert plain_fit("ols", result.formula, gappy).llf == pytest.approx(fit.llf)
    expected = fit.predict(filled.assign(mark=1.0 * gappy.a.isna()))
    np.testing.assert_allclose(result.predict(gappy), expected)
    np.testing.assert_allclose(result.final_model.predict(gappy), expected)
    assert result.predict(pd.DataFrame({name: [None] for name in "abgh"})).notna().all()
    assert "a (15 rows" in message(result.findings, "values_filled")


def test_an_expression_that_handles_gaps_itself_costs_no_rows(gappy):
    assert everything("event ~ a.fillna(0) + a.isna()", gappy).nobs == 240


def test_predict_on_new_rows():
    data = simulated(0)
    result = ss.stepwise("y ~ b + g + C(f) + p", data, include=["b", "g", "C(f)"], max_terms=3)
    expected = plain_fit("ols", "y ~ b + g + C(f)", data).fittedvalues
    some = data[data.g == "w"][["b", "g", "f"]].astype({"f": float}).set_axis([7] * (data.g == "w").sum())
    assert result.predict(some).index.equals(some.index)
    np.testing.assert_allclose(result.predict(some), expected[data.g == "w"])
    assert result.final_model.predict({"b": data.b[0], "g": data.g[0], "f": data.f[0]})[0] == pytest.approx(expected[0])
    assert result.predict(data[:0]).empty
    with pytest.warns(ss.StepwiseWarning, match="NaN for 1 row"):
        gap = result.predict(data.assign(g=data.g.mask(data.index == 1)))
    np.testing.assert_allclose(gap, expected.mask(data.index == 1))
    odd = data[:5].assign(g=["zebra", "zebra", "u", None, "u"], b=[50, np.nan, np.inf, 50, 50])
    words = r"NaN for 4 rows: 1 row with no value for g, 1 row with no value for b, 1 row with a level of g that the "
    with pytest.warns(ss.StepwiseWarning, match=words + r"model never saw \('zebra'\) and 1 row where b is infinite"):
        assert result.predict(odd).notna().tolist() == [False, False, False, False, True]
    assert result.final_model.predict(odd).notna().tolist() == [False, False, False, False, True]
    with pytest.raises(ss.StepwiseError, match="no column 'b'"):
        result.predict(data.drop(columns="b"))
    with pytest.raises(ss.StepwiseError, match="'b' holds numbers, but row 0 has 'tall'"):
        result.predict(data.assign(b="tall"))


@pytest.mark.parametrize(
    ("formula", "option", "kind"),
    [("y", "weights", "WLS"), ("y", "freq_weights", "GLM"), ("event", "freq_weights", "GLM")],
)
def test_zero_weights_drop_rows_and_negative_ones_are_an_error(formula, option, kind):
    data, formula = simulated(0), f"{formula} ~ a + b"
    data.loc[:9, "f"] = 0
    result = everything(formula, data, **{option: "f"})
    assert_same_log(result, everything(formula, data[10:], **{option: "f"}), 1e-12)
    assert type(result.final_model.model).__name__ == kind
    assert "b" in str(result.final_model.summary())
    assert "zero_weights" in codes(result.findings)
    with pytest.raises(ss.StepwiseError, match="negative or infinite in 10 rows"):
        ss.stepwise(formula, data.assign(f=data.f - 1), **{option: "f"})


def test_repeat_counts_must_be_whole():
    with pytest.raises(ss.StepwiseError, match="not a whole number"):
        ss.stepwise("y ~ a", simulated(0), freq_weights="w")


def test_no_rows_left_names_the_columns():
    data = simulated(0)
    data.loc[:120, "a"] = data.loc[120:, "b"] = np.nan
    with pytest.raises(ss.StepwiseError, match=r"Only 0 of 240 rows.*a \(121\) and b \(120\)"):
        ss.stepwise("y ~ a + b", data, missing="drop")


@pytest.mark.parametrize(("gaps", "nobs"), [(10, 190), (11, 200)])
def test_by_default_at_most_a_twentieth_of_the_rows_with_a_response_is_dropped(gaps, nobs):
    data = simulated(0)
    data.loc[200:, "y"] = data.loc[: gaps - 1, "a"] = data.loc[220:, "b"] = np.nan
    assert ss.stepwise("y ~ a + b", data).nobs == nobs


def test_a_junk_column_that_is_missing_where_the_response_is_high_costs_no_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(4000, 3)), columns=["x", "junk", "e"])
    data["y"] = 0.5 * data.x + data.e
    data.loc[data.y > data.y.quantile(0.75), "junk"] = np.nan
    result = ss.stepwise("y ~ x + junk", data, start=["x"], max_steps=0)
    assert result.nobs == 4000
    assert result.coefficients.estimate["x"] == pytest.approx(plain_fit("ols", "y ~ x", data).params["x"])


@pytest.mark.parametrize(
    "term",
    ["I(a / np.std(a))", "I(a - a.mean())", "I(a > a.median())", "C(np.digitize(a, np.percentile(a, [30, 70])))"],
)
def test_new_rows_get_the_summaries_of_the_fitted_rows(term):
    data = simulated(0)
    result = everything(f"y ~ {term}", data)
    np.testing.assert_allclose(result.predict(data[:3]), plain_fit("ols", f"y ~ {term}", data).fittedvalues[:3])
    assert_same_log(
        everything(f"y ~ {term}", data, freq_weights="f"),
        everything(f"y ~ {term}", data.loc[data.index.repeat(data.f)]),
        1e-9,
    )


@pytest.mark.parametrize("term", ["a.rank()", "a.cumsum()", "scaled(a)"])
def test_a_transform_that_depends_on_the_other_rows_scores_only_those(term):
    def scaled(x):
        return x / x.max()

    data = simulated(0)
    result = ss.stepwise(f"y ~ {term}", data, min_terms=1)
    np.testing.assert_allclose(result.predict(data), result.final_model.fittedvalues)
    with pytest.raises(ss.StepwiseError, match="depends on the other rows"):
        result.predict(data[:100])


def test_a_gap_in_a_column_that_had_none_is_not_filled(gappy):
    result = everything("y ~ a + c", gappy, missing="flag")
    assert result.predict(pd.DataFrame({"a": [np.nan, 3], "c": [0, np.nan]})).notna().tolist() == [True, False]


def test_new_rows_get_the_quantile_bins_of_the_fitted_rows():
    data = simulated(0)
    result, fitted = everything("y ~ pd.qcut(a, 4)", data), plain_fit("ols", "y ~ pd.qcut(a, 4)", data).fittedvalues
    np.testing.assert_allclose(result.predict(data[:3]), fitted[:3])
    assert result.predict(pd.DataFrame({"a": [1e9]}))[0] == pytest.approx(fitted[data.a.idxmax()])


@pytest.mark.parametrize(
    ("term", "lost"),
    [
        ("a.shift(1, fill_value=0)", 0),
        ("a.shift(1)", 1),
        ("a.diff(2)", 2),
        ("a.rolling(3).mean()", 2),
        ("y.shift()", 1),
    ],
)
def test_a_lag_is_taken_before_any_row_is_dropped(term, lost):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(100, 3)), columns=list("abe"))
    data["y"] = 2 * data.a.shift(1, fill_value=0) + data.e / 10
    data.loc[5::12, "b"] = np.nan
    result, fit = everything(f"y ~ {term} + b", data, missing="drop"), plain_fit("ols", f"y ~ {term} + b", data)
    assert result.nobs == 92 - lost
    np.testing.assert_allclose(result.coefficients.estimate, fit.params)
    np.testing.assert_allclose(result.predict(data).dropna(), fit.fittedvalues)
    assert everything(f"y ~ {term} + b", data, missing="flag").nobs == 100 - lost


def test_a_differenced_response_is_taken_before_any_row_is_dropped():
    data = simulated(0)
    data.loc[5::40, "b"] = np.nan
    np.testing.assert_allclose(
        everything("y.diff() ~ b", data).coefficients.estimate, plain_fit("ols", "y.diff() ~ b", data).params
    )


@pytest.mark.parametrize("held", [np.asarray, np.asfortranarray])
@pytest.mark.parametrize("cell", [(0, 1), (7, 0), (3, 2)])
def test_a_record_never_fingerprints_data_that_the_run_did_not_see(held, cell, tmp_path):
    values = held(np.random.default_rng(0).normal(size=(50, 3)))
    values[3, 2] = np.nan
    original = pd.DataFrame(values.copy(), columns=list("yab"))
    result = ss.stepwise("y ~ a + b", pd.DataFrame(values, columns=list("yab"), copy=False))
    values[cell] = 9
    try:
        path = result.save(tmp_path / "run.json")
    except ss.StepwiseError as error:
        assert f"{'yab'[cell[1]]} was changed in place" in str(error)
    else:
        assert ss.replay(path, original).nobs == 49


def test_copies_of_a_row_stay_on_one_side_of_a_holdout_fraction():
    data = simulated(0, rows=100)
    result = ss.stepwise("y ~ a + b", pd.concat([data] * 3), holdout=0.3)
    assert result.nobs == 210
    assert set(result.diagnostics.residuals.index.value_counts()) == {3}


@pytest.mark.parametrize("binary", [False, True])
def test_a_few_gaps_that_fall_on_one_end_of_the_response_cost_no_rows(binary):
    draw = np.random.default_rng(0)
    data = pd.DataFrame(draw.normal(size=(2000, 3)), columns=["x", "junk", "y"]).eval("y = y + x / 2")
    high, by_chance = data.y > data.y.quantile(0.96), draw.random(2000) < 0.04
    data["y"] = data.y > data.y.quantile(0.94) if binary else data.y
    assert ss.stepwise("y ~ .", data.assign(junk=data.junk.mask(high))).nobs == 2000
    assert ss.stepwise("y ~ .", data.assign(junk=data.junk.mask(by_chance))).nobs == 2000 - by_chance.sum()
