"""Logit on a table with factors and gaps, against an earlier version: python benchmarks/mixed.py PYTHON [ROWS COLUMNS]

PYTHON is an interpreter that imports that version, such as a checkout of commit 05fec0a. Each search is timed in a
fresh process, the two versions in turn, and the better of two runs counts. The last row sets the default analyst
report, with its validation and adjusted intervals, against this version's own search.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from workloads import best_time, lender, logged

SEARCHES: dict[str, dict[str, Any]] = {
    "forward BIC": {"criterion": "bic"},
    "17 steps by score tests": {"criterion": "pvalue", "enter_test": "score", "max_steps": 17},
}
REPORT = "analyst report"


def work(name: str, rows: int, columns: int) -> None:
    """Prints the seconds, and then the selected terms."""
    search = partial(logged, "y ~ .", direction="forward", missing="flag", **SEARCHES.get(name, {"criterion": "bic"}))
    search(lender("logit", 1000, 20))
    seconds, result = best_time(partial(search, lender("logit", rows, columns)), 0)
    if name == REPORT:
        with tempfile.TemporaryDirectory() as folder:
            seconds, _ = best_time(partial(result.report, Path(folder) / "report.html"), 0)
    print(seconds, *result.selected)


def timed(python: str, name: str, *shape: str) -> tuple[float, list[str]]:
    # With -E, no PYTHONPATH can hand the peer this version.
    flags = [] if python == sys.executable else ["-E"]
    seconds, *selected = subprocess.check_output([python, *flags, __file__, "--work", name, *shape], text=True).split()
    return float(seconds), selected


def main(peer: str, rows: str = "100000", columns: str = "200") -> None:
    print(f"| Logit {int(rows):,} × {columns} | Ours (s) | Against | Its time (s) | Ratio |\n|---|--:|---|--:|--:|")
    searches = []
    for name in SEARCHES:
        runs = [timed(python, name, rows, columns) for python in (sys.executable, peer) * 2]
        (ours, selected), (theirs, chosen) = min(runs[::2]), min(runs[1::2])
        assert selected == chosen
        searches.append(ours)
        print(f"| {name} | {ours:.3g} | the earlier version | {theirs:.3g} | {theirs / ours:.1f} |", flush=True)
    report, _ = timed(sys.executable, REPORT, rows, columns)
    print(
        f"| {REPORT} | {report:.3g} | our BIC search | {searches[0]:.3g} | {report / searches[0]:.1f} times as long |"
    )


if __name__ == "__main__":
    if sys.argv[1] == "--work":
        work(sys.argv[2], *map(int, sys.argv[3:]))
    else:
        main(*sys.argv[1:])
