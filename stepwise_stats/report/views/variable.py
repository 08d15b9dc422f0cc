"""One column in summary, and its values as a reader knows them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.errors import listing
from stepwise_stats.features.columns import read
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.filling import MISSING_LEVEL, Fill
from stepwise_stats.features.repeats import order_statistics
from stepwise_stats.report import numbers
from stepwise_stats.report.views.bins import bin_names, figure
from stepwise_stats.report.views.levels import reading_order
from stepwise_stats.report.views.names import Names

_LEVELS_NAMED = 5
_YEARS = 1000, 2300
_HANDFUL, _RARE_SHARE, _FAIR_BASE = 10, 0.05, 0.1


def percentiles(values: np.ndarray, counts: np.ndarray, ranks: tuple[int, ...], weighted: bool = False) -> np.ndarray:
    """As if each value were written out as often as it counts. If `weighted`, the counts are sampling weights."""
    if weighted:
        return order_statistics(values, counts, np.array(ranks) / 100 * counts.sum() * (1 - 1e-9))
    places = np.array(ranks) / 100 * (counts.sum() - 1)
    low, high = order_statistics(values, counts, [np.floor(places), np.ceil(places)])
    return low + (high - low) * (places % 1)


def standard_deviation(values: np.ndarray, weights: np.ndarray | None) -> float:
    return math.sqrt(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))


class Bin(NamedTuple):
    name: str
    members: np.ndarray
    """Which fitted rows it holds."""
    rows: int
    value: Any
    """The middle one of those rows' values."""
    woe: float
    is_apart: bool
    """Whether it holds a special code or the gaps."""


