"""Performance as a journal prints it: with intervals, and by threshold."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.accuracy import by_threshold
from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.samples import TRAINING
from stepwise_stats.report.content import Content
from stepwise_stats.report.views.performance import sample_label

_ROUND = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_MOST_THRESHOLDS = 7


class Accuracy:
    def __init__(self, assessment: Assessment, content: Content) -> None:
        self._assessment, self._content = assessment, content
        scored = assessment.samples.scored
        usable = [name for name in list(scored)[1:] if len(scored[name].y) and np.ptp(scored[name].y) > 0]
        self._name = [*usable, TRAINING][0]
        self.sample, self.is_apparent = sample_label(self._name), not usable
        """The sample that thresholds are judged on: the first holdout, or else the fitted rows."""
        self.scored = scored[self._name]

    @property
    def limits(self) -> list[dict[str, np.ndarray]]:
        """For each sample, by measure."""
        return list(self._assessment.accuracy.intervals.values())

    @property
    def corrected_limits(self) -> dict[str, np.ndarray]:
        """The apparent limits, moved by the optimism. None in time, where the test is of other periods altogether."""
        validation = self._assessment.validation
        optimism = {} if validation is None else validation.performance["optimism"].to_dict()
        unknown = np.nan if validation and validation.timeline else 0
        return {name: self.limits[0][name] - shift + unknown for name, shift in optimism.items()}

    @property
    def calibration(self) -> dict[str, pd.DataFrame]:
        return self._assessment.accuracy.calibration

    @cached_property
    def thresholds(self) -> list[dict[str, Any]]:
        """The reader's; or else round ones among the middle of the predictions."""
        low, high = self.scored.quantiles(self.scored.prediction, [0.15, 0.98])
        inside = _ROUND[(low <= _ROUND) & (high >= _ROUND)]
        nearest = np.argsort(np.abs(np.log(inside / self.scored.mean(self.scored.y))))[:_MOST_THRESHOLDS]
        cuts = self._content.thresholds or inside[nearest].tolist() or [float(f"{(low + high) / 2:.2g}")]
        return by_threshold(self.scored, sorted(set(cuts))).to_dict("records")

    @property
    def decision_curve(self) -> pd.DataFrame:
        top = min(0.95, max([float(self.scored.quantiles(self.scored.prediction, 0.99)), *self._content.thresholds]))
        return by_threshold(self.scored, np.linspace(0, top, 81)[1:])
