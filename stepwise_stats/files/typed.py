"""Files that store their own types: Parquet and Feather, SAS, SPSS and Stata."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.files.cells import tidy
from stepwise_stats.files.extras import missing_extra
from stepwise_stats.files.labels import label_key
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.messages import Message, Setting

FORMATS = {
    ".parquet": ("Parquet", "read_parquet"),
    ".pq": ("Parquet", "read_parquet"),
    ".feather": ("Feather", "read_feather"),
    ".arrow": ("Feather", "read_feather"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
}
# Display formats that make a number a date, which ReadStat knows only in part: the start, the unit and its length.
_CALENDARS = {
    r"%-?t[cC]": ("1960", "ms", 1),
    r"%-?t?d|(DATE(?!TIME|AMPM)|DDMMYY|MMDDYY|YYMM|YYMON|YYQ|MONYY|MMYY|WORDDAT|WEEKDAT|NLDATE|[BE]8601DA)": (
        "1960",
        "D",
        1,
    ),
    r"%-?tm": ("1960", "M", 1),
    r"%-?tq": ("1960", "M", 3),
    r"%-?th": ("1960", "M", 6),
    r"%-?tw": ("1960", "W", 1),
    r"DATETIME|DATEAMPM|NLDATM|[BE]8601DT": ("1960", "s", 1),
    r"MOYR|QYR|WKYR": ("1582-10-14", "s", 1),
}


def read_typed(path: Path, options: FileOptions, notes: list[str | Message]) -> pd.DataFrame:
    """The file's table, with its variable labels in `attrs["labels"]`."""
    program, reader = FORMATS[path.suffix.lower()]
    library = pd if hasattr(pd, reader) else _readstat(program)
    encoding = {"encoding": options.encoding} if options.encoding else {}
    try:
        if library is pd:
            frame = getattr(pd, reader)(path)
            return frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame)
        frame, described = getattr(library, reader)(str(path), dates_as_pandas_datetime=True, **encoding)
    except Exception as error:  # each reader has error classes of its own
        raise StepwiseError(
            f"It cannot be read as {program} ({error}). Check that it is whole, and that its suffix is right."
        ) from error
    for name, stored in described.readstat_variable_types.items():
        # Whole numbers with gaps arrive as objects.
        if stored != "string" and pd.api.types.infer_dtype(frame[name]) in ("integer", "empty"):
            frame[name] = pd.to_numeric(frame[name])
        shown = described.original_variable_types.get(name) or ""
        for pattern, calendar in _CALENDARS.items():
            if re.match(pattern, shown) and frame[name].dtype.kind in "if":
                frame[name] = _dates(frame[name].to_numpy(float), *calendar)
    frame.attrs["labels"] = {name: text for name, text in described.column_names_to_labels.items() if text}
    words, codes = {*map(label_key, options.na)}, {*options.na, *options.missing_codes}
    for name, labels in described.variable_value_labels.items():
        missing = [code for code, label in labels.items() if code in codes or label_key(tidy(label)) in words]
        frame[name] = frame[name].mask(frame[name].isin(missing))
    if options.value_labels:
        _apply_value_labels(frame, described.variable_value_labels, notes)
    return frame


def _dates(counts: np.ndarray, start: str, unit: str, length: int) -> np.ndarray:
    """The first moment of each period."""
    if unit == "W":  # each of Stata's years has 52 weeks
        return _dates(counts // 52, start, "Y", 1) + (counts % 52 * 7).astype("m8[D]")
    return (np.datetime64(start) + np.floor(counts * length).astype(f"m8[{unit}]")).astype("M8[us]")


def _readstat(program: str) -> Any:
    try:
        import pyreadstat
    except ImportError as error:
        raise missing_extra(f"Reading {program} files", "readstat", "pyreadstat") from error
    return pyreadstat


def _apply_value_labels(frame: pd.DataFrame, labelled: dict[str, dict[Any, str]], notes: list[str | Message]) -> None:
    """A column is a factor when every code in it has a label. Labels on a few codes only mark a scale."""
    factors, scales = [], []
    for name, labels in labelled.items():
        codes = sorted(code for code in frame[name].dropna().unique() if code != "")
        if not codes or not set(codes) <= labels.keys():
            scales += [f"{name!r} ({_described(c)} is {labels[c]!r})" for c in codes if c in labels][-1:]
            continue
        texts = [tidy(labels[code]) for code in codes]
        shared = Counter(texts)
        levels = [t if t and shared[t] == 1 else f"{t} ({_described(c)})" for c, t in zip(codes, texts, strict=True)]
        frame[name] = pd.Categorical.from_codes(pd.Index(codes).get_indexer(frame[name]), levels)
        factors.append(repr(name))
        if codes == [0, 1]:
            frame.attrs.setdefault("events", {})[name] = levels[1]
    if factors:
        note = "Taken as factors, from their value labels: {}. To keep the codes, give {}."
        notes.append(Message(note, listing(factors, most=40), Setting("value_labels", False)))
    if scales:
        note = "Left as they are, since only some codes have labels: {}. If one means missing, give it to {}."
        notes.append(Message(note, listing(scales, most=40), Setting("na")))


def _described(code: Any) -> str:
    return code if isinstance(code, str) else f"{code:.15g}"
