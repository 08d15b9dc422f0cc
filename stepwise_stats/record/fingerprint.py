"""A digest of each column that a run read. It changes with any cell, and not with how the values are held."""

import hashlib
from collections.abc import Mapping
from typing import TypedDict

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.features.columns import Table, read
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.sources import Source

_CHECKSUM = "sum:"


class Fingerprint(TypedDict):
    rows: int
    sha256: str
    columns: dict[str, str]


def fingerprint(columns: Mapping[str, pd.Series]) -> Fingerprint:
    return _of_digests(
        {name: _digest(name, series) for name, series in columns.items()}, len(next(iter(columns.values()), ()))
    )


def fingerprint_of_partitions(source: Source) -> Fingerprint:
    digests = {name: f"{_CHECKSUM}{total % 2**64:016x}" for name, total in source.checksums.items()}
    return _of_digests(digests, int(source.partitions.starts[-1]))


def is_of_partitions(found: Fingerprint) -> bool:
    return any(digest.startswith(_CHECKSUM) for digest in found["columns"].values())


def _of_digests(digests: dict[str, str], rows: int) -> Fingerprint:
    whole = hashlib.sha256(repr(sorted(digests.items())).encode("utf-8", "surrogatepass")).hexdigest()
    return {"rows": rows, "sha256": whole, "columns": digests}


def _digest(name: str, series: pd.Series) -> str:
    column = read(series, ColumnRef(name, "as_is"))
    if column.kind == "number":
        # Adding zero makes -0.0 into 0.0, and every NaN is written the same way.
        values = column.values.astype("<f8") + 0.0
        return hashlib.sha256(np.where(np.isnan(values), np.nan, values).data).hexdigest()
    codes, labels = pd.factorize(np.asarray(column.values) if column.kind == "label" else column.values)
    texts = "\0".join(map(str, labels.tolist())).encode("utf-8", "surrogatepass")
    return hashlib.sha256(codes.astype("<i8").tobytes() + texts).hexdigest()


def require_same(recorded: Fingerprint, frame: pd.DataFrame, what: str) -> None:
    table = Table(frame)
    found = fingerprint({name: table[name] for name in recorded["columns"] if name in table})
    require_equal(recorded, found, what)


def require_equal(recorded: Fingerprint, found: Fingerprint, what: str) -> None:
    if absent := [name for name in recorded["columns"] if name not in found["columns"]]:
        raise StepwiseError(f"{what} lacks the column {listing(map(repr, absent))}, which the recorded run read.")
    if found["rows"] != recorded["rows"]:
        raise StepwiseError(
            f"{what} has {found['rows']:,} rows, but the recorded run had {recorded['rows']:,}. Give the same data."
        )
    if is_of_partitions(recorded) != is_of_partitions(found):
        kind = "a Dask DataFrame" if is_of_partitions(recorded) else "a table in memory"
        raise StepwiseError(f"{what} was {kind} in the recorded run.", "Give it as one.")
    if changed := [name for name, digest in recorded["columns"].items() if found["columns"][name] != digest]:
        raise StepwiseError(
            f"{what} has changed since the recorded run: the fingerprint differs in the column "
            f"{listing(map(repr, changed))}. Give the same values in the same row order."
        )
