"""Findings about a validation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from stepwise_stats.assess.finding import Finding
from stepwise_stats.errors import counted
from stepwise_stats.fitting.tails import log_chi2_tail
from stepwise_stats.messages import Message, Name, joined
from stepwise_stats.statistics import MEASURE_LABELS

if TYPE_CHECKING:
    from stepwise_stats.assess.validation import Validation

# Shares of the apparent gain over chance.
_LARGE_OPTIMISM, _CLEARLY_WORSE = 0.2, 0.01
_STABLE_TERM, _STABLE_MODEL = 0.6, 0.2


def validation_findings(validation: "Validation") -> Iterator[Finding]:
    label, chance = MEASURE_LABELS[validation.measure], validation.selection.problem.family.outcome.chance
    apparent, optimism, corrected, full = validation.performance.loc[validation.measure]
    free = validation.inclusion[validation.inclusion["selected"]]
    if len(free) and corrected <= chance:
        yield Finding(
            "no_better_than_noise",
            "serious",
            f"On new rows the search does no better than chance: {label} is {corrected:.3f}, against "
            f"{apparent:.3f} on the fitted rows.",
        )
    elif len(free) and (by_noise := _share_of_noise_as_good(validation, apparent)) > 0.05:
        yield Finding(
            "no_better_than_noise",
            "serious",
            f"The same search reaches the apparent {label} of {apparent:.3f} in {by_noise:.0%} of shuffles of the "
            "response, where there is nothing to find.",
        )
    if len(free) and optimism > _LARGE_OPTIMISM * (apparent - chance):
        yield Finding(
            "large_optimism",
            "caution",
            f"{label} falls from {apparent:.3f} on the fitted rows to {corrected:.3f} on new ones.",
            "Quote the second.",
        )
    if full > max(corrected + _CLEARLY_WORSE * (apparent - chance), chance):
        yield Finding(
            "no_better_than_full_model",
            "note",
            f"The model with every candidate predicts better: {label} {full:.3f}, against {corrected:.3f}. The "
            "selection buys simplicity, not accuracy.",
        )
    recurs = validation.models.loc[validation.models["selected"], "frequency"].sum()
    shaky = [
        Message("{} ({:.0%})", Name(term), frequency)
        for term, frequency in free["frequency"].items()
        if frequency < _STABLE_TERM
    ]
    share = f"{recurs:.0%}" if recurs >= 0.01 else "under 1%" if recurs else "none"
    if shaky or recurs < _STABLE_MODEL:
        yield Finding(
            "unstable_choice",
            "caution",
            Message(
                "{} chose {}, and this one in {} of them.{}",
                counted(len(validation.selections), "resample"),
                counted(len(validation.models), "different model"),
                share,
                Message(" Least secure: {}.", joined(shaky[::-1], most=5)) if shaky else "",
            ),
        )
    if validation.failed:
        total = validation.resamples + validation.folds * validation.repeats
        yield Finding(
            "failed_resamples",
            "serious" if validation.failed > total / 10 else "note",
            f"The search could not run in {validation.failed} of {total} resamples and folds, which are left out.",
        )
    if validation.unseen:
        yield Finding(
            "unseen_levels",
            "note",
            f"A row had a level that its resample lacked {counted(validation.unseen, 'time')}. The commonest level "
            "stood in.",
        )


def _share_of_noise_as_good(validation: "Validation", apparent: float) -> float:
    """No shuffling is needed if noise could not fit so well even with every candidate."""
    figures, sample = validation.selection.final.figures, validation.selection.problem.data
    ratio = np.maximum(2 * (figures.llf - figures.null_llf), 0)
    beyond_noise = log_chi2_tail(ratio, np.array([sample.width]))[0] < np.log(1e-6)
    if beyond_noise and sample.clusters is None and sample.nobs[0] > 5 * sample.width:
        return 0.0
    return float((validation.noise[validation.measure] >= apparent).mean())
