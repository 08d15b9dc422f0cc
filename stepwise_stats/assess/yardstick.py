"""What later rows are compared with: summaries of the training rows, and none of the rows themselves."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

from stepwise_stats.assess.departures import Dependence, headline_error, measured
from stepwise_stats.assess.drift import Baseline
from stepwise_stats.assess.samples import TRAINING, Samples
from stepwise_stats.assess.scored import Error
from stepwise_stats.assess.validation import Validation
from stepwise_stats.files.marks import NumberMarks
from stepwise_stats.options import WEIGHTS

ROLES = (*WEIGHTS, "cluster")
# Many levels that each have so few rows are names or identifiers.
_FEW_ROWS, _MANY_LEVELS = 5, 20


class Origin(NamedTuple):
    """What a result and a record both know of their run's names."""

    labels: dict[str, str]
    known: list[str]
    """The columns and terms that the user's text may name."""
    marks: NumberMarks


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
        held = {level for transform in samples.selection.final.frozen.transforms for level in transform.levels or ()}
        baselines = [_without_identifiers(baseline, held) for baseline in samples.baselines]
        dependence = [Dependence(0.0, 1.0)] * len(baselines)
        if scored.groups is not None:
            columns = zip(baselines, samples.raw_columns(design.frame()), strict=True)
            dependence = [Dependence.of(own.positions(column), scored.counts, scored.groups) for own, column in columns]
        return cls(
            baselines,
            dependence,
            {name: float(value) for name, value in measured(samples.selection.final.family, scored).items()},
            headline_error(samples.selection.final.family, scored),
            validation.performance["corrected"].to_dict() if validation else {},
            {role: str(getattr(options, role)) for role in ROLES if getattr(options, role) is not None},
        )


def _without_identifiers(baseline: Baseline, held: set[Any]) -> Baseline:
    """A term such as I(name == "x") must not bring every name into a record. `held` are the model's own levels."""
    shares = zip(baseline.bins, baseline.training, strict=False)
    rare = {
        at for at, (level, share) in enumerate(shares) if level not in held and round(share * baseline.rows) < _FEW_ROWS
    }
    if baseline.kind != "label" or len(rare) <= _MANY_LEVELS:
        return baseline
    kept = [at not in rare for at in range(len(baseline.labels))]
    training = list(compress(baseline.training, kept))
    training[-2] += sum(baseline.training[at] for at in rare)
    bins, labels = tuple(compress(baseline.bins, kept)), tuple(compress(baseline.labels, kept))
    return replace(baseline, bins=bins, labels=labels, training=tuple(training))
