"""Findings about what a family assumes: the spread of counts, an offset's scale, strata and proportional hazards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from stepwise_stats.assess.finding import Finding
from stepwise_stats.assess.hazards import OVERALL, HazardChecks
from stepwise_stats.families.negbin import MOST_THETA
from stepwise_stats.features.response import is_logarithm
from stepwise_stats.fitting.covariance import leverage_in
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.likelihood import pearson
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.selection import Selection

_LEVEL, _LEVEL_OF_TERMS = 0.01, 0.025
_OVERDISPERSED, _BADLY_OVERDISPERSED, _MANY_MORE_ZEROS = 1.1, 1.5, 1.25
_FEW_EVENTS, _MANY_ROWS = 5, 0.25


@dataclass(frozen=True)
class Dispersion:
    final: FittedModel
    ratio: float
    """Pearson's statistic over its degrees of freedom."""

    @classmethod
    def of(cls, final: FittedModel) -> "Dispersion":
        with np.errstate(all="ignore"):
            ratio = pearson(final.family, final.problem.data, final.fit)[0] / final.curvature.df_resid[0]
        return cls(final, float(ratio))

    @cached_property
    def statistic(self) -> float:
        """Dean and Lawless's, adjusted for leverage. It is about normal if the counts are Poisson's."""
        curvature = self.final.curvature
        model = curvature.columns, curvature.fits.lanes, curvature.root * curvature.active[:, :, None]

        def of_rows(part: ModelData, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            mean = family.mean(predictor)
            return (part.y - mean) ** 2 - part.y + leverage_in(part, *model)[0] * mean**2, 2 * mean**2

        family = self.final.family
        with np.errstate(all="ignore"):
            return float(np.divide(*_with_error(self.final, of_rows)[:2]))

    @property
    def pvalue(self) -> float:
        return float(special.ndtr(-self.statistic))


def _with_error(final: FittedModel, of_rows: Callable[[ModelData, np.ndarray], tuple[np.ndarray, ...]]) -> np.ndarray:
    """Weighted sums of functions of the rows and their predictor. The second is a variance, and gives its root."""
    coef = final.coef

    def sums(part: ModelData) -> np.ndarray:
        values = np.array(of_rows(part, part.predictor(coef[None])[0]), float)
        values[1] *= 1 if part.precision is None else part.precision
        return values.sum(axis=1) if part.weights is None else values @ part.weights[0]

    found = final.problem.data.fold(sums)
    found[1] **= 0.5
    return found


def overdispersion(selection: Selection) -> Iterator[Finding]:
    final, options = selection.final, selection.options
    if not final.family.assumes_dispersion:
        return
    found = Dispersion.of(final)
    if found.ratio > _OVERDISPERSED and found.pvalue < _LEVEL:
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
            f"{fact} So {'its p-values and intervals claim too much, and ' * (not options.robust)}AIC admits a column "
            f"of noise about {noise:.0%} of the time, and not 16%.",
            Message(
                "Use {}, or {}.",
                Setting("model", "negbin"),
                Setting("criterion", "pvalue") if options.robust else Setting("cov_type", "HC3"),
            ),
        )


def no_overdispersion(selection: Selection) -> Iterator[Finding]:
    if (theta := selection.final.family.nuisance) is not None and theta > MOST_THETA / 2:
        fact = "The counts vary no more than a Poisson model allows, so theta has no finite estimate."
        yield Finding("no_overdispersion", "note", fact, Message("{} fits as well.", Setting("model", "poisson")))


def excess_zeros(selection: Selection) -> Iterator[Finding]:
    final, family = selection.final, selection.final.family
    if family.chance_of_zero is None:
        return

    def of_rows(part: ModelData, predictor: np.ndarray) -> tuple[np.ndarray, ...]:
        return (chances := family.chance_of_zero(predictor)), chances * (1 - chances), part.y == 0

    expected, error, seen = _with_error(final, of_rows)
    if seen > max(_MANY_MORE_ZEROS * expected, expected + 4 * error, expected + 5):
        first = Message("{} allows for more zeros. ", Setting("model", "negbin"))
        yield Finding(
            "excess_zeros",
            "caution",
            f"{seen:,.0f} rows have a count of 0, where the model expects {expected:,.0f}.",
            Message(
                "{}Zero-inflated models are not supported. A Logit of count > 0 shows what sets those rows apart.",
                first if final.family.assumes_dispersion else "",
            ),
        )


def offset_on_wrong_scale(selection: Selection) -> Iterator[Finding]:
    """As when an exposure is given, and the model is left to its default."""
    design = selection.design
    logged = [Name(own.label) for own in design.exposing.offsets if is_logarithm(own.tree)]
    if logged and design.family.least_squares and design.response.logarithm is None:
        yield Finding(
            "offset_scale",
            "caution",
            Message(
                "{} adds the offset {} to the prediction of {} itself, so the model is not one of a rate.",
                design.family.label,
                joined(logged),
                Name(design.response.label),
            ),
            Message("For a rate, use {} or {}.", Setting("model", "poisson"), Setting("model", "gamma")),
        )


def thin_strata(selection: Selection) -> Iterator[Finding]:
    design = selection.design
    if (strata := design.exposure.strata) is None:
        return
    counts = np.ones(len(strata)) if design.rows.counts is None else design.rows.counts
    is_thin = np.bincount(strata, counts * design.y) < _FEW_EVENTS
    if (share := np.average(is_thin[strata], weights=counts)) > _MANY_ROWS:
        yield Finding(
            "thin_strata",
            "caution",
            f"{share:.0%} of the rows are in strata with fewer than {_FEW_EVENTS} events. Each stratum has a baseline "
            "of its own, so their predicted risks are rough, and so are the Brier score and observed over predicted.",
            "Hazard ratios and the C-index need no baseline. For risks, merge strata.",
        )


def changing_hazards(selection: Selection) -> Iterator[Finding]:
    """The terms share one chance of a false alarm."""
    if not selection.design.family.outcome.is_timed:
        return
    pvalues = HazardChecks(selection.final).tests["pvalue"]
    of_terms = pvalues.drop(OVERALL, errors="ignore")
    failing = of_terms[of_terms < _LEVEL_OF_TERMS / max(len(of_terms), 1)].sort_values()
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
