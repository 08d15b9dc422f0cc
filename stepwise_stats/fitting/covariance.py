"""How well coefficients are determined: covariances, sandwiches and variance inflation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepwise_stats.families import Family, family_named
from stepwise_stats.fitting import likelihood, linalg, newton
from stepwise_stats.fitting.data import Block, ModelData
from stepwise_stats.fitting.protocol import Fits

# At a finite maximum, a variance is within a few powers of ten of what least squares would give.
DIVERGING = 1e7


@dataclass(frozen=True)
class Curvature:
    """The information in a stack of fits, on their compact columns."""

    family: Family
    data: ModelData
    fits: Fits
    columns: np.ndarray
    active: np.ndarray

    @classmethod
    def of(cls, family: Family, data: ModelData, fits: Fits) -> "Curvature":
        return cls(family, data, fits, *fits.compact())

    def pick(self, which: np.ndarray) -> "Curvature":
        """Some of these fits, without computing their information again."""
        part = Curvature(self.family, self.data, self.fits.pick(which), self.columns[which], self.active[which])
        vars(part).update(information=self.information[which], root=self.root[which], diverging=self.diverging[which])
        return part

    @cached_property
    def information(self) -> np.ndarray:
        coef = np.take_along_axis(self.fits.coef, self.columns, axis=1) * self.active
        return likelihood.information(self.family, self.data, self.fits.lanes, self.columns, self.active, coef)

    @cached_property
    def root(self) -> np.ndarray:
        """root @ root' is the inverse of the information. Unlike that inverse, it keeps its digits in use."""
        with np.errstate(all="ignore"):
            factor = linalg.cholesky(self.information).transpose(0, 2, 1)
            root = linalg.solve(factor, linalg.identities(factor))
            inflation = linalg.dots(root, root) * linalg.diagonals(self.information)
        for model in np.flatnonzero(~(inflation < linalg.DELICATE).all(axis=1)):
            rank = self.fits.rank[model]
            exact = likelihood.information_factor(
                self.family, self.data, self.fits.pick([model]), self.columns[model, :rank]
            )
            root[model] = np.eye(root.shape[1])
            root[model, :rank, :rank] = np.linalg.inv(exact)
        return root

    @cached_property
    def variances(self) -> np.ndarray:
        """Without the error variance: (models, most)."""
        return linalg.dots(self.root, self.root)

    @property
    def df_resid(self) -> np.ndarray:
        return self.data.nobs[self.fits.lanes] - self.fits.rank

    @property
    def dispersion(self) -> np.ndarray:
        if not self.family.estimates_dispersion:
            return np.ones(len(self.active))
        return self.fits.deviance / np.where(self.df_resid > 0, self.df_resid, np.nan)

    @cached_property
    def diverging(self) -> np.ndarray:
        """Which coefficients have no finite estimate, because of separation: (models, most)."""
        found = np.zeros(self.active.shape, bool)
        if self.family.separable:
            lengths = self.data.norms[self.fits.lanes[:, None], self.columns] ** 2
            if len(suspects := np.flatnonzero((self.variances * lengths * self.active > DIVERGING).any(axis=1))):
                baseline = Curvature(
                    family_named("ols"),
                    self.data,
                    self.fits.pick(suspects),
                    self.columns[suspects],
                    self.active[suspects],
                )
                found[suspects] = self.variances[suspects] > DIVERGING * baseline.variances
            found |= self.active & likelihood.is_perfect(self.family, self.data, self.fits)[:, None]
        return found

    def leverage(self) -> np.ndarray:
        """The leverage of one copy of each row under least squares: (models, rows)."""
        roots = self.root * self.active[:, :, None]

        def of_block(block: Block) -> np.ndarray:
            whites = (root.T @ block.columns(columns) for columns, root in zip(self.columns, roots, strict=True))
            return np.array([np.einsum("kn,kn->n", white, white) for white in whites])

        leverage = self.data.map(of_block, max(512, linalg.CACHED // self.active.shape[1]))
        return leverage if self.data.precision is None else leverage * self.data.precision

    def standardised(self, contrasts: np.ndarray) -> np.ndarray:
        """Contrasts of the same span whose classical covariance is the error variance times the identity."""
        factor = linalg.upper_factor((contrasts @ self.root).transpose(0, 2, 1))
        return linalg.solve(factor.transpose(0, 2, 1), contrasts)

    def influence(self, contrasts: np.ndarray) -> np.ndarray:
        """How far a unit residual in each row moves each contrast: (models, d, most) to (models, d, rows)."""
        count, depth, _ = contrasts.shape
        directions = (contrasts @ self.root) @ self.root.transpose(0, 2, 1)
        columns, active = np.repeat(self.columns, depth, axis=0), np.repeat(self.active, depth, axis=0)
        dense = newton.spread(columns, active, directions.reshape(count * depth, -1), self.data.width)
        return self.data.predictor(dense).reshape(count, depth, -1)

    def covariance(self, contrasts: np.ndarray, robust: str | None, leverage: np.ndarray | None = None) -> np.ndarray:
        """The covariance of linear functions (models, d, most) of the coefficients, with statsmodels' corrections."""
        if robust is None:
            half = contrasts @ self.root
            return half @ half.transpose(0, 2, 1) * self.dispersion[:, None, None]
        data, lanes = self.data, self.fits.lanes
        residual = self.family.score(data.y_of(lanes), data.predictor(self.fits.coef))
        if data.precision is not None:
            residual *= data.precision
        counts = None if data.counts is None else data.counts[lanes]
        nobs, factor = data.nobs[lanes], np.ones(len(lanes))
        scores = self.influence(contrasts)
        unwitnessed = self._unwitnessed(scores, residual)
        if data.clusters is not None:
            scores *= (residual if counts is None else residual * counts)[:, None]
            scores = _cluster_sums(scores, data.clusters)
            clusters = scores.shape[2] if counts is None else (_cluster_sums(counts, data.clusters) > 0).sum(axis=1)
            factor = clusters / np.maximum(clusters - 1, 1) * (nobs - 1) / np.maximum(self.df_resid, 1)
        else:
            # statsmodels makes these corrections for least squares only.
            if robust == "HC1" and self.family.least_squares:
                factor = nobs / np.maximum(self.df_resid, 1)
            elif needs_leverage(self.family, robust):
                room = 1 - (self.leverage() if leverage is None else leverage)
                residual /= np.where(room > 1e-10, room, np.inf) ** (0.5 if robust == "HC2" else 1)
            scores *= (residual if counts is None else residual * np.sqrt(counts))[:, None]
        return scores @ scores.transpose(0, 2, 1) * factor[:, None, None] + unwitnessed

    def _unwitnessed(self, influence: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """A row that alone determines a coefficient has no residual, which a sandwich takes for no error at all.
        It gets the classical variance instead."""
        added = np.zeros((len(influence), influence.shape[1], influence.shape[1]))
        if not self.family.least_squares:
            return added
        data, dispersion = self.data, self.dispersion
        exact = np.abs(residual) < 1e-7 * np.sqrt(dispersion)[:, None] * (
            1 if data.precision is None else data.precision**0.5
        )
        if data.counts is not None:
            exact &= data.counts[self.fits.lanes] == 1
        for model in np.flatnonzero(exact.any(axis=1)):
            rows = np.flatnonzero(exact[model])
            weights = np.ones(len(rows)) if data.precision is None else data.precision[rows]
            white = (data.take(rows).columns(self.columns[model]).T * self.active[model]) @ self.root[model]
            own = influence[model][:, rows]
            added[model] = (
                own * (weights * (linalg.dots(white, white) * weights > 1 - 1e-8)) @ own.T * dispersion[model]
            )
        return added

    def inflation(self, term_of: np.ndarray) -> np.ndarray:
        """GVIF^(1/df) of the term that each column belongs to, as car::vif has it: (models, most).

        GVIF is det(V[t, t]) det(inv(V)[t, t]) for the covariance V of the slopes. The intercept gets 1.
        """
        terms = np.where(self.active, term_of[self.columns], -1)
        ones = self.information[:, :, 0] * (self.active[:, :1] & (self.columns[:, :1] == 0))
        centred = self.information - ones[:, :, None] * ones[:, None, :] / np.maximum(ones[:, :1, None], 1e-300)
        inflation = np.where(terms >= 0, self.variances * linalg.diagonals(centred), 1.0)
        repeated = terms[:, 1:][(terms[:, 1:] == terms[:, :-1]) & (terms[:, 1:] >= 0)]
        for term in np.unique(repeated):
            widths = (terms == term).sum(axis=1)
            for width in np.unique(widths[widths > 1]):
                models = np.flatnonzero(widths == width)[:, None]
                places = np.nonzero(terms[models[:, 0]] == term)[1].reshape(-1, width)
                rows = self.root[models, places]
                own = centred[models[:, :, None], places[:, :, None], places[:, None, :]]
                logs = np.linalg.slogdet(rows @ rows.transpose(0, 2, 1))[1] + np.linalg.slogdet(own)[1]
                inflation[models, places] = np.exp(logs / width)[:, None]
        return inflation


def needs_leverage(family: Family, robust: str | None) -> bool:
    return robust in ("HC2", "HC3") and family.least_squares


def _cluster_sums(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    flat = values.reshape(-1, values.shape[-1])
    return np.stack([np.bincount(clusters, row) for row in flat]).reshape(*values.shape[:-1], -1)
