"""Kinds of outcome: how a response of each kind is sampled, judged and shown, whichever model is fitted to it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Outcome:
    name: str
    has_events: bool
    """Whether each row is an event or not. Folds then share the events out, and the rarer class limits the model."""
    measures: tuple[str, ...]
    """The measures that validation corrects, the headline first."""
    chance: float
    """The headline measure of a model that knows nothing."""
    leak_ratio: float
    """A term that alone divides the deviance by this much probably holds the answer."""
    fit: str
    """The statistic shown beside AIC and BIC."""
    summary: tuple[str, ...]
    """The measures that a document gives for each sample."""
    performance_plots: tuple[str, ...]
    diagnostic_plots: tuple[str, ...]

    is_yes_or_no: bool = False
    """Whether the prediction is the probability of an event that each row has or has not."""

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """What folds and holdouts spread evenly."""
        return y if self.has_events else None


CONTINUOUS = Outcome(
    name="continuous",
    has_events=False,
    measures=("r2", "rmse", "mae", "calibration_slope"),
    chance=0.0,
    leak_ratio=100.0,
    fit="adj_r2",
    summary=("r2", "rmse", "mae", "calibration_slope"),
    performance_plots=("observed", "calibration"),
    diagnostic_plots=("residuals", "qq", "scale", "influence"),
)
BINARY = Outcome(
    name="binary",
    has_events=True,
    measures=("auc", "brier", "log_loss", "calibration_slope"),
    chance=0.5,
    leak_ratio=10.0,
    fit="auc",
    summary=("auc", "gini", "ks", "brier", "calibration_slope"),
    performance_plots=("roc", "calibration"),
    diagnostic_plots=("binned_residuals", "influence"),
    is_yes_or_no=True,
)
