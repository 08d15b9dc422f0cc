"""Simulated rows with factors, gaps and weights, and the same rows in partitions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd

ROWS = 3000


def simulated(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.normal(size=(4, rows))
    region = rng.choice(["north", "south", "east", "west"], rows, p=[0.4, 0.3, 0.2, 0.1])
    # Sorted, so that the first partitions lack some levels.
    branch = np.sort(rng.choice(list("pqrs"), rows, p=[0.5, 0.3, 0.19, 0.01]))
    years = rng.uniform(0.5, 3, rows)
    signal = 0.6 * a - 0.4 * b + 0.2 * a * a + 0.5 * (region == "south") + 0.4 * (branch == "q")
    mean = np.exp(0.4 * signal)
    frame = pd.DataFrame(
        {
            "a": a,
            "b": b + 2000,
            "c": np.exp(c),
            "noise": noise,
            "region": region,
            "branch": branch,
            "flag": rng.random(rows) < 0.3,
            "patchy": np.where(rng.random(rows) < 0.15, np.nan, a + rng.normal(size=rows)),
            "kind": pd.Series(rng.choice(["u", "v", "w"], rows)).mask(rng.random(rows) < 0.02),
            "years": years,
            "w": rng.uniform(0.5, 4, rows),
            "n": rng.integers(0, 4, rows),
            "y": signal + rng.normal(size=rows),
            "bad": (signal - 1 + rng.logistic(size=rows) > 0).astype(int),
            "claims": rng.poisson(years * mean * rng.gamma(3, 1 / 3, rows)),
            "cost": rng.gamma(2, mean),
            "share": rng.beta(2 * mean, 2),
        }
    )
    return frame.assign(said=np.where(frame["bad"] == 1, "yes", "no"))


def partitioned(frame, *ends):
    """Cut at these rows. One that is given twice makes an empty partition."""
    edges = [0, *(ends or (700, 700, 2900)), len(frame)]
    return dd.from_map(lambda start, stop: frame.iloc[start:stop], edges[:-1], edges[1:], meta=frame.iloc[:0])
