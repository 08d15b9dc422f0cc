"""Figures as other programs printed them. Each case in tests/reference/published.json names its source."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from statsmodels.datasets import longley

import stepwise_stats as ss
from tests.support import BIRTHWT, moves, real

CASES = json.loads((Path(__file__).parents[1] / "reference" / "published.json").read_text(encoding="utf-8"))


def birthwt_as_in_mass():
    data = real("MASS", "birthwt")
    visits = np.array(["none", "one", "two_plus"])[data.ftv.clip(upper=2)]
    return data.assign(race=data.race.map({1: "white", 2: "black", 3: "other"}), ptd=1 * (data.ptl > 0), ftv=visits)


DATA = {
    "mtcars": lambda: real("datasets", "mtcars"),
    "hald": ss.datasets.hald,
    "auto": lambda: real("causaldata", "auto").assign(weight2=lambda cars: cars.weight**2),
    "wage2": lambda: real("wooldridge", "wage2").rename(columns=str.lower),
    "birthwt": birthwt_as_in_mass,
    "hitters": lambda: real("ISLR", "Hitters"),
    "credit": lambda: real("ISLR", "Credit"),
    "longley": lambda: longley.load_pandas().data.set_axis(["y", "x1", "x2", "x3", "x4", "x5", "x6"], axis=1),
}


def assert_as_printed(value, printed):
    if printed.startswith("<"):
        assert value < float(printed[1:])
    else:
        last_digit = 10.0 ** Decimal(printed).as_tuple().exponent
        # NIST certifies 15 digits; nine of them is as much as a double can promise for Longley.
        assert value == pytest.approx(float(printed), abs=1.001 * last_digit, rel=1e-9)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_published_result(case):
    result = ss.stepwise(case["formula"], DATA[case["data"]](), missing="drop", **case["options"])
    assert moves(result) == case.get("moves", [])
    assert set(result.selected) == set(case["selected"])
    for column, figures in case.get("steps", {}).items():
        for value, printed in zip(result.steps[column][1:], figures, strict=True):
            assert_as_printed(value, printed)
    for column, figures in case.get("coefficients", {}).items():
        for name, printed in figures.items():
            assert_as_printed(result.coefficients.loc[name, column], printed)


def test_birthwt_backward_by_aic():
    result = ss.stepwise(BIRTHWT, real("MASS", "birthwt"), direction="backward")
    assert moves(result) == ["-ftv", "-age"]
    assert_as_printed(result.steps.aic.iloc[-1], "217.9856")
    assert_as_printed(result.steps.auc.iloc[-1], "0.7456")


def test_hald_at_fifteen_percent():
    result = ss.stepwise("y ~ .", ss.datasets.hald(), criterion="pvalue", p_enter=0.15, p_remove=0.15)
    assert moves(result) == ["+x4", "+x1", "+x2", "-x4"]
