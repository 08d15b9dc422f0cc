"""Calculations that a student can repeat: the printed inputs carry enough digits to give the printed answers."""

from collections import defaultdict
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.transform import Transform
from stepwise_stats.features.tree import Input, Spline
from stepwise_stats.model.selection import Selection
from stepwise_stats.report import numbers
from stepwise_stats.report.views.path import Move, Path, RoundTable
from stepwise_stats.report.views.rule import Rule
from stepwise_stats.statistics import STATISTICS

_WORKED_FROM = dict.fromkeys(["aic", "aicc", "bic", "log_loss"], "llf") | dict.fromkeys(
    ["r2", "adj_r2", "rmse", "cp"], "rss"
)
_MOST_BLOCKS, _MOST_MOVES, _BEST_MOVES = 10, 20, 7
_MOST_ADDENDS = 16


def _in_full(value: float, decimals: int) -> str:
    """A huge number keeps its digits, or differences could not be worked from it."""
    return numbers.plain(value, 14) if abs(value) >= 1e15 else numbers.fixed(value, decimals)


def _reads(transform: Transform) -> set[str]:
    return {node.ref.shown() for node in transform.inputs}


class HandCalculation:
    """How a run's moves are scored by hand.

    `formula` is a criterion's name, "F" or "lr"; or "given" if a score or test statistic must be taken as it
    comes. `given` is the attribute of a move that the calculation starts from.
    """

    def __init__(self, selection: Selection, path: Path, rule: Rule, pairs: Sequence[tuple[Move, Move]]) -> None:
        """`pairs` holds each model, and the move from it, whose arithmetic must come out."""
        self._path, figures = path, selection.final.figures
        tests = {rule.enter_test} if not rule.removes else {rule.remove_test, *[rule.enter_test] * rule.adds}
        self.formula, self.given = "given", "statistic" if path.by_pvalue else "score"
        family = selection.design.family
        # Any other F is of deviances, which the log-likelihoods do not give.
        if path.by_pvalue and tests == {"F" if family.least_squares else "lr"}:
            self.formula, self.given = tests.pop(), "rss" if family.least_squares else "llf"
        elif path.score_name in _WORKED_FROM and selection.options.cv is None:
            self.formula, self.given = path.score_name, _WORKED_FROM[path.score_name]
        self.n, self.has_constant = selection.nobs, int(np.ravel(figures.has_constant)[0])
        self._extra_parameters = int(family.least_squares)
        self.size = round(float(figures.size[0]))
        """What BIC and AICc count: rows, or events."""
        needs = {"r2": "tss", "adj_r2": "tss", "cp": "full_variance", "rmse": "total_weight"}.get(self.formula)
        self._constant = float(np.ravel(getattr(figures, needs))[0]) if needs else np.nan
        pairs = [pair for pair in pairs if all(numbers.known(move.rss) for move in pair)]
        inputs = [abs(getattr(move, self.given)) for pair in pairs for move in pair]
        largest = max(filter(numbers.known, inputs), default=1)
        for digits in range(5, 15):
            self._digits = digits
            self._decimals = numbers.decimals_for(largest, self._digits)
            if all(self._comes_out(stay, move) for stay, move in pairs):
                break
        self.shows_rss = self.given == "llf" and selection.design.family.least_squares
        """Whether the log-likelihood that a score starts from itself comes from the RSS."""
        self._rss_decimals = self._decimals_of_rss([move for pair in pairs for move in pair]) if self.shows_rss else 0

    def _decimals_of_rss(self, moves: list[Move]) -> int:
        """Enough that each printed RSS gives the printed log-likelihood."""
        rss, llf = np.array([(move.rss, move.llf) for move in moves], float).reshape(-1, 2).T
        for digits in range(5, 15):
            decimals = numbers.decimals_for(rss.max(initial=0), digits)
            with np.errstate(all="ignore"):
                by_hand = llf - self.n / 2 * np.log(rss.round(decimals) / rss)
            if np.array_equal(by_hand.round(self._decimals), llf.round(self._decimals)):
                break
        return decimals

    def rss(self, move: Move) -> str:
        return _in_full(move.rss, self._rss_decimals)

    def input(self, move: Move) -> str:
        return _in_full(getattr(move, self.given), self._decimals)

    @property
    def constant(self) -> str:
        """The total sum of squares, the full model's variance or the total weight, if the formula needs one."""
        return numbers.plain(self._constant, self._digits + 1)

    def denominator(self, move: Move) -> str:
        """The second degrees of freedom of a robust F."""
        return numbers.plain(self._denominator(move), self._digits)

    def _denominator(self, move: Move) -> float:
        return float(f"{move.df_denom:.{self._digits}g}")

    def parameters(self, move: Move) -> int:
        return move.k + self._extra_parameters

    def nested(self, stay: Move, move: Move) -> tuple[Move, Move]:
        """The smaller and the larger of the two models."""
        return (stay, move) if move.action == "add" else (move, stay)

    def _printed(self, first: float, second: float) -> tuple[str, str]:
        """A test statistic and its p-value, or else a score and its change."""
        return (numbers.fixed if self._path.by_pvalue else self._path.score)(first), self._path.score(second)

    def _comes_out(self, stay: Move, move: Move) -> bool:
        with np.errstate(all="ignore"):
            if self._path.by_pvalue:
                logged = self._printed(move.statistic, move.pvalue)
                return not numbers.known(move.pvalue) or self._printed(*self._test(stay, move)) == logged
            score = self._score(move)
            logged = self._printed(move.score, move.score - stay.score)
            return np.isnan(move.score) or self._printed(score, score - self._score(stay)) == logged

    def _rounded(self, move: Move) -> np.float64:
        return np.float64(round(float(getattr(move, self.given)), self._decimals))

    def _test(self, stay: Move, move: Move) -> tuple[float, float]:
        small, large = self.nested(stay, move)
        gap, spare = self._rounded(large) - self._rounded(small), self.n - large.k
        if self.formula == "F":
            statistic = -gap / move.df / (self._rounded(large) / spare)
            return statistic, special.fdtrc(move.df, spare, statistic)
        statistic = 2 * gap if self.formula == "lr" else self._rounded(move)
        if numbers.known(move.df_denom):
            return statistic, special.fdtrc(move.df, self._denominator(move), statistic)
        return statistic, special.chdtrc(move.df, statistic)

    def _score(self, move: Move) -> float:
        if self.formula == "given":
            return self._rounded(move)
        constant = round(self._constant, numbers.decimals_for(self._constant, self._digits + 1))
        fit = SimpleNamespace(
            **{self.given: self._rounded(move)},
            **dict.fromkeys(["tss", "full_variance", "total_weight"], constant),
            rank=np.float64(move.k),
            parameters=np.float64(self.parameters(move)),
            nobs=self.n,
            size=self.size,
            log_size=np.log(self.size),
            has_constant=self.has_constant,
        )
        return STATISTICS[self.formula].formula(fit)


