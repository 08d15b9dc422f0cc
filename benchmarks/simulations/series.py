"""Time series: the skill that validation finds among unrelated ones, and the size of HAC tests."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import stepwise_stats as ss
from simulations import Row

TITLE = "Time series"


def unrelated(seed: int, rows: int, columns: int, carried: float) -> pd.DataFrame:
    shocks = np.random.default_rng(seed).normal(size=(rows + 50, columns + 1))
    table = pd.DataFrame(lfilter([1], [1, -carried], shocks, axis=0)[50:]).add_prefix("x")
    return table.rename(columns={"x0": "y"}).assign(date=pd.date_range("1990-01-01", periods=rows, freq="MS"))


def simulate(scale: float) -> Iterator[Row]:
    runs = int(100 * scale)
    for rows, columns, carried in [(80, 10, 0.9), (80, 10, 1), (200, 20, 0.95), (200, 3, 1)]:
        results = [ss.stepwise("y ~ .", unrelated(seed, rows, columns, carried)) for seed in range(runs)]
        validations = [result.validate(20) for result in results]
        r2 = np.array([own.performance.loc["r2", "corrected"] for own in validations])
        name = f"{rows} × {columns} unrelated " + ("random walks" if carried == 1 else f"series, carrying {carried}")
        yield Row(f"Median corrected R²: {name}", runs, -np.inf, 0, float(np.median(r2)), ".2f")
        yield Row(f"Corrected R² over 0.1: {name}", runs, 0, 0.25, float(np.mean(r2 > 0.1)))
        warned = [
            {"serial_correlation", "no_better_than_noise", "no_gain_on_new_rows"} & {*a.findings.code, *b.findings.code}
            for a, b in zip(results, validations, strict=True)
        ]
        yield Row(f"A finding warns: {name}", runs, 0.9, 1, float(np.mean([*map(bool, warned)])))
    quarters = [ss.datasets.quarters(seed=seed) for seed in range(runs // 5)]
    formula = "loss_rate ~ lag(loss_rate) + lag(diff(unemployment)) + gdp_growth + oil_price + policy_rate"
    r2 = [ss.stepwise(formula, own, time="quarter").validate(10).performance.loc["r2", "corrected"] for own in quarters]
    yield Row("Median corrected R²: real effects, `datasets.quarters`", len(r2), 0.5, 1, float(np.median(r2)), ".2f")
    yield from hac_tests(int(100 * scale))


def hac_tests(runs: int) -> Iterator[Row]:
    for rows, carried in [(100, 0), (100, 0.5), (500, 0.5), (100, 0.9)]:
        tables = (unrelated(seed, rows, 10, carried) for seed in range(runs))
        pvalues = np.concatenate([ss.add1("y ~ .", own, time="date", cov_type="HAC")["pvalue"] for own in tables])
        name = f"HAC test rejects at 5%: {rows} rows, carrying {carried}"
        yield Row(name, len(pvalues), 0.03, 0.075, float(np.mean(pvalues < 0.05)), known=(0, 0.35) if carried else None)
