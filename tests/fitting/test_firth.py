"""Firth's estimates, against R's brglm2."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import stepwise_stats as ss
from tests.support import codes, limiting_fit, message, r_output, real, simulated

pytestmark = pytest.mark.filterwarnings("ignore::stepwise_stats.StepwiseWarning")


def cars():
    return real("datasets", "mtcars").assign(f=[1, 2, 3, 4] * 8)


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


@pytest.mark.parametrize("engine", ["fast", "statsmodels"])
@pytest.mark.parametrize(
    ("case", "right", "options"),
    [
        ("levels", "C(gear) + hp", {}),
        ("complete", "wt + qsec + mpg + gear", {}),
        ("repeated", "C(gear) + hp", {"freq_weights": "f"}),
        ("finite", "wt + hp", {"firth": True}),
    ],
)
def test_estimates_errors_and_predictions_equal_brglm2(case, right, options, engine):
    result, expected = everything(f"am ~ {right}", cars(), engine=engine, **options), r_output("firth")[case]
    table, final = result.coefficients, result.final_model
    for found in (table.estimate, final.params, result.coefficient_path.estimate):
        np.testing.assert_allclose(found, expected["estimate"], rtol=1e-6)
    for found in (table.std_error, final.bse):
        np.testing.assert_allclose(found, expected["std_error"], rtol=1e-6)
    for found in (result.predict(cars()), final.predict(cars()), result.diagnostics.residuals.fitted):
        np.testing.assert_allclose(found, expected["fitted"], rtol=1e-6)
    np.testing.assert_allclose(table.odds_ratio, np.exp(expected["estimate"]), rtol=1e-5)


def test_the_log_keeps_the_limiting_likelihood_and_the_finding_names_firth():
    result = everything("am ~ C(gear) + hp", cars())
    assert result.steps.llf[0] == pytest.approx(limiting_fit("am ~ C(gear) + hp", cars()).llf)
    assert "Firth" in message(result.findings, "separation")
    assert result.term_tests.separated.tolist() == [True, False]
    assert result.verify().agrees.all()


def test_a_model_that_is_not_separated_keeps_maximum_likelihood():
    result = everything("am ~ wt + hp", cars())
    np.testing.assert_allclose(result.coefficients.estimate, limiting_fit("am ~ wt + hp", cars()).params)
    assert "separation" not in codes(result.findings)


def test_predictions_depend_on_neither_the_order_of_levels_nor_the_units():
    data = cars().assign(year=lambda frame: frame.carb + 2000.0)
    plain = everything("am ~ C(gear) + carb + I(carb**2) + I(carb**3)", data).predict(data)
    other = everything("am ~ C(gear, levels=[4, 5, 3]) + year + I(year**2) + I(year**3)", data).predict(data)
    pd.testing.assert_series_equal(other, plain, rtol=1e-5)


def test_a_level_without_events_is_predicted_with_half_an_event():
    data = pd.DataFrame({"g": ["a"] * 9 + ["b"] * 40, "y": [0] * 9 + [0, 1] * 20})
    assert everything("y ~ g", data).predict(data)[0] == pytest.approx(0.5 / 10)
    assert everything("y ~ g", data, firth=False).predict(data)[0] < 1e-8


def test_a_separated_coefficient_gets_the_profile_of_the_penalised_likelihood():
    data, formula = cars().assign(five=lambda frame: 1 * (frame.gear == 5)), "am ~ hp + five"
    row = everything(formula, data).coefficients.loc["five"]
    x, y = np.column_stack([np.ones(32), data.hp / 100, data.five]), data.am.to_numpy()

    def deviance(others, own):
        p = special.expit(x @ [*others, own])
        return -2 * stats.bernoulli.logpmf(y, p).sum() - np.linalg.slogdet(x.T * p * (1 - p) @ x)[1]

    lowest, null, low, high = (
        optimize.minimize(deviance, [0, 0], (own,)).fun for own in (row.estimate, 0, row.ci_low, row.ci_high)
    )
    assert [low - lowest, high - lowest] == pytest.approx([stats.chi2.ppf(0.95, 1)] * 2, rel=1e-5)
    assert row.pvalue == pytest.approx(stats.chi2.sf(null - lowest, 1), rel=1e-5)


@pytest.mark.parametrize("options", [{"cov_type": "HC0"}, {"cluster": "site"}])
def test_a_sandwich_does_not_take_separated_rows_for_precise_ones(options):
    data = simulated(0).assign(rare=lambda frame: 1 * (frame.event.cumsum() * frame.event).between(1, 14))
    classical, robust = (everything("event ~ b + rare", data, **o).coefficients.std_error.rare for o in ({}, options))
    assert classical < robust < 1.1 * classical


def test_each_lane_gets_the_estimates_of_its_own_rows():
    data = simulated(0, rows=60).assign(rare=lambda frame: 1 * (frame.index < 4))
    counts = np.random.default_rng(0).poisson(1, (12, 60)) + 1 * (np.arange(60) == 0)
    problem = everything("event ~ b + rare", data)._selection.problem
    problem = problem.on(problem.data.with_counts(counts))
    fits = problem.scorer(problem.data, np.ones((12, 2), bool)).current
    reported = problem.estimates(fits)
    assert 0 < (reported.coef != fits.coef).any(axis=1).sum() < 12
    for lane, coef in zip(counts, reported.coef, strict=True):
        alone = everything("event ~ b + rare", data.loc[data.index.repeat(lane)])
        np.testing.assert_allclose(coef[1:], alone.coefficients.estimate[1:], rtol=1e-6)
