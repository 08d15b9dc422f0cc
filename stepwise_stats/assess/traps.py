"""Ways in which the response gets into the columns or the weights, and makes the search's figures false."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.finding import Finding
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import read
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.selection import Selection

_FEWEST_ROWS, _PROBED, _QUICK_CELLS = 30, 1000, 200_000
_TOO_CLOSE, _TOO_ORDERLY, _LARGE_GROUP = 1e-6, 1e-4, 20
_BY_CHANCE = 1e-3


def weights_follow_outcome(selection: Selection) -> Iterator[Finding]:
    design, name = selection.design, str(selection.options.freq_weights)
    counts = design.rows.counts
    if counts is None or not design.response.events or design.rows.count < _FEWEST_ROWS:
        return
    # As given, since a holdout may have taken some copies of a row.
    given = np.asarray(read(design.column(name), ColumnRef(name)).values, float)
    of_events, of_others = given[design.y == 1], given[design.y == 0]
    if np.ptp(of_events) == np.ptp(of_others) == 0 and of_events[0] != of_others[0]:
        yield Finding(
            "weights_follow_outcome",
            "serious",
            Message(
                "{} is {:g} for every event and {:g} for every other row, so it looks like a correction for "
                "undersampling. Counted as repeats, the {:,} rows pass for {:,}, which lets noise in and flatters the "
                "validation.",
                *(Name(name), of_events[0], of_others[0], design.rows.census.count, selection.nobs),
            ),
            Message("Use {}.", Setting("sample_weights", name)),
        )


def encoded_columns(selection: Selection, quick: bool = False) -> list[str]:
    """The columns whose values were computed from the mean response of the rows that share them.

    `quick` looks only at the final model's columns, and in a long table only at the first few of those.
    """
    design = selection.design
    if design.prepared or design.rows.count < _FEWEST_ROWS:
        return []
    refs = (ref for term in (selection.final.terms if quick else design.terms) for ref in term.refs if not ref.lag)
    numbers = dict.fromkeys(r.column for r in refs if r.reading == "auto" and design.encoder.kinds[r] == "number")
    suspects = [name for name in numbers if _has_ties(design.source[name])]
    suspects = suspects[: _QUICK_CELLS // design.rows.count if quick else None]
    samples = [*_samples(selection)] if suspects else []
    columns = ((name, design.source[name].to_numpy(float, na_value=np.nan)) for name in suspects)
    return [name for name, own in columns if any(_is_encoding(own[rows], y, counts) for rows, y, counts in samples)]


def _has_ties(column: pd.Series) -> bool:
    probe = np.sort(column.iloc[:_PROBED].to_numpy(float, na_value=np.nan) if column.dtype.kind in "fiu" else [])
    return bool(np.count_nonzero(probe[1:] == probe[:-1]) > len(probe) / 50)


def _samples(selection: Selection) -> Iterator[tuple[np.ndarray | slice, np.ndarray, np.ndarray | None]]:
    """The rows that an encoding may have been learnt from: those fitted, or all that have a response."""
    design = selection.design
    yield design.rows.kept, design.y, design.rows.counts
    if design.rows.count < design.rows.total and design.rows.counts is None:
        try:
            y = design.response_of(design.frame(rows=slice(None)))
        except StepwiseError:  # Dropped rows may hold values that the response cannot take.
            return
        yield np.flatnonzero(~np.isnan(y)), y[~np.isnan(y)], None


def _is_encoding(values: np.ndarray, y: np.ndarray, counts: np.ndarray | None) -> bool:
    """Group means follow a real predictor only up to their sampling error. These follow it far more closely."""
    known = np.isfinite(values)
    codes, values = pd.factorize(values[known], sort=True)
    y, counts = y[known], None if counts is None else counts[known]
    # Years and counters are no encodings, and the means of a balanced panel follow them as closely as one.
    if len(values) < 2 or (not (values % 1).any() and np.mean(np.diff(values) == np.diff(values).min()) > 0.8):
        return False
    rows, weights = np.bincount(codes, counts), 1 if counts is None else counts
    means = np.bincount(codes, y * weights) / rows
    variances = np.bincount(codes, (y - means[codes]) ** 2 * weights) / np.maximum(rows - 1, 1)
    if not variances.sum() > 1e-20 * (y @ y) or np.ptp(means) < 1e-9 * np.sqrt(variances.max()):
        return False
    groups = variances.sum() ** 2 / (variances @ variances)
    # A large group with one outcome has no weight of evidence of its own, and was given some other value.
    telling = rows * ((variances > 0) | ((rows > 1) & (rows < _LARGE_GROUP)))
    for fitted, parameters in _encodings(values, means, rows, y):
        misfit = telling @ (means - fitted) ** 2 / variances.sum()
        if (df := groups - parameters) >= 1 and misfit < 0.25 and special.chdtr(df, misfit * groups) < _TOO_CLOSE:
            return True
    with np.errstate(all="ignore"):
        steps = np.diff(means) / np.sqrt(variances.mean() * (1 / rows[1:] + 1 / rows[:-1]))
    in_order = (steps > 0).all() or (steps < 0).all()
    return bool(in_order and special.log_ndtr(np.abs(steps)).sum() < np.log(_TOO_ORDERLY))


def _encodings(
    values: np.ndarray, means: np.ndarray, rows: np.ndarray, y: np.ndarray
) -> Iterator[tuple[np.ndarray, int]]:
    """The means that the values stand for under each usual encoding, with the parameters that that takes."""
    yield values, 0
    yield _line(values, means, rows), 2
    if y.min() == 0 and y.max() == 1 and np.count_nonzero(mixed := (means > 0) & (means < 1)) > 1:
        overall = special.logit(rows @ means / rows.sum())
        yield from ((special.expit(own), 0) for own in (overall - values, overall + values, values))
        yield special.expit(_line(values, special.logit(np.where(mixed, means, 0.5)), rows * means * (1 - means))), 2


def _line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    x, middle = x - weights @ x / weights.sum(), weights @ y / weights.sum()
    return middle + x * ((weights * x) @ (y - middle) / ((weights * x) @ x))


def encodes_response(selection: Selection, quick: bool = False) -> Iterator[Finding]:
    if names := encoded_columns(selection, quick):
        yield Finding(
            "encodes_response",
            "serious",
            Message(
                "The values of {} were computed from the response, as a weight of evidence or a target encoding is. No "
                "fold or holdout of these rows can undo that, so every figure of performance is overstated.",
                joined(map(Name, names)),
            ),
            Message("Offer the raw columns with {}, or encode them in {}.", Setting("bins", True), Setting("prepare")),
        )


def _variance(selection: Selection) -> float:
    """Of the events for each unit of weight, if nothing predicts them."""
    rows = selection.design.rows
    weights = np.ones(rows.count) if rows.weights is None else rows.weights
    return np.average((selection.design.y - selection.mean) ** 2 * (weights if rows.is_sample else 1), weights=weights)


def _deviance(cells: np.ndarray, events: np.ndarray, others: np.ndarray) -> float:
    """Of a rate for each of the groups that `cells` puts these counts in."""
    sides = np.array([np.bincount(cells, own) for own in (events, others)])
    return 2 * (special.entr(sides).sum() - special.entr(sides.sum(axis=0)).sum())


def evidence_merged_away(selection: Selection) -> Iterator[Finding]:
    """A rare label is merged however it fares, and so is a number that runs against its trend."""
    design, binning = selection.design, selection.design.binning
    if binning is None or (learnt := design.learnt_bins) is None or design.rows.clusters is not None:
        return
    scale, names = selection.mean * (1 - selection.mean) / _variance(selection), []
    for term, place in binning.judged.items():
        if term.factors[0] in binning.replaced or learnt.iv[0, place] < (selection.options.min_iv or 0):
            bins, sides = learnt.bins[0, place], [own[0, place] for own in learnt.totals[:2]]
            none, merged, fine = (scale * _deviance(own, *sides) for own in (0 * bins, bins, np.arange(len(bins))))
            df = np.count_nonzero(sum(sides)) - learnt.filled[0, place]
            is_clear = df > 0 and special.chdtrc(df, merged - fine) < _BY_CHANCE / len(binning.cells)
            names += [term.label] * bool(is_clear and merged - fine - df > 2 * (none - merged))
    if names:
        yield Finding(
            "evidence_merged_away",
            "caution",
            Message(
                "The bins of {} hide most of what the values tell of the outcome, because a telling group is too small "
                "for a bin, or the event rate runs against the trend.",
                joined(map(Name, names)),
            ),
            Message("In {}, give a lower min_share or another trend; and check any sign.", Setting("bins")),
        )


def merged_noise(selection: Selection) -> Iterator[Finding]:
    """Merging many labels by their rates gains far more than the bins are charged, so AIC lets such noise in."""
    design, binning = selection.design, selection.design.binning
    if binning is None or design.learnt_bins is None:
        return
    rate, names, (events, others, _) = selection.mean, [], design.learnt_bins.totals
    for term in selection.final.terms:
        if (bins := design.evidence.get(term)) and bins.column.kind == "label":
            place = binning.replaced[term.factors[0]]
            rows = (events + others)[0, place]
            excess = events[0, place] - rate * rows
            pearson = (excess[rows > 0] ** 2 / rows[rows > 0]).sum() / _variance(selection)
            labels = np.count_nonzero(rows)
            names += [term.label] * bool(
                labels > max(len(bins.labels), 6) and special.chdtrc(labels - 1, pearson) > 0.05
            )
    if names:
        yield Finding(
            "merged_noise",
            "caution",
            Message(
                "The event rates of the labels of {} differ no more than chance would make them. Merging many labels "
                "by those rates makes even noise look strong.",
                joined(map(Name, names)),
            ),
            Message("Group the labels by what they mean beforehand, or use {}.", Setting("criterion", "bic")),
        )
