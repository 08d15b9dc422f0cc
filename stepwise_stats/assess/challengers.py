"""Other ways to predict the response, as procedures that meet the same folds as the search."""

import inspect
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.procedures import Models, OnRows, Procedure, Scoring, Tested, Training, rows_of
from stepwise_stats.errors import StepwiseError, counted, nearest
from stepwise_stats.families import Family
from stepwise_stats.features.coding import code_term
from stepwise_stats.features.columns import read
from stepwise_stats.features.design import Design
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.preparing import seeded_copy
from stepwise_stats.features.repeats import written_out
from stepwise_stats.features.splitting import split_rows
from stepwise_stats.files.extras import missing_extra
from stepwise_stats.fitting.data import Index
from stepwise_stats.messages import Message, Setting

PENALTIES = ("lasso", "ridge")
_TAKEN = ("apparent", "optimism", "corrected", "full_model")
_INNER_FOLDS, _PENALTIES_TRIED = 5, 12


def as_procedures(challengers: Any, design: Design, units: np.ndarray | None, seed: int) -> dict[str, Procedure]:
    """`units` are the codes of rows that must stay together."""
    procedures: dict[str, Procedure] = {}
    columns = None
    for name, challenger in named(challengers).items():
        if isinstance(challenger, str) and challenger not in PENALTIES:
            procedures[name] = _Given(_existing_predictor(design, challenger))
            continue
        _require_fittable(name, challenger, design)
        try:
            from sklearn.compose import ColumnTransformer
        except ImportError:
            raise missing_extra(f"The challenger {name!r}", "sklearn", "'scikit-learn>=1.6'") from None
        estimator = _Estimator(name, challenger, design.family, design.y, design.rows.precision, units, seed)
        if isinstance(getattr(challenger, "steps", [(None, None)])[0][1], ColumnTransformer):
            raw = dict.fromkeys(column for term in design.terms for column in term.columns)
            procedures[name] = OnRows(
                estimator.fit,
                given.frame[given.preparation.columns].iloc[design.rows.kept]
                if (given := design.prepared)
                else design.frame(raw),
            )
        else:
            are_learnt = design.prepared or design.evidence
            columns = _every_level(design) if columns is None and not are_learnt else columns
            procedures[name] = OnRows(estimator.fit, columns)
    return procedures


def _require_fittable(name: str, challenger: Any, design: Design) -> None:
    family, column = design.family, "a column of an existing model's predictions"
    if not design.exposure.is_empty:
        lacks = "times to an event" if family.outcome.is_timed else "offset"
        raise StepwiseError(
            f"The challenger {name!r} would not see the {lacks}.",
            f"Give {column}{' of the risk by the horizon' * family.outcome.is_timed}.",
        )
    if isinstance(challenger, str) and not (family.least_squares or family.outcome.has_events):
        raise StepwiseError(
            f"scikit-learn has no cross-validated {challenger} for a {family.label} model.",
            f"Give a regressor of your own, such as HistGradientBoostingRegressor(loss='poisson'), or {column}.",
        )
    if hasattr(challenger, "predict_proba") and not family.outcome.has_events:
        raise StepwiseError(
            f"The challenger {name!r} is a classifier, and the response is a number.", "Give a regressor."
        )


def named(challengers: Any) -> dict[str, Any]:
    """Name to challenger. Text that is given alone, or in a list, is its own name."""
    if isinstance(challengers, str | list | tuple):
        listed = [challengers] if isinstance(challengers, str) else challengers
        challengers = {item if isinstance(item, str) else type(item).__name__: item for item in listed}
    usable = challengers is None or isinstance(challengers, Mapping)
    if not usable or not all(isinstance(c, str) or hasattr(c, "get_params") for c in (challengers or {}).values()):
        raise StepwiseError(
            Message("{} is not valid.", Setting("challengers")),
            "Give a dict of name to 'lasso', 'ridge', a scikit-learn estimator, or a column of predictions.",
        )
    for name in (name for name in challengers or () if name in _TAKEN):
        raise StepwiseError(f"A challenger cannot be called {name!r}, which is a column of the table.", "Rename it.")
    return {str(name): challenger for name, challenger in (challengers or {}).items()}


def _are_chances(family: Family) -> bool:
    return family.outcome.name in ("binary", "share", "survival")


def _as_predictor(family: Family, prediction: np.ndarray, nobs: int) -> np.ndarray:
    """A probability of 0 or 1, as a forest gives, counts as that of half a row."""
    if not family.least_squares and not _are_chances(family):
        prediction = np.maximum(prediction, 1e-6 * (np.abs(prediction).mean() or 1))
    if _are_chances(family):
        prediction = np.where(
            (prediction > 0) & (prediction < 1), prediction, prediction.clip(0.5 / nobs, 1 - 0.5 / nobs)
        )
    return family.link(prediction)


@dataclass(frozen=True, eq=False)
class _Given:
    """Predictions that are the same whatever the training rows."""

    values: np.ndarray
    lanes: int = 1

    def __call__(self, training: Training) -> Models:
        return replace(self, lanes=training.problem.data.lanes)

    def predictor(self, lanes: Index, tested: Tested) -> np.ndarray:
        return np.tile(self.values[tested.rows] - tested.data.shift[-1], (len(np.arange(self.lanes)[lanes]), 1))


