"""Each move as a pair of nested models, and what follows from the difference: tests and leverage."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg, newton
from stepwise_stats.fitting.covariance import Curvature
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.deviances import evaluate
from stepwise_stats.fitting.glm import GlmScorer
from stepwise_stats.fitting.likelihood import is_perfect
from stepwise_stats.fitting.protocol import Fits, Layout, Moves, Scorer
from stepwise_stats.fitting.quadratic import Quadratic, local_quadratic
from stepwise_stats.fitting.robust import sandwich


@dataclass(frozen=True)
class CurrentModels:
    """The current models, from which moves are weighed. Holds what all moves of a round share."""

    family: Family
    data: ModelData
    layout: Layout
    scorer: Scorer
    inside: np.ndarray

    @cached_property
    def curvature(self) -> Curvature:
        return Curvature.of(self.family, self.data, self.scorer.current)

    @cached_property
    def leverage(self) -> np.ndarray:
        return self.curvature.leverage()

    @cached_property
    def quadratic(self) -> Quadratic:
        if isinstance(self.scorer, GlmScorer):
            return self.scorer.quadratic
        return local_quadratic(self.family, self.data, self.scorer.current)


def likelihood_statistic(
    family: Family, before: np.ndarray, after: np.ndarray, df: np.ndarray, df_resid: np.ndarray
) -> np.ndarray:
    """From the deviances of a move: partial F if there is a dispersion, and otherwise the likelihood ratio."""
    fall = np.where(df > 0, np.abs(before - after), np.nan)
    if not family.estimates_dispersion:
        return fall
    with np.errstate(all="ignore"):
        return fall / df * df_resid / np.minimum(before, after)


class Nested:
    def __init__(self, start: CurrentModels, moves: Moves, fits: Fits) -> None:
        """`fits` holds the model that each move leads to. `df_resid` is that of the larger of each pair."""
        self.start, self.moves, self.fits = start, moves, fits
        before = start.scorer.current.rank[moves.lanes]
        self.df = np.abs(fits.rank - before)
        self.df_resid = start.data.nobs[moves.lanes] - np.maximum(fits.rank, before)
        self.charged_df = self.df
        """What the tests count: more than `df`, for a column that was learnt from the response."""
        if start.data.extra_df is not None:
            was = start.data.extra(moves.lanes, start.scorer.current.kept[moves.lanes])
            self.charged_df = self.df + np.abs(start.data.extra(moves.lanes, fits.kept) - was) * (self.df > 0)

    @cached_property
    def curvature(self) -> Curvature:
        return Curvature.of(self.start.family, self.start.data, self.fits)

    def likelihood_statistic(self) -> np.ndarray:
        before = self.start.scorer.current.deviance[self.moves.lanes]
        return likelihood_statistic(self.start.family, before, self.fits.deviance, self.df, self.df_resid)

    def score_statistic(self) -> np.ndarray:
        """Rao's statistic for additions: g' inv(H) g at the current fit."""
        around, models = self.start.quadratic, self.fits.compact()
        gradient = models.of_lanes(around.gradient)
        return linalg.dots(gradient, linalg.times(newton.invert(models.submatrices(around.information)), gradient))

    def wald_statistic(self, wanted: np.ndarray) -> np.ndarray:
        """Chi-square for the wanted moves. Where the estimate is infinite, it gives way to the likelihood ratio."""
        statistic = self.likelihood_statistic()
        for which, larger, contrasts in self._differences(wanted, reads_rows=False):
            estimates = _estimates(larger, larger.standardised(contrasts))
            wald = linalg.dots(estimates, estimates) / larger.dispersion
            statistic[which] = np.where(_diverges(larger, contrasts), statistic[which], wald)
        return statistic

    def robust_tests(self, kind: str) -> tuple[np.ndarray, np.ndarray]:
        """Wald's statistic with a sandwich, and its denominator's degrees of freedom. NaN where there is no test."""
        start = self.start
        statistic, df = np.full((2, len(self.df)), np.nan)
        for which, larger, contrasts in self._differences(self.df_resid > 0, reads_rows=False):
            if len(lost := np.flatnonzero(diverges := _diverges(larger, contrasts))):
                statistic[which[lost]], df[which[lost]] = self._under_separation(
                    kind, which[lost], larger.fits.pick(lost), contrasts[lost]
                )
                which, larger, contrasts = which[~diverges], larger.pick(~diverges), contrasts[~diverges]
                if not len(which):
                    continue
            contrasts, adding = larger.standardised(contrasts), self.moves.adding[which[0]]
            estimates, directions = _estimates(larger, contrasts), larger.directions(contrasts)
            if adding and not start.family.least_squares:
                found = sandwich(kind, larger, np.arange(len(which)), directions)
            else:
                found = sandwich(
                    kind, start.curvature, self.moves.lanes[which], directions, estimates if adding else None
                )
            statistic[which], df[which] = found.statistic(estimates, larger.dispersion), found.df
            # A perfect fit leaves only rounding for a sandwich to work on.
            if len(perfect := which[is_perfect(start.family, start.data, larger.fits)]):
                statistic[perfect], df[perfect] = self.likelihood_statistic()[perfect], self.df_resid[perfect]
        return statistic, np.where(np.isnan(statistic), np.nan, df)

    def _under_separation(
        self, kind: str, which: np.ndarray, larger: Fits, contrasts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The smaller of the likelihood ratio, which overlooks clusters, and the robust score statistic at the
        smaller model, which takes rows that all have the same outcome for a sign of little variance."""
        start, moves = self.start, self.moves.pick(which)
        smaller = start.scorer.current.pick(moves.lanes) if moves.adding[0] else self.fits.pick(which)
        at_null = Curvature.of(
            start.family, start.data, replace(larger, coef=smaller.coef * larger.kept, nuisance=smaller.nuisance)
        )
        directions = at_null.directions(at_null.standardised(contrasts[:, :, : at_null.active.shape[1]]))
        models = at_null.fits.compact()
        _, gradient = evaluate(at_null.family, start.data, models, models.of_models(at_null.fits.coef))
        scores = linalg.times(directions, models.spread(gradient, start.data.width))
        found = sandwich(kind, at_null, np.arange(len(which)), directions)
        ratio = self.likelihood_statistic()[which] * found.scale
        return np.minimum(found.statistic(scores, at_null.dispersion), ratio), found.df

    def leverage(self) -> np.ndarray:
        """Each row's leverage after each least-squares move: (moves, rows)."""
        leverage = self.start.leverage[self.moves.lanes]
        for which, larger, contrasts in self._differences(self.df > 0, reads_rows=True):
            leverage[which] += _own_leverage(larger, contrasts) * np.where(self.moves.adding[which, None], 1, -1)
        return leverage

    def _differences(self, wanted: np.ndarray, reads_rows: bool) -> Iterator[tuple[np.ndarray, Curvature, np.ndarray]]:
        """Batches of like moves, their larger models, and the contrasts that pick out what the move is about."""
        start, moves = self.start, self.moves
        for adding in (True, False):
            for df in np.unique(self.df[wanted & (moves.adding == adding) & (self.df > 0)]):
                alike = np.flatnonzero(wanted & (moves.adding == adding) & (self.df == df))
                size = linalg.MODEST // (df * (start.data.rows if reads_rows else start.data.width))
                for which in (alike[some] for some in linalg.blocks(len(alike), size)):
                    larger = (
                        Curvature.of(start.family, start.data, self.fits.pick(which)) if adding else self._before(which)
                    )
                    own = larger.active & (start.layout.owner[larger.columns] == moves.candidates[which, None])
                    yield which, larger, np.eye(own.shape[1])[np.nonzero(own)[1].reshape(-1, df)]

    def _before(self, which: np.ndarray) -> Curvature:
        """The current model of each removal, arranged so that the candidate's own columns are what it adds."""
        start, moves = self.start, self.moves.pick(which)
        larger = start.curvature.pick(moves.lanes)
        own = (larger.fits.kept & (start.layout.owner == moves.candidates[:, None])).sum(axis=1)
        if (own == self.df[which]).all():
            return larger
        inside = start.layout.columns_inside(start.inside)
        for move in np.flatnonzero(own != self.df[which]):
            lane = moves.lanes[move]
            larger.fits.put(
                [move], start.scorer.fit(lane, start.layout.nested(inside[lane], moves.candidates[move])[1])
            )
        return Curvature.of(start.family, start.data, larger.fits)


def _own_leverage(larger: Curvature, contrasts: np.ndarray) -> np.ndarray:
    """The part of each row's leverage that is due to the contrasted columns."""
    directions = larger.directions(larger.standardised(contrasts))
    influence = larger.data.combined(directions.reshape(-1, larger.data.width)).reshape(*directions.shape[:2], -1)
    leverage = np.einsum("mdn,mdn->mn", influence, influence)
    return leverage if larger.data.precision is None else leverage * larger.data.precision


def _estimates(larger: Curvature, contrasts: np.ndarray) -> np.ndarray:
    return linalg.times(contrasts, np.take_along_axis(larger.fits.coef, larger.columns, axis=1))


def _diverges(larger: Curvature, contrasts: np.ndarray) -> np.ndarray:
    return linalg.times(contrasts, larger.diverging.astype(float)).sum(axis=1) > 0
