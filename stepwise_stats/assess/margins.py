"""What the final model predicts for the fitted rows when one column is changed, and what that column shows alone.

A comparison changes one column in every row for which both values can exist, and averages over those rows. Each row
keeps its offset and its stratum, and so does the fit of a column alone.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from stepwise_stats.assess.hazards import BaselineError
from stepwise_stats.assess.overlap import Overlap
from stepwise_stats.assess.rates import mean_exposure
from stepwise_stats.errors import StepwiseWarning
from stepwise_stats.features.coding import Part
from stepwise_stats.features.drivers import Drivers
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.terms import Term
from stepwise_stats.features.tree import Input
from stepwise_stats.fitting.covariance import Curvature
from stepwise_stats.fitting.protocol import Layout, Moves
from stepwise_stats.model.fitted import FittedModel

# A curve spans the widest stretch of values that this share of the rows could all take.
_FEWEST_ON_A_CURVE = 0.1


class Unadjusted(NamedTuple):
    """A contrast of the model that has one column alone. Its interval is classical."""

    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    pvalue: float = np.nan


@dataclass(frozen=True)
class Margin:
    contrast: np.ndarray
    """The average change in the model's columns: (coefficients,)."""
    before: float
    after: float
    """The average prediction; or under an exposure, the predicted total over the total exposure."""
    rows: int
    unadjusted: Unadjusted
    shares: dict[Term, float]
    """What each other term adds to the unadjusted contrast, by Gelbach's decomposition. Exact for least squares."""


class Margins:
    def __init__(self, final: FittedModel) -> None:
        self.final, self.table = final, Drivers(final.design)

    @cached_property
    def drivers(self) -> dict[str, "Driver"]:
        """Each column that the model reads, with its fit alone."""
        names = self.table.of(*self.final.terms)
        overlap = Overlap(self.final.design, self.table, names)
        whole = _wald(self.final, np.flatnonzero(self.final.columns > 0))
        own = {name: [term for term in self.final.terms if self.table.of(term) == [name]] for name in names}
        alone = _refitted(self.final, {name: terms for name, terms in own.items() if terms})
        return {name: Driver(self.final, self.table, name, overlap, whole, alone.get(name)) for name in names}


