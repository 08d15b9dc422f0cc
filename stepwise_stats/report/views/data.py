"""The rows and columns that a run used, in summary. No row of the data is ever shown."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.data_findings import outcome_among_lost
from stepwise_stats.assess.rates import observed_level
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.model.selection import Selection
from stepwise_stats.report import numbers
from stepwise_stats.report.views.bins import figure
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.variable import Variable, percentiles, standard_deviation


class Data:
    def __init__(self, selection: Selection, names: Names) -> None:
        design, rows = selection.design, selection.design.rows
        self._selection, self._names = selection, names
        self.given, self.used, self.distinct = rows.census.total, rows.census.nobs, rows.census.count
        self.lost, self.weightless = rows.census.lost, rows.weightless
        self.is_partitioned, self.at_hand = bool(design.partitions), rows.whole and rows.count
        """Whether some rows were read in partitions; and if the fitted ones were, how many are in their sample."""
        self.lost_to = [(names.column(name), count) for name, count in rows.missing.items()]
        split = isinstance(selection.options.holdout, float | np.floating)
        self.held_out = design.size_of("holdout") if split else 0
        self._outcome = outcome = design.family.outcome
        data, self.plain_mean = selection.problem.data, selection.mean
        shifted, square, exposure = data.moments[:, 0] / data.gram[0, 0, 0]
        self.mean = (
            observed_level(outcome, design.y, design.exposure, rows.weights) if outcome.is_timed else selection.mean
        )
        """For times to an event, the Kaplan-Meier risk by the horizon."""
        self.has_rates = outcome.has_rates and design.exposure.offset is not None
        level = self.mean / (exposure if self.has_rates else 1)
        self.per = 10 ** max(2, math.ceil(-math.log10(level))) if self.has_rates and 0 < level < 0.5 else 1
        """The units of exposure that a rate is given for."""
        self.level = level * self.per
        self.events = round(data.events[0])
        self.is_sample = rows.is_sample
        self.lost_to_lags = bool(rows.missing) and rows.missing.keys() <= names.lagged.keys()
        """Whether rows were lost only for want of earlier ones."""
        self.sd = math.sqrt(max(square - shifted**2, 0) / (1 - 1 / max(self.used, 2)))
        self.unit = names.unit(design.response.label)
        self.change_unit = numbers.of_change(self.unit)
        logarithm = design.response.logarithm if design.family.least_squares else None
        # The column whose natural logarithm is modelled, since a reader thinks in that column's units.
        self.logged = logarithm.column if logarithm and logarithm[1:] == (0, 1, 1) else ""
        self.subject = names.column(self.logged) if self.logged else names.outcome
        """What effects and plain averages are of."""
        self.subject_unit = names.unit(self.logged) if self.logged else self.unit
        self.has_events, self.is_timed, self.in_percent = outcome.has_events, outcome.is_timed, outcome.in_percent
        self.counts_events = self.has_events or self.is_timed
        self.limiting = outcome.limiting(self.events, self.used)
        """How many cases bound what a model can learn, and what they are."""
        self.candidates = names.terms(candidate.label for candidate in design.candidates)
        extra = selection.problem.data.extra_df
        self.parameters = len(design.names) - 1 + (0 if extra is None else int(extra[0].sum()))
        """A binned term counts as one fewer than it has bins."""

    def natural(self, means: Any) -> np.ndarray:
        """Averages of the response on the reader's scale: those of a logarithm become geometric means."""
        return np.exp(means) if self.logged else np.asarray(means, float)

    def levels(self, means: Any, unit: bool = True) -> list[str]:
        """Averages of the response that are read together."""
        if self.in_percent:
            return numbers.percents(means)
        return [numbers.with_unit(text, self.subject_unit * unit) for text in numbers.apart(self.natural(means))]

    def level_among(self, members: np.ndarray) -> float:
        """The mean, rate or risk of some of the fitted rows."""
        design = self._selection.design
        weights = None if design.rows.weights is None else design.rows.weights[members]
        return self.per * observed_level(self._outcome, design.y[members], design.exposure.take(members), weights)

    @property
    def median_time(self) -> float:
        design = self._selection.design
        counts = np.ones(design.rows.count) if design.rows.counts is None else design.rows.counts
        return float(percentiles(np.asarray(design.exposure.time), counts, (50,))[0])

    @cached_property
    def beside(self) -> dict[str, Variable]:
        """The columns of the offsets and the strata."""
        inputs = (node for transform in self._selection.design.exposing.transforms for node in transform.inputs)
        return {n.ref.column: Variable(n.ref.column, self._names, n.ref, n.kind, None) for n in inputs}

    def spreads(self, coefficients: Iterable[str]) -> np.ndarray:
        """The standard deviation of the column of each."""
        design, data = self._selection.design, self._selection.problem.data.at_hand
        columns = (data.columns(np.array([design.names.index(name)]))[0] for name in coefficients)
        return np.array([standard_deviation(values, design.rows.counts) for values in columns])

    def column(self, name: str) -> pd.Series:
        return self._selection.design.column(name)

    @property
    def strata(self) -> np.ndarray | None:
        return self._selection.design.exposure.strata

    @cached_property
    def mean_among_lost(self) -> float:
        return outcome_among_lost(self._selection)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """Every column that a candidate reads. One that is read in two ways counts as labels."""
        encoder, found = self._selection.design.encoder, {}
        for ref, kind in encoder.kinds.items():
            if ref.column not in found or kind == "label":
                found[ref.column] = Variable(ref.column, self._names, ref, kind, encoder.fills.get(ref))
        return found

    @cached_property
    def drivers(self) -> list[Variable]:
        """The columns that the final model reads, where each lag or change counts as one."""
        return [self.by_name[name] for name in self._names.drivers.of(*self._selection.final.terms)]

    @cached_property
    def by_name(self) -> dict[str, Variable]:
        """The `variables`, and each lag or change."""
        columns = (own.column for own in self._names.drivers.lagged.values())
        return self.variables | {
            c.ref.column: Variable(c.ref.column, self._names, c.ref, c.kind, None) for c in columns
        }

    @property
    def drivers_first(self) -> list[Variable]:
        return list(
            dict.fromkeys(
                [*map(self.variables.__getitem__, self._selection.final.data_columns), *self.variables.values()]
            )
        )

    @property
    def filled(self) -> list[Variable]:
        return [variable for variable in self.variables.values() if variable.fill and variable.fill.rows]

    @property
    def gaps_in_bins(self) -> list[tuple[str, int]]:
        """Each binned column whose gaps have a bin, with how many training rows that holds."""
        trees = (transform.tree for transform in self._selection.design.encoder.transforms.values())
        binned = (tree for tree in trees if isinstance(tree, Evidence) and tree.has_gaps)
        return [(self._names.with_unit(own.column.ref.shown()), int(figure(own, "rows")[-1])) for own in binned]

    @property
    def dictionary(self) -> list[dict[str, Any]]:
        """Each term on offer, with the user's reason for offering it."""
        design, rationale = self._selection.design, self._names.content.rationale
        groups = {term: c.label for c in design.candidates for term in c.terms}
        return [
            {
                "label": self._names.term(term.label),
                "code": term.label,
                "group": groups[term] if groups[term] != term.label else "",
                "variable": self.by_name[own[0]] if len(own := self._names.drivers.of(term)) == 1 else None,
                "rationale": next(filter(None, map(rationale.get, keys)), ""),
            }
            for term in design.terms
            for keys in [[term.label, groups[term], *term.columns[: len(term.columns) == 1]]]
        ]
