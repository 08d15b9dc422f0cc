"""A model that stands alone: transforms, coefficients and a link. It scores rows without the training data."""

import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, StepwiseWarning, counted
from stepwise_stats.families import Family
from stepwise_stats.features.coding import Part, product
from stepwise_stats.features.columns import Table
from stepwise_stats.features.drivers import lagged_node, values_of
from stepwise_stats.features.evaluation import Cause, Rows, Snag
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.exposing import Exposing
from stepwise_stats.features.factors import Lag
from stepwise_stats.features.labels import objects
from stepwise_stats.features.preparing import Preparation
from stepwise_stats.features.response import Response
from stepwise_stats.features.timing import earlier_rows
from stepwise_stats.features.transform import Transform
from stepwise_stats.features.tree import Node, Spline
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.baseline import BaselineHazard
from stepwise_stats.scorecard_options import Rating
from stepwise_stats.settings import one_of

KINDS = ("mean", "link", "response", "points", "grade")
_MOST_LEVELS_NAMED = 3
_WORDS: dict[Cause, str] = {
    "gap": "{rows} with no value for {name}",
    "unseen": "{rows} with a level of {name} that the model never saw ({levels})",
    "undefined": "{rows} where {name} is infinite or undefined",
}


class Addend(NamedTuple):
    """One product in the linear predictor."""

    weight: float
    parts: tuple[Part[Transform], ...]


class Shrinkage(NamedTuple):
    """The shrunk linear predictor is `offset + factor *` the model's own."""

    factor: float
    offset: float
    smearing: float


@dataclass
class Snags:
    """How many rows hit each snag. A row that cannot be scored counts under its first."""

    rows: Counter[Snag] = field(default_factory=Counter)
    levels: dict[str, list[Any]] = field(default_factory=dict)
    """A few of each transform's new levels."""

    @classmethod
    def of(cls, rows: Rows) -> "Snags":
        snags, lost = cls(levels=rows.unseen), np.zeros(rows.count if rows.snags else 0, bool)
        for snag in sorted(rows.snags, key=lambda snag: get_args(Cause).index(snag.cause)):
            snags.rows += {snag: int((rows.snags[snag] & ~lost).sum())}
            lost |= rows.snags[snag] & (snag.cause != "extrapolated")
        return snags

    def add(self, other: "Snags") -> None:
        self.rows += other.rows
        for name, levels in other.levels.items():
            self.levels[name] = list(dict.fromkeys([*self.levels.get(name, []), *levels]))[: _MOST_LEVELS_NAMED + 1]

    @property
    def unscored(self) -> int:
        return sum(count for snag, count in self.rows.items() if snag.cause in _WORDS)

    def causes(self) -> list[Message]:
        """Why rows have no score."""
        return [
            Message(_WORDS[cause], rows=counted(count, "row"), name=Name(name), levels=self._named_levels(name))
            for (cause, name), count in self.rows.items()
            if cause in _WORDS
        ]

    def _named_levels(self, name: str) -> str:
        if not (levels := self.levels.get(name, [])):
            return "a new combination"
        return ", ".join([*map(repr, levels[:_MOST_LEVELS_NAMED]), *["…"] * (len(levels) > _MOST_LEVELS_NAMED)])

    def warn(self, stacklevel: int = 2) -> None:
        if self.unscored:
            message = Message("The prediction is NaN for {}: {}.", counted(self.unscored, "row"), joined(self.causes()))
            warnings.warn(StepwiseWarning(message), stacklevel=stacklevel + 1)
        for (cause, name), count in self.rows.items():
            if cause == "extrapolated":
                message = Message("{} was extrapolated past its outer knots for {}.", Name(name), counted(count, "row"))
                warnings.warn(StepwiseWarning(message, "Such predictions can be far off."), stacklevel=stacklevel + 1)


