"""An exercise and its answers, kept apart.

What is set depends on the formula and the rule, and never on which move wins: tables are in formula order,
and the models shown are either all of them or ones picked without looking at the response.
"""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from scipy import special

from stepwise_stats.assess.rivals import ExerciseModels
from stepwise_stats.model.selection import Selection
from stepwise_stats.report import numbers
from stepwise_stats.report.views.calculation import HandCalculation
from stepwise_stats.report.views.levels import named_references
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.path import Move, Path, RoundTable
from stepwise_stats.report.views.provenance import formula_lines
from stepwise_stats.report.views.rule import Rule
from stepwise_stats.search.notes import Note

_EVERY_MOVE = 500


def _needs_telling(note: Note) -> bool:
    """Whether the table's own figures could not show why a move is barred."""
    return note.status == "not estimable" or note.constraint in ("signs", "max_vif", "one_of")


@dataclass(frozen=True)
class Situation:
    """One round to work by hand."""

    round: RoundTable
    listed: list[Move]
    """The current model, then each move in formula order."""


class Exercise:
    def __init__(self, selection: Selection, models: ExerciseModels, names: Names, rule: Rule) -> None:
        path = Path(selection, names)
        self.first = self._situation(path)
        self.second = self._situation(Path(models.halfway, names)) if models.halfway else None
        self.models = [(own.selected, own.round(1, 0).stay) for own in (Path(m, names) for m in models.every)]
        self.other_end = Path(models.other_end, names) if models.other_end else None
        self.searches = [own.rounds(_EVERY_MOVE) for own in (path, self.other_end)] if self.other_end else []
        rounds = [own.round for own in (self.first, self.second) if own] + [r for own in self.searches for r in own]
        pairs = [(round_.stay, move) for round_ in rounds for move in round_.moves]
        self.calculation = HandCalculation(selection, path, rule, pairs)
        self._rule, self._design, self._names = rule, selection.design, names
        sizes = [terms for terms, _ in self.models]
        self.free = [term for term in sizes[-1] if term not in sizes[0]] if sizes else []
        """The terms that can move, if the whole search is set."""
        self.has_thresholds = path.by_pvalue and rule.options.stop_early

    def _degrees(self, stay: Move, move: Move) -> tuple[float, float]:
        """Of a move's test. The second is NaN for a chi-square."""
        if self.calculation.formula == "F":
            return move.df, self.calculation.n - max(stay.k, move.k)
        return move.df, move.df_denom

    def _critical(self, action: str, df: float, spare: float) -> str:
        rule = self._rule
        # A search in one direction has one threshold, which also serves from the other end.
        adding = rule.adds and (action == "add" or not rule.removes)
        level = rule.options.enter_level if adding else rule.options.remove_level
        tail = rule.aic_level(df) if isinstance(level, str) else level
        value = special.fdtri(df, spare, 1 - tail) if numbers.known(spare) else special.chdtri(df, tail)
        return numbers.fixed(value, 3)

    def critical(self, stay: Move, move: Move) -> str:
        """The statistic at which a move's p-value is its threshold."""
        return self._critical(move.action, *np.round(self._degrees(stay, move), 2))

    def _critical_values(self) -> list[dict[str, str]]:
        """For every test that could be met, and not only those on the path."""
        rounds = [own.round for own in (self.first, self.second) if own]
        tests = [(round_.stay, move) for round_ in rounds for move in round_.moves]
        for (few, small), (more, large) in permutations(self.models, 2):
            if len(more) == len(few) + 1 and set(few) < set(more):
                tests.append((small, replace(large, df=large.k - small.k)))
        met = {tuple(np.nan_to_num(self._degrees(*test), nan=np.inf).round(2)) for test in tests if test[1].df > 0}
        return [
            {"df": numbers.count(df), "spare": self._spare(spare)}
            | {action: self._critical(action, df, spare) for action in ("add", "remove")}
            for df, spare in sorted(met)
            if spare > 0
        ]

    @staticmethod
    def _spare(value: float) -> str:
        return numbers.plain(round(value, 2), 9) if numbers.known(value) else ""

    def questions(self) -> dict[str, Any]:
        """All that the exercise's template is given: inputs, and no score, choice or ranking."""
        calculation = self.calculation

        def inputs(move: Move) -> dict[str, Any]:
            return {
                "label": move.label,
                "k": move.k,
                "spare": self._spare(move.df_denom),
                "input": calculation.input(move),
            }

        def table(situation: Situation | None) -> dict[str, Any] | None:
            if situation is None:
                return None
            rows = [inputs(m) | {"note": m.note if _needs_telling(m.why) else ""} for m in situation.listed]
            return {"inside": situation.round.inside, "rows": rows}

        return {
            "formula": calculation.formula,
            "given": calculation.given,
            "constant": calculation.constant,
            "critical": self._critical_values() if self.has_thresholds else [],
            "free": self.free,
            "python": formula_lines(self._design.formula),
            "references": named_references(self._design, self._design.terms, self._names),
            "first": table(self.first),
            "second": table(self.second),
            "models": [inputs(move) | {"terms": terms} for terms, move in self.models],
        }

    def _situation(self, path: Path) -> Situation:
        table = path.weighed(1)
        round_ = path.round(1, len(table))
        return Situation(round_, [round_.stay, *map(path.move, table.to_dict("records"))])
