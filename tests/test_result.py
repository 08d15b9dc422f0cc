import pickle

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.anova import anova_lm

import stepwise_stats as ss
from tests.support import RESPONSES, RICH, plain_fit, simulated


def test_the_tables_have_their_documented_columns():
    common = ["step", "action", "term", "df", "statistic", "pvalue"]
    ols, logit = (ss.stepwise(f"{y} ~ a + b", simulated(0)) for y in ("y", "event"))
    assert list(ols.steps) == [*common, "n_terms", "score", "llf", "aic", "bic", "r2", "adj_r2", "rmse", "cp"]
    assert list(logit.steps)[-3:] == ["pseudo_r2", "adj_pseudo_r2", "auc"]
    assert list(ols.candidates) == [*common, "score", "chosen", "note"]
    assert list(logit.coefficients) == [*ols.coefficients, "odds_ratio"]
    assert ols.candidates.step.max() == len(ols.steps)
    assert ols.candidates.term[ols.candidates.chosen].tolist() == ols.steps.term[1:].tolist()


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_anova_lm_works_on_the_final_model(kind):
    data = simulated(0)
    result = ss.stepwise("y ~ a * g + bs(d, df=4) + h", data, start="full", max_steps=0)
    expected = anova_lm(plain_fit("ols", result.formula, data), typ=kind)
    pd.testing.assert_frame_equal(anova_lm(result.final_model, typ=kind), expected)


def test_anova_lm_compares_two_steps_and_intervals_can_be_predicted():
    data = simulated(0)
    result = ss.stepwise("y ~ a + b + g", data, min_terms=3)
    assert anova_lm(result.model_at(1), result.model_at(2)).F[1] == pytest.approx(result.steps.statistic[2])
    expected = plain_fit("ols", result.formula, data)
    ours, theirs = (fit.get_prediction(data[:5]).summary_frame() for fit in (result.final_model, expected))
    pd.testing.assert_frame_equal(ours, theirs)
    assert result.final_model.condition_number == pytest.approx(expected.condition_number)
    np.testing.assert_allclose(
        result.final_model.get_influence().cooks_distance, expected.get_influence().cooks_distance
    )
    with pytest.raises(ss.StepwiseError, match="from 0 to 3"):
        result.model_at(4)


def test_a_logit_final_model_has_statsmodels_usual_methods():
    data = simulated(0)
    result = ss.stepwise("event ~ a + b + g", data, min_terms=3)
    ours, theirs = result.final_model, plain_fit("logit", result.formula, data)
    np.testing.assert_allclose(ours.get_margeff().margeff, theirs.get_margeff().margeff)
    assert (ours.llr, ours.prsquared) == pytest.approx((theirs.llr, theirs.prsquared))
    assert "Logit Regression Results" in str(ours.summary())


@pytest.mark.parametrize("y", RESPONSES.values())
def test_results_and_models_survive_pickling(y):
    data = simulated(0)
    result = ss.stepwise(y + RICH, data, start="full", max_steps=1)
    for original in (result, result.final_model):
        np.testing.assert_allclose(pickle.loads(pickle.dumps(original)).predict(data), result.predict(data))


def test_editing_a_table_changes_no_summary():
    result = ss.stepwise("y ~ .", ss.datasets.hald())
    before = result.summary()
    result.steps["aic"] = result.coefficients["estimate"] = 0.0
    assert result.summary() == before


def test_trace_prints_every_round_and_progress_goes_to_standard_error(capsys):
    result = ss.stepwise("y ~ .", ss.datasets.hald(), trace=True, progress=True)
    printed = capsys.readouterr()
    assert printed.out.count("Step ") == len(result.steps)
    assert all(f"{score:.2f}" in printed.out for score in result.candidates.score)
    assert "step" in printed.err
    ss.stepwise("y ~ .", ss.datasets.hald())
    assert capsys.readouterr() == ("", "")


def test_one_round_is_best_first_and_marks_the_move():
    hald = ss.datasets.hald()
    assert ss.drop1("y ~ .", hald, criterion="pvalue").pvalue.is_monotonic_decreasing
    assert ss.add1("y ~ .", hald, criterion="pvalue").pvalue.is_monotonic_increasing
    assert ss.add1("y ~ .", hald).chosen.tolist() == [True, False, False, False]
    assert ss.add1("y ~ x1", hald, start=["x1"]).empty


def test_the_summary_has_plain_names_and_the_formula_still_runs():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=["Q", "unit price", "y"])
    data["band"] = pd.cut(np.arange(90) % 27 + 1, [0, 9, 18, 27])
    result = ss.stepwise("y ~ .", data, start="full", max_steps=0)
    summary = result.summary()
    assert "Final model: y ~ Q + unit price + band" in summary.replace("`", "") and "(9, 18]" in summary
    assert not any(code in summary for code in ("__import__", "Interval(", "Q("))
    assert plain_fit("ols", result.formula, data).llf == pytest.approx(result.steps.llf[0])
