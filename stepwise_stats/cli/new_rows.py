"""A file of new rows, read as a model's own data was, and written again with its predictions."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stepwise_stats.cli.inputs import Source
from stepwise_stats.cli.messages import say
from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.tree import Input
from stepwise_stats.files.batches import PARQUET, Batch
from stepwise_stats.files.needed import NeededColumns
from stepwise_stats.files.reading import Reading
from stepwise_stats.files.writing import CsvWriter, write_parquet
from stepwise_stats.loading import Record
from stepwise_stats.messages import Message
from stepwise_stats.model.frozen import FrozenModel, Snags
from stepwise_stats.model.scorecard import Scorecard
from stepwise_stats.output import drafting, writable


def like_training(record: Record, /, **more: Iterable[Any]) -> pd.DataFrame:
    """Stands in for the training data in showing a reader how its labels and numbers were written."""
    columns = (own for own in record._yardstick.baselines[1:] if own.name not in record._frozen.lagged)
    levels: dict[str, tuple[Any, ...]] = dict.fromkeys(record._frozen.data_columns, ())
    levels |= {own.name: own.bins if own.kind == "label" else () for own in columns}
    for name, bins in record._frozen.binned.items():
        levels[name] = () if bins.stretches else tuple(level for group in bins.groups for level in group)
    levels |= {
        own.tree.ref.column: own.levels or () for own in record._frozen.exposing.strata if isinstance(own.tree, Input)
    }
    levels |= more  # type: ignore[arg-type]
    like = pd.DataFrame({name: pd.Series(own, dtype=object if own else float) for name, own in levels.items()})
    like.attrs["number_marks"] = record.marks
    return like


def destination(path: str | Path) -> Path:
    target = writable(path)
    if target.suffix.lower() not in (".csv", *PARQUET):
        raise StepwiseError(
            f"Predictions are written as CSV or Parquet. Name the file {target.stem}.csv or {target.stem}.parquet."
        )
    return target


def score_file(
    model: FrozenModel, like: pd.DataFrame, source: Source, target: Path, kind: str = "mean", reasons: int = 0
) -> None:
    model.check_kind(kind)
    card = Scorecard.of(model) if reasons else None
    reading = Reading(source.options, NeededColumns(frozenset(model.given_columns), everything=False), like)
    snags, sizes, csv = Snags(), [], CsvWriter()
    to_csv = target.suffix.lower() == ".csv"

    def scored(batches: Iterable[Batch]) -> Iterator[pa.Table]:
        for frame, table in batches:
            try:
                rows = Rows.of_frame(model.prepared(frame))
                added = {"prediction": model.predict(rows, kind)} | (card.reasons(rows, reasons) if card else {})
            except StepwiseError as error:
                raise StepwiseError(Message("Cannot score {}. {}", source.path, error.message)) from error
            rows.note("undefined", "the prediction", np.isin(added["prediction"], [-np.inf, np.inf]))
            snags.add(Snags.of(rows))
            sizes.append(len(table))
            if reading.written is not None and not (to_csv and reading.is_copied_as_csv):
                table = _with_numbers(table, frame, like)
            for name, values in added.items():
                while name in map(str.casefold, table.column_names):
                    name = f"new_{name}"
                is_text = values.dtype == object
                column = pa.array(values, pa.string()) if is_text else pa.array(values, mask=~np.isfinite(values))
                table = table.append_column(name, column)
            yield table

    # A lag may lie in any other batch.
    later = source.batches(reading, whole=bool(model.lags))
    batches = chain([next(later)], later)
    with drafting(target) as draft:
        if to_csv:
            csv.write(scored(batches), draft, reading.is_copied_as_csv)
        else:
            write_parquet(scored(batches), draft)
    for note in reading.notes:
        say(note)
    if csv.defused:
        say(f"An apostrophe was put before {counted(csv.defused, 'cell')} that a spreadsheet would run as a formula.")
    say(f"Wrote {target} ({counted(sum(sizes), 'row')})")
    snags.warn()


def _with_numbers(table: pa.Table, frame: pd.DataFrame, like: pd.DataFrame) -> pa.Table:
    """In another format, the numbers that the model read go in as numbers. Other text stays as it was written."""
    for place, name in enumerate(table.column_names):
        are_numbers = all(name in own and own[name].infer_objects().dtype.kind in "if" for own in (frame, like))
        if are_numbers and pa.types.is_string(table.schema.types[place]):
            # Not integers, since a later batch may have fractions.
            table = table.set_column(place, name, pa.array(frame[name].astype(float)))
    return table
