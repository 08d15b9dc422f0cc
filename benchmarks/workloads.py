"""Simulated data and a stopwatch, shared by the benchmarks."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import stepwise_stats as ss

warnings.simplefilter("ignore")


_RESPONSES: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "ols": lambda rng, signal: signal + rng.normal(size=len(signal)) + 10,
    "logit": lambda rng, signal: signal + rng.logistic(size=len(signal)) > 0.7,
    "probit": lambda rng, signal: signal / 2 + rng.normal(size=len(signal)) > 0.4,
    "poisson": lambda rng, signal: rng.poisson(np.exp(signal / 2)),
    "negbin": lambda rng, signal: rng.poisson(rng.gamma(2, np.exp(signal / 2))),
    "gamma": lambda rng, signal: rng.gamma(2, 500 * np.exp(signal / 2)),
    # Whole days, so that there are ties.
    "cox": lambda rng, signal: np.ceil(1000 * rng.exponential(np.exp(-signal / 2))),
}


def simulate(model: str, rows: int, columns: int, effects: int | None = None, seed: int = 0) -> pd.DataFrame:
    """Correlated, uncentred, unevenly scaled columns x0, x1, ..., of which a third move `y` by varying amounts."""
    rng = np.random.default_rng(seed)
    effects = effects or columns // 3
    slopes = np.zeros(columns)
    slopes[rng.choice(columns, effects, replace=False)] = rng.uniform(0.3, 1.5, effects) * rng.choice([-1, 1], effects)
    values, signal = np.empty((columns + 1, rows)), np.zeros(rows)
    shared, own = rng.normal(size=(2, rows))
    for column in range(columns):
        own = 0.5 * own + 0.75**0.5 * rng.normal(size=rows)
        standard = 0.5 * shared + 0.75**0.5 * own
        signal += slopes[column] * standard
        values[column] = (standard + rng.uniform(-5, 20)) * 10 ** rng.uniform(-2, 3)
    signal *= 1.5 / signal.std()
    values[-1] = _RESPONSES[model](rng, signal)
    data = pd.DataFrame(values.T, columns=[*(f"x{i}" for i in range(columns)), "y"], copy=False)
    if model == "cox":
        followed = np.ceil(1000 * rng.exponential(2, rows))
        data = data.assign(time=np.minimum(data.y, followed), y=1.0 * (data.y <= followed))
    data.attrs["model"] = model
    return data


def lender(model: str, rows: int, columns: int) -> pd.DataFrame:
    """Correlated numbers, of which every fifth is cut to six text levels and about a quarter have gaps. Twenty move
    `y`, which for Logit is a rare event."""
    rng = np.random.default_rng(1)
    values = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    signal = values[:, :20] @ rng.uniform(-0.4, 0.4, 20)
    data: dict[str, Any] = {}
    for place, own in enumerate(values.T):
        if place % 5 == 0:
            own = np.array(list("abcdef"))[np.searchsorted([-1.5, -0.7, 0, 0.7, 1.5], own)]
        elif place % 3 == 1:
            own = np.where(rng.random(rows) < 0.1, np.nan, own)
        data[f"x{place}"] = own
    y = signal + rng.logistic(size=rows)
    return pd.DataFrame(data | {"y": (y > 3).astype(int) if model == "logit" else y})


def formula_of(data: pd.DataFrame) -> str:
    return "Surv(time, y) ~ ." if "time" in data else "y ~ ."


def logged(formula: str, data: pd.DataFrame, **options: Any) -> ss.StepwiseResult:
    """The public call, with its three tables built."""
    result = ss.stepwise(formula, data, **options)
    assert len(result.steps) and len(result.candidates) and len(result.coefficients)
    return result


def best_time(
    work: Callable[[], Any], budget: float = 2.0, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Any]:
    """The fastest of up to 15 runs that fit the budget in seconds, and the last result."""
    times: list[float] = []
    while not times or (len(times) < 15 and sum(times) < budget):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result
