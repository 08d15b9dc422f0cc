"""The search as a scikit-learn transformer."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from stepwise_stats.api import stepwise
from stepwise_stats.errors import StepwiseError
from stepwise_stats.families import family_named
from stepwise_stats.files.extras import missing_extra
from stepwise_stats.files.frames import as_frame
from stepwise_stats.messages import Message, Setting
from stepwise_stats.option_readers import MODELS
from stepwise_stats.options import Options
from stepwise_stats.settings import is_among

try:
    from sklearn.base import BaseEstimator
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data
except ImportError:
    # The name stays importable, so that `help` and `import *` work. Using it names the extra.
    class SelectorMixin:  # type: ignore[no-redef]
        pass

    class BaseEstimator:  # type: ignore[no-redef]
        def __new__(cls, *_: Any, **__: Any) -> Self:
            raise missing_extra("StepwiseSelector", "sklearn", "'scikit-learn>=1.6'")


_DEFAULTS = {option.name: option.default for option in fields(Options)}


@dataclass(frozen=True, eq=False)
class GivenSplits:
    """Ready (train, test) positions as a splitter. They would point at other rows if the search dropped any."""

    splits: list[Any] = field(repr=False)
    rows: int

    def split(self, X: Any, *_: Any, **__: Any) -> list[Any]:
        if len(X) != self.rows:
            raise ValueError(f"its positions count {self.rows:,} rows")
        return [(np.asarray(train), np.asarray(test)) for train, test in self.splits]


class StepwiseSelector(SelectorMixin, BaseEstimator):
    """Keep the columns that a stepwise search selects.

    Each column of `X` is one candidate, and a column of labels enters or leaves with all its levels. A `y` of two
    values is modelled by Logit, and any other by OLS, unless `model` names another.

    Parameters
    ----------
    **options
        Those of `stepwise`. They name columns as `X` does, or as `x0`, `x1` and so on for an array. `event` is the
        greater of two classes unless given, as elsewhere in scikit-learn, and `cv` may also be an iterable of
        (train, test) positions.

    Attributes
    ----------
    order_ : ndarray of int
        The positions of the selected columns: those that the search started with, then the others as they entered.
    scores_ : ndarray of float
        The criterion at the start, and after each step.
    steps_ : DataFrame
        The step log, whose `action` and `term` say what each of those steps did.
    support_ : ndarray of bool
        Whether each column was selected.
    result_ : StepwiseResult
        The whole result, with every candidate's score, the final model and the reports.

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> fish = ss.datasets.fish()
    >>> selector = ss.StepwiseSelector(direction="forward").fit(fish.drop(columns="weight"), fish["weight"])
    >>> selector.feature_names_in_[selector.order_].tolist()
    ['food', 'temperature', 'water_cleanliness']
    """

    def __init__(self, **options: Any) -> None:
        # scikit-learn wants values stored unchecked, and judged in `fit`.
        Options.of({name: _DEFAULTS.get(name) for name in options})
        for name, value in (_DEFAULTS | options).items():
            setattr(self, name, value)

    # scikit-learn finds an estimator's parameters in this signature, which spares a second list of the options.
    vars(__init__)["__signature__"] = inspect.Signature(
        [
            inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
            *(inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=d) for n, d in _DEFAULTS.items()),
        ]
    )

    def fit(self, X: Any, y: Any, offset: Any = None, strata: Any = None) -> Self:
        """Run the search.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            The candidates. Rows with a gap are treated as `missing` says.
        y : array of shape (rows,)
            The response. For a Cox model, scikit-survival's structured array, or with `model="cox"` two columns: the
            time and the status.
        offset, strata : array of shape (rows,), optional
            What `offset()` and `strata()` would hold in a formula.
        """
        parts = _response_columns(y, self.get_params(deep=False)["model"])
        validate_data(self, X, y, skip_check_array=True)
        if hasattr(X, "columns"):
            frame = as_frame(X).reset_index(drop=True)
        else:
            checks = {"ensure_all_finite": "allow-nan", "ensure_min_samples": 2}
            frame = pd.DataFrame(validate_data(self, X, **checks), copy=False)
        names = list(getattr(self, "feature_names_in_", (f"x{position}" for position in range(frame.shape[1]))))
        frame = frame.set_axis(names, axis=1)

        def added(name: Any, values: Any) -> str:
            """Puts a column beside X, and gives its name for the formula."""
            name, values = str(name).replace("`", ""), pd.Series(column_or_1d(values, warn=True)).infer_objects()
            check_consistent_length(frame, values)
            while name in frame:
                name += "_"
            frame[name] = values
            return f"`{name}`"

        left = ", ".join(added(*part) for part in parts)
        outcome = frame.iloc[:, -1]
        given = {"offset": offset, "strata": strata}
        right = "".join(f" + {name}({added(name, values)})" for name, values in given.items() if values is not None)
        formula = f"Surv({left}) ~ .{right}" if len(parts) > 1 else f"{left} ~ .{right}"
        self.result_ = stepwise(formula, frame, **self._options(outcome))
        self.order_ = pd.Index(names).get_indexer(self.result_.selected)
        self.support_ = np.isin(np.arange(len(names)), self.order_)
        self.steps_ = self.result_.steps
        self.scores_ = self.steps_["score"].to_numpy()
        return self

    def _options(self, outcome: pd.Series) -> dict[str, Any]:
        options = self.get_params(deep=False)
        if options["holdout"] is not None and not isinstance(options["holdout"], float):
            raise StepwiseError(
                Message("A selector's {} is a fraction of the rows.", Setting("holdout")),
                "To score tables, use stepwise().",
            )
        if options["prepare"] is not None:
            raise StepwiseError(
                Message("A selector keeps columns of X, so it takes no {}.", Setting("prepare")),
                "Put the transformer before it in a Pipeline.",
            )
        if isinstance(options["cv"], Iterable) and not hasattr(options["cv"], "split"):
            options["cv"] = GivenSplits(list(options["cv"]), len(outcome))
        if options["event"] is None and outcome[:100].nunique() <= 2 and _may_have_events(options["model"], outcome):
            classes = outcome.dropna().unique().tolist()
            options["event"] = max(classes, key=_class_order) if len(classes) == 2 else None
        return options

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self.get_params(deep=False)["missing"] != "raise"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _response_columns(y: Any, model: Any) -> list[tuple[str, Any]]:
    """One, or a time and a status."""
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        # The status is the field of truths, or else of two values.
        by_kind = sorted(fields, key=lambda name: (y[name].dtype.kind == "b", len(pd.unique(y[name])) <= 2))
        return [(name, y[name]) for name in by_kind]
    if is_among(model, MODELS[1:]) and family_named(model).outcome.is_timed:
        if np.shape(y)[1:] != (2,):
            raise StepwiseError("A Cox model needs a y of two columns: the time, and the status.")
        return list((y if hasattr(y, "columns") else pd.DataFrame(y, columns=["time", "status"])).items())
    if getattr(y, "shape", ())[1:] == (2,):
        raise StepwiseError("y has two columns.", Message("For a time and a status, pass {}.", Setting("model", "cox")))
    return [(getattr(y, "name", None) or "y", y)]


def _may_have_events(model: Any, y: pd.Series) -> bool:
    if not is_among(model, MODELS[1:]):
        return True
    family = family_named(model)
    return (family.for_numbers(y.dropna().to_numpy(float)) if y.dtype.kind == "f" else family).outcome.has_events


def _class_order(label: Any) -> Any:
    """Yes comes after no in any letter case."""
    return (label.casefold(), label) if isinstance(label, str) else label
