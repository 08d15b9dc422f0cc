"""Robust errors and tests, against R's clubSandwich and sandwich."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stepwise_stats as ss
from stepwise_stats.fitting import clusters, robust
from stepwise_stats.search.loop import search
from tests.support import RESPONSES, codes, formula_of, message, plain_fit, r_output, real, simulated

pytestmark = pytest.mark.filterwarnings("ignore::stepwise_stats.StepwiseWarning")
CASES = r_output("robust")["cases"]
SPELT = {"Diet": "C(Diet)", "phase": "C(phase)", "factor(pen)": "C(pen)"}


def chicks(clustered=True):
    """As in reference/robust.R."""
    data = real("datasets", "ChickWeight")
    row = np.arange(1, len(data) + 1)
    data = data.assign(chick=data.Chick, heavy=1 * (data.weight > 40 + 7 * data.Time + 30 * np.sin(row)))
    data = data.assign(wave=np.cos(row), phase=row % 3, w=1 + row % 7, f=1 + (row % 5 == 0) + (row % 7 == 0))
    data = data.assign(pen=np.minimum(data.chick % 12, 8))
    return data if clustered else data[row % 4 == 0]


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


@pytest.mark.parametrize("case", CASES, ids=lambda c: "-".join([c["response"], c["right"][0], *c["options"].values()]))
def test_errors_degrees_of_freedom_and_tests_equal_r(case):
    options, terms = case["options"], [SPELT.get(term, term) for term in case["right"]]
    data, formula = chicks("cluster" in options), formula_of(case["response"], terms)
    result = everything(formula, data, **options)
    table, final = result.coefficients, result.final_model
    # The intercept and the effects of single clusters have no test here, where R gives one.
    tested = ~table.term.isin(["Intercept", "C(pen)"] if "C(pen)" in terms else []).to_numpy()
    assert table.std_error.notna().tolist() == final.bse.notna().tolist() == tested.tolist()
    error, df = np.array(case["std_error"])[tested], np.array(case["df"], float)[tested]
    estimate = table.estimate[tested]
    for found in (table.std_error, final.bse):
        np.testing.assert_allclose(found[tested], error, rtol=1e-6)
    for found in (table.pvalue, final.pvalues, final.t_test(np.eye(len(table))).pvalue):
        np.testing.assert_allclose(found[tested], 2 * stats.t.sf(abs(estimate / error), df), rtol=1e-5)
    for found in (table.ci_high, final.conf_int()[1]):
        np.testing.assert_allclose(found[tested] - estimate, error * stats.t.ppf(0.975, df), rtol=1e-6)
    for term, expected in case["tests"].items():
        term, expected = SPELT.get(term, term), np.array(expected, float)
        entry = ss.add1(formula, data, [other for other in terms if other != term], **options).iloc[0]
        for row in (entry, result.candidates.set_index("term").loc[term], result.term_tests.loc[term]):
            np.testing.assert_allclose([row.statistic, row.get("df_denom", np.inf)], expected[:2], rtol=1e-6)
            assert row.pvalue == pytest.approx(expected[2], rel=1e-5, abs=0)
        joint = final.wald_test(np.eye(len(table))[table.term == term], scalar=True)
        assert joint.pvalue == pytest.approx(expected[2], rel=1e-5, abs=0)


@pytest.mark.parametrize("y", ["weight", "heavy"])
@pytest.mark.parametrize("options", [{"cov_type": "HC3"}, {"cluster": "chick"}])
def test_the_shortcuts_for_large_data_stay_close_even_on_small_data(y, options, monkeypatch):
    formula = f"{y} ~ C(Diet) + C(phase) + Time"
    exact = everything(formula, chicks(), **options).term_tests
    monkeypatch.setattr(robust, "_MOST_PAIRED_UNITS", 0)
    bounded = everything(formula, chicks(), **options).term_tests
    assert (bounded.df_denom / exact.df_denom).between(0.9, 1, inclusive="left").all()
    monkeypatch.setattr(robust, "_MOST_ROWS_FOR_WEIGHTED_ROOT", 0)
    np.testing.assert_allclose(
        everything(formula, chicks(), **options).term_tests.statistic, exact.statistic, rtol=0.02
    )


@pytest.mark.parametrize("y", RESPONSES.values())
def test_many_fixed_effects_are_reduced_without_changing_a_test(y, monkeypatch):
    data = simulated(0, rows=900)
    reduced = ss.add1(f"{y} ~ C(site) + a + b + g", data, ["C(site)", "a"], cluster="site")
    monkeypatch.setattr(clusters, "_FEW_COLUMNS", 100)
    whole = ss.add1(f"{y} ~ C(site) + a + b + g", data, ["C(site)", "a"], cluster="site")
    assert reduced.pvalue.notna().all()
    pd.testing.assert_frame_equal(reduced, whole, rtol=1e-7)


@pytest.mark.parametrize("y", RESPONSES.values())
@pytest.mark.parametrize("options", [{"cov_type": "HC3"}, {"cluster": "site"}, {"cluster": "site", "cov_type": "CR1"}])
def test_each_lane_is_tested_as_its_own_rows_would_be(y, options):
    data, formula = simulated(1), f"{y} ~ a + b + g + h"
    counts = np.random.default_rng(0).poisson(1, (3, 30))[:, data.site]
    problem = ss.stepwise(formula, data, start=["a", "g"], **options)._selection.problem
    rounds = list(search(problem.on(problem.data.with_counts(counts))))
    for lane, own in enumerate(counts):
        alone = ss.stepwise(formula, data.loc[data.index.repeat(own)], start=["a", "g"], **options)
        found = np.concatenate([r.weighed.score[r.moves.lanes == lane] for r in rounds])
        np.testing.assert_allclose(np.exp(found), alone.candidates.pvalue, rtol=1e-5)


@pytest.mark.parametrize("kind", ["CR1", "CR2"])
@pytest.mark.parametrize("y", [*RESPONSES.values(), "separated"])
@pytest.mark.parametrize("term", ["C(site)", "one", "level"])
def test_what_one_cluster_alone_identifies_has_no_test_and_does_not_enter(y, term, kind):
    data = simulated(0).assign(one=lambda frame: 1 * (frame.site == 3))
    data = data.assign(level=data.g.mask(data.site == 3, "x"), separated=data.event | data.one)
    result = ss.stepwise(f"{y} ~ b + {term}", data, cluster="site", cov_type=kind)
    logged = result.candidates[result.candidates.term == term]
    assert term not in result.selected
    assert logged.pvalue.isna().all() and logged.note.str.contains("too few clusters").all()
    assert term in message(result.findings, "few_clusters")
    table = everything(f"{y} ~ b + one", data, cluster="site", cov_type=kind).coefficients
    assert table[["std_error", "pvalue", "ci_low"]].isna().sum(axis=1).tolist() == [0, 0, 3]


@pytest.mark.parametrize("options", [{"cov_type": "HC0"}, {"cov_type": "HC3", "weights": "w"}])
def test_a_dummy_for_one_row_is_tested_about_as_classically(options):
    data = simulated(0).assign(one=lambda frame: 1 * (frame.index == 0))
    table = ss.add1("y ~ b + one", data, ["b"], **options)
    classical = plain_fit("ols", "y ~ b + one", data, options.get("weights"))
    assert table.statistic[0] == pytest.approx(classical.tvalues.one**2, rel=0.05)
    assert table.pvalue[0] == pytest.approx(classical.pvalues.one, rel=0.1)


@pytest.mark.parametrize("options", [{"cov_type": "HC3"}, {"cluster": "site"}])
@pytest.mark.parametrize(("y", "leak"), [("y", "3 * y + 1"), ("event", "event * 2 + w / 10")])
def test_a_term_that_fits_perfectly_enters_and_is_flagged(y, leak, options):
    result = ss.stepwise(f"{y} ~ a + leak + g", simulated(0).eval(f"leak = {leak}"), **options)
    assert "leak" in result.selected and "leak" in codes(result.findings)


def test_by_default_cluster_level_noise_enters_as_often_as_noise_does_under_aic():
    rng, site, entered = np.random.default_rng(0), np.repeat(np.arange(20), 10), np.zeros(2)
    for _ in range(200):
        data = pd.DataFrame({"noise": rng.normal(size=20)[site], "site": site})
        data["y"] = 2 * rng.normal(size=20)[site] + rng.normal(size=200)
        entered += [len(ss.stepwise("y ~ noise", data, cluster="site", criterion=c).selected) for c in (None, "aic")]
    assert 0.10 < entered[0] / 200 < 0.22
    assert entered[1] / 200 > 0.5


@pytest.mark.parametrize("seed", range(6))
def test_aics_level_makes_likelihood_ratio_tests_decide_as_aic_does(seed):
    data = simulated(seed)
    for term in ("a", "g", "C(f)", "C(site % 6)", "bs(p, df=4)"):
        by_aic = ss.stepwise(f"event ~ {term}", data)
        for start in (None, "full"):
            at_level = ss.stepwise(f"event ~ {term}", data, start=start, criterion="pvalue", p_enter="aic")
            assert at_level.selected == by_aic.selected


def test_a_likelihood_criterion_with_robust_errors_is_a_serious_finding():
    by_aic, by_default = (ss.stepwise("y ~ a + b", simulated(0), cluster="site", criterion=c) for c in ("aic", None))
    assert codes(by_aic.findings, "serious") == {"criterion_ignores_robust_errors"}
    assert not codes(by_default.findings, "serious")


def test_a_pickled_final_model_keeps_its_intervals_and_not_the_search():
    final = everything("y ~ b + g", simulated(0), cluster="site").final_model
    pickled = pickle.dumps(final)
    assert b"FittedModel" not in pickled
    pd.testing.assert_frame_equal(pickle.loads(pickled).conf_int(0.1), final.conf_int(0.1))
    assert "cluster correlation (CR2)" in str(final.summary())
    assert final.wald_test_terms(scalar=True).table.pvalue["b"] == pytest.approx(final.pvalues["b"])


@pytest.mark.parametrize(
    ("options", "rows_alike", "levels"), [({"cluster": "site"}, 20, 0), ({"cov_type": "HC3"}, 1, 20)], ids=str
)
def test_a_five_percent_test_rejects_about_five_percent_of_noise(options, rows_alike, levels):
    draw, site, rejected = np.random.default_rng(0), np.arange(200) // rows_alike, []
    for _ in range(400):
        z = (site % levels).astype(str) if levels else draw.normal(size=200)[site]
        data = pd.DataFrame({"y": draw.normal(size=200)[site] + draw.normal(size=200), "z": z, "site": site})
        rejected.append(ss.add1("y ~ z", data, **options)["pvalue"].iloc[0] < 0.05)
    assert 0.025 < np.mean(rejected) < 0.075
