"""An exercise and its answers, kept apart.

What is set depends on the formula and the rule, and never on which move wins: tables are in formula order,
and the models shown are either all of them or ones picked without looking at the response.
"""

from dataclasses import dataclass
from typing import Any

from stepwise_stats.assess.rivals import ExerciseModels
from stepwise_stats.model.selection import Selection
from stepwise_stats.report.views.calculation import HandCalculation
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.path import Move, Path, RoundTable
from stepwise_stats.report.views.rule import Rule
from stepwise_stats.search.notes import Note

_EVERY_MOVE = 500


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
