"""What is particular to each family: its findings, its refusals and its fronts."""

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats

import stepwise_stats as ss
from stepwise_stats.cli import main
from stepwise_stats.outcomes.exposure import Exposure
from stepwise_stats.outcomes.survival import c_index, calibration_slope
from tests.families.cases import formula, table
from tests.support import codes, message, real


def test_overdispersed_counts_are_a_serious_finding_for_poisson_alone():
    data = table(0)
    with pytest.warns(ss.StepwiseWarning, match="negbin"):
        result = ss.stepwise(formula("negbin"), data, model="poisson")
    plain = result.final_model
    assert f"{plain.pearson_chi2 / plain.df_resid:.2f} times" in message(result.findings, "overdispersion")
    assert "overdispersion" not in codes(ss.stepwise(formula("poisson"), data, model="poisson").findings)
    assert "overdispersion" not in codes(ss.stepwise(formula("negbin"), data, model="negbin").findings)
    robust = ss.stepwise(formula("negbin"), data, model="poisson", cov_type="HC3")
    assert "overdispersion" in codes(robust.findings, "note")


def test_counts_with_no_extra_spread_give_poissons_model():
    data = table(0).assign(few=lambda d: np.random.default_rng(0).binomial(4, 1 / (1 + np.exp(3 - d.a))))
    result, poisson = (ss.stepwise("few ~ a + b + g", data, model=model) for model in ("negbin", "poisson"))
    assert "no_overdispersion" in codes(result.findings)
    assert result.steps["llf"].iloc[-1] == pytest.approx(poisson.steps["llf"].iloc[-1], abs=1e-3)
    assert result.verify()["agrees"].all()


def test_too_many_zeros_are_a_finding():
    data = table(0, 600).assign(count=lambda d: (d["count"] + 3) * (d.d > 0))
    assert "excess_zeros" in codes(ss.stepwise("count ~ a", data, model="poisson").findings)


@pytest.mark.parametrize("family", ["poisson", "negbin", "cox"])
def test_a_level_with_no_events_is_named(family):
    data = table(0)
    data.loc[data.g == "w", ["count", "visits", "status"]] = 0
    result = ss.stepwise(formula(family, "a + b + g"), data, model=family)
    assert "no events" in message(result.findings, "separation")
    assert "g[T.w]" in message(result.findings, "separation")
    assert result.verify()["agrees"].all()
    assert result.predict(data)[data.g == "w"].max() < 0.1
    assert result.validate(10).performance["corrected"].notna().all()


@pytest.mark.parametrize("size", [1e-3, 1e7])
def test_counts_of_any_size_are_fitted(size):
    data = table(0, 3000).assign(n=lambda d: np.random.default_rng(0).poisson(size * d.years * np.exp(0.8 * d.a)))
    result = ss.stepwise("n ~ a + b + c + offset(np.log(years))", data, model="poisson", include="a")
    plain = smf.glm(f"n ~ {' + '.join(result.selected)}", data, family=sm.families.Poisson(), exposure=data.years).fit()
    assert ((result.coefficients["estimate"] - plain.params) / plain.bse).abs().max() < 1e-4
    assert result.final_model.predict(data).to_numpy() == pytest.approx(plain.mu, rel=1e-6)


def test_hazards_that_cross_are_a_finding():
    veteran = real("survival", "veteran")
    assert "karno" in message(
        ss.stepwise("Surv(time, status) ~ karno + age", veteran).findings, "non_proportional_hazards"
    )
    assert "non_proportional_hazards" not in codes(ss.stepwise(formula("cox"), table(1)).findings)


def test_a_term_that_is_constant_within_strata_is_not_estimable():
    data = table(0).assign(beds=lambda d: np.where(d.ward == "east", 30.1, 41.7))
    assert ss.stepwise(formula("cox", "a + beds"), data).terms["fate"]["beds"] == "not estimable"


@pytest.mark.parametrize("seed", range(4))
def test_the_c_index_counts_every_pair(seed):
    rng = np.random.default_rng(seed)
    time, strata, y = rng.integers(1, 15, 70), rng.integers(0, 1 + 2 * seed, 70), rng.integers(0, 2, 70)
    scores, weights = rng.integers(0, 9, (3, 70)) / 4, rng.integers(0, 3, (3, 70)) * 1.0
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & (y == 0))
    pairs = weights[:, :, None] * weights[:, None] * (outlasts & (strata == strata[:, None])) * y[:, None]
    ordered = (1 + np.sign(scores[:, :, None] - scores[:, None])) / 2
    found = c_index(1.0 * y, scores, weights, Exposure(None, 1.0 * time, strata))
    assert found == pytest.approx((pairs * ordered).sum(axis=(1, 2)) / pairs.sum(axis=(1, 2)))


