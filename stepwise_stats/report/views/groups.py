"""The data with no model: the outcome in groups of one column, and each column in groups of rows (a Table 1)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.assess.samples import TRAINING, Samples
from stepwise_stats.assess.scored import Scored
from stepwise_stats.features.columns import read
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.report import numbers
from stepwise_stats.report.views.data import Data
from stepwise_stats.report.views.levels import are_bands
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.performance import sample_label
from stepwise_stats.report.views.variable import Variable, percentiles

_MOST_GROUPS, _MOST_LEVELS = 6, 8
_SMALL, _HANDFUL = 0.02, 10
_REST = "All others"


class Group(NamedTuple):
    label: str
    rows: int
    mean: float
    is_rest: bool = False
    is_apart: bool = False
    """Whether it holds a special code or the gaps."""


def _values(variable: Variable, series: pd.Series) -> np.ndarray:
    values = read(series, variable.ref, variable.kind).values  # type: ignore[arg-type]
    return np.asarray(values, object if variable.kind == "label" else None)


def _by_level(
    variable: Variable, values: np.ndarray, most: int | None, show: Callable[[Any], str]
) -> Iterator[tuple[str, np.ndarray]]:
    """The commonest levels in their own order, and then the rest together."""
    common = variable.commonest
    common = common if most is None or len(common) <= most else common[: most - 1]
    rest = ~pd.isna(values)
    for level in (level for level in variable.shares if level in common):
        members = pd.Series(values).isin([level]).to_numpy()
        rest = rest & ~members
        yield show(level), members
    yield from [(_REST, rest)] * bool(rest.any())


def _by_range(variable: Variable, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= _MOST_GROUPS:
        yield from ((variable.amount(value), values == value) for value in distinct.tolist())
        return
    spread = variable.spread
    cuts = {variable.round(spread[rank]) for rank in (25, 50, 75)}
    # Where most rows share the lowest value, the next one starts a group.
    cuts = {cut if cut > spread[0] else float(distinct[1]) for cut in cuts if cut <= spread[100]}
    for low, high in pairwise([-np.inf, *sorted(cuts), np.inf]):
        members = (values >= low) & (values < high)
        last = high - 1 if spread["whole"] else high
        if members.any() and np.ptp(values[members]) == 0:
            label = variable.amount(values[members][0])
        elif low == distinct[1] and not spread["whole"]:
            label = f"over {variable.amount(distinct[0])}" + (
                f", under {variable.amount(high)}" if high < np.inf else ""
            )
        elif low == -np.inf:
            label = f"{'before' if variable.is_year else 'under'} {variable.amount(high)}"
        elif high == np.inf:
            label = f"{variable.amount(low)} or {'later' if variable.is_year else 'more'}"
        else:
            # A unit that follows its number is said once.
            start = variable.show(low) if variable.amount(low).startswith(variable.show(low)) else variable.amount(low)
            label = f"{start} to {variable.amount(last)}"
        yield label, members


@dataclass(frozen=True, eq=False)
class Groups:
    """The plain mean, rate or risk of the outcome, by one column of the fitted rows."""

    variable: Variable
    data: Data
    bins: Evidence | None = None

    @cached_property
    def all(self) -> list[Group]:
        variable = self.variable
        design, is_label = variable.names.design, variable.kind == "label"
        values = _values(variable, variable.names.drivers.column(variable.name))
        if self.bins:
            parts = [(own.name, own.members, own.is_apart) for own in variable.binned(self.bins)]
        else:
            known = self._telling_levels(values) if is_label else _by_range(variable, values.astype(float))
            parts = [*((*own, False) for own in known), ("missing", pd.isna(values), True)]
        groups = [self._group(*part) for part in parts if part[1].any()]
        # A bar for a handful among many rows would be the longest or the shortest by chance.
        telling = [group for group in groups if group.rows >= min(_HANDFUL, _SMALL * design.rows.nobs)]
        groups = telling if len(telling) > 1 else groups
        if not is_label or (not self.bins and are_bands(list(variable.shares))):
            return groups
        return sorted(groups, key=lambda group: (group.is_rest, -np.nan_to_num(group.mean)))

    @property
    def known(self) -> list[Group]:
        """Without those whose follow-up ends before the horizon."""
        return [group for group in self.all if numbers.known(group.mean)]

    def _group(self, label: str, members: np.ndarray, is_apart: bool = False) -> Group:
        counts = self.variable.names.design.rows.counts
        rows = int(members.sum() if counts is None else counts[members].sum())
        return Group(label, rows, self.data.level_among(members), label == _REST, is_apart)

    def _with_unit(self, level: Any) -> str:
        """A band such as ">50" needs its unit, which no heading gives here."""
        text = self.variable.show(level)
        unit = self.variable.names.unit(self.variable.name)
        return f"{text}\u00a0{unit}" if unit and text[-1:].isdigit() else text

    def _telling_levels(self, values: np.ndarray) -> list[tuple[str, np.ndarray]]:
        """All of a few levels. Of many, the highest and the lowest that are not small, and the rest together."""
        sizeable = sum(share >= _SMALL for share in self.variable.shares.values())
        parts = list(_by_level(self.variable, values, max(_MOST_GROUPS, sizeable + 1), self._with_unit))
        if len(parts) <= _MOST_GROUPS:
            return parts
        named = [part for part in parts if part[0] != _REST and numbers.known(self._group(*part).mean)]
        named.sort(key=lambda part: self._group(*part).mean)
        ends = [*named[: _MOST_GROUPS // 2], *named[_MOST_GROUPS // 2 :][-_MOST_GROUPS // 2 :]]
        shown = [part for part in parts if any(part is end for end in ends)]
        return [*shown, (_REST, ~pd.isna(values) & ~np.any([members for _, members in ends], axis=0))]

    @property
    def extremes(self) -> list[Group]:
        """The highest and the lowest, passing over small groups, gaps and special codes if there are others."""
        total = sum(group.rows for group in self.all)
        named = [group for group in self.known if not group.is_rest]
        large = [group for group in named if group.rows >= max(5, _SMALL * total)]
        plain = [group for group in large if not group.is_apart]
        ordered = sorted(next((own for own in (plain, large) if len(own) > 1), named), key=lambda group: -group.mean)
        return [ordered[0], ordered[-1]]


class _Part(NamedTuple):
    label: str
    frame: Any
    counts: np.ndarray
    """How often each row of the frame counts here, which may be never."""
    weights: np.ndarray | None
    """Any sampling weights."""
    y: np.ndarray
    time: Any
    by_outcome: bool = False


class Baseline:
    """The fitted rows, whole and by outcome, and each holdout. All but counts follow any sampling weights."""

    def __init__(self, samples: Samples, names: Names, data: Data) -> None:
        design, training, self._data = samples.selection.design, samples.at_hand[TRAINING], data
        self._most = None if names.content.detail == "full" else _MOST_LEVELS

        def part(label: str, frame: pd.DataFrame, y: np.ndarray, scored: Scored) -> _Part:
            weights = scored.row_weights if data.is_sample else None
            return _Part(label, frame, scored.counts, weights, y, scored.exposure.time)

        whole = part(sample_label(TRAINING) if design.holdouts else "All", design.frame(), design.y, training)
        self._parts = [whole]
        if data.counts_events:
            response, column = design.response, design.scope.response.refs[0].column
            for y, level in enumerate([*response.others[:1], response.event] if response.others else []):
                shown = names.level(column, level)
                label = ("No event", "Event")[y] if shown in ("0", "1") else f"{names.response}: {shown}"
                label = ("Censored", "Event")[y] if data.is_timed else label
                self._parts.append(
                    whole._replace(label=label, counts=training.counts * (design.y == y), by_outcome=True)
                )
        for name, held in samples.holdouts.items():
            self._parts.append(part(sample_label(name), held.frame, held.y, samples.at_hand[name]))
        self.heads = [(part.label, int(part.counts.sum())) for part in self._parts]

    @property
    def outcome(self) -> list[str]:
        if self._data.counts_events:
            return [_share(part.y == 1, part) * (not part.by_outcome) for part in self._parts]
        quartiles = (_quartiles(self._data.natural(part.y), part) for part in self._parts)
        return ["{} ({} to {})".format(*numbers.rounded(own)) for own in quartiles]

    @property
    def follow_up(self) -> list[str]:
        """The model's own time, which a formula may have rescaled or censored."""
        decimals = numbers.decimals_for(np.std(self._parts[0].time) or 1, 2)
        quartiles = (np.round(_quartiles(part.time, part), decimals) for part in self._parts)
        return [
            "{} ({} to {})".format(*(numbers.plain(value, 7) for value in own))
            if numbers.known(own[0])
            else numbers.ABSENT
            for own in quartiles
        ]

    def rows_of(self, variable: Variable) -> list[tuple[str, list[str]]]:
        """The name of each row with its cells. The first is the column's own, and its levels follow."""
        columns = [self._cells(variable, part) if variable.name in part.frame else {} for part in self._parts]
        labels = dict.fromkeys(label for cells in columns for label in cells)
        labels = {
            label: None for label in labels if label != "missing" or any(c.get(label, "0")[0] != "0" for c in columns)
        }
        rows = [(label, [cells.get(label, numbers.ABSENT) for cells in columns]) for label in labels]
        if variable.kind == "number" and variable.spread.get("binary"):
            top = variable.show(variable.spread[100])
            rows[0] = (
                variable.label if top.casefold() in ("yes", "true") else f"{variable.label}: {top}",
                rows[0][1],
            )
        return rows

    def _cells(self, variable: Variable, part: _Part) -> dict[str, str]:
        values, cells = _values(variable, part.frame[variable.name]), {variable.label: ""}
        if variable.kind == "label" and (yes := _yes_of(variable)) is not None:
            cells[variable.label] = _share(pd.Series(values).isin([yes]).to_numpy(), part)
        elif variable.kind == "label":
            cells |= {
                name: _share(members, part) for name, members in _by_level(variable, values, self._most, variable.show)
            }
        elif variable.kind == "number" and variable.spread.get("binary"):
            cells[variable.label] = _share(values == variable.spread[100], part)
        elif variable.kind == "number" and (few := _few_values(variable)):
            cells |= {variable.show(value): _share(values == value, part) for value in few}
            if (others := ~np.isin(values, few) & ~pd.isna(values)).any():
                cells[_REST] = _share(others, part)
        elif variable.kind == "number" and variable.spread:
            amounts = np.where(np.isin(values, variable.codes), np.nan, values.astype(float))
            cells[variable.label] = variable.quartiles(*_quartiles(amounts, part))
            cells |= {f"code {variable.show(code)}": _share(values == code, part) for code in variable.codes}
        return cells | {"missing": _share(pd.isna(values), part)}


def _few_values(variable: Variable) -> list[int]:
    """Those of a small count or a rating, whose quartiles would say little."""
    spread = variable.spread
    is_short = spread and spread["whole"] and spread[100] - spread[0] < 5
    return list(range(int(spread[0]), int(spread[100]) + 1)) if is_short else []


def _yes_of(variable: Variable) -> Any:
    """The level that means yes, if the only other means no."""
    levels = {variable.show(level).casefold(): level for level in variable.shares}
    return next((levels[yes] for yes, no in (("yes", "no"), ("true", "false")) if levels.keys() == {yes, no}), None)


def _share(members: np.ndarray, part: _Part) -> str:
    weights = part.counts if part.weights is None else part.counts * part.weights
    share = weights[members].sum() / (weights.sum() or 1)
    return f"{numbers.count(part.counts[members].sum())} ({numbers.percent(share)})"


def _quartiles(values: np.ndarray, part: _Part) -> list[float]:
    """The median first."""
    known = ~np.isnan(values) & (part.counts > 0)
    if not known.any():
        return [np.nan] * 3
    weights = part.counts if part.weights is None else part.weights
    return percentiles(values[known], weights[known], (50, 25, 75), part.weights is not None).tolist()
