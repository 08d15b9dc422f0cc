"""The log beside statsmodels' own fit of each step.

The check shares nothing with the search but the raw rows and the text of each step's formula: pandas works out the
fill values, patsy makes the columns, and statsmodels gives the likelihood.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import patsy
from pandas.api import types

from stepwise_stats.families import Sample
from stepwise_stats.features.design import Design
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.filling import MISSING_LEVEL
from stepwise_stats.features.refusals import needs_memory
from stepwise_stats.features.repeats import learning_rows
from stepwise_stats.features.terms import Term
from stepwise_stats.features.timing import periods_of
from stepwise_stats.fitting.reference import fit_in_statsmodels
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.selection import Selection
from stepwise_stats.outcomes.exposure import Exposure

TOLERANCE = 1e-6
_RANK_TOLERANCE, _ROUNDING = 1e-9, 1e-14
# A row with less weight than this is separated, and its predictor is wherever the iterations stopped.
_SEPARATED = 1e-6


def verify(selection: Selection, steps: Iterable[int] | None = None) -> pd.DataFrame:
    """`coefficient_gap` bounds the difference in any coefficient, in standard errors."""
    if selection.design.rows.whole:
        raise needs_memory("verify()", "The log itself is of all rows.")
    raw = _RawRows(selection.design)
    wanted = range(len(selection.rounds)) if steps is None else steps
    return pd.DataFrame([_compared(raw, selection.model(step), selection.steps.iloc[step]) for step in wanted])


def _compared(raw: "_RawRows", model: FittedModel, logged: pd.Series) -> dict[str, Any]:
    family, rows = model.design.family, model.design.rows
    y, columns = raw.matrices(model.terms)
    exposure = raw.exposure()
    exog = _orthonormal(columns, model.design.intercept, exposure.strata)
    level = y.mean() if family.least_squares and model.design.intercept else 0
    params, deviance, llf, _ = fit_in_statsmodels(
        family, Sample(y - level, exog, rows.precision, rows.counts, exposure)
    )
    with np.errstate(all="ignore"):
        dispersion = deviance / rows.nobs if family.estimates_dispersion else 1.0
        theirs = exog @ params[: exog.shape[1]] + level + exposure.offset_in()
        weights = model.family.weight(theirs) if family.by_row else y
        weights = weights * (weights > _SEPARATED) * (1 if rows.weights is None else rows.weights)
        apart = _our_predictor(model) - theirs
        if not family.by_row:  # Only differences within a stratum mean anything.
            strata = np.zeros(len(y), int) if exposure.strata is None else exposure.strata
            apart -= np.nan_to_num(np.bincount(strata, weights * apart) / np.bincount(strata, weights))[strata]
        gap = np.sqrt(weights @ apart**2 / dispersion) * (family.by_row or not model.separated.any())
    spread = np.average((y - level) ** 2, weights=rows.weights) * rows.nobs
    perfect = bool(model.problem.is_perfect(model.fit)[0]) and deviance <= 1e-14 * spread
    bins = [own.figures[0] for t, own in model.design.evidence.items() if model.design.spans[t].start in model.columns]
    aic = -2 * llf + 2 * (
        exog.shape[1] + family.further_parameters + sum(max(int((sizes > 0).sum()) - 2, 0) for sizes in bins)
    )
    same = np.allclose([logged["llf"], logged["aic"] / 2], [llf, aic / 2], 0, TOLERANCE * max(1, abs(llf) / 1000))
    return {
        "step": logged["step"],
        "formula": model.formula,
        "llf": logged["llf"],
        "statsmodels_llf": llf,
        "aic": logged["aic"],
        "statsmodels_aic": aic,
        "coefficient_gap": np.nan if perfect else gap,
        "agrees": bool(perfect or (same and gap < 100 * TOLERANCE)),
    }


def _our_predictor(model: FittedModel) -> np.ndarray:
    """As new rows get it, unless the model predicts with other estimates than the likelihood's."""
    design = model.design
    if model.firth or any(transform.only_for is not None for transform in model.frozen.transforms):
        return model.problem.data.predictor(model.fit.coef)[0] + design.shift[-1]
    return model.frozen.linear_predictor(design.rows_of(design.frame()))


def _orthonormal(columns: np.ndarray, intercept: bool, strata: np.ndarray | None) -> np.ndarray:
    """The same model in the form in which statsmodels' solvers and rank are right, whatever the units."""
    from scipy.linalg import qr

    ones, rest = columns[:, : int(intercept)], columns[:, int(intercept) :]
    sizes = np.linalg.norm(rest, axis=0)
    rest = rest - (
        rest.mean(axis=0) * intercept
        if strata is None
        else pd.DataFrame(rest).groupby(strata).transform("mean").to_numpy()
    )
    lengths = np.linalg.norm(rest, axis=0)
    if not (varies := lengths > _ROUNDING * sizes).any():
        return ones
    basis, factor, _ = qr(rest[:, varies] / lengths[varies], mode="economic", pivoting=True, overwrite_a=True)
    return np.hstack([ones, basis[:, np.abs(factor.diagonal()) > _RANK_TOLERANCE] * len(rest) ** 0.5])


