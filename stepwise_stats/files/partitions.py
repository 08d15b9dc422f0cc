"""A Dask DataFrame as pandas frames that are read again for every sum. Dask schedules all of the work."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.sums import added

T = TypeVar("T")
Combine = Callable[[Any, Any], Any]
_FAN_IN = 4


def is_partitioned(data: Any) -> bool:
    return type(data).__module__.startswith("dask") and type(data).__name__ == "DataFrame"


def empty_like(data: Any) -> pd.DataFrame:
    """The columns of a Dask DataFrame, without reading it."""
    return pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in data.dtypes.items()})


def joined(frames: list[Any]) -> Any:
    """Frames or Series end to end. Unlike pandas, Dask keeps a Categorical whose parts differ in their levels."""
    from dask.dataframe.dispatch import concat

    return concat(frames, ignore_order=True) if frames[1:] else frames[0]


@dataclass(frozen=True, eq=False)
class _Job:
    work: Callable[..., Any]
    combine: Combine


@dataclass(frozen=True, eq=False)
class Partitions:
    pieces: list[Any]
    """Each one's `dask.delayed`."""
    lengths: Sequence[int] | None = None
    """Known once they have been read."""

    @classmethod
    def of(cls, data: Any, columns: Collection[str]) -> "Partitions":
        return cls(data[[key for key in data.columns if str(key) in columns]].to_delayed())

    def counted(self, lengths: Sequence[int]) -> "Partitions":
        """Without the empty ones."""
        kept = np.flatnonzero(lengths).tolist()
        return replace(self, pieces=[self.pieces[at] for at in kept], lengths=[lengths[at] for at in kept])

    @property
    def starts(self) -> np.ndarray:
        """The position of each one's first row, and then the number of rows."""
        return np.cumsum([0, *(self.lengths or ())])

    def fold(self, work: Callable[..., T], *each: Sequence[Any] | None, combine: Combine = added) -> T:
        """Combine `work(frame, ...)` over the partitions, in their order. `each` has further arguments for each one."""
        import dask

        # Sent once, and not searched for Dask's own objects.
        job = dask.delayed(_Job(work, combine), traverse=False)
        arguments = zip(
            self.pieces, *(repeat(None) if own is None else own for own in (self.lengths, *each)), strict=False
        )
        sums = [dask.delayed(_worked)(job, *own) for own in arguments]
        while len(sums) > 1:
            sums = [dask.delayed(_combined)(job, *sums[at : at + _FAN_IN]) for at in range(0, len(sums), _FAN_IN)]
        return sums[0].compute()

    def collected(self) -> pd.DataFrame:
        return joined(self.fold(lambda frame: [frame]))


def _worked(job: _Job, frame: pd.DataFrame, length: int | None, *more: Any) -> Any:
    if length not in (None, len(frame)):
        raise StepwiseError(
            f"A partition had {length:,} rows when it was first read, and now has {len(frame):,}.",
            "The data is read several times, so it must not change: seed any sample of it, or write it to Parquet.",
        )
    return job.work(frame, *more)


def _combined(job: _Job, *parts: Any) -> Any:
    return reduce(job.combine, parts)
