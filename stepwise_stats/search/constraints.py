"""Which coefficients of a model break `signs`, `max_vif` or `one_of`."""

from dataclasses import dataclass

import numpy as np

from stepwise_stats.fitting.covariance import Curvature
from stepwise_stats.search.problem import Problem


@dataclass(frozen=True)
class Offences:
    """For a stack of models, as (models, width)."""

    wrong_sign: np.ndarray
    inflation: np.ndarray
    """The variance inflation where it is over the cap; 0 elsewhere."""
    crowded: np.ndarray
    """The columns of terms that are in together, though only one of them may be."""

    @property
    def any(self) -> np.ndarray:
        return self.wrong_sign | (self.inflation > 0) | self.crowded


def is_constrained(problem: Problem) -> bool:
    return problem.options.max_vif is not None or bool(problem.alternatives) or bool(problem.signs.any())


def offences(problem: Problem, curvature: Curvature, may_inflate: np.ndarray | None = None) -> Offences:
    """`may_inflate` marks the models whose VIFs are not known to be under the cap."""
    fits, cap = curvature.fits, problem.options.max_vif
    inflation = np.zeros(fits.coef.shape)
    models = np.arange(len(inflation)) if may_inflate is None else np.flatnonzero(may_inflate)
    if cap is not None and len(models):
        if len(models) < len(inflation):
            curvature = Curvature.of(curvature.family, curvature.data, fits.pick(models))
        found = curvature.inflation(problem.term_of) * curvature.active
        over, place = np.nonzero(found > cap * (1 + 1e-10))
        inflation[models[over], curvature.columns[over, place]] = found[over, place]
    return Offences(fits.coef * problem.signs < 0, inflation, crowded(problem, fits.kept))


def crowded(problem: Problem, kept: np.ndarray) -> np.ndarray:
    found = np.zeros(kept.shape, bool)
    for columns in problem.alternatives:
        found |= ((kept @ columns.T).sum(axis=1) > 1)[:, None] & columns.any(axis=0) & kept
    return found


def forced_columns(problem: Problem) -> np.ndarray:
    return problem.layout.columns_inside(problem.forced[None])[0]
