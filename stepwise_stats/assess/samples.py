"""How the final model does on the fitted rows and on each holdout."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.calibration import measure_named
from stepwise_stats.assess.drift import column_psi, psi_of_numbers, quantile_edges
from stepwise_stats.features.holdout import Holdout, code_holdout
from stepwise_stats.features.terms import Term
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.selection import Selection
from stepwise_stats.outcomes.measures import MEASURES, SATURATED

TRAINING = "training"


@dataclass(frozen=True)
class Scored:
    """One sample's response and predictions."""

    y: np.ndarray
    predictor: np.ndarray
    prediction: np.ndarray
    weights: np.ndarray | None

    @classmethod
    def of_training(cls, selection: Selection) -> "Scored":
        design, final = selection.design, selection.final
        return cls(design.y, final.linear_predictor, final.fitted, design.rows.weights)

    def deciles(self, counts: np.ndarray) -> pd.DataFrame:
        weights = counts if self.weights is None else self.weights
        group = np.searchsorted(quantile_edges(self.prediction, counts), self.prediction)
        total = np.bincount(group, weights)
        present = total > 0
        columns = {
            "decile": np.arange(present.sum()) + 1,
            "nobs": np.bincount(group, counts)[present].astype(int),
            "predicted": np.bincount(group, weights * self.prediction)[present] / total[present],
            "observed": np.bincount(group, weights * self.y)[present] / total[present],
        }
        return pd.DataFrame(columns)

    @cached_property
    def by_score(self) -> tuple[np.ndarray, np.ndarray]:
        """The events and the non-events at each distinct score, lowest first."""
        # On a fine grid, so that equal rows tie whatever the rounding.
        grid = np.round(self.predictor.clip(-SATURATED, SATURATED) * 2.0**36)
        _, level = np.unique(grid, return_inverse=True)
        weights = 1.0 if self.weights is None else self.weights
        return np.bincount(level, self.y * weights), np.bincount(level, (1 - self.y) * weights)

    def roc(self) -> pd.DataFrame:
        with np.errstate(invalid="ignore"):
            true, false = (np.append(0, np.cumsum(count[::-1])) / count.sum() for count in self.by_score)
        return pd.DataFrame({"false_positive_rate": false, "true_positive_rate": true})

    def discrimination(self) -> dict[str, float]:
        """AUC with DeLong's 95% interval, Gini and KS."""
        events, others = self.by_score
        with np.errstate(all="ignore"):
            beaten = (np.cumsum(others) - others / 2) / others.sum()
            beating = 1 - (np.cumsum(events) - events / 2) / events.sum()
            auc = events @ beaten / events.sum()
            variance = sum(
                n @ (place - auc) ** 2 / (n.sum() * (n.sum() - 1)) for n, place in ((events, beaten), (others, beating))
            )
            ks = np.abs(np.cumsum(events) / events.sum() - np.cumsum(others) / others.sum()).max()
        low, high = np.clip(auc + special.ndtri([0.025, 0.975]) * np.sqrt(variance), 0, 1)
        return {"auc": auc, "auc_low": low, "auc_high": high, "gini": 2 * auc - 1, "ks": ks}


def holdout_path(selection: Selection) -> dict[str, np.ndarray]:
    """Each holdout's first two measures at every step, on its rows that every step can score."""
    design, positions, path = selection.design, [round_.position for round_ in selection.rounds], {}
    if not design.holdouts:
        return {}
    ever = np.flatnonzero(np.logical_or.reduce([position.inside[0] for position in positions]))
    coefs = selection.problem.estimates(Fits.stack([position.fits for position in positions])).coef
    for name in design.holdouts:
        held = code_holdout(design, selection.options, name, [t for i in ever for t in design.candidates[i].terms])
        weights = None if held.weights is None else held.weights[None]
        data = ModelData(held.matrix, np.zeros(held.matrix.shape[1]))
        for measure in design.family.outcome.measures[:2]:
            predictors = (data.predictor(coef[None, held.columns]) for coef in coefs)
            path[f"{name}_{measure}"] = np.concatenate([MEASURES[measure](data.y, p, weights) for p in predictors])
    return path


