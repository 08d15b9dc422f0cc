"""Findings about a search and its final model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stepwise_stats.assess import data_findings
from stepwise_stats.assess.finding import Finding, as_table
from stepwise_stats.errors import counted
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.selection import Selection
from stepwise_stats.search.constraints import forced_columns
from stepwise_stats.search.log import Block, Priority, Round, Stop

# Two moves are a near-tie when the rows that separate them amount to this much of a chi-square.
_NEAR_TIE = 0.15


def all_findings(selection: Selection) -> list[Finding]:
    return [finding for check in (*_MAY_BE_SERIOUS, *_OTHERS) for finding in check(selection)]


def findings(selection: Selection) -> pd.DataFrame:
    return as_table(all_findings(selection))


def serious_findings(selection: Selection) -> list[Finding]:
    """Cheap enough to run after every search."""
    return [finding for check in _MAY_BE_SERIOUS for finding in check(selection) if finding.severity == "serious"]


def _separation(selection: Selection) -> Iterator[Finding]:
    final = selection.final
    if selection.problem.family.separable and final.diverging.any():
        names = [name for name, gone in zip(final.names, final.diverging, strict=True) if gone]
        yield Finding(
            "separation",
            "serious",
            Message(
                "Separation: some rows are predicted perfectly through {}. Such coefficients have no finite estimate "
                "and no odds ratio; their terms were judged by the likelihood ratio.",
                joined(map(Name, [name for name in names if name != "Intercept"] or names)),
            ),
            "Merge rare levels, or check for a leak.",
        )


def _leak(selection: Selection) -> Iterator[Finding]:
    problem, final = selection.problem, selection.final
    perfect = bool(problem.is_perfect(final.fit)[0])
    if selection.nobs < 2 * final.fit.rank[0] + 5 and not perfect:
        return
    suspects: dict[str, None] = {}
    inside = selection.position.inside[0]
    for round_ in selection.rounds[: selection.chosen_step + 1]:
        before, after = round_.position.fits.deviance[0], round_.weighed.deviance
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


def _robust_errors(selection: Selection) -> Iterator[Finding]:
    options = selection.options
    if options.robust and not options.by_pvalue and selection.criterion.penalised and options.cv is None:
        yield Finding(
            "criterion_ignores_robust_errors",
            "serious",
            f"{selection.criterion.label} assumes independent rows that follow the model, so the {options.robust} "
            "errors played no part in the choice.",
            Message("Use {}, or {}.", Setting("criterion", "pvalue"), Setting("cv")),
        )
    if options.robust in ("HC1", "HC2", "HC3") and not selection.problem.family.least_squares:
        yield Finding("hc0_used", "note", f"For Logit, {options.robust} is the plain sandwich HC0, as in statsmodels.")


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
    if dropped := selection.final.aliased:
        yield Finding(
            "aliased_columns",
            "caution",
            Message(
                "The other columns of the model explain {}, so no coefficient is given.", joined(map(Name, dropped))
            ),
        )


def _unpenalised(selection: Selection) -> Iterator[Finding]:
    if not selection.criterion.penalised:
        yield Finding(
            "in_sample_score",
            "caution",
            f"{selection.criterion.label} was measured on the rows that were fitted, with no penalty, so even noise "
            "tends to improve it.",
            Message("{} measures it out of sample.", Setting("cv", 5)),
        )


def _near_ties(selection: Selection) -> Iterator[Finding]:
    """Close calls that matter, because the other move was never made."""
    final, calls = selection.position.inside[0], []
    for step, round_ in enumerate(selection.rounds[: selection.chosen_step + 1], start=1):
        label = [Name(selection.design.candidates[place].label) for place in round_.moves.candidates].__getitem__
        verdict, best = round_.verdict, round_.verdict.best[0]
        never_made = final[round_.moves.candidates] != round_.moves.adding
        gap = _distance(selection, round_)
        if verdict.stop[0] == Stop.NONE and verdict.priority[best] <= Priority.RULE_REMOVAL:
            rivals = (verdict.priority == verdict.priority[best]) & never_made & (np.abs(gap - gap[best]) < _NEAR_TIE)
            rivals[best] = False
            calls += [
                Message("at step {}, {} barely beat {}", step, label(best), label(rival))
                for rival in np.flatnonzero(rivals)[:1]
            ]
            if abs(gap[best]) < _NEAR_TIE and selection.options.stop_early and selection.options.target is None:
                calls.append(
                    Message(
                        "at step {}, {} barely qualified to {}",
                        step,
                        label(best),
                        "enter" if round_.moves.adding[best] else "leave",
                    )
                )
        elif verdict.stop[0] == Stop.NO_MOVE and selection.options.target is None:
            for move in np.flatnonzero((verdict.block == Block.NONE) & (np.abs(gap) < _NEAR_TIE)):
                calls.append(
                    Message("{} barely missed {}", label(move), "entering" if round_.moves.adding[move] else "leaving")
                )
    if calls:
        more = f"; and {len(calls) - 4} more" if len(calls) > 4 else ""
        yield Finding(
            "near_tie",
            "note",
            Message(
                "Slightly different data could have gone the other way: "
                + "; ".join(["{}"] * len(calls[:4]))
                + "{more}.",
                *calls[:4],
                more=more,
            ),
        )


def _distance(selection: Selection, round_: Round) -> np.ndarray:
    """How far each move is from the rule's threshold, on the scale of a chi-square."""
    options, adding, score = selection.options, round_.moves.adding, round_.weighed.score
    with np.errstate(all="ignore"):
        if options.by_pvalue:
            return 2 * (score - np.log(np.where(adding, options.enter_below, options.remove_above)))
        now = round_.position.score[0]
        gain = (score - now) * (1 if selection.criterion.higher_is_better else -1)
        # About what one unit of chi-square is worth in the score.
        unit = (selection.criterion.magnitude(selection.nobs) or abs(now)) / selection.nobs
        unit *= abs(1 - now) if selection.criterion.higher_is_better else 1
        return (gain - np.where(adding, options.min_improvement, -options.min_improvement)) / unit


_MAY_BE_SERIOUS = (
    data_findings.rows_lost,
    data_findings.few_clusters,
    _separation,
    _leak,
    _more_columns_than_rows,
    _robust_errors,
    _unmet_demands,
)
_OTHERS = (
    data_findings.response_coding,
    data_findings.values_filled,
    data_findings.columns_left_out,
    data_findings.suspect_numbers,
    data_findings.sample_size,
    data_findings.holdout_rows,
    _target,
    _aliasing,
    _unpenalised,
    _near_ties,
)
