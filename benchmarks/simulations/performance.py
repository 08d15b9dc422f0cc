"""Corrected performance against that of the same fitted model on fresh rows from the same source.

A fold trains on nine tenths of the rows, so a correction is expected to err a little on the low side.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.stats import rankdata

import stepwise_stats as ss
from simulations import Row
from stepwise_stats.statistics import MEASURE_LABELS

TITLE = "Corrected performance, less that on fresh rows"
FRESH = 3000
# The bias allowed in R² and AUC; for a loss it is mirrored. Each row widens it by twice its own simulation error.
LOW, HIGH = -0.03, 0.015


@dataclass(frozen=True)
class Case:
    name: str
    rows: int
    slopes: tuple[float, ...] = (0.6, 0.4, 0.3)
    candidates: int = 8
    intercept: float = 0.0
    options: dict[str, Any] = field(default_factory=dict)
    twist: str = ""
    verdict: bool = False
    """Whether to count how often the model is called no better than chance."""
    models: tuple[str, ...] = ("ols", "logit")


CASES = [
    Case("40 rows, 10 candidates", 40, candidates=10, verdict=True),
    Case("200 rows", 200, verdict=True),
    Case("pure noise", 100, (), verdict=True),
    Case("rare events (5% of 400)", 400, intercept=-3.4, models=("logit",)),
    Case("two levels of 3% each", 200, intercept=-1.5, twist="rare levels"),
    Case("20 clusters", 200, options={"cluster": "site"}, twist="clusters"),
    Case("noise, each row three times", 60, (), twist="copies", verdict=True),
    Case("each row three times", 100, twist="copies"),
    Case("weights", 100, options={"weights": "w"}, twist="weights", models=("ols",)),
    Case("freq_weights on continuous rows", 100, options={"freq_weights": "w"}, twist="counts"),
    Case("freq_weights on a table", 300, candidates=4, options={"freq_weights": "w"}, twist="table"),
    Case("gaps in 15% of three columns", 150, twist="gaps"),
]


def draw(case: Case, model: str, rows: int, rng: np.random.Generator, fresh: bool) -> pd.DataFrame:
    x = rng.normal(size=(rows, case.candidates))
    extra, shift, spread = {}, np.zeros(rows), np.ones(rows)
    if case.twist == "clusters":
        site = extra["site"] = np.arange(rows) // (1 if fresh else 10)
        x[:, ::2], shift = x[site, ::2], rng.normal(scale=0.6, size=rows)[site]
    elif case.twist == "rare levels":
        extra["g"] = rng.permutation(np.resize([*"aaabbb", *"cd" * 47], rows))
        shift = 0.8 * (extra["g"] == "d")
    elif case.twist == "weights":
        extra["w"] = rng.lognormal(size=rows)
        spread = 1.3 * extra["w"] ** -0.5
    elif case.twist == "counts" and not fresh:
        extra["w"] = rng.geometric(0.3, rows)
    elif case.twist == "table":
        x = np.sign(x)
    z = case.intercept + shift + (x[:, : len(case.slopes)] @ case.slopes) * (1 if model == "ols" else 1.5)
    y = z + spread * rng.normal(size=rows) if model == "ols" else (z + rng.logistic(size=rows) > 0).astype(int)
    if case.twist == "gaps":
        x[:, 1:4][rng.random((rows, 3)) < 0.15] = np.nan
    data = pd.DataFrame(x).add_prefix("x").assign(y=y.round() if case.twist == "table" else y, **extra)
    if case.twist == "table" and not fresh:
        return data.value_counts().rename("w").reset_index()
    return pd.concat([data] * 3) if case.twist == "copies" and not fresh else data


def on_fresh_rows(
    result: ss.StepwiseResult, data: pd.DataFrame, fresh: pd.DataFrame, shrink: bool = False
) -> dict[str, float]:
    y, predicted = fresh.y.to_numpy(), result.predict(fresh, shrink=shrink).to_numpy()
    if result.model == "logit":
        auc = (rankdata(predicted)[y == 1].mean() - (y.sum() + 1) / 2) / (y == 0).sum()
        return {"auc": auc, "log_loss": -np.log(np.where(y, predicted, 1 - predicted)).mean()}
    mean, weights = np.average(data.y, weights=data.get("w")), fresh.get("w")
    return {"r2": 1 - np.average((y - predicted) ** 2, weights=weights) / np.average((y - mean) ** 2, weights=weights)}


def run(case: Case, model: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, CASES.index(case)])
    data, fresh = draw(case, model, case.rows, rng, False), draw(case, model, FRESH, rng, True)
    result = ss.stepwise("y ~ .", data, model=model, **case.options)
    validation = result.validate(20, seed=seed)
    found = on_fresh_rows(result, data, fresh)
    found |= {f"{name} bias": validation.performance.corrected[name] - figure for name, figure in found.items()}
    if case.verdict:
        shrunk = on_fresh_rows(result, data, fresh, shrink=True)
        found["gain"] = shrunk["r2"] - found["r2"] if model == "ols" else found["log_loss"] - shrunk["log_loss"]
        found["doubted"] = not result.selected or "no_better_than_noise" in set(validation.findings.code)
        found["missed"] = sm.OLS(data.y, sm.add_constant(data.drop(columns="y"))).fit().f_pvalue > 0.05
    return found


def bias(name: str, runs: pd.DataFrame, measure: str) -> Row:
    gaps = runs[f"{measure} bias"]
    low, high = (-HIGH, -LOW) if measure == "log_loss" else (LOW, HIGH)
    case = f"{name}: {MEASURE_LABELS[measure]}, {runs[measure].mean():.3f} when fresh"
    return Row(case, len(runs), low - 2 * gaps.sem(), high + 2 * gaps.sem(), gaps.mean(), "+.3f")


def verdict(name: str, runs: pd.DataFrame, is_noise: bool) -> Row:
    """Noise is caught as by a test on 20 shuffles, and signal is missed no more often than by the overall F test."""
    share = 19 / 21 if is_noise else runs.missed.mean()
    error = 2 * np.sqrt(max(share * (1 - share), 0.01) / len(runs))
    low, high = (share - error, 1) if is_noise else (0, share + error)
    return Row(f"{name}: called no better than chance", len(runs), low, high, runs.doubted.mean(), ".0%")


def simulate(scale: float) -> Iterator[Row]:
    for model, label, measure, usual in (("ols", "OLS", "r2", 100), ("logit", "Logit", "auc", 40)):
        for case in (case for case in CASES if model in case.models):
            count, name = max(5, round(usual * scale * (2 if case.rows < 100 else 1))), f"{label}, {case.name}"
            runs = pd.DataFrame([run(case, model, seed) for seed in range(count)])
            yield bias(name, runs, measure)
            if "log_loss" in runs and case.twist == "rare levels":
                yield bias(name, runs, "log_loss")
            if case.verdict:
                yield verdict(name, runs, not case.slopes)
                gained = f"{name}: {'R²' if model == 'ols' else 'log loss'} gained by shrinking"
                yield Row(gained, count, -2 * runs.gain.sem(), np.inf, runs.gain.mean(), "+.3f")
