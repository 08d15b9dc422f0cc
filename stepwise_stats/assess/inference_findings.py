"""Findings about what the tests and estimates of a search can bear."""

from collections.abc import Iterator

import numpy as np

from stepwise_stats.assess.finding import Finding
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.selection import Selection
from stepwise_stats.search.log import Block, Priority, Round, Stop
from stepwise_stats.search.rules import log_levels
from stepwise_stats.search.weighing import tests_by_likelihood

# Two moves are a near-tie when the rows that separate them amount to this much of a chi-square.
_NEAR_TIE = 0.15
_FEW_CLUSTERS, _CLUSTERS_PER_DF = 30, 15
_FEWEST_DF = 4
_MANY_COLUMNS, _EVENTS_PER_COLUMN = 4, 5


def separation(selection: Selection) -> Iterator[Finding]:
    final = selection.final
    if selection.problem.family.separable and final.separated.any():
        names = [name for name, gone in zip(final.names, final.separated, strict=True) if gone]
        yield Finding(
            "separation",
            "serious",
            Message(
                final.family.outcome.separation + " {}; their terms were judged by the likelihood ratio.",
                joined(map(Name, [name for name in names if name != "Intercept"] or names)),
                "Such coefficients have no finite maximum-likelihood estimate, so the model’s estimates and "
                "predictions are Firth’s"
                if final.firth
                else "Such coefficients have no finite estimate"
                + f" and no {str(final.family.ratio).lower()}" * bool(final.family.ratio),
            ),
            "Merge rare levels, or check for a leak.",
        )


def robust_errors(selection: Selection) -> Iterator[Finding]:
    options = selection.options
    if options.robust and not options.by_pvalue and selection.criterion.penalised and options.cv is None:
        yield Finding(
            "criterion_ignores_robust_errors",
            "serious",
            f"{selection.criterion.label} assumes independent rows that follow the model, so the {options.robust} "
            "errors played no part in the choice.",
            Message(
                "Use {}, or {} with {}.",
                Setting("criterion", "pvalue"),
                Setting("criterion", selection.design.family.outcome.measures[0]),
                Setting("cv", 5),
            ),
        )


def few_clusters(selection: Selection) -> Iterator[Finding]:
    """Terms that have no robust test, or one that cannot be relied on."""
    options, candidates = selection.options, selection.design.candidates
    if not options.robust:
        return
    last, units = selection.rounds[-1], "rows" if options.cluster is None else "clusters"
    weighed = last.weighed
    untested = (weighed.df > 0) & (weighed.df_resid > 0) & np.isnan(weighed.statistic)
    untested &= ~np.isin(last.verdict.block, [Block.DIRECTION, Block.PERFECT])
    faint = (weighed.df > 0) & (weighed.df_denom < _FEWEST_DF) & last.moves.adding & (last.verdict.block == Block.NONE)

    def named(moves: np.ndarray) -> Message:
        return joined(Name(candidates[place].label) for place in last.moves.candidates[moves])

    if untested.any():
        yield Finding(
            "few_clusters",
            "serious" if options.by_pvalue else "caution",
            Message(
                "Too few {} bear on {} for a robust test, as when a level is found in only one.{}",
                units,
                named(untested),
                " A term without a test neither enters nor leaves." * options.by_pvalue,
            ),
            Message("Merge levels, or decide with {} or {}.", Setting("include"), Setting("exclude")),
        )
    if options.by_pvalue and faint.any():
        yield Finding(
            "few_clusters",
            "caution",
            Message(
                "So few {} bear on {} that its test has under {} degrees of freedom, and may miss a large effect.",
                units,
                named(faint),
                _FEWEST_DF,
            ),
        )
    if options.robust in ("CR0", "CR1") and (labels := selection.design.rows.clusters) is not None:
        clusters, widest = int(labels.max()) + 1, selection.problem.layout.widths.max(initial=1)
        if clusters < max(_FEW_CLUSTERS, _CLUSTERS_PER_DF * widest):
            yield Finding(
                "few_clusters",
                "serious" if options.by_pvalue and widest > 1 else "caution",
                f"With only {clusters} clusters, the p-values of {options.robust} are too small, most of all for wide "
                "terms.",
                Message("Use {}.", Setting("cov_type", "CR2"))
                if selection.design.family.by_row
                else Message(
                    "Choose by {} with {}, whose folds keep them whole.",
                    Setting("criterion", "c_index"),
                    Setting("cv", 5),
                ),
            )


def sparse_levels(selection: Selection) -> Iterator[Finding]:
    """The likelihood ratio of many levels with a few events each is larger than chi-square allows for."""
    problem, options = selection.problem, selection.options
    by_likelihood = (
        tests_by_likelihood(problem) if options.by_pvalue else selection.criterion.penalised and options.cv is None
    )
    rarer, cases = problem.family.outcome.limiting(problem.data.events[0], selection.nobs)
    if cases == "rows" or not by_likelihood:
        return
    widths = problem.layout.widths
    chosen = selection.position.inside[0] & ~problem.forced
    if len(wide := np.flatnonzero(chosen & (widths >= _MANY_COLUMNS) & (rarer < _EVENTS_PER_COLUMN * widths))):
        yield Finding(
            "sparse_levels",
            "caution",
            Message(
                "With under {} cases of the rarer outcome for each coefficient, the likelihood ratio overrates {}: "
                "noise can pass a 5% test one time in ten, or more often.",
                _EVENTS_PER_COLUMN,
                joined(Name(selection.design.candidates[place].label) for place in wide),
            ),
            "Merge levels."
            if options.direction == "backward" or options.robust
            else Message(
                "Merge levels, or use {} with {}.", Setting("criterion", "pvalue"), Setting("enter_test", "score")
            ),
        )


def near_ties(selection: Selection) -> Iterator[Finding]:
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
            return 2 * (score - log_levels(options, adding, round_.weighed.df))
        now = round_.position.score[0]
        gain = (score - now) * (1 if selection.criterion.higher_is_better else -1)
        # About what one unit of chi-square is worth in the score.
        unit = (selection.criterion.magnitude(selection.nobs) or abs(now)) / selection.nobs
        unit *= abs(1 - now) if selection.criterion.higher_is_better else 1
        return (gain - np.where(adding, options.min_improvement, -options.min_improvement)) / unit


MAY_BE_SERIOUS = (few_clusters, separation, robust_errors)
OTHERS = (sparse_levels, near_ties)
