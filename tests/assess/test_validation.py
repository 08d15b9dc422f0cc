from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn import metrics

import stepwise_stats as ss
from stepwise_stats.assess import resamples
from stepwise_stats.assess.procedures import OnRows
from stepwise_stats.assess.validation import validate
from tests.search.test_properties import OPTIONS
from tests.support import BIRTHWT, RESPONSES, codes, message, plain_fit, real, simulated

RIGHT = "~ a + b + c + np.log(p) + g + h + a:g + g:h"


def drawn(rows, count, seed=0):
    return np.random.default_rng(seed).integers(rows, size=(count, rows))


def held_out(validation):
    return validation._reruns.resampler.split(range(validation.folds * validation.repeats))[1]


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
def test_cross_validation_reruns_the_search_in_each_fold_and_scores_unseen_levels_as_the_average(model):
    y, data = RESPONSES[model], simulated(1)
    data.loc[5, "g"] = "a_alone"
    formula = f"{y} ~ a + b + c + g"
    result = ss.stepwise(
        formula, data, include=["g"], direction="forward", **{"firth": False} if model == "logit" else {}
    )
    validation, parts = result.validate(10), []
    shares = data.g[data.g != "a_alone"].value_counts(normalize=True)
    for held in held_out(validation) > 0:
        train, test = data[~held], data[held]
        fit = plain_fit(model, ss.stepwise(formula, train, include=["g"], direction="forward").formula, train)
        linear = fit.predict if model == "ols" else partial(fit.predict, which="linear")
        z = linear(test.assign(g=test.g.where(test.g.isin(train.g), "u")))
        z = z.where(test.g.isin(train.g), sum(share * linear(test.assign(g=g)) for g, share in shares.items()))
        parts.append(test.assign(p=z if model == "ols" else expit(z), mean=train[y].mean()))
    pooled, corrected = pd.concat(parts), validation.performance.corrected
    assert "unseen_levels" in codes(validation.findings)
    if model == "ols":
        assert corrected.r2 == pytest.approx(
            1 - ((pooled.y - pooled.p) ** 2).sum() / ((pooled.y - pooled["mean"]) ** 2).sum()
        )
        assert corrected.rmse == pytest.approx(metrics.root_mean_squared_error(pooled.y, pooled.p))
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


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "site"}])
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
    clustered = ss.stepwise("y ~ a", data, cluster="site").validate(10)
    for counts in (*clustered._reruns.resampler.bootstrap_counts(range(3), None), *held_out(clustered)):
        assert (pd.Series(counts).groupby(data.site).nunique() == 1).all()
    for formula in ("y ~ a + b + c", "event ~ g + h"):
        weighted = ss.stepwise(formula, data, freq_weights="f").validate(20).performance
        repeated = ss.stepwise(formula, data.loc[data.index.repeat(data.f)]).validate(20).performance
        pd.testing.assert_frame_equal(weighted, repeated)


@pytest.mark.parametrize("written_out", [True, False])
@pytest.mark.parametrize("y", RESPONSES.values())
def test_copies_share_a_fold_a_resample_and_a_shuffle(y, written_out):
    data, options = simulated(2, 60), {"start": "full", "max_steps": 0}
    once = ss.stepwise(f"{y} ~ a + b + c + d", data, **options).validate(20)
    tripled, more = (pd.concat([data] * 3), {}) if written_out else (data.assign(f=3), {"freq_weights": "f"})
    thrice = ss.stepwise(f"{y} ~ a + b + c + d", tripled, **options, **more).validate(20)
    pd.testing.assert_frame_equal(thrice.performance, once.performance)
    pd.testing.assert_series_equal(thrice.coefficients["low"], once.coefficients["low"])
    pd.testing.assert_series_equal(thrice.noise[once.measure], once.noise[once.measure])
    assert "Only 60 of the 180 rows are distinct" in message(thrice.findings, "copied_rows")
    assert "copied_rows" not in codes(once.findings)


def test_tripled_noise_is_not_taken_for_signal():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 16))).add_prefix("x")
    validation = ss.stepwise("x0 ~ .", pd.concat([noise] * 3)).validate(50)
    assert validation.performance.corrected.r2 < -0.1
    assert "no_better_than_noise" in codes(validation.findings)


@pytest.mark.parametrize("options", [{}, {"freq_weights": "f"}])
def test_with_clusters_the_auc_ranks_events_across_them(options):
    data = simulated(0).assign(site=lambda rows: rows.site % 12)
    settings = {"cluster": "site", "start": "full", "max_steps": 0, **options}
    validation, wins, pairs = ss.stepwise("event ~ b + g", data, **settings).validate(6), 0, 0
    assert validation.folds == 6
    for held in held_out(validation) > 0:
        test = data[held].assign(p=ss.stepwise("event ~ b + g", data[~held], **settings).predict(data[held]))
        both = test[test.event == 1].merge(test[test.event == 0], how="cross").query("site_x != site_y")
        weights = both.f_x * both.f_y if options else np.ones(len(both))
        wins, pairs = wins + weights @ (both.p_x > both.p_y), pairs + weights.sum()
    assert validation.performance.corrected.auc == pytest.approx(wins / pairs)


