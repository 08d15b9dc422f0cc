"""The population stability index, and the baselines that it is measured from."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from stepwise_stats.assess.drift import Baseline


def psi(old, new):
    old, new = np.array(old), np.array(new)
    return ((new - old) * np.log(new / old)).sum()


def frame(x, seed=0):
    return pd.DataFrame({"x": x, "y": np.random.default_rng(seed).normal(size=len(x)) + 3 * (pd.Series(x) == x[0])})


def found(training, later, formula="y ~ x", **options):
    return ss.stepwise(formula, training, start="full", max_steps=0, holdout=later, **options).samples.psi["holdout"]


@pytest.mark.parametrize(("common", "rare"), [(1, 0), (0, 1), (True, False), ("a", "b"), (1e9 + 0.5, 1e9)])
def test_a_dominant_value_has_a_bin_of_its_own_in_the_driver_and_the_score(common, rare):
    table = found(frame([common] * 950 + [rare] * 50), frame([common, rare] * 200))
    assert table.tolist() == pytest.approx([1.325, 1.325], abs=5e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_heap_at_either_end_of_a_continuous_column(sign):
    spread = np.linspace(1, 2, 50)
    training, later = (frame(sign * np.r_[np.zeros(zeros), spread]) for zeros in (950, 50))
    assert found(training, later)["x"] == pytest.approx(1.325, abs=5e-4)


@pytest.mark.parametrize("heaps", [[0], [1000], [350.5], [0, 1000], [0, 350.5, 1000]])
def test_the_values_outside_a_heap_have_their_own_quantiles(heaps):
    spread, piled = np.arange(1.0, 701), np.resize(heaps, 9300)
    training, later = frame(np.r_[piled, spread]), frame(np.r_[piled, 699.5 + spread / 1e4])
    shares = Baseline.of("x", training.x, "number").training[:-2]
    thin = [share for share in shares if share < 0.1]
    assert len(thin) >= 7 and thin == pytest.approx([0.07 / len(thin)] * len(thin), abs=2e-4)
    expected = psi(thin, [0.5 / 10_000] * (len(thin) - 1) + [0.07])
    assert expected > 0.25 and found(training, later).tolist() == pytest.approx([expected] * 2, rel=0.1)
    assert found(training, later)["x"] == pytest.approx(expected)


def test_few_values_outside_a_heap_are_not_cut_thin():
    for zeros, others, bins in [(180, 19, 1), (560, 40, 4), (99_000, 1000, 2)]:
        assert len(Baseline.of("x", pd.Series([0] * zeros + [*range(1, others + 1)]), "number").bins) == 1 + bins


def test_gaps_and_unseen_levels_count_though_their_rows_cannot_be_scored():
    training = frame(np.linspace(0, 1, 2000))
    later = pd.concat([training, training.assign(x=np.nan)])
    expected = psi([0.1] * 10 + [0.5 / 2000], [0.05] * 10 + [0.5])
    assert expected > 4 and found(training, later).tolist() == pytest.approx([expected] * 2)
    table = found(frame(list("ab") * 50), frame(["a", "b", "c", None] * 25))
    assert table["x"] == pytest.approx(psi([0.5, 0.5, 0.005, 0.005], [0.25] * 4))


def test_the_training_rows_that_were_dropped_count_too():
    training = frame(np.where(np.arange(1000) % 25 == 3, np.nan, np.linspace(0, 1, 1000)))
    assert found(training, training).tolist() == pytest.approx([0, 0], abs=1e-12)
    assert found(training, 0.5).max() < 0.1


def test_names_and_order_of_levels_do_not_matter():
    rng = np.random.default_rng(1)
    training, later = (frame(rng.choice(list("abcd"), 300, p=p)) for p in ([0.4, 0.3, 0.2, 0.1], [0.25] * 4))
    names = dict(zip("abcd", ["z", "(missing)", "m", "a"], strict=True))
    renamed = (
        own.assign(x=pd.Categorical(own.x.map(names), rng.permutation(list(names.values()))))
        for own in (training, later)
    )
    pd.testing.assert_series_equal(found(*renamed), found(training, later))


def test_counts_are_repeated_rows():
    rng = np.random.default_rng(2)
    short = [frame(rng.poisson(mean, 80)).assign(n=rng.integers(0, 5, 80)) for mean in (8, 9)]
    pd.testing.assert_series_equal(found(*short, freq_weights="n"), found(*(s.loc[s.index.repeat(s.n)] for s in short)))


DAYS = pd.Series(pd.date_range("2020-01-01", periods=200))


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (DAYS, "date"),
        (DAYS.dt.tz_localize("Asia/Tokyo"), "date"),
        (DAYS.dt.to_period("M"), "date"),
        (DAYS.astype(str), "date"),
        (DAYS.dt.date, "date"),
        (DAYS - DAYS[0], "date"),
        (DAYS.dt.month.astype("Int8"), "number"),
        (pd.Series([-np.inf, *range(198), np.inf]), "number"),
        (pd.Series(1e9 + np.arange(200) / 100), "number"),
        (pd.cut(pd.Series(range(200)), 4), "label"),
        (DAYS.dt.month < 3, "label"),
    ],
)
def test_a_baseline_survives_json_and_sees_a_shift(column, kind):
    column = column.mask(column.index == 7)
    made = Baseline.of("x", column, kind)
    read = Baseline.from_json(json.loads(json.dumps(made.to_json(), allow_nan=False)))
    assert read == made and read.psi(column) == pytest.approx(0, abs=1e-12) and read.psi(column[150:]) > 1
    assert read.shares(column)[["(unseen)", "(missing)"]].tolist() == [0, 1 / 200]


def test_a_date_as_a_driver():
    data = pd.DataFrame({"x": DAYS, "y": np.sin(np.arange(200.0))})
    result = ss.stepwise("y ~ I(x.dt.day)", data[:150], start="full", max_steps=0, holdout=data[150:])
    assert result.samples.psi["holdout"]["x"] > 1 and "holdout_drift" not in set(result.findings.code)


def test_bins_are_labelled():
    labels = Baseline.of("x", pd.Series([0] * 70 + list(range(1, 31))), "number").labels
    assert labels == ("0", "> 0, ≤ 10", "> 10, ≤ 20", "> 20", "(unseen)", "(missing)")


@pytest.mark.parametrize(
    "damage",
    [
        {"kind": "colour"},
        {"bins": [[1, 2], [0, 1]]},
        {"bins": [[0, None], [1, 2]]},
        {"bins": [[0, "1"], [1, 2]]},
        {"bins": [0, 1]},
        {"labels": ["a"] * 4},
        {"training": [0.5, 0.5, 0.5, -0.5]},
        {"training": [1]},
        {"rows": 0},
        {"rows": 10**400},
        {"name": None},
    ],
)
def test_a_damaged_baseline_is_refused(damage):
    with pytest.raises(ValueError, match="malformed"):
        Baseline.from_json(Baseline.of("x", pd.Series([0, 1] * 20), "number").to_json() | damage)


def test_it_needs_no_heavy_library():
    code = "import sys, stepwise_stats.assess.drift; assert not {'statsmodels', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
