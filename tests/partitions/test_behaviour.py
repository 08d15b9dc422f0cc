"""What holds of partitions beyond agreeing with memory: reads, histograms, refusals, records, documents, clusters."""

import os
import re
import subprocess
import sys
from collections import Counter

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import stepwise_stats as ss
from stepwise_stats.assess import draws
from stepwise_stats.cli import main
from stepwise_stats.features import splitting, survey, tallies
from stepwise_stats.features.tallies import Histogram
from stepwise_stats.files import large
from stepwise_stats.fitting.partitioned import PartitionedData
from tests.partitions.tables import partitioned, simulated

DATA = simulated()
RIGHT = "a + b + noise + region + branch + patchy + kind"


def test_the_fit_is_statsmodels_own_on_all_rows():
    result = ss.stepwise("bad ~ a + b + noise + region + np.log(c)", partitioned(DATA))
    theirs = smf.logit(result.formula, DATA).fit(disp=0, tol=1e-12, method="newton", maxiter=100)
    ours = result.coefficients.loc[theirs.params.index]
    np.testing.assert_allclose(ours[["estimate", "std_error"]].T, [theirs.params, theirs.bse], 1e-7)
    assert result.steps["aic"].iloc[-1] == pytest.approx(theirs.aic, rel=1e-10)
    assert result.steps["auc"].iloc[-1] == pytest.approx(roc_auc_score(DATA["bad"], theirs.predict()), abs=1e-5)


@pytest.mark.parametrize("right", [RIGHT, "bs(a, df=4) + center(patchy) + C(n) + b + I(2 * b)"])
def test_a_least_squares_search_reads_each_partition_three_times(right):
    reads = Counter()

    def read(start):
        reads[start] += 1
        return DATA.iloc[start : start + 1000]

    result = ss.stepwise(f"y ~ {right}", dd.from_map(read, [0, 1000, 2000], meta=DATA.iloc[:0]), start="full")
    assert len(result.steps) > 1 and len(result.candidates) and len(result.adjusted) and len(result.terms)
    assert reads == {0: 3, 1000: 3, 2000: 3}


def test_what_is_learnt_from_histograms_does_not_depend_on_the_partitions(monkeypatch):
    monkeypatch.setattr(survey, "cells_for", lambda columns: 512)
    formula, options = "bad ~ cr(a, df=3) + standardize(c) + b + patchy", {"bins": {"b": True}, "holdout": 0.2}
    one, other = (ss.stepwise(formula, partitioned(DATA, *ends), **options) for ends in ([1], [9, 1500, 1501, 2222]))
    for table in ("steps", "coefficients", "bins"):
        pd.testing.assert_frame_equal(getattr(one, table), getattr(other, table), rtol=1e-9)
    pd.testing.assert_frame_equal(one.samples.performance, other.samples.performance, rtol=1e-9)
    in_memory = ss.stepwise(formula, DATA, **options)
    assert one.selected == in_memory.selected
    assert np.abs(one.predict(DATA) - in_memory.predict(DATA)).mean() < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_a_histogram_finds_quantiles_at_any_scale_and_the_moments_exactly(seed, monkeypatch):
    monkeypatch.setattr(tallies, "_MOST_WRITTEN_OUT", 5000)
    rng = np.random.default_rng(seed)
    values = [rng.normal(size=20_000), 1e9 + rng.random(20_000), rng.pareto(0.5, 20_000), -rng.lognormal(0, 3, 20_000)]
    values = np.append(values[seed], [np.nan] * 7)
    parts = [Histogram.of(pd.Series(own), None, 2048) for own in np.array_split(rng.permutation(values), 5)]
    joined, whole = sum(parts[1:], parts[0]), Histogram.of(pd.Series(values), None, 2048)
    assert np.array_equal(joined.sums, whole.sums) and np.array_equal(joined.high, whole.high)
    assert len(whole.low) <= 2048 and whole.sums[0, -1] == 7
    assert joined.moments.mean == pytest.approx(np.nanmean(values), rel=1e-12)
    assert joined.moments.squares / 20_000 == pytest.approx(np.nanvar(values), rel=1e-6)
    points = joined.written_out
    found = np.nanquantile(points.values[points.counts > 0], shares := np.linspace(0, 1, 11))
    np.testing.assert_allclose([np.mean(values[:-7] <= own) for own in found], shares, atol=0.002)