def test_observed_risks_are_kaplan_meiers():
    data = table(0)
    result = ss.stepwise(formula("cox"), data, horizon=data.time.max() / 40)

    horizon = result.options.horizon

    def risk(rows):
        curve = sm.SurvfuncRight(rows.time, rows.status)
        return 1 - np.append(1, curve.surv_prob)[curve.surv_times.searchsorted(horizon, side="right")]

    predicted = result.predict(data)
    assert result.samples.performance["mean"].iloc[0] == pytest.approx(risk(data))
    assert result.samples.performance["observed_to_predicted"].iloc[0] == pytest.approx(risk(data) / predicted.mean())
    assert result.samples.deciles["observed"].iloc[-1] == pytest.approx(risk(data[predicted > predicted.quantile(0.9)]))
    riskiest, top = (
        result.samples.survival.query("group == 4").iloc[5],
        predicted > predicted.quantile(0.75),
    )
    assert [1 - riskiest["observed"], 1 - riskiest["predicted"]] == pytest.approx(
        [risk(data[top]), predicted[top].mean()]
    )


def test_a_new_stratum_or_a_time_past_the_data_gets_no_risk():
    data = table(0)
    result = ss.stepwise("Surv(time, status) ~ a + strata(ward, h)", data[(data.ward == "east") | (data.h == "m")])
    with pytest.warns(ss.StepwiseWarning, match="never saw"):
        assert result.predict(data).isna().tolist() == ((data.ward == "west") & (data.h == "n")).tolist()
    with pytest.raises(ss.StepwiseError, match="outside the follow-up"):
        result.predict(data, at=1e6)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("count ~ a", {"model": "zip"}, "Zero-inflated"),
        ("count ~ a", {"model": "ordinal"}, "Ordinal models are not supported"),
        ("g ~ a", {}, "multinomial models are not supported"),
        ("Surv(years, time, status) ~ a", {}, "Time-varying covariates"),
        ("Surv(time, status) ~ tt(a)", {}, "Time-varying covariates"),
        ("Surv(time, f) ~ a", {}, "Competing risks"),
        ("Surv(time) ~ a", {}, r"Surv\(time, time >= 0\)"),
        ("Surv(d, status) ~ a", {}, "negative"),
        ("Surv(time, status) ~ a + np.log(time)", {}, "reads the response"),
        ("Surv(time, status) ~ a", {"model": "poisson"}, "does not take a Surv"),
        ("Surv(time, status) ~ a", {"sample_weights": "w"}, "has no weights"),
        ("Surv(time, status) ~ a", {"cov_type": "HC3"}, "'HC0'"),
        ("Surv(time, status) ~ a", {"criterion": "auc"}, "c_index"),
        ("Surv(time, status) ~ a", {"bins": True}, "yes/no"),
        ("Surv(time, status) ~ a", {"horizon": 1e9}, "outside the follow-up"),
        ("time ~ a", {"model": "cox"}, "Write Surv"),
        ("count ~ a", {"model": "poisson", "horizon": 3}, "needs a time to an event"),
        ("count ~ a + strata(g)", {"model": "poisson"}, "needs a Cox model"),
        ("count ~ a * offset(years)", {"model": "poisson"}, "cannot be part of a term"),
        ("count ~ a + offset(g)", {"model": "poisson"}, "one number for each row"),
        ("cost ~ a", {"model": "negbin"}, "whole number"),
        ("count ~ a", {"model": "gamma"}, "amounts above 0"),
        ("I(100 * share) ~ a", {"model": "logit"}, "Divide percentages"),
        ("cost ~ a", {"model": "gamma", "criterion": "pvalue", "enter_test": "score"}, "uses F tests"),
    ],
)
def test_what_is_left_out_is_refused_by_name(text, options, words):
    with pytest.raises(ss.StepwiseError, match=words):
        ss.stepwise(text, table(0, 60), **options)


