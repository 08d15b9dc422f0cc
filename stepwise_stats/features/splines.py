"""patsy's splines as piecewise polynomials, which can be stored, printed, written in SQL and extrapolated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.tree import Call, Constant, Node, Spline

MAX_SPLINE_COLUMNS = 500
# Past this, the powers of x lose digits that the B-spline form keeps.
MOST_DEGREE = 7


def check_spline_size(df: Any, knots: Any) -> None:
    for size in (df, None if knots is None else np.size(knots)):
        if isinstance(size, int | float) and size > MAX_SPLINE_COLUMNS:
            raise StepwiseError(
                f"A spline of {size:,} columns is past the limit of {MAX_SPLINE_COLUMNS}.", "Three to six usually do."
            )


def b_spline(x: Node, basis: Callable[[np.ndarray], np.ndarray], knots: np.ndarray, degree: int) -> Spline:
    """Past the bounds the end pieces carry on, as in R. patsy raises there."""
    origins, coefficients = _interpolated(basis, knots, degree)
    spline = Spline((x,), origins[1:], origins, coefficients, knots, curves_outside=True)
    top = basis(knots[-1:])
    if np.allclose(spline.apply(knots[-1:]), top):
        return spline
    # Where inner knots fall on the upper bound, patsy's basis jumps at that one point.
    point = np.zeros_like(coefficients[:, :1])
    point[0] = top
    breaks = np.append(origins[1:], [knots[-1], np.nextafter(knots[-1], np.inf)])
    pieces = np.concatenate([coefficients, point, coefficients[:, -1:]], axis=1)
    return Spline((x,), breaks, np.append(origins, [knots[-1], origins[-1]]), pieces, knots, curves_outside=True)


def natural_spline(x: Node, basis: Callable[[np.ndarray], np.ndarray], knots: np.ndarray) -> Spline:
    """Cubic between the knots, and straight outside them."""
    origins, coefficients = _interpolated(basis, knots, 3)
    ends, span = knots[[0, -1]], (knots[-1] - knots[0]) * np.array([-1, 1])
    lines = np.zeros((4, 2, coefficients.shape[2]))
    lines[0], lines[1] = basis(ends), (basis(ends + span) - basis(ends)) / span[:, None]
    pieces = np.concatenate([lines[:, :1], coefficients, lines[:, 1:]], axis=1)
    return Spline((x,), knots, np.array([ends[0], *origins, ends[1]]), pieces, knots, curves_outside=False)


def cyclic_spline(x: Node, basis: Callable[[np.ndarray], np.ndarray], knots: np.ndarray) -> Spline:
    origins, coefficients = _interpolated(basis, knots, 3)
    start, period = Constant(float(knots[0])), Constant(float(knots[-1] - knots[0]))
    wrapped = Call("add", (start, Call("remainder", (Call("subtract", (x, start)), period))))
    return Spline((wrapped,), origins[1:], origins, coefficients, knots, curves_outside=False)


def _interpolated(
    basis: Callable[[np.ndarray], np.ndarray], knots: np.ndarray, degree: int
) -> tuple[np.ndarray, np.ndarray]:
    """The start of each piece, and its polynomial (degree + 1, pieces, width) through the basis at Chebyshev points."""
    powers, edges = np.arange(degree + 1), np.unique(knots)
    if len(edges) < 2:
        raise ValueError("a spline needs values that differ")
    points, lengths = (1 - np.cos((powers + 0.5) * np.pi / (degree + 1))) / 2, np.diff(edges)
    at = edges[:-1, None] + lengths[:, None] * points
    # Far from zero the points are rounded, so the polynomials go through where they fell.
    shares = (at - edges[:-1, None]) / lengths[:, None]
    scaled = np.linalg.solve(shares[:, :, None] ** powers, basis(at.ravel()).reshape(*at.shape, -1))
    scaled[np.abs(scaled) < 1e-14] = 0
    return edges[:-1], np.ascontiguousarray((scaled / (lengths[:, None] ** powers)[:, :, None]).transpose(1, 0, 2))
