"""New rows against the training rows, period by period."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.departures import LARGE_PSI, dependent_rows, is_shifted, measured, pairing
from stepwise_stats.assess.grading import back_test, by_group
from stepwise_stats.assess.periods import Periods
from stepwise_stats.assess.samples import row_counts
from stepwise_stats.assess.scored import Scored
from stepwise_stats.assess.yardstick import Yardstick
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Table
from stepwise_stats.features.evaluation import Rows, Snag
from stepwise_stats.features.rows import read_weights
from stepwise_stats.features.tree import Opaque
from stepwise_stats.model.frozen import FrozenModel, Snags
from stepwise_stats.options import Options
from stepwise_stats.outcomes.exposure import Exposure


@dataclass(frozen=True)
class Outcomes:
    """Some rows that have both a score and an outcome."""

    scored: Scored
    figures: dict[str, float]
    grades: pd.DataFrame
    """`nobs`, `predicted` and `observed`, indexed by position among the user's grades or the training scores' bins."""


class Comparison:
    """Every figure of a monitoring. It is worked out at once, so later edits to the data change nothing."""

    def __init__(self, model: FrozenModel, yardstick: Yardstick, frame: pd.DataFrame, by: Any, every: Any) -> None:
        if not len(frame):
            raise StepwiseError("The data has no rows, so there is nothing to monitor.")
        table, read = Table(frame), model.prepared(frame)
        rows = Rows.of_frame(read)
        self.model, self.yardstick, self.columns = model, yardstick, table.names
        self.periods = Periods.of(table, by, every)
        self.roles = {role: name for role, name in yardstick.roles.items() if name in table.names}
        options = Options.of({role: name for role, name in self.roles.items() if role != "cluster"})
        self._counts, self._weights = row_counts(frame, options), read_weights(table, options)
        self._clusters = table[self.roles["cluster"]].array if "cluster" in self.roles else None
        self._shares = row_counts(frame, options, representative=True)
        if (self._shares * (later := ~model.history(read))).any():
            self._shares *= later
        self._read = [
            table[name].array for name in (*model.response.columns, *model.given_columns) if name in table.names
        ]
        self._predictor = model.linear_predictor(rows)
        self.weightless = int((self._counts == 0).sum())
        if self.weightless == len(frame):
            raise StepwiseError(f"Every row has a weight of zero, or none, in {options.weight_column!r}.")
        self.nobs, self.unscored = self._totals(True), self._totals(np.isnan(self._predictor))
        self.snags, self.unseen = self._by_cause(rows), rows.unseen

        baselines = yardstick.baselines
        self._bins = baselines[0].positions(pd.Series(self._predictor))
        self.sizes = [self._sizes(self._bins, len(baselines[0].labels))]
        """For each baseline, (periods, bins)."""
        self.sizes += [
            self._sizes(own.positions(model.driver(read, rows, own.name)), len(own.labels)) for own in baselines[1:]
        ]
        self.psi = np.array([[*map(own.psi_of_sizes, sizes)] for own, sizes in zip(baselines, self.sizes, strict=True)])
        self.shifted = self._beyond_chance()
        """(baselines, periods), as `psi` is."""

        response = model.response
        # A record holds no more of the user's own code than the columns that it read.
        self.lacks_code = any(
            isinstance(node, Opaque) and not node.code for own in response.transforms for node in own.tree.walk()
        )
        is_there = {*response.columns} <= {*table.names} and not self.lacks_code
        self._y = response.of(Rows.of_frame(frame)) if is_there else np.full(len(frame), np.nan)
        self._exposure = model.exposing.of(Rows.of_frame(frame), response) if is_there else Exposure()
        known = ~np.isnan(self._y + self._predictor) & (self._counts > 0)
        members = (own[known[own]] for own in self.periods.members)
        self.outcomes = {period: self._outcomes(own) for period, own in enumerate(members) if len(own)}
        self.pooled = next(iter(self.outcomes.values()), None)
        if len(self.outcomes) > 1:
            self.pooled = self._outcomes(np.flatnonzero(known))

    def _totals(self, where: Any) -> np.ndarray:
        return np.bincount(self.periods.codes, self._counts * where).astype(int)

    def _sizes(self, positions: np.ndarray, bins: int) -> np.ndarray:
        cells = self.periods.codes * bins + positions
        return np.bincount(cells, self._shares, len(self.periods.values) * bins).reshape(-1, bins)

    def _by_cause(self, rows: Rows) -> dict[Snag, np.ndarray]:
        """Each period's rows. One that cannot be scored counts under its first snag."""
        found, lost = {}, np.zeros(rows.count, bool)
        for snag in Snags.of(rows).rows:
            found[snag] = self._totals(rows.snags[snag] & ~lost)
            lost |= rows.snags[snag] & (snag.cause != "extrapolated")
        return {snag: totals for snag, totals in found.items() if totals.any()}

    def _groups(self, rows: np.ndarray) -> np.ndarray | None:
        clusters = None if self._clusters is None else self._clusters[rows]
        return dependent_rows((pd.Series(column[rows]) for column in self._read), clusters, self._counts[rows])

    def _beyond_chance(self) -> np.ndarray:
        shifted, yardstick = np.zeros(self.psi.shape, bool), self.yardstick
        for period in np.flatnonzero((self.psi > LARGE_PSI).any(axis=0)):
            rows = self.periods.members[period]
            paired = pairing(self._counts[rows], self._groups(rows))
            shifted[:, period] = [
                is_shifted(baseline, dependence, sizes[period], paired, shifted.size)
                for baseline, dependence, sizes in zip(
                    yardstick.baselines, yardstick.dependence, self.sizes, strict=True
                )
            ]
        return shifted

    def _outcomes(self, rows: np.ndarray) -> Outcomes:
        family, predictor, y = self.model.family, self._predictor[rows], self._y[rows]
        weights = None if self._weights is None else self._weights[rows]
        scored = Scored.of(
            family, y, self._exposure.take(rows), predictor, weights, self._counts[rows], self._groups(rows)
        )
        figures = measured(family, scored)
        figures = {"nobs": figures["nobs"], "predicted": scored.mean(scored.prediction)} | figures
        if family.outcome.has_events and np.ptp(y) == 0:
            figures |= {"calibration_intercept": np.nan, "calibration_slope": np.nan}
        if self.model.rating.grades:
            return Outcomes(scored, figures, back_test(scored, self.model.grade_positions(predictor)))
        return Outcomes(scored, figures, by_group(scored, self._bins[rows]))

    @property
    def grade_labels(self) -> Sequence[str]:
        return list(self.model.rating.grades or self.yardstick.baselines[0].labels)
