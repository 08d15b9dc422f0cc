"""How rows get their offset and their stratum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.factors import Factor
from stepwise_stats.features.repeats import order_statistics
from stepwise_stats.features.response import Response
from stepwise_stats.features.transform import Learnt, Transform, with_levels
from stepwise_stats.messages import Message, Setting
from stepwise_stats.outcomes.exposure import Exposure


@dataclass(frozen=True, eq=False)
class Exposing:
    offsets: tuple[Transform, ...] = ()
    strata: tuple[Transform, ...] = ()
    combinations: tuple[tuple[int, ...], ...] = ()
    """Each stratum, as the positions of its levels. Ascending."""
    horizon: float | None = None

    @classmethod
    def learn(cls, offsets: list[Factor], strata: list[Factor], learn: Callable[[Factor], Learnt]) -> "Exposing":
        added, grouping = ([with_levels(learn(factor), None) for factor in own] for own in (offsets, strata))
        for transform, _ in added:
            if transform.levels or transform.width != 1:
                raise StepwiseError(f"The offset {transform.label} must give one number for each row.")
        found = np.unique([codes for _, codes in grouping], axis=1).T.tolist() if grouping else []
        return cls(tuple(own for own, _ in added), tuple(own for own, _ in grouping), tuple(map(tuple, found)))

    @property
    def transforms(self) -> tuple[Transform, ...]:
        return (*self.offsets, *self.strata)

    def offset(self, rows: Rows) -> np.ndarray | None:
        return np.sum([transform(rows)[:, 0] for transform in self.offsets], axis=0) if self.offsets else None

    def stratum(self, rows: Rows) -> np.ndarray | None:
        """0 for a row that has none, as `rows` then notes."""
        if not self.strata:
            return None
        codes, sizes = (
            np.array([transform(rows) for transform in self.strata]),
            [len(t.levels or ()) for t in self.strata],
        )
        known, keys = (np.ravel_multi_index(own, sizes, "clip") for own in (np.transpose(self.combinations), codes))
        found = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        rows.note(
            "unseen", " and ".join(t.label for t in self.strata), (known[found] != keys) & (codes >= 0).all(axis=0)
        )
        return found

    def has_stratum(self, rows: Rows) -> np.ndarray:
        """No other stratum's baseline can stand in for one that was never seen."""
        self.stratum(rows)
        return ~rows.unscorable

    def of(self, rows: Rows, response: Response) -> Exposure:
        return Exposure(self.offset(rows), response.times(rows), self.stratum(rows), self.horizon)


def require_comparisons(exposure: Exposure, y: np.ndarray) -> None:
    if exposure.strata is not None and np.bincount(exposure.strata)[exposure.strata[y > 0]].max() == 1:
        raise StepwiseError(
            "Every event is alone in its stratum, so there is no row to compare it with.",
            "Give strata() a column of groups, such as the site or the matched set.",
        )


def choose_horizon(times: np.ndarray, y: np.ndarray, counts: np.ndarray | None, given: float | None) -> float:
    """By default the median time to two digits, unless that comes before the first event."""
    first, last = times[y > 0].min(), times.max()
    if given is None:
        median = float(
            np.quantile(times, 0.5, method="inverted_cdf")
            if counts is None
            else order_statistics(times, counts, (counts.sum() - 1) // 2)
        )
        return float(min(max(float(f"{median:.2g}"), first), last))
    if not first <= given <= last:
        raise StepwiseError(
            Message("{} is outside the follow-up.", Setting("horizon", given)),
            f"Give a time from the first event, {first:g}, to the last time, {last:g}.",
        )
    return given
