"""Files that store their own types: Parquet and Feather, SAS, SPSS and Stata."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.files.cells import tidy
from stepwise_stats.files.extras import missing_extra
from stepwise_stats.files.settings import FileOptions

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


def read_typed(path: Path, options: FileOptions, notes: list[str]) -> pd.DataFrame:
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
    frame.attrs["labels"] = {name: text for name, text in described.column_names_to_labels.items() if text}
    if options.value_labels:
        _apply_value_labels(frame, described.variable_value_labels, notes)
    return frame


def _readstat(program: str) -> Any:
    try:
        import pyreadstat
    except ImportError as error:
        raise missing_extra(f"Reading {program} files", "readstat", "pyreadstat") from error
    return pyreadstat


def _apply_value_labels(frame: pd.DataFrame, labelled: dict[str, dict[Any, str]], notes: list[str]) -> None:
    """A column is a factor when every code in it has a label. Labels on a few codes only mark a scale."""
    factors, scales = [], []
    for name, labels in labelled.items():
        codes = sorted(code for code in frame[name].dropna().unique() if code != "")
        if not set(codes) <= labels.keys():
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
        notes.append(
            f"Taken as factors, from their value labels: {listing(factors, most=40)}. "
            "To keep the codes, give value_labels=False."
        )
    if scales:
        notes.append(
            f"Left as they are, since only some codes have labels: {listing(scales, most=40)}. "
            "If a code means missing, give it as in na=['99']."
        )


def _described(code: Any) -> str:
    return code if isinstance(code, str) else f"{code:g}"
