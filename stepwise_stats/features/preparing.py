"""The user's transformer, which makes the columns that the formula reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, counted, listing
from stepwise_stats.features.columns import Table
from stepwise_stats.features.repeats import written_out
from stepwise_stats.files.extras import missing_extra
from stepwise_stats.messages import Message, Setting

_OPTION = Setting("prepare")


@dataclass(frozen=True, eq=False)
class Preparation:
    fitted: Any
    columns: list[Any]
    """What it reads, as the caller's frame names them."""
    passed: list[str]
    """The response, weights, clusters and time, which go round it."""

    @classmethod
    def learn(
        cls,
        transformer: Any,
        frame: pd.DataFrame,
        passed: Sequence[str],
        counts: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        seed: int,
    ) -> tuple["Preparation", pd.DataFrame]:
        """Fit a copy to the rows that `counts` has, and give the frame that it makes of all rows.

        `y` and the sampling or precision `weights` are of all rows too. The fitted rows get what `fit_transform` gives,
        which a target encoder cross-fits.
        """
        own = cls(seeded_copy(transformer, seed), [name for name in frame if str(name) not in passed], list(passed))
        rows, inputs = written_out(len(frame), counts), frame[own.columns]
        keywords = {} if weights is None else _weighted(own.fitted, weights[rows])
        parts = [own._made(own.fitted.fit_transform, inputs.iloc[rows], y[rows], **keywords)]
        parts[0] = parts[0].iloc[np.flatnonzero(np.diff(rows, prepend=-1))]
        if len(others := np.flatnonzero(counts == 0)):
            parts.append(own._made(own.fitted.transform, inputs.iloc[others]))
        order = np.argsort(np.concatenate([np.flatnonzero(counts), others]))
        return own, own._with_passed(pd.concat(parts, ignore_index=True).iloc[order], frame)

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        table = Table(frame)
        if absent := [str(name) for name in self.columns if str(name) not in table.names]:
            raise StepwiseError(Message("The data lacks {}, which {} reads.", listing(map(repr, absent)), _OPTION))
        inputs = pd.DataFrame({name: table[str(name)].array for name in self.columns}, frame.index)
        return self._with_passed(self._made(self.fitted.transform, inputs), frame)

    def _made(self, method: Any, inputs: pd.DataFrame, *arguments: Any, **keywords: Any) -> pd.DataFrame:
        try:
            made = method(inputs.reset_index(drop=True), *arguments, **keywords)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise StepwiseError(Message("{} failed: {}: {}", _OPTION, type(error).__name__, str(error))) from error
        if not isinstance(made, pd.DataFrame):
            values = made.toarray() if hasattr(made, "toarray") else np.asarray(made)
            values = values.reshape(len(values), -1)
            made = pd.DataFrame(values, columns=self._names(values.shape[1])).infer_objects()
        if len(made) != len(inputs):
            raise StepwiseError(
                Message("{} made {} of {:,}.", _OPTION, counted(len(made), "row"), len(inputs)),
                "It must keep every row.",
            )
        return made

    def _names(self, width: int) -> list[Any]:
        try:
            return list(self.fitted.get_feature_names_out())
        except (AttributeError, ValueError):
            return self.columns if width == len(self.columns) else [f"x{place}" for place in range(width)]

    def _with_passed(self, made: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
        table = Table(frame)
        return made.set_axis(frame.index).assign(**{name: table[name].array for name in self.passed if name in table})


def seeded_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy, in which whatever had no seed has this one."""
    try:
        from sklearn.base import clone
    except ImportError:
        raise missing_extra("prepare", "sklearn", "'scikit-learn>=1.6'") from None
    copy = clone(estimator, safe=False)
    parameters = copy.get_params() if hasattr(copy, "get_params") else {}
    if unseeded := [key for key, value in parameters.items() if key.endswith("random_state") and value is None]:
        copy.set_params(**dict.fromkeys(unseeded, seed))
    return copy


def _weighted(transformer: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    from sklearn.utils.validation import has_fit_parameter

    return {"sample_weight": weights} if has_fit_parameter(transformer, "sample_weight") else {}
