"""Standard errors, tests and intervals for linear functions of one model's coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from stepwise_stats.fitting import firth, linalg
from stepwise_stats.fitting.covariance import DIVERGING, Curvature
from stepwise_stats.fitting.likelihood import is_perfect
from stepwise_stats.fitting.robust import Sandwich, sandwich
from stepwise_stats.fitting.tails import log_chi2_tail, log_f_tail

_Z = special.ndtri(0.975)
_MOST_PROFILE_WORK = 1e7


class Contrasts(NamedTuple):
    """One entry for each. Where there is no test, all but the estimate are NaN."""

    estimate: np.ndarray
    std_error: np.ndarray
    statistic: np.ndarray
    pvalue: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    df: np.ndarray
    """Of t; infinite for z."""


@dataclass(frozen=True, eq=False)
class Inference:
    """`weights` are always (contrasts, most), on the model's compact columns."""

    reported: Curvature
    maximum: Curvature
    """At the maximum of the likelihood, which is `reported` itself unless the estimates are Firth's."""
    robust: str | None

    @cached_property
    def _separated(self) -> np.ndarray:
        """The part of `reported.root` (most, directions) along which maximum likelihood is infinite."""
        root = self.reported.root[0]
        if self.reported is self.maximum or not self.maximum.diverging.any():
            return root[:, :0]
        axes, growth, _ = np.linalg.svd(np.linalg.solve(root, self.maximum.root[0]))
        return root @ axes[:, growth**2 > DIVERGING / 100]

    @property
    def profiles(self) -> bool:
        """Whether separated contrasts are judged by the profile of the penalised likelihood, which is far from
        Wald's parabola there."""
        most, directions = self._separated.shape
        return self.robust is None and 0 < directions * self.reported.data.rows * most**2 < _MOST_PROFILE_WORK

    @cached_property
    def _kind(self) -> str | None:
        """A perfect fit leaves only rounding for a sandwich to work on."""
        family, data, fits = self.reported.family, self.reported.data, self.reported.fits
        return None if family.least_squares and is_perfect(family, data, fits)[0] else self.robust

    def _sandwich(self, kind: str, standardised: np.ndarray, with_df: bool = True) -> Sandwich:
        """Of (tests, d, most). Separated rows show a sandwich none of their error, so the classical is added."""
        count, depth, most = standardised.shape
        directions = self.reported.directions(standardised.reshape(1, -1, most)).reshape(count, depth, -1)
        found = sandwich(kind, self.reported, np.zeros(count, int), directions, with_df=with_df)
        unseen = standardised @ self._separated
        return found._replace(covariance=found.covariance + linalg.products(unseen, unseen))

    def covariance(self, weights: np.ndarray) -> np.ndarray:
        root = self.reported.root[0]
        half = weights @ root
        if self._kind is None:
            return half @ half.T * self.reported.dispersion[0]
        return half @ self._sandwich(self._kind, np.linalg.inv(root)[None], with_df=False).covariance[0] @ half.T

    def contrasts(self, weights: np.ndarray, estimate: np.ndarray) -> Contrasts:
        model, ones = self.reported, np.ones(len(weights))
        length = np.linalg.norm(weights @ model.root[0], axis=1)
        variance, df = model.dispersion * ones, (model.df_resid if model.family.estimates_dispersion else np.inf) * ones
        with np.errstate(all="ignore"):
            unit = weights / np.where(length > 0, length, 1)[:, None]
            if self._kind and len(weights):
                covariance, df, _ = self._sandwich(self._kind, unit[:, None])
                variance = np.where(np.isnan(df), np.nan, covariance[:, 0, 0])
            error = length * np.sqrt(variance)
            statistic = estimate / error
            below = error * np.where(np.isinf(df), _Z, special.stdtrit(df, 0.975))
            above = below.copy()
            if self.profiles and len(own := np.flatnonzero(np.linalg.norm(unit @ self._separated, axis=1) > 1e-3)):
                root, down, up = firth.profile(model, weights[own], -statistic[own], _Z)
                # Wald's figures stand wherever the profile was not found.
                statistic[own] = np.where(np.isnan(root), statistic[own], root * np.sign(estimate[own]))
                below[own], above[own] = np.nan_to_num(np.array([down, up]), nan=_Z) * error[own]
            log_p = np.where(np.isinf(df), log_chi2_tail(statistic**2, ones), log_f_tail(statistic**2, ones, df))
        return Contrasts(estimate, error, statistic, np.exp(log_p), estimate - below, estimate + above, df)

    def joint_test(self, weights: np.ndarray, estimate: np.ndarray) -> tuple[float, float]:
        assert self.robust
        factor = linalg.upper_factor((weights @ self.reported.root[0]).T).T
        if (
            factor.shape[1] < len(weights)
            or not (abs(factor.diagonal()) > 1e-10 * np.linalg.norm(factor, axis=1)).all()
        ):
            return np.nan, np.nan
        found = self._sandwich(self.robust, np.linalg.solve(factor, weights)[None])
        return found.statistic(np.linalg.solve(factor, estimate)[None], self.reported.dispersion)[0], found.df[0]
