"""Findings about a validation."""

from collections.abc import Iterator

import numpy as np

from stepwise_stats.assess.family_findings import Dispersion
from stepwise_stats.assess.finding import Finding
from stepwise_stats.assess.validation_figures import ValidationFigures
from stepwise_stats.errors import counted, in_sentence
from stepwise_stats.fitting.tails import log_chi2_tail
from stepwise_stats.messages import Message, Name, joined
from stepwise_stats.statistics import MEASURE_LABELS

# Shares of the apparent gain over chance.
_LARGE_OPTIMISM, _CLEARLY_WORSE = 0.2, 0.01
_STABLE_TERM, _STABLE_MODEL = 0.6, 0.2
_ENOUGH_SHUFFLES = 20


def validation_findings(validation: ValidationFigures) -> Iterator[Finding]:
    for check in (_performance, _few_rows_decide, _stability, _copies, _resampling):
        yield from check(validation)


def _performance(validation: ValidationFigures) -> Iterator[Finding]:
    label, chance = MEASURE_LABELS[validation.measure], validation.selection.problem.family.outcome.chance
    row, chose = validation.performance.loc[validation.measure], bool(validation.selection.selected)
    apparent, corrected, full = row["apparent"], row["corrected"], row["full_model"]
    if chose and (by_noise := _share_of_noise_as_good(validation, apparent)) > 0.05:
        yield Finding(
            "no_better_than_noise",
            "serious",
            f"The same search reaches the apparent {in_sentence(label)} of {apparent:.3f} in {by_noise:.0%} of "
            "shuffles of the response, where there is nothing to find.",
        )
    elif chose and corrected <= chance and not (validation.deciding_rows and validation.typical > chance):
        # A small sample often puts a real effect's corrected figure below chance. So the shuffles have the last word,
        # unless they are too few, or inexact because they move clusters of unequal size or rotate a series.
        real = validation.resamples >= _ENOUGH_SHUFFLES and _rows_are_exchangeable(validation)
        yield Finding(
            "no_gain_on_new_rows" if real else "no_better_than_noise",
            "caution" if real else "serious",
            f"On held-out rows the search predicts no better than chance: {in_sentence(label)} is {corrected:.3f}, "
            f"against {apparent:.3f} on the fitted rows."
            + " That fit is more than shuffles of the response reach, so the association may still be real."
            * real,
        )
    if chose and apparent - corrected > _LARGE_OPTIMISM * (apparent - chance):
        yield Finding(
            "large_optimism",
            "caution",
            f"{label} falls from {apparent:.3f} on the fitted rows to {corrected:.3f} on held-out ones.",
            "Quote the second.",
        )
    if full > max(corrected + _CLEARLY_WORSE * (apparent - chance), chance):
        yield Finding(
            "no_better_than_full_model",
            "note",
            f"The model with every candidate predicts better: {in_sentence(label)} {full:.3f}, against "
            f"{corrected:.3f}. The selection buys simplicity, not accuracy.",
        )


def _few_rows_decide(validation: ValidationFigures) -> Iterator[Finding]:
    if few := validation.deciding_rows:
        one = len(few.rows) == 1
        yield Finding(
            "few_rows_decide",
            "caution",
            Message(
                "{} {} {:.0%} of the cross-validated error. When left out, {} predicted far off, through {}. {} is "
                "{:.3f} over all folds, and {:.3f} in the typical one.",
                counted(len(few.rows), "row"),
                "makes" if one else "make",
                few.share,
                "it is" if one else "they are",
                joined(map(Name, few.columns)),
                MEASURE_LABELS[validation.measure],
                validation.performance.loc[validation.measure, "corrected"],
                validation.typical,
            ),
            "Merge rare levels, transform far-off values, or exclude such a column.",
        )


def _stability(validation: ValidationFigures) -> Iterator[Finding]:
    chosen = validation.inclusion[validation.inclusion["selected"]]
    recurs = validation.models.loc[validation.models["selected"], "frequency"].sum()
    shaky = [
        Message("{} ({:.0%})", Name(term), frequency)
        for term, frequency in chosen["frequency"].items()
        if frequency < _STABLE_TERM
    ]
    share = f"{recurs:.0%}" if recurs >= 0.01 else "under 1%" if recurs else "none"
    if shaky or recurs < _STABLE_MODEL:
        yield Finding(
            "unstable_choice",
            "caution",
            Message(
                "{} chose {}, and {} of them chose this one.{}",
                counted(len(validation.selections), "resample"),
                counted(len(validation.models), "different model"),
                share,
                Message(" Least secure: {}.", joined(shaky[::-1], most=5)) if shaky else "",
            ),
        )


def _copies(validation: ValidationFigures) -> Iterator[Finding]:
    if validation.copies is not None:
        census = validation.selection.design.rows.whole
        rows, distinct = validation.selection.nobs, census.count if census else len(validation.copies)
        many = rows > 1.1 * distinct
        yield Finding(
            "copied_rows",
            "caution" if many else "note",
            f"Only {distinct:,} of the {rows:,} rows are distinct, and the rest match them too closely for chance. So "
            "a row and its copies share a fold and a resample."
            + " The search and its tests count every copy, which overstates the evidence."
            * many,
            "Drop the copies, unless they are separate cases.",
        )


def _resampling(validation: ValidationFigures) -> Iterator[Finding]:
    total = validation.resamples + validation.folds * validation.repeats
    if validation.failed:
        yield Finding(
            "failed_resamples",
            "serious" if validation.failed > total / 10 else "note",
            f"The search could not run in {validation.failed:,} of {total:,} resamples and folds, which are left out.",
        )
    if validation.unseen:
        yield Finding(
            "unseen_levels",
            "note",
            f"In {validation.unseen:,} of {total:,} resamples and folds, no row determined some effect of a chosen "
            "term, such as that of a rare level. The average effect stood in.",
        )


def _rows_are_exchangeable(validation: ValidationFigures) -> bool:
    return validation.selection.problem.data.clusters is None and validation.timeline is None


def _share_of_noise_as_good(validation: ValidationFigures, apparent: float) -> float:
    """No shuffling is needed if noise could not fit so well even with every candidate."""
    figures, sample = validation.selection.final.figures, validation.selection.problem.data
    copies = validation.copies
    # Copies inflate the likelihood ratio, and leave fewer rows in effect. So does overdispersion.
    inflation = 1 if copies is None else np.average(copies, weights=copies)
    final = validation.selection.final
    inflation *= max(Dispersion.of(final).ratio, 1) if final.family.assumes_dispersion else 1
    ratio = np.maximum(2 * (figures.llf - figures.null_llf), 0) / inflation
    # Bins are chosen to fit, which is worth up to about twice their degrees of freedom.
    width = sample.width + (0 if sample.extra_df is None else sample.width + 2 * sample.extra_df.sum())
    beyond_noise = log_chi2_tail(ratio, np.array([width]))[0] < np.log(1e-6)
    options = validation.selection.options
    is_plain = _rows_are_exchangeable(validation) and options.prepare is None and options.sample_weights is None
    if beyond_noise and is_plain and sample.nobs[0] / inflation > 5 * width:
        return 0.0
    return float((validation.noise[validation.measure] >= apparent - 1e-12).mean())
