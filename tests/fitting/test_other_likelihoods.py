"""The scorer knows no family: a likelihood that the package does not have is fitted as statsmodels fits it."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from stepwise_stats.families import Family
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.glm import make_scorer
from stepwise_stats.fitting.protocol import Layout, Moves


class Probit(Family):
    name = "own"
    mean, link, statsmodels = staticmethod(stats.norm.cdf), staticmethod(stats.norm.ppf), None

    def loss(self, y, predictor):
        return -2 * stats.norm.logcdf((2 * y - 1) * predictor)

    def score(self, y, predictor):
        sign = 2 * y - 1
        return sign * np.exp(stats.norm.logpdf(predictor) - stats.norm.logcdf(sign * predictor))

    def weight(self, predictor):
        return self.score(1, predictor) * -self.score(0, predictor)


@pytest.mark.parametrize("own_responses", [False, True])
def test_each_move_of_each_lane_equals_its_own_fit(own_responses):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(300), rng.normal(size=(300, 4))])
    ys = (x @ [0.3, 1, -0.5, 0, 0.2] + rng.normal(size=(2, 300)) > 0).astype(float)
    ys, counts = ys if own_responses else ys[[0, 0]], rng.integers(0, 3, (2, 300)).astype(float)
    matrix = np.asfortranarray(np.column_stack([x, ys[0]]))
    data = ModelData(matrix, np.zeros(6), counts, responses=ys if own_responses else None)
    scorer = make_scorer(Probit(), data, Layout(np.array([-1, 0, 1, 2, 2]), True), np.array([[True, True, False]] * 2))
    moves = Moves(np.array([0, 0, 1, 1]), np.array([0, 2, 1, 2]), np.array([False, True, False, True]))
    fits = scorer.weigh(moves, coefficients=True)
    family = sm.families.Binomial(sm.families.links.Probit())
    for move, columns in enumerate([[0, 2], [0, 1, 2, 3, 4], [0, 1], [0, 1, 2, 3, 4]]):
        lane = moves.lanes[move]
        expected = sm.GLM(ys[lane], x[:, columns], family, freq_weights=counts[lane]).fit(tol=1e-13)
        assert fits.deviance[move] == pytest.approx(expected.deviance, abs=1e-7)
        assert fits.coef[move, columns] == pytest.approx(expected.params, abs=1e-6)
