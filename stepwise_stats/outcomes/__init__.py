"""Kinds of outcome: how a response of each kind is sampled, judged and shown, whichever model is fitted to it."""

from dataclasses import dataclass, replace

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

    is_timed: bool = False
    """Whether each row is followed until its event or its censoring. Predictions are then risks by a horizon."""
    separation: str = "Separation: some rows are predicted perfectly through {}."
    """Why coefficients can be infinite."""
    in_percent: bool = False
    """Whether predictions lie between 0 and 1."""
    has_rates: bool = False
    """Whether an offset is the logarithm of an exposure, to which predictions are in proportion."""

    def limiting(self, events: float, nobs: float) -> tuple[float, str]:
        """How many cases bound what a model can learn, and what they are."""
        if self.is_timed or (self.has_events and 2 * events <= nobs):
            return events, "events"
        return (nobs - events, "non-events") if self.has_events else (nobs, "rows")

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """What folds and holdouts spread evenly."""
        return y if self.has_events or self.is_timed else None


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
    in_percent=True,
)
COUNT = Outcome(
    name="count",
    has_events=False,
    measures=("deviance_explained", "rmse", "mae", "calibration_slope"),
    chance=0.0,
    leak_ratio=1000.0,
    fit="deviance_explained",
    summary=("deviance_explained", "rmse", "mae", "calibration_slope"),
    performance_plots=("observed", "calibration"),
    diagnostic_plots=("binned_residuals", "influence"),
    separation="Some rows have no events, and {} sets them apart.",
    has_rates=True,
)
AMOUNT = replace(COUNT, name="amount", leak_ratio=100.0)
SHARE = replace(AMOUNT, name="share", separation=BINARY.separation, in_percent=True, has_rates=False)
SURVIVAL = Outcome(
    name="survival",
    has_events=False,
    measures=("c_index", "brier", "observed_to_predicted", "calibration_slope"),
    chance=0.5,
    leak_ratio=3.0,
    fit="c_index",
    summary=("c_index", "brier", "observed_to_predicted", "calibration_slope"),
    performance_plots=("predictions", "calibration"),
    diagnostic_plots=("residuals", "influence"),
    in_percent=True,
    is_timed=True,
    separation="Some rows have no events while the others are at risk, and {} sets them apart.",
)
