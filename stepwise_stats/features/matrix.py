"""The one matrix that the kernels work on, and the limits on its size."""

from collections.abc import Mapping

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.encoder import Encoder, Values
from stepwise_stats.features.terms import Term

MAX_COLUMNS = 6_000
ALWAYS_ALLOWED_BYTES = 2 * 10**9
MAX_BYTES = 16 * 10**9
# Rows copied at a time from a row-major frame, whose columns share cache lines.
_STRIDED_BLOCK = 4096


def check_size(widths: Mapping[Term, int], rows: int, data_columns: int) -> None:
    """Refuse a matrix past the limits before any of it is made."""
    columns = sum(widths.values())
    size = 8 * rows * (columns + 2)
    allowed = min(max(ALWAYS_ALLOWED_BYTES, 2 * 8 * rows * data_columns), MAX_BYTES)
    if columns > MAX_COLUMNS:
        raise _too_large(f"has {columns:,} columns, past the limit of {MAX_COLUMNS:,}", widths)
    if size > allowed:
        raise _too_large(
            f"needs {size / 1e9:.1f} GB for {rows:,} rows, past the limit of {allowed / 1e9:.1f} GB", widths
        )


def _too_large(problem: str, widths: Mapping[Term, int]) -> StepwiseError:
    widest = max(widths, key=widths.__getitem__, default=None)
    if widest is None or widths[widest] == 1:
        return StepwiseError(f"The full model {problem}. Offer fewer terms, or use a sample of the rows.")
    return StepwiseError(
        f"The full model {problem}. Its widest term is {widest.label}, with {widths[widest]:,} columns: "
        "merge its levels or leave it out, or use a sample of the rows."
    )


def assemble(encoder: Encoder, values: Values, terms: list[Term], y: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Ones, the terms' columns and the response, less `shift`, as one column-major matrix."""
    try:
        matrix = np.empty((values.count, len(shift)), order="F")
    except MemoryError:
        widths = {term: len(encoder.codings[term].names) for term in terms}
        size = 8 * values.count * len(shift) / 1e9
        raise _too_large(f"needs {size:.1f} GB, which is more memory than is free", widths) from None
    matrix[:, 0] = 1
    matrix[:, -1] = y - shift[-1]
    strided = []
    columns = (column for term in terms for column in encoder.codings[term].columns(values.factors, values.filled))
    for position, column in enumerate(columns, start=1):
        if isinstance(column, np.ndarray) and not column.flags.contiguous:
            strided.append((position, column))
        else:
            matrix[:, position] = column
    for start in range(0, values.count if strided else 0, _STRIDED_BLOCK):
        for position, column in strided:
            matrix[start : start + _STRIDED_BLOCK, position] = column[start : start + _STRIDED_BLOCK]
    for position in np.flatnonzero(shift[:-1]).tolist():
        matrix[:, position] -= shift[position]
    return matrix


def recentre(matrix: np.ndarray, response_too: bool) -> np.ndarray:
    """Move each column that lies far from zero, in place, and return by how much.

    Cross-products of such a column would lose its variation to rounding. The others are left as they
    are, which saves a pass over the data.
    """
    sample = matrix[:: max(1, len(matrix) // 64)]
    far = np.abs(sample.mean(axis=0)) > 8 * sample.std(axis=0)
    far[0] = False
    far[-1] &= response_too
    shift = np.where(far, sample[len(sample) // 2], 0.0)
    for position in np.flatnonzero(far):
        matrix[:, position] -= shift[position]
    return shift
