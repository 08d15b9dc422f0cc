"""Whether each residual resembles the one before it, and along what."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from stepwise_stats.assess.finding import Finding
from stepwise_stats.features.setting_aside import is_fraction
from stepwise_stats.features.timing import Timeline, ticks_of
from stepwise_stats.messages import Message, Name, Setting
from stepwise_stats.model.selection import Selection
from stepwise_stats.options import Options
from stepwise_stats.settings import is_count

_FEWEST_PAIRS, _SIZEABLE, _WEAK, _STRONG = 10, 0.15, 0.3, 0.5
# The order of rows is looked at in every run, most of which are no series, so it needs more evidence.
_LEVEL_IN_TIME, _LEVEL_IN_ROWS = 0.01, 0.001
_QUICK_ROWS, _QUICK_DATES, _NEARLY_SORTED = 2000, 20_000, 0.9
# A number that stays the same for so many rows marks groups, and not the years of a monthly series.
_GROUP_ROWS = 20


class Serial(NamedTuple):
    """The correlation of some values with their predecessors."""

    correlation: float
    pairs: int

    @classmethod
    def of(cls, values: np.ndarray) -> "Serial":
        values = values - values.mean()
        spread = values @ values
        return cls(float(values[1:] @ values[:-1] / spread) if spread > 0 else 0.0, len(values) - 1)

    def is_beyond(self, level: float, size: float = _SIZEABLE) -> bool:
        beyond_chance = special.ndtr(-abs(self.correlation) * np.sqrt(self.pairs)) * 2 < level
        return bool(self.pairs >= _FEWEST_PAIRS and abs(self.correlation) > size and beyond_chance)


def by_period(selection: Selection, values: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Each period's weighted mean of the fitted rows' values."""
    weights = selection.design.rows.weights
    return np.bincount(periods, values if weights is None else values * weights) / np.bincount(periods, weights)


def _over_periods(selection: Selection, values: np.ndarray, periods: np.ndarray) -> Serial:
    means = by_period(selection, values - np.average(values, weights=selection.design.rows.weights), periods)
    return Serial.of(means * np.sqrt(np.bincount(periods, selection.design.rows.counts)))


def _residuals(selection: Selection) -> np.ndarray:
    return selection.design.y - selection.final.fitted


def timeline_of(selection: Selection) -> Timeline | None:
    """The option `time`; or else a lone date along which the residuals are correlated, or the response persists.

    A search can always find unrelated series that soak up much of the residuals' correlation.
    """
    design, name = selection.design, selection.options.time_column
    if name is not None and design.rows.periods is not None:
        return Timeline(name, design.column(name), design.rows.periods)
    if (found := design.lone_date) is None:
        return None
    in_residuals, in_response = (
        _over_periods(selection, own, found.periods) for own in (_residuals(selection), design.y)
    )
    is_series = in_residuals.is_beyond(_LEVEL_IN_TIME) or in_response.is_beyond(_LEVEL_IN_ROWS, _STRONG)
    return found if is_series or selection.options.cov_type == "HAC" else None


def _share_one_way(steps: np.ndarray) -> float:
    """Of the steps from row to row, ties included."""
    return float(max(np.mean(steps >= 0), np.mean(steps <= 0)))


def in_rows(selection: Selection, most: int | None = None) -> Serial | None:
    """Of the residuals in the order of the table, unless that is just the order of the response.

    Where the rows are listed by a group that the model holds, they are judged within its groups.
    """
    final, rows = selection.final, slice(most)
    y, data = selection.design.y[rows], selection.problem.data
    if _share_one_way(np.diff(y)) == 1:
        return None
    predictor = (
        final.coef @ data.columns(slice(data.width))[:, rows] + data.shift[-1] + data.exposure.offset_in(rows)
        if most
        else final.linear_predictor
    )
    residuals = y - final.problem.family.mean(predictor)
    found = Serial.of(residuals)
    if not found.is_beyond(_LEVEL_IN_ROWS) or (groups := _listed_groups(selection, rows)) is None:
        return found
    if _share_one_way(np.diff(y)[np.diff(groups) == 0]) == 1:
        return None
    return Serial.of(residuals - (np.bincount(groups, residuals) / np.bincount(groups))[groups])


def _listed_groups(selection: Selection, rows: slice) -> np.ndarray | None:
    """Each row's group, by the column of the model that lists the rows in the most groups."""
    found = None
    for name in selection.final.data_columns:
        column = selection.design.column(name).iloc[rows]
        codes = column.factorize(use_na_sentinel=False)[0]
        least = _GROUP_ROWS if column.dtype.kind in "fiumM" else 3
        is_listed = (np.diff(codes) >= 0).all() and len(codes) >= least * (codes[-1] + 1)
        if is_listed and (found is None or codes[-1] > found[-1]):
            found = codes
    return found


