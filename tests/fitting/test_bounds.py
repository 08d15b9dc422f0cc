import numpy as np
import pytest

import stepwise_stats as ss
from stepwise_stats.search.loop import search
from stepwise_stats.search.weighing import legal_moves
from tests.families import cases
from tests.support import assert_same_log, simulated

FORMULA = "event ~ a + b + c + d + g + h + p + w"


def assert_within_bounds(scorer, moves):
    """Returns how far apart the closest bounds are."""
    fitted = scorer.weigh(moves, coefficients=True).deviance
    for lowest, highest in filter(None, (scorer.bound(moves, by_a_pass) for by_a_pass in (False, True))):
        assert (lowest.deviance <= fitted).all() and (fitted <= highest.deviance + 1e-8).all()
    return highest.deviance - lowest.deviance


@pytest.mark.parametrize("seed", range(12))
def test_the_fitted_deviance_lies_within_its_bounds(seed):
    rng = np.random.default_rng(seed)
    data = simulated(seed, rows=int(rng.choice([400, 3000, 20_000])))
    if seed % 3 == 0:  # Rare events and a long tail, where the quadratic approximation is at its worst.
        data["event"] = 1 * (0.3 * data.p + data.d + rng.logistic(size=len(data)) > 4)
    problem = ss.stepwise(FORMULA, data, max_steps=0)._selection.problem
    inside, both = rng.random((1, 8)) < 0.5, np.ones(1, bool)
    scorer, moves = problem.scorer(problem.data, inside), legal_moves(problem, inside, both, both)
    assert_within_bounds(scorer, moves)


@pytest.mark.parametrize("family", ["poisson", "fractional", "cox"])
@pytest.mark.parametrize("rows", [200, 5000])
def test_so_does_that_of_the_other_families(family, rows):
    problem = ss.stepwise(
        cases.formula(family, "a + b + c + g + p"), cases.table(0, rows), model=family
    )._selection.problem
    problem = problem.on(problem.data.with_counts(np.random.default_rng(0).poisson(1, (8, rows))))
    inside, both = np.random.default_rng(1).random((8, 5)) < 0.5, np.ones(8, bool)
    scorer, moves = problem.scorer(problem.data, inside), legal_moves(problem, inside, both, both)
    assert assert_within_bounds(scorer, moves).min() < 1


@pytest.mark.parametrize("options", [{"criterion": "aic"}, {"criterion": "pvalue", "enter_test": "score"}])
def test_a_wide_search_needs_only_part_of_the_information(options):
    """Its log is that of the reference engine, which has all of it."""
    rng = np.random.default_rng(0)
    data = simulated(0, 500).assign(**{f"k{n}": rng.choice(list("abcdefgh"), 500) for n in range(6)})
    data.loc[::7, "b"] = np.nan
    formula = "event ~ a * g + b + bs(d, df=4) + k0 + k1 + k2 + k3 + k4 + C(k5, Sum)"
    fast, plain = (
        ss.stepwise(formula, data, freq_weights="f", max_steps=3, engine=e, **options) for e in ("fast", "statsmodels")
    )
    assert_same_log(fast, plain, 1e-6)


@pytest.mark.parametrize("options", [{}, {"direction": "backward"}, {"criterion": "pvalue"}, {"signs": {"b": "-"}}])
def test_a_rerun_fits_fewer_moves_and_takes_the_same_path(options):
    problem = ss.stepwise(FORMULA, simulated(3, rows=20_000), **options)._selection.problem
    whole, screened = (list(search(problem, whole_log)) for whole_log in (True, False))
    assert [r.position.inside.tolist() for r in screened] == [r.position.inside.tolist() for r in whole]
    assert sum(len(r.moves.lanes) for r in screened) < 0.7 * sum(len(r.moves.lanes) for r in whole)
