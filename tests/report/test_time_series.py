"""The documents of a time series, against statsmodels on lags that pandas takes."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.diagnostic import acorr_breusch_godfrey
from statsmodels.stats.stattools import durbin_watson
from statsmodels.tsa.stattools import adfuller

import stepwise_stats as ss
from tests.report.reading import faults, number, page, rows, words

QUARTERS = ss.datasets.quarters()
LABELS = {"loss_rate": "Loss", "unemployment": "Jobless", "house_prices": "Prices", "gdp_growth": "Growth"}
TERMS = {
    "Loss one quarter earlier": QUARTERS["loss_rate"].shift(),
    "Change in Jobless one quarter earlier": QUARTERS["unemployment"].diff().shift(),
    "Change in log Prices two quarters earlier": np.log(QUARTERS["house_prices"]).diff().shift(2),
    "Growth": QUARTERS["gdp_growth"],
}
X, Y = pd.DataFrame(TERMS)[3:81], QUARTERS["loss_rate"][3:81]
FIT = sm.OLS(Y, sm.add_constant(X)).fit()


@pytest.fixture(scope="module")
def result():
    formula = "loss_rate ~ lag(loss_rate) + lag(diff(unemployment)) + lag(diff(np.log(house_prices)), 2) + gdp_growth"
    sets = {"jobless": ["diff(unemployment)", "lag(diff(unemployment))"]}
    found = ss.stepwise(f"{formula} + diff(unemployment)", QUARTERS, time="quarter", holdout=0.2, one_of=sets)
    found.validate(5)
    return found


@pytest.fixture(scope="module")
def model(result, tmp_path_factory):
    return page(result, tmp_path_factory.mktemp("series"), "regulatory", labels=LABELS)


def test_each_lag_has_a_readable_name_and_an_effect_of_its_own(model):
    effects = rows(model, "effect-table")
    assert len(effects) == len(TERMS)
    for comparison, alone, adjusted, _ in effects:
        label, step = comparison.split(", per increase of ")
        slopes = sm.OLS(Y, sm.add_constant(X[label])).fit().params[label], FIT.params[label]
        printed = [number(cell.split()[0]) for cell in (alone, adjusted)]
        np.testing.assert_allclose(printed, np.multiply(slopes, number(step)), atol=5.1e-4)


def test_the_equation_and_the_worked_cases_read_the_lags(result, model):
    given = {row[0]: np.array([*map(number, row[1:])]) for row in rows(model, "cases")}
    columns = [
        np.ones(3),
        given["lag(loss_rate, 1)"],
        given["lag(unemployment, 1)"] - given["lag(unemployment, 2)"],
        np.log(given["lag(house_prices, 2)"] / given["lag(house_prices, 3)"]),
        given["gdp_growth"],
    ]
    assert np.all(columns[2]) and np.all(columns[3])
    np.testing.assert_allclose([*map(number, rows(model, "worked")[-1][1:])], FIT.params @ columns, rtol=1e-7)
    assert "0.5467 × (lag(Jobless, 1) − lag(Jobless, 2))" in result.table("equation", labels=LABELS)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_checks_over_time_are_those_of_statsmodels(model):
    text, (statistic, pvalue, *_) = words(model.get_element_by_id("serial-tests")), acorr_breusch_godfrey(FIT, 4)
    assert f"Durbin-Watson statistic is {durbin_watson(FIT.resid):.2f}" in text
    assert f"χ² = {statistic:.2f}, p = {pvalue:.4f}" in text
    series = {"Loss": Y, **X, "Residuals": FIT.resid}
    printed = {row[0]: number(row[1]) for row in rows(model, "stationarity")}
    assert printed == pytest.approx({name: next(iter(adfuller(own))) for name, own in series.items()}, abs=0.0051)


def test_samples_and_validation_are_told_as_they_were_made(result, model):
    assert rows(model, "samples")[0] == ["Dates", "2000 Q4 to 2020 Q1", "2020 Q2 to 2024 Q4"]
    text = result.methods(labels=LABELS)
    phrases = ["The latest 20% of the rows", "tested on all that follows", "blocks of 6 consecutive quarters"]
    phrases += ["At most one of these may be in the model: Change in Jobless; Change in Jobless one quarter earlier."]
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert not re.search("(?i)random|cross-validat|missing values in", words(model))


def test_the_plot_sets_the_actual_against_the_fitted_and_marks_the_holdout(result):
    figure = result.plot("time")
    actual, fitted, later, predicted = (line.get_ydata() for line in figure.axes[0].lines)
    np.testing.assert_allclose([*actual, *later], QUARTERS["loss_rate"][3:])
    np.testing.assert_allclose([*fitted, *predicted], FIT.predict(sm.add_constant(pd.DataFrame(TERMS)[3:])))
    assert len(figure.axes[0].patches) == 1 and faults(figure) == []


@pytest.mark.parametrize("dated", [True, False])
def test_under_serial_correlation_no_interval_is_called_valid(dated, tmp_path):
    frame = QUARTERS if dated else QUARTERS.drop(columns="quarter")
    result = ss.stepwise("unemployment ~ oil_price + share_index", frame[:80], holdout=frame[80:])
    warning = "not valid here, because neighbouring rows are not independent"
    for text in (" ".join(str(result).split()), result.table("effects"), result.methods(validation=None)):
        assert warning in text
    assert ("2000 Q1 to 2019 Q4" in result.table("samples")) == dated
    assert "still not valid" in result.table("refit")
    assert "Not computed" in result.table("policy", policy={"max_pvalue": 0.5}, validation=None)
    result.validate(5)
    assert ("still overstated" in result.table("optimism")) != dated


def test_the_handout_says_that_r_cannot_repeat_the_lags_and_newey_west_is_named(tmp_path):
    result = ss.stepwise("loss_rate ~ diff(gdp_growth, 4)", QUARTERS, time="quarter", cov_type="HAC", hac_lags=2)
    assert "Newey and West’s (HAC), over 2 lags" in result.methods(validation=None)
    text = words(page(result, tmp_path, "handout", validation=None, labels=LABELS))
    assert "No R code is given, because the run uses lags" in text and "4-quarter change in Growth" in text


def test_monitoring_takes_the_first_rows_for_history(result):
    findings = result.monitor(QUARTERS[80:]).findings.query("code == 'unscored_rows'")
    assert findings[["severity", "message"]].to_numpy().tolist() == [
        ["note", "The lags leave 3 rows at the start without a score."]
    ]


def test_an_exercise_sets_no_model_that_breaks_a_choice_of_one(tmp_path):
    formula = "loss_rate ~ gdp_growth + lag(gdp_growth) + diff(unemployment) + diff(oil_price)"
    result = ss.stepwise(formula, QUARTERS, time="quarter", one_of={"growth": ["gdp_growth", "lag(gdp_growth)"]})
    text = words(page(result, tmp_path, "exercise", validation=None, labels=LABELS))
    assert "Suppose instead that the model had Growth and Change in Jobless." in text


def test_a_lagged_outcome_has_one_row_in_the_papers_first_table(result):
    assert result.table("baseline", labels=LABELS).count("Loss") == 1


def test_a_weak_likeness_of_neighbouring_rows_voids_nothing(tmp_path):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 1001))
    result = ss.stepwise("y ~ x", pd.DataFrame({"x": x[1:], "y": x[1:] + noise[1:] + 0.22 * noise[:-1]}))
    assert result.findings.set_index("code").severity["serial_correlation"] == "note"
    result.validate(5)
    text = result.methods() + result.table("optimism")
    assert "may be somewhat off" in text and "not valid" not in text and "overstated" not in text


def test_drift_is_that_of_a_change_and_history_is_not_counted(tmp_path):
    rng = np.random.default_rng(0)
    step = 1 + rng.normal(size=900)
    frame = pd.DataFrame({"t": range(900), "x": step.cumsum(), "y": step + rng.normal(size=900)})
    result = ss.stepwise("y ~ diff(x)", frame[:600], time="t", holdout=frame[600:])
    plain = ss.stepwise("y ~ x", frame.assign(x=step)[1:600], holdout=frame.assign(x=step)[600:]).samples.psi
    assert list(result.samples.psi.index) == ["score", "diff(x)"] and plain.max(axis=None) < 0.1
    assert result.samples.psi.to_numpy() == pytest.approx(plain.to_numpy())
    result.save(tmp_path / "run.json")
    watch = ss.load(tmp_path / "run.json").monitor(frame[599:])
    assert watch.psi.to_numpy() == pytest.approx(plain.to_numpy())
    assert list(watch.findings.code) == ["unscored_rows"]


def test_a_difference_in_a_percentage_is_in_points(result, tmp_path):
    units = {"loss_rate": "%", "gdp_growth": "%", "unemployment": "%"}
    text = words(page(result, tmp_path, units=units, increments={"gdp_growth": 1})).replace("\u00a0", " ")
    assert f"on average {-FIT.params['Growth']:.2g} percentage points lower" in text
    assert "per increase of 1 percentage point:" in text and "a flat forecast, not the harder test" in text
    assert not re.search(r"\d% (higher|lower)|(increase of|off by|deviation) [\d.]+%|last known value", text)


@pytest.mark.parametrize(("time", "order"), [(None, "along day"), (False, "in the order of the rows")])
def test_the_methods_say_which_order_hac_errors_took(time, order):
    data = QUARTERS[["loss_rate", "gdp_growth"]].assign(day=pd.date_range("2000", periods=len(QUARTERS))[::-1])
    result = ss.stepwise("loss_rate ~ gdp_growth", data, time=time, cov_type="HAC", hac_lags=2)
    assert f"over 2 lags {order}." in result.methods(validation=None)