def serial_correlation(selection: Selection, quick: bool = False) -> Iterator[Finding]:
    """`quick` wants only what is serious. It reads the top of a table that has no date, and no long one that has."""
    options, design, problem = selection.options, selection.design, selection.problem
    if design.family.outcome.is_timed or design.rows.whole:
        return
    is_slow = len(design.dates) == 1 and design.rows.count > _QUICK_DATES
    if (quick and (is_slow or design.family.outcome.has_events)) or problem.is_perfect(selection.final.fit)[0]:
        return
    timeline = timeline_of(selection)
    if timeline and options.time is None:
        yield _inferred(options, timeline.name)
    found, along, level = None, Message("in the order of the rows"), _LEVEL_IN_TIME
    if timeline:
        found, along = (
            _over_periods(selection, _residuals(selection), timeline.periods),
            Message("along {}", Name(timeline.name)),
        )
    elif options.cluster is None and design.rows.counts is None and options.time is None:
        found, level = in_rows(selection, _QUICK_ROWS if quick else None), _LEVEL_IN_ROWS
    if found and found.is_beyond(level):
        yield _finding(selection, found, along, bool(timeline))


def _inferred(options: Options, name: str) -> Finding:
    fact = Message("The rows follow one another along {}, so the search is validated on later rows.", Name(name))
    drawn = ["the holdout"] * is_fraction(options.holdout) + ["the folds of cv"] * is_count(options.cv)
    if not drawn:
        return Finding("time_inferred", "note", fact, Message("{} treats them as unordered.", Setting("time", False)))
    fact = Message("{} But rows were drawn at random for {}, which flatters their figures.", fact, " and ".join(drawn))
    return Finding(
        "time_inferred", "caution", fact, Message("{} takes the latest rows instead.", Setting("time", name))
    )


def _finding(selection: Selection, found: Serial, along: Message, has_time: bool) -> Finding:
    options = selection.options
    fact = Message("Each residual has a correlation of {:.2f} with the one before it, {}.", found.correlation, along)
    is_strong = found.correlation > _STRONG
    if options.cov_type == "HAC":
        effect = (
            "HAC errors allow for that only in part when it is so strong."
            if is_strong
            else "The HAC errors allow for that."
        )
        advice = "Model the changes with diff(), or offer a lag of the response." * is_strong
        return Finding("serial_correlation", "caution" if is_strong else "note", Message("{} {}", fact, effect), advice)
    how = Message("Model the changes with diff(), offer a lag of the response, or use {}.", Setting("cov_type", "HAC"))
    if not has_time:
        how = Message(
            "For a time series, give {}; for rows that are listed group by group, {}; if they are only sorted, {}.",
            *(Setting("time"), Setting("cluster"), Setting("time", False)),
        )
    elif options.cluster is not None:
        how = Message(
            "Clusters do not allow for shocks that all share: offer C({}) or other terms that follow them.",
            options.time_column or "period",
        )
    may_be_sorted = not has_time and _share_one_way(np.diff(selection.design.y[:_QUICK_ROWS])) > _NEARLY_SORTED
    is_serious = is_strong and not may_be_sorted and not selection.design.family.outcome.has_events
    if not has_time and abs(found.correlation) <= _WEAK:
        effect = "That is a weak likeness, but intervals and p-values may be somewhat off."
        return Finding("serial_correlation", "note", Message("{} {}", fact, effect), how)
    effect = "So the rows are not independent, and p-values and intervals are not valid"
    effect += ", nor is a validation on random folds." if is_serious and not has_time else "."
    return Finding("serial_correlation", "serious" if is_serious else "caution", Message("{} {}", fact, effect), how)


def uneven_periods(selection: Selection) -> Iterator[Finding]:
    """A lag counts rows, so one across a missing period reaches further back than the others."""
    design, name = selection.design, selection.options.time_column
    if name is None or not design.has_lags:
        return
    ticks, cluster = ticks_of(design.source[name], name), selection.options.cluster
    units = np.zeros(len(ticks)) if cluster is None else design.source[str(cluster)].factorize()[0]
    order = np.lexsort([ticks, units])
    steps = np.diff(ticks[order])[(np.diff(units[order]) == 0) & (units[order][1:] >= 0)]
    steps = steps[~np.isnan(steps)]
    # Weekends and holidays are no gaps in a series of trading days.
    if len(steps) and 0 < (long := int((steps > 1.5 * np.median(steps)).sum())) < len(steps) / 6:
        fact = Message(
            "{} skips periods in {:,} of {:,} steps. A lag counts rows, so there it reaches further back.",
            Name(name),
            long,
            len(steps),
        )
        yield Finding("skipped_periods", "caution", fact, "Add empty rows for the missing periods.")
