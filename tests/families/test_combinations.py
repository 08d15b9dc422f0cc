"""Options drawn at random, for every family: each run works to its end, or is refused at the start in a sentence."""

import os
import pickle
import sqlite3
import warnings
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

import stepwise_stats as ss
from stepwise_stats.families import family_named
from stepwise_stats.statistics import criteria
from tests.families.cases import CASES, table
from tests.support import RESPONSES, moves

RUNS = max(1, int(os.environ.get("FUZZ_RUNS", "0")) // 200)
LEFT_SIDES = RESPONSES | {family: left for family, (left, _) in CASES.items()}
TERMS = ["c", "g", "h", "np.log(p)", "a:g", "bs(d, df=4)", "gappy"]
OFFSETS = ["offset(np.log(years))", "offset(np.log(years)) + offset(0.1 * w)"]


def drawn(family, seed):
    """A formula, a table and options."""
    rng = np.random.default_rng([seed, *family.encode()])

    def one(*choices):
        return choices[rng.integers(len(choices))]

    def rows(seed, count):
        data = table(seed, count).assign(day=np.arange(count))
        return data.assign(gappy=data.d.abs().mask(rng.random(count) < one(0.02, 0.2)))

    outcome, data = family_named(family).outcome, rows(seed, one(70, 150))
    terms = ["a", "b", *(term for term in TERMS if rng.random() < 0.35)]
    terms += one([], OFFSETS[:1], OFFSETS[1:]) + one([], ["strata(ward)"], ["strata(site)"]) * outcome.is_timed
    on_offer = [
        {"direction": one("forward", "backward")},
        {"criterion": one(*criteria(outcome.name))},
        {"criterion": outcome.measures[0], "cv": one(3, 3, "loo")},
        {"criterion": "pvalue", "enter_test": one("score", "wald"), "remove_test": "wald"},
        {"choose": one("bic", outcome.measures[0])},
        {one("weights", "freq_weights", "sample_weights"): "f"},
        {"cluster": "site"} | one({}, {"cov_type": "CR1"}),
        {"cov_type": one("HC0", "HC1", "HC3", "HAC")},
        {"time": "day"},
        {"holdout": one(0.3, rows(seed + 1, 50))},
        {"one_of": {"either": ["a", "b"]}},
        one({"signs": {"a": "-"}}, {"max_vif": 2}, {"include": "b"}, {"groups": {"both": ["a", "b"]}}),
        {"prepare": FunctionTransformer()},
        {"firth": one(True, False)} if family_named(family).has_firth else {},
        {"bins": {"b": True}} if outcome.has_events else {},
        {"horizon": 8} if outcome.is_timed else {},
    ]
    options = {"model": family}
    for place in rng.choice(len(on_offer), 3, replace=False):
        options |= on_offer[place]
    return f"{LEFT_SIDES[family]} ~ {' + '.join(terms + one([], [], [], ['0']))}", data, options


def follow_through(formula, data, options, folder, method="cv"):
    """Whether it was run, and not refused."""
    try:
        result = ss.stepwise(formula, data, **options)
    except ss.StepwiseError as error:
        assert any(name in str(error) for name in (*options, "offset", "intercept")), error
        return False
    assert result.verify()["agrees"].all()
    assert all(term in result.summary() for term in result.selected)
    adjusted = result.adjusted.dropna(subset="ci_low")
    assert (adjusted["ci_low"] < adjusted["ci_high"]).all()
    validation = result.validate(10, "cv" if "time" in options else method)
    apparent, training = validation.performance["apparent"], result.samples.performance.loc["training"]
    assert apparent[validation.measure] == pytest.approx(training[validation.measure], abs=1e-6)
    assert np.isfinite(validation.performance["corrected"][validation.measure])
    assert {*result.findings["severity"], *validation.findings["severity"]} <= {"serious", "caution", "note"}
    if len(result.coefficients):
        model = pickle.loads(pickle.dumps(result.final_model))
        assert np.asarray(model.params) == pytest.approx(result.coefficients["estimate"].to_numpy())
        assert str(model.summary())
    record = ss.load(result.save(folder / "run.json"))
    if "prepare" in options:
        return True
    database = sqlite3.connect(":memory:")
    data.to_sql("t", database)
    for settings in ({}, {"shrink": True}):
        expected = result.predict(data, **settings).to_numpy()
        assert record.predict(data, **settings).to_numpy() == pytest.approx(expected, rel=1e-10, nan_ok=True)
        from_sql = pd.read_sql(record.to_sql("t", "sqlite", **settings), database)["prediction"]
        assert from_sql.to_numpy(float) == pytest.approx(expected, rel=1e-8, nan_ok=True)
    database.close()
    assert record.monitor(data, by="h").performance["nobs"].sum() > 0
    holdout = {"holdout": options["holdout"]} if isinstance(options.get("holdout"), pd.DataFrame) else {}
    assert moves(ss.replay(folder / "run.json", data, **holdout)) == moves(result)
    return True


@pytest.mark.parametrize("family", LEFT_SIDES)
def test_options_in_any_combination_work_or_are_refused(family, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ss.StepwiseWarning)
        ran = (seed for seed in range(8 * RUNS) if follow_through(*drawn(family, seed), tmp_path))
        assert len([*islice(ran, RUNS)]) == RUNS
