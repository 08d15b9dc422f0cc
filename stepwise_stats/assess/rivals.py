"""Other searches on the same rows: challengers, the other directions, each constraint lifted, an exercise's models."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from stepwise_stats.assess.samples import Samples
from stepwise_stats.errors import StepwiseError, cause, counted, in_sentence
from stepwise_stats.features.build import redesign
from stepwise_stats.model.selection import Selection, select
from stepwise_stats.options import DATA_OPTIONS, Options
from stepwise_stats.search.constraints import crowded, is_constrained
from stepwise_stats.search.subsets import best_of_each_size
from stepwise_stats.search.weighing import tests_by_likelihood
from stepwise_stats.statistics import STATISTICS

# The most subsets times rows that are fitted one by one for a document.
_MOST_SUBSET_ROWS = 5e6
_MOST_CANDIDATES_BY_HAND = 5
_OVERRIDES = {
    "signs": "The expected signs",
    "max_vif": "The VIF cap",
    "one_of": "The choices of one",
    "min_iv": "The screen",
    "include": "The forced terms",
    "exclude": "The exclusions",
    "min_terms": "The minimum size",
    "max_terms": "The maximum size",
}


def rerun(selection: Selection, whole_log: bool = False, **changes: Any) -> Selection:
    """The search on the same data with some options changed. None restores an option's default.

    Only an exercise shows a rival's `whole_log`. Without it, moves that cannot win are not fitted.
    """
    merged = selection.options.given() | changes
    options = Options.of({name: value for name, value in merged.items() if value is not None})
    design = redesign(selection.design, selection.options, options)
    is_same = design.rows is selection.design.rows and options.cov_type == selection.options.cov_type
    rival = select(design, options, data=selection.problem.data if is_same else None, whole_log=whole_log)
    rival.steps  # noqa: B018  Cp in this table takes one more fit.
    return rival


def _under_rule(selection: Selection, **rule: Any) -> Selection:
    """The search on the same rows and candidates under another rule, with no other limit or constraint."""
    kept = (*DATA_OPTIONS, "groups", "cov_type", "hac_lags", "firth")
    changes: dict[str, Any] = dict.fromkeys(o.name for o in fields(Options) if o.name not in kept)
    return rerun(selection, **changes | rule)


def _fixed(selection: Selection, terms: Sequence[str] | str, **rule: Any) -> Selection:
    return _under_rule(selection, start=terms, direction="forward", max_steps=0, **rule)


def _in_direction(selection: Selection, direction: str, start: str | None = None, whole_log: bool = False) -> Selection:
    """The same rule and constraints, as nearly as another direction allows."""
    options = selection.options
    changes: dict[str, Any] = {"direction": direction, "start": start, "max_steps": None}
    changes["choose"] = options.choose if isinstance(options.choose, str) else None
    changes |= {"stop_early": None} if direction == "both" else {"removals_first": None}
    if options.by_pvalue and (options.stop_early or direction == "both"):
        enter = options.remove_level if options.direction == "backward" else options.enter_level
        remove = options.enter_level if options.direction == "forward" else options.remove_level
        changes |= {"p_enter": enter, "p_remove": remove}
    unused = {"forward": ("p_remove", "remove_test"), "backward": ("p_enter", "enter_test")}
    return rerun(selection, whole_log, **changes | dict.fromkeys(unused.get(direction, ())))


def _from_other_end(selection: Selection, whole_log: bool = False) -> Selection:
    full = selection.problem.start.all()
    if selection.options.direction == "both":
        return _in_direction(selection, "both", None if full else "full", whole_log)
    return _in_direction(selection, "forward" if full else "backward", whole_log=whole_log)


@dataclass
class Rival:
    """Another search, or else the `failure` that prevented it."""

    label: str
    selection: Selection | None
    failure: str = ""
    holdouts: list[float | None] = field(default_factory=list)
    """A challenger's headline measure in each holdout."""


def _tried(label: str, search: Callable[[], Selection]) -> Rival:
    try:
        return Rival(label, search())
    except StepwiseError as error:
        return Rival(label, None, cause(error))


def _full(selection: Selection) -> Selection:
    if selection.problem.data.width >= selection.nobs:
        raise StepwiseError("The full model has at least as many coefficients as there are rows.")
    return _fixed(selection, "full")