@dataclass(frozen=True, eq=False)
class Variable:
    """One column, on the fitted rows."""

    name: str
    names: Names
    ref: ColumnRef
    kind: str
    fill: Fill | None
    describes: bool = False
    """Whether its figures follow any sampling weights and leave out special codes, as a description must."""

    @property
    def label(self) -> str:
        return self.names.with_unit(self.name)

    def _read(self) -> tuple[Any, np.ndarray]:
        """The values that are present, and how often each counts."""
        column, counts, representing = self.names.drivers.described(self.name)
        values = read(column, self.ref, self.kind).values  # type: ignore[arg-type]
        present = ~np.asarray(pd.isna(values))
        counts = representing if self.describes else counts
        if self.describes and self.codes:
            present &= ~np.isin(values, self.codes)
        return values[present], (np.ones(len(values)) if counts is None else counts)[present]

    @cached_property
    def codes(self) -> list[Any]:
        """The special codes of a binned number, which are no amounts."""
        binning = self.names.design.binning
        own = (c for c in (binning.cells if binning else ()) if c.column.ref.column == self.name)
        return [code for cells in own if cells.column.kind == "number" for (code,) in cells.groups]

    @cached_property
    def shares(self) -> dict[Any, float]:
        """Each level's share of the rows, in reading order."""
        values, counts = self._read()
        sizes = np.bincount(values.codes, counts, len(values.categories)) / self.names.design.rows.census.nobs
        levels = values.categories.tolist()
        return {levels[place]: sizes[place] for place in reading_order(levels) if sizes[place]}

    @property
    def commonest(self) -> list[Any]:
        """The levels, by falling share."""
        return sorted(self.shares, key=self.shares.__getitem__, reverse=True)

    @cached_property
    def spread(self) -> dict[Any, Any]:
        """Of a number: its percentiles by their ranks, and its other features by name."""
        values, counts = self._read()
        if not len(values):
            return {}
        values, ranks = values.astype(float), (0, 5, 25, 50, 75, 95, 100)
        found = percentiles(values, counts, ranks, self.describes and self.names.design.rows.is_sample)
        at_top, mean = values == found[-1], np.average(values, weights=counts)
        return dict(zip(ranks, found.tolist(), strict=True)) | {
            "sd": standard_deviation(values, counts),
            "whole": bool((values == np.rint(values)).all()),
            "binary": bool(found[0] < found[-1] and (at_top | (values == found[0])).all()),
            "mean": mean,
            "middle_share": np.average(values == found[3], weights=counts),
            "top_share": np.average(at_top, weights=counts),
        }

    @property
    def has_missing_level(self) -> bool:
        return self.fill is not None and self.fill.value == MISSING_LEVEL

    @property
    def levels(self) -> list[Any]:
        """With None for the missing level, if the model has one."""
        return [*self.shares, *[None] * self.has_missing_level]

    @property
    def first_level(self) -> Any:
        """In the model's order, and so its usual reference."""
        return next((level for level in self._read()[0].categories.tolist() if level in self.shares), None)

    def fair_base(self, reference: Any) -> Any:
        """The reference level; or the commonest, if against so rare a one every comparison would be vague."""
        shares = self.shares | ({None: 1 - sum(self.shares.values())} if self.has_missing_level else {})
        commonest = max(shares, key=shares.__getitem__)
        is_rare = len(shares) > 2 and shares.get(reference, 0) < min(_FAIR_BASE, shares[commonest] / 2)
        return commonest if is_rare else reference

    def rows_at(self, value: Any) -> int | None:
        """How many rows have this level, or this side of a two-valued number. None for any other number."""
        if self.kind == "label":
            share = 1 - sum(self.shares.values()) if value is None else self.shares.get(value, 1)
        elif self.spread.get("binary") and value in (self.spread[0], self.spread[100]):
            share = abs((value == self.spread[0]) - self.spread["top_share"])
        else:
            return None
        return round(share * self.names.design.rows.census.nobs)

    def binned(self, bins: Evidence) -> list[Bin]:
        """The bins that hold rows. A stretch with one value in it goes by that value."""
        values = read(self.names.drivers.column(self.name), self.ref, bins.column.kind).values
        places, cells, found = bins.positions(values), pd.Series(np.asarray(values)), []
        ordinary = len(bins.stretches) or len(bins.groups)
        for place, name in enumerate(bin_names(bins, self.names.level, _LEVELS_NAMED - 1, self.names.unit(self.name))):
            if len(own := cells[places == place]):
                value = own.mode(dropna=False).iloc[0]
                if place < len(bins.stretches):
                    value = own.quantile(0.5, interpolation="lower")
                    name = self.amount(value) if own.min() == own.max() else name
                rows = int(figure(bins, "rows")[place])
                found.append(Bin(name, places == place, rows, value, bins.woe[place], place >= ordinary))
        return found

    def is_handful(self, rows: int) -> bool:
        return rows < min(_HANDFUL, _RARE_SHARE * self.names.design.rows.nobs)

    def at(self, rank: int) -> Any:
        """A round value near a percentile. For labels, the median is the commonest."""
        if self.kind == "date":
            return self._read()[0].min()
        if self.kind == "label":
            common = self.commonest or [None]
            return common[{50: 0, 25: 1}.get(rank, 2) % len(common)]
        spread = self.spread
        if not spread or spread["binary"]:
            return spread.get(100 if spread.get("top_share", 0) > 1 - rank / 100 else 0, np.nan)
        return min(max(self.round(spread[rank]), spread[0]), spread[100])

    def show(self, value: Any) -> str:
        """One value, as the reader knows it."""
        if pd.isna(value):
            return "missing"
        if self.kind != "number" or self.name in self.names.content.levels:
            return self.names.level(self.name, value)
        return self.number(value)

    @property
    def is_year(self) -> bool:
        spread = self.spread if self.kind == "number" else {}
        return bool(spread) and _YEARS[0] <= spread[5] and spread[100] <= _YEARS[1]

    def number(self, value: float) -> str:
        return numbers.plain(value, 7).replace(",", "" if self.is_year else ",")

    def amount(self, value: Any) -> str:
        """One value with its unit."""
        is_amount = self.kind == "number" and self.name not in self.names.content.levels and not pd.isna(value)
        return numbers.with_unit(self.show(value), self.names.unit(self.name) if is_amount else "")

    def round(self, value: float) -> float:
        """To the second digit of the standard deviation."""
        spread = self.spread
        decimals = 1 - math.floor(math.log10(spread["sd"] or 1))
        return round(value, min(decimals, 0) if spread["whole"] else decimals) + 0.0

    @property
    def summary(self) -> str:
        apart = f", apart from code {listing(map(self.show, self.codes))}" if self.codes else ""
        return replace(self, describes=True)._summary() + apart

    def _summary(self) -> str:
        if self.kind == "date":
            return "dates"
        if self.kind == "label":
            named = self.commonest[:3] if len(self.shares) > _LEVELS_NAMED + 1 else list(self.shares)
            others = len(self.shares) - len(named)
            parts = [f"{self.show(level)}:\u00a0{numbers.percent(self.shares[level])}" for level in named]
            parts += [f"{others:,} other levels"] * bool(others)
            parts += [f"missing:\u00a0{numbers.percent(1 - sum(self.shares.values()))}"] * self.has_missing_level
            return "; ".join(parts) or "empty"
        spread = self.spread
        if not spread:
            return "empty"
        if spread["binary"]:
            top, share = self.show(spread[100]), numbers.percent(spread["top_share"])
            return (
                f"{top}:\u00a0{share}"
                if self.name in self.names.content.levels
                else f"{top} for {share}, otherwise {self.show(spread[0])}"
            )
        if spread[0] == spread[100]:
            return f"always {self.show(spread[0])}"
        if spread[25] == spread[75]:
            share, mean = numbers.percent(spread["middle_share"]), numbers.significant(spread["mean"], 2)
            return f"{self.show(spread[50])} in {share}; mean {mean}"
        return self.quartiles(spread[50], spread[25], spread[75])

    def quartiles(self, middle: float, low: float, high: float) -> str:
        decimals = numbers.decimals_for(self.spread["sd"], 2)
        printed = (self._rounded(value, decimals) for value in (middle, low, high))
        return "{} ({} to {})".format(*printed) if numbers.known(middle) else numbers.ABSENT

    def _rounded(self, value: float, decimals: int) -> str:
        trimmed = self.spread["whole"] or decimals > 8 or self.is_year
        return self.number(round(value, decimals)) if trimmed else numbers.fixed(value, decimals)