def _existing_predictor(design: Design, name: str) -> np.ndarray:
    if name not in design.source and name not in design.table:
        hint = nearest(name, [*PENALTIES, *design.source, *design.table])
        raise StepwiseError(f"The challenger {name!r} is not 'lasso', 'ridge' or a column of the data.", hint)
    series = design.source[name] if name in design.source else design.table[name]
    column = read(series.iloc[design.rows.kept], ColumnRef(name))
    values = np.asarray(column.values, float) if column.kind == "number" else np.full(design.rows.count, np.nan)
    low, high = (0, 1) if _are_chances(design.family) else (-1e150 * design.family.least_squares, 1e150)
    if wrong := int((~((values >= low) & (values <= high))).sum()):
        what = "probability from 0 to 1" if high == 1 else "number" if low else "number from 0 up"
        raise StepwiseError(
            f"The challenger {name!r} holds no {what} in {counted(wrong, 'row')} of those used.",
            "Give the existing model's prediction for every row, or leave those rows out of the search.",
        )
    return _as_predictor(design.family, values, design.rows.nobs)


def _every_level(design: Design) -> np.ndarray:
    """The candidates' columns (rows, columns). A penalty would treat a reference level apart, so there is none."""
    encoder, values, columns = design.encoder, design.values, [np.zeros(design.rows.count)] * (not design.terms)
    for term in design.terms:
        whole = {factor: True for factor in term.factors if encoder.transforms[factor].levels}
        coding = code_term(term, [whole], encoder.transforms, {}, encoder.codings[term].indicators)
        columns += [np.broadcast_to(own, design.rows.count) for own in coding.columns(values.factors, values.filled)]
    return np.array(columns, float).T


@dataclass(frozen=True, eq=False)
class _Estimator:
    name: str
    challenger: Any
    family: Family
    y: np.ndarray
    precision: np.ndarray | None
    units: np.ndarray | None
    seed: int

    def fit(self, x: Any, rows: np.ndarray, counts: np.ndarray) -> Scoring:
        y, precision = self.y[rows], 1 if self.precision is None else self.precision[rows]
        try:
            with warnings.catch_warnings():
                # Otherwise each of hundreds of fits would repeat the same one.
                warnings.simplefilter("ignore")
                if isinstance(self.challenger, str):
                    return self._penalised(x, y, counts * precision, None if self.units is None else self.units[rows])
                return self._own(x, y, counts, precision)
        except (ValueError, TypeError, AttributeError) as error:
            raise StepwiseError(f"The challenger {self.name!r} could not be fitted: {error}") from error

    def _own(self, x: Any, y: np.ndarray, counts: np.ndarray, precision: Any) -> Scoring:
        from sklearn.base import is_classifier

        estimator, rows = seeded_copy(self.challenger, self.seed), written_out(len(counts), counts)
        step = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""
        weights = {f"{step}sample_weight": precision[rows]} if np.ndim(precision) else {}
        estimator.fit(rows_of(x, rows), y[rows], **weights)
        predict = estimator.predict_proba if is_classifier(estimator) else estimator.predict
        return lambda new: _as_predictor(self.family, np.reshape(predict(new), (len(new), -1))[:, -1], len(self.y))

    def _penalised(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, units: np.ndarray | None) -> Scoring:
        """On standardised columns, with the penalty that cross-validates best within these rows."""
        from sklearn import linear_model
        from sklearn.preprocessing import StandardScaler

        weights, scaler = weights / weights.mean(), StandardScaler()
        x, codes = scaler.fit_transform(x, sample_weight=weights), None if units is None else pd.factorize(units)[0]
        shares, rng = np.full(_INNER_FOLDS, 1 / _INNER_FOLDS), np.random.default_rng(self.seed)
        tests = split_rows(shares, rng, len(y), None, self.family.outcome.strata(y), codes) > 0
        splits = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests if test.any() and np.ptp(y[~test])]
        is_lasso = self.challenger == "lasso"
        if self.family.outcome.has_events:
            model = _penalised_logit(is_lasso, splits, len(y)).fit(x, y, sample_weight=weights)
            return lambda new: _as_predictor(self.family, model.predict_proba(scaler.transform(new))[:, 1], len(self.y))
        # The lasso finds its own grid of penalties.
        ridge = {"l1_ratio": 0, "alphas": np.logspace(-4, 2, 2 * _PENALTIES_TRIED)}
        model = linear_model.ElasticNetCV(cv=splits, **({"l1_ratio": 1} if is_lasso else ridge))
        model.fit(x, y, sample_weight=weights)
        return lambda new: model.predict(scaler.transform(new))


def _penalised_logit(is_lasso: bool, splits: list[Any], rows: int) -> Any:
    from sklearn.linear_model import LogisticRegressionCV

    # From the penalty that leaves nothing, down to one that does next to nothing.
    strengths = np.logspace(0.3, 3.3, _PENALTIES_TRIED) if is_lasso else np.logspace(-1, 4, _PENALTIES_TRIED)
    # scikit-learn 1.8 renamed the kind of penalty.
    renamed = "use_legacy_attributes" in inspect.signature(LogisticRegressionCV).parameters
    kind = {"l1_ratios": (float(is_lasso),)} if renamed else {"penalty": "l1" if is_lasso else "l2"}
    # liblinear penalises the intercept too, unless its column is large.
    solver = {"solver": "liblinear", "intercept_scaling": 100.0} if is_lasso else {}
    return LogisticRegressionCV(
        Cs=strengths / rows, cv=splits, scoring=_log_likelihood, random_state=0, **kind, **solver
    )


def _log_likelihood(model: Any, x: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """As "neg_log_loss", which spends longer checking its input than the fit takes."""
    return -float(
        np.average(np.logaddexp(0, (1 - 2 * y) * (x @ np.ravel(model.coef_) + model.intercept_)), weights=sample_weight)
    )
