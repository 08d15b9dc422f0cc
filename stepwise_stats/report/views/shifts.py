"""How the score or one driver has moved, bin by bin."""

from functools import cached_property

import numpy as np

from stepwise_stats.assess.monitoring import Comparison
from stepwise_stats.report import numbers
from stepwise_stats.report.views.bins import bin_names
from stepwise_stats.report.views.levels import reading_order
from stepwise_stats.report.views.names import Names

_MOST_BINS, _MOST_PERIODS = 24, 5


class Shift:
    def __init__(self, comparison: Comparison, place: int, names: Names, periods: list[str]) -> None:
        self._baseline, self._sizes = comparison.yardstick.baselines[place], comparison.sizes[place]
        self._family, self._names, self._periods = comparison.model.family, names, periods
        self._evidence = comparison.model.binned.get(self._baseline.name) if place else None
        self.is_score, self.psi, self.shifted = not place, comparison.psi[place], comparison.shifted[place]
        self.label = names.column(self._baseline.name) if place else "Model score"
        self.with_unit = names.with_unit(self._baseline.name) if place else self.label
        self.overall = self._baseline.psi_of_sizes(self._sizes.sum(axis=0))
        # A few stray rows can have a high index, and must not hide a period that has truly moved.
        self.worst = int(np.nanargmax(np.where(self.shifted | ~self.shifted.any(), self.psi, np.nan)))
        self.highest, self.period = float(self.psi[self.worst]), periods[self.worst]

    @cached_property
    def bins(self) -> list[str]:
        baseline = self._baseline
        if self.is_score:
            return [*self._score_bins(), "Other values", "Not scored"]
        if bins := self._evidence:
            named = dict(zip(bins.labels, bin_names(bins, self._names.level), strict=True))
            return [*(named.get(level, "In no bin") for level in baseline.bins), "In no bin", "Missing"]
        if baseline.kind == "label":
            others = "Rare or new levels" if baseline.training[-2] else "New levels"
            return [*(self._names.level(baseline.name, level) for level in baseline.bins), others, "Missing"]
        labels = [self._names.level(baseline.name, label) for label in baseline.labels[:-2]]
        signed = zip(labels, baseline.labels, strict=False)
        labels = [new.replace("-", "−") if new == old and baseline.kind == "number" else new for new, old in signed]
        return [*labels, "Other values", "Missing"]

    def _score_bins(self) -> list[str]:
        """As predictions, which is how the owner knows a score."""
        ends = self._family.mean(np.array(self._baseline.bins, float).reshape(-1, 2))
        for digits in range(1, 8):
            if self._family.outcome.in_percent:
                shown = [numbers.percent(end, digits) for end in ends.ravel()]
            else:
                shown = numbers.alike(ends.ravel(), digits + 2)
            # A bin that stops just short of a tied score ends where that one does.
            if len(set(zip(shown[::2], shown[1::2], strict=True))) == len(ends):
                break
        labels = []
        for (start, stop), low, high in zip(np.isnan(ends), shown[::2], shown[1::2], strict=True):
            closed = low if low == high else f"{low} to {high}"
            labels.append("Any" if start and stop else f"Up to {high}" if start else f"Over {low}" if stop else closed)
        return labels

    @cached_property
    def columns(self) -> list[tuple[str, float, np.ndarray]]:
        """The periods that a table has room for, each with its index and its rows in each bin."""
        count = len(self._periods)
        places = range(count) if count <= _MOST_PERIODS else sorted({0, self.worst, count - 1})
        columns = [(self._periods[place], self.psi[place], self._sizes[place]) for place in places]
        return columns + [("All periods", self.overall, self._sizes.sum(axis=0))] * (count > _MOST_PERIODS)

    @property
    def table(self) -> list[tuple[str, list[float]]]:
        return self._rows([sizes for _, _, sizes in self.columns], _MOST_BINS)

    def at_worst(self, most: int) -> list[tuple[str, list[float]]]:
        return self._rows([self._sizes[self.worst]], most)

    def _rows(self, sizes: list[np.ndarray], most: int) -> list[tuple[str, list[float]]]:
        """Each bin's share in training and in these columns. Past `most`, those that moved least are pooled."""
        with np.errstate(invalid="ignore"):
            shares = np.array([self._baseline.training, *(own / own.sum() for own in sizes)]).T
        levels = self._baseline.bins if self._baseline.kind == "label" and not self._evidence else []
        places = np.array([*reading_order(levels), *range(len(levels), len(shares))])
        used = places[(shares[places] > 0).any(axis=1)]
        if len(used) <= most:
            return [(self.bins[place], shares[place].tolist()) for place in used]
        order = used[np.argsort(-np.nanmax(np.abs(shares - shares[:, :1]), axis=1)[used], kind="stable")]
        rows = [(self.bins[place], shares[place].tolist()) for place in used if place in order[: most - 1]]
        return [*rows, (f"The other {len(used) - most + 1:,}", shares[order[most - 1 :]].sum(axis=0).tolist())]