class Lesson:
    """The rounds that a handout works through, each with the move whose arithmetic it shows."""

    def __init__(self, selection: Selection, path: Path, rule: Rule) -> None:
        self._final = selection.final
        shown = path.length if path.length <= _MOST_BLOCKS else _MOST_BLOCKS - 4
        self.skipped = range(shown + 1, path.length + 1)
        most = _MOST_MOVES if len(selection.design.candidates) <= _MOST_MOVES else _BEST_MOVES
        self.rounds = [path.round(step, most) for step in range(1, shown + 1)]
        self.last = path.round(path.length + 1, most)
        rounds = [*self.rounds, self.last]
        self.start = rounds[0].stay
        pairs = [(round_.stay, move) for round_ in rounds if (move := self.worked(round_))]
        self.calculation = HandCalculation(selection, path, rule, [(self.start, self.start), *pairs])

    @property
    def writes_equation(self) -> bool:
        """Whether the model is short, and each of its columns is something that a student could look up."""
        frozen = self._final.frozen
        has_basis = any(
            isinstance(t.tree, Spline | Evidence) or (t.width > 1 and not t.levels) for t in frozen.transforms
        )
        return 0 < len(frozen.columns) <= _MOST_ADDENDS and not has_basis and not self._final.diverging.any()

    @property
    def to_read(self) -> dict[str, Any] | None:
        """A coefficient whose column can change while the others stay: one outside any interaction for choice, and
        a number's before a level's."""
        final, found = self._final, []
        columns = zip(final.names, final.column_terms, final.frozen.columns, final.diverging, strict=True)
        for name, term, parts, diverges in columns:
            if len(parts) != 1 or diverges or isinstance(parts[0].factor.tree, Evidence):
                continue
            transform, coding = parts[0].factor, np.asarray(parts[0].column)
            others = [own[0].column for own in final.frozen.columns if len(own) == 1 and own[0].factor is transform]
            has_reference = (
                bool(transform.levels)
                and set(coding) == {0, 1}
                and len(others) == coding.size - 1
                and np.sum(others) == len(others)
            )
            is_number = not transform.levels and transform.width == 1 and transform.tree.type != "truth"
            if (has_reference or is_number) and (held := self._held(term, transform)) is not None:
                column = transform.tree.ref.shown() if isinstance(transform.tree, Input) else ""
                found.append({"name": name, "is_level": has_reference, "column": column, "held": held})

        def awkwardness(one: dict[str, Any]) -> tuple[int, ...]:
            # A reference level is in the data, and a number's zero may be far outside it.
            zeros = sum(not own["is_level"] for own in one["held"])
            return zeros, len(one["held"]), one["is_level"], not one["column"]

        return min(found, key=awkwardness, default=None)

    def _held(self, term: str, transform: Transform) -> list[dict[str, Any]] | None:
        """The values of other factors at which this term's interactions vanish. None if it still cannot move alone."""
        partners: dict[Transform, list[Any]] = defaultdict(list)
        for other, parts in zip(self._final.column_terms, self._final.frozen.columns, strict=True):
            sharing = [part.factor for part in parts if _reads(part.factor) & _reads(transform)]
            if other == term or not sharing:
                continue
            if sharing != [transform]:
                return None
            for part in parts:
                if part.factor is not transform:
                    partners[part.factor].append(part.column)
        held = []
        for partner, codings in partners.items():
            zeros = [partner.levels[i] for i in np.flatnonzero(~np.any(codings, axis=0))] if partner.levels else [0]
            if not zeros or isinstance(partner.tree, Evidence) or (partner.width > 1 and not partner.levels):
                return None
            column = partner.inputs[0].ref.column
            held.append({"term": partner.label, "column": column, "is_level": bool(partner.levels), "value": zeros[0]})
        return held

    @staticmethod
    def worked(round_: RoundTable) -> Move | None:
        # Among p-values, the best outsider is the one that a student asks about.
        nearest = sorted(round_.nearest, key=lambda move: np.isnan(move.change) and move.action != "add")
        move = round_.made or next(iter(nearest), None)
        return move if move and move.df > 0 else None
