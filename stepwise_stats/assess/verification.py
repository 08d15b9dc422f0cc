"""The log beside statsmodels' own fit of each step."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from stepwise_stats.fitting.likelihood import log_likelihood
from stepwise_stats.fitting.reference import refit
from stepwise_stats.model.selection import Selection

TOLERANCE = 1e-6


def verify(selection: Selection, steps: Iterable[int] | None = None) -> pd.DataFrame:
    """`coefficient_gap` is the largest difference in a coefficient, in standard errors."""
    problem, rows = selection.problem, []
    for step in range(len(selection.rounds)) if steps is None else steps:
        model, logged = selection.model(step), selection.steps.iloc[step]
        fit, results = refit(problem.family, problem.data, 0, np.flatnonzero(model.fit.kept[0]))
        with np.errstate(all="ignore"):
            # Left to itself, a GLM that was told its scale would use it in the likelihood.
            llf = (
                log_likelihood(problem.family, problem.data, fit.lanes, fit.deviance)[0]
                if hasattr(results, "deviance")
                else results.llf
            )
            curvature = model.search_curvature
            errors = np.sqrt(curvature.variances[0] * curvature.dispersion[0])
            gaps = np.abs(fit.coef - model.fit.coef)[0, curvature.columns[0]] / errors
        perfect = bool(problem.is_perfect(fit)[0] and problem.is_perfect(model.fit)[0])
        gap = np.nan if perfect else gaps[curvature.active[0] & ~curvature.diverging[0]].max(initial=0)
        same_llf = abs(llf - logged["llf"]) <= TOLERANCE * max(1, abs(llf) / 1000)
        rows.append(
            {
                "step": step,
                "formula": model.formula,
                "llf": logged["llf"],
                "statsmodels_llf": llf,
                "aic": logged["aic"],
                "statsmodels_aic": -2 * llf + 2 * fit.rank[0],
                "coefficient_gap": gap,
                "agrees": bool(perfect or (same_llf and gap < 100 * TOLERANCE)),
            }
        )
    return pd.DataFrame(rows)
