"""Findings about a search and its final model."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from stepwise_stats.assess import data_findings, family_findings, inference_findings, serial, traps
from stepwise_stats.assess.finding import Finding
from stepwise_stats.assess.holdout_findings import holdout_findings
from stepwise_stats.assess.missing_codes import missing_codes
from stepwise_stats.assess.samples import Samples
from stepwise_stats.errors import counted
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.selection import Selection
from stepwise_stats.search.constraints import crowded, forced_columns
from stepwise_stats.search.log import Block

# For each kind of response that OLS can predict out of range: what it holds, the model for it, and how to get that.
_BETTER_MODELS = {
    "shares": ("shares from 0 to 1", "A fractional Logit", Message("Use {}.", Setting("model", "logit"))),
    "percentages": (
        "percentages from 0 to 100",
        "A fractional Logit",
        Message("Divide them by 100, and use {}.", Setting("model", "logit")),
    ),
    "counts": ("counts", "A Poisson model", Message("Use {} or 'negbin'.", Setting("model", "poisson"))),
}


def all_findings(selection: Selection, samples: Samples) -> list[Finding]:
    found = [finding for check in (*_QUICK_OR_THOROUGH, *_MAY_BE_SERIOUS, *_OTHERS) for finding in check(selection)]
    return [*holdout_findings(samples), *found]


def serious_findings(selection: Selection) -> list[Finding]:
    """Cheap enough to run after every search."""
    found = chain(
        *(check(selection, quick=True) for check in _QUICK_OR_THOROUGH),
        *(check(selection) for check in _MAY_BE_SERIOUS),
    )
    return [finding for finding in found if finding.severity == "serious"]


def _leak(selection: Selection) -> Iterator[Finding]:
    problem, final = selection.problem, selection.final
    perfect = bool(problem.is_perfect(final.fit)[0])
    if selection.nobs < 2 * final.fit.rank[0] + 5 and not perfect:
        return
    suspects: dict[str, None] = {}
    inside = selection.position.inside[0]
    rounds = selection.rounds
    for round_, following in zip(rounds[: selection.chosen_step + 1], [*rounds[1:], None], strict=False):
        # Under score tests, only the move that was made is fitted.
        deviance = round_.weighed.deviance.copy()
        if following:
            deviance[round_.verdict.best[0]] = following.position.fits.deviance[0]
        # Without an intercept, the first term to enter also takes up the mean, which is no leak.
        before, after = (np.minimum(d, problem.null_deviance[0]) for d in (round_.position.fits.deviance[0], deviance))
        decisive = np.maximum(before, after) > problem.family.outcome.leak_ratio * np.minimum(before, after)
        for place in round_.moves.candidates[decisive & inside[round_.moves.candidates]]:
            suspects[selection.design.candidates[place].label] = None
    if perfect or suspects:
        fit = "The model fits the data perfectly" if perfect else "Almost nothing is left unexplained"
        cause = Message(" once {} is in", joined(map(Name, suspects), "or")) if suspects else ""
        yield Finding(
            "leak",
            "serious",
            Message(
                "{}{}. This is likely a leak: a column that is computed from the response, or known only after it.",
                fit,
                cause,
            ),
            "If so, exclude it.",
        )


def _more_columns_than_rows(selection: Selection) -> Iterator[Finding]:
    width, nobs = selection.problem.data.width, selection.nobs
    if width >= nobs:
        saturated = (selection.rounds[-1].verdict.block == Block.SATURATED).any()
        yield Finding(
            "more_columns_than_rows",
            "serious",
            f"The full model has {width:,} coefficients for {counted(nobs, 'row')}, so some terms will fit by chance."
            + (" The search stopped just before saturation." if saturated else ""),
            "Set max_terms, or use cv." if saturated else "",
        )


def _unmet_demands(selection: Selection) -> Iterator[Finding]:
    problem, design = selection.problem, selection.design
    position = selection.position
    for column in np.flatnonzero(position.offending[0]):
        term = design.terms[problem.term_of[column]]
        if column > design.spans[term].start and position.offending[0, column - 1]:
            continue
        wrong_sign = position.fits.coef[0, column] * problem.signs[column] < 0
        fault = (
            "has the wrong sign"
            if wrong_sign
            else "is in with another term of its set"
            if crowded(problem, position.fits.kept)[0, column]
            else f"has VIF {selection.final.term_tests.vif[term.label]:.2f}, over the cap"
        )
        if forced_columns(problem)[column]:
            yield Finding(
                "forced_term_offends", "serious", Message("{} is forced in, but {}.", Name(term.label), fault)
            )
        else:
            yield Finding(
                "constraint_broken",
                "serious",
                Message("{} {}, and a limit kept it from leaving.", Name(term.label), fault),
            )
    if not problem.min_terms <= (size := int(position.inside.sum())) <= problem.max_terms:
        bound = f"a minimum of {problem.min_terms}" if size < problem.min_terms else f"a maximum of {problem.max_terms}"
        yield Finding(
            "size_not_met",
            "serious",
            f"The model has {counted(size, 'term')}, against {bound}. {selection.stop_reason}",
        )


def _target(selection: Selection) -> Iterator[Finding]:
    target, criterion = selection.options.target, selection.criterion
    score = selection.position.score[0]
    if (
        target is not None
        and not np.isclose(score, target, rtol=1e-10)
        and (score > target) != criterion.higher_is_better
    ):
        yield Finding(
            "target_missed", "caution", f"{criterion.label} is {score:.4g}, short of the target of {target:g}."
        )


def _aliasing(selection: Selection) -> Iterator[Finding]:
    if not all(round_.weighed.df.all() for round_ in selection.rounds):
        log = selection.log[(selection.log["df"] == 0) & ~selection.log["term"].isin(selection.selected)]
        notes = zip(log["term"], log["why"], strict=True)
        if causes := {term: note.detail for term, note in notes if note.status == "not estimable"}:
            terms = joined(Message("{} ({})", Name(term), cause) for term, cause in causes.items())
            yield Finding("aliased", "caution", Message("Not estimable: {}.", terms))
    flat = [term.label for term, bins in selection.design.evidence.items() if not bins.woe.any()]
    if dropped := selection.final.aliased:
        why = (
            "The bins of {} do not differ" if set(dropped) <= set(flat) else "The other columns of the model explain {}"
        )
        yield Finding(
            "aliased_columns",
            "caution",
            Message(why + ", so no coefficient is given.", joined(map(Name, dropped))),
        )


def _out_of_range(selection: Selection) -> Iterator[Finding]:
    design = selection.design
    if not design.family.least_squares or design.y.min() < 0:
        return
    top, are_whole = design.y.max(), not (design.y % 1).any()
    # Counts too may happen to end near 100, but predictions then seldom pass it.
    near_100 = 90 <= top <= 100 and (not are_whole or top == 100 or selection.final.fitted.max() > 100)
    kind, ceiling = ("shares", 1) if top <= 1 else ("percentages", 100) if near_100 else ("counts", np.inf)
    if kind != "counts" or are_whole:
        coef = selection.final.coef

        def count(part: ModelData) -> int:
            fitted = part.predictor(coef[None])[0] + part.shift[-1]
            outside = (fitted < -1e-9 * top) | (fitted > ceiling * (1 + 1e-9))
            return int(outside.sum() if part.counts is None else part.counts[0, outside].sum())

        if rows := selection.problem.data.fold(count):
            holds, model, how = _BETTER_MODELS[kind]
            fact = Message(
                "{} looks like {}, but the prediction is {} for {}. {} stays in range.",
                Name(design.response.label),
                holds,
                "negative" if kind == "counts" else "outside that range",
                counted(rows, "row"),
                model,
            )
            yield Finding("out_of_range", "caution", fact, how)


def _unpenalised(selection: Selection) -> Iterator[Finding]:
    if not selection.criterion.penalised:
        yield Finding(
            "in_sample_score",
            "caution",
            f"{selection.criterion.label} was measured on the rows that were fitted, with no penalty, so even noise "
            "tends to improve it.",
            Message("{} measures it out of sample.", Setting("cv", 5)),
        )


_QUICK_OR_THOROUGH: tuple[Callable[..., Iterator[Finding]], ...] = (
    missing_codes,
    traps.encodes_response,
    serial.serial_correlation,
)
_MAY_BE_SERIOUS = (
    traps.weights_follow_outcome,
    data_findings.rows_lost,
    *inference_findings.MAY_BE_SERIOUS,
    family_findings.overdispersion,
    _leak,
    _more_columns_than_rows,
    _unmet_demands,
)
_OTHERS = (
    data_findings.response_coding,
    data_findings.values_filled,
    data_findings.columns_left_out,
    data_findings.suspect_numbers,
    data_findings.sample_size,
    serial.uneven_periods,
    traps.merged_noise,
    traps.evidence_merged_away,
    family_findings.no_overdispersion,
    family_findings.excess_zeros,
    family_findings.changing_hazards,
    family_findings.thin_strata,
    family_findings.offset_on_wrong_scale,
    _target,
    _aliasing,
    _out_of_range,
    _unpenalised,
    *inference_findings.OTHERS,
)
