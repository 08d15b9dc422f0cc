"""What a record holds, and its JSON form."""

import json
import math
import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import pandas as pd

from stepwise_stats.assess.yardstick import Yardstick
from stepwise_stats.errors import StepwiseError
from stepwise_stats.files.marks import NumberMarks
from stepwise_stats.model.frozen import FrozenModel
from stepwise_stats.record.checks import checked
from stepwise_stats.record.fingerprint import Fingerprint
from stepwise_stats.record.migration import upgraded
from stepwise_stats.record.model_json import model_from_json, model_to_json
from stepwise_stats.record.yardstick_json import yardstick_from_json, yardstick_to_json

FORMAT, VERSION = "stepwise_stats.record", 2
_TABLE_TYPES = {"f": "float", "i": "int", "b": "bool"}
_CELLS = {"float": float | str | None, "int": int | None, "bool": bool, "text": str}
_NEEDED_COLUMNS = {
    "steps": {"step", "action", "term"},
    "candidates": {"step", "action", "term"},
    "coefficients": {"term", "estimate"},
    "terms": {"term", "fate"},
    "findings": {"code", "severity", "message"},
    "bins": {"term", "bin"},
}
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    version: int
    """The format that it was saved in."""
    formula: str
    options: dict[str, Any]
    not_recorded: list[str]
    constants: dict[str, Any]
    seed: int
    model: str
    event: Any
    nobs: int
    selected: list[str]
    final_formula: str
    chosen_step: int
    stop_reason: str
    labels: dict[str, str]
    marks: NumberMarks
    fingerprint: Fingerprint
    holdout_fingerprints: dict[str, Fingerprint]
    versions: dict[str, str]
    steps: pd.DataFrame
    candidates: pd.DataFrame
    coefficients: pd.DataFrame
    terms: pd.DataFrame
    findings: pd.DataFrame
    bins: pd.DataFrame
    scoring: FrozenModel | None
    training: Yardstick | None

    def to_json(self) -> bytes:
        members = {"format": FORMAT} | {field.name: _to_json(getattr(self, field.name)) for field in fields(self)}
        # A line for each member keeps the file readable and its diffs small.
        lines = (f"{json.dumps(name)}: {json.dumps(value, allow_nan=False)}" for name, value in members.items())
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode("ascii")

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        members, name = _members(path), "version"
        read: dict[str, Any] = {}
        try:
            if checked(members[name], int) < 1:
                raise ValueError(name)
            name = "options"
            members = upgraded(members)
            for field in fields(cls):
                name = field.name
                read[name] = _from_json(name, field.type, members[name], read.get("scoring"))
        except _DAMAGE:
            raise StepwiseError(
                f"The record {path} is damaged: {name!r} is missing or malformed.", "Save it again."
            ) from None
        return cls(**read)


def _members(path: str | os.PathLike[str]) -> dict[str, Any]:
    if not isinstance(path, str | os.PathLike):
        raise StepwiseError(f"The record must be given as the path of its file, not as a {type(path).__name__}.")
    try:
        members = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise StepwiseError(f"Cannot read the record {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise StepwiseError(
            f"{path} is not a whole record: it is cut short or is not JSON ({error}).", "Save it again."
        ) from None
    if not isinstance(members, dict) or members.get("format") != FORMAT:
        raise StepwiseError(f"{path} is JSON, but not a stepwise_stats record.", "Give a file written by save().")
    if isinstance(members.get("version"), int) and members["version"] > VERSION:
        raise StepwiseError(
            f"{path} has record format {members['version']}, newer than the {VERSION} that this release reads.",
            "Upgrade stepwise_stats.",
        )
    return members


def _to_json(value: Any) -> Any:
    if isinstance(value, FrozenModel):
        return model_to_json(value)
    if isinstance(value, Yardstick):
        return yardstick_to_json(value)
    return _table_to_json(value) if isinstance(value, pd.DataFrame) else value


def _from_json(name: str, kind: Any, value: Any, model: FrozenModel | None) -> Any:
    if name == "training":
        return None if model is None else yardstick_from_json(value, model)
    if name == "scoring":
        return None if value is None else model_from_json(value)
    if kind is not pd.DataFrame:
        return checked(value, kind)
    columns = {title: _column_from_json(column) for title, column in value["columns"].items()}
    if not _NEEDED_COLUMNS[name] <= columns.keys() or len(set(map(len, columns.values()))) > 1:
        raise ValueError(name)
    table = pd.DataFrame(columns)
    return table if value["index"] is None else table.set_axis(checked(value["index"], list[str]))


def _column_from_json(column: dict[str, Any]) -> pd.Series:
    values = checked(column["values"], list[_CELLS[column["type"]]])  # type: ignore[valid-type]
    types = {"float": "float64", "int": "Int64" if None in values else "int64", "bool": "bool", "text": str}
    return pd.Series(values, dtype=types[column["type"]])


def _table_to_json(table: pd.DataFrame) -> dict[str, Any]:
    columns = {}
    for name, column in table.items():
        values = column.tolist()
        if column.dtype.kind in "fi":
            values = [None if pd.isna(v) else v if math.isfinite(v) else str(v) for v in values]
        columns[name] = {"type": _TABLE_TYPES.get(column.dtype.kind, "text"), "values": values}
    return {"index": None if isinstance(table.index, pd.RangeIndex) else table.index.tolist(), "columns": columns}
