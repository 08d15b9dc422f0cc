"""Coefficients that a fit's own rows leave open, settled in a way that no coding of the factors can change.

A fold that lacks a level, or in which two terms coincide, is fitted equally well by b + N t for any t, where N spans
the null space of its columns. Dropping a column picks one t, but which one depends on the coding. So t is chosen to
minimise |L (b + N t)|²: the sum over terms of the variance, on all rows, of each term's effect beyond its margins.
An unseen level then gets the average effect, and terms that coincide share theirs.

L comes from X = W L, where W has an orthonormal basis for each term, orthogonal to those of its margins. Another
coding only rotates each basis.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.features.design import Design
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.protocol import Fits

# A direction is open if this share of its length is on the fit's rows. That is well above the rank tolerance, near
# which the coding decides whether a column is dropped or gets a huge coefficient.
_OPEN = 1e-6
# Predictions this many times the size of the response may come of such a coefficient.
_WILD = 100.0
_NEGLIGIBLE = 1e-8


class _Bases(NamedTuple):
    basis: np.ndarray
    """W, on the rows of the data's triangle: (triangle rows, directions)."""
    loadings: np.ndarray
    """L: (directions, width)."""
    term: np.ndarray
    """The term of each direction. The constant has none here."""


@dataclass(frozen=True, eq=False)
class Completion:
    family: Family
    whole: ModelData
    """One lane with all the rows, those to be scored included. The choice of t never reads their response."""
    spans: list[range]
    """The columns of each term."""
    margins: list[list[int]]

    @classmethod
    def of(cls, design: Design, whole: ModelData) -> "Completion":
        place = {term: position for position, term in enumerate(design.terms)}
        margins = [[place[m] for m in design.scope.index.margins(term) if m in place] for term in design.terms]
        return cls(design.family, whole, list(design.spans.values()), margins)

    def complete(self, data: ModelData, fits: Fits, columns: np.ndarray) -> np.ndarray:
        """The coefficients (models, width) with which to score new rows, for fits to the lanes of `data`.

        `columns` (models, width) marks every column of each model's terms, dropped or not.
        """
        coef, dropped = fits.coef.copy(), columns & ~fits.kept
        short = np.flatnonzero(dropped.any(axis=1))
        for model in short[self._lacks_something(data, fits.lanes[short])] if len(short) else ():
            lane = fits.lanes[model]
            null = _null_space(data, lane, np.flatnonzero(fits.kept[model]), np.flatnonzero(dropped[model]))
            null = self._open_directions(data, lane, columns[model]) if null is None else null
            coef[model] = self._shortest(coef[model], null)
        gram = self.whole.gram[0]
        usual = gram[-1, -1] if self.family.least_squares else gram[0, 0]
        for model in np.flatnonzero(linalg.dots(coef @ gram[:-1, :-1], coef) > _WILD**2 * usual):
            coef[model] = self._shortest(coef[model], self._open_directions(data, fits.lanes[model], columns[model]))
        return coef

    def leaves_open(self, kept: np.ndarray, columns: np.ndarray) -> bool:
        """Whether a fit that `kept` these of a model's `columns`, both (width,), lacks something that all rows have."""
        if not (columns & ~kept).any():
            return False
        rank = (
            len(self.whole.independent(0, np.flatnonzero(columns))) if self._aliased[columns].any() else columns.sum()
        )
        return bool(kept.sum() < rank)

    def reduced(self, coef: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The same predictions from just those of `columns` (width,) that a fit to all rows would keep."""
        if not self._aliased[columns].any():
            return coef
        kept, triangle = self.whole.independent(0, np.flatnonzero(columns)), self._triangle
        whitener, reduced = self.whole.whitener(0, kept), np.zeros_like(coef)
        reduced[kept] = whitener @ ((triangle[:, kept] @ whitener).T @ (triangle @ coef))
        return reduced

    def by_term(self, coef: np.ndarray, row: int) -> np.ndarray:
        """What each term adds to one row's prediction, beyond its margins: (terms,)."""
        bases, values = self._bases, self.whole.take(np.array([row])).columns(slice(-1))[:, 0]
        on_triangle = np.linalg.lstsq((self._triangle / self._norms).T, values / self._norms, rcond=_NEGLIGIBLE)[0]
        return np.bincount(bases.term, (on_triangle @ bases.basis) * (bases.loadings @ coef), len(self.spans))

    @property
    def _triangle(self) -> np.ndarray:
        return self.whole.triangle(0)[:, :-1]

    @cached_property
    def _norms(self) -> np.ndarray:
        norms = self.whole.norms[0, :-1]
        return np.where(norms > self.whole.tolerance[0, :-1], norms, np.inf)

    @cached_property
    def _aliased(self) -> np.ndarray:
        """The columns that earlier ones explain even on all rows."""
        every = np.arange(self.whole.width)
        return ~np.isin(every, self.whole.independent(0, every))

    @cached_property
    def _bases(self) -> _Bases:
        triangle = self._triangle
        # The constant is the last basis, and a margin of every term.
        bases = {-1: triangle[:, :1] / self._norms[0]}
        loadings = {-1: np.zeros((1, self.whole.width))}
        for term in sorted(range(len(self.spans)), key=lambda term: len(self.margins[term])):
            span, margins = self.spans[term], [-1, *self.margins[term]]
            below = np.hstack([bases[margin] for margin in margins])
            shares = np.linalg.lstsq(below, triangle[:, span], rcond=_NEGLIGIBLE)[0]
            rest = triangle[:, span] - below @ shares
            left, lengths, _ = np.linalg.svd(rest / self._norms[span], full_matrices=False)
            bases[term] = left[:, lengths > _NEGLIGIBLE]
            loadings[term] = np.zeros((bases[term].shape[1], self.whole.width))
            loadings[term][:, span] = bases[term].T @ rest
            for margin in margins:
                loadings[margin][:, span], shares = np.split(shares, [len(loadings[margin])])
        del bases[-1], loadings[-1]
        term_of = np.repeat(list(loadings), [len(own) for own in loadings.values()])
        return _Bases(np.hstack(list(bases.values())), np.vstack(list(loadings.values())), term_of)

    def _lacks_something(self, data: ModelData, lanes: np.ndarray) -> np.ndarray:
        """Whether each of these lanes may leave open what all rows determine. If not, no choice can matter."""
        distinct, place = np.unique(lanes, return_inverse=True)
        columns = np.flatnonzero(~self._aliased)
        return ~linalg.are_sound(data.gram[np.ix_(distinct, columns, columns)])[place]

    def _open_directions(self, data: ModelData, lane: int, columns: np.ndarray) -> np.ndarray:
        """N (width, directions) from the triangles, nearly open directions included."""
        kept, identity = self.whole.independent(0, np.flatnonzero(columns)), np.eye(self.whole.width)
        whitener = self.whole.whitener(0, kept)
        _, shares, right = np.linalg.svd(data.triangle(lane)[:, kept] @ whitener)
        shares, directions = np.pad(shares, (0, len(kept) - len(shares))), whitener @ right.T
        # Columns must cancel on the fit's rows. A slope is not open merely because another row lies far out.
        cancel = shares < 1e-3 * data.norms[lane, kept] @ np.abs(directions) + 1e-13
        idle = [identity[c] - self.reduced(identity[c], columns) for c in np.setdiff1d(np.flatnonzero(columns), kept)]
        return np.column_stack([identity[:, kept] @ directions[:, (shares < _OPEN) & cancel], *idle])

    def _shortest(self, coef: np.ndarray, null: np.ndarray) -> np.ndarray:
        if not self.spans or not null.size:
            return coef
        loadings, sizes = self._bases.loadings, self.whole.norms[0, :-1] @ np.abs(null)
        null = null / np.where(sizes > 0, sizes, np.inf)
        left, lengths, right = np.linalg.svd(loadings @ null, full_matrices=False)
        moves = lengths > _NEGLIGIBLE
        return coef - null @ (right[moves].T @ (left[:, moves].T @ (loadings @ coef) / lengths[moves]))


def _null_space(data: ModelData, lane: int, kept: np.ndarray, dropped: np.ndarray) -> np.ndarray | None:
    """N (width, dropped) from the cross-products, or None if they have lost too many digits."""
    null = np.zeros((data.width, len(dropped)))
    null[dropped, np.arange(len(dropped))] = 1
    if data.norms[lane, dropped].any():
        rows = data.gram[lane, kept]
        if not linalg.are_sound(rows[None, :, kept])[0]:
            return None
        null[kept] = -np.linalg.solve(rows[:, kept], rows[:, dropped])
    return null
