"""No figure depends on how the levels of a factor are named or ordered."""

import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from tests.support import plain_fit, simulated

pytestmark = pytest.mark.filterwarnings("ignore::stepwise_stats.StepwiseWarning")
FORMULAS = [
    "~ a + b + g + rare + area",
    "~ a + g + h + rare + a:rare + g:h",
    "~ b + h + rare + h:rare + nested",
    "~ 0 + rare + a + a:h",
    "~ g + h + rare",
]


def with_rare_levels(seed, rows=90):
    """`area` is told from the level "s" by one row alone, and `nested` merges levels of `rare`."""
    data = simulated(seed, rows)
    data["rare"] = np.array([*"pqqrrss", *np.resize([*"ttu"], rows - 7)])
    data["area"] = np.r_[0, 0, 0, 500, 500, 400, 600, np.zeros(rows - 7)]
    data["y"] += 4 * (data.index < 7)
    return data.assign(nested=np.where(data.rare < "r", "early", "late"), site=data.site.map("site {}".format))


def renamed(data, seed, columns=("g", "h", "rare", "nested", "site")):
    rng, data = np.random.default_rng(seed), data.copy()
    for name in columns:
        levels = data[name].unique()
        data[name] = data[name].map(dict(zip(levels, [f"L{i}" for i in rng.permutation(len(levels))], strict=True)))
    return data


def assert_same_validation(one, other):
    for name in ("performance", "path", "selections", "noise"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), rtol=1e-6, atol=1e-7)
    pd.testing.assert_frame_equal(one.findings, other.findings)


@pytest.mark.parametrize("method", ["cv", "bootstrap"])
@pytest.mark.parametrize("y", ["y", "event"])
@pytest.mark.parametrize("seed", range(len(FORMULAS)))
def test_validation(seed, y, method):
    data = with_rare_levels(seed)
    options = [
        {},
        {"direction": "backward"},
        {"start": "full", "max_steps": 1},
        {"start": "full"},
        {"cluster": "site", "criterion": "aic"},
    ]
    one, other = (
        ss.stepwise(y + FORMULAS[seed], renamed(data, naming), **options[seed]).validate(10, method)
        for naming in (1, 2)
    )
    assert_same_validation(one, other)


@pytest.mark.parametrize(
    ("y", "criterion", "cv"), [("y", "r2", 5), ("y", "rmse", "loo"), ("event", "auc", 4), ("event", "log_loss", "loo")]
)
@pytest.mark.parametrize("seed", range(len(FORMULAS)))
def test_inner_cross_validation(seed, y, criterion, cv):
    data, options = with_rare_levels(seed, 60), {"criterion": criterion, "cv": cv, "start": "full", "max_steps": 2}
    one, other = (ss.stepwise(y + FORMULAS[seed], renamed(data, naming), **options) for naming in (1, 2))
    assert one.selected == other.selected
    np.testing.assert_allclose(one.candidates.score, other.candidates.score, rtol=1e-6)


@pytest.mark.parametrize("gap", [0, *10.0 ** -np.arange(0, 10), 3e-6, 3e-7])
def test_a_coefficient_that_a_fold_leaves_open_or_nearly_so(gap):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=list("abe"))
    data["y"], data["area"] = 3 * data.a + data.e, [400, 600, 500, 500 + gap] + [0] * 96
    data.loc[2:3, "y"] += 30
    first, last = (
        ss.stepwise("y ~ a + b + area + pool", data.assign(pool=[name, name, "B", "B"] + ["none"] * 96)).validate(50)
        for name in "Az"
    )
    pd.testing.assert_frame_equal(first.performance, last.performance, rtol=1e-5)


def test_a_resample_without_the_reference_level_measures_against_the_average():
    data = simulated(0, 60).assign(twice=lambda rows: 2 * rows.a)
    data.loc[0, "g"] = "a_reference"
    result = ss.stepwise("y ~ g + a + twice", data, include=["g", "a", "twice"])
    found = result.validate(np.arange(1, 60)[None], "bootstrap").coefficients["median"]
    fit, shares = plain_fit("ols", "y ~ 0 + g + a", data[1:]).params, data.g[1:].value_counts(normalize=True)
    average = sum(share * fit[f"g[{level}]"] for level, share in shares.items())
    expected = {f"g[T.{level}]": fit[f"g[{level}]"] - average for level in shares.index}
    assert found.to_dict() == pytest.approx(expected | {"Intercept": average, "a": fit.a, "twice": 0})
