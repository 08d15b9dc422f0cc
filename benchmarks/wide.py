"""Every option and interface, small and at ten times the rows: python benchmarks/wide.py [WORD ...]

The last column is how many times faster the small run is than the same search with engine="statsmodels",
which refits every candidate.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from workloads import best_time, formula_of, logged, simulate

import stepwise_stats as ss
from stepwise_stats.families import family_named

ROWS, COLUMNS = 10_000, 20
PLAIN = "y ~ " + " + ".join(f"x{i}" for i in range(COLUMNS))
BOTH = ("ols", "logit")

# Name, the models it fits, more terms, and the options.
SEARCHES: list[tuple[str, tuple[str, ...], str, dict[str, Any]]] = [
    ("forward", BOTH, "", {"direction": "forward"}),
    ("backward", BOTH, "", {"direction": "backward"}),
    ("two-way", BOTH, "", {}),
    ("p-values", ("ols",), "", {"criterion": "pvalue"}),
    ("score and Wald tests", ("logit",), "", {"criterion": "pvalue", "enter_test": "score", "remove_test": "wald"}),
    ("AUC", ("logit",), "", {"criterion": "auc", "direction": "forward", "max_terms": 8}),
    ("own error function", BOTH, "", {"criterion": lambda y, p: np.abs(y - p).mean(), "max_terms": 8}),
    ("5-fold cv", ("ols",), "", {"criterion": "rmse", "cv": 5}),
    ("5-fold cv", ("logit",), "", {"criterion": "auc", "cv": 5}),
    ("leave-one-out", ("ols",), "", {"criterion": "rmse", "cv": "loo"}),
    ("100-level text factor", BOTH, " + shop", {"direction": "backward"}),
    ("rare separated levels", ("logit",), " + rare", {"direction": "backward"}),
    ("interactions and splines", BOTH, " + (x0 + x1 + x2 + kind)**2 + bs(x3, df=5) + I(x4**2)", {}),
    ("a duplicate and a cubic in years", BOTH, " + I(2 * x5) + year + I(year**2) + I(year**3)", {"start": "full"}),
    ("signs and max_vif", BOTH, "", {"signs": {"x0": "+", "x1": "-"}, "max_vif": 1.5}),
    ("freq_weights", BOTH, "", {"freq_weights": "count"}),
    ("HC3 tests", BOTH, "", {"criterion": "pvalue", "cov_type": "HC3"}),
    ("clustered tests", BOTH, "", {"criterion": "pvalue", "cluster": "shop"}),
    ("flagged gaps and a holdout", BOTH, " + gappy", {"missing": "flag", "holdout": 0.2}),
]

# What is done with a finished two-way search.
FOLLOW_UPS: dict[str, Callable[[ss.StepwiseResult, pd.DataFrame], Any]] = {
    "final_model": lambda result, data: result.final_model.params,
    "predict": lambda result, data: result.predict(data),
    "summary, terms and coefficient_path": lambda result, data: (
        result.summary(),
        result.terms,
        result.coefficient_path,
    ),
    "validate(20)": lambda result, data: result.validate(20).performance,
    "best_subsets (20 terms for OLS, 12 for Logit)": lambda result, data: ss.best_subsets(
        " + ".join(PLAIN.split(" + ")[: 20 if result.model == "ols" else 12]), data
    ),
}


def with_extras(model: str, rows: int) -> pd.DataFrame:
    data, rng = simulate(model, rows, COLUMNS), np.random.default_rng(1)
    return data.assign(
        shop=pd.Series(rng.integers(100, size=rows)).map("shop {}".format),
        kind=rng.choice(["a", "b", "c", "d"], rows),
        rare=np.where(np.arange(rows) < 12, pd.Series(np.arange(rows) // 2).map("r{}".format), "usual"),
        year=rng.integers(1990, 2021, rows),
        count=rng.integers(1, 4, rows),
        gappy=data.x0.where(rng.random(rows) > 0.1) ** 2,
    )


def follow_up_time(work: Callable[[ss.StepwiseResult, pd.DataFrame], Any], data: pd.DataFrame) -> float:
    """On a fresh result each time, since results keep what they have built."""
    return min(best_time(partial(work, logged(PLAIN, data), data), 0)[0] for _ in range(2))


def main(words: list[str]) -> None:
    print(f"| Work | {ROWS:,} rows (s) | {10 * ROWS:,} rows (s) | Against refitting |\n|---|--:|--:|--:|")
    for model, label in (("ols", "OLS"), ("logit", "Logit")):
        sizes = [with_extras(model, rows) for rows in (ROWS, 10 * ROWS)]
        for name, models, more, options in SEARCHES:
            if model in models and (not words or any(word in f"{label}, {name}" for word in words)):
                small, large = (best_time(partial(logged, PLAIN + more, data, **options), 0.5)[0] for data in sizes)
                refitting = partial(logged, PLAIN + more, sizes[0], engine="statsmodels", **options)
                ratio = "" if options.get("cv") == "loo" else f"{best_time(refitting, 0)[0] / small:.0f}"
                print(f"| {label}, {name} | {small:.2g} | {large:.2g} | {ratio} |", flush=True)
        for name, work in FOLLOW_UPS.items():
            if not words or any(word in f"{label}, {name}" for word in words):
                small, large = (follow_up_time(work, data) for data in sizes)
                print(f"| {label}, {name} | {small:.2g} | {large:.2g} | |", flush=True)
    for model in ("probit", "poisson", "negbin", "gamma", "cox"):
        title = f"{family_named(model).label}, forward"
        if not words or any(word in title for word in words):
            search = partial(logged, model=model, direction="forward")
            sizes = [simulate(model, rows, COLUMNS) for rows in (ROWS, 10 * ROWS)]
            small, large = (best_time(partial(search, formula_of(data), data), 0.5)[0] for data in sizes)
            print(f"| {title} | {small:.2g} | {large:.2g} | |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