def test_draws_by_position_have_the_right_law_and_are_the_same_in_pieces():
    whole = draws.redrawn(1, range(2), range(200_000), None)
    assert np.array_equal(whole[:, 777:], draws.redrawn(1, range(2), range(777, 200_000), None))
    np.testing.assert_allclose([whole.mean(), whole.var(), np.corrcoef(whole)[0, 1]], [1, 1, 0], atol=0.01)
    np.testing.assert_allclose(draws.dealt(1, 0, 10, range(200_000), None).mean(axis=1), 0.1, atol=0.003)
    counts = np.full(4000, 50.0)
    piles = draws.dealt(1, 0, 10, range(4000), counts)
    assert (piles.sum(axis=0) == 50).all()
    np.testing.assert_allclose([piles.mean(axis=1) / 5, piles.var(axis=1) / 4.5], 1, atol=0.1)
    assert draws.redrawn(1, range(1), range(4000), counts).var() == pytest.approx(50, rel=0.1)


def test_a_long_table_is_split_stretch_by_stretch_with_its_events_spread_evenly(monkeypatch):
    monkeypatch.setattr(splitting, "STRETCH", 700)
    results = [ss.stepwise("bad ~ a", data, holdout=0.25) for data in (partitioned(DATA), DATA)]
    for performance in (result.samples.performance for result in results):
        assert performance["nobs"].tolist() == [2250, 750]
        np.testing.assert_allclose(performance["mean"], DATA["bad"].mean(), atol=0.005)
    np.testing.assert_allclose(*(result.coefficients["estimate"] for result in results), 1e-9)


def test_validation_of_a_table_of_counts_corrects_as_it_does_in_memory():
    cells = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (60_000, 7)), columns=[*"abcdefy"])
    table = cells.assign(y=cells["y"] + cells["a"]).value_counts().rename("n").reset_index()
    ours, theirs = (
        ss.stepwise("y ~ .", data, freq_weights="n").validate(10).performance
        for data in (partitioned(table, 900), table)
    )
    assert 0 < ours["optimism"]["r2"] < 5e-4
    np.testing.assert_allclose(ours, theirs, atol=5e-4)


def test_noise_is_told_from_a_weak_effect_though_the_shuffles_have_only_the_sample():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(4000, 9)), columns=[*"abcdefghy"])
    for slope, is_flagged in ((0, True), (0.09, False)):
        result = ss.stepwise("y ~ .", partitioned(frame.assign(y=frame["y"] + slope * frame["a"]), 2000), min_terms=1)
        assert ("no_better_than_noise" in set(result.validate(40).findings["code"])) == is_flagged


def test_columns_are_sorted_out_as_in_memory():
    frame = DATA[["y", "a", "region"]].assign(
        row=range(len(DATA)),
        customer=[f"c{row}" for row in range(len(DATA))],
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(DATA)) % 400, "D"),
        empty=np.nan,
        digits=(DATA["n"] * 7).astype(str),
        nullable=DATA["n"].astype("Int64").mask(DATA["a"] > 2),
        band=pd.Categorical(DATA["branch"], list("srqpz"), ordered=True),
    )
    formula = "y ~ . + C(day.dt.month)"
    ours, theirs = (ss.stepwise(formula, data, start="full", time=False) for data in (partitioned(frame), frame))
    pd.testing.assert_frame_equal(ours.terms, theirs.terms, rtol=1e-8)
    pd.testing.assert_frame_equal(ours.coefficient_path, theirs.coefficient_path, rtol=1e-7)


def test_a_rare_event_and_a_rare_level_that_the_sample_lacks(tmp_path):
    frame = DATA[["a", "region"]].assign(bad=0)
    unsampled = frame.index.difference(ss.stepwise("y ~ a", partitioned(DATA)).diagnostics.residuals.index)[::500]
    frame.loc[unsampled[:4], ["bad", "a"]] = [1, 2.0]
    frame.loc[unsampled[3:5], "region"] = "isle"
    result = ss.stepwise("bad ~ a + region", partitioned(frame), include=["region"])
    assert result.diagnostics.residuals["residual"].max() < 0
    assert result.samples.performance["mean"].iloc[0] == 4 / 3000
    assert "isle" in result.report(tmp_path / "r.html", validation=result.validate(4)).read_text()


