"""The command line, the file reader, the selector and the import: python benchmarks/interfaces.py"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from workloads import best_time, logged, simulate

import stepwise_stats as ss


def python(*arguments: Any) -> Callable[[], Any]:
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def compare(name: str, ours: Callable[[], Any], yardstick: str, theirs: Callable[[], Any], cpu: bool = False) -> None:
    seconds, beside = best_time(ours, 8)[0], best_time(theirs, 8)[0]
    in_cpu = (
        f"{best_time(ours, 8, time.process_time)[0] / best_time(theirs, 8, time.process_time)[0]:.1f}" if cpu else ""
    )
    print(f"| {name} | {seconds:.2g} | {yardstick} | {seconds / beside:.1f} | {in_cpu} |", flush=True)


def mixed(data: pd.DataFrame) -> pd.DataFrame:
    """A fifth of the columns become labels, and a quarter get gaps."""
    rng = np.random.default_rng(0)
    labels = {name: pd.qcut(data[name], 4, ["north", "south", "east", "west"]) for name in data.columns[:-1:5]}
    data = data.assign(**labels)
    return data.assign(**{name: data[name].mask(rng.random(len(data)) < 0.1) for name in data.columns[1:-1:4]})


def dated(data: pd.DataFrame) -> pd.DataFrame:
    days = np.datetime64("2015-01-01") + np.random.default_rng(0).integers(3000, size=len(data))
    return data.assign(day=days.astype(str), id=[f"C{row:07}" for row in range(len(data))])


def reading(data: pd.DataFrame, size: str, file: Path) -> None:
    """Leaves the numbers in the file."""
    tables = {
        f"`read_table`, CSV of {size}, with labels and gaps": (mixed(data), None),
        "The same, with dates and a name for each row": (dated(mixed(data)), ["day"]),
        "The same, numbers only": (data, None),
    }
    for name, (table, dates) in tables.items():
        csv.write_csv(pa.Table.from_pandas(table.round(6)), file)
        ours, theirs = partial(ss.read_table, file, quiet=True), partial(pd.read_csv, file, parse_dates=dates)
        compare(name, ours, "`pandas.read_csv`", theirs, cpu=True)


def main() -> None:
    print("| Work | Time (s) | Beside | Times as long | In CPU time |\n|---|--:|---|--:|--:|")
    command = partial(python, "-m", "stepwise_stats.cli")
    compare("`--help`", command("run", "--help"), "Starting Python", python("-c", ""))
    compare("Import", python("-c", "from stepwise_stats import stepwise"), "pandas", python("-c", "import pandas"))
    for rows, columns in ((10_000, 50), (1_000_000, 50), (1_000, 4_000)):
        data, size = simulate("ols", rows, columns), f"{rows:,} × {columns:,}"
        with tempfile.TemporaryDirectory() as folder:
            reading(data, size, file := Path(folder) / "data.csv")
            if columns > rows:
                continue
            selector = partial(ss.StepwiseSelector().fit, data.drop(columns="y"), data.y)
            compare(f"Selector, {size}", selector, "`stepwise`", partial(logged, "y ~ .", data))
            in_pandas = python("-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", file)
            compare(f"`run`, CSV of {size}", command("run", file, "y ~ ."), "A script that only reads it", in_pandas)


if __name__ == "__main__":
    main()
