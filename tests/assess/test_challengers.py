import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import stepwise_stats as ss
from tests.report.reading import page, rows
from tests.support import RESPONSES, simulated

RIGHT = " ~ a + b + c + d + g + h"


@pytest.mark.parametrize("method", ["cv", "bootstrap"])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"freq_weights": "f"}, {"cluster": "site"}])
def test_least_squares_as_a_challenger_meets_the_folds_of_the_full_model(options, method):
    by_name = make_column_transformer((OneHotEncoder(drop="first"), ["g", "h"]), remainder="passthrough")
    challengers = {"coded": LinearRegression(), "raw": make_pipeline(by_name, LinearRegression())}
    table = ss.stepwise("y" + RIGHT, simulated(0), **options).validate(10, method, challengers=challengers).performance
    np.testing.assert_allclose(table[["coded", "raw"]], table[["full_model"] * 2], rtol=1e-6)


def test_a_classifier_gives_its_probability_of_the_event_and_the_same_figures_each_time():
    plain = make_pipeline(StandardScaler(), LogisticRegression(C=1e9, tol=1e-10, max_iter=1000))
    result = ss.stepwise("event" + RIGHT, simulated(0).replace({"event": {0: "good", 1: "bad"}}), event="bad")
    challengers = {"plain": plain, "forest": RandomForestClassifier(5)}
    table = result.validate(10, challengers=challengers).performance
    np.testing.assert_allclose(table.plain, table.full_model, rtol=1e-4)
    assert np.isfinite(table.forest).all()
    pd.testing.assert_frame_equal(result.validate(10, challengers=challengers).performance, table)


def test_an_existing_models_predictions_are_scored_as_they_stand():
    data = simulated(0).assign(old=lambda frame: 1 / (1 + np.exp(-(frame.b - 50) / 8)))
    data.loc[:4, "a"] = np.nan
    table = ss.stepwise("event" + RIGHT, data).validate(10, challengers={"in use": "old"}).performance["in use"]
    assert table.brier == pytest.approx(metrics.brier_score_loss(data.event[5:], data.old[5:]))
    assert table.log_loss == pytest.approx(metrics.log_loss(data.event[5:], data.old[5:]))


@pytest.mark.parametrize("model", RESPONSES)
def test_penalties_beat_the_full_model_where_most_candidates_are_noise(model):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(120, 30))).add_prefix("x")
    data["y"] = data.x0 + rng.normal(size=120) if model == "ols" else 2 * data.x0 + rng.logistic(size=120) > 0
    error = ss.stepwise("y ~ .", data).validate(10, challengers=["lasso", "ridge"]).performance.iloc[1]
    assert error.lasso < error.ridge < error.full_model


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}])
def test_no_penalised_figure_depends_on_the_names_of_levels(options):
    data = simulated(1)
    one, other = (
        ss.stepwise("y" + RIGHT + " + a:g", own, **options).validate(10, challengers=["lasso", "ridge"]).performance
        for own in (data, data.replace({"g": {"u": "z"}}))
    )
    np.testing.assert_allclose(one.iloc[:3, -2:], other.iloc[:3, -2:], rtol=2e-3)


@pytest.mark.parametrize(
    ("challengers", "words"),
    [
        ({"old": "laso"}, "Did you mean 'lasso'"),
        ({"old": "b"}, "no probability from 0 to 1 in 240 rows"),
        ({"corrected": "lasso"}, "cannot be called 'corrected'"),
        ({"old": np.mean}, "scikit-learn estimator"),
        ({"svm": LinearSVC()}, "'svm' could not be fitted.*predict_proba"),
    ],
)
def test_a_bad_challenger_is_named(challengers, words):
    with pytest.raises(ss.StepwiseError, match=words):
        ss.stepwise("event" + RIGHT, simulated(0)).validate(10, challengers=challengers)


def test_a_pickled_result_holds_no_column_that_the_run_did_not_read():
    assert b"secret" not in pickle.dumps(ss.stepwise("y ~ a", simulated(0).assign(note="secret")))


def test_the_validators_document_shows_them(tmp_path):
    result = ss.stepwise("y" + RIGHT, simulated(0))
    table = result.validate(10, challengers={"ridge": "ridge", "<b>Old</b>": "p"}).performance
    printed = {label: r2 for label, r2, *_ in rows(page(result, tmp_path, "regulatory"), "resampled-challengers")}
    assert list(printed) == ["Final model", "Full model", "Ridge", "<b>Old</b>"]
    assert printed["Ridge"] == f"{table.ridge.r2:.3f}"
