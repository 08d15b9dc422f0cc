"""An exercise and its answers, kept apart.

What is set depends on the formula and the rule, and never on which move wins: tables are in formula order,
and the models shown are either all of them or ones picked without looking at the response.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.model.selection import Selection
from stepwise_stats.report.views.calculation import HandCalculation
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.path import Move, Path, RoundTable
from stepwise_stats.report.views.rivals import from_other_end
from stepwise_stats.report.views.rule import Rule
from stepwise_stats.search.notes import Note

_MOST_FREE_CANDIDATES = 5


def _needs_telling(note: Note) -> bool:
    """Whether the table's own figures could not show why a move is barred."""
    return note.status == "not estimable" or note.constraint in ("signs", "max_vif")


@dataclass(frozen=True)
class Situation:
    """One round to work by hand."""

    round: RoundTable
    listed: list[Move]
    """The current model, then each move in formula order."""


class Exercise:
    def __init__(self, selection: Selection, names: Names, rule: Rule) -> None:
        self._selection, self._names = selection, names
        path = Path(selection, names)
        self.first, self.second = self._situation(path), None
        self.searches: list[list[RoundTable]] = []
        self.models: list[tuple[list[str], Move]] = []
        free = [place for place, candidate in enumerate(selection.design.candidates) if candidate.forced is None]
        options = selection.options
        by_hand = HandCalculation(selection, path, rule, []).given != "statistic" and not (
            options.signs or options.max_vif
        )
        try:
            if by_hand and 2 <= len(free) <= _MOST_FREE_CANDIDATES:
                self.models = self._all_models(free)
                paths = [path, Path(from_other_end(selection), names)]
                self.searches = [own.rounds(len(free) * 100) for own in paths]
                self.other_end = paths[1]
            elif len(free) >= 2:
                self.second = self._situation(Path(self._halfway(free), names))
        except StepwiseError:  # Too few rows for the larger models: the first round is all that can be set.
            self.models, self.searches = [], []
        rounds = [own.round for own in (self.first, self.second) if own] + [r for own in self.searches for r in own]
        pairs = [(round_.stay, move) for round_ in rounds for move in round_.moves]
        self.calculation = HandCalculation(selection, path, rule, pairs)

    def questions(self) -> dict[str, Any]:
        """All that the exercise's template is given: inputs, and no score, choice or ranking."""
        calculation = self.calculation

        def inputs(move: Move) -> dict[str, Any]:
            return {"label": move.label, "k": move.k, "df": move.df, "input": calculation.input(move)}

        def table(situation: Situation | None) -> dict[str, Any] | None:
            if situation is None:
                return None
            rows = [inputs(m) | {"note": m.note if _needs_telling(m.why) else ""} for m in situation.listed]
            return {"inside": situation.round.inside, "rows": rows}

        return {
            "formula": calculation.formula,
            "given": calculation.given,
            "constant": calculation.constant,
            "first": table(self.first),
            "second": table(self.second),
            "models": [inputs(move) | {"terms": terms} for terms, move in self.models],
        }

    def _situation(self, path: Path) -> Situation:
        table = path.weighed(1)
        round_ = path.round(1, len(table))
        return Situation(round_, [round_.stay, *map(path.move, table.to_dict("records"))])

    def _labels(self, places: Any) -> list[str] | None:
        """These candidates and the forced ones, unless an interaction would lack a margin."""
        candidates = self._selection.design.candidates
        inside = sorted({*places, *np.flatnonzero(self._selection.problem.forced).tolist()})
        whole = all(margin in inside for place in inside for margin in candidates[place].margins)
        return [candidates[place].label for place in inside] if whole else None

    def _halfway(self, free: list[int]) -> Selection:
        """A search that starts from the first few candidates of the formula."""
        simple = [place for place in free if not self._selection.design.candidates[place].margins]
        start = self._labels(simple[: min(len(free) // 2, 5)])
        return self._selection.rerun(start=start, max_steps=1, choose=None)

    def _all_models(self, free: list[int]) -> list[tuple[list[str], Move]]:
        options, models = self._selection.options, []
        rule = {} if options.by_pvalue else {"criterion": options.criterion, "cv": options.cv}
        for size in range(len(free) + 1):
            for labels in (self._labels(places) for places in combinations(free, size)):
                if labels is not None:
                    fitted = self._selection.under_rule(start=labels, direction="forward", max_steps=0, **rule)
                    models.append((self._names.terms(labels), Path(fitted, self._names).round(1, 0).stay))
        return models
