import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import stepwise_stats as ss
from stepwise_stats.assess import resamples
from tests.search.test_properties import OPTIONS
from tests.support import BIRTHWT, RESPONSES, codes, plain_fit, real, simulated

RIGHT = "~ a + b + c + np.log(p) + g + h + a:g + g:h"


def drawn(rows, count, seed=0):
    return np.random.default_rng(seed).integers(rows, size=(count, rows))


@pytest.mark.parametrize("rows", [60, 1500])
@pytest.mark.parametrize(("model", "options"), [case for case in OPTIONS if "cv" not in case[1]])
def test_each_resample_selects_what_a_plain_search_on_its_rows_does(model, options, rows):
    formula, data, positions = RESPONSES[model] + RIGHT, simulated(9, rows), drawn(rows, 4)
    validation = ss.stepwise(formula, data, **options).validate(positions, method="bootstrap")
    assert validation.failed == 0
    for (_, chosen), own in zip(validation.selections.iterrows(), positions, strict=True):
        plain = ss.stepwise(formula, data.iloc[own], **options).terms
        assert set(chosen.index[chosen]) == set(plain.index[plain.selected])


@pytest.mark.parametrize(
    ("model", "name", "measure"), [("ols", "r2", metrics.r2_score), ("logit", "auc", metrics.roc_auc_score)]
)
def test_the_bootstrap_is_harrells_loop(model, name, measure):
    formula, data, positions = f"{RESPONSES[model]} ~ a + b + c + g", simulated(1), drawn(240, 8)
    y, full = RESPONSES[model], plain_fit(model, formula, data)
    validation = ss.stepwise(formula, data).validate(positions, method="bootstrap")
    gaps, estimates = [], []
    for sample in (data.iloc[own] for own in positions):
        fits = [plain_fit(model, own, sample) for own in (ss.stepwise(formula, sample).formula, formula)]
        gaps.append([measure(sample[y], fit.predict(sample)) - measure(data[y], fit.predict(data)) for fit in fits])
        estimates.append(fits[0].params.reindex(full.params.index, fill_value=0))
    found = validation.performance.loc[name]
    assert found.optimism == pytest.approx(np.mean(gaps, axis=0)[0], abs=1e-7)
    assert found.full_model == pytest.approx(measure(data[y], full.predict()) - np.mean(gaps, axis=0)[1], abs=1e-7)

    estimates, table = pd.DataFrame(estimates), validation.coefficients.loc[full.params.index]
    np.testing.assert_allclose(table["median"], estimates.median(), atol=1e-6)
    np.testing.assert_allclose(table.rmsd_ratio, np.sqrt(((estimates - full.params) ** 2).mean()) / full.bse, rtol=1e-6)
    np.testing.assert_allclose(
        table.conditional_bias, 100 * (estimates[estimates != 0].mean() / full.params - 1), rtol=1e-5
    )


@pytest.mark.parametrize("model", RESPONSES)
def test_cross_validation_reruns_the_search_in_each_fold_and_scores_unseen_levels_as_the_commonest(model):
    y, data = RESPONSES[model], simulated(1)
    data.loc[5, "g"] = "a_alone"
    formula = f"{y} ~ a + b + c + g"
    result = ss.stepwise(formula, data, include=["g"], direction="forward")
    validation, parts = result.validate(10), []
    for held in resamples.held_out_counts(result._selection.problem, 0, range(10)) > 0:
        train, test = data[~held], data[held]
        test = test.assign(g=test.g.where(test.g.isin(train.g), train.g.mode()[0]))
        parts.append(test.assign(p=ss.stepwise(formula, train, include=["g"], direction="forward").predict(test)))
    pooled, corrected = pd.concat(parts), validation.performance.corrected
    assert validation.unseen == 1
    if model == "ols":
        assert corrected.r2 == pytest.approx(metrics.r2_score(pooled.y, pooled.p))
        assert corrected.calibration_slope == pytest.approx(plain_fit("ols", "y ~ p", pooled).params.p)
    else:
        assert corrected.auc == pytest.approx(np.mean([metrics.roc_auc_score(part.event, part.p) for part in parts]))
        assert corrected.brier == pytest.approx(metrics.brier_score_loss(pooled.event, pooled.p))
        assert corrected.calibration_slope == pytest.approx(
            plain_fit("logit", "event ~ np.log(p / (1 - p))", pooled).params.iloc[1]
        )
    assert validation.path.corrected.iloc[-1] == pytest.approx(corrected[validation.measure])
    assert validation.path.apparent.tolist() == pytest.approx(result.steps[validation.measure].tolist())


def test_birthwt_falls_to_about_069():
    validation = ss.stepwise(BIRTHWT, real("MASS", "birthwt"), direction="backward").validate(1000, method="bootstrap")
    assert validation.performance.corrected.auc == pytest.approx(0.69, abs=0.006)
    assert {"large_optimism", "unstable_choice"} <= codes(validation.findings)
    assert "no_better_than_noise" not in codes(validation.findings)
    assert validation.models.frequency.sum() == pytest.approx(1)


