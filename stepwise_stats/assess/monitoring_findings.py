"""Findings about new rows. All periods share one chance of a false alarm, so more periods bring no more of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import isnan

import numpy as np

from stepwise_stats.assess.departures import LARGE_PSI, MANY_LOST, is_far_worse, miscalibration
from stepwise_stats.assess.drift import MISSING
from stepwise_stats.assess.finding import Finding, gravest_first
from stepwise_stats.assess.grading import understated
from stepwise_stats.assess.monitoring import Comparison, Outcomes
from stepwise_stats.errors import counted
from stepwise_stats.features.evaluation import Snag
from stepwise_stats.messages import Message, Name, joined
from stepwise_stats.model.frozen import Snags
from stepwise_stats.statistics import MEASURE_LABELS


@dataclass(frozen=True)
class PeriodName(Name):
    """A value of `by`, which a document may have its own name for."""


def monitoring_findings(comparison: Comparison) -> list[Finding]:
    checks = _worse, _miscalibrated, _grades, _drift, _unscored, _without_outcomes, _weights
    return gravest_first(chain.from_iterable(check(comparison) for check in checks))


def _periods(comparison: Comparison, places: Sequence[int] | np.ndarray) -> Message:
    if comparison.periods.by is None:
        return Message("the new rows")
    if len(places) == len(comparison.nobs) > 2:
        return Message("all {} periods", len(places))
    names = [PeriodName(comparison.periods.labels[place]) for place in places]
    is_a_run = comparison.periods.every and len(places) == places[-1] - places[0] + 1 > 2
    if is_a_run and comparison.periods.labels[places[-1]] != MISSING:
        return Message("each period from {} to {}", names[0], names[-1])
    return joined(names, most=6)


def _looks(comparison: Comparison) -> int:
    return len(comparison.outcomes) + (len(comparison.outcomes) > 1)


def _worse(comparison: Comparison) -> Iterator[Finding]:
    family, yardstick, pooled = comparison.model.family, comparison.yardstick, comparison.pooled
    if pooled is None or not comparison.model.transforms:
        return
    measure = family.outcome.measures[0]
    before, source = yardstick.corrected.get(measure, np.nan), "in training, once corrected for the search,"
    if isnan(before):
        before, source = yardstick.performance[measure], "on the training rows"

    def is_worse(own: Outcomes) -> bool:
        return is_far_worse(family, before, yardstick.error, own.figures[measure], own.scored, _looks(comparison))

    falls = [
        Message("{:.3f} in {}", own.figures[measure], _periods(comparison, [place]))
        for place, own in comparison.outcomes.items()
        if is_worse(own)
    ]
    if not falls and is_worse(pooled):
        falls = [Message("{:.3f} over all periods together", pooled.figures[measure])]
    if falls:
        label, after = MEASURE_LABELS[measure], joined(falls, most=5)
        yield Finding("worse", "caution", Message("{} falls from {:.3f} {} to {}.", label, before, source, after))


def _miscalibrated(comparison: Comparison) -> Iterator[Finding]:
    family, training = comparison.model.family, comparison.yardstick.performance

    def fault(own: Outcomes) -> str:
        return miscalibration(family, own.scored, own.figures, training, _looks(comparison))

    if faults := {place: found for place, own in comparison.outcomes.items() if (found := fault(own))}:
        *others, last = faults
        fact = Message("In {}, the model {}.", _periods(comparison, [last]), faults[last])
        if others:
            fact = Message("{} It is miscalibrated in {} too.", fact, _periods(comparison, others))
        yield Finding("miscalibrated", "caution", fact)
    elif comparison.pooled and (found := fault(comparison.pooled)):
        yield Finding("miscalibrated", "caution", f"Over all periods together, the model {found}.")


def _grades(comparison: Comparison) -> Iterator[Finding]:
    if comparison.model.rating.grades and comparison.pooled:
        labels = dict(enumerate(comparison.grade_labels))
        looks = _looks(comparison) * len(labels)
        faults = {
            at: fault
            for at, own in comparison.outcomes.items()
            if (fault := understated(own.grades.rename(labels), looks))
        }
        if faults:
            *others, last = faults
            fact = Message("In {}, {}.", _periods(comparison, [last]), faults[last])
            more = Message(" It does in {} too.", _periods(comparison, others)) if others else ""
            yield Finding("grade_understated", "caution", Message("{}{}", fact, more))
        elif fault := understated(comparison.pooled.grades.rename(labels), looks):
            yield Finding("grade_understated", "caution", Message("Over all periods together, {}.", fault))


def _drift(comparison: Comparison) -> Iterator[Finding]:
    worst = np.where(comparison.shifted, comparison.psi, 0).max(axis=1)
    for place in sorted(np.flatnonzero(worst), key=lambda place: (place > 0, -worst[place])):
        periods = np.flatnonzero(comparison.shifted[place])
        name = Name(comparison.yardstick.baselines[place].name) if place else "the score"
        size = "is over {limit} in {where}, and reaches {psi:.2f}" if len(periods) > 1 else "is {psi:.2f} in {where}"
        index = Message(size, limit=LARGE_PSI, where=_periods(comparison, periods), psi=worst[place])
        fact = Message("For {}, the population stability index {}.", name, index)
        yield Finding("driver_drift" if place else "score_drift", "caution", fact)


def _unscored(comparison: Comparison) -> Iterator[Finding]:
    snags = Snags(Counter({snag: int(rows.sum()) for snag, rows in comparison.snags.items()}), comparison.unseen)
    model = comparison.model
    lags = {Snag("gap", n.ref.shown()) for transform in model.transforms for n in transform.inputs if n.ref.lag}
    only_lags = all(snag in lags or snag.cause == "extrapolated" for snag in snags.rows)
    if only_lags and 0 < snags.unscored <= max(lag.periods for lag in model.lags):
        fact = Message("The lags leave {} at the start without a score.", counted(snags.unscored, "row"))
        yield Finding("unscored_rows", "note", fact)
    elif snags.unscored:
        total, many = comparison.nobs.sum(), comparison.unscored >= np.maximum(MANY_LOST * comparison.nobs, 10)
        fact = Message(
            "{:,} of {} could not be scored: {}.", snags.unscored, counted(total, "row"), joined(snags.causes())
        )
        if many.any() and len(many) > 1:
            where = _periods(comparison, np.flatnonzero(many))
            fact = Message("{} That is {:.0%} or more of the rows in {}.", fact, MANY_LOST, where)
        yield Finding("unscored_rows", "caution" if many.any() or snags.unscored >= MANY_LOST * total else "note", fact)
    for (cause, name), count in snags.rows.items():
        if cause == "extrapolated":
            fact = Message("For {}, {} is past its outer knots, and can be far off.", counted(count, "row"), Name(name))
            yield Finding("extrapolated", "note", fact)


def _without_outcomes(comparison: Comparison) -> Iterator[Finding]:
    if comparison.lacks_code:
        fact = Message("{} runs Python code of its own, which a record cannot hold.", comparison.model.response.label)
        yield Finding("outcomes_unread", "caution", fact, "To measure performance, compute it as a column and rerun.")
    scored = comparison.nobs - comparison.unscored
    if partial := [place for place, own in comparison.outcomes.items() if own.figures["nobs"] < scored[place]]:
        fact = Message(
            "In {}, only {:,} of {} have an outcome. If some outcomes come sooner, these are no fair sample.",
            _periods(comparison, partial),
            sum(comparison.outcomes[place].figures["nobs"] for place in partial),
            counted(scored[partial].sum(), "scored row"),
        )
        yield Finding("outcomes_incomplete", "note", fact)


def _weights(comparison: Comparison) -> Iterator[Finding]:
    for role, name in comparison.yardstick.roles.items():
        if role not in comparison.roles:
            effect = "are taken as independent" if role == "cluster" else "count alike"
            fact = Message("The data lacks the run’s column {}, so its rows {}.", Name(name), effect)
            yield Finding("column_absent", "note", fact)
    if comparison.weightless:
        fact = Message("Left out for a weight of zero, or none: {}.", counted(comparison.weightless, "row"))
        yield Finding("zero_weights", "note", fact)