class _Columns:
    """The columns of a model that read one column of the data."""

    def __init__(self, model: FittedModel, table: Drivers, name: str) -> None:
        whole = model.frozen
        unlagged = {transform: table.unlagged(transform) for transform in whole.transforms}
        columns = [tuple(Part(unlagged[part.factor], part.column) for part in parts) for parts in whole.columns]
        refs = ([node.ref for part in parts for node in part.factor.inputs] for parts in columns)
        reads = [any(ref.column == name and not ref.lag for ref in own) for own in refs]
        self.model, self.name, self.places, self._table = model, name, np.flatnonzero(reads), table
        self.frozen = replace(
            whole,
            names=tuple(whole.names[place] for place in self.places),
            columns=tuple(columns[place] for place in self.places),
            coefficients=whole.coefficients[self.places],
        )

    def at(self, value: Any, rows: np.ndarray, held: dict[str, Any]) -> np.ndarray:
        """(rows, columns); or (1, columns) if all rows are alike. `value` is one for all rows, or one for each."""
        others = [name for name in self.frozen.data_columns if name != self.name]
        if np.ndim(value) == 0 and held.keys() >= set(others):
            rows = rows[:1]
        frame = self._table.frame(others, self.model.design.rows.positions[rows] if others else slice(len(rows)))
        for name, own in (held | {self.name: value}).items():
            frame[name] = own
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", StepwiseWarning)
            return self.frozen.encode(frame)

    def contrast(self, change: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The average of a change in these columns, among all the model's coefficients."""
        contrast = np.zeros(len(self.model.columns))
        contrast[self.places] = change[0] if len(change) == 1 else weights @ change
        return contrast


class Driver:
    def __init__(
        self, final: FittedModel, table: Drivers, name: str, overlap: Overlap, whole: float, alone: FittedModel | None
    ) -> None:
        """`whole` is the Wald statistic of all the slopes, and `alone` the model with only this column's terms."""
        self.final, self.name, self.cells, self._overlap = final, name, overlap.cells[name], overlap
        self._own, self._whole = _Columns(final, table, name), whole
        self._table = table
        self.places = self._own.places
        """Of its coefficients, those of its interactions included."""
        self._alone = _Columns(alone, table, name) if alone else None

    @property
    def bins(self) -> Evidence | None:
        """If the model reads it through them alone."""
        return self._own.frozen.binned.get(self.name)

    @property
    def is_straight(self) -> bool:
        """Whether the model takes the number as it stands. The indicator of its gaps does not count."""
        inputs = ((t, node) for t in self._own.frozen.transforms for node in t.inputs if not node.ref.keeps_missing)
        return all(isinstance(t.tree, Input) for t, node in inputs if node.ref.column == self.name)

    @cached_property
    def importance(self) -> float:
        """Its share of the variance of the terms' sum (Pratt's measure); or if that is less, as it is for a
        column that works against the others, its share of the model's Wald chi-square."""
        final, weights = self.final, self._weights(np.arange(len(self.cells.values)))
        exposure, terms = final.design.exposure, final.linear_predictor
        terms = terms - exposure.offset_in() - final.frozen.levels[0 if exposure.strata is None else exposure.strata]
        centred = terms - weights @ terms
        with np.errstate(all="ignore"):
            pratt = (weights * centred) @ _part(final, self.places) / (weights @ centred**2)
            return float(np.nan_to_num(np.fmax(pratt, _wald(final, self.places) / self._whole)))

    def coded(self, value: Any) -> np.ndarray:
        """The model's columns for it, in the first fitted row with this value put in."""
        return self._own.at(value, np.zeros(1, int), {})[0]

    @cached_property
    def _barriers(self) -> dict[str, np.ndarray]:
        return self._overlap.barriers(self.name)

    def _barred(self, cell: Any) -> dict[str, np.ndarray]:
        return {name: barred[cell, self._overlap.cells[name].codes] for name, barred in self._barriers.items()}

    def _allowing(self, *cells: Any) -> np.ndarray:
        allowed = np.ones(len(self.cells.values), bool)
        for cell in cells:
            for barred in self._barred(cell).values():
                allowed &= ~barred
        return allowed

    def tied_to(self, before: Any, after: Any) -> str:
        """The column that rules this comparison out for the most rows."""
        one, other = (self._barred(self.cells.holding(value)) for value in (before, after))
        return max(one, key=lambda name: (one[name] | other[name]).sum(), default="")

    def between(self, before: Any, after: Any, held: dict[str, Any], among: Any = True) -> Margin | None:
        """None if no row could have both values. With `held`, only rows near those values count, and take them."""
        return self._compared(before, after, self._near(held, self.able(before, after) & among), held)

    def able(self, *values: Any) -> np.ndarray:
        """Which rows could have each of these values."""
        return self._allowing(*map(self.cells.holding, values))

    def raised(self, step: float, held: dict[str, Any]) -> Margin | None:
        """From each row's own value, where that keeps it within the range of the data."""
        rows = self._near(held, self.raisable(step))
        return self._compared(before := self.cells.values[rows], before + step, rows, held)

    def raisable(self, step: float) -> np.ndarray:
        """Which rows could be higher by so much."""
        raised = self.cells.values + step
        in_range = raised <= self._highest + step * 1e-9
        return in_range & self._allowing(self.cells.holding(raised)) if self._barriers else in_range

    @cached_property
    def _highest(self) -> float:
        return np.nanmax(self.cells.values)

    def _near(self, held: dict[str, Any], allowed: np.ndarray) -> np.ndarray:
        for name, value in held.items():
            cells = self._overlap.cells[name]
            allowed = allowed & (cells.codes == cells.holding(value))
        return np.flatnonzero(allowed)

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        weights = self.final.design.rows.weights
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        return weights / weights.sum()

    def size_of(self, rows: np.ndarray) -> int:
        counts = self.final.design.rows.counts
        return len(rows) if counts is None else int(counts[rows].sum())

    @cached_property
    def _without(self) -> np.ndarray:
        """The linear predictor without this column's part."""
        return self.final.linear_predictor - _part(self.final, self.places)

    def _exposure(self, rows: np.ndarray, weights: np.ndarray) -> float:
        return mean_exposure(self.final.family.outcome, self.final.design.exposure.take(rows), weights)

    def _compared(self, before: Any, after: Any, rows: np.ndarray, held: dict[str, Any]) -> Margin | None:
        if not len(rows):
            return None
        own, weights = self._own, self._weights(rows)
        one, other = own.at(before, rows, held), own.at(after, rows, held)
        if np.isnan(other - one).any():
            return None
        mean, per = self.final.family.mean, weights / self._exposure(rows, weights)
        levels = [float(per @ mean(self._without[rows] + side @ own.frozen.coefficients)) for side in (one, other)]
        unadjusted, shares = Unadjusted(), {}
        if (alone := self._alone) and not held:
            contrast = alone.contrast(alone.at(after, rows, {}) - alone.at(before, rows, {}), weights)
            if contrast.any() and not alone.model.diverging[contrast != 0].any():
                found = alone.model.contrasts(contrast[None])
                unadjusted = Unadjusted(found.estimate[0], found.ci_low[0], found.ci_high[0], found.pvalue[0])
                shares = {term: float(contrast[alone.places] @ slopes) for term, slopes in self._carried.items()}
        return Margin(own.contrast(other - one, weights), levels[0], levels[1], self.size_of(rows), unadjusted, shares)

    @cached_property
    def _carried(self) -> dict[Term, np.ndarray]:
        """The slopes of each other term's part of the predictor, regressed on this column's own."""
        assert self._alone
        final, design = self.final, self.final.design
        weights = self._weights(np.arange(design.rows.count))
        own = design.matrix[:, self._alone.model.columns[self._alone.places]]
        own = own - weights @ own
        weighted = own * weights[:, None]
        scale = np.sqrt(np.einsum("ij,ij->j", weighted, own)).clip(1e-150)
        inverse = np.linalg.pinv(weighted.T @ own / np.outer(scale, scale)) / np.outer(scale, scale)
        carried: dict[Term, Any] = {}
        for column, estimate in zip(final.columns, final.estimates, strict=True):
            if column and self.name not in self._table.of(term := design.terms[final.problem.term_of[column]]):
                carried[term] = carried.get(term, 0) + estimate * (design.matrix[:, column] @ weighted)
        return {term: inverse @ products for term, products in carried.items()}

    def stretch(self, low: float, high: float) -> tuple[float, float, np.ndarray]:
        """The widest part of this range that enough rows could take all of, and those rows."""
        cells, first, last = self.cells, int(self.cells.holding(low)), int(self.cells.holding(high))
        allowed = np.array([self._allowing(cell) for cell in range(first, last + 1)])
        for width in range(len(allowed), 0, -1):
            runs = [allowed[start : start + width].all(axis=0) for start in range(len(allowed) - width + 1)]
            start = int(np.argmax([np.count_nonzero(run) for run in runs]))
            if runs[start].mean() >= _FEWEST_ON_A_CURVE:
                break
        inside = cells.values[(cells.codes >= first + start) & (cells.codes < first + start + width)]
        return max(low, inside.min(initial=high)), min(high, inside.max(initial=low)), np.asarray(runs[start])

    @cached_property
    def _baseline_error(self) -> BaselineError | None:
        final, data = self.final, self.final.problem.data
        if final.family.by_row:
            return None
        return BaselineError.of(data, data.predictor(final.coef[None])[0], data.columns(final.columns))

    def curve(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The average prediction at each value, and its classical 95% limits by the delta method: (3, values)."""
        final, rows = self.final, np.flatnonzero(among)
        family, design, weights = final.family, final.design, self._weights(rows)
        weights, baseline = weights / self._exposure(rows, weights), self._baseline_error
        found, spread = np.empty((2, len(values))), np.zeros(design.rows.count)
        for place, value in enumerate(values):
            own = self._own.at(value, rows, {})
            predictor = self._without[rows] + own @ self._own.frozen.coefficients
            spread[rows] = slopes = weights * _slope(family.mean, predictor)
            gradient = np.array([design.matrix[:, c] @ spread + design.shift[c] * slopes.sum() for c in final.columns])
            gradient[self.places] = own[0] * slopes.sum() if len(own) == 1 else slopes @ own
            variance = 0.0
            if baseline:
                strata = np.zeros(len(spread), int) if design.exposure.strata is None else design.exposure.strata
                by_stratum = np.bincount(strata, spread, len(baseline.variance))
                gradient += by_stratum @ (baseline.gradient - design.shift[final.columns])
                variance = by_stratum**2 @ baseline.variance
            found[:, place] = weights @ family.mean(predictor), gradient @ final.covariance @ gradient + variance
        with np.errstate(all="ignore"):
            centre = family.link(found[0])
            reach = special.ndtri(0.975) * np.sqrt(found[1]) / _slope(family.mean, centre)
            return np.array([found[0], family.mean(centre - reach), family.mean(centre + reach)])


def _wald(model: FittedModel, places: np.ndarray) -> float:
    """The classical statistic of these coefficients, times the dispersion. Infinite ones are passed over."""
    places = places[~model.diverging[places]]
    size = np.linalg.norm(model.root[places], axis=1)
    whitened = np.linalg.lstsq(model.root[places] / size[:, None], model.estimates[places] / size, rcond=None)[0]
    return whitened @ whitened


def _slope(function: Any, at: np.ndarray) -> np.ndarray:
    step = 1e-5 * (1 + np.abs(at))
    return (function(at + step) - function(at - step)) / (2 * step)


def _part(model: FittedModel, places: np.ndarray) -> np.ndarray:
    """What these coefficients add to each fitted row's linear predictor."""
    design, columns = model.design, model.columns[places]
    return (design.matrix[:, columns] + design.shift[columns]) @ model.estimates[places]


def _refitted(final: FittedModel, sets: dict[str, list[Term]]) -> dict[str, FittedModel]:
    """The model with only each set of its terms. They are fitted together, as additions to the model with none."""
    design, problem, count = final.design, final.problem, len(sets)
    if not count:
        return {}
    set_of = {term: place for place, terms in enumerate(sets.values()) for term in terms}
    owners = np.unique([set_of.get(term, count + at) for at, term in enumerate(design.terms)], return_inverse=True)[1]
    layout = Layout(np.append(owners, -1)[problem.term_of], design.intercept)
    scorer = problem.scorer(problem.data, np.zeros((1, owners.max() + 1), bool), layout)
    fits = scorer.weigh(Moves(np.zeros(count, int), np.arange(count), np.ones(count, bool)), coefficients=True)
    curvatures = Curvature.of(problem.family, problem.data, fits).apart()
    return {name: FittedModel.at(design, problem, sets[name], own) for name, own in zip(sets, curvatures, strict=True)}