class Samples:
    """The final model on the fitted rows, called "training", and on each holdout.

    Attributes
    ----------
    performance : DataFrame
        One row a sample: `nobs`, `mean` (the event rate for Logit), and AUC with DeLong's interval, Gini, KS,
        Brier score and log loss, or R², RMSE and MAE; then the calibration intercept and slope.
    deciles : DataFrame
        Predicted against observed, by tenth of the prediction within each sample. Ties stay together.
    psi : DataFrame
        The population stability index of the score and of each driver (rows), for each holdout (columns).
    refit : DataFrame
        The final terms fitted afresh on each holdout, where p-values are valid.
    """

    def __init__(self, selection: Selection, complete_in: list[Term] | None = None) -> None:
        """`complete_in` names more terms that a holdout row must have, so that rival models share their rows."""
        self.selection = selection
        self._terms = list(dict.fromkeys([*selection.final.terms, *(complete_in or [])]))

    @cached_property
    def holdouts(self) -> dict[str, Holdout]:
        design, options = self.selection.design, self.selection.options
        return {name: code_holdout(design, options, name, self._terms) for name in design.holdouts}

    @cached_property
    def scored(self) -> dict[str, Scored]:
        design, final = self.selection.design, self.selection.final
        scored = {TRAINING: Scored.of_training(self.selection)}
        for name, held in self.holdouts.items():
            predictor = held.matrix[:, :-1] @ final.coef[held.columns] + design.shift[-1]
            scored[name] = Scored(held.y, predictor, final.problem.family.mean(predictor), held.weights)
        return scored

    @cached_property
    def performance(self) -> pd.DataFrame:
        family, rows = self.selection.problem.family, {}
        names = [
            *(name for name in family.outcome.measures if name != "calibration_slope"),
            "calibration_intercept",
            "calibration_slope",
        ]
        for sample, scored in self.scored.items():
            weights = None if scored.weights is None else scored.weights[None]
            row = {"nobs": int(self._counts(scored).sum()), "mean": np.average(scored.y, weights=scored.weights)}
            row |= scored.discrimination() if "auc" in names else {}
            for name in (name for name in names if name not in row):
                row[name] = measure_named(family, name)(scored.y, scored.predictor[None], weights)[0]
            rows[sample] = row
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("sample")

    def _counts(self, scored: Scored) -> np.ndarray:
        repeats = self.selection.options.freq_weights is not None and scored.weights is not None
        return scored.weights if repeats else np.ones(len(scored.y))  # type: ignore[return-value]

    @cached_property
    def deciles(self) -> pd.DataFrame:
        tables = {name: scored.deciles(self._counts(scored)) for name, scored in self.scored.items()}
        return pd.concat(tables, names=["sample"]).reset_index("sample").reset_index(drop=True)

    @cached_property
    def psi(self) -> pd.DataFrame:
        design, training = self.selection.design, self.scored[TRAINING]
        drivers, table = self.selection.final.data_columns, {}
        for name, held in self.holdouts.items():
            counts = self._counts(training), self._counts(self.scored[name])
            of_score = psi_of_numbers(training.predictor, self.scored[name].predictor, *counts)
            table[name] = [of_score, *(column_psi(design, column, held.frame[column], *counts) for column in drivers)]
        return pd.DataFrame(table, index=["score", *drivers])

    @cached_property
    def refit(self) -> pd.DataFrame:
        tables = [
            self._refitted(held).coefficients.assign(sample=name)
            for name, held in self.holdouts.items()
            if np.ptp(held.y) > 0 and len(held.y) > len(self.selection.final.columns)
        ]
        return pd.concat(tables) if tables else self.selection.coefficients.iloc[:0].assign(sample="")

    def _refitted(self, held: Holdout) -> FittedModel:
        selection, options = self.selection, self.selection.problem.options
        matrix = np.zeros((len(held.y), selection.problem.data.width + 1), order="F")
        matrix[:, [*held.columns, -1]] = held.matrix
        clusters = None
        if options.cluster is not None and str(options.cluster) in held.frame:
            clusters = pd.factorize(held.frame[str(options.cluster)], use_na_sentinel=False)[0]
        elif options.cluster is not None:
            clusters = np.arange(len(held.y))
        counts = None if held.weights is None or options.freq_weights is None else held.weights[None]
        sample = ModelData(matrix, selection.design.shift, counts, held.weights if counts is None else None, clusters)
        problem = replace(selection.problem, data=sample)
        fit = problem.scorer(sample, selection.position.inside).current
        return FittedModel(selection.design, problem, selection.final.terms, fit)
