"""Checks of a Cox model: its residuals, proportional hazards, and survival by risk group."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.drift import quantile_edges
from stepwise_stats.assess.scored import Scored
from stepwise_stats.errors import StepwiseError
from stepwise_stats.families.cox import risk_sets
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.model.baseline import BaselineHazard
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.outcomes.survival import KaplanMeier

OVERALL = "(all terms)"
_GROUPS, _TIMES, _MOST_AVERAGED = 4, 200, 2000


class HazardChecks:
    def __init__(self, final: FittedModel) -> None:
        self._final, data = final, final.problem.data
        self._sets = risk_sets(data)
        self._hazards = self._sets.at(np.zeros(1, int), data.predictor(final.coef[None]))
        columns = data.columns(final.columns)
        # In units of their standard errors, which keeps the information well conditioned.
        self._root = linalg.upper_factor(final.root.T).T if len(columns) else np.empty((0, 0))
        self._white = self._root.T @ (columns - columns.mean(axis=1, keepdims=True))

    @cached_property
    def residuals(self) -> dict[str, np.ndarray]:
        """Martingale and deviance residuals, and Cook's distance from the score residuals."""
        y, expected = self._final.design.y, self._hazards.expected[0]
        deviance = 2 * (expected - y - special.xlogy(y, expected))
        moves = (self._hazards.influence(self._white)[0] ** 2).sum(axis=0)
        return {
            "residual": y - expected,
            "standardized": np.sign(y - expected) * np.sqrt(np.maximum(deviance, 0)),
            "leverage": np.full(len(y), np.nan),
            "cooks_distance": moves / max(len(self._final.columns), 1),
        }

    @cached_property
    def _passed(self) -> np.ndarray:
        """Time on the scale of the Kaplan-Meier risk just before it, at each group of deaths."""
        design, rows = self._final.design, self._sets.follow_up
        assert design.exposure.time is not None
        curve = KaplanMeier.of(design.y, design.exposure.time, design.rows.counts)
        return 1 - curve.before[curve.times.searchsorted(rows.time[rows.ends])]

    @cached_property
    def _schoenfeld(self) -> np.ndarray:
        return self._hazards.schoenfeld(self._white)[0]

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Score tests that each term's effect changes with time, as R's cox.zph. Unlike it, they allow for clusters."""
        final, rows, table = self._final, self._sets.follow_up, {}
        if len(final.columns) and not final.diverging.any() and np.ptp(self._passed) > 0:
            time = self._passed - np.average(self._passed, weights=self._sets.deaths[0])
            score = self._schoenfeld @ (time[rows.group] * self._sets.events[0, rows.deaths])
            plain, crossed, squared = (self._hazards.information(self._white, time**power)[0] for power in range(3))
            variance = squared - crossed @ np.linalg.solve(plain, crossed)
            if (clusters := final.design.rows.clusters) is not None:
                by_row = self._hazards.influence(self._white, time)[0]
                by_row -= crossed @ np.linalg.solve(plain, self._hazards.influence(self._white)[0])
                by_row *= 1 if final.design.rows.counts is None else final.design.rows.counts
                by_cluster = np.array([np.bincount(clusters, own) for own in by_row])
                variance = by_cluster @ by_cluster.T
            # Each row takes the white columns to one of the model's own.
            back = np.linalg.pinv(self._root.T / np.linalg.norm(self._root, axis=1))
            places = {term.label: np.array(final.column_terms) == term.label for term in final.terms}
            for label, own in (places | {OVERALL: np.ones(len(back), bool)}).items():
                if own.any():
                    basis = np.linalg.qr(back[own].T)[0].T
                    statistic = (
                        basis @ score @ np.linalg.lstsq(basis @ variance @ basis.T, basis @ score, rcond=1e-10)[0]
                    )
                    table[label] = statistic, own.sum(), special.chdtrc(own.sum(), statistic)
        return pd.DataFrame.from_dict(table, orient="index", columns=["statistic", "df", "pvalue"]).rename_axis("term")

    @cached_property
    def over_time(self) -> pd.DataFrame:
        """For each event, its `time` and the scaled Schoenfeld residuals: rough estimates of each coefficient then."""
        final, rows = self._final, self._sets.follow_up
        scaled = final.estimates + self._sets.deaths.sum() * (self._root @ self._schoenfeld).T
        index = pd.Index(rows.time[rows.deaths], name="time")
        return pd.DataFrame(scaled, index, final.names).sort_index(kind="stable")


class BaselineError(NamedTuple):
    """The uncertainty in each stratum's log cumulative hazard by the horizon, in Tsiatis's two parts."""

    gradient: np.ndarray
    """By each coefficient: (strata, coefficients)."""
    variance: np.ndarray
    """Were the coefficients known: (strata,)."""

    @classmethod
    def of(cls, data: ModelData, predictor: np.ndarray, columns: np.ndarray) -> "BaselineError":
        """`columns` is (coefficients, rows)."""

        def levels(change: np.ndarray) -> np.ndarray:
            return BaselineHazard.of(data, predictor + change).levels(data.exposure.horizon)

        sets = risk_sets(data)
        rows, ((steps,), _) = sets.follow_up, sets.at(np.zeros(1, int), predictor[None]).steps
        steps = steps * (rows.time[rows.ends] <= data.exposure.horizon)
        total, spread = (
            np.bincount(rows.strata[rows.ends], own, rows.strata.max() + 1)
            for own in (steps, steps**2 / np.maximum(sets.deaths[0], 1e-300))
        )
        sizes = 1e-5 / np.abs(columns).max(axis=1, initial=1e-300)
        slopes = [(levels(h * own) - levels(-h * own)) / (2 * h) for h, own in zip(sizes, columns, strict=True)]
        return cls(np.reshape(slopes, (-1, len(total))).T, spread / np.maximum(total**2, 1e-300))


def risk_groups(training: Scored, scored: Scored) -> np.ndarray:
    """Each row's group from 1, by the quartiles of the training rows' predictions."""
    return 1 + quantile_edges(training.ranked, training.counts, _GROUPS).searchsorted(scored.ranked)


def survival_by_risk(final: FittedModel, training: Scored, samples: Mapping[str, Scored]) -> pd.DataFrame:
    if (baseline := final.frozen.baseline) is None:
        raise StepwiseError("Survival curves need a Cox model, as in Surv(time, status) ~ x.")
    tables = {}
    times = np.linspace(0, baseline.last, _TIMES + 1)
    levels = np.array([*map(baseline.levels, times)]) - final.frozen.levels
    for name, scored in samples.items():
        groups, (_, time, strata, _) = risk_groups(training, scored), scored.exposure
        assert time is not None
        for group in np.unique(groups).tolist():
            rows = np.flatnonzero(groups == group)
            curve, some = (
                KaplanMeier.of(scored.response[rows], time[rows], scored.counts[rows]),
                rows[:: len(rows) // _MOST_AVERAGED + 1],
            )
            risks = final.family.mean(scored.predictor[some] + levels[:, [0] if strata is None else strata[some]])
            followed = times <= curve.times[-1]
            columns = {
                "time": times[followed],
                "at_risk": curve.at_risk[curve.times.searchsorted(times[followed])].astype(int),
                "observed": curve.before[curve.times.searchsorted(times[followed], side="right")],
                "predicted": 1 - np.average(risks[followed], axis=1, weights=scored.counts[some]),
            }
            tables[name, group] = pd.DataFrame(columns)
    return pd.concat(tables, names=["sample", "group"]).reset_index(["sample", "group"]).reset_index(drop=True)