def test_a_small_table_is_read_into_memory_and_may_have_a_large_holdout():
    results = [
        ss.stepwise("y ~ . - bad - said", wrap(DATA[:300], 100), holdout=wrap(DATA[300:], 999), exclude=["cost"])
        for wrap in (partitioned, lambda frame, _: frame)
    ]
    assert results[0].final_model.aic == pytest.approx(results[1].final_model.aic)
    assert results[0].verify()["agrees"].all()
    pd.testing.assert_frame_equal(*(result.samples.performance for result in results), rtol=1e-8)


@pytest.mark.parametrize(
    ("formula", "options", "named"),
    [
        ("Surv(years, bad) ~ a", {}, "Cox"),
        ("y ~ a", {"cluster": "region"}, "cluster"),
        ("y ~ a", {"time": "n"}, "time"),
        ("y ~ a", {"cov_type": "HAC"}, "HAC"),
        ("y ~ a", {"criterion": "r2", "cv": 5}, "cv"),
        ("bad ~ a", {"criterion": "auc"}, "auc"),
        ("y ~ a", {"criterion": lambda y, prediction: 0}, "criterion"),
        ("y ~ a", {"prepare": StandardScaler()}, "prepare"),
        ("y ~ a", {"engine": "statsmodels"}, "statsmodels"),
        ("y ~ a.rank()", {}, r"a.rank\(\)"),
        ("y ~ a.shift(1)", {}, r"a.shift\(1\)"),
        ("y ~ center(a * b)", {}, r"center\(a \* b\)"),
        ("center(y) ~ a", {}, r"center\(y\)"),
    ],
)
def test_what_needs_the_rows_in_memory_is_refused_by_name(formula, options, named):
    with pytest.raises(ss.StepwiseError, match=f"{named}.* needs the rows in memory"):
        ss.stepwise(formula, partitioned(DATA), **options)


def test_so_is_what_a_result_cannot_do():
    result = ss.stepwise("y ~ a", partitioned(DATA))
    for named, call in {
        "statsmodels model": lambda: result.final_model,
        "verify": result.verify,
        "challengers": lambda: result.validate(challengers="lasso"),
        "n_jobs": lambda: result.validate(n_jobs=2),
        "resamples": lambda: result.validate([[0, 1]]),
        "no Dask DataFrame": lambda: result.monitor(partitioned(DATA)),
    }.items():
        with pytest.raises(ss.StepwiseError, match=named):
            call()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("a", np.inf, "a is infinite or undefined"), ("c", -1.0, r"log\(c\) is infinite"), ("claims", -1, "negative")],
)
def test_one_bad_value_outside_the_sample_is_an_error(column, value, message):
    frame = DATA.copy()
    frame.loc[1234, column] = value
    with pytest.raises(ss.StepwiseError, match=message):
        ss.stepwise("claims ~ a + np.log(c)", partitioned(frame), model="poisson")


def test_data_that_changes_between_reads_is_an_error():
    lengths = iter(range(1000, 2000))
    with pytest.raises(ss.StepwiseError, match="must not change"):
        ss.stepwise("y ~ a", dd.from_map(lambda _: DATA.iloc[: next(lengths)], [0], meta=DATA.iloc[:0]))


def test_a_record_replays_on_other_partitions_and_notices_one_changed_cell(tmp_path):
    result = ss.stepwise(f"y ~ {RIGHT}", partitioned(DATA), holdout=0.2)
    path = result.save(tmp_path / "run.json")
    assert ss.replay(path, partitioned(DATA, 5, 2000)).selected == result.selected
    pd.testing.assert_series_equal(ss.load(path).predict(partitioned(DATA)).compute(), result.predict(DATA))
    for changed in (DATA.assign(a=DATA["a"].mask(DATA.index == 17, 0)), DATA.assign(region=DATA["region"][::-1].array)):
        with pytest.raises(ss.StepwiseError, match=r"fingerprint differs in the column '(a|region)'"):
            ss.replay(path, partitioned(changed))
    with pytest.raises(ss.StepwiseError, match="was a Dask DataFrame"):
        ss.replay(path, DATA)


