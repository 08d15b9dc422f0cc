"""What holds of OLS and Logit holds of every family."""

import pickle

import duckdb
import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from stepwise_stats.search.loop import search
from tests.families.cases import CASES, formula, plain_llf, table
from tests.support import assert_same_log, moves, terms_by_step

pytestmark = pytest.mark.parametrize("family", CASES)


def run(family, data, terms="a + b + c + np.log(p) + g + h + a:g", **options):
    return ss.stepwise(formula(family, terms), data, model=family, **options)


def test_every_candidate_has_the_score_of_its_own_fit(family):
    data = table(0, 150)
    result = run(family, data, "a + b + c + g", criterion="aic")
    path = terms_by_step(result, [])
    for move in result.candidates.itertuples():
        llf, parameters = plain_llf(family, sorted({move.term} ^ {*path[move.step - 1]}), data)
        assert move.score == pytest.approx(2 * parameters - 2 * llf, abs=1e-5)
    assert len(result.selected) >= 2


@pytest.mark.parametrize("options", [{}, {"direction": "backward", "criterion": "pvalue"}, {"freq_weights": "f"}])
def test_statsmodels_agrees_with_every_step(family, options):
    result = run(family, table(1, 120), **options)
    assert result.verify()["agrees"].all()
    model = result.final_model
    assert np.asarray(model.params) == pytest.approx(result.coefficients["estimate"].to_numpy())
    assert np.asarray(model.bse) == pytest.approx(result.coefficients["std_error"].to_numpy())
    assert model.llf == pytest.approx(result.steps["llf"].iloc[-1])
    assert "a" in str(model.summary())


def test_the_reference_engine_gives_the_same_log(family):
    data = table(2, 100)
    assert_same_log(run(family, data, "a + b + h"), run(family, data, "a + b + h", engine="statsmodels"), 1e-5)


def test_units_and_the_order_of_rows_change_nothing(family):
    data = table(3)
    other = data.assign(a=data.a * 1e-6, b=data.b * 1e5 + 1e9).sample(frac=1, random_state=0)
    one, two = run(family, data), run(family, other)
    pd.testing.assert_frame_equal(one.candidates, two.candidates, rtol=1e-5, atol=1e-6)
    assert two.predict(other).sort_index().to_numpy() == pytest.approx(one.predict(data).to_numpy(), rel=1e-6)


def test_counted_rows_are_those_rows_written_out(family):
    data = table(4)
    counted, written = run(family, data, freq_weights="f"), run(family, data.loc[data.index.repeat(data.f)])
    assert_same_log(counted, written, 1e-5)
    assert counted.predict(data).to_numpy() == pytest.approx(written.predict(data).to_numpy(), rel=1e-6)


@pytest.mark.parametrize(
    "options", [{"criterion": "aic"}, {"cluster": "site"}, {"criterion": "bic", "signs": {"a": "-"}}]
)
def test_each_resample_is_searched_as_its_own_rows_would_be(family, options):
    data = table(5, 400)
    problem = run(family, data, "a + b + c + g + h", **options)._selection.problem
    counts = np.random.default_rng(0).poisson(1, (3, len(data))).astype(float)
    *_, last = search(problem.on(problem.data.with_counts(counts)), whole_log=False)
    for lane, own in enumerate(counts):
        alone = run(family, data.assign(n=own), "a + b + c + g + h", freq_weights="n", **options)
        assert last.position.inside[lane].tolist() == alone.terms["selected"].tolist()
        assert last.position.fits.deviance[lane] == pytest.approx(alone._selection.final.fit.deviance[0], abs=1e-5)


def test_rules_and_constraints_apply(family):
    data = table(6)
    headline = run(family, data).samples.performance.filter(["deviance_explained", "c_index", "auc"]).columns[0]
    assert {"a", "b"} <= {*run(family, data, criterion=headline, cv=3).selected}
    assert "a" not in run(family, data, signs={"a": "-"}).selected
    assert len({"a", "b"} & {*run(family, data, one_of={"either": ["a", "b"]}).selected}) == 1
    twins = data.assign(twin=data.a + 0.1 * data.d)
    capped = run(family, twins, "a + twin + b", direction="backward", min_terms=2, max_vif=5)
    assert capped.term_tests["vif"].max() < 5
    best = ss.best_subsets(formula(family, "a + b + c + h"), data, model=family)
    assert best.loc[2, "terms"] == ("a", "b")
    assert best.loc[2, "llf"] == pytest.approx(plain_llf(family, ["a", "b"], data)[0], abs=1e-5)


def test_the_record_and_its_sql_score_as_the_result_does(family, tmp_path):
    data, new = table(7), table(8, 60)
    result = run(family, data, holdout=0.25)
    validation = result.validate(10)
    record = ss.load(result.save(tmp_path / "run.json"))
    for settings in ({}, {"kind": "link"}, {"shrink": True}):
        expected = result.predict(new, **settings).to_numpy()
        assert record.predict(new, **settings).to_numpy() == pytest.approx(expected, rel=1e-12)
        from_sql = duckdb.query_df(new, "t", record.to_sql("t", "duckdb", **settings)).df()["prediction"]
        assert from_sql.to_numpy() == pytest.approx(expected, rel=1e-9)
    assert moves(ss.replay(tmp_path / "run.json", data)) == moves(result)
    assert pickle.loads(pickle.dumps(result)).predict(new).tolist() == result.predict(new).tolist()
    held = record.monitor(result._selection.design.holdouts["holdout"]).performance.iloc[0]
    assert held.drop("predicted").to_dict() == pytest.approx(result.samples.performance.loc["holdout"].to_dict())
    apparent, training = validation.performance["apparent"], result.samples.performance.loc["training"]
    assert apparent.to_dict() == pytest.approx(training[apparent.index].to_dict())
    assert apparent["calibration_slope"] == pytest.approx(1, abs=1e-5)
    assert result.steps[f"holdout_{validation.measure}"].iloc[-1] == pytest.approx(held[validation.measure])


@pytest.mark.parametrize("method", ["cv", "bootstrap"])
def test_validation_takes_the_shine_off_noise(family, method):
    data = table(9, 150)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(150, 15))).add_prefix("x")
    result = run(family, data.join(noise), " + ".join(noise))
    validation = result.validate(20, method)
    apparent, corrected = validation.performance.loc[validation.measure, ["apparent", "corrected"]]
    assert corrected < apparent - 0.02
    assert validation.failed == 0
    assert "no_better_than_noise" in {*validation.findings["code"]}


def test_adjusted_intervals_are_classical_for_strong_effects_and_doubt_a_weak_one(family):
    data = table(10, 1500)
    strong, weak = run(family, data, "a + b"), run(family, data[:600], "a + b + c + np.log(p)")
    classical = strong.coefficients.drop("Intercept", errors="ignore")
    assert {*strong.adjusted["method"], *weak.adjusted["method"]} == {"conditional"}
    widths = (table["ci_high"] - table["ci_low"] for table in (strong.adjusted, classical))
    assert (next(widths) / next(widths)).tolist() == pytest.approx([1, 1], abs=0.03)
    assert weak.adjusted["pvalue"].iloc[-1] > 2 * weak.coefficients["pvalue"].iloc[-1]
