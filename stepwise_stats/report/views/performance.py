"""How well the model does: on its own rows, and on each holdout."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.accuracy import RATIO, observed_to_predicted
from stepwise_stats.assess.drift import quantile_edges
from stepwise_stats.assess.rates import observed_level
from stepwise_stats.assess.samples import TRAINING, Samples
from stepwise_stats.assess.serial import timeline_of
from stepwise_stats.outcomes.measures import on_grid
from stepwise_stats.report import numbers
from stepwise_stats.report.views import times
from stepwise_stats.report.views.names import Names
from stepwise_stats.statistics import MEASURE_LABELS

_IN_RESPONSE_UNITS = ("rmse", "mae")


def show_measure(value: float, name: str) -> str:
    return numbers.rounded([value], 4)[0] if name in _IN_RESPONSE_UNITS or abs(value) >= 10 else numbers.fixed(value, 3)


def sample_label(name: str) -> str:
    return {TRAINING: "Training", "holdout": "Holdout"}.get(name, name)


class Performance:
    """On the fitted rows and the holdouts."""

    def __init__(self, samples: Samples, names: Names) -> None:
        selection = samples.selection
        self.samples, self._selection, self._names = samples, selection, names
        self.measure = selection.problem.family.outcome.measures[0]
        self.label, self.chance = MEASURE_LABELS[self.measure], selection.problem.family.outcome.chance
        self.summary = {name: MEASURE_LABELS[name] for name in selection.design.family.outcome.summary}

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """One for each sample, the fitted rows first."""
        table = self.samples.performance
        return [row | self._described(name) for name, row in table.to_dict("index").items()]

    def _described(self, name: str) -> dict[str, Any]:
        scored, design = self.samples.scored[name], self._selection.design
        means = [scored.mean(values) if len(values) else np.nan for values in (scored.y, scored.prediction)]
        weights, (offset, time, *_), has_rates = scored.row_weights, scored.exposure, design.family.outcome.has_rates
        weights = weights * (design.rows.weight_unit if name == TRAINING else 1)
        return {
            "label": sample_label(name),
            "rows": int(scored.distinct.sum()),
            "weight": float(weights.sum()),
            "events": int(scored.distinct @ (scored.response != 0)),
            "weighted_events": float(weights @ scored.response),
            "follow_up": np.nan if time is None else float(weights @ time),
            "exposure": float(weights @ np.exp(offset)) if has_rates and offset is not None else np.nan,
            "predicted": means[1],
            RATIO: float(observed_to_predicted(design.response, *means)),
            "dates": self._dates(name),
        }

    @property
    def is_weighted(self) -> bool:
        return any(row["weight"] != row["rows"] for row in self.rows)

    @cached_property
    def _times(self) -> tuple[str, pd.Series] | None:
        """The column that orders the fitted rows; or else the one column of dates that the run read."""
        if timeline := timeline_of(self._selection):
            return timeline.name, timeline.times
        design = self._selection.design
        dated = [name for name, column in design.source.items() if pd.api.types.is_datetime64_any_dtype(column.dtype)]
        return (dated[0], design.column(dated[0])) if len(dated) == 1 else None

    @property
    def date_column(self) -> str | None:
        return self._times[0] if self._times else None

    def _dates(self, name: str) -> str:
        """The first and the last of a sample."""
        if self._times is None:
            return ""
        column, fitted = self._times
        dates = fitted if name == TRAINING else self.samples.holdouts[name].frame.get(column)
        if dates is None or (fitted.dtype.kind == "M") != (dates.dtype.kind == "M"):
            return ""
        return times.span(dates, times.period_of(fitted))

    @property
    def training(self) -> dict[str, Any]:
        return self.rows[0]

    @property
    def holdouts(self) -> list[dict[str, Any]]:
        return self.rows[1:]

    @property
    def measures(self) -> dict[str, str]:
        return {name: MEASURE_LABELS[name] for name in self.training if name in MEASURE_LABELS}

    @property
    def deciles(self) -> list[tuple[str, list[dict[str, Any]]]]:
        groups = self.samples.deciles.groupby("sample", sort=False)
        return [(sample_label(name), table.to_dict("records")) for name, table in groups]

    @property
    def top_and_bottom(self) -> tuple[str, list[float]] | None:
        """The first holdout or else the fitted rows, with the outcome in its highest and its lowest tenth. Rates are
        ranked without their exposure. None unless there are ten tenths of some size, and both are known."""
        name, outcome = [*list(self.samples.scored)[1:], TRAINING][0], self._selection.design.family.outcome
        scored = self.samples.scored[name]
        if not len(scored.y):
            return None
        ranked = on_grid(scored.predictor - (scored.exposure.offset_in() if outcome.has_rates else 0))
        tenths = np.unique(quantile_edges(ranked, scored.sizes).searchsorted(ranked), return_inverse=True)[1]
        if tenths.max() < 9 or scored.counts[tenths == 0].sum() < 20:
            return None
        ends = [
            observed_level(outcome, scored.response[rows], scored.exposure.take(rows), scored.row_weights[rows])
            for rows in (tenths == 9, tenths == 0)
        ]
        return (sample_label(name), ends) if np.isfinite(ends).all() else None

    @property
    def psi(self) -> list[tuple[str, list[float]]]:
        """The score's, then each column's, in each holdout."""
        table = self.samples.psi
        labels = ["Model score", *map(self._names.column, table.index[1:])]
        return list(zip(labels, table.to_numpy().tolist(), strict=True))

    @cached_property
    def refits(self) -> list[tuple[str, list[dict[str, Any]]]]:
        """For each holdout that can be fitted, its coefficients beside the model's."""
        final, refits = self._selection.final, []
        original = dict(zip(final.names, np.where(final.diverging, np.nan, final.estimates), strict=True))
        for sample, table in self.samples.refit.groupby("sample", sort=False):
            table = table.assign(
                label=table.index.map(self._names.coefficient),
                original=table.index.map(original).astype(float),
                estimate=table["estimate"].where(table["std_error"].notna()),
            )
            table = table.assign(flipped=table["original"] * table["estimate"] < 0)
            refits.append((sample_label(sample), table.to_dict("records")))
        return refits