def challengers(selection: Selection) -> list[Rival]:
    other = "aic" if selection.options.criterion == "bic" else "bic"
    kept = {
        name: getattr(selection.options, name)
        for name in ("direction", "start", "include", "signs", "max_vif", "one_of")
    }
    rivals = [
        Rival("Final model", selection),
        _tried("Full model", partial(_full, selection)),
        _tried(f"Search by {other.upper()}", partial(_under_rule, selection, criterion=other, **kept)),
        _tried("Search from the other end", partial(_from_other_end, selection)),
    ]
    # By label, since a rival with other bins has a design of its own.
    used = {label for rival in rivals if rival.selection for label in rival.selection.selected}
    measure = selection.problem.family.outcome.measures[0]
    for rival in rivals:
        if rival.selection and selection.design.holdouts:
            terms = [term for term in rival.selection.design.terms if term.label in used]
            try:
                rival.holdouts = list(Samples(rival.selection, terms).performance[measure])[1:]
            except StepwiseError:  # A holdout need only have the columns of the path.
                rival.holdouts = [None] * len(selection.design.holdouts)
    return rivals


def lifted(selection: Selection) -> list[Rival]:
    """The final model, then the search rerun without each override. Empty if there is none."""
    # A binned term has a sign of its own unless it is freed.
    without = {"signs": {term.label: "any" for term in selection.design.evidence} or None}
    rivals = [
        _tried(label, partial(rerun, selection, False, **{name: without.get(name)}))
        for name, label in _OVERRIDES.items()
        if getattr(selection.options, name)
    ]
    return [Rival("None (final model)", selection), *rivals] if rivals else []


def methods(selection: Selection) -> list[Rival]:
    """Each direction, then the best subset: by the run's criterion if that charges for size, and otherwise by AIC."""
    name = selection.options.criterion
    criterion = name if isinstance(name, str) and name in STATISTICS and STATISTICS[name].penalised else "aic"
    directions = [
        Rival(label, selection)
        if direction == selection.options.direction
        else _tried(label, partial(_in_direction, selection, direction))
        for direction, label in {"forward": "Forward", "backward": "Backward", "both": "Two-way"}.items()
    ]
    label = f"Best subset by {in_sentence(STATISTICS[criterion].label)}"
    return [*directions, _tried(label, partial(_best_subset, selection, criterion))]


def _best_subset(selection: Selection, criterion: str) -> Selection:
    design = selection.design
    if (
        not design.family.least_squares
        and 2 ** min(len(design.candidates), 99) * design.rows.census.count > _MOST_SUBSET_ROWS
    ):
        raise StepwiseError(f"Every subset of {counted(len(design.candidates), 'candidate')} is too many to fit here.")
    table = best_of_each_size(design, Options(criterion=criterion), each_size=False)
    best = table["score"].idxmax() if STATISTICS[criterion].higher_is_better else table["score"].idxmin()
    return _fixed(selection, list(table["terms"][best]))


@dataclass(frozen=True)
class ExerciseModels:
    """What an exercise sets besides the first round. None of it is picked by looking at the response."""

    every: list[Selection] = field(default_factory=list)
    """Each model that the search could meet, if they are few enough to search by hand."""
    other_end: Selection | None = None
    halfway: Selection | None = None
    """Otherwise, one round from the first few candidates of the formula."""


def _compatible(selection: Selection, places: list[int]) -> list[int]:
    """These candidates, less each that `one_of` bars beside a forced or an earlier one."""
    problem = selection.problem
    inside = problem.forced.copy()
    for place in places:
        inside[place] = True
        inside[place] = not crowded(problem, problem.layout.columns_inside(inside[None])).any()
    return [place for place in places if inside[place]]


def exercise_models(selection: Selection) -> ExerciseModels:
    options, candidates = selection.options, selection.design.candidates
    free = [place for place, candidate in enumerate(candidates) if candidate.forced is None]

    def labels(places: Iterable[int]) -> list[str] | None:
        """These candidates and the forced ones, unless an interaction would lack a margin."""
        inside = sorted({*places, *np.flatnonzero(selection.problem.forced).tolist()})
        whole = all(margin in inside for place in inside for margin in candidates[place].margins)
        return [candidates[place].label for place in inside] if whole else None

    by_hand = (not options.by_pvalue or tests_by_likelihood(selection.problem)) and not is_constrained(
        selection.problem
    )
    try:
        if by_hand and 2 <= len(free) <= _MOST_CANDIDATES_BY_HAND:
            rule = {} if options.by_pvalue else {"criterion": options.criterion, "cv": options.cv}
            subsets = (labels(places) for size in range(len(free) + 1) for places in combinations(free, size))
            every = [_fixed(selection, terms, whole_log=True, **rule) for terms in subsets if terms is not None]
            return ExerciseModels(every, _from_other_end(selection, whole_log=True))
        if len(free) >= 2:
            simple = _compatible(selection, [place for place in free if not candidates[place].margins])
            start = labels(simple[: min(len(free) // 2, 5)])
            return ExerciseModels(halfway=rerun(selection, whole_log=True, start=start, max_steps=1, choose=None))
    except StepwiseError:  # Too few rows for the larger models: the first round is all that can be set.
        pass
    return ExerciseModels()
