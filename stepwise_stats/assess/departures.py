"""Whether new rows depart from the training rows. A difference counts only if it is both large and beyond chance.

`looks` is the number of comparisons that share one chance of a false alarm.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.drift import Baseline
from stepwise_stats.assess.scored import Error, Scored
from stepwise_stats.families import Family
from stepwise_stats.features.copies import find_copies, kept_together
from stepwise_stats.fitting.measuring import measure_named

LEVEL, _LEVEL_OF_MEAN = 0.002, 0.005
MANY_LOST = 0.10
LARGE_PSI = 0.25
# A share of the expected count of the rarer outcome, or of the training RMSE.
_EVENTS_OFF, _MEAN_OFF = 0.15, 0.25
_SLOPE_OFF = 1.5
# A share of the gain over chance.
_FAR_WORSE = 0.25
# Copies are allowed for once they inflate a mean's variance by this factor.
_COPIES_MATTER = 1.2

Figures = Mapping[str, float]


def dependent_rows(columns: Iterable[Any], clusters: Any, counts: np.ndarray) -> np.ndarray | None:
    """Codes of the rows that share a cluster or are copies in these columns, or None if all are independent."""
    copies = find_copies(columns, counts)
    if copies is not None:
        sizes = np.bincount(copies, counts)
        copies = copies if sizes @ sizes > _COPIES_MATTER * counts.sum() else None
    return kept_together(
        copies, None if clusters is None else pd.factorize(pd.Series(clusters), use_na_sentinel=False)[0]
    )


def measured(family: Family, scored: Scored) -> dict[str, float]:
    """One sample's row of a table of performance."""
    names = [name for name in family.outcome.measures if name != "calibration_slope"]
    row = {"nobs": int(scored.counts.sum()), "mean": scored.mean(scored.y)}
    row |= scored.discrimination() if "auc" in names else scored.concordance_figures() if "c_index" in names else {}
    for name in (name for name in (*names, "calibration_intercept", "calibration_slope") if name not in row):
        row[name] = scored.measured(family, name)
    return row


def miscalibration(family: Family, scored: Scored, figures: Figures, training: Figures, looks: int = 1) -> str:
    """What the model does wrong, as the rest of a sentence that starts "the model"; or nothing."""
    faults = _level_fault(family, scored, figures, training, looks), _slope_fault(family, scored, figures, looks)
    return ". It also ".join(filter(None, faults))


def _level_fault(family: Family, scored: Scored, figures: Figures, training: Figures, looks: int) -> str:
    seen, expected = figures["mean"], scored.mean(scored.prediction)
    error = scored.error(scored.y - scored.prediction)
    if family.outcome.has_events:
        rows, large = figures["nobs"], _EVENTS_OFF * min(expected, 1 - expected)
        # With few events, their own spread understates what chance can do.
        binomial = np.sqrt(scored.mean(family.variance(scored.predictor)) / rows)
        error = Error(max(error.size, binomial), error.df)
        fault = f"expects {expected * rows:,.0f} events, and there are {seen * rows:,.0f}"
    elif family.outcome.is_timed:
        large = _EVENTS_OFF * min(expected, 1 - expected)
        error = Error(
            max(error.size, np.sqrt(scored.mean(family.variance(scored.predictor)) / figures["nobs"])), error.df
        )
        fault = f"predicts a risk of {expected:.1%} by time {scored.exposure.horizon:,g}, and it is {seen:.1%}"
    else:
        large = _MEAN_OFF * training["rmse"]
        large = large if family.least_squares else min(large, _EVENTS_OFF * expected)
        digits = int(np.clip(3 + np.log10(max(abs(seen), 1e-300) / max(abs(seen - expected), 1e-300)), 4, 15))
        digits = max(digits, len(f"{max(abs(seen), abs(expected)):.0f}"))
        fault = f"predicts a mean of {expected:,.{digits}g}, and it is {seen:,.{digits}g}"
    return fault if abs(seen - expected) > max(error.reach(_LEVEL_OF_MEAN / looks), large, 1e-9 * abs(seen)) else ""


