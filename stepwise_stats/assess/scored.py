"""One sample's response and predictions, and how far a figure that is averaged over its rows can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.drift import quantile_edges
from stepwise_stats.families import Family
from stepwise_stats.features.repeats import order_statistics
from stepwise_stats.fitting.measuring import measure_named, observed
from stepwise_stats.outcomes import measures
from stepwise_stats.outcomes.exposure import Exposure
from stepwise_stats.outcomes.measures import on_grid
from stepwise_stats.outcomes.survival import Pairs

# The usual rule for a share to be about normal: this many of the rarer class on the wrong side.
_ENOUGH_MISRANKED = 10
_NORMAL_KURTOSIS = 3


class Error(NamedTuple):
    """A standard error, with Satterthwaite's degrees of freedom."""

    size: float
    df: float

    def reach(self, level: float) -> float:
        """The distance that chance exceeds, in either direction, with this probability."""
        return float(self.size * special.stdtrit(self.df, 1 - level / 2))


@dataclass(frozen=True)
class Scored:
    y: np.ndarray
    """What predictions are to match on average. For times to an event, see `measuring.observed`."""
    predictor: np.ndarray
    prediction: np.ndarray
    weights: np.ndarray | None
    counts: np.ndarray
    """How often each row occurs."""
    groups: np.ndarray | None
    """Codes of the rows that are not independent: clusters or copies."""
    response: np.ndarray
    exposure: Exposure
    is_sample: bool = False
    """Whether the weights are sampling weights."""
    merged: np.ndarray | None = None
    """If these are the cells of a histogram: how many rows each has, without repeats."""
    exact: Mapping[str, float] = field(default_factory=dict)
    """The measures that were then taken on the rows themselves."""

    @classmethod
    def of(
        cls,
        family: Family,
        response: np.ndarray,
        exposure: Exposure,
        predictor: np.ndarray,
        weights: np.ndarray | None,
        counts: np.ndarray,
        groups: np.ndarray | None,
    ) -> "Scored":
        y = observed(response, weights, exposure)
        return cls(y, predictor, family.mean(predictor), weights, counts, groups, response, exposure)

    def measured(self, family: Family, name: str) -> float:
        if name in self.exact:
            return self.exact[name]
        weights = None if self.weights is None else self.weights[None]
        return float(measure_named(family, name, self.exposure)(self.response, self.predictor[None], weights)[0])

    def observed_in(self, groups: np.ndarray) -> np.ndarray:
        """The mean response, or the Kaplan-Meier risk by the horizon, under each code. NaN where that is not known."""
        y = self.y
        if self.exposure.time is not None:
            y = np.zeros(len(y))
            for rows in (groups == code for code in np.unique(groups)):
                y[rows] = observed(self.response[rows], self.row_weights[rows], self.exposure.take(rows))
        with np.errstate(invalid="ignore"):
            return np.bincount(groups, self.row_weights * y) / np.bincount(groups, self.row_weights)

    @property
    def row_weights(self) -> np.ndarray:
        return self.counts if self.weights is None else self.weights

    @property
    def distinct(self) -> np.ndarray:
        """How many rows of the data each stands for, without repeats."""
        return np.ones(len(self.y)) if self.merged is None else self.merged

    def quantiles(self, values: np.ndarray, shares: Any) -> np.ndarray:
        if self.merged is None:
            return np.quantile(values, shares)
        return order_statistics(values, self.merged, np.asarray(shares) * (self.merged.sum() - 1))

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    def error(self, values: np.ndarray, strata: tuple[np.ndarray | float, ...] = (1.0,)) -> Error:
        """Of the sum of the means of `values` in each stratum, which is 1 on its rows and 0 elsewhere.

        Each independent unit's residual is scaled up for its own share of the mean, as in CR2. For single rows
        that is the textbook variance. It is NaN if one unit holds a whole stratum.
        """
        repeats = self.counts if self.groups is None else np.ones(self.groups.max() + 1)
        residuals, shares = np.zeros((2, len(repeats)))
        with np.errstate(all="ignore"):
            for stratum in strata:
                share = self.row_weights * stratum / (self.row_weights * stratum).sum()
                residual, share = (
                    part / repeats if self.groups is None else np.bincount(self.groups, part)
                    for part in (share * (values - share @ values), share)
                )
                residuals += residual / np.sqrt(np.where(share < 1 - 1e-9, 1 - share, np.nan))
                shares += share
            df = (repeats @ shares**2) ** 2 / (repeats @ shares**4) - 1
            # When a few units make all of the variance, as near an AUC of 1, it is itself uncertain.
            df = np.fmin(df, _NORMAL_KURTOSIS * (repeats @ residuals**2) ** 2 / (repeats @ residuals**4))
        return Error(float(np.sqrt(repeats @ residuals**2)), max(1.0, float(df)))

    @property
    def tenths(self) -> np.ndarray:
        """Each row's tenth of the prediction, from 0. Ties stay together."""
        return np.searchsorted(quantile_edges(self.prediction, self.sizes), self.prediction)

    @property
    def sizes(self) -> np.ndarray:
        """How much of the population each row stands for, in whole parts."""
        return np.ceil(1e6 * self.row_weights / self.row_weights.mean()) if self.is_sample else self.counts

    def deciles(self) -> pd.DataFrame:
        group = self.tenths
        total = np.bincount(group, self.row_weights)
        present = total > 0
        columns = {
            "decile": np.arange(present.sum()) + 1,
            "nobs": np.bincount(group, self.counts)[present].astype(int),
            "predicted": np.bincount(group, self.row_weights * self.prediction)[present] / total[present],
            "observed": self.observed_in(group)[present],
        }
        return pd.DataFrame(columns)

    @cached_property
    def ranked(self) -> np.ndarray:
        return on_grid(self.predictor)

    @cached_property
    def ranks(self) -> np.ndarray:
        return np.unique(self.ranked, return_inverse=True)[1]

    @cached_property
    def by_score(self) -> tuple[np.ndarray, np.ndarray]:
        """The events and the non-events at each distinct score, lowest first."""
        events = self.y * self.row_weights
        return np.bincount(self.ranks, events), np.bincount(self.ranks, self.row_weights - events)

    def roc(self) -> pd.DataFrame:
        with np.errstate(all="ignore"):
            true, false = (np.append(0, np.cumsum(count[::-1])) / count.sum() for count in self.by_score)
        return pd.DataFrame({"false_positive_rate": false, "true_positive_rate": true})

    @cached_property
    def auc_error(self) -> Error:
        """DeLong's, from the share of the other class that each row is ranked correctly against."""
        with np.errstate(all="ignore"):
            events, others = ((np.cumsum(n) - n / 2)[self.ranks] / n.sum() for n in self.by_score)
        return self.error(np.where(self.y == 1, others, 1 - events), (self.y, 1 - self.y))

    @cached_property
    def concordance(self) -> tuple[float, Error]:
        """The C-index, with the standard error of the infinitesimal jackknife."""
        concordant, pairs = Pairs(self.response, self.weights, self.exposure).of_each_row(self.predictor)
        with np.errstate(all="ignore"):
            index = float(np.float64(self.mean(concordant)) / self.mean(pairs))
            return index, self.error(2 * (concordant - index * pairs) / self.mean(pairs))

    def concordance_figures(self) -> dict[str, float]:
        """The C-index with its 95% interval, and the events that it rests on."""
        index, error = self.concordance
        with np.errstate(all="ignore"):
            reach = np.float64(error.reach(0.05)) / (index * (1 - index))
            low, high = special.expit(special.logit(index) + np.array([-reach, reach]))
        return {"events": int(self.counts @ self.response), "c_index": index, "c_index_low": low, "c_index_high": high}

    def discrimination(self) -> dict[str, float]:
        """AUC with its 95% interval, Gini and KS."""
        weights = None if self.weights is None else self.weights[None]
        auc = float(measures.auc(self.y, self.predictor[None], weights)[0])
        low, high = self._auc_interval(auc)
        ks = self.roc().diff(axis=1).iloc[:, 1].abs().max()
        return {"auc": auc, "auc_low": low, "auc_high": high, "gini": 2 * auc - 1, "ks": ks}

    def _auc_interval(self, auc: float) -> np.ndarray:
        error, sides = self.auc_error, np.array([-1, 1])
        if np.isnan(error.size):
            return sides * np.nan
        units = min(
            self.counts[side].sum() if self.groups is None else len(np.unique(self.groups[side]))
            for side in (self.y == 1, self.y == 0)
        )
        if min(auc, 1 - auc) < 1e-12:
            # So many independent pairs are all in order with a chance of at most AUC to that power.
            bound = 0.025 ** (1 / units)
            return np.array([bound, 1] if auc > 0.5 else [0, 1 - bound])
        if self.groups is None and units * min(auc, 1 - auc) >= _ENOUGH_MISRANKED:
            return auc + sides * special.ndtri(0.975) * error.size
        return special.expit(special.logit(auc) + sides * error.reach(0.05) / (auc * (1 - auc)))
