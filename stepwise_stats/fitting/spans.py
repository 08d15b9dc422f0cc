"""Sums over rows, shared among the cores.

The kernels work on blocks small enough to stay in cache. BLAS would split each of those among its own threads,
which gains little on an idle machine and loses tenfold on a busy one. So BLAS is held to one thread meanwhile,
and as many threads as it had each take a span of the rows.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

Sums = tuple[np.ndarray, ...]

# Multiplications that are worth a thread, and that BLAS would not split anyway.
_WORTH_A_THREAD, _TRIFLING = 4e7, 2e5
_MOST_SPANS = 8


def sum_over_rows(work: Callable[[range], Sums], rows: int, cost_per_row: float) -> Sums:
    """Add up `work` over spans of the rows. The spans, and so the rounding, do not depend on the machine."""

    def quietly(span: range) -> Sums:
        with np.errstate(all="ignore"):  # Overflow shows in the sums, where the callers deal with it.
            return work(span)

    cost = rows * cost_per_row
    if cost < _TRIFLING:
        return quietly(range(rows))
    count = 2 ** int(np.log2(np.clip(min(cost / _WORTH_A_THREAD, rows / 2000), 1, _MOST_SPANS)))
    spans = [range(rows * i // count, rows * (i + 1) // count) for i in range(count)]
    with _BLAS.on_one_thread() as cores:
        if min(cores, count) == 1:
            return reduce(add, map(quietly, spans))
        with ThreadPoolExecutor(min(cores, count)) as pool:
            return reduce(add, pool.map(quietly, spans))


def add(total: Sums, part: Sums) -> Sums:
    return tuple(np.add(a, b, out=a) for a, b in zip(total, part, strict=True))


def _all_cores() -> int:
    """For a BLAS that threadpoolctl cannot see, such as macOS's Accelerate."""
    from joblib import cpu_count

    return cpu_count()


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _Blas:
    """The limit is the whole process's, so the first caller in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self.lock, self.callers = threading.Lock(), 0
        self.limit: Any = None

    @contextmanager
    def on_one_thread(self) -> Iterator[int]:
        """Yields how many threads the caller may use."""
        with self.lock:
            cores = 1
            if not self.callers:
                self.limit = _libraries().limit(limits=1)
                cores = self.limit.get_original_num_threads().get("blas") or _all_cores()
            self.callers += 1
        try:
            yield cores
        finally:
            with self.lock:
                self.callers -= 1
                if not self.callers:
                    self.limit.restore_original_limits()


_BLAS = _Blas()
one_thread = _BLAS.on_one_thread
