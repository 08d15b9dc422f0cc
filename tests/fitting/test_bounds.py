import numpy as np
import pytest

import stepwise_stats as ss
from stepwise_stats.search.loop import search
from stepwise_stats.search.weighing import legal_moves
from tests.support import simulated

FORMULA = "event ~ a + b + c + d + g + h + p + w"


@pytest.mark.parametrize("seed", range(12))
def test_the_fitted_deviance_lies_within_its_bounds(seed):
    rng = np.random.default_rng(seed)
    data = simulated(seed, rows=int(rng.choice([400, 3000, 20_000])))
    if seed % 3 == 0:  # Rare events and a long tail, where the quadratic approximation is at its worst.
        data["event"] = 1 * (0.3 * data.p + data.d + rng.logistic(size=len(data)) > 4)
    problem = ss.stepwise(FORMULA, data, max_steps=0)._selection.problem
    inside, both = rng.random((1, 8)) < 0.5, np.ones(1, bool)
    scorer, moves = problem.scorer(problem.data, inside), legal_moves(problem, inside, both, both)
    lowest, highest = scorer.bound(moves)
    fitted = scorer.weigh(moves, coefficients=True).deviance
    assert (lowest.deviance <= fitted).all() and (fitted <= highest.deviance + 1e-8).all()


@pytest.mark.parametrize("options", [{}, {"direction": "backward"}, {"criterion": "pvalue"}, {"signs": {"b": "-"}}])
def test_a_rerun_fits_fewer_moves_and_takes_the_same_path(options):
    problem = ss.stepwise(FORMULA, simulated(3, rows=20_000), **options)._selection.problem
    whole, screened = (list(search(problem, whole_log)) for whole_log in (True, False))
    assert [r.position.inside.tolist() for r in screened] == [r.position.inside.tolist() for r in whole]
    assert sum(len(r.moves.lanes) for r in screened) < 0.7 * sum(len(r.moves.lanes) for r in whole)
