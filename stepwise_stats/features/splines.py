"""patsy's B-splines, able to score values outside the range that they were fitted on."""

import warnings
from typing import Any

import numpy as np
import patsy
from patsy.splines import BS

from stepwise_stats.errors import StepwiseWarning, counted


class _Extrapolating(BS):
    """Past the boundary knots the end pieces carry on, as in R. patsy raises there."""

    def transform(
        self,
        x: Any,
        df: Any = None,
        knots: Any = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: Any = None,
        upper_bound: Any = None,
    ) -> np.ndarray:
        from scipy.interpolate import BSpline

        count = len(self._all_knots) - self._degree - 1
        values = np.asarray(x, dtype=float).ravel()
        inside = np.clip(values, self._all_knots[0], self._all_knots[-1])
        basis = np.array(super().transform(inside, include_intercept=include_intercept))
        outside = values != inside
        if outside.any():
            low, high = self._all_knots[[0, -1]]
            message = f"A spline fitted from {low:g} to {high:g} was extrapolated for {counted(outside.sum(), 'row')}."
            warnings.warn(f"{message} Such predictions can be far off.", StepwiseWarning, stacklevel=2)
        pieces = BSpline(self._all_knots, np.eye(count)[:, int(not include_intercept) :], self._degree)
        basis[outside] = pieces(values[outside])
        return basis


bs = patsy.stateful_transform(_Extrapolating)
