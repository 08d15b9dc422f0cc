"""Each model and way of working, through each interface: python benchmarks/fronts.py [SMALL LARGE]

The table is a lender's kind, with 20 columns, factors and gaps, and the search is the default one. The command line
starts Python and reads a CSV. The report is the analyst's, as HTML, with a validation of 10 resamples.
"""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from workloads import best_time, lender, logged

import stepwise_stats as ss

# The response, further terms and the options.
FEATURES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "OLS": ("amount", "", {}),
    "Logit": ("y", "", {}),
    "Logit, bins": ("y", "", {"bins": True}),
    "Logit, sampling weights": ("y", "", {"sample_weights": "weight"}),
    "Logit, clusters": ("y", "", {"cluster": "shop"}),
    "OLS, lags and HAC errors": ("amount", " + lag(amount)", {"time": "day", "cov_type": "HAC"}),
    "Probit": ("y", "", {"model": "probit"}),
    "Shares": ("share", "", {"model": "fractional"}),
    "Poisson, an offset": ("claims", " + offset(np.log(weight))", {"model": "poisson"}),
    "Negative binomial": ("claims", "", {"model": "negbin"}),
    "Gamma": ("amount", "", {"model": "gamma"}),
    "Cox": ("Surv(amount, y)", "", {}),
}


def table(rows: int) -> tuple[pd.DataFrame, list[str]]:
    """And the names of its candidates."""
    data, rng = lender("logit", rows, 20), np.random.default_rng(0)
    mean = np.exp(0.3 * data.select_dtypes("number").iloc[:, :5].sum(axis=1))
    amount = rng.gamma(3, mean / 3)
    more = {"amount": amount, "share": amount / (1 + amount), "claims": rng.poisson(amount), "day": np.arange(rows)}
    more |= {"weight": rng.uniform(1, 3, rows), "shop": rng.integers(100, size=rows)}
    return data.assign(**more), [name for name in data if name != "y"]


def times(data: pd.DataFrame, names: list[str], file: Path, response: str, more: str, options: dict[str, Any]) -> Any:
    formula = f"{response} ~ {' + '.join(names)}{more}"
    function, result = best_time(partial(logged, formula, data, **options), 0.3)
    selector = np.nan
    if not more and response in data and not options.keys() & {"sample_weights", "cluster"}:
        selector, _ = best_time(partial(ss.StepwiseSelector(**options).fit, data[names], data[response]), 0.3)
    flags = [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()]
    command = [sys.executable, "-m", "stepwise_stats.cli", "run", file, formula, *flags]
    line, _ = best_time(partial(subprocess.run, command, check=True, capture_output=True), 0)
    report, _ = best_time(lambda: result.report(file.with_suffix(".html"), validation=result.validate(10)), 0)
    return function, selector, line, report


def main(small: str = "1000", large: str = "10000") -> None:
    warnings.simplefilter("ignore", ss.StepwiseWarning)
    print(f"| Seconds on {int(small):,} / {int(large):,} rows | `stepwise` | Selector | Command line | Report |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        sizes = [(*table(int(rows)), Path(folder, f"{rows}.csv")) for rows in (small, large)]
        for data, _, file in sizes:
            data.to_csv(file, index=False)
        times(*sizes[0], *FEATURES["OLS"])  # The imports are paid for here.
        for name, feature in FEATURES.items():
            pairs = zip(*(times(*size, *feature) for size in sizes), strict=True)
            cells = ("" if np.isnan(one) else f"{one:.2g} / {other:.2g}" for one, other in pairs)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
