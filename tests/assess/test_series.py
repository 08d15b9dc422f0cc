"""Validation in time, the checks of a series, and the traps that are caught without being asked."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.model_selection import TimeSeriesSplit

import stepwise_stats as ss
from tests.support import BIRTHWT, codes, message, real, simulated

FORMULA = "loss_rate ~ unemployment + gdp_growth + oil_price + policy_rate"


def walks(seed, rows=80):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 6)).cumsum(axis=0), columns=[*"yabcde"])
    return table.assign(date=pd.date_range("2000-01-01", periods=rows, freq="MS"))


@pytest.mark.parametrize(
    ("frame", "formula", "time"), [(ss.datasets.quarters(60), FORMULA, "quarter"), (walks(1), "y ~ a + b + c", "date")]
)
def test_folds_train_on_the_past_and_must_beat_its_mean_and_its_last_value(frame, formula, time):
    validation = ss.stepwise(formula, frame[::-1], time=time).validate(5)
    y, ours, naive = frame[formula.split()[0]], 0, np.zeros(2)
    for origin in np.linspace(0.5, 0.8, 10) * len(frame):
        past, future = y[: round(origin)], y[round(origin) :]
        ours += ((ss.stepwise(formula, frame.loc[past.index]).predict(frame.loc[future.index]) - future) ** 2).sum()
        naive += [((future - guess) ** 2).sum() for guess in (past.mean(), past.iloc[-1])]
    assert validation.performance.corrected["r2"] == pytest.approx(1 - ours / naive.min())


def test_cv_inside_the_search_is_time_series_split():
    frame = ss.datasets.quarters(60)
    own = ss.stepwise(FORMULA, frame[::-1], time="quarter", criterion="rmse", cv=4)
    np.testing.assert_allclose(
        own.steps.score, ss.stepwise(FORMULA, frame, criterion="rmse", cv=TimeSeriesSplit(4)).steps.score
    )


@pytest.mark.parametrize(
    "dated", [lambda own: own, lambda own: own.set_index("date"), lambda own: own.astype({"date": str})[::-1]]
)
def test_a_lone_date_orders_a_persistent_series(dated):
    result = ss.stepwise("y ~ .", dated(walks(0)))
    assert {"time_inferred", "serial_correlation"} <= codes(result.findings)
    given = ss.stepwise("y ~ .", walks(0), time="date")
    assert result.validate(5).performance.corrected["r2"] == pytest.approx(
        given.validate(5).performance.corrected["r2"]
    )
    with pytest.raises(ss.StepwiseError, match="time=False"):
        result.validate(5, method="bootstrap")
    assert ss.stepwise("y ~ .", dated(walks(0)), time=False).validate(5, method="bootstrap").timeline is None


def test_a_random_holdout_of_a_series_is_a_caution():
    assert "time_inferred" in codes(ss.stepwise("y ~ .", walks(0), holdout=0.2).findings, "caution")


def test_a_date_along_which_nothing_persists_changes_nothing():
    result = ss.stepwise("default ~ .", ss.datasets.loans(1000))
    assert not {"time_inferred", "serial_correlation"} & codes(result.findings) and result.validate(2).timeline is None


def test_serial_correlation_is_found_without_a_date_but_not_in_rows_sorted_by_the_response():
    frame = walks(0).drop(columns="date")
    with pytest.warns(ss.StepwiseWarning, match="order of the rows"):
        ss.stepwise("y ~ a", frame)
    for rows in (frame.sample(frac=1, random_state=0), frame.round().sort_values("y"), frame.sort_values("y")):
        assert "serial_correlation" not in codes(ss.stepwise("y ~ a", rows).findings)


def test_rows_listed_by_a_group_that_the_model_holds_are_no_series():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": np.repeat([1, 2, 3, 4], 50), "x": rng.normal(size=200)})
    frame["y"] = np.array([0, 0, 6, 6, 9])[frame["dose"]] + frame["x"] + rng.normal(size=200)
    assert sm.stats.durbin_watson(smf.ols("y ~ dose + x", frame).fit().resid) < 1
    for rows in (frame, frame.sort_values(["dose", "y"])):
        assert "serial_correlation" not in codes(ss.stepwise("y ~ dose + x", rows).findings)
    assert "serial_correlation" in codes(ss.stepwise("y ~ x", frame).findings, "serious")


def test_the_checks_of_a_series_are_statsmodels():
    frame = ss.datasets.quarters()
    result = ss.stepwise(FORMULA, frame.sample(frac=1, random_state=0), time="quarter")
    fit, found = smf.ols(result.formula, frame).fit(), result.diagnostics
    assert found.tests.statistic["Durbin-Watson"] == pytest.approx(sm.stats.durbin_watson(fit.resid))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = tuple(sm.stats.acorr_breusch_godfrey(fit, nlags=4))[:2]
        np.testing.assert_allclose(found.tests.loc["Breusch-Godfrey", ["statistic", "pvalue"]].astype(float), expected)
        for name, values in {"(residuals)": fit.resid, **frame[["loss_rate", *result.selected]]}.items():
            expected = [*tuple(sm.tsa.adfuller(values))[:3], *tuple(sm.tsa.kpss(values))[:3]]
            np.testing.assert_allclose(found.stationarity.loc[name], expected)
    assert found.over_time.time.tolist() == frame.quarter.tolist()
    np.testing.assert_allclose(found.over_time[["observed", "fitted"]].T, [frame.loss_rate, fit.fittedvalues])


def test_folds_in_time_that_lack_an_outcome_are_passed_over():
    frame = simulated(0).assign(t=range(240))
    frame.loc[(frame.t < 130) | (frame.t > 180), "event"] = 0
    validation = ss.stepwise("event ~ a + b", frame, time="t", bins=True, include=["b"]).validate(5)
    assert validation.failed and 0 < validation.performance.corrected["auc"] < 1


def credit():
    loans = real("modeldata", "credit_data")
    return loans[["Seniority", "Age", "Price", "Home"]].assign(bad=1 * (loans.Status == "bad"))


@pytest.mark.parametrize(
    "encode",
    [
        lambda rate, rows, overall: rate,
        lambda rate, rows, overall: (100 * rate).round(1),
        lambda rate, rows, overall: np.log((1 - rate) / rate * overall / (1 - overall)).round(3),
        lambda rate, rows, overall: (rate * rows + 10 * overall) / (rows + 10),
    ],
    ids=["rate", "percent", "woe", "smoothed"],
)
def test_a_column_that_encodes_the_response_is_serious(encode):
    loans = credit()
    groups = loans.bad.groupby(pd.qcut(loans.pop("Price"), 8))
    loans["price"] = encode(groups.transform("mean"), groups.transform("size"), loans.bad.mean())
    with pytest.warns(ss.StepwiseWarning, match="price"):
        findings = ss.stepwise("bad ~ .", loans).findings
    assert "encodes_response" in codes(findings, "serious") and "bins" in message(findings, "encodes_response")


def test_honest_columns_and_evidence_from_other_rows_raise_no_alarm():
    earlier, loans = credit()[::2], credit()[1::2]
    loans = loans.assign(home=loans.Home.map(earlier.groupby("Home").bad.mean()))
    for formula, data in [
        ("bad ~ .", loans),
        ("pop ~ year + lifeExp", real("gapminder", "gapminder")),
        (BIRTHWT, real("MASS", "birthwt")),
        ("dist ~ speed", real("datasets", "cars")),
    ]:
        assert "encodes_response" not in codes(ss.stepwise(formula, data).findings)


def test_repeat_counts_that_follow_the_outcome_point_to_sampling_weights():
    loans = credit().assign(w=lambda own: np.where(own.bad, 1, 20))
    findings = ss.stepwise("bad ~ Age", loans, freq_weights="w", holdout=0.3).findings
    assert "weights_follow_outcome" in codes(findings, "serious")
    assert "sample_weights" in message(findings, "weights_follow_outcome")
    for options, data in [({"sample_weights": "w"}, loans), ({"freq_weights": "w"}, loans.assign(w=loans.Age))]:
        assert "weights_follow_outcome" not in codes(ss.stepwise("bad ~ Age", data, **options).findings)
