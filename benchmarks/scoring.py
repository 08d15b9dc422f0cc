"""Scoring, SQL and monitoring from a record, on simulated rows: python benchmarks/scoring.py [ROWS_TO_STREAM]"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import statsmodels.formula.api as smf
from pyarrow import csv, parquet
from workloads import best_time

import stepwise_stats as ss

NUMBERS = [f"x{i}" for i in range(10)]
FACTORS = {"region": 8, "product": 5, "channel": 3, "branch": 40}
MIXED = f"y ~ {' + '.join([*NUMBERS[:6], *FACTORS])}"
CURVED = f"y ~ bs(x0, df=5) + cr(x1, df=4, constraints='center') + np.log(x2) + x3 + x4 + gappy + {' + '.join(FACTORS)}"
# Linux counts a parent's memory towards its child's ru_maxrss, and not towards this.
WITH_PEAK = """
import sys
from stepwise_stats.cli import main
assert main(sys.argv[1:]) == 0
print(*(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def simulate(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.integers(1, 1000, size=(rows, len(NUMBERS))) / 100, columns=NUMBERS)
    for name, size in FACTORS.items():
        data[name] = pd.Series([f"{name} {level}" for level in range(size)]).array.take(rng.integers(size, size=rows))
    data["gappy"] = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows))
    return data.assign(y=((data.x0 - data.x1) / 3 + rng.logistic(size=rows) > 1) * 1, month=np.arange(rows) % 36)


def saved(formula: str, folder: Path) -> tuple[ss.StepwiseResult, Path]:
    result = ss.stepwise(formula, simulate(20_000, 0), start="full", max_steps=0)
    return result, result.save(folder / "run.json")


def in_memory(folder: Path) -> None:
    new = simulate(1_000_000, 1)
    print("| Work | Time (ms) | Beside | Times as fast |\n|---|--:|---|--:|")
    models = {"numbers": f"y ~ {' + '.join(NUMBERS)}", "factors, splines and gaps": CURVED, "4 text factors": MIXED}
    for name, formula in models.items():
        result, path = saved(formula, folder)
        record, theirs = ss.load(path), smf.logit(result.formula, simulate(20_000, 0)).fit(disp=0)
        cases = {"1,000,000 rows": new, "one row": new[:1], "one row as a dict": new.iloc[0].to_dict()}
        for size, rows in cases.items():
            ours, predicted = best_time(partial(record.predict, rows))
            beside, expected = best_time(partial(theirs.predict, pd.DataFrame([rows]) if type(rows) is dict else rows))
            np.testing.assert_allclose(predicted, expected, atol=1e-6)
            print(f"| `predict`, {name}, {size} | {1e3 * ours:,.2f} | statsmodels | {beside / ours:.1f} |", flush=True)
    print(f"| `to_sql` | {1e3 * best_time(partial(record.to_sql, 'loans'))[0]:,.0f} | | |")
    beside = best_time(partial(theirs.predict, new))[0]
    for name, rows in {"without": new.drop(columns="y"), "with": new}.items():
        ours = best_time(partial(record.monitor, rows, "month"))[0]
        work = f"`monitor`, 1,000,000 rows, 36 periods, {name} outcomes"
        print(f"| {work} | {1e3 * ours:,.0f} | statsmodels' predict | {beside / ours:.1f} |", flush=True)


def streamed(folder: Path, rows: int) -> None:
    record, part = saved(MIXED, folder)[1], pa.Table.from_pandas(simulate(min(rows, 1_000_000), 1))
    table = pa.concat_tables([part] * max(1, rows // len(part)))
    table = table.append_column("id", pa.array(np.random.default_rng(0).integers(2**62, size=len(table))))
    parquet.write_table(table, folder / "groups.parquet", row_group_size=len(part))
    parquet.write_table(table, folder / "one-group.parquet", row_group_size=len(table))
    print(f"\n| `score`, {len(table):,} × {table.num_columns} | Time (s) | Peak (MB) |\n|---|--:|--:|")
    csv.write_csv(table, folder / "rows.csv")
    for source, output in [
        ("groups.parquet", "out.parquet"),
        ("one-group.parquet", "out.parquet"),
        ("one-group.parquet", "out.csv"),
        ("rows.csv", "out.csv"),
    ]:
        command = [sys.executable, "-c", WITH_PEAK, "score", record, folder / source, "-o", folder / output]
        start, size = time.perf_counter(), (folder / source).stat().st_size / 1e6
        peak = int(subprocess.run(command, check=True, capture_output=True).stdout) * 1024 / 1e6
        print(f"| {source} ({size:.0f} MB) to {output} | {time.perf_counter() - start:.1f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        in_memory(Path(place))
        streamed(Path(place), int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
