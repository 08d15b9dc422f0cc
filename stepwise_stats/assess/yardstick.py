"""What later rows are compared with: summaries of the training rows, and none of the rows themselves."""

from dataclasses import dataclass

from stepwise_stats.assess.departures import Dependence, headline_error, measured
from stepwise_stats.assess.drift import Baseline
from stepwise_stats.assess.samples import TRAINING, Samples
from stepwise_stats.assess.scored import Error
from stepwise_stats.assess.validation import Validation

ROLES = ("weights", "freq_weights", "cluster")


@dataclass(frozen=True)
class Yardstick:
    baselines: list[Baseline]
    """Of the score, and then of each driver."""
    dependence: list[Dependence]
    """One for each baseline."""
    performance: dict[str, float]
    error: Error
    """Of the headline measure."""
    corrected: dict[str, float]
    """The measures corrected for the search. Empty if it was not validated."""
    roles: dict[str, str]
    """The run's columns of weights and clusters, by option."""

    @classmethod
    def of(cls, samples: Samples, validation: Validation | None) -> "Yardstick":
        design, options, scored = samples.selection.design, samples.selection.options, samples.scored[TRAINING]
        dependence = [Dependence(0.0, 1.0)] * len(samples.baselines)
        if scored.groups is not None:
            columns = zip(samples.baselines, samples.raw_columns(design.frame()), strict=True)
            dependence = [Dependence.of(own.positions(column), scored.counts, scored.groups) for own, column in columns]
        return cls(
            samples.baselines,
            dependence,
            {name: float(value) for name, value in measured(design.family, scored).items()},
            headline_error(design.family, scored),
            validation.performance["corrected"].to_dict() if validation else {},
            {role: str(getattr(options, role)) for role in ROLES if getattr(options, role) is not None},
        )