def test_the_dot_leaves_out_what_the_response_the_offset_and_the_strata_read():
    data = table(0)[["time", "status", "years", "ward", "a"]]
    assert ss.stepwise("Surv(time, status) ~ . + strata(ward) + offset(years)", data).terms["term"].tolist() == ["a"]
    assert ss.stepwise("Surv(time, time >= 0) ~ a", data).samples.performance["events"].iloc[0] == len(data)


def test_the_selector_takes_offsets_times_and_strata():
    data = table(0)
    x, terms = data[["a", "b", "c", "g"]], "a + b + c + g"
    counts = ss.StepwiseSelector(model="poisson").fit(x, data["count"], offset=np.log(data.years))
    assert counts.scores_ == pytest.approx(ss.stepwise(formula("poisson", terms), data, model="poisson").steps["score"])
    expected = ss.stepwise(formula("cox", terms), data).steps["score"]
    assert ss.StepwiseSelector(model="cox").fit(x, data[["time", "status"]], strata=data.ward).scores_ == pytest.approx(
        expected
    )
    structured = np.rec.fromarrays([data.status == 1, data.time], names="dead,days")
    assert ss.StepwiseSelector().fit(x, structured, strata=data.ward).scores_ == pytest.approx(expected)


def test_the_command_line_runs_scores_and_monitors_a_cox_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (data := table(0)).to_csv("cases.csv", index=False)
    assert not main(["run", "cases.csv", formula("cox"), "--horizon", "12", "--save", "run.json"])
    assert not main(["score", "run.json", "cases.csv", "--at", "20", "-o", "risks.csv"])
    expected = ss.stepwise(formula("cox"), data).predict(data, at=20)
    assert pd.read_csv("risks.csv")["prediction"].to_numpy() == pytest.approx(expected.to_numpy())
    assert not main(["monitor", "run.json", "cases.csv", "--min-c-index", "0.55"])
    assert "1 met" in capsys.readouterr().out


@pytest.mark.parametrize("slope", [-3, 0, 0.2, 1, 8])
@pytest.mark.parametrize("rows", [150, 151])
def test_a_cox_calibration_slope_is_found_from_any_distance(slope, rows):
    rng = np.random.default_rng(0)
    predictor, status = rng.normal(0, 4, rows), 1.0 * (rng.random(rows) < 0.7)
    time = rng.exponential(np.exp(-np.clip(slope, -0.5, 0.5) * predictor))
    predictor *= 0.5 / max(abs(slope), 0.5)
    expected = sm.PHReg(time, predictor[:, None], status, ties="efron").fit(method="bfgs", gtol=1e-9).params
    found = calibration_slope(status, predictor[None], None, Exposure(time=time))
    assert found == pytest.approx(expected, rel=1e-6)


def test_a_status_given_by_a_comparison_is_verified():
    result = ss.stepwise("Surv(time, status == 2) ~ age + bili", real("survival", "pbc"))
    assert result.selected and result.verify()["agrees"].all()


def test_probit_sql_keeps_its_digits_far_into_the_tail(tmp_path):
    record = ss.load(ss.stepwise("bought ~ a", table(0), model="probit").save(tmp_path / "run.json"))
    new = pd.DataFrame({"a": [*np.linspace(-60, 60, 200), np.nan], "linear_predictor": 7.0})
    found = duckdb.query_df(new, "t", record.to_sql("t", "duckdb")).df()
    assert list(found) == [*new, "prediction"] and found["prediction"].min() < 1e-50
    expected = stats.norm.cdf(record.predict(new, kind="link"))
    assert found["prediction"].to_numpy() == pytest.approx(expected, rel=1e-11, abs=0, nan_ok=True)


def test_a_separated_probit_gets_the_estimates_that_maximise_jeffreys_penalty():
    data = table(1, 100).assign(sure=lambda own: own.bought * (own.c > own.c.median()))
    result = ss.stepwise("bought ~ sure", data, model="probit")
    model = sm.GLM(data.bought, sm.add_constant(data.sure), sm.families.Binomial(sm.families.links.Probit()))

    def loss(params):
        return -model.loglike(params) - np.linalg.slogdet(-model.hessian(params, observed=False))[1] / 2

    assert "separation" in {*result.findings["code"]}
    expected = optimize.minimize(loss, [0, 0], method="Nelder-Mead", tol=1e-10).x
    assert result.coefficients["estimate"].to_numpy() == pytest.approx(expected, abs=1e-5)
