import sqlite3

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import stepwise_stats as ss
from tests.report.reading import page, words
from tests.support import simulated

RIGHT = " ~ a + b + c + d + g + h"


def slope_of(validation):
    return validation.performance.loc["calibration_slope", "corrected"]


@pytest.mark.parametrize("method", ["cv", "bootstrap"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y" + RIGHT, {}),
        ("y" + RIGHT, {"weights": "w"}),
        ("y ~ 0 + g + a + b", {"include": "g"}),
        ("y ~ 0 + a + b", {}),
        ("event" + RIGHT, {}),
        ("event" + RIGHT, {"freq_weights": "f"}),
    ],
)
def test_slopes_are_multiplied_and_the_intercept_is_statsmodels_refit(formula, options, method):
    data = simulated(0)
    result = ss.stepwise(formula, data, **options)
    scaled = slope_of(result.validate(20, method)) * result.predict(data, "link")
    weights = data[options.get("weights") or "f"] if {"weights", "freq_weights"} & options.keys() else None
    family = sm.families.Binomial() if result.model == "logit" else None
    refit = sm.GLM(data[formula.split()[0]], np.ones(len(data)), family, offset=scaled, var_weights=weights).fit()
    np.testing.assert_allclose(result.predict(data, shrink=True), refit.fittedvalues, rtol=1e-7)
    np.testing.assert_array_equal(result.predict(data, "link") * slope_of(result.validate(20, method)), scaled)


def test_a_logged_response_is_smeared_with_the_shrunk_residuals():
    data = simulated(0).assign(cost=lambda own: np.exp(own.y))
    result = ss.stepwise("np.log(cost)" + RIGHT, data)
    shrunk = result.predict(data, shrink=True)
    expected = np.exp(shrunk) * np.exp(data.y - shrunk).mean()
    np.testing.assert_allclose(result.predict(data, "response", shrink=True), expected)


def test_a_search_of_noise_is_shrunk_to_the_average_and_never_turned_round():
    data = pd.DataFrame(np.random.default_rng(8).normal(size=(50, 9))).add_prefix("x")
    result = ss.stepwise("x0 ~ .", data, min_terms=1)
    assert slope_of(result.validate(20)) < 0
    np.testing.assert_allclose(result.predict(data, shrink=True), data.x0.mean())
    empty = ss.stepwise("x0 ~ .", data, max_terms=0)
    np.testing.assert_allclose(empty.predict(data, shrink=True), data.x0.mean())


def test_a_validated_record_and_its_sql_shrink_alike(tmp_path):
    data = simulated(0)
    result = ss.stepwise("event" + RIGHT, data)
    with pytest.raises(ss.StepwiseError, match="Validate the search before saving"):
        ss.load(result.save(tmp_path / "plain.json")).predict(data, shrink=True)
    expected = result.predict(data, shrink=True)
    assert not np.allclose(expected, result.predict(data))
    record = ss.load(result.save(tmp_path / "validated.json"))
    pd.testing.assert_series_equal(record.predict(data, shrink=True), expected)
    database = sqlite3.connect(":memory:")
    data.to_sql("rows", database)
    scored = pd.read_sql(record.to_sql("rows", "sqlite", shrink=True), database)
    database.close()
    np.testing.assert_allclose(scored["prediction"], expected, rtol=1e-9)


def test_the_validators_document_gives_the_factor(tmp_path):
    result = ss.stepwise("y" + RIGHT, simulated(0))
    slope = slope_of(result.validate(10))
    assert f"calibration slope is {slope:.4f}" in words(page(result, tmp_path, "regulatory"))
