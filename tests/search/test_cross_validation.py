import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as splitters
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_absolute_error

import stepwise_stats as ss
from tests.support import assert_same_log, plain_fit, simulated

ESTIMATORS = {"y": LinearRegression(), "event": LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)}


@pytest.mark.filterwarnings("ignore:Setting penalty=None")
@pytest.mark.parametrize(
    ("y", "criterion", "scoring", "cv"),
    [
        ("y", "r2", "r2", splitters.KFold(5, shuffle=True, random_state=0)),
        ("y", "rmse", "neg_root_mean_squared_error", splitters.TimeSeriesSplit(3)),
        ("y", mean_absolute_error, "neg_mean_absolute_error", splitters.GroupKFold(4)),
        ("event", "auc", "roc_auc", splitters.StratifiedKFold(5)),
        ("event", "log_loss", "neg_log_loss", splitters.ShuffleSplit(3, random_state=0)),
    ],
)
def test_scores_equal_scikit_learns_on_the_same_folds(y, criterion, scoring, cv):
    data, grouped = simulated(0), isinstance(cv, splitters.GroupKFold)
    options = {"cluster": "site"} if grouped else {}
    result = ss.stepwise(
        f"{y} ~ a + b + c + d", data, start=["a", "c"], criterion=criterion, cv=cv, max_steps=0, **options
    )

    def expected(terms):
        groups = data.site if grouped else None
        return splitters.cross_val_score(
            ESTIMATORS[y], data[sorted(terms)], data[y], groups=groups, cv=cv, scoring=scoring
        ).mean()

    sign = -1 if scoring.startswith("neg") else 1
    assert sign * result.steps.score[0] == pytest.approx(expected({"a", "c"}), rel=1e-7)
    wanted = [expected({"a", "c"} ^ {term}) for term in result.candidates.term]
    np.testing.assert_allclose(sign * result.candidates.score, wanted, rtol=1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
def test_leave_one_out_in_closed_form_equals_refitting(weights):
    data = simulated(1, rows=30)
    data.loc[4, "g"] = "z_alone"
    options = {"criterion": "rmse", "cv": "loo", "weights": weights, "start": ["a", "g"], "max_steps": 2}
    fast, plain = (ss.stepwise("y ~ a + b + g + h", data, engine=e, **options) for e in ("fast", "statsmodels"))
    assert_same_log(fast, plain, 1e-8)


def test_leave_one_out_is_press_for_ols_and_pooled_for_logit():
    data = simulated(1, rows=50)
    press = plain_fit("ols", "y ~ b", data).get_influence().ess_press
    assert ss.add1("y ~ b", data, criterion="rmse", cv="loo").score[0] == pytest.approx(np.sqrt(press / 50))
    p = np.array(
        [plain_fit("logit", "event ~ b", data.drop(row)).predict(data.loc[[row]]).item() for row in data.index]
    )
    expected = -np.log(np.where(data.event, p, 1 - p)).mean()
    assert ss.add1("event ~ b", data, criterion="log_loss", cv="loo").score[0] == pytest.approx(expected)


def test_a_fold_count_is_seeded_stratified_and_keeps_clusters_whole():
    data = simulated(0)

    def folds(**options):
        return ss.stepwise("event ~ a", data, criterion="auc", cv=5, **options)._selection.problem.folds.test

    assert (folds() == folds(seed=0)).all() and (folds() != folds(seed=1)).any()
    assert (folds().sum(axis=0) == 1).all() and np.ptp(folds() @ data.event) <= 1
    assert (data.assign(fold=folds(cluster="site").argmax(axis=0)).groupby("site").fold.nunique() == 1).all()


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ("y", {"criterion": "rmse", "cv": 5}),
        ("y", {"criterion": "rmse", "cv": "loo"}),
        ("y", {"criterion": "rmse", "cv": "loo", "engine": "statsmodels"}),
        ("event", {"criterion": "auc", "cv": 4}),
        ("event", {"criterion": "log_loss", "cv": "loo"}),
    ],
)
def test_copies_of_a_row_share_a_fold(y, options):
    data = simulated(0, 50)
    data.loc[3, "g"] = "alone" if y == "y" else "u"
    once, written, counted = (
        ss.add1(f"{y} ~ a + b + g", rows, **options, **more).score
        for rows, more in [(data, {}), (pd.concat([data] * 3), {}), (data.assign(f=3), {"freq_weights": "f"})]
    )
    np.testing.assert_allclose([written, counted], [once, once], rtol=1e-7)


@pytest.mark.filterwarnings("ignore::stepwise_stats.StepwiseWarning")
def test_a_separated_fold_predicts_with_firths_estimates():
    data, cv = simulated(0, 120), splitters.KFold(4)
    data["rare"] = data.index.isin([*data.index[data.event == 0][::8], data.event.idxmax()]).astype(int)
    fits = [
        (ss.stepwise("event ~ b + rare", data.iloc[a], start="full", max_steps=0), data.iloc[b])
        for a, b in cv.split(data)
    ]
    assert sum("separation" in set(fit.findings.code) for fit, _ in fits) == 1
    found = ss.stepwise("event ~ b + rare", data, start=["b"], max_steps=0, criterion="log_loss", cv=cv).candidates
    expected = np.mean([log_loss(test.event, fit.predict(test)) for fit, test in fits])
    assert found.set_index("term").score["rare"] == pytest.approx(expected)


def test_cv_can_choose_along_a_path_that_another_criterion_made():
    data, cv = simulated(0), splitters.KFold(4)
    result = ss.stepwise("y ~ a + b + c + d + p + w", data, direction="forward", stop_early=False, choose="rmse", cv=cv)
    scores = splitters.cross_val_score(
        LinearRegression(), data[result.selected], data.y, cv=cv, scoring="neg_root_mean_squared_error"
    )
    assert result.steps.choose_score.min() == pytest.approx(-scores.mean())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cv": 500}, "more folds than the 240 rows"),
        ({"cv": 200, "criterion": "r2"}, "does not vary in one fold"),
        ({"cv": splitters.GroupKFold(3)}, "gets them from the option cluster"),
        ({"cv": splitters.PredefinedSplit(np.arange(300) % 3)}, "could not split the 240 rows"),
        ({"criterion": lambda y: 0}, r"error\(y, prediction\)"),
    ],
)
def test_folds_that_cannot_work_are_refused(options, words):
    with pytest.raises(ss.StepwiseError, match=words):
        ss.stepwise("y ~ a", simulated(0), **{"criterion": "rmse"} | options)
