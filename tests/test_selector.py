import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from stepwise_stats import StepwiseError, StepwiseSelector, datasets

FISH = datasets.fish()
X, Y = FISH.drop(columns="weight"), FISH["weight"]


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("options", [{}, {"direction": "forward", "criterion": "bic", "min_terms": 1}])
def test_it_passes_scikit_learns_own_checks(options):
    results = check_estimator(StepwiseSelector(**options), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(r["status"] == "passed" for r in results) > 40


def test_it_gives_the_order_of_entry_and_the_scores():
    folds = KFold(5)
    selector = StepwiseSelector(direction="forward", criterion="r2", cv=folds, max_terms=3).fit(X, Y)
    order = ["food", "temperature", "water_cleanliness"]
    assert selector.feature_names_in_[selector.order_].tolist() == order
    expected = [cross_val_score(LinearRegression(), X[order[:size]], Y, cv=folds).mean() for size in (1, 2, 3)]
    assert selector.scores_[1:] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("gather", [list, tuple, iter, lambda splits: [(a.tolist(), b.tolist()) for a, b in splits]])
@pytest.mark.parametrize("splitter", [KFold(4), TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)], ids=str)
def test_cv_may_be_any_iterable_of_splits(splitter, gather):
    selector = StepwiseSelector(direction="forward", criterion="r2", cv=gather(splitter.split(X)), max_terms=1)
    expected = cross_val_score(LinearRegression(), X[["food"]], Y, cv=splitter).mean()
    assert selector.fit(X, Y).scores_[1] == pytest.approx(expected, rel=1e-9)


def test_given_splits_are_refused_once_dropped_rows_have_shifted_their_positions():
    gappy, splits = X.assign(wind=X["wind"].mask(X.index == 3)), [(np.arange(100), np.arange(100, 150))]
    with pytest.raises(StepwiseError, match="positions count 200 rows"):
        StepwiseSelector(criterion="r2", cv=splits, missing="drop").fit(gappy, Y)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_it_selects_what_sequential_feature_selector_does(direction):
    draw = np.random.default_rng(3)
    features = draw.normal(size=(120, 8)) + draw.normal(size=(120, 1))
    outcome = features @ np.linspace(0, 0.6, 8) + draw.normal(size=120)
    theirs = SequentialFeatureSelector(LinearRegression(), n_features_to_select=4, direction=direction, cv=KFold(4))
    ours = StepwiseSelector(direction=direction, criterion="r2", cv=KFold(4), min_terms=4, max_terms=4)
    assert ours.fit(features, outcome).get_support().tolist() == theirs.fit(features, outcome).get_support().tolist()


def test_it_is_tuned_in_a_pipeline_and_pickles():
    search = GridSearchCV(
        make_pipeline(StepwiseSelector(direction="forward"), LinearRegression()),
        {"stepwiseselector__max_terms": [1, 2, 3]},
    ).fit(X, Y)
    assert search.best_params_ == {"stepwiseselector__max_terms": 3}
    kept = X[["temperature", "food", "water_cleanliness"]]
    expected = LinearRegression().fit(kept, Y).predict(kept)
    assert pickle.loads(pickle.dumps(search)).predict(X) == pytest.approx(expected)


def test_frames_keep_their_names_index_and_labels():
    loans = datasets.loans(2000).set_index("id")
    features = loans[["region", "credit_score", "purpose", "date"]]
    selector = StepwiseSelector(criterion="bic", include=["purpose"]).set_output(transform="pandas")
    pd.testing.assert_frame_equal(
        selector.fit_transform(features, loans["default"].to_numpy()), loans[["credit_score", "purpose"]]
    )
    assert selector.get_feature_names_out().tolist() == ["credit_score", "purpose"]


def test_it_takes_polars():
    selected = StepwiseSelector().set_output(transform="polars").fit_transform(pl.from_pandas(X), pl.from_pandas(Y))
    assert selected.columns == ["temperature", "food", "water_cleanliness"]


@pytest.mark.parametrize("classes", [(1, 2), (-1, 1), ("lapsed", "renewed"), ("no", "YES")])
def test_the_event_is_the_greater_class(classes):
    donors = datasets.donors(800)
    outcome = np.where(donors.pop("target"), classes[1], classes[0])
    pipeline = make_pipeline(StandardScaler(), StepwiseSelector(), LogisticRegression()).fit(donors, outcome)
    assert (pipeline[1].result_.model, pipeline[1].result_.event) == ("logit", classes[1])


def test_a_group_selects_each_of_its_columns_and_a_column_may_share_the_responses_name():
    features = X.rename(columns={"wind": "weight"})
    selector = StepwiseSelector(groups={"weather": ["temperature", "weight"]}).fit(features, Y)
    assert selector.order_.tolist() == [1, 0, 3, 2]


def test_a_wrong_option_is_named():
    with pytest.raises(StepwiseError, match="Did you mean 'direction'"):
        StepwiseSelector(directon="forward")
    with pytest.raises(StepwiseError, match="direction='up'"):
        clone(StepwiseSelector(direction="up")).fit(X, Y)


def test_without_scikit_learn_the_name_imports_and_its_use_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; from stepwise_stats import *; print('in'); StepwiseSelector()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout.strip() == "in"
    assert "StepwiseError: StepwiseSelector needs the extra [sklearn]" in done.stderr