@dataclass(frozen=True, eq=False)
class FrozenModel:
    family: Family
    response: Response
    names: tuple[str, ...]
    columns: tuple[tuple[Part[Transform], ...], ...]
    """What each coefficient multiplies: a product of parts, none for the intercept."""
    coefficients: np.ndarray
    smearing: float = 1.0
    """The mean of the exponentiated residuals, if the response is a logarithm."""
    shrinkage: Shrinkage | None = None
    """Known once the search is validated."""
    rating: Rating = field(default_factory=Rating)
    prepare: Preparation | None = None
    """What makes its columns from the caller's. A record's has no transformer."""
    exposing: Exposing = field(default_factory=Exposing)
    baseline: BaselineHazard | None = None

    def by(self, time: Any) -> "FrozenModel":
        """The model of the risk by another time, or by its own horizon for None."""
        if time is None:
            return self
        if self.baseline is None:
            raise StepwiseError(
                Message("{} is a time, and only a Cox model gives risks by one.", Setting("at", time)), "Leave it out."
            )
        self.baseline.levels(time)
        return replace(self, exposing=replace(self.exposing, horizon=float(time)))

    @cached_property
    def levels(self) -> np.ndarray:
        """What each stratum's baseline adds to the linear predictor."""
        return np.zeros(1) if self.baseline is None else self.baseline.levels(self.exposing.horizon)

    @property
    def all_transforms(self) -> list[Transform]:
        return [*self.transforms, *self.exposing.transforms]

    @cached_property
    def shrunk(self) -> "FrozenModel":
        """It has an intercept even if this model has none, since the slope was validated with one."""
        if self.shrinkage is None:
            raise StepwiseError(
                Message("{} needs the validated calibration slope, which this record lacks.", Setting("shrink", True)),
                "Validate the search before saving it, with validate() or on the command line --validate.",
            )
        factor, offset, smearing = self.shrinkage
        names, columns, coefficients = self.names, self.columns, factor * self.coefficients
        if columns[:1] != ((),):
            names, columns, coefficients = ("Intercept", *names), ((), *columns), np.append(0.0, coefficients)
        coefficients[0] += offset
        return replace(self, names=names, columns=columns, coefficients=coefficients, smearing=smearing, shrinkage=None)

    @cached_property
    def transforms(self) -> list[Transform]:
        return list(dict.fromkeys(part.factor for parts in self.columns for part in parts))

    @property
    def data_columns(self) -> list[str]:
        return list(dict.fromkeys(node.ref.column for transform in self.transforms for node in transform.inputs))

    @cached_property
    def lags(self) -> list[Lag]:
        return list(dict.fromkeys(n.ref.lag for t in self.all_transforms for n in t.inputs if n.ref.lag))

    @property
    def given_columns(self) -> list[str]:
        """All that scoring needs of the caller's table."""
        exposure = [node.ref.column for transform in self.exposing.transforms for node in transform.inputs]
        if self.prepare:
            return list(dict.fromkeys([*map(str, self.prepare.columns), *exposure]))
        return list(
            dict.fromkeys([*self.data_columns, *exposure, *(name for lag in self.lags for name in lag.columns)])
        )

    def prepared(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table that its terms read, from the caller's."""
        return self.prepare(frame) if self.prepare else frame

    @cached_property
    def binned(self) -> dict[str, Evidence]:
        """The bins of each column that it reads only through them."""
        readers = Counter(node.ref.column for transform in self.transforms for node in transform.inputs)
        trees = (transform.tree for transform in self.transforms if isinstance(transform.tree, Evidence))
        return {t.column.ref.column: t for t in trees if readers[t.column.ref.column] == 1 and not t.column.ref.lag}

    @cached_property
    def _lagged(self) -> dict[Transform, Node]:
        nodes = {own: lagged_node(own) for own in self.transforms if not own.is_opaque}
        return {own: node for own, node in nodes.items() if node is not None and node.type in ("number", "truth")}

    @cached_property
    def lagged(self) -> dict[str, Node]:
        """Each number that it takes from earlier rows, by the formula's name for that if there is one."""
        names = {node.text(): own.label for own, node in self._lagged.items() if node is own.tree}
        return {names.get(node.text(), node.text()): node for node in self._lagged.values()}

    @property
    def drivers(self) -> list[str]:
        """The columns that it reads as they stand, and then its lags and changes."""
        inputs = (node for own in self.transforms if own not in self._lagged for node in own.inputs)
        return list(dict.fromkeys([*(node.ref.column for node in inputs), *self.lagged]))

    def history(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows come too early for the lags, and so are there only for later ones to reach back to."""
        if not self.lags:
            return np.zeros(len(frame), bool)
        lag, table = max(self.lags, key=lambda lag: lag.periods), Table(frame)
        columns = [table[name] for name in lag.columns]
        return (earlier_rows(lag, columns) < 0) & np.all([own.notna() for own in columns], axis=0)

    def driver(self, frame: pd.DataFrame, rows: Rows, name: str) -> pd.Series:
        """As the model sees it: by its bins, or as a lag or change. `rows` are those of the frame."""
        if name in self.lagged:
            return values_of(self.lagged[name], rows).astype(float)
        if name not in self.binned:
            return Table(frame)[name]
        bins = self.binned[name]
        found, gaps = bins.positions(rows.value(bins.column)), rows.column(bins.column).gaps()
        codes = np.where(False if gaps is None else gaps, -1, found % (len(bins.labels) + 1))
        return pd.Series(pd.Categorical.from_codes(codes, [*bins.labels, "\0"]), frame.index)

    def require_closed(self) -> None:
        if self.prepare:
            raise StepwiseError(
                Message("{} is Python code, which neither a record nor SQL can hold.", Setting("prepare")),
                "Score with the result's predict(), or use bins, which both can hold.",
            )
        if opaque := [transform.label for transform in self.all_transforms if transform.is_opaque]:
            raise own_code(opaque)

    @cached_property
    def addends(self) -> list[Addend]:
        """The linear predictor in few products: a factor's levels become one lookup, and a spline one curve."""
        groups: dict[Any, list[tuple[float, int, tuple[Part[Transform], ...]]]] = {}
        for number, (weight, parts) in enumerate(zip(self.coefficients.tolist(), self.columns, strict=True)):
            sizes = [_foldable_size(part.factor) for part in parts]
            lead = int(np.argmax(sizes)) if any(sizes) else -1
            rest = tuple((p.factor, np.asarray(p.column).tobytes()) for i, p in enumerate(parts) if i != lead)
            groups.setdefault(number if lead < 0 else (parts[lead].factor, rest), []).append((weight, lead, parts))
        return [_folded(members) for members in groups.values()]

    def linear_predictor(self, rows: Rows, with_baseline: bool = True) -> np.ndarray:
        """With any offset. NaN where a row cannot be scored, and `rows` then notes why."""
        total, values = np.zeros(rows.count), {}
        with np.errstate(all="ignore"):
            for weight, parts in self.addends:
                for part in parts:
                    if part.factor not in values:
                        values[part.factor] = part.factor(rows)
                total += weight * product(parts, values)
            if (offset := self.exposing.offset(rows)) is not None:
                total += offset
        if self.baseline and with_baseline:
            total += self.levels[0 if (strata := self.exposing.stratum(rows)) is None else strata]
        return _without(total, rows)

    def predict(self, rows: Rows, kind: str = "mean") -> np.ndarray:
        self.check_kind(kind)
        predictor = self.linear_predictor(rows, with_baseline=kind != "link")
        if kind == "link":
            return predictor
        if kind == "points":
            return self.points(predictor)
        if kind == "grade":
            return objects([*(self.rating.grades or ()), None])[self.grade_positions(predictor)]
        mean, logarithm = self.family.mean(predictor), self.response.logarithm
        if kind == "mean" or logarithm is None:
            return mean
        with np.errstate(over="ignore"):
            return np.exp(mean * logarithm.scale) * self.smearing * logarithm.unit - logarithm.offset

    def points(self, predictor: np.ndarray) -> np.ndarray:
        return self.rating.scale.even - self.rating.scale.factor * predictor

    @cached_property
    def grade_ends(self) -> np.ndarray:
        """The highest linear predictor of each grade but the last."""
        limits, scale = np.array(self.rating.limits), self.rating.scale
        return (scale.even - limits) / scale.factor if self.rating.by_points else self.family.link(limits)

    def grade_positions(self, predictor: np.ndarray) -> np.ndarray:
        """-1 where there is no score."""
        return np.where(np.isnan(predictor), -1, self.grade_ends.searchsorted(predictor))

    def check_kind(self, kind: Any) -> None:
        one_of(KINDS)("kind", kind)
        if kind == "points" and not self.family.gives_log_odds:
            raise StepwiseError(
                f"Points are a scale of log odds, which {self.family.label} does not give.", "Use Logit."
            )
        if kind == "grade" and not self.rating.grades:
            raise StepwiseError(
                Message("{} needs your cut-offs.", Setting("kind", kind)),
                Message("Run the search with {}.", Setting("grades")),
            )
        if kind == "response" and not self.response.can_be_undone:
            raise StepwiseError(
                Message("{} can undo only a logarithm, and not {}.", Setting("kind", kind), self.response.label),
                Message("{} predicts on that scale.", Setting("kind", "mean")),
            )

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """New rows as (rows, coefficients), with NaN and a warning where one cannot be scored."""
        return self.coded(Rows.of_frame(frame))

    def coded(self, rows: Rows) -> np.ndarray:
        values = {transform: transform(rows) for transform in self.transforms}
        matrix = np.empty((rows.count, len(self.columns)), order="F")
        with np.errstate(all="ignore"):
            for column, parts in zip(matrix.T, self.columns, strict=True):
                column[:] = product(parts, values)
        Snags.of(rows).warn(stacklevel=4)
        return _without(matrix, rows)


def own_code(labels: list[str]) -> StepwiseError:
    return StepwiseError(
        Message("{} runs Python code of its own, which neither a record nor SQL can hold.", joined(map(Name, labels))),
        "Compute it as a column of the data and run the search again, or score with the result's predict().",
    )


def _without(values: np.ndarray, rows: Rows) -> np.ndarray:
    if rows.snags:
        values[rows.unscorable] = np.nan
    return values


def _foldable_size(transform: Transform) -> int:
    return len(transform.levels or ()) or transform.width * isinstance(transform.tree, Spline)


def _folded(members: list[tuple[float, int, tuple[Part[Transform], ...]]]) -> Addend:
    """Columns that differ only in their part at `lead`, each with its weight, as one."""
    weight, lead, parts = members[0]
    if lead < 0:
        return Addend(weight, parts)
    transform = parts[lead].factor
    if isinstance(transform.tree, Spline) and not transform.levels:
        weights = np.zeros(transform.width)
        for weight, place, own in members:
            weights[own[place].column] += weight
        folded = Part(replace(transform, tree=transform.tree.combined(weights), width=1), 0)
    else:
        folded = Part(transform, np.sum([weight * own[place].column for weight, place, own in members], axis=0))
    return Addend(1.0, (*parts[:lead], folded, *parts[lead + 1 :]))
