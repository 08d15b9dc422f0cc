"""How well coefficients are determined: classical covariances and variance inflation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepwise_stats.families import Family, family_named
from stepwise_stats.fitting import likelihood, linalg
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.data import Block, Index, ModelData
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
        models = fits.compact()
        return cls(family.given(fits.nuisance), data, fits, models.columns, models.active)

    def pick(self, which: np.ndarray) -> "Curvature":
        """Some of these fits, without computing their information again."""
        part = Curvature(
            self.family.pick(which), self.data, self.fits.pick(which), self.columns[which], self.active[which]
        )
        vars(part).update(information=self.information[which], root=self.root[which], diverging=self.diverging[which])
        return part

    def apart(self) -> Iterator["Curvature"]:
        """Each fit on its own and without padding, from one pass for all."""
        for model, information in enumerate(self.information):
            own = Curvature.of(self.family, self.data, self.fits.pick([model]))
            vars(own)["information"] = information[None, : own.active.size, : own.active.size]
            yield own

    @cached_property
    def information(self) -> np.ndarray:
        models = Compact(self.fits.lanes, self.columns, self.active)
        return likelihood.information(self.family, self.data, models, models.of_models(self.fits.coef))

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
                self.family.pick([model]), self.data, self.fits.pick([model]), self.columns[model, :rank]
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

    @cached_property
    def dispersion(self) -> np.ndarray:
        """Pearson's."""
        if not self.family.estimates_dispersion:
            return np.ones(len(self.active))
        return likelihood.pearson(self.family, self.data, self.fits) / np.where(
            self.df_resid > 0, self.df_resid, np.nan
        )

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
        """The leverage of one copy of each row at hand, under least squares: (models, rows)."""
        return leverage_in(self.data.at_hand, self.columns, self.fits.lanes, self.root * self.active[:, :, None])

    def standardised(self, contrasts: np.ndarray) -> np.ndarray:
        """Contrasts of the same span whose classical covariance is the error variance times the identity."""
        factor = linalg.upper_factor((contrasts @ self.root).transpose(0, 2, 1))
        return linalg.solve(factor.transpose(0, 2, 1), contrasts)

    def directions(self, contrasts: np.ndarray) -> np.ndarray:
        """Contrasts (models, d, most) times the inverse of the information, as (models, d, width).

        A row's columns times these are how far a unit score in that row moves each contrast.
        """
        return self._spread((contrasts @ self.root) @ self.root.transpose(0, 2, 1), slice(None))

    def whitener(self, which: np.ndarray) -> np.ndarray:
        """Takes the columns to ones whose information is the identity, for some models: (models, most, width)."""
        return self._spread(self.root[which].transpose(0, 2, 1), which)

    def _spread(self, compact: np.ndarray, which: Index) -> np.ndarray:
        count, depth, _ = compact.shape
        models = Compact(self.fits.lanes, self.columns, self.active).pick(which).pick(np.arange(count).repeat(depth))
        return models.spread(compact.reshape(count * depth, -1), self.data.width).reshape(count, depth, -1)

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


def leverage_in(data: ModelData, columns: np.ndarray, lanes: np.ndarray, roots: np.ndarray) -> np.ndarray:
    def of_block(block: Block) -> np.ndarray:
        whites = (root.T @ block.columns(own, lane) for own, lane, root in zip(columns, lanes, roots, strict=True))
        return np.array([np.einsum("kn,kn->n", white, white) for white in whites])

    leverage = data.map(of_block, max(512, linalg.CACHED // columns.shape[1]))
    return leverage if data.precision is None else leverage * data.precision
