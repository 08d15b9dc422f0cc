"""Moves of a generalised linear model, each started from the current fit.

One pass gives the gradient g and information H of *all* columns at the current coefficients b. A move to the
columns K then has its first Newton iterate, inv(H[K, K]) (H b + g)[K], for nothing. Rank and aliasing are a
matter of the columns alone, so they are read from a least-squares tableau.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import bounds, linalg, newton
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.deviances import evaluate
from stepwise_stats.fitting.likelihood import information
from stepwise_stats.fitting.null import null_model
from stepwise_stats.fitting.ols import OlsScorer
from stepwise_stats.fitting.protocol import Fits, Layout, Moves, Scorer
from stepwise_stats.fitting.quadratic import Pairs, Quadratic, local_quadratic, partial_quadratic

# Newton's method tolerates a rough Hessian, so it needs orthonormal columns only at this variance inflation.
_ILL_CONDITIONED = 1e9
_POLISHED = 1e-8
# With fewer rows than this, the bounds are too wide to pay for themselves.
_ROWS_TO_BOUND, _ROWS_TO_BOUND_BY_A_PASS = 150, 2000
_MANY_COLUMNS = 40


class GlmScorer:
    """`gradient` is (lanes, width) and `information` (lanes, width, width), both at the `current` fits.

    Between two candidates that are both outside the model, the information may be left at 0.
    """

    def __init__(self, family: Family, data: ModelData, layout: Layout, inside: np.ndarray, moves: bool = True) -> None:
        """One that makes no `moves` needs no information, which for a large model is half the work."""
        self.geometry, data = OlsScorer(data, layout, inside), family.arranged(data)
        self.family, self.data, self.layout = family, data, layout
        nothing = Compact.of(np.arange(data.lanes), np.zeros((data.lanes, 1), bool))
        self.worst_start = (
            null_model(family, data).deviance
            if layout.intercept
            else evaluate(family, data, nothing, np.zeros((data.lanes, 1)))[0]
        )
        self.weighed: list[tuple[Moves, Fits]] = []
        self.gradient = np.empty((data.lanes, data.width))
        self.information = np.empty((data.lanes, data.width, data.width))
        self.current = self.geometry.current.copy()
        self.current.coef[:] = 0
        self.current.nuisance = None if family.nuisance is None else np.full(data.lanes, family.nuisance)
        self._maximise(self.current, warm=False, exact_coefficients=True)
        if moves:
            quadratic = self._around(self.current)
            self._polish(self.current, quadratic)
            self._stand_at(self.current, quadratic)

    def fit(self, lane: int, columns: np.ndarray) -> Fits:
        """On orthonormal columns, starting from the nearest thing to the current model."""
        family, data = self._at(np.array([lane])), self.data
        kept = data.independent(lane, columns)
        whitener, reduced = data.whitener(lane, kept), data.triangle(lane)
        white, places = data.whitened(lane, kept, whitener), np.arange(len(kept) + 1)[None]
        start = np.append(0, (reduced[:, kept] @ whitener).T @ reduced[:, :-1] @ self.current.coef[lane])[None]
        model = Compact(np.zeros(1, int), places, places > 0)
        models = newton.Models.at(family, white, model, start, newton.invert(information(family, white, model, start)))
        self._restart_if_astray(family, white, models, self.worst_start[[lane]])
        deviance, coef, nuisance = newton.maximise(family, white, models, None)
        return Fits.one(
            lane,
            float(self._snapped(deviance)[0]),
            kept,
            whitener @ coef[0, 1:],
            data.width,
            None if nuisance is None else nuisance[0],
        )

    def _at(self, lanes: np.ndarray) -> Family:
        """With the nuisance parameter of each of these lanes' current models."""
        return self.family.given(self._nuisance(lanes))

    def _nuisance(self, lanes: np.ndarray) -> np.ndarray | None:
        return None if self.current.nuisance is None else self.current.nuisance[lanes]

    def weigh(self, moves: Moves, coefficients: bool) -> Fits:
        fits = self.geometry.weigh(moves, coefficients=True)
        self._maximise(fits, warm=True, exact_coefficients=coefficients)
        self.weighed.append((moves, fits))
        return fits

    def bound(self, moves: Moves, by_a_pass: bool) -> tuple[Fits, Fits] | None:
        family, data, lanes = self.family, self.data, moves.lanes
        fewest_rows = _ROWS_TO_BOUND_BY_A_PASS if by_a_pass else _ROWS_TO_BOUND
        if not family.curvature_rate or data.rows < fewest_rows or not len(lanes):
            return None
        lowest, (low, high) = self.geometry.weigh(moves, coefficients=True), np.empty((2, len(lanes)))
        for some in lowest.chunks():
            low[some], high[some] = bounds.on_deviance(
                family,
                data,
                self.current.coef,
                self.quadratic,
                lowest.pick(some).compact(),
                moves.adding[some],
                by_a_pass,
            )
        unsure = self.geometry.delicate[lanes] | ~(low <= high)
        lowest.deviance[:] = np.where(unsure, 0, np.maximum(low, 0))
        high[unsure] = np.where(moves.adding, self.current.deviance[lanes], np.inf)[unsure]
        return lowest, replace(lowest, deviance=np.minimum(high, self.worst_start[lanes]))

    @property
    def quadratic(self) -> Quadratic:
        return Quadratic(self.current.deviance, self.gradient, self.information)

    def _around(self, fits: Fits) -> Quadratic:
        """With no more of the information than a move from these fits can need."""
        inside = self.geometry.columns[fits.lanes]
        if self.data.width < _MANY_COLUMNS or not self.family.by_row or 3 * inside.sum(axis=1).max() > self.data.width:
            return local_quadratic(self.family, self.data, fits)
        return partial_quadratic(self.family, self.data, fits, inside, self._pairs)

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs.within(self.data, self.layout)

    def take(self, moves: Moves) -> None:
        self.geometry.take(moves)
        moved = self.geometry.current.pick(moves.lanes)
        if self.family.canonical and (coef := self._as_weighed(moves)) is not None:
            moved.coef[:] = coef * moved.kept
            if self.data.width >= _MANY_COLUMNS:
                self._refine(moved)
        else:
            self._maximise(moved, warm=True, exact_coefficients=True)
        quadratic = self._around(moved)
        if len(rough := np.flatnonzero(~self._polish(moved, quadratic))):
            again = moved.pick(rough)
            self._maximise(again, warm=True, exact_coefficients=True)
            around = self._around(again)
            self._polish(again, around)
            moved.put(rough, again)
            for array, anew in zip(quadratic, around, strict=True):
                array[rough] = anew
        self.current = self.current.copy()
        self._stand_at(moved, quadratic)
        self.weighed = []

    def _refine(self, fits: Fits) -> None:
        """A step with the old information, in place. It costs little beside a second quadratic of all the columns."""
        models = fits.compact()
        inverse = newton.invert_for_steps(self.data, models, models.submatrices(self.information))
        step = linalg.times(inverse, evaluate(self.family, self.data, models, models.of_models(fits.coef))[1])
        fits.coef += models.spread(step, self.data.width) * ~self.geometry.delicate[fits.lanes, None]

    def _as_weighed(self, moves: Moves) -> np.ndarray | None:
        """The coefficients that these moves had when they were weighed, if all of them were."""
        wanted, coef = np.full(self.data.lanes, -1), np.zeros(self.current.coef.shape)
        wanted[moves.lanes], was_weighed = moves.candidates, np.zeros(self.data.lanes, bool)
        for weighed, fits in self.weighed:
            found = wanted[weighed.lanes] == weighed.candidates
            coef[weighed.lanes[found]], was_weighed[weighed.lanes[found]] = fits.coef[found], True
        return coef[moves.lanes] if was_weighed[moves.lanes].all() else None

    def _polish(self, fits: Fits, quadratic: Quadratic) -> np.ndarray:
        """Take one exact Newton step wherever that finishes the fit, in place, and return where that is.

        Other links have no exact Hessian at hand, and their fits come finished.
        """
        if not self.family.canonical:
            return np.ones(len(fits.lanes), bool)
        models = Compact.of(np.arange(len(fits.lanes)), fits.kept)
        hessian = models.submatrices(quadratic.information)
        inverse = newton.invert(hessian)
        step = models.spread(linalg.times(inverse, models.of_models(quadratic.gradient)), self.data.width)
        # Newton's next step would be as small, against this one, as this one moves the linear predictor.
        movement = linalg.dots(step, linalg.times(self.data.gram[fits.lanes, :-1, :-1], step))
        # A lane is delicate too if it merely has aliased columns, which are not among these.
        sound = (np.abs(linalg.diagonals(inverse)) * linalg.diagonals(hessian) < linalg.DELICATE).all(axis=1)
        finished = (movement < _POLISHED) & (sound | ~self.geometry.delicate[fits.lanes])
        step *= finished[:, None]
        fits.coef += step
        fits.deviance[finished] = self._snapped(quadratic.deviance - linalg.dots(step, quadratic.gradient))[finished]
        quadratic.gradient[:] -= linalg.times(quadratic.information, step)
        return finished

    def _stand_at(self, fits: Fits, quadratic: Quadratic) -> None:
        self.current.put(fits.lanes, fits)
        self.gradient[fits.lanes], self.information[fits.lanes] = quadratic.gradient, quadratic.information

    def unfitted(self, moves: Moves) -> Fits:
        """The columns and rank of each move's model, for a test that needs no more."""
        fits = self.geometry.weigh(moves, coefficients=True)
        fits.deviance[:], fits.nuisance = np.nan, self._nuisance(moves.lanes)
        return fits

    def submodels(self, inside: np.ndarray) -> Fits:
        """Many models (models, candidates) within the current one of the first lane."""
        kept = self.layout.columns_inside(inside) & self.geometry.live[0]
        for row in kept if self.geometry.aliased[0] else ():
            independent = self.data.independent(0, np.flatnonzero(row))
            row[:] = np.isin(np.arange(len(row)), independent)
        fits = Fits(np.zeros(len(kept), int), np.zeros(len(kept)), kept.sum(axis=1), np.zeros(kept.shape), kept)
        self._maximise(fits, warm=True, exact_coefficients=False)
        return fits

    def _maximise(self, fits: Fits, warm: bool, exact_coefficients: bool) -> None:
        """Replace least-squares fits with the maximum-likelihood fits on the same columns."""
        fits.nuisance = self._nuisance(fits.lanes)
        for some in fits.chunks():
            part = fits.pick(some)
            family = self._at(part.lanes)
            models = self._warm(part) if warm else newton.from_nothing(family, self.data, part.compact())
            ill = self._ill_conditioned(models)
            sound = np.flatnonzero(~ill)
            reference = None if exact_coefficients else self.current.deviance[part.lanes[sound]]
            models = models.pick(sound)
            deviance, coef, nuisance = newton.maximise(family.pick(sound), self.data, models, reference)
            if part.nuisance is not None:
                part.nuisance[sound] = nuisance
            part.deviance[sound] = self._snapped(deviance)
            part.coef[sound] = models.spread(coef, self.data.width)
            for model in np.flatnonzero(ill):
                part.put([model], self.fit(part.lanes[model], np.flatnonzero(part.kept[model])))

    def _ill_conditioned(self, models: newton.Models) -> np.ndarray:
        ill = self.geometry.delicate[models.lanes]
        if len(suspects := np.flatnonzero(ill)):
            gram = models.pick(suspects).submatrices(self.data.gram)
            inflation = np.abs(linalg.diagonals(newton.invert(gram))) * linalg.diagonals(gram)
            ill[suspects] = inflation.max(axis=1) > _ILL_CONDITIONED
        return ill

    def _warm(self, fits: Fits) -> newton.Models:
        """Start at the current fit if the model holds it, and otherwise one Newton step away."""
        lanes, own, now = fits.lanes, fits.compact(), self.current
        inverse = newton.invert_for_steps(self.data, own, own.submatrices(self.information))
        coef, gradient = own.of_lanes(now.coef), own.of_lanes(self.gradient)
        models = newton.Models(lanes, own.columns, own.active, coef, now.deviance[lanes], gradient, inverse)
        lost = now.kept[lanes] & ~fits.kept
        if len(shrunk := np.flatnonzero(lost.any(axis=1))):
            smaller, (which, column) = own.pick(shrunk), np.nonzero(lost[shrunk])
            pull = self.information[smaller.lanes[which, None], column[:, None], smaller.columns[which]]
            pull *= now.coef[smaller.lanes[which], column][:, None]
            pull = np.add.reduceat(pull, np.flatnonzero(np.diff(which, prepend=-1))) * smaller.active
            coef[shrunk] += linalg.times(inverse[shrunk], gradient[shrunk] + pull)
            models.deviance[shrunk], gradient[shrunk] = evaluate(
                self._at(smaller.lanes), self.data, smaller, coef[shrunk]
            )
            self._restart_if_astray(self._at(lanes), self.data, models, self.worst_start[lanes])
        return models

    def _restart_if_astray(self, family: Family, data: ModelData, models: newton.Models, null: np.ndarray) -> None:
        """A start far worse than no model at all, as after removing a separating term, is given up."""
        if len(astray := np.flatnonzero(~(models.deviance < 1.1 * null))):
            models.put(astray, newton.from_nothing(family.pick(astray), data, models.pick(astray)))

    def _snapped(self, deviance: np.ndarray) -> np.ndarray:
        return np.where(deviance < self.family.separated_deviance, 0.0, deviance)


def make_scorer(family: Family, data: ModelData, layout: Layout, inside: np.ndarray) -> Scorer:
    return OlsScorer(data, layout, inside) if family.least_squares else GlmScorer(family, data, layout, inside)
