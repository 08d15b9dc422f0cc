"""best_subsets beside leaps on a ready matrix, in CPU seconds: python benchmarks/subsets.py [WORD ...]

Words pick the rows whose name holds one. It needs R with leaps, which is stopped after two minutes.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd
from workloads import best_time, simulate

import stepwise_stats as ss

LEAPS = """x <- as.matrix(read.csv(commandArgs(TRUE))); last <- ncol(x); library(leaps)
time <- system.time(fit <- regsubsets(x[, -last], x[, last], nvmax = last - 1, really.big = TRUE))
cat(time[["user.self"]], format(summary(fit)$rss, digits = 15))"""


def alike(columns: int, correlation: float, slope: float) -> pd.DataFrame:
    """Simulated columns of equal worth, which no bound tells apart."""
    rng = np.random.default_rng(0)
    x = (1 - correlation) ** 0.5 * rng.normal(size=(1000, columns)) + correlation**0.5 * rng.normal(size=(1000, 1))
    return pd.DataFrame(x).add_prefix("x").assign(y=slope * x.sum(axis=1) + rng.normal(size=1000))


def with_factors(count: int) -> pd.DataFrame:
    data = simulate("ols", 1000, 40)
    return data.assign(**{f"x{i}": pd.qcut(data[f"x{i}"], 3 + i % 4) for i in range(count)})


WORK = {
    "30 terms": partial(simulate, "ols", 1000, 30),
    **{f"40 terms, seed {seed}": partial(simulate, "ols", 1000, 40, seed=seed) for seed in range(3)},
    "40 terms, all with effects": partial(simulate, "ols", 1000, 40, 40),
    "40 terms of noise": partial(alike, 40, 0, 0),
    "40 terms of noise, correlated 0.95": partial(alike, 40, 0.95, 0),
    "40 terms, 8 of them factors": partial(with_factors, 8),
    "40 terms, 20 of them factors": partial(with_factors, 20),
    "50 terms": partial(simulate, "ols", 1000, 50),
    "40 equal effects, correlated 0.95": partial(alike, 40, 0.95, 0.2),
}


def ours(data: pd.DataFrame) -> np.ndarray | None:
    try:
        return ss.best_subsets("y ~ .", data).rmse.to_numpy()[1:] ** 2 * len(data)
    except ss.StepwiseError:
        return None


def by_leaps(data: pd.DataFrame) -> list[float]:
    """Its time and residual sums of squares, or nothing if it is stopped."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(file := f"{folder}/data.csv", index=False)
        try:
            done = subprocess.run(["Rscript", "-e", LEAPS, file], capture_output=True, check=True, timeout=120)
        except subprocess.TimeoutExpired:
            return []
    return list(map(float, done.stdout.split()))


def main(words: list[str]) -> None:
    print("| 1,000 rows | Ours (s) | leaps (s) | Ratio | Fits |\n|---|--:|--:|--:|---|")
    for name, make in WORK.items():
        if words and not any(word in name for word in words):
            continue
        data = make()
        seconds, rss = best_time(partial(ours, data), 1, time.process_time)
        if data.select_dtypes("category").size:
            beside = "| | leaps cannot keep a factor whole"
        elif not (peer := by_leaps(data)):
            beside = "stopped | |"
        elif rss is None:
            beside = f"{peer[0]:.3g} | |"
        else:
            beside = (
                f"{peer[0]:.3g} | {peer[0] / seconds:.1f} | {'same' if np.allclose(rss, peer[1:], 1e-6) else 'differ'}"
            )
        print(f"| {name} | {'refused after ' * (rss is None)}{seconds:.2g} | {beside} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
