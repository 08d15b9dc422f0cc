"""A Cox model's baseline hazard, which turns its linear predictor into the risk by any time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.families.cox import LEAST_HAZARD, risk_sets
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.messages import Message, Setting
from stepwise_stats.settings import number


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    times: list[np.ndarray]
    """Of each stratum's events, ascending."""
    hazards: list[np.ndarray]
    """Cumulative by each of those. It is Efron's, as R's survfit gives."""
    reference: np.ndarray
    """The linear predictor that each stratum's hazards are for."""
    last: float
    """The longest follow-up."""

    @classmethod
    def of(cls, data: ModelData, predictor: np.ndarray) -> "BaselineHazard":
        sets = risk_sets(data)
        rows, ((steps,), (top,)) = sets.follow_up, sets.at(np.zeros(1, int), predictor[None]).steps
        times, strata, reference = rows.time[rows.ends], rows.strata[rows.ends], np.zeros(rows.strata.max() + 1)
        reference[rows.strata] = top
        groups = np.split(np.lexsort([times, strata]), np.bincount(strata, minlength=len(reference)).cumsum()[:-1])
        hazards = [steps[own].cumsum() for own in groups]
        return cls([times[own] for own in groups], hazards, reference, float(rows.time.max()))

    def levels(self, at: Any) -> np.ndarray:
        """What each stratum adds to the linear predictor, to give the log of the cumulative hazard by this time."""
        if not 0 <= number("at", at) <= self.last:
            raise StepwiseError(
                Message("{} is outside the follow-up, where the data say nothing.", Setting("at", at)),
                f"Give a time from 0 to {self.last:g}.",
            )
        by_then = [
            own[: t.searchsorted(at, side="right")][-1:].sum() for t, own in zip(self.times, self.hazards, strict=True)
        ]
        return np.log(np.maximum(by_then, LEAST_HAZARD)) - self.reference
