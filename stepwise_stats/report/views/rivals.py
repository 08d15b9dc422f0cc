"""Other searches on the same rows: challengers, the other directions, and each constraint lifted."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from stepwise_stats.assess.samples import Samples
from stepwise_stats.errors import StepwiseError, cause, counted, in_sentence
from stepwise_stats.model.selection import Selection
from stepwise_stats.options import Options
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.resampled import difference
from stepwise_stats.search.subsets import best_of_each_size
from stepwise_stats.statistics import STATISTICS

# The most subsets times rows that are fitted one by one for a document.
_MOST_SUBSET_ROWS = 5e6
_OVERRIDES = {
    "signs": "The expected signs",
    "max_vif": "The VIF cap",
    "include": "The forced terms",
    "exclude": "The exclusions",
    "min_terms": "The minimum size",
    "max_terms": "The maximum size",
}


def in_direction(selection: Selection, direction: str, start: str | None = None) -> Selection:
    """The same rule and constraints, as nearly as another direction allows."""
    options = selection.options
    changes: dict[str, Any] = {"direction": direction, "start": start, "max_steps": None}
    changes["choose"] = options.choose if isinstance(options.choose, str) else None
    changes |= {"stop_early": None} if direction == "both" else {"removals_first": None}
    if options.by_pvalue and (options.stop_early or direction == "both"):
        enter = options.remove_above if options.direction == "backward" else options.enter_below
        remove = options.enter_below if options.direction == "forward" else options.remove_above
        changes |= {"p_enter": enter, "p_remove": remove}
    unused = {"forward": ("p_remove", "remove_test"), "backward": ("p_enter", "enter_test")}
    return selection.rerun(**changes | dict.fromkeys(unused.get(direction, ())))


def from_other_end(selection: Selection) -> Selection:
    full = selection.problem.start.all()
    if selection.options.direction == "both":
        return in_direction(selection, "both", None if full else "full")
    return in_direction(selection, "forward" if full else "backward")


class Rivals:
    """Each list holds rows that have either figures, or the `failure` that prevented them."""

    def __init__(self, selection: Selection, names: Names) -> None:
        self._selection, self._names = selection, names
        self.fit = selection.design.family.outcome.fit
        self.fit_label = STATISTICS[self.fit].label

    def _row(self, label: str, search: Callable[[], Selection]) -> dict[str, Any]:
        try:
            rival = search()
        except StepwiseError as error:
            return {"label": label, "failure": cause(error)}
        chosen = set(rival.selected)
        return rival.steps.iloc[rival.chosen_step].to_dict() | {
            "label": label,
            "failure": "",
            "selection": rival,
            "own": rival is self._selection,
            "nobs": rival.nobs,
            # In formula order, so that two searches which end alike read alike.
            "terms": self._names.terms(t.label for t in rival.design.terms if t.label in chosen),
            "changes": difference(self._names, self._selection.selected, rival.selected),
        }

    def _full(self) -> Selection:
        if self._selection.problem.data.width >= self._selection.nobs:
            raise StepwiseError("The full model has at least as many coefficients as there are rows.")
        return self._selection.fixed()

    @cached_property
    def challengers(self) -> list[dict[str, Any]]:
        selection, options = self._selection, self._selection.options
        other = "aic" if options.criterion == "bic" else "bic"
        kept = {name: getattr(options, name) for name in ("direction", "start", "include", "signs", "max_vif")}
        rows = [
            self._row("Final model", lambda: selection),
            self._row("Full model", self._full),
            self._row(f"Search by {other.upper()}", lambda: selection.under_rule(criterion=other, **kept)),
            self._row("Search from the other end", lambda: from_other_end(selection)),
        ]
        fitted = [row for row in rows if not row["failure"]]
        terms = [term for row in fitted for term in row["selection"].final.terms]
        measure = selection.problem.family.outcome.measures[0]
        for row in fitted:
            try:
                scores = Samples(row["selection"], terms).performance[measure] if selection.design.holdouts else [0]
                row["holdouts"] = list(scores)[1:]
            except StepwiseError:  # A holdout need only have the columns of the path.
                row["holdouts"] = [None] * len(selection.design.holdouts)
        return rows

    @cached_property
    def lifted(self) -> list[dict[str, Any]]:
        """The final model, then the search rerun without each override. Empty if there is none."""
        selection = self._selection
        rows = [
            self._row(label, partial(selection.rerun, **{name: None}))
            for name, label in _OVERRIDES.items()
            if getattr(selection.options, name)
        ]
        return [self._row("None (final model)", lambda: selection), *rows] if rows else []

    @property
    def subset_criterion(self) -> str:
        """The run's criterion if it can rank subsets and charges for their size, and otherwise AIC."""
        name = self._selection.options.criterion
        return name if isinstance(name, str) and name in STATISTICS and STATISTICS[name].penalised else "aic"

    @cached_property
    def methods(self) -> list[dict[str, Any]]:
        selection = self._selection

        def search(direction: str) -> Selection:
            return selection if direction == selection.options.direction else in_direction(selection, direction)

        labels = {"forward": "Forward", "backward": "Backward", "both": "Two-way"}
        rows = [self._row(label, partial(search, direction)) for direction, label in labels.items()]
        return [
            *rows,
            self._row(f"Best subset by {in_sentence(STATISTICS[self.subset_criterion].label)}", self._best_subset),
        ]

    @property
    def distinct_methods(self) -> int:
        return len({frozenset(row["terms"]) for row in self.methods if not row["failure"]})

    def _best_subset(self) -> Selection:
        design = self._selection.design
        if 2 ** min(len(design.candidates), 99) * design.rows.count > (
            np.inf if design.family.least_squares else _MOST_SUBSET_ROWS
        ):
            raise StepwiseError(
                f"Every subset of {counted(len(design.candidates), 'candidate')} is too many to fit here."
            )
        table = best_of_each_size(design, Options(criterion=self.subset_criterion))
        best = (
            table["score"].idxmax() if STATISTICS[self.subset_criterion].higher_is_better else table["score"].idxmin()
        )
        return self._selection.fixed(list(table["terms"][best]))
