"""Lags against pandas' shift, whatever the order of the rows and the spelling of their times."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import stepwise_stats as ss
from tests.model.test_scorecard import queried
from tests.support import codes, real

FORMULA = "loss_rate ~ lag(loss_rate) + lag(diff(unemployment), 2) + diff(np.log(house_prices), 4) + gdp_growth"
BY_HAND = "loss_rate ~ loss_rate.shift() + unemployment.diff().shift(2) + np.log(house_prices).diff(4) + gdp_growth"
PANEL = "inv ~ lag(inv) + diff(value)"
SPELLINGS = {
    "dates": lambda dates: dates,
    "with a zone": lambda dates: dates.dt.tz_localize("Europe/Paris"),
    "date objects": lambda dates: dates.dt.date,
    "periods": lambda dates: dates.dt.to_period("Q"),
    "numbers": lambda dates: dates.dt.year + dates.dt.month / 12,
    "digits": lambda dates: pd.Series(range(len(dates))).astype(str),
    "2000-01-01": lambda dates: dates.dt.strftime("%Y-%m-%d"),
    "31/03/2000": lambda dates: (dates + pd.offsets.QuarterEnd()).dt.strftime("%d/%m/%Y"),
    "Jan 2000": lambda dates: dates.dt.strftime("%b %Y"),
    "2000Q1": lambda dates: dates.dt.to_period("Q").astype(str),
    "Q1 2000": lambda dates: dates.dt.to_period("Q").dt.strftime("Q%q %Y"),
    "2000M1": lambda dates: dates.dt.year.astype(str) + "M" + dates.dt.month.astype(str),
}


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


def quarters():
    frame = ss.datasets.quarters(60)
    return frame.assign(gdp_growth=frame.gdp_growth.mask(frame.index == 30))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_lags_are_taken_in_the_order_of_time_before_any_row_is_dropped(spelling):
    frame = quarters()
    expected = smf.ols(BY_HAND, frame).fit()
    mixed = frame.assign(quarter=SPELLINGS[spelling](frame.quarter)).sample(frac=1, random_state=0)
    result = everything(FORMULA, mixed, time="quarter", missing="drop")
    np.testing.assert_allclose(result.coefficients.estimate, expected.params)
    np.testing.assert_allclose(result.predict(mixed).sort_index().dropna(), expected.fittedvalues)
    np.testing.assert_allclose(np.sort(smf.ols(result.formula, mixed).fit().params), np.sort(expected.params))


@pytest.mark.parametrize("name", ["quarter", None])
def test_the_time_may_be_the_index(name, tmp_path):
    frame = quarters().set_index("quarter").rename_axis(name)[::-1]
    result = everything(FORMULA, frame, time=name or "index", missing="drop")
    np.testing.assert_allclose(result.coefficients.estimate, smf.ols(BY_HAND, quarters()).fit().params)
    assert result.verify().agrees.all()
    pd.testing.assert_series_equal(
        ss.replay(result.save(tmp_path / "run.json"), frame).predict(frame), result.predict(frame)
    )


def firms():
    """Unbalanced, shuffled, with a repeated index and a row that has no time."""
    frame = real("plm", "Grunfeld").drop(columns="rownames").drop(index=[0, 1, 39, 199])
    return frame.assign(year=frame.year.mask(frame.index == 59)).sample(frac=1, random_state=0).set_axis([0] * 196)


def test_a_panel_is_lagged_within_each_unit(tmp_path):
    ordered = firms().dropna().sort_values("year", ignore_index=True)
    expected = smf.ols("inv ~ inv.groupby(firm).shift() + value.groupby(firm).diff()", ordered).fit()
    result = everything(PANEL, firms(), time="year", cluster="firm")
    assert result.nobs == expected.nobs and result.verify().agrees.all()
    np.testing.assert_allclose(result.coefficients.estimate, expected.params)
    np.testing.assert_allclose(
        ss.load(result.save(tmp_path / "run.json")).predict(ordered).dropna(), expected.fittedvalues
    )


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_sql_lags_as_predict_does(dialect):
    series = quarters().sample(frac=1, random_state=0)
    for result, frame in [
        (everything(FORMULA, series, time="quarter"), series),
        (everything(PANEL, firms(), time="year", cluster="firm"), firms()),
    ]:
        np.testing.assert_allclose(
            queried(result.to_sql("t", dialect), frame, dialect).prediction, result.predict(frame)
        )


def test_sql_warns_where_a_database_would_sort_the_times_wrongly(tmp_path):
    def with_times(spelling):
        frame = ss.datasets.quarters().assign(quarter=lambda own: SPELLINGS[spelling](own.quarter))
        return ss.load(everything(FORMULA, frame, time="quarter").save(tmp_path / "run.json"))

    with warnings.catch_warnings(action="error", category=ss.StepwiseWarning):
        assert "LAG" in with_times("2000Q1").to_sql("t")
    with pytest.warns(ss.StepwiseWarning, match="sort"):
        with_times("Q1 2000").to_sql("t")


def test_a_holdout_is_the_last_periods_and_its_lags_reach_back():
    frame = ss.datasets.quarters(60)
    fit = smf.ols(BY_HAND, frame[:46]).fit()
    rmse = np.sqrt(np.mean((fit.predict(frame) - frame.loss_rate)[46:] ** 2))
    for data, holdout in [(frame[::-1], 0.25), (frame[:46], frame[46:])]:
        found = everything(FORMULA, data, time="quarter", holdout=holdout).samples.performance.loc["holdout"]
        assert (found.nobs, found.rmse) == (14, pytest.approx(rmse))


def test_a_forecast_needs_no_response_in_its_own_row():
    frame = ss.datasets.quarters(60)
    result = everything(FORMULA, frame[:59], time="quarter")
    forecast = result.predict(frame.assign(loss_rate=frame.loss_rate[:59])[-5:])
    assert forecast.isna().tolist() == [True] * 4 + [False]
    assert forecast[59] == pytest.approx(smf.ols(BY_HAND, frame[:59]).fit().predict(frame)[59])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_skipped_period_is_a_finding(spelling):
    frame = ss.datasets.quarters(60).assign(quarter=lambda own: SPELLINGS[spelling](own.quarter))
    assert "skipped_periods" not in codes(everything(FORMULA, frame, time="quarter").findings)
    assert "skipped_periods" in codes(everything(FORMULA, frame.drop(index=20), time="quarter").findings)


@pytest.mark.parametrize(
    ("formula", "options", "said"),
    [
        ("inv ~ lag(value)", {}, "needs time"),
        ("inv ~ lag(value)", {"time": "year"}, "name its units with cluster"),
        ("inv ~ lag(value, -1)", {"time": "year", "cluster": "firm"}, "periods back"),
        ("inv ~ lag(inv, 0)", {"time": "year", "cluster": "firm"}, "both sides"),
        ("inv ~ diff(inv)", {"time": "year", "cluster": "firm"}, "response"),
        ("inv ~ value", {"time": "yaer"}, "year"),
        ("inv ~ value", {"time": "word"}, "cannot be put in order"),
        ("inv ~ value", {"time": "same"}, "one value"),
        ("inv ~ value", {"time": "year", "criterion": "rmse", "cv": "loo"}, "future"),
    ],
)
def test_what_cannot_apply_is_refused(formula, options, said):
    with pytest.raises(ss.StepwiseError, match=said):
        ss.stepwise(formula, firms().assign(word=["early", "late"] * 98, same=1), **options)
