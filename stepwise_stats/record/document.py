"""A record, and its JSON form."""

import json
import math
import os
import platform
from contextlib import suppress
from dataclasses import dataclass, fields
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.finding import as_table
from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.model.fates import fate_table
from stepwise_stats.model.selection import Selection
from stepwise_stats.record.fingerprint import fingerprint
from stepwise_stats.version import __version__

FORMAT, VERSION = "stepwise_stats.record", 1
_LIBRARIES = ("numpy", "scipy", "pandas", "patsy", "statsmodels")
_DISPLAY_OPTIONS = ("trace", "progress")
_TABLE_TYPES = {"f": "float", "i": "int", "b": "bool"}


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A run as `StepwiseResult.save` wrote it. It holds no data rows.

    Attributes
    ----------
    formula, final_formula : str
        The formula that was given, and that of the final model.
    options : dict
        The options that were given, where JSON can hold them.
    not_recorded : list of str
        The options that it cannot hold, which `replay` must be given again.
    constants : dict
        The caller's numbers and lists that the formula names.
    fingerprint, holdout_fingerprints : dict
        The row count and a SHA-256 digest of each column that the run read.
    steps, candidates, coefficients, terms, findings : DataFrame
        As on the result.
    """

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
    fingerprint: dict[str, Any]
    holdout_fingerprints: dict[str, Any]
    versions: dict[str, str]
    steps: pd.DataFrame
    candidates: pd.DataFrame
    coefficients: pd.DataFrame
    terms: pd.DataFrame
    findings: pd.DataFrame

    @classmethod
    def of(cls, assessment: Assessment) -> "Record":
        selection, design = assessment.selection, assessment.selection.design
        given = {name: value for name, value in selection.options.given().items() if name not in _DISPLAY_OPTIONS}
        options = _held_by_json(given)
        constants = design.scope.namespace.constants
        frames = design.holdouts if "holdout" not in options else {}
        return cls(
            formula=design.formula,
            options=options,
            not_recorded=[name for name in given if name not in options],
            # An array as long as the data is data.
            constants={
                n: v
                for n, v in _held_by_json(constants).items()
                if not isinstance(v, list) or len(v) < design.rows.count
            },
            seed=int(selection.options.seed),
            model=design.family.name,
            event=_held_by_json({"event": design.response.event}).get("event", str(design.response.event)),
            nobs=selection.nobs,
            selected=selection.selected,
            final_formula=selection.formula,
            chosen_step=selection.chosen_step,
            stop_reason=selection.stop_reason,
            fingerprint=data_fingerprint(selection),
            holdout_fingerprints={name: fingerprint(dict(frame.items())) for name, frame in frames.items()},
            versions=versions(),
            steps=assessment.steps,
            candidates=selection.candidates,
            coefficients=selection.coefficients,
            terms=fate_table(selection),
            findings=as_table(assessment.findings),
        )

    def to_json(self) -> bytes:
        members = {"format": FORMAT, "version": VERSION}
        members |= {name: _table_to_json(v) if isinstance(v, pd.DataFrame) else v for name, v in vars(self).items()}
        # A line for each member keeps the file readable and its diffs small.
        lines = (f"{json.dumps(name)}: {json.dumps(value, allow_nan=False)}" for name, value in members.items())
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode("ascii")

    def __repr__(self) -> str:
        return f"<Record {self.final_formula!r}: {self.model}, {self.nobs:,} rows, {len(self.steps) - 1} steps>"


def data_fingerprint(selection: Selection) -> dict[str, Any]:
    if changed := selection.design.changed_columns():
        raise StepwiseError(
            f"The column {listing(changed)} was changed in place after the search, so the run cannot be recorded.",
            "Run it again, on data.copy() if the array behind the frame is to be edited later.",
        )
    return fingerprint({name: selection.design.source[name] for name in selection.design.used_columns})


def versions() -> dict[str, str]:
    own = {"stepwise_stats": __version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in _LIBRARIES}


def load(path: str | os.PathLike[str]) -> Record:
    """Open a saved record. Nothing in it is evaluated.

    Parameters
    ----------
    path : str or Path
        A file written by `StepwiseResult.save`.

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> path = ss.stepwise("y ~ .", ss.datasets.hald()).save(getfixture("tmp_path") / "run.json")
    >>> ss.load(path).selected
    ['x4', 'x1', 'x2']
    """
    try:
        members = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise StepwiseError(f"Cannot read the record {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise StepwiseError(
            f"{path} is not a whole record: it is cut short or is not JSON ({error}). Save it again."
        ) from None
    if not isinstance(members, dict) or members.get("format") != FORMAT:
        raise StepwiseError(f"{path} is JSON, but not a stepwise_stats record. Give a file written by save().")
    if isinstance(members.get("version"), int) and members["version"] > VERSION:
        raise StepwiseError(
            f"{path} has record format {members['version']}, which is newer than the {VERSION} that this "
            "release reads. Upgrade stepwise_stats."
        )
    read = {}
    for member in fields(Record):
        try:
            read[member.name] = _member_from_json(member.type, members[member.name])
        except (KeyError, TypeError, ValueError, AttributeError):
            raise StepwiseError(
                f"The record {path} is damaged: {member.name!r} is missing or malformed. Save it again."
            ) from None
    return Record(**read)


def _member_from_json(kind: Any, value: Any) -> Any:
    if kind is pd.DataFrame:
        columns = {name: pd.Series(column["values"], dtype=_dtype(column)) for name, column in value["columns"].items()}
        table = pd.DataFrame(columns)
        return table if value["index"] is None else table.set_axis(value["index"])
    if kind is not Any and not isinstance(value, getattr(kind, "__origin__", kind)):
        raise TypeError(kind)
    return value


def _dtype(column: dict[str, Any]) -> Any:
    gaps = None in column["values"]
    return {"float": "float64", "int": "Int64" if gaps else "int64", "bool": "bool", "text": str}[column["type"]]


def _table_to_json(table: pd.DataFrame) -> dict[str, Any]:
    columns = {}
    for name, column in table.items():
        values = column.tolist()
        if column.dtype.kind in "fi":
            values = [None if pd.isna(v) else v if math.isfinite(v) else str(v) for v in values]
        columns[name] = {"type": _TABLE_TYPES.get(column.dtype.kind, "text"), "values": values}
    return {"index": None if isinstance(table.index, pd.RangeIndex) else table.index.tolist(), "columns": columns}


def _held_by_json(named: dict[str, Any]) -> dict[str, Any]:
    held = {}
    for name, value in named.items():
        with suppress(TypeError, ValueError):
            held[name] = json.loads(json.dumps(value, default=_from_numpy, allow_nan=False))
    return held


def _from_numpy(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(type(value))
    return value.tolist()
