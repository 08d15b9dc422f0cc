"""What the search asks of an engine: given these models, fit these moves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.compact import Compact


class Moves(NamedTuple):
    """Each adds one candidate to the model of one lane, or removes it."""

    lanes: np.ndarray
    candidates: np.ndarray
    adding: np.ndarray

    def pick(self, which: Any) -> "Moves":
        return Moves(self.lanes[which], self.candidates[which], self.adding[which])


@dataclass
class Fits:
    """A stack of fitted models. `coef` and `kept` have no columns unless coefficients were asked for."""

    lanes: np.ndarray
    deviance: np.ndarray
    """The residual sum of squares, or -2 log-likelihood."""
    rank: np.ndarray
    coef: np.ndarray
    """(models, width), for the shifted columns; 0 outside the model."""
    kept: np.ndarray
    """(models, width): the model's columns, less those that others of them explain."""
    nuisance: np.ndarray | None = None
    """(models,), for a family that has such a parameter."""

    @classmethod
    def one(
        cls,
        lane: int,
        deviance: float,
        columns: np.ndarray,
        values: np.ndarray,
        width: int,
        nuisance: float | None = None,
    ) -> "Fits":
        coef, kept = np.zeros((1, width)), np.zeros((1, width), bool)
        coef[0, columns], kept[0, columns] = values, True
        return cls(
            np.array([lane]),
            np.array([deviance]),
            np.array([len(columns)]),
            coef,
            kept,
            None if nuisance is None else np.array([nuisance]),
        )

    @classmethod
    def stack(cls, parts: Sequence["Fits"]) -> "Fits":
        return cls(*(np.concatenate(arrays) for arrays in zip(*(part._arrays() for part in parts), strict=True)))

    def _arrays(self) -> Iterator[np.ndarray]:
        return (array for array in vars(self).values() if array is not None)

    def pick(self, which: Any) -> "Fits":
        return Fits(*(array[which] for array in self._arrays()))

    def copy(self) -> "Fits":
        return Fits(*(array.copy() for array in self._arrays()))

    def put(self, which: Any, other: "Fits") -> None:
        self.deviance[which], self.rank[which] = other.deviance, other.rank
        if self.coef.shape[1]:
            self.coef[which], self.kept[which] = other.coef, other.kept
        if self.nuisance is not None:
            self.nuisance[which] = other.nuisance

    def chunks(self) -> Iterator[slice]:
        """As many models at a time as there is room for a square matrix each."""
        return linalg.blocks(len(self.lanes), linalg.MODEST // max(1, self.rank.max(initial=0)) ** 2)

    def compact(self) -> Compact:
        return Compact.of(self.lanes, self.kept)


@dataclass(frozen=True, eq=False)
class Layout:
    """Which columns of the matrix move together."""

    owner: np.ndarray
    """The candidate of each column; -1 for the column of ones."""
    intercept: bool

    @cached_property
    def widths(self) -> np.ndarray:
        return np.bincount(self.owner[1:])

    @cached_property
    def _distinct_widths(self) -> list[int]:
        return np.unique(self.widths).tolist()

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum(self.widths) - self.widths + 1

    @cached_property
    def _sorted(self) -> np.ndarray:
        return np.argsort(self.owner, kind="stable")

    def columns_inside(self, inside: np.ndarray) -> np.ndarray:
        """(lanes, candidates) to (lanes, width)."""
        return np.hstack([np.full((len(inside), 1), self.intercept), inside[:, self.owner[1:]]])

    def by_width(self, candidates: np.ndarray) -> Iterator[tuple[np.ndarray | slice, np.ndarray]]:
        """For each width, which of these candidates have it, and their columns as (candidates, width)."""
        for width in self._distinct_widths:
            which = np.flatnonzero(self.widths[candidates] == width) if len(self._distinct_widths) > 1 else slice(None)
            if len(starts := self._starts[candidates[which]]):
                yield which, self._sorted[starts[:, None] + np.arange(width)]

    def nested(self, columns_inside: np.ndarray, candidate: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns of one model without a candidate, and with it. Its own come last, so that they are the
        ones dropped where it overlaps with the rest."""
        own = self.owner == candidate
        without = np.flatnonzero(columns_inside & ~own)
        return without, np.concatenate([without, np.flatnonzero(own)])


class Scorer(Protocol):
    current: Fits
    """Each lane's model, with coefficients."""

    def weigh(self, moves: Moves, coefficients: bool) -> Fits:
        """The model that each move leads to. Without `coefficients`, least squares has none and others rough ones."""

    def bound(self, moves: Moves, by_a_pass: bool) -> tuple[Fits, Fits] | None:
        """Those models with the lowest and the highest deviance they can have, if that is cheaper to know.

        One pass over the rows gives closer bounds than none.
        """

    def take(self, moves: Moves) -> None:
        """Make these moves, at most one a lane."""

    def fit(self, lane: int, columns: np.ndarray) -> Fits:
        """Any one model, from nothing."""
