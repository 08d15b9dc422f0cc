"""The short cuts that only many rows or many columns take."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from scipy import stats

import stepwise_stats as ss
from stepwise_stats.families import family_named
from stepwise_stats.fitting import bounds, linalg
from stepwise_stats.fitting.tails import log_chi2_tail, log_f_tail
from stepwise_stats.search.loop import search
from tests.support import assert_same_log


def table(kind, rows=4000):
    """Correlated numbers, and factors with a rare level."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 16)) + rng.normal(size=(rows, 1))
    signal = x[:, :3] @ [0.6, -0.4, 0.3]
    if kind == "long tails":
        x[:, 3:] = np.exp(1.5 * x[:, 3:])
    if kind == "collinear":
        x[:, 3:] = x[:, :1] + x[:, 3:] * np.logspace(-4, -1, 13)
    factors = {f"f{n}": rng.choice(list("abc"), rows, p=[0.6, 0.38, 0.02]) for n in range(13)}
    data = pd.DataFrame(x).add_prefix("x").assign(**factors, copies=rng.integers(1, 4, rows))
    return data.assign(y=1 * (signal + rng.logistic(size=rows) > 1))


@pytest.mark.parametrize("kind", ["plain", "long tails", "collinear"])
def test_candidates_that_are_multiplied_in_apart_have_exact_likelihood_ratios(kind):
    data = table(kind)

    def deviance(terms):
        model = sm.GLM(data.y, patsy.dmatrix(terms, data), sm.families.Binomial(), freq_weights=data.copies)
        return model.fit(tol=1e-11).deviance

    moves, now = ss.add1("y ~ .", data, start=["x0", "f0"], freq_weights="copies"), deviance("x0 + f0")
    expected = [now - deviance(f"x0 + f0 + {term}") for term in moves.term]
    np.testing.assert_allclose(moves.statistic, expected, rtol=0, atol=5e-7)


def test_the_log_does_not_depend_on_the_order_of_the_rows():
    data = table("plain")
    assert_same_log(*(ss.stepwise("y ~ . - copies", own, max_steps=2) for own in (data, data[::-1])), 1e-9)


def test_resamples_that_are_bounded_together_take_the_paths_of_their_whole_logs():
    problem = ss.stepwise("y ~ . - copies", table("plain"), criterion="bic")._selection.problem
    problem = problem.on(problem.data.with_counts(np.random.default_rng(0).poisson(1, (3, 4000))))
    whole, screened = (list(search(problem, whole_log)) for whole_log in (True, False))
    assert [r.position.inside.tolist() for r in screened] == [r.position.inside.tolist() for r in whole]
    assert len(screened[0].moves.lanes) < 0.2 * len(whole[0].moves.lanes)


def test_a_step_reaches_no_further_than_its_bound_and_a_factor_counts_once():
    data = ss.stepwise("y ~ f0 + f1 + x0", table("plain"), max_steps=0)._selection.problem.data
    steps = np.random.default_rng(0).normal(size=(50, data.width))
    steps[:25, -1] = 0
    reach, furthest = bounds.reach(data, np.zeros(50, int), steps), np.abs(data.predictor(steps)).max(axis=1)
    assert (furthest <= reach + 1e-12).all()
    np.testing.assert_allclose(reach[:25], furthest[:25])


@pytest.mark.parametrize("lanes", ["folds", "resamples"])
def test_cross_products_that_pick_their_rows_are_those_of_all_rows(lanes):
    rng = np.random.default_rng(0)
    matrix = np.asfortranarray(rng.normal(size=(1500, 100)))
    weights = 1.0 * (rng.integers(10, size=1500) != np.c_[:3] if lanes == "folds" else rng.poisson(1, (3, 1500)))
    expected = [(matrix.T * own) @ matrix for own in weights]
    np.testing.assert_allclose(linalg.cross_products(matrix, weights), expected, atol=1e-10)


def test_a_long_log_has_the_p_values_of_a_short_one():
    statistic, df, df_resid = (
        own.ravel() for own in np.meshgrid(np.geomspace(1e-9, 900, 60), [1, 3], [5, 999, 1000, 1e5, 1e8])
    )
    np.testing.assert_allclose(np.exp(log_f_tail(statistic, df, df_resid)), stats.f.sf(statistic, df, df_resid), 1e-11)
    np.testing.assert_allclose(np.exp(log_chi2_tail(statistic, df)), stats.chi2.sf(statistic, df), 1e-11)


@pytest.mark.parametrize("furthest", [29, 60])
def test_a_probit_pass_has_the_normal_distribution_far_into_its_tails(furthest):
    z = np.linspace(-furthest, furthest, 500)
    deviance, scores = family_named("probit").fused(np.ones(1), z[:, None], None)
    np.testing.assert_allclose(deviance, -2 * stats.norm.logcdf(z), rtol=1e-13, atol=1e-14)
    np.testing.assert_allclose(scores[:, 0], np.exp(stats.norm.logpdf(z) - stats.norm.logcdf(z)), 1e-12, 1e-300)
