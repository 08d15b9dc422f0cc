"""The search as its reader follows it: the steps, the rounds, and what became of each candidate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.model.fates import fate_table
from stepwise_stats.model.selection import Selection
from stepwise_stats.report import numbers
from stepwise_stats.report.views.names import Names
from stepwise_stats.search.figures import Figures
from stepwise_stats.search.log import Block
from stepwise_stats.search.notes import NO_NOTE, Note
from stepwise_stats.search.tables import best_first
from stepwise_stats.search.weighing import uses_f_test
from stepwise_stats.statistics import STATISTICS

_FEWEST_MOVES_SHOWN = 4


@dataclass(frozen=True)
class Move:
    """One row of a round. The figures are those of the model that the move would give."""

    action: str
    """"add", "remove", or "none" for the row that changes nothing."""
    term: str
    label: str
    score: float
    change: float
    chosen: bool
    k: int
    rss: float
    llf: float
    df: float = np.nan
    df_denom: float = np.nan
    statistic: float = np.nan
    pvalue: float = np.nan
    note: str = ""
    why: Note = NO_NOTE
    wanted: bool = False
    """Whether the rule would have made it, were there no constraint and no better move."""

    @property
    def barred(self) -> bool:
        return self.why.status != "open"


@dataclass(frozen=True)
class RoundTable:
    step: int
    inside: list[str]
    """The model that it starts from."""
    stay: Move
    moves: list[Move]
    """Best first, with `stay` in its place among them."""
    hidden: int
    hidden_range: tuple[float, float]

    @property
    def made(self) -> Move | None:
        return next((move for move in self.moves if move.chosen and move is not self.stay), None)

    @property
    def thwarted(self) -> Move | None:
        """The best move that the rule wanted and a constraint stopped."""
        return next((move for move in self.moves if move.wanted and move.why.constraint), None)

    @property
    def nearest(self) -> list[Move]:
        """The best addition and the best removal that were open and not made."""
        best: dict[str, Move] = {}
        for move in self.moves:
            if move is not self.stay and not move.chosen and not move.barred:
                best.setdefault(move.action, move)
        return list(best.values())


class Path:
    def __init__(self, selection: Selection, names: Names, steps: pd.DataFrame | None = None) -> None:
        """`steps` is the selection's table with more columns."""
        self._selection, self._names = selection, names
        self._steps = selection.steps if steps is None else steps
        options = selection.options
        self.criterion = selection.criterion.label
        self.higher_is_better = selection.criterion.higher_is_better
        self.by_pvalue = options.by_pvalue
        self.chosen_step, self.length = selection.chosen_step, len(selection.rounds) - 1
        self.stop_reason = selection.stop_reason
        self.test = "F" if uses_f_test(selection.problem) else "χ²"
        self.selected = self.inside(self.chosen_step)
        self.score_name = options.criterion if isinstance(options.criterion, str) else ""
        own = self.score_name if options.cv is None else ""
        beside = (selection.design.family.outcome.fit, "aic", "bic")
        self.beside = {name: STATISTICS[name].label for name in beside if name != own}
        """The statistics that the step log gives besides the criterion."""

    def score(self, value: float) -> str:
        return numbers.statistic(value, self.score_name)

    def change(self, value: float) -> str:
        return numbers.signed(self.score(value))

    def inside(self, step: int) -> list[str]:
        candidates = self._selection.design.candidates
        return self._names.terms(candidates[place].label for place in self._selection.candidates_at(step))

    @cached_property
    def steps(self) -> list[dict[str, Any]]:
        return [
            row | {"label": self._names.move(row["action"], row["term"]), "chosen": row["step"] == self.chosen_step}
            for row in self._steps.to_dict("records")
        ]

    @cached_property
    def _log(self) -> pd.DataFrame:
        return self._selection.log.assign(
            note=[self._names.in_message(note.message) if note.detail else "" for note in self._selection.log["why"]]
        )

    def weighed(self, step: int) -> pd.DataFrame:
        """A round's moves in formula order, with the size and fit of each move's model."""
        selection = self._selection
        round_, log = selection.rounds[step - 1], self._log
        table = log.iloc[slice(*log["step"].searchsorted([step, step + 1]))]
        logged = round_.verdict.block != Block.DIRECTION
        rank = self._size(step - 1) + np.where(round_.moves.adding, 1, -1) * round_.weighed.df
        deviance, nothing = round_.weighed.deviance[logged], np.empty((len(table), 0))
        fits = Fits(np.zeros(len(table), int), deviance, rank[logged], nothing, nothing)
        change = np.nan if self.by_pvalue else table["score"] - selection.steps["score"][step - 1]
        family = selection.design.family
        if family.estimates_dispersion and not family.least_squares and "df_denom" not in table:
            larger = np.maximum(fits.rank, self._size(step - 1)) - family.further_parameters
            table = table.assign(df_denom=selection.nobs - larger)
        with np.errstate(all="ignore"):
            return table.assign(
                change=change,
                k=fits.rank,
                rss=deviance,
                llf=Figures(selection.problem, fits).llf,
                wanted=round_.verdict.qualifies[logged],
            )

    def _size(self, step: int) -> int:
        """The coefficients that a step's model is charged for."""
        return Figures(self._selection.problem, self._selection.rounds[step].position.fits).rank[0]

    def move(self, row: dict[str, Any]) -> Move:
        row = row | {"label": self._names.move(row["action"], row["term"])}
        del row["step"]
        row["term"] = self._names.term(row["term"])
        return Move(**row)

    def round(self, step: int, most: int) -> RoundTable:
        """The round that decided a step, condensed to its best `most` moves."""
        table = best_first(self.weighed(step), self._selection.criterion, self.by_pvalue)
        # The best of each action stays, since a round of p-values has a threshold for each.
        shown = (table.index < most + (len(table) == most + 1)) | ~table["action"].duplicated()
        stopped = table["wanted"] & np.array([note.status == "blocked" for note in table["why"]], bool)
        shown |= stopped & (stopped.cumsum() == 1)
        moves, rest = [self.move(row) for row in table[shown].to_dict("records")], table["score"][~shown]
        now, fits = self.steps[step - 1], self._selection.rounds[step - 1].position.fits
        score = np.nan if self.by_pvalue else now["score"]
        stay = Move(
            "none",
            "",
            "No change",
            score,
            np.nan,
            step > self.length,
            self._size(step - 1),
            fits.deviance[0],
            now["llf"],
        )
        better = [
            move.chosen or (not move.barred and move.change * (1 if self.higher_is_better else -1) > 0)
            for move in moves
        ]
        moves.insert(0 if self.by_pvalue else sum(better), stay)
        return RoundTable(step, self.inside(step - 1), stay, moves, len(rest), (rest.min(), rest.max()))

    def rounds(self, rows: int) -> list[RoundTable]:
        """Every round: whole if the log has at most `rows` moves, and otherwise each cut to its share."""
        whole = len(self._selection.candidates) <= rows
        most = rows if whole else max(_FEWEST_MOVES_SHOWN, rows // (self.length + 1))
        return [self.round(step, most) for step in range(1, self.length + 2)]

    @cached_property
    def last_round(self) -> RoundTable:
        return self.round(self.length + 1, 12)

    @property
    def moves_weighed(self) -> int:
        return len(self._selection.candidates)

    @cached_property
    def fates(self) -> list[dict[str, Any]]:
        """Each candidate, those of the final model first. `note` has what its figures do not say."""
        noted = self._log[self._log["note"] != ""]
        notes = dict(zip(zip(noted["step"], noted["term"], strict=True), noted["note"], strict=True))
        rows = fate_table(self._selection, self._names.word).astype({"step": float}).to_dict("records")
        for row in rows:
            own_words = row["fate"] in ("forced", "excluded")
            note = row["reason"] if own_words or np.isnan(row["step"]) else notes.get((row["step"], row["term"]), "")
            row |= {"label": self._names.term(row["term"]), "note": note}
        return sorted(rows, key=lambda row: (not row["selected"], np.nan_to_num(row["step"], nan=np.inf)))

    @cached_property
    def blocked(self) -> list[tuple[int, Move]]:
        """The first time that a constraint stopped each move which the rule would have allowed."""
        first: dict[str, tuple[int, Move]] = {}
        for step, round_ in enumerate(self._selection.rounds, start=1):
            verdict = round_.verdict
            stopped = verdict.qualifies & np.isin(verdict.block, [Block.SIGN, Block.VIF, Block.ONE_OF])
            if stopped.any():
                for row in self.weighed(step)[stopped[verdict.block != Block.DIRECTION]].to_dict("records"):
                    move = self.move(row)
                    first.setdefault(move.label, (step, move))
        return list(first.values())
