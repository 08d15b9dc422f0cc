"""Findings about what a family assumes: the spread of counts, and hazards that stay in proportion."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from stepwise_stats.assess.finding import Finding
from stepwise_stats.assess.hazards import OVERALL, HazardChecks
from stepwise_stats.families.negbin import MOST_THETA
from stepwise_stats.families.poisson import Counts
from stepwise_stats.fitting.likelihood import pearson
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.selection import Selection

_LEVEL = 0.01
_OVERDISPERSED, _BADLY_OVERDISPERSED, _MANY_MORE_ZEROS = 1.1, 1.5, 1.25


class Dispersion(NamedTuple):
    ratio: float
    """Pearson's statistic over its degrees of freedom."""
    statistic: float
    """Dean and Lawless's, which is normal if the counts are Poisson's."""
    pvalue: float

    @classmethod
    def of(cls, final: FittedModel) -> "Dispersion":
        y, mean, rows = final.design.y, final.fitted, final.design.rows
        weights = np.ones(len(y)) if rows.weights is None else rows.weights
        squares = weights if rows.precision is None else weights**2
        with np.errstate(all="ignore"):
            ratio = pearson(final.family, final.problem.data, final.fit)[0] / final.curvature.df_resid[0]
            statistic = weights @ ((y - mean) ** 2 - y) / np.sqrt(2 * squares @ mean**2)
        return cls(float(ratio), float(statistic), float(special.ndtr(-statistic)))


def overdispersion(selection: Selection) -> Iterator[Finding]:
    final, options = selection.final, selection.options
    if not final.family.assumes_dispersion:
        return
    found = Dispersion.of(final)
    if found.pvalue < _LEVEL and found.ratio > _OVERDISPERSED:
        fact = (
            f"The counts vary {found.ratio:,.2f} times as much as a {final.family.label} model allows (overdispersion)."
        )
        if options.robust and (options.by_pvalue or options.cv is not None):
            yield Finding("overdispersion", "note", f"{fact} The robust errors allow for that.")
            return
        noise = special.chdtrc(1, 2 / found.ratio)
        yield Finding(
            "overdispersion",
            "serious" if found.ratio > _BADLY_OVERDISPERSED else "caution",
            f"{fact} So its p-values and intervals claim too much, and AIC admits a column of noise about {noise:.0%} "
            "of the time, and not 16%.",
            Message("Use {}, or {}.", Setting("model", "negbin"), Setting("cov_type", "HC3")),
        )


def no_overdispersion(selection: Selection) -> Iterator[Finding]:
    if (theta := selection.final.family.nuisance) is not None and theta > MOST_THETA / 2:
        fact = "The counts vary no more than a Poisson model allows, so theta has no finite estimate."
        yield Finding("no_overdispersion", "note", fact, Message("{} fits as well.", Setting("model", "poisson")))


def excess_zeros(selection: Selection) -> Iterator[Finding]:
    final, rows = selection.final, selection.design.rows
    if not isinstance(final.family, Counts):
        return
    chances, counts = (
        final.family.chance_of_zero(final.linear_predictor),
        np.ones(rows.count) if rows.counts is None else rows.counts,
    )
    seen, expected = counts @ (selection.design.y == 0), counts @ chances
    if seen > max(
        _MANY_MORE_ZEROS * expected, expected + 4 * np.sqrt(counts @ (chances * (1 - chances))), expected + 5
    ):
        yield Finding(
            "excess_zeros",
            "caution",
            f"{seen:,.0f} rows have a count of 0, where the model expects {expected:,.0f}.",
            "Zero-inflated models are not supported. A Logit of count > 0 shows what sets those rows apart.",
        )


def changing_hazards(selection: Selection) -> Iterator[Finding]:
    """The terms share one chance of a false alarm."""
    if not selection.design.family.outcome.is_timed:
        return
    pvalues = HazardChecks(selection.final).tests["pvalue"]
    of_terms = pvalues.drop(OVERALL, errors="ignore")
    failing = of_terms[of_terms < 0.05 / max(len(of_terms), 1)].sort_values()
    if len(failing) or pvalues.get(OVERALL, 1) < _LEVEL:
        failing = failing if len(failing) else of_terms.nsmallest(1)
        terms = joined(
            Message("{} (p {})", Name(term), "< 0.001" if p < 0.001 else f"= {p:.3f}") for term, p in failing.items()
        )
        yield Finding(
            "non_proportional_hazards",
            "caution",
            Message(
                "Hazards are not proportional: the effect changes with time for {}. Such a hazard ratio is an average "
                "over the follow-up, and the risk by any one time may be off.",
                terms,
            ),
            "Put a factor in strata(), or censor the follow-up at the time that matters.",
        )
