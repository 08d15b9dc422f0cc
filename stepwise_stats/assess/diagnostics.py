"""Residual checks of the final model."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.samples import Scored
from stepwise_stats.features.repeats import evenly_spaced
from stepwise_stats.model.selection import Selection

MOST_ROWS_TESTED = 100_000


class Diagnostics:
    """Checks of the final model on the fitted rows.

    Attributes
    ----------
    residuals : DataFrame
        For each row: `fitted`, `residual`, `standardized` (Pearson, over the root of one minus the leverage),
        `leverage` and `cooks_distance`.
    tests : DataFrame
        `statistic`, `df`, `pvalue` and `nobs` of Breusch-Pagan and Jarque-Bera for OLS, which see at most
        100,000 evenly spaced rows, or of Hosmer-Lemeshow for Logit.
    """

    def __init__(self, selection: Selection) -> None:
        self.selection = selection

    @cached_property
    def residuals(self) -> pd.DataFrame:
        final, design = self.selection.final, self.selection.design
        variance = final.problem.family.variance(final.linear_predictor)
        leverage = np.minimum(final.curvature.leverage()[0] * final.problem.family.weight(final.linear_predictor), 1)
        residual = design.y - final.fitted
        precision = 1.0 if design.rows.precision is None else design.rows.precision
        with np.errstate(all="ignore"):
            room = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
            standardized = residual * np.sqrt(precision / (variance * final.curvature.dispersion[0] * room))
            cooks = standardized**2 * leverage / room / len(final.columns)
        columns = {"fitted": final.fitted, "residual": residual, "standardized": standardized}
        columns |= {"leverage": leverage, "cooks_distance": cooks}
        return pd.DataFrame(columns, index=design.frame([]).index, copy=False)

    @cached_property
    def tests(self) -> pd.DataFrame:
        rows = self._of_probabilities() if self.selection.problem.family.outcome.has_events else self._of_errors()
        return pd.DataFrame.from_dict(rows, orient="index", columns=["statistic", "df", "pvalue", "nobs"])

    @property
    def _counts(self) -> np.ndarray:
        rows = self.selection.design.rows
        return np.ones(rows.count) if rows.counts is None else rows.counts

    def _of_errors(self) -> dict[str, tuple[float, ...]]:
        from statsmodels.stats.diagnostic import het_breuschpagan
        from statsmodels.stats.stattools import jarque_bera

        final, design = self.selection.final, self.selection.design
        if final.problem.is_perfect(final.fit)[0]:
            return {}
        rows = evenly_spaced(self._counts, MOST_ROWS_TESTED)
        errors = (design.y - final.fitted)[rows]
        if design.rows.precision is not None:
            errors *= np.sqrt(design.rows.precision[rows])
        tests = {}
        slopes = final.problem.data.take(rows).columns(final.columns[final.columns > 0]).T
        if slopes.shape[1]:
            # Orthonormal columns keep statsmodels' rank right whatever the units.
            basis, factor = np.linalg.qr(slopes - slopes.mean(axis=0))
            basis = basis[:, np.abs(factor.diagonal()) > 1e-10 * np.linalg.norm(slopes, axis=0)]
            statistic, pvalue, *_ = het_breuschpagan(
                errors, np.column_stack([np.ones(len(rows)), basis * len(rows) ** 0.5])
            )
            tests["Breusch-Pagan"] = (statistic, basis.shape[1], pvalue, len(rows))
        statistic, pvalue, *_ = jarque_bera(errors)
        return tests | {"Jarque-Bera": (statistic, 2, pvalue, len(rows))}

    def _of_probabilities(self) -> dict[str, tuple[float, ...]]:
        groups = Scored.of_training(self.selection).deciles(self._counts)
        if len(groups) < 3:
            return {}
        variance = np.maximum(groups["predicted"] * (1 - groups["predicted"]), 1e-12)
        statistic = float((groups["nobs"] * (groups["observed"] - groups["predicted"]) ** 2 / variance).sum())
        df = len(groups) - 2
        return {"Hosmer-Lemeshow": (statistic, df, special.chdtrc(df, statistic), self.selection.nobs)}
