"""Data larger than memory: python benchmarks/large.py FOLDER [ols|logit ROWS]. Linux only.

It writes simulated Parquet to FOLDER (25 GB in all) and runs the command line on it, through to a validated PDF. The
process is ended if its resident memory passes a quarter of the data's size, at 8 bytes a cell.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

COLUMNS, ROWS_A_FILE = 50, 100_000
SIZES = [("ols", 50_000_000), ("logit", 10_000_000)]


def write(folder: Path, model: str, rows: int) -> None:
    """Correlated columns, of which a third have effects of very different sizes."""
    rng = np.random.default_rng(0)
    slopes = np.where(np.arange(COLUMNS) % 3, 0, rng.choice([-1, 1], COLUMNS) * 10 ** rng.uniform(-2, -0.3, COLUMNS))
    folder.mkdir(parents=True)
    for part in range(rows // ROWS_A_FILE):
        values = rng.standard_normal((COLUMNS, ROWS_A_FILE)) + 0.5 * rng.standard_normal(ROWS_A_FILE)
        y = slopes @ values + rng.logistic(size=ROWS_A_FILE)
        frame = pd.DataFrame(
            {f"x{place}": own for place, own in enumerate(values)} | {"y": y if model == "ols" else y > 1}
        )
        frame.to_parquet(folder / f"part.{part}.parquet", use_dictionary=False, compression=None)


def run(folder: Path, cap: float) -> str:
    command = [sys.executable, "-u", "-m", "stepwise_stats.cli", "run", str(folder), "y ~ .", "--criterion", "bic"]
    command += ["-o", f"{folder}.pdf", "--save", f"{folder}.json"]
    log, start, peak, searched = Path(f"{folder}.log"), time.perf_counter(), 0, 0.0
    used = sum(os.times()[2:4])
    with log.open("w") as output, psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT) as process:
        while process.poll() is None:
            if (peak := max(peak, process.memory_info().rss)) > cap:
                process.kill()
            if not searched and "selection by" in log.read_text():
                searched = time.perf_counter() - start
            time.sleep(0.02)
    outcome = (
        f"{time.perf_counter() - start:.0f} | {sum(os.times()[2:4]) - used:.0f}"
        if process.returncode == 0
        else f"failed: see {log}"
    )
    return f"{cap / 1e9:.1f} | {peak / 1e9:.2f} | {searched:.0f} | {outcome}"


def main() -> None:
    print(
        "| Data | Cap (GB) | Peak (GB) | Search (s) | To the validated PDF (s) | CPU (s) |\n|---|--:|--:|--:|--:|--:|"
    )
    for model, rows in [(sys.argv[2], int(sys.argv[3]))] if sys.argv[2:] else SIZES:
        if not (folder := Path(sys.argv[1], f"{model}-{rows}")).exists():
            write(folder, model, rows)
        print(f"| {model} {rows:,} × {COLUMNS} | {run(folder, 8 * rows * COLUMNS / 4)} |", flush=True)


if __name__ == "__main__":
    main()
