"""A record scores new rows as statsmodels does, with no training data."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from tests.model.formulas import case
from tests.support import plain_fit, simulated

# The audit hook sees every eval and exec of text, once the modules that scoring needs are in.
SCORER = """
import json, sys
from pathlib import Path
import pandas as pd
import stepwise_stats as ss

folder, evaluated = Path(sys.argv[1]), []
frames = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}
for name in "01":
    ss.load(folder / f"{name}.json").predict(frames[name])
sys.addaudithook(lambda event, given: event == "compile" and evaluated.append(str(given)))
scores = {name: ss.load(folder / f"{name}.json").predict(frame).tolist() for name, frame in frames.items()}
print(json.dumps([scores, evaluated, [name for name in ("statsmodels", "matplotlib") if name in sys.modules]]))
"""


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


def by_statsmodels(formula, train, new):
    """With the gaps filled and flagged by hand."""
    flag = " + flag" * train.d.hasnans
    train, new = (
        part.assign(flag=1.0 * part.d.isna()).fillna({"d": train.d.median(), "k": "gap"}) for part in (train, new)
    )
    return plain_fit("logit" if formula.startswith("event") else "ols", formula + flag, train).predict(new)


def test_random_formulas_score_as_in_statsmodels_in_a_process_without_the_training_data(tmp_path):
    expected = {}
    for seed in range(30):
        formula, train, new = case(seed)
        everything(formula, train, firth=False).save(tmp_path / f"{seed}.json")
        new.drop(columns=["y", "event"]).to_parquet(tmp_path / f"{seed}.parquet")
        expected[str(seed)] = by_statsmodels(formula, train, new)
    printed = subprocess.run([sys.executable, "-c", SCORER, tmp_path], capture_output=True, check=True).stdout
    scores, evaluated, imported = json.loads(printed)
    assert (evaluated, imported) == ([], [])
    for seed, own in expected.items():
        np.testing.assert_allclose(scores[seed], own, rtol=1e-10, atol=1e-10, err_msg=case(int(seed))[0])


@pytest.mark.parametrize("seed", range(4))
def test_the_result_the_record_and_single_rows_agree(seed, tmp_path):
    formula, train, new = case(seed)
    result = ss.stepwise(formula, train)
    record, scores = ss.load(result.save(tmp_path / "run.json")), result.predict(new)
    pd.testing.assert_series_equal(record.predict(new), scores, check_exact=True)
    np.testing.assert_allclose(result.final_model.predict(new), scores, rtol=1e-10)
    np.testing.assert_allclose([record.predict(row)[0] for row in new[:25].to_dict("records")], scores[:25], rtol=1e-12)
    assert set(record.selected_columns) == set(result.selected_columns)


def test_splines_with_knots_on_their_bounds_equal_patsys_at_every_point():
    data = simulated(0).assign(a=lambda frame: frame.a.clip(2.5, 3.4))
    formula = "y ~ bs(a, df=7)"
    np.testing.assert_allclose(everything(formula, data).predict(data), plain_fit("ols", formula, data).fittedvalues)


def test_a_natural_spline_goes_on_straight_as_in_patsy():
    data, new = simulated(0), pd.DataFrame({"a": [-50.0, 0, 7, 90]})
    for formula in ("y ~ cr(a, df=4, constraints='center')", "y ~ cc(a, df=4, constraints='center')"):
        np.testing.assert_allclose(everything(formula, data).predict(new), plain_fit("ols", formula, data).predict(new))


def test_link_is_the_linear_predictor():
    data = simulated(0)
    fit = plain_fit("logit", "event ~ b + g", data)
    np.testing.assert_allclose(everything("event ~ b + g", data).predict(data, kind="link"), fit.fittedvalues)


@pytest.mark.parametrize(
    ("response", "undo"),
    [
        ("np.log(p)", np.exp),
        ("np.log10(p)", lambda z: 10**z),
        ("np.log2(p)", np.exp2),
        ("np.log1p(p)", np.expm1),
        ("np.log(p + 3)", lambda z: np.exp(z) - 3),
        ("p", lambda z: z),
    ],
)
def test_response_undoes_a_logarithm_by_duans_smearing(response, undo, tmp_path):
    data = simulated(0)
    fit, result = plain_fit("ols", f"{response} ~ a", data), everything(f"{response} ~ a", data)
    expected = [undo(value + fit.resid).mean() for value in fit.fittedvalues[:5]]
    np.testing.assert_allclose(ss.load(result.save(tmp_path / "run.json")).predict(data[:5], "response"), expected)


def test_other_responses_and_kinds_are_refused():
    result = everything("np.sqrt(p) ~ a", simulated(0))
    with pytest.raises(ss.StepwiseError, match=r"only a logarithm, and not np.sqrt\(p\)"):
        result.predict(simulated(0), kind="response")
    with pytest.raises(ss.StepwiseError, match="'mean', 'link', 'response'"):
        result.predict(simulated(0), kind="odds")


def test_a_users_own_function_scores_live_and_is_refused_by_name_elsewhere(tmp_path):
    def hinge(x):
        assert not x.hasnans
        return (x - 0.5).map(lambda value: max(value, 0))

    data, formula = simulated(0), "y ~ b + bs(hinge(center(a)), degree=1, df=1)"
    result = ss.stepwise(formula, data, start="full", max_steps=0)
    new = data[:9].assign(a=lambda frame: frame.a.mask(frame.index == 2))
    fit = plain_fit("ols", "y ~ b + h", data.assign(h=hinge(data.a - data.a.mean())))
    np.testing.assert_allclose(result.predict(new), fit.fittedvalues[:9].mask(new.a.isna()))
    record = ss.load(result.save(tmp_path / "run.json"))
    for refused in (lambda: record.predict(data), lambda: record.to_sql("t"), lambda: result.to_sql("t")):
        with pytest.raises(ss.StepwiseError, match=r"^bs\(hinge\(center\(a\)\).* runs Python code of its own"):
            refused()
    unselected = ss.stepwise(formula, data, start=["b"], max_steps=0)
    assert ss.load(unselected.save(tmp_path / "run.json")).predict(data).notna().all()


@pytest.mark.parametrize(
    "term",
    [
        "te(cr(a, df=3), cr(b, df=3), constraints='center')",
        "I(g.str.upper() == 'U')",
        "g.map({'u': 1.5, 'v': 2, 'w': 7})",
        "np.column_stack([a, b])",
        "I(np.where(a > 3, 'high', 'low'))",
    ],
)
def test_python_that_the_tree_cannot_hold_still_scores_live(term):
    data = simulated(0)
    result = everything(f"y ~ {term}", data)
    np.testing.assert_allclose(result.predict(data[:7]), plain_fit("ols", f"y ~ {term}", data).fittedvalues[:7])
    assert result.verify().agrees.all()


@pytest.mark.parametrize("term", ["np.array([max(value, 3) for value in a])", "a.map(lambda value: max(value, 3))"])
def test_lambdas_and_comprehensions_work_though_patsy_has_none(term):
    data = simulated(0)
    result, fit = everything(f"y ~ {term}", data), plain_fit("ols", "y ~ np.maximum(a, 3)", data)
    np.testing.assert_allclose(result.predict(data[:7]), fit.fittedvalues[:7])
    assert result.verify().agrees.all()