def test_documents_count_all_rows_say_what_is_approximate_and_ship_no_rows(tmp_path, monkeypatch):
    import cloudpickle

    def as_a_cluster_would(self, work, combine=None, fold=PartitionedData.fold):
        assert len(cloudpickle.dumps((work, self.changes, self.code))) < 100_000
        return fold(self, work, *[combine] * (combine is not None))

    monkeypatch.setattr(PartitionedData, "fold", as_a_cluster_would)
    monkeypatch.setattr(PartitionedData, "__reduce_ex__", lambda *_: pytest.fail("A task holds the whole table."))
    result = ss.stepwise("bad ~ a + noise + region + patchy", partitioned(DATA, 1), bins={"a": True}, missing="drop")
    validation, complete = result.validate(4), DATA.dropna(subset="patchy")
    for template in ("analyst", "regulatory", "paper"):
        text = re.sub(r"\s+", " ", result.report(tmp_path / "r.html", template, validation).read_text())
        assert "fine histograms" in text and f"A random sample of {len(result.diagnostics.residuals)} " in text
        assert f"{len(complete):,}" in text and f"{complete['bad'].sum():,}" in text


def test_the_command_line_reads_a_folder_or_a_large_file_in_partitions(tmp_path, monkeypatch, capsys):
    frame = DATA.assign(noise=DATA["noise"].mask(DATA["a"] > 1.5, -999), kind=DATA["kind"].fillna("n/a"))
    frame.to_parquet(tmp_path / "one.parquet", row_group_size=700)
    frame.to_parquet(tmp_path / "by_branch", partition_cols="branch")
    monkeypatch.setattr(large, "_PARTITION_BYTES", 1)
    monkeypatch.setattr(large, "_FIRST_ROWS", 500)

    def run(name, *flags):
        words = ["run", tmp_path / name, f"Y ~ {RIGHT}", "--na", "-999", "--save", tmp_path / "run.json", *flags]
        assert not main([*map(str, words)])
        return "in partitions" in capsys.readouterr().err, ss.load(tmp_path / "run.json").steps

    is_partitioned, expected = run("one.parquet")
    assert not is_partitioned
    monkeypatch.setattr(large, "LARGE_BYTES", 1000)
    assert not run("one.parquet", "--cluster", "n")[0] and not run("one.parquet", "--no-partitioned")[0]
    for name in ("by_branch", "one.parquet"):
        is_partitioned, steps = run(name)
        assert is_partitioned
        pd.testing.assert_frame_equal(steps, expected, rtol=1e-9)
    assert not main(["replay", str(tmp_path / "run.json"), str(tmp_path / "one.parquet"), "--na", "-999"])


ON_A_CLUSTER = """
import os, signal, sys
import dask.dataframe as dd
from distributed import Client
import stepwise_stats as ss
from stepwise_stats.features import survey
from tests.partitions.tables import simulated

def read(start, frame, counter):
    with open(counter, "a") as file:
        file.write(".")
    if os.path.getsize(counter) >= 30 and not os.path.exists(counter + ".killed"):
        open(counter + ".killed", "x").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return frame.iloc[start : start + 500]

if __name__ == "__main__":
    survey.SAMPLE_ROWS, frame = 400, simulated()
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"):
        data = dd.from_map(read, range(0, 3000, 500), frame=frame, counter=sys.argv[1], meta=frame.iloc[:0])
        ss.stepwise("bad ~ a + noise + region + patchy", data).save(sys.argv[1] + ".json")
"""


@pytest.mark.skipif(os.name != "posix", reason="It kills a worker by a signal.")
def test_two_workers_give_the_same_though_one_is_killed_midway(tmp_path, request):
    script, counter = tmp_path / "on_a_cluster.py", tmp_path / "reads"
    script.write_text(ON_A_CLUSTER)
    environment = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
    subprocess.run([sys.executable, script, counter], check=True, env=environment, capture_output=True, timeout=300)
    assert (tmp_path / "reads.killed").exists() and counter.stat().st_size > 60
    with dask.config.set(scheduler="threads"):
        local = ss.stepwise("bad ~ a + noise + region + patchy", partitioned(DATA))
    pd.testing.assert_frame_equal(ss.load(tmp_path / "reads.json").steps, local.steps, rtol=1e-9)