def test_a_table_of_counts_is_split_like_the_cases_it_counts():
    table = simulated(0, 2000).value_counts(["event", "g", "h"]).reset_index()
    validation = ss.stepwise("event ~ g + h", table, freq_weights="count").validate(10)
    assert held_out(validation).all() and "copied_rows" not in codes(validation.findings)
    assert (validation.noise.nobs == 2000).all()


def test_a_search_that_finds_nothing_explains_nothing():
    validation = ss.stepwise("y ~ a", simulated(0, 20), max_steps=0).validate(20)
    assert validation.performance.corrected.r2 == 0
    assert validation.path.corrected.tolist() == [0]


@pytest.mark.filterwarnings("ignore::stepwise_stats.StepwiseWarning")
@pytest.mark.parametrize("method", ["cv", "bootstrap"])
@pytest.mark.parametrize(
    ("y", "options"),
    [("y", {}), ("y", {"weights": "w"}), ("y", {"freq_weights": "f"}), ("event", {}), ("event", {"firth": True})],
)
def test_a_procedure_on_raw_rows_agrees_with_the_lanes(y, options, method):
    formula, data = f"{y} ~ a + b + c + g + rare", simulated(3, 150)
    # One event in a rare level, so that some folds are separated.
    data["rare"] = data.index.isin([*data.index[data.event == 0][:14], data.event.idxmax()]).astype(int)

    def fitting(**more):
        def fit(rows, _, counts):
            rows = rows.assign(f=counts) if "freq_weights" in options else rows.loc[rows.index.repeat(counts)]
            result = ss.stepwise(formula, rows, **options, **more)
            return lambda new: (result.predict if y == "y" else lambda rows: logit(result.predict(rows)))(new)

        return OnRows(fit, data)

    others = {"search": fitting(), "full": fitting(start="full", max_steps=0)}
    table = validate(ss.stepwise(formula, data, **options)._selection, 10, method, others=others).performance
    np.testing.assert_allclose(table[["search", "full"]], table[["corrected", "full_model"]], rtol=1e-6)


def test_rows_that_a_procedure_cannot_score_get_the_training_mean():
    data = simulated(0)
    others = {"silent": OnRows(lambda *_: lambda new: np.full(len(new), np.nan), data)}
    table = validate(ss.stepwise("y ~ a + b", data)._selection, 10, others=others).performance
    assert table.silent.r2 == pytest.approx(0, abs=1e-12)


def houses(rng):
    """Simulated. The price of a pool is in its area, but of the few houses with one, two share a grade."""
    data = pd.DataFrame(rng.normal(size=(300, 3)), columns=["size", "age", "e"])
    data["area"], data["pool"] = [400, 650, 500, 505] + [0] * 296, ["good", "good", "fair", "fair"] + ["none"] * 296
    return data.assign(price=3 * data["size"] + data.age + data.e + np.r_[8, 10, 2, 9, np.zeros(296)])


def test_a_few_rows_that_decide_the_error_are_traced_to_their_columns(tmp_path):
    result = ss.stepwise(
        "price ~ size + age + area + pool", houses(np.random.default_rng(0)), start="full", max_steps=0
    )
    validation = result.validate(50)
    assert validation.performance.corrected.r2 < 0 and validation.typical == pytest.approx(10 / 11, abs=0.04)
    assert set(validation.deciding_rows.columns) == {"area", "pool"} and set(validation.deciding_rows.rows) <= {0, 1}
    assert "area" in message(validation.findings, "few_rows_decide")
    assert "no_better_than_noise" not in codes(validation.findings)
    page = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"{validation.typical:.0%}" in page.partition("What to expect in new cases")[2].partition("</p>")[0]


def test_an_odd_response_blames_no_column():
    data = simulated(0)
    data.loc[0, "y"] += 60
    assert ss.stepwise("y ~ a + b + c", data, start="full", max_steps=0).validate(20).deciding_rows is None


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


def test_the_figures_are_the_same_on_the_multiprocessing_backend(in_small_batches):
    expected = in_small_batches.validate(20)
    with joblib.parallel_config(backend="multiprocessing"):
        assert_same_figures(in_small_batches.validate(20, n_jobs=2), expected)


def test_the_figures_are_the_same_on_a_dask_cluster(in_small_batches):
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


def test_in_a_small_sample_the_corrected_r2_is_near_that_on_fresh_rows():
    draw, slopes, gaps = np.random.default_rng(0), np.array([0.6, 0.4, 0.3, *[0] * 7]), []
    for _ in range(150):
        x = pd.DataFrame(draw.normal(size=(40, 10))).add_prefix("x")
        y = x @ slopes + draw.normal(size=40)
        result = ss.stepwise("y ~ .", x.assign(y=y))
        intercept, *found = result.coefficients.estimate.reindex(["Intercept", *x], fill_value=0)
        fresh = 1 - (1 + intercept**2 + ((found - slopes) ** 2).sum()) / (1 + slopes @ slopes + y.mean() ** 2)
        gaps.append(result.validate(10).performance.corrected.r2 - fresh)
    # A fold trains on 36 rows, which costs a little.
    assert -0.06 < np.mean(gaps) < 0.02
