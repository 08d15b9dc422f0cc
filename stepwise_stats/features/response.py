"""The response: which model it calls for, and which outcome is the event."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, counted, listing
from stepwise_stats.families import Family, family_named
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.labels import Labels, spelling
from stepwise_stats.features.specials import column_in_formula
from stepwise_stats.features.transform import Learnt, Transform, Value, require_defined
from stepwise_stats.features.tree import Call, Constant, Input, Node
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import Options

_OBVIOUS_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes")]
_FOLDED = {word for pair in _OBVIOUS_PAIRS for word in pair}
_LOG_BASES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


class Logarithm(NamedTuple):
    """A response that is ln((column + offset) / unit) / scale."""

    column: str
    offset: float
    scale: float
    unit: float = 1.0


@dataclass(frozen=True)
class Response:
    transform: Transform
    family: Family
    events: tuple[Any, ...] = ()
    """The values coded 1: one, unless yes is spelt in several letter cases. Empty for a plain number."""
    others: tuple[Any, ...] = ()
    duration: Transform | None = None
    """The time until the event, or until the row was censored."""

    @property
    def label(self) -> str:
        if self.duration is None:
            return self.transform.label
        return f"Surv({_as_written(self.duration)}, {_as_written(self.transform)})"

    @property
    def transforms(self) -> list[Transform]:
        return [self.transform, *filter(None, [self.duration])]

    @property
    def event(self) -> Any:
        return self.events[0] if self.events else None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(node.ref.column for own in self.transforms for node in own.inputs))

    @cached_property
    def logarithm(self) -> Logarithm | None:
        tree = self.transform.tree
        if self.events or not is_logarithm(tree):
            return None
        offset, scale = float(tree.function == "log1p"), _LOG_BASES[tree.function]
        if line := _as_line(tree.arguments[0]):
            column, slope, intercept = line
            return Logarithm(column, (intercept + offset) / slope, scale, 1 / slope)
        return Logarithm("", offset, scale)

    @property
    def can_be_undone(self) -> bool:
        """Whether a prediction can be given in the units of the data."""
        return bool(self.events or self.logarithm or isinstance(self.transform.tree, Input))

    @classmethod
    def learn(cls, learnt: Learnt, options: Options, coded_one: Any) -> "Response":
        """`coded_one` is the label of the code 1, if a file says that the response was stored as 0 and 1."""
        transform, label = learnt.transform, learnt.transform.label
        value = _one_column(learnt.value, label)
        is_number = isinstance(value, np.ndarray)
        named = None if options.model == "auto" else family_named(options.model)
        found = _outcomes(value)
        outcomes: dict[str, list[Any]] = {}
        for outcome in found:
            outcomes.setdefault(_key(outcome), []).append(outcome)
        if named and named.outcome.is_timed:
            raise StepwiseError(
                f"A {named.label} model needs a time and a status.", f"Write Surv(time, status) in place of {label}."
            )
        if len(outcomes) == 1:
            raise StepwiseError(
                f"The response {label} is {found[0]!r} in every row used, so there is nothing to model."
            )
        named = named.for_numbers(value) if named and isinstance(value, np.ndarray) and options.event is None else named
        as_number = is_number and named and not named.outcome.has_events and options.event is None
        if len(outcomes) == 2 and not as_number:
            stored = coded_one is not None and options.event in (None, 1, "1") and "1" not in outcomes
            events = outcomes.pop(_event_key(label, outcomes, coded_one if stored else options.event, is_number))
            (others,) = outcomes.values()
            if named and named.fault_in(np.array([0.0, 1.0])):
                raise StepwiseError(
                    f"The response {label} is a yes/no outcome, which a {named.label} model cannot take.",
                    Message("Use {}.", Setting("model", "logit")),
                )
            return cls(transform, named or family_named("logit"), tuple(events), tuple(others))
        if isinstance(value, np.ndarray) and not as_number and len(found) <= 5:
            _refuse_stray_codes(label, value)
        if not is_number or (named and named.outcome.has_events) or options.event is not None:
            others_take = "Shares take Logit, and counts Poisson" if is_number else "The other models need numbers"
            raise StepwiseError(
                f"The response {label} takes the values {listing(map(repr, found), most=5)}. A yes/no outcome needs "
                f"exactly two. {others_take}; ordinal and multinomial models are not supported.",
                Message(
                    "For one outcome against the rest, write I({} == {!r}).{}",
                    label,
                    found[0],
                    Message(" For a number, leave {} out.", Setting("event")) if options.event is not None else "",
                ),
            )
        family = named or family_named("ols")
        if fault := family.fault_in(np.asarray(value)):
            raise StepwiseError(f"The response {label} {fault[0]}.", fault[1])
        return cls(transform, family)

    @classmethod
    def learn_timed(cls, status: Learnt, duration: Learnt, options: Options, coded_one: Any) -> "Response":
        """As in R, a status of 1 and 2 has its event in the 2."""
        family, label = family_named("cox" if options.model == "auto" else options.model), status.transform.label
        if not family.outcome.is_timed:
            raise StepwiseError(
                Message("{} does not take a Surv().", Setting("model", options.model)), "Leave it out, for a Cox model."
            )
        found = _outcomes(_one_column(status.value, label))
        keys = {_key(outcome) for outcome in found}
        if len(keys) > 2:
            raise StepwiseError(
                f"The status {label} takes the values {listing(map(repr, found), most=5)}, and needs two.",
                f"Name the event, as in Surv({_as_written(duration.transform)}, {_as_written(status.transform)} == "
                f"{found[-1]!r}); the rest are then censored. Competing risks are not supported.",
            )
        if len(keys) == 2:
            event = 2 if keys == {"1", "2"} and options.event is None else options.event
            pair = cls.learn(status, replace(options, model="auto", event=event), coded_one)
            events, others = pair.events, pair.others
        else:
            opposites = {one: zero for zero, one in _OBVIOUS_PAIRS}
            if not keys <= opposites.keys() or (options.event is not None and {_key(options.event)} != keys):
                time = _as_written(duration.transform)
                raise StepwiseError(
                    f"The status {label} is {found[0]!r} in every row used, so there is no event to model.",
                    f"If every row had the event, write Surv({time}, {time} >= 0).",
                )
            events, others = tuple(found), (opposites[keys.pop()],)
        if not isinstance(duration.value, np.ndarray):
            raise StepwiseError(
                f"The time {duration.transform.label} holds labels.", "Give numbers, as in Surv(time, status)."
            )
        return cls(status.transform, family, events, others, duration.transform)

    def times(self, rows: Rows) -> np.ndarray | None:
        """NaN where one is missing."""
        if self.duration is None:
            return None
        times = np.array(self.duration(rows)[:, 0], float)
        if wrong := int(((times < 0) | np.isinf(times)).sum()):
            raise StepwiseError(
                f"The time {self.duration.label} is negative or infinite in {counted(wrong, 'row')}.",
                "Correct those values, or make them missing.",
            )
        return times

    def of(self, rows: Rows) -> np.ndarray:
        """The coded response of any rows, NaN where it is missing."""
        value = self.transform.value(rows)
        gaps = rows.gaps(() if self.transform.follows_order else self.transform.inputs)
        known: Any = slice(None) if gaps is None else ~gaps
        require_defined(value[known], self.label)
        y = np.full(rows.count, np.nan)
        y[known] = self.coded(value[known])
        if not self.events and not np.isnan(y).all() and (fault := self.family.fault_in(y[known])):
            raise StepwiseError(f"The response {self.label} {fault[0]}.", "Correct those values, or make them missing.")
        return y if (times := self.times(rows)) is None else y + 0 * times

    def coded(self, value: Value) -> np.ndarray:
        column = _one_column(value, self.label)
        if not self.events:
            return np.array(column, dtype=float)
        labels = column if isinstance(column, Labels) else Labels.of(column)
        coded = {_key(self.events[0]): 1.0, _key(self.others[0]): 0.0}
        y = np.array([coded.get(_key(outcome), np.nan) for outcome in labels.categories])[labels.codes]
        if np.isnan(y).any():
            raise StepwiseError(
                f"The response {self.label} has the value {listing(map(repr, labels[np.isnan(y)].present()))}, but the "
                f"model knows only {self.events[0]!r} and {self.others[0]!r}.",
                "Recode it.",
            )
        return y

    def source(self, code: str) -> str:
        """The left side of a statsmodels formula, given the code that reads the response."""
        if not self.events or (repr(self.events), repr(self.others)) == ("(1,)", "(0,)"):
            return code
        # A status may be a bare comparison, which another would chain with.
        code = f"({code})" if self.duration and not isinstance(self.transform.tree, Input) else code
        return f"I({' + '.join(f'1 * ({code} == {event!r})' for event in self.events)})"


def is_logarithm(node: Node) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in _LOG_BASES


def _as_written(transform: Transform) -> str:
    """Its label as a formula takes it."""
    label, tree = transform.label, transform.tree
    return column_in_formula(label) if isinstance(tree, Input) and label == tree.ref.column else label


def _as_line(node: Node) -> tuple[str, float, float] | None:
    """The column, slope and intercept, if this only shifts and rescales one column."""
    match node:
        case Input():
            return node.ref.column, 1.0, 0.0
        case Call("add", (inner, Constant(c)) | (Constant(c), inner)):
            times, plus = 1, c
        case Call("subtract", (inner, Constant(c))):
            times, plus = 1, -c
        case Call("subtract", (Constant(c), inner)):
            times, plus = -1, c
        case Call("negative", (inner,)):
            times, plus = -1, 0
        case Call("multiply", (inner, Constant(c)) | (Constant(c), inner)) if c:
            times, plus = c, 0
        case Call("divide", (inner, Constant(c))) if c:
            times, plus = 1 / c, 0
        case _:
            return None
    line = _as_line(inner)
    return line and (line[0], line[1] * times, line[2] * times + plus)


def _one_column(value: Value, label: str) -> Value:
    if isinstance(value, Labels):
        return value
    if value.shape[1] != 1:
        raise StepwiseError(f"The response {label} has {value.shape[1]} columns. Give one.")
    return value[:, 0]


def _outcomes(value: Value) -> list[Any]:
    """In order of appearance. Six numbers at the top settle that it is no yes/no outcome, and stand for the rest."""
    if isinstance(value, Labels):
        found = value.categories[pd.unique(value.codes)].tolist()
    else:
        head = pd.unique(value[:100])
        found = (head if len(head) > 5 else pd.unique(value))[:6].tolist()
    return [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]


def _refuse_stray_codes(label: str, value: np.ndarray) -> None:
    """A yes/no outcome with a few codes such as 99 among it would otherwise be fitted as a quantity."""
    distinct, sizes = np.unique(value, return_counts=True)
    pair = np.sort(np.argsort(-sizes, kind="stable")[:2])
    (low, high), strays = distinct[pair], np.delete(distinct, pair)
    rows = int(sizes.sum() - sizes[pair].sum())
    if (low, high) not in ((0, 1), (1, 2), (-1, 1)) or (strays % 1).any() or rows > len(value) / 10:
        return
    # A count goes on to the next value, about as often as a Poisson count would.
    expected = sizes[pair[1]] ** 2 / (2 * sizes[pair[0]])
    if strays.min() == high + 1 and (rows > expected / 10 or expected < 20) and strays.max() < 7:
        return
    shown = [int(stray) for stray in strays]
    raise StepwiseError(
        f"The response {label} is {low:g} or {high:g}, but {listing(shown)} in {counted(rows, 'row')}.",
        Message(
            "If that is a code for no answer, make it missing ({} when reading a file). If it is a quantity, pass {}.",
            Setting("na", shown),
            Setting("model", "ols"),
        ),
    )


def _key(outcome: Any) -> str:
    """One spelling for 1, 1.0 and "1", and for Yes and yes."""
    text = spelling(outcome)
    return text.strip().casefold() if text.strip().casefold() in _FOLDED else text


def _event_key(label: str, outcomes: Mapping[str, list[Any]], event: Any, is_number: bool) -> str:
    shown = [repr(spellings[0]) for spellings in outcomes.values()]
    if event is None:
        for pair in _OBVIOUS_PAIRS:
            if set(pair) == set(outcomes):
                return pair[1]
        raise StepwiseError(
            f"The response {label} takes the values {listing(shown)}.",
            Message(
                "Say which is modelled: {} or {}" + ("; or pass {}." if is_number else "."),
                *(Setting("event", spellings[0]) for spellings in outcomes.values()),
                Setting("model", "ols"),
            ),
        )
    for key, spellings in outcomes.items():
        if key == _key(event) or event in spellings:
            return key
    raise StepwiseError(
        Message("{} is not a value of {}. Use {}.", Setting("event", event), label, listing(shown, "or"))
    )