def _slope_fault(family: Family, scored: Scored, figures: Figures, looks: int) -> str:
    slope = figures["calibration_slope"]
    if not (slope < 1 / _SLOPE_OFF or slope > _SLOPE_OFF):
        return ""
    # The score test of a slope of 1, once the level is right.
    predictor = scored.predictor + figures["calibration_intercept"]
    terms = predictor - scored.exposure.offset_in()
    terms = terms - np.average(terms, weights=scored.row_weights * family.weight(predictor))
    scores = family.score(scored.y, predictor) * terms
    error = scored.error(scores)
    if family.outcome.has_events or family.assumes_dispersion:
        information = scored.mean(family.weight(predictor) * terms**2)
        error = Error(max(error.size, np.sqrt(information / figures["nobs"])), error.df)
    how = "the wrong way round" if slope < 0 else "too extreme" if slope < 1 else "too cautious"
    fault = f"makes predictions that are {how}: the calibration slope is {slope:.2f}, where 1 is right"
    return fault if abs(scored.mean(scores)) > error.reach(LEVEL / looks) else ""


def headline_error(family: Family, scored: Scored) -> Error:
    """Of AUC, the C-index, or a share of the deviance such as R²."""
    if family.outcome.has_events:
        return scored.auc_error
    if family.outcome.is_timed:
        # A few pairs that all go one way have no spread of their own, so it is at least that of ranks by chance.
        error, events = scored.concordance[1], scored.counts @ scored.response
        return Error(max(error.size, float(12 * max(events, 1)) ** -0.5), error.df)
    with np.errstate(all="ignore"):
        null = np.zeros((1, len(scored.y))) + scored.exposure.offset_in()
        null = null[0] + measure_named(family, "calibration_intercept", scored.exposure)(scored.y, null, scored.weights)
        unexplained, total = family.loss(scored.y, scored.predictor), family.loss(scored.y, null)
        spread = np.float64(scored.mean(total))
        return scored.error((unexplained - total * scored.mean(unexplained) / spread) / spread)


def is_far_worse(family: Family, before: float, error: Error, after: float, scored: Scored, looks: int = 1) -> bool:
    """Of the headline measure: `before` with its `error`, and `after` on the rows `scored`."""
    if not before - after > _FAR_WORSE * (before - family.outcome.chance):
        return False
    return bool(
        before - after > np.hypot(error.reach(LEVEL / looks), headline_error(family, scored).reach(LEVEL / looks))
    )


class Dependence(NamedTuple):
    """How far the training rows are from independent. It is learnt there, where no shift is mixed up with it."""

    pairing: float
    likeness: float
    """The intraclass correlation of bins: how much more often than by chance two rows of a group share one."""

    @classmethod
    def of(cls, positions: np.ndarray, counts: np.ndarray, groups: np.ndarray | None) -> "Dependence":
        if groups is None:
            return cls(0.0, 1.0)
        cells = pd.factorize(groups * (positions.max() + 1) + positions)[0]
        same, pairs = ((np.bincount(codes, counts) ** 2).sum() - counts.sum() for codes in (cells, groups))
        chance = ((np.bincount(positions, counts) / counts.sum()) ** 2).sum()
        likeness = float(np.clip((same / pairs - chance) / (1 - chance), 0, 1)) if pairs and chance < 1 else 1.0
        return cls(pairing(counts, groups), likeness)


def pairing(counts: np.ndarray, groups: np.ndarray | None) -> float:
    """The chance that two rows are of one group."""
    return (
        0.0 if groups is None else float(((np.bincount(groups, counts) ** 2).sum() / counts.sum() - 1) / counts.sum())
    )


def is_shifted(baseline: Baseline, training: Dependence, sizes: np.ndarray, new_pairing: float, looks: int) -> bool:
    """A test of equal shares in training and in `sizes`, with Rao and Scott's correction for groups."""
    # Later rows have later dates, which is no news.
    if baseline.kind == "date" or not baseline.psi_of_sizes(sizes) > LARGE_PSI:
        return False
    table = np.array([np.array(baseline.training) * baseline.rows, sizes])
    table, rows = table[:, table.sum(axis=0) > 0], table.sum(axis=1)
    expected, df, own = np.outer(rows, table.sum(axis=0)) / rows.sum(), table.shape[1] - 1, (1 / rows).sum()
    # One row in a rare bin inflates Pearson's statistic, and many thin bins the likelihood ratio.
    statistic = own * min(((table - expected) ** 2 / expected).sum(), 2 * special.xlogy(table, table / expected).sum())
    alike, shared = df * training.likeness, training.pairing + new_pairing
    # The statistic's mean and half its variance, if the likeness lies in as few directions as it can.
    mean = df * own + shared * alike
    spread = df * own**2 + 2 * own * shared * alike + shared**2 * min(alike, alike**2)
    return bool(special.chdtrc(mean**2 / spread, statistic * mean / spread) < LEVEL / looks)
