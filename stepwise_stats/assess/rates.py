"""The level of an outcome with no model: a mean, a rate per unit of exposure, or a Kaplan-Meier risk."""

import numpy as np

from stepwise_stats.fitting.measuring import observed
from stepwise_stats.outcomes import Outcome
from stepwise_stats.outcomes.exposure import Exposure


def mean_exposure(outcome: Outcome, exposure: Exposure, weights: np.ndarray | None) -> float:
    """What turns a mean over these rows into a rate. 1 where there are no rates."""
    if not outcome.has_rates or exposure.offset is None:
        return 1.0
    return float(np.average(np.exp(exposure.offset), weights=weights))


def observed_level(outcome: Outcome, y: np.ndarray, exposure: Exposure, weights: np.ndarray | None) -> float:
    mean = np.average(observed(y, weights, exposure), weights=weights)
    if exposure.time is not None:
        mean = np.round(mean, 12)  # So that a curve that falls to 0 gives exactly 1.
    return float(mean / mean_exposure(outcome, exposure, weights))