@pytest.mark.parametrize(("model", "name", "low", "high"), [("ols", "r2", -1, 0), ("logit", "auc", 0.47, 0.53)])
def test_on_pure_noise_the_default_finds_nothing(model, name, low, high):
    rng, figures, flagged = np.random.default_rng(0), [], 0
    for _ in range(25):
        data = pd.DataFrame(rng.normal(size=(120, 12))).add_prefix("x")
        result = ss.stepwise(
            "y ~ .", data.assign(y=rng.normal(size=120) if model == "ols" else rng.integers(2, size=120))
        )
        validation = result.validate(20)
        figures.append(validation.performance.loc[name])
        flagged += not result.selected or "no_better_than_noise" in codes(validation.findings)
    means = pd.DataFrame(figures).mean()
    assert low < means.corrected <= high
    assert means.apparent > high + 0.03
    assert flagged >= 20


@pytest.mark.parametrize("options", [{}, {"freq_weights": "f"}, {"weights": "w"}, {"cluster": "site"}])
def test_noise_enters_at_the_rate_of_the_test(options):
    result = ss.stepwise(
        "y ~ a + b + c + d + p", simulated(0), criterion="pvalue", p_enter=0.2, direction="forward", **options
    )
    noise = result.validate(100).noise
    assert len(noise) == 100 and (noise.nobs == result.nobs).all()
    assert noise.n_terms.mean() == pytest.approx(5 * 0.2, abs=0.35)
    assert noise.r2.max() < result.steps.r2.iloc[-1]


def test_clusters_are_resampled_whole_and_repeats_as_rows():
    data = simulated(0)
    clustered = ss.stepwise("y ~ a", data, cluster="site")._selection.problem
    for counts in (
        *resamples.bootstrap_counts(clustered.data, 0, range(3), None),
        *resamples.held_out_counts(clustered, 0, range(3)),
    ):
        assert (pd.Series(counts).groupby(data.site).nunique() == 1).all()
    weighted = ss.stepwise("y ~ a + b + c", data, freq_weights="f").validate(20).performance
    repeated = ss.stepwise("y ~ a + b + c", data.loc[data.index.repeat(data.f)]).validate(20).performance
    pd.testing.assert_frame_equal(weighted, repeated)


@pytest.mark.parametrize(
    "options", [{"criterion": "auc", "cv": 3}, {"criterion": "log_loss", "cv": "loo"}, {"engine": "statsmodels"}]
)
def test_inner_cross_validation_and_the_plain_engine_can_be_validated(options):
    validation = ss.stepwise("event ~ b + d", simulated(0, 80), **options).validate(5)
    assert validation.failed == 0
    assert validation.performance.notna().all(axis=None)
    assert len(validation.noise) == 5


def test_failed_resamples_are_counted_and_shown():
    data = simulated(0)
    one_outcome = np.resize(np.flatnonzero(data.event), 240)
    validation = ss.stepwise("event ~ a + b", data).validate(
        np.vstack([one_outcome, drawn(240, 3)]), method="bootstrap"
    )
    assert (validation.failed, validation.selections.index.tolist()) == (1, [1, 2, 3])
    assert "failed_resamples" in codes(validation.findings)
    assert "1 failed" in repr(validation)


@pytest.fixture
def in_small_batches(monkeypatch):
    monkeypatch.setattr(resamples, "lanes_at_once", lambda problem: 7)
    return ss.stepwise("event" + RIGHT, simulated(0), max_terms=3)


def assert_same_figures(one, other):
    for name in ("performance", "inclusion", "coefficients", "path", "noise"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), rtol=1e-12)


def test_the_figures_are_the_same_for_any_number_of_jobs(in_small_batches):
    assert_same_figures(in_small_batches.validate(20, n_jobs=2), in_small_batches.validate(20))
    assert not in_small_batches.validate(20, seed=1).performance.equals(in_small_batches.validate(20).performance)


def test_the_figures_are_the_same_on_a_dask_cluster(in_small_batches):
    import joblib
    from distributed import Client, LocalCluster

    expected = in_small_batches.validate(20)
    assert len(expected.noise) == 20
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        assert_same_figures(in_small_batches.validate(20, n_jobs=-1), expected)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"method": "jackknife"}, "'cv' or 'bootstrap'"),
        ({"resamples": 0}, "count from 1"),
        ({"resamples": 10**9}, "limit of 100,000"),
        ({"resamples": [[0, 1], [2]]}, "2-D array"),
        ({"resamples": [[0, 13]]}, "13 rows"),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises(ss.StepwiseError, match=words):
        ss.stepwise("y ~ .", ss.datasets.hald()).validate(**arguments)


def test_levels_that_a_fold_separates_do_not_decide_the_calibration_slope():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=4000), np.minimum(np.arange(4000) // 25, 6)
    y = rng.random(4000) < 1 / (1 + np.exp(3 - x))
    y[:150] = np.arange(150) % 25 == 0  # One event in each rare level.
    data = pd.DataFrame({"y": y, "x": x, "level": level})
    slope = ss.stepwise("y ~ x + C(level)", data, min_terms=2).validate(20).performance.corrected.calibration_slope
    assert 0.6 < slope < 1
