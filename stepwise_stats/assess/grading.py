"""Back-tests of rating grades, or of any other groups of predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.scored import Scored
from stepwise_stats.messages import Message, joined

_LEVEL = 0.01


def by_group(scored: Scored, positions: np.ndarray) -> pd.DataFrame:
    """`nobs`, `predicted` and `observed`, indexed by the positions that occur."""
    groups, places = np.unique(positions, return_inverse=True)
    total, predicted = (np.bincount(places, scored.row_weights * v) for v in (1, scored.prediction))
    nobs = np.bincount(places, scored.counts).astype(int)
    return pd.DataFrame({"nobs": nobs, "predicted": predicted / total, "observed": scored.observed_in(places)}, groups)


def back_test(scored: Scored, positions: np.ndarray) -> pd.DataFrame:
    """`by_group`, with the events and the Jeffreys test: the chance that the true rate is at most the predicted one,
    under Beta(events + 1/2, non-events + 1/2)."""
    table = by_group(scored, positions)
    table.insert(1, "events", np.bincount(positions, scored.counts * scored.y)[table.index].round().astype(int))
    rows = np.array([_effective_rows(scored, positions == group, table["observed"][group]) for group in table.index])
    events = rows * table["observed"]
    return table.assign(pvalue=special.betainc(events + 0.5, rows - events + 0.5, table["predicted"]))


def _effective_rows(scored: Scored, members: np.ndarray, rate: float) -> float:
    """The independent, unweighted rows that would tell the rate as well (Korn and Graubard)."""
    weights, counts = scored.row_weights[members], scored.counts[members]
    if scored.groups is None and (weights == counts).all():
        return float(counts.sum())
    variance = replace(scored, weights=scored.row_weights * members).error(scored.y).size ** 2
    kish = weights.sum() ** 2 / (weights**2 / counts).sum()
    if not variance > 0:
        return float(kish)
    return float(
        rate * (1 - rate) / variance if scored.groups is None else min(rate * (1 - rate) / variance, counts.sum())
    )


def understated(table: pd.DataFrame, looks: int) -> Message | None:
    """A clause about the grades of a back-test that have too many events. `looks` tests share one false alarm."""
    failed = table[table["pvalue"] < _LEVEL / looks]
    grades = [
        Message("{} ({:.2%} against {:.2%} predicted)", grade, row["observed"], row["predicted"])
        for grade, row in failed.iterrows()
    ]
    return Message("the Jeffreys test finds too many events in grade {}", joined(grades)) if grades else None
