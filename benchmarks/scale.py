"""Time and memory on large data: python benchmarks/scale.py [PEER]. It needs about 16 GB.

PEER is the Python of another checkout, such as commit 05fec0a. With it, the script compares the two instead, from the
data to the validated report, in CPU time on one thread.
"""

import math
import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

from workloads import best_time, formula_of, logged, simulate

COLUMNS = 50
SIZES = [("ols", 1_000_000), ("ols", 10_000_000), ("logit", 200_000), ("logit", 1_000_000), ("logit", 2_000_000)]

# Unix only. The data fits under the cap, and its copy does not.
UNDER_A_CAP = """
import resource, time
from workloads import logged, simulate, ss
data = simulate("ols", 2_000_000, 50)
logged("y ~ .", data[:1000])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 400_000_000,) * 2)
start = time.perf_counter()
try:
    logged("y ~ .", data)
except ss.StepwiseError as error:
    print(f"Under a memory cap, refused in {time.perf_counter() - start:.2f} s: {error}")
"""
TO_A_REPORT = """
import tempfile, time
from workloads import logged, simulate
data = simulate({model!r}, {rows}, 50)
start = time.process_time()
with tempfile.TemporaryDirectory() as folder:
    logged("y ~ .", data, direction="forward").report(folder + "/report.html")
print(time.process_time() - start)
"""


def beside(peer: str) -> None:
    print("| Data | Ours (s) | Peer (s) | Ratio |\n|---|--:|--:|--:|")
    run = partial(subprocess.check_output, cwd=Path(__file__).parent, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    for model, rows in (("ols", 10_000_000), ("logit", 2_000_000)):
        code = TO_A_REPORT.format(model=model, rows=rows)
        # With -E, no PYTHONPATH can hand the peer this version.
        ours, theirs = float(run([sys.executable, "-c", code])), float(run([peer, "-E", "-c", code]))
        print(f"| {model} {rows:,} × {COLUMNS} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.1f} |", flush=True)


def cox_growth() -> None:
    print("\n| Cox, 10 columns, two rounds from the full model | Search (s) | Over n ln n (ns) |\n|---|--:|--:|")
    for rows in (10_000, 100_000, 1_000_000):
        data = simulate("cox", rows, 10)
        seconds, _ = best_time(partial(logged, formula_of(data), data, start="full", max_steps=1))
        print(f"| {rows:,} rows | {seconds:.3g} | {1e9 * seconds / rows / math.log(rows):.0f} |", flush=True)


def main() -> None:
    print(
        "| Data | Search (s) | Peak memory / data | Analyst report, validated (s) | PDF (MB) |\n|---|--:|--:|--:|--:|"
    )
    for model, rows in SIZES:
        data = simulate(model, rows, COLUMNS)
        tracemalloc.start()
        logged("y ~ .", data, direction="forward")
        peak = tracemalloc.get_traced_memory()[1] / data.memory_usage().sum()
        tracemalloc.stop()
        seconds, result = best_time(partial(logged, "y ~ .", data, direction="forward"), 0)
        with tempfile.TemporaryDirectory() as folder:
            reporting, path = best_time(partial(result.report, Path(folder) / "report.pdf"), 0)
            size = path.stat().st_size / 1e6
        label = f"{'OLS' if model == 'ols' else 'Logit'} {rows:,} × {COLUMNS}"
        print(f"| {label} | {seconds:.3g} | {peak:.2f} | {reporting:.3g} | {size:.2f} |", flush=True)
        del data, result
    cox_growth()
    if sys.platform == "linux":
        subprocess.run([sys.executable, "-c", UNDER_A_CAP], cwd=Path(__file__).parent, check=True)


if __name__ == "__main__":
    beside(sys.argv[1]) if sys.argv[1:] else main()
