"""The command line, the file reader, the selector and the import: python benchmarks/interfaces.py"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv
from workloads import best_time, logged, simulate

import stepwise_stats as ss


def python(*arguments: Any) -> Callable[[], Any]:
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def compare(name: str, ours: Callable[[], Any], yardstick: str, theirs: Callable[[], Any]) -> None:
    seconds, beside = best_time(ours, 8)[0], best_time(theirs, 8)[0]
    print(f"| {name} | {seconds:.2g} | {yardstick} | {seconds / beside:.1f} |", flush=True)


def with_labels(data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(**{name: pd.qcut(data[name], 4, list("abcd")) for name in data.columns[:-1:5]})


def main() -> None:
    print("| Work | Time (s) | Beside | Times as long |\n|---|--:|---|--:|")
    command = partial(python, "-m", "stepwise_stats.cli")
    compare("`--help`", command("run", "--help"), "Starting Python", python("-c", ""))
    compare("Import", python("-c", "from stepwise_stats import stepwise"), "pandas", python("-c", "import pandas"))
    for rows, columns in ((10_000, 50), (1_000_000, 50), (1_000, 4_000)):
        data, size = simulate("ols", rows, columns), f"{rows:,} × {columns:,}"
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "data.csv"
            csv.write_csv(pa.Table.from_pandas(data.round(6)), file)
            reading = partial(ss.read_table, file, quiet=True)
            compare(f"`read_table`, CSV of {size}", reading, "`pandas.read_csv`", partial(pd.read_csv, file))
            csv.write_csv(pa.Table.from_pandas(with_labels(data).round(6)), mixed := file.with_stem("mixed"))
            reading = partial(ss.read_table, mixed, quiet=True)
            compare("The same, a fifth of it labels", reading, "`pandas.read_csv`", partial(pd.read_csv, mixed))
            if columns > rows:
                continue
            selector = partial(ss.StepwiseSelector().fit, data.drop(columns="y"), data.y)
            compare(f"Selector, {size}", selector, "`stepwise`", partial(logged, "y ~ .", data))
            in_pandas = python("-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", file)
            compare(f"`run`, CSV of {size}", command("run", file, "y ~ ."), "A script that only reads it", in_pandas)


if __name__ == "__main__":
    main()
