"""Whatever sees the response is learnt again in each fold and resample: against plain loops."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, TargetEncoder

import stepwise_stats as ss
from tests.support import assert_same_log, simulated


def coarse(rows=900):
    """So few distinct values that every sample has the same cells to merge."""
    loans = ss.datasets.loans(rows)
    numbers = {
        name: pd.qcut(loans[name], 12, labels=False) for name in ("credit_score", "utilization", "income", "amount")
    }
    return loans[["default", "purpose", "housing"]].assign(**numbers, w=1 + loans.index % 3, site=loans.index % 40)


def folds_of(validation):
    """The rows that each fold tested on, and the linear predictor that it gave them."""
    return [(fold.rows, fold.predictors[0]) for fold in validation._tests.folds]


@pytest.mark.parametrize(
    "options",
    [
        {"bins": True},
        {"bins": True, "direction": "backward", "criterion": "bic"},
        {"bins": {"*": {"trend": "peak"}, "amount": False}, "min_iv": 0.03},
        {"min_iv": 0.05, "missing": "drop", "exclude": ["income"]},
        {"bins": True, "criterion": "pvalue", "max_vif": 1.05},
        {"bins": True, "sample_weights": "w"},
        {"bins": True, "cluster": "site"},
    ],
    ids=str,
)
def test_a_fold_scores_as_a_fresh_search_on_its_training_rows_does(options):
    loans, formula = coarse(), "default ~ credit_score * housing + utilization + income + amount + purpose"
    for rows, predictor in folds_of(ss.stepwise(formula, loans, **options).validate(10))[:3]:
        fresh = ss.stepwise(formula, loans.drop(index=rows), **options)
        np.testing.assert_allclose(predictor, fresh.predict(loans.loc[rows], kind="link"), atol=1e-5)


def test_a_resample_chooses_what_a_fresh_search_on_its_rows_does():
    loans, formula, options = coarse(), "default ~ . - w - site", {"bins": True, "min_iv": 0.03}
    drawn = np.random.default_rng(0).integers(len(loans), size=(4, len(loans)))
    validation = ss.stepwise(formula, loans, **options).validate(drawn, method="bootstrap")
    fresh = [ss.stepwise(formula, loans.iloc[rows], **options) for rows in drawn]
    assert [set(own.index[own]) for _, own in validation.selections.iterrows()] == [set(own.selected) for own in fresh]
    gaps = [
        roc_auc_score(loans.default.iloc[rows], own.predict(loans.iloc[rows]))
        - roc_auc_score(loans.default, own.predict(loans))
        for own, rows in zip(fresh, drawn, strict=True)
    ]
    assert validation.performance.optimism["auc"] == pytest.approx(np.mean(gaps), abs=1e-4)


def test_bins_on_noise_flatter_the_fit_but_not_the_validation():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(600, 25))).add_prefix("x").assign(y=rng.integers(2, size=600))
    validation = ss.stepwise("y ~ .", noise, bins=True).validate(20)
    auc = validation.performance.loc["auc"]
    assert auc.apparent > 0.65 and auc.corrected < 0.56
    assert validation.noise.auc.mean() > 0.65


def test_cv_inside_the_search_is_not_fooled_by_bins():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.integers(30, size=(600, 8)).astype(str)).radd("L").add_prefix("x")
    result = ss.stepwise("y ~ .", noise.assign(y=rng.integers(2, size=600)), bins=True, criterion="auc", cv=5)
    assert result.steps.score.iloc[-1] < 0.6


def test_a_binned_result_survives_pickling_polars_and_other_processes():
    polars, loans = pytest.importorskip("polars"), coarse(300)
    result = ss.stepwise("default ~ .", loans, bins=True, min_iv=0.02)
    assert_same_log(result, ss.stepwise("default ~ .", polars.from_pandas(loans), bins=True, min_iv=0.02), 1e-12)
    copy = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(copy.validate(10, n_jobs=2).performance, result.validate(10).performance)


def encoder():
    encode = make_column_transformer((TargetEncoder(random_state=0), ["g"]), remainder=SimpleImputer())
    return make_pipeline(encode.set_params(verbose_feature_names_out=False), SelectKBest(f_regression, k=3)).set_output(
        transform="pandas"
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("response", ["y", "event"])
def test_prepare_is_a_plain_scikit_learn_loop(response):
    frame, formula = simulated(3)[["a", "b", "c", "d", "g", response]], f"{response} ~ ."
    frame.loc[::9, "a"] = np.nan
    x, y = frame.drop(columns=response), frame[response]

    def by_hand(train, test):
        fitted = encoder()
        made = fitted.fit_transform(x.loc[train], y[train]).assign(**{response: y})
        return ss.stepwise(formula, made).predict(fitted.transform(x.loc[test]), kind="link")

    given = encoder()
    result = ss.stepwise(formula, frame, prepare=given)
    assert not hasattr(given[-1], "scores_")
    np.testing.assert_allclose(result.predict(x, kind="link"), by_hand(x.index, x.index))
    shift = result._selection.design.shift[-1]
    for rows, predictor in folds_of(result.validate(2))[:3]:
        np.testing.assert_allclose(predictor + shift, by_hand(x.index.drop(rows), rows), atol=1e-6)


def test_bins_are_learnt_again_from_what_prepare_makes():
    loans = coarse(400)[["default", "credit_score", "utilization", "w"]]
    options = {"bins": True, "freq_weights": "w"}
    one, other = (ss.stepwise("default ~ .", loans, **options, **own) for own in ({}, {"prepare": SimpleImputer()}))
    pd.testing.assert_frame_equal(one.validate(3).performance, other.validate(3).performance, atol=1e-5)


def test_prepare_never_sees_a_held_out_row_or_one_without_a_response():
    frame = simulated(0)[["a", "b", "y"]]
    frame.loc[:39, "y"] = np.nan
    seen = []

    class Watching(SimpleImputer):
        def fit(self, x, y=None):
            seen.append(set(x.a))
            return super().fit(x, y)

    result = ss.stepwise("y ~ .", frame, prepare=Watching(), holdout=0.25, include=["a"])
    assert seen == [set(result.final_model.model.data.frame.a)] and len(seen[0]) == 150


def test_a_model_that_needs_prepare_replays_but_neither_a_record_nor_sql_scores_it(tmp_path):
    frame = simulated(0)[["a", "b", "y"]]
    result = ss.stepwise("y ~ .", frame, prepare=SimpleImputer())
    path = result.save(tmp_path / "run.json")
    assert ss.replay(path, frame, prepare=SimpleImputer()).selected == result.selected
    assert result.monitor(frame).psi.max().max() == pytest.approx(0)
    for refused in (lambda: ss.replay(path, frame), lambda: ss.load(path).predict(frame), lambda: result.to_sql("t")):
        with pytest.raises(ss.StepwiseError, match="prepare"):
            refused()


@pytest.mark.parametrize(
    ("prepare", "said"),
    [
        (SimpleImputer, "transformer"),
        (SimpleImputer(), "prepare failed"),
        (FunctionTransformer(lambda frame: frame[1:]), "keep every row"),
    ],
)
def test_a_transformer_that_cannot_work_is_named(prepare, said):
    with pytest.raises(ss.StepwiseError, match=said):
        ss.stepwise("y ~ .", simulated(0), prepare=prepare)


def test_a_transformer_that_fails_in_every_fold_is_named():
    frame = simulated(0, 60)[["y", "p"]]
    result = ss.stepwise("y ~ .", frame, prepare=OneHotEncoder(max_categories=3))
    with pytest.raises(ss.StepwiseError, match=r"prepare.*unknown categories"):
        result.validate(3)
