"""Residual checks of the final model."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.family_findings import Dispersion
from stepwise_stats.assess.hazards import OVERALL, HazardChecks
from stepwise_stats.assess.samples import TRAINING, Samples
from stepwise_stats.assess.serial import timeline_of
from stepwise_stats.assess.series import over_time, stationarity, tests_in_time
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.repeats import evenly_spaced
from stepwise_stats.features.timing import Timeline

MOST_ROWS_TESTED = 100_000
# With fewer, the tests reject far less often than their level says.
_FEWEST_ROWS_TESTED, _FEWEST_FOR_JARQUE_BERA = 30, 50


class Diagnostics:
    """Checks of the final model on the fitted rows.

    Attributes
    ----------
    residuals : DataFrame
        For each row: `fitted`, `residual`, `standardized` (Pearson, over the root of one minus the leverage),
        `leverage` and `cooks_distance`.
    tests : DataFrame
        `statistic`, `df`, `pvalue` and `nobs` of Breusch-Pagan and Jarque-Bera for OLS, which see at most
        100,000 evenly spaced rows, or of Hosmer-Lemeshow for Logit. They assume independent rows, so the table is
        empty if rows are clustered, copied or sampled with weights, or number under 30. Jarque-Bera needs 50.
        A time series has Durbin-Watson and Breusch-Godfrey too.
        Poisson has Dean and Lawless's test of overdispersion, and Cox that of proportional hazards.
    proportional_hazards : DataFrame
        For Cox, the test that each term's effect changes with time, as R's `cox.zph` gives it.
    schoenfeld : DataFrame
        For Cox, the scaled Schoenfeld residuals by the time of each event. Its `residuals` are the martingale
        ones, and `standardized` the deviance residuals.
    stationarity : DataFrame
        For a time series, the ADF and KPSS tests of the response, each numeric final term and the residuals.
    over_time : DataFrame
        For a time series, each `sample` and `time` with its `nobs` and its mean `observed` and `fitted` value.
    """

    def __init__(self, samples: Samples) -> None:
        self._samples, self.selection = samples, samples.selection

    @cached_property
    def residuals(self) -> pd.DataFrame:
        final, design = self.selection.final, self.selection.design
        if design.family.outcome.is_timed:
            return pd.DataFrame({"fitted": final.fitted, **self._hazards.residuals}, design.frame([]).index)
        variance = final.family.variance(final.linear_predictor)
        leverage = np.minimum(final.curvature.leverage()[0] * final.family.weight(final.linear_predictor), 1)
        residual = design.y - final.fitted
        precision = 1.0 if design.rows.precision is None or design.rows.is_sample else design.rows.precision
        with np.errstate(all="ignore"):
            room = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
            standardized = residual * np.sqrt(precision / (variance * final.curvature.dispersion[0] * room))
            cooks = standardized**2 * leverage / room / len(final.columns)
        columns = {"fitted": final.fitted, "residual": residual, "standardized": standardized}
        columns |= {"leverage": leverage, "cooks_distance": cooks}
        return pd.DataFrame(columns, index=design.frame([]).index, copy=False)

    @cached_property
    def tests(self) -> pd.DataFrame:
        by_outcome = {
            "continuous": self._of_errors,
            "binary": self._of_probabilities,
            "count": self._of_counts,
            "survival": self._of_hazards,
        }
        tests = by_outcome.get(self.selection.problem.family.outcome.name, dict)
        applies = self.rows_are_independent and not self.selection.design.rows.is_sample
        rows = tests() if applies and self.selection.nobs >= _FEWEST_ROWS_TESTED else {}
        rows |= tests_in_time(self.selection, self.timeline) if self.timeline else {}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["statistic", "df", "pvalue", "nobs"])

    @cached_property
    def timeline(self) -> Timeline | None:
        return timeline_of(self.selection)

    @cached_property
    def stationarity(self) -> pd.DataFrame:
        return stationarity(self.selection, self.timeline)

    @cached_property
    def over_time(self) -> pd.DataFrame:
        return over_time(self._samples, self.timeline)

    @property
    def rows_are_independent(self) -> bool:
        return self._samples.at_hand[TRAINING].groups is None

    @cached_property
    def _hazards(self) -> HazardChecks:
        if not self.selection.design.family.outcome.is_timed:
            raise StepwiseError("Checks of hazards need a Cox model, as in Surv(time, status) ~ x.")
        return HazardChecks(self.selection.final)

    @cached_property
    def proportional_hazards(self) -> pd.DataFrame:
        return self._hazards.tests

    @cached_property
    def schoenfeld(self) -> pd.DataFrame:
        return self._hazards.over_time

    def _of_hazards(self) -> dict[str, tuple[float, ...]]:
        tests = self.proportional_hazards
        return {"Proportional hazards": (*tests.loc[OVERALL], self.selection.nobs)} if len(tests) else {}

    def _of_counts(self) -> dict[str, tuple[float, ...]]:
        if not self.selection.final.family.assumes_dispersion:
            return {}
        found = Dispersion.of(self.selection.final)
        return {"Overdispersion": (found.statistic, np.nan, found.pvalue, self.selection.nobs)}

    def _of_errors(self) -> dict[str, tuple[float, ...]]:
        from statsmodels.stats.diagnostic import het_breuschpagan
        from statsmodels.stats.stattools import jarque_bera

        final, design = self.selection.final, self.selection.design
        if final.problem.is_perfect(final.fit)[0]:
            return {}
        rows = evenly_spaced(self._samples.at_hand[TRAINING].counts, MOST_ROWS_TESTED)
        errors = (design.y - final.fitted)[rows]
        if design.rows.precision is not None:
            errors *= np.sqrt(design.rows.precision[rows])
        tests: dict[str, tuple[float, ...]] = {}
        slopes = final.problem.data.at_hand.take(rows).columns(final.columns[final.columns > 0]).T
        if slopes.shape[1]:
            # Orthonormal columns keep statsmodels' rank right whatever the units.
            basis, factor = np.linalg.qr(slopes - slopes.mean(axis=0))
            basis = basis[:, np.abs(factor.diagonal()) > 1e-10 * np.linalg.norm(slopes, axis=0)]
            statistic, pvalue, *_ = het_breuschpagan(
                errors, np.column_stack([np.ones(len(rows)), basis * len(rows) ** 0.5])
            )
            tests["Breusch-Pagan"] = (statistic, basis.shape[1], pvalue, len(rows))
        if len(rows) >= _FEWEST_FOR_JARQUE_BERA:
            statistic, pvalue, *_ = jarque_bera(errors)
            tests["Jarque-Bera"] = (statistic, 2, pvalue, len(rows))
        return tests

    def _of_probabilities(self) -> dict[str, tuple[float, ...]]:
        scored, rank = self._samples.scored[TRAINING], len(self.selection.final.columns)
        patterns = len(scored.by_score[0])
        # A few distinct predictions are the groups themselves, and then each coefficient costs a degree of freedom.
        few = patterns <= 3 * rank
        groups = scored.ranks if few else scored.tenths
        rows, expected, seen = (np.bincount(groups, scored.counts * v) for v in (1, scored.prediction, scored.y))
        # One event where next to none is expected would decide the test, so such groups at either end are pooled.
        first = np.searchsorted(np.cumsum(expected), 1)
        last = len(rows) - 1 - np.searchsorted(np.cumsum((rows - expected)[::-1]), 1)
        pooled = np.arange(len(rows)).clip(first, max(first, last))
        rows, expected, seen = (np.bincount(pooled, v)[np.bincount(pooled, rows) > 0] for v in (rows, expected, seen))
        df = len(rows) - (rank if few else 2)
        if df < 1:
            return {}
        statistic = float(((seen - expected) ** 2 / (expected * (1 - expected / rows))).sum())
        return {"Hosmer-Lemeshow": (statistic, df, special.chdtrc(df, statistic), self.selection.nobs)}
