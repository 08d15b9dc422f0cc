"""Seeded fuzzing of the formula: any text runs through to a record and its SQL, or raises a StepwiseError."""

import os
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from stepwise_stats.features.trust import require_safe
from tests.support import simulated

RUNS = int(os.environ.get("FUZZ_RUNS", "400"))
MARKS = [*"~+-*/:()[]{}`'\",.=<>&|%^@!#\\ \n\0é", "**", "==", "0", "1", "2", "1e999", "lambda", " for ", " if ", "None"]
LEAVES = [
    "a",
    "b",
    "g",
    "p",
    "gappy",
    "when",
    "flag",
    "`a`",
    "Q('b')",
    "0",
    "2",
    "-1.5",
    "'u'",
    "True",
    "None",
    "[1, 2]",
    "np.inf",
]
FORMS = [
    *(f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "/", "**", "//", "%", "==", "!=", "<", "&", "|")),
    *(f"{name}({{}})" for name in ("I", "C", "center", "standardize", "np.log", "np.exp", "np.round", "abs", "-", "~")),
    *("bs({}, df=4)", "bs({}, {})", "cr({}, df=3)", "cc({}, df=3)", "pd.cut({}, {})", "pd.qcut({}, 2)", "C({}, {})"),
    *("np.where({}, {}, {})", "np.clip({}, {}, {})", "np.maximum({}, {})", "np.digitize({}, {})", "{}[{}]"),
    *(
        "{}.mean()",
        "{}.fillna({})",
        "{}.isna()",
        "{}.isin({})",
        "{}.shift(1)",
        "{}.astype(int)",
        "{}.dt.year",
        "{}.rank()",
    ),
]


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(LEAVES[: 7 if rng.random() < 0.6 else None])
    form = rng.choice(FORMS)
    return form.format(*(expression(rng, depth - 1) for _ in range(form.count("{}"))))


def formula(rng):
    text = (
        f"{rng.choice(['y', 'y', 'event', f'I({expression(rng, 1)})'])} ~ I({expression(rng, 2)}) {rng.choice('+*:')} g"
    )
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        place = rng.randrange(len(text))
        text = text[:place] + rng.choice(MARKS) + text[place + rng.randrange(2) :]
    return text


@pytest.mark.filterwarnings("ignore")
def test_no_formula_gives_a_traceback(tmp_path):
    data, rng, ran = simulated(0, rows=40), random.Random(0), 0
    data = data.assign(
        gappy=data.d.mask(data.a > 3), when=pd.date_range("2020", periods=40, freq="40D"), flag=data.d > 0
    )
    for text in (formula(rng) for _ in range(RUNS)):
        try:
            with suppress(ss.StepwiseError):
                require_safe(text)
            with suppress(ss.StepwiseError):
                result = ss.stepwise(text, data, start="full", max_steps=0)
                ran += 1
                record = ss.load(result.save(tmp_path / "run.json"))
                np.testing.assert_array_equal(record.predict(data), result.predict(data))
                record.to_sql("t")
        except Exception as error:
            pytest.fail(f"{text!r} raised {error!r}")
    assert ran > RUNS / 20
