"""Tables at the edge of what each family can take."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression

import stepwise_stats as ss
from stepwise_stats.assess.accuracy import Accuracy
from stepwise_stats.record.model_json import digest
from tests.families.cases import table
from tests.support import assert_same_log, codes, message

TIMED = "Surv(time, status) ~ a + b"


def test_a_cox_model_of_no_term_has_nelson_and_aalens_residuals():
    data = table(0, 60).assign(time=lambda d: d.time + d.p / 100).sort_values("time")
    result = ss.stepwise(TIMED, data, max_terms=0)
    hazard = (data.status / np.arange(60, 0, -1)).cumsum()
    assert result.diagnostics.residuals["residual"].tolist() == pytest.approx((data.status - hazard).tolist())


def test_a_cross_validated_cox_search_can_be_shuffled():
    noise = ss.stepwise(TIMED, table(0, 60), criterion="c_index", cv=3).validate(2).noise
    assert noise["c_index"].between(0.4, 0.8).all()


def test_what_sets_strata_apart_changes_nothing_however_large():
    data = table(0, 120)
    near, far = data, data.assign(a=data.a + 5000 * data.f)
    one, other = (ss.stepwise(f"{TIMED} + strata(f)", own) for own in (near, far))
    assert_same_log(one, other, 1e-6)
    assert other.predict(far).tolist() == pytest.approx(one.predict(near).tolist(), rel=1e-6)


def test_small_strata_are_a_finding_and_leave_the_validated_slope_alone():
    result = ss.stepwise(f"{TIMED} + strata(m)", table(0, 400).assign(m=np.arange(400) // 7))
    assert "thin_strata" in codes(result.findings)
    assert 0.7 < result.validate(10).performance.loc["calibration_slope", "corrected"] < 1
    assert "thin_strata" not in codes(ss.stepwise(f"{TIMED} + strata(ward)", table(0)).findings)


def test_strata_of_one_row_are_refused():
    with pytest.raises(ss.StepwiseError, match="alone in its stratum"):
        ss.stepwise(f"{TIMED} + strata(p)", table(0, 60))


def test_a_resample_that_predicts_no_event_has_no_ratio_to_it():
    data = table(0, 60).assign(time=np.arange(60.0), status=1)
    ratios = ss.stepwise(TIMED, data, horizon=0.5).validate(10, "bootstrap").performance.loc["observed_to_predicted"]
    assert 0.2 < ratios["corrected"] < 5


def test_the_formula_and_the_advice_of_a_cox_model_can_be_run():
    data = table(0, 60).rename(columns={"time": "days out", "status": "in"})
    result = ss.stepwise("Surv(`days out`, `in`) ~ a + b + c", data)
    assert ss.stepwise(result.formula, data).selected == result.selected
    for status in ("dead", data.g):
        with pytest.raises(ss.StepwiseError) as refusal:
            ss.stepwise("Surv(`days out`, `in`) ~ a", data.assign(**{"in": status}))
        advised = pd.Series([str(refusal.value)]).str.extract(r"(Surv\(.*?\))")[0][0]
        assert ss.stepwise(f"{advised} ~ a", data.assign(**{"in": status})).model == "cox"


def test_an_exposure_under_ols_is_a_finding():
    data = table(0, 60)
    assert "poisson" in message(ss.stepwise("count ~ a + offset(np.log(years))", data).findings, "offset_scale")
    assert "offset_scale" not in codes(ss.stepwise("np.log(cost) ~ a + offset(np.log(years))", data).findings)


def test_the_advice_on_overdispersion_fits_the_options():
    result = ss.stepwise("visits ~ a", table(0), model="poisson", cluster="site", criterion="aic")
    assert "criterion='pvalue'" in message(result.findings, "overdispersion")
    assert "claim too much" not in message(result.findings, "overdispersion")


def test_zeros_that_were_sampled_more_often_are_no_excess():
    data = table(0, 3000)
    sample = data[(data["count"] == 0) | (data.index % 5 == 0)].assign(n=lambda d: np.where(d["count"], 5, 1))
    result = ss.stepwise("count ~ a + b + g + offset(np.log(years))", sample, model="poisson", sample_weights="n")
    assert "excess_zeros" not in codes(result.findings)


def test_a_share_that_a_column_gives_exactly_is_a_leak():
    data = table(0, 60).assign(share=lambda d: 1 / (1 + np.exp(3 - d.a)))
    result = ss.stepwise("share ~ a + b", data, model="logit")
    assert result.selected == ["a"]
    assert "leak" in codes(result.findings)


@pytest.mark.parametrize("seed", [5, 7])
def test_amounts_with_tails_too_long_for_statsmodels_own_steps_are_fitted_and_verified(seed):
    data = table(0, 120).assign(cost=lambda d: np.exp(2 * d.a + 2.5 * np.random.default_rng(seed).normal(size=120)))
    assert ss.stepwise("cost ~ a + p", data, model="gamma", start="full").verify()["agrees"].all()


def test_the_final_model_compares_itself_with_a_null_of_its_own_theta():
    data = table(0)
    null = sm.NegativeBinomial(data.visits, np.ones(len(data))).fit(disp=0, gtol=1e-9)
    assert ss.stepwise("visits ~ a", data, model="negbin").final_model.llnull == pytest.approx(null.llf)


def test_rows_censored_at_the_horizon_have_outlasted_it():
    data = table(0).assign(status=lambda d: 1 * (d.time <= 10), time=lambda d: d.time.clip(upper=10))
    result = ss.stepwise(TIMED, data, horizon=10)
    brier = ((data.status - result.predict(data)) ** 2).mean()
    assert result.samples.performance["brier"].iloc[0] == pytest.approx(brier)


def test_rows_that_are_too_young_for_the_horizon_raise_no_alarm():
    data = table(0)
    young = data.assign(status=data.status * (data.time <= 3), time=data.time.clip(upper=3))
    monitoring = ss.stepwise(TIMED, data, horizon=12).monitor(young)
    assert monitoring.performance[["mean", "brier", "observed_to_predicted"]].isna().all(axis=None)
    assert monitoring.performance["c_index"].notna().all()
    assert monitoring.findings.empty
    accuracy = Accuracy(ss.stepwise(TIMED, data, horizon=12, holdout=young).samples)
    assert list(accuracy.calibration) == ["training"]


def test_periods_with_next_to_nothing_to_measure_are_not_worse():
    data = table(0, 120)
    assert "worse" not in codes(ss.stepwise(TIMED, data).monitor(data, by="site").findings)
    counts = ss.stepwise("count ~ a", data, model="poisson").monitor(data.assign(count=0))
    assert counts.performance["deviance_explained"].isna().all()
    assert codes(counts.findings) == {"miscalibrated"}


def test_matched_sets_stay_whole_in_folds_and_have_no_validated_risks():
    data = table(0).assign(m=np.arange(240) // 2)
    result = ss.stepwise("Surv(time, status) ~ a + strata(m)", data, include="a", criterion="c_index", cv=4)
    performance = result.validate(10).performance
    # Every fold finds the same sign, and so orders every pair as the final model does.
    assert performance.loc["c_index", "corrected"] == pytest.approx(performance.loc["c_index", "apparent"])
    assert performance.loc[["brier", "observed_to_predicted"], "corrected"].isna().all()
    with pytest.raises(ss.StepwiseError, match="baseline hazard"):
        _ = ss.stepwise(f"{TIMED} + strata(m)", data, holdout=data.assign(m=-1)).findings


def test_rows_that_are_repeated_within_clusters_are_no_evidence_of_changing_hazards():
    data = table(1, 100).assign(id=np.arange(100), time=lambda d: d.time + d.p / 100)
    once, often = (ss.stepwise(TIMED, own, cluster="id", include=["a", "b"]) for own in (data, pd.concat([data] * 4)))
    statistics = (result.diagnostics.proportional_hazards["statistic"].tolist() for result in (once, often))
    assert next(statistics) == pytest.approx(next(statistics), abs=0.15)


def test_few_clusters_are_a_finding_for_cox_with_advice_that_runs():
    data = table(0).assign(site=lambda d: d.site % 10)
    assert "criterion='c_index'" in message(ss.stepwise(TIMED, data, cluster="site").findings, "few_clusters")
    assert ss.stepwise(TIMED, data, cluster="site", criterion="c_index", cv=5).selected


@pytest.mark.parametrize("options", [{"time": "d"}, {"criterion": "rmse", "cv": "loo"}, {"criterion": "cp"}])
def test_an_offset_under_ols_is_the_response_less_it(options):
    data = table(0, 60).assign(shifted=lambda d: d.y + 3 * d.d + d.a)
    one, other = (ss.stepwise(f, data, **options) for f in ("y ~ a + b", "shifted ~ a + b + offset(3 * d + a)"))
    assert_same_log(one, other, 1e-7)
    pd.testing.assert_frame_equal(one.validate(10).performance, other.validate(10).performance)


@pytest.mark.parametrize("model", ["ols", "poisson"])
def test_the_final_model_predicts_new_rows_with_their_offset_once(model):
    data = table(0, 60)
    result = ss.stepwise("count ~ a + offset(np.log(years))", data, model=model)
    expected = result.predict(data[:5]).tolist()
    assert result.final_model.get_prediction(data[:5]).summary_frame()["mean"].tolist() == pytest.approx(expected)
    if model == "poisson":
        assert result.final_model.predict(data[:5], exposure=data.years[:5]).tolist() == pytest.approx(expected)


def test_what_would_be_ignored_or_misread_is_refused():
    data = table(0, 60)
    counts, timed = ss.stepwise("count ~ a", data, model="poisson"), ss.stepwise(TIMED, data)
    for words, attempt in {
        "none for the offset": ss.stepwise("event ~ h + offset(d)", data).scorecard,
        "is a classifier": lambda: counts.validate(challengers=[LogisticRegression()]),
        "yes/no outcome": lambda: ss.stepwise("h ~ a", data, model="gamma", event="m"),
        "the same at every time": lambda: timed.predict(data, kind="link", at=5),
        "model='cox'": lambda: ss.StepwiseSelector().fit(data[["a"]], data[["time", "status"]]),
    }.items():
        with pytest.raises(ss.StepwiseError, match=words):
            attempt()


def test_the_selector_reads_a_response_as_the_function_does():
    data = table(0, 60)
    timed = ss.StepwiseSelector().fit(data[["a", "b"]], np.rec.fromarrays([data.status, data.time], names="dead,days"))
    assert timed.scores_ == pytest.approx(ss.stepwise(TIMED, data).steps["score"])
    assert ss.StepwiseSelector(model="logit").fit(data[["a"]], 0.2 + 0.6 * data.event).result_.event is None


def test_a_record_whose_baseline_does_not_fit_its_model_is_damaged(tmp_path):
    path = ss.stepwise(f"{TIMED} + strata(ward)", table(0, 60)).save(tmp_path / "run.json")
    saved = json.loads(path.read_text(encoding="utf-8"))
    members = {name: value for name, value in saved["scoring"].items() if name != "sha256"}
    for change in ({"baseline": None}, {"horizon": None}, {"strata": []}, {"combinations": [[0]]}):
        scoring = members | change | {"sha256": digest(members | change)}
        path.write_text(json.dumps(saved | {"scoring": scoring}), encoding="utf-8")
        with pytest.raises(ss.StepwiseError, match="damaged"):
            ss.load(path)


def test_a_cox_model_that_puts_every_pair_in_order_reaches_its_limit():
    data = pd.DataFrame({"x": np.arange(20.0), "status": 1})
    result = ss.stepwise("Surv(time, status) ~ x", data.assign(time=(-data.x).rank()))
    assert result.steps["llf"].iloc[-1] == 0 and result.verify()["agrees"].all()
    assert "separation" in set(result.findings["code"])