class _RawRows:
    def __init__(self, design: Design) -> None:
        self._everything = pd.DataFrame(
            {design.all_columns[name]: _plainly(column) for name, column in design.source.items()}, copy=False
        )
        rows = design.rows
        # Knots and means are learnt from the repeated rows.
        learns = rows.counts is not None and not all(factor.is_column for factor in design.encoder.transforms)
        self._copies = learning_rows(rows.counts) if learns and rows.counts is not None else np.arange(rows.count)
        self._positions = rows.positions[self._copies]
        every_row = len(self._positions) == rows.total and not learns
        frame = self._everything if every_row else self._everything.iloc[self._positions].reset_index(drop=True)
        fills = {
            ref: replace(fill, value=_fill_value(design.column(ref.column), rows.counts, design.encoder.kinds[ref]))
            for ref, fill in design.encoder.fills.items()
            if fill.value != MISSING_LEVEL
        }
        self._design = replace(design, encoder=replace(design.encoder, fills=design.encoder.fills | fills))
        self._names = design.scope.namespace.names() | dict.fromkeys(["standardize", "scale"], _standardize)
        self._values: dict[str, Any] = {}
        self._columns = dict(frame.items())
        self._lags: dict[str, str] = {}
        for ref in (ref for ref in (*design.given_refs, *design.encoder.kinds) if ref.lag):
            code = ref.source(design.all_columns) + design.lag_source(ref)
            self._lags[code] = name = f"_lag{len(self._columns)}_"
            lagged = _lagged(self._everything, ref, design.all_columns).iloc[self._positions]
            self._columns[name] = lagged.reset_index(drop=True)

    def matrices(self, terms: list[Term]) -> tuple[np.ndarray, np.ndarray]:
        """The response (rows,) and the columns (rows, width) of these terms' formula."""
        design = self._design
        left, right = design.formula_parts([t for t in terms if design.encoder.empty.isdisjoint(t.refs)])
        # patsy's parser recurses once for each term, so it is given them one by one.
        parsed = [patsy.Term([self._factor(code) for code in codes]) for codes in right]
        formula = patsy.ModelDesc([patsy.Term([self._factor(left)])], [patsy.INTERCEPT] * design.intercept + parsed)
        if not formula.rhs_termlist:
            formula.rhs_termlist.append(patsy.Term([patsy.EvalFactor(f"I(0 * {formula.lhs_termlist[0].name()})")]))
        y, columns = patsy.dmatrices(formula, self._values, patsy.EvalEnvironment([]), NA_action="raise")
        first = np.flatnonzero(np.diff(self._copies, prepend=-1))
        return np.asarray(y)[first, 0], np.asarray(columns)[first]

    def exposure(self) -> Exposure:
        design, first = self._design, np.flatnonzero(np.diff(self._copies, prepend=-1))

        def values(factor: Factor) -> np.ndarray:
            found = self._values[self._factor(design.source_of(factor)).name()]
            return np.asarray(getattr(found, "data", found) if hasattr(found, "contrast") else found)[first]

        offsets, strata = ([*map(values, design.scope.within(name))] for name in ("offset", "strata"))
        return Exposure(
            np.sum(offsets, axis=0, dtype=float) if offsets else None,
            values(design.scope.duration).astype(float) if design.scope.duration else None,
            pd.MultiIndex.from_arrays(strata).factorize()[0] if strata else None,
        )

    def _factor(self, code: str) -> patsy.EvalFactor:
        """Each piece of Python is run once, as it is printed, and then known by a name."""
        name = f"_{code.encode().hex()}"
        if name not in self._values:
            in_order = code in self._design.codes_in_order
            for lag in sorted(self._lags, key=len, reverse=True):
                code = re.sub(rf"(?<![\w.]){re.escape(lag)}", self._lags[lag], code)
            with np.errstate(all="ignore"):
                value = eval(code, self._names | (dict(self._everything.items()) if in_order else self._columns))
            value = np.asarray(value)[self._positions] if in_order else value
            is_text = types.is_string_dtype(getattr(value, "dtype", float))
            self._values[name] = pd.Categorical(value) if is_text else getattr(value, "values", value)
        return patsy.EvalFactor(name)


def _lagged(frame: pd.DataFrame, ref: ColumnRef, keys: Mapping[str, Any]) -> pd.Series:
    assert ref.lag
    periods = pd.Series(periods_of(frame[keys[ref.lag.time]], ref.lag.time))
    ordered = frame.loc[periods[periods >= 0].sort_values().index]
    column = ordered[keys[ref.column]]
    column = column if ref.lag.panel is None else column.groupby(ordered[keys[ref.lag.panel]], observed=True)
    return column.shift(ref.lag.periods).reindex(frame.index)


def _standardize(x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> Any:
    """patsy's own loops over the rows, and gives long doubles that its splines then refuse."""
    return (x - x.mean(axis=0) * center) / (x.std(axis=0, ddof=ddof) if rescale else 1)


def _plainly(column: pd.Series) -> pd.Series:
    """In the types that patsy knows."""
    column = column.reset_index(drop=True)
    if isinstance(column.dtype, np.dtype | pd.CategoricalDtype) or column.dtype.kind in "mM":
        return column
    return column.astype(float) if column.dtype.kind in "fiu" else column.astype(object).where(column.notna(), np.nan)


def _fill_value(column: pd.Series, counts: np.ndarray | None, kind: str) -> Any:
    column = column if counts is None else column.iloc[learning_rows(counts)]
    if kind == "number":
        return float(pd.to_numeric(column.astype(object), errors="coerce").median())
    return column.astype(object).value_counts(sort=False).idxmax()
