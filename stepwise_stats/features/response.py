"""The response: which model it calls for, and which outcome is the event."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.families import Family, family_named
from stepwise_stats.features.columns import Column, spelling
from stepwise_stats.features.evaluation import Evaluator, Labelled
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import Options

_OBVIOUS_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes")]
_FOLDED = {word for pair in _OBVIOUS_PAIRS for word in pair}


@dataclass(frozen=True)
class Response:
    evaluator: Evaluator
    family: Family
    events: tuple[Any, ...] = ()
    """The values coded 1: one, unless yes is spelt in several letter cases. Empty for a plain number."""
    others: tuple[Any, ...] = ()

    @property
    def label(self) -> str:
        return self.evaluator.factor.label

    @property
    def event(self) -> Any:
        return self.events[0] if self.events else None

    @classmethod
    def learn(
        cls, evaluator: Evaluator, columns: Mapping[ColumnRef, Column], options: Options, coded_one: Any
    ) -> "Response":
        """`coded_one` is the label of the code 1, if a file says that the response was stored as 0 and 1."""
        label = evaluator.factor.label
        if evaluator.factor.is_column and columns[evaluator.factor.refs[0]].kind == "date":
            raise StepwiseError(f"The response {label} holds dates. Turn them into a number, such as days.")
        value = _one_column(evaluator.learn(columns, None), label)
        is_number = isinstance(value, np.ndarray)
        named = None if options.model == "auto" else family_named(options.model)
        # Three distinct values at the top settle that it is no yes/no outcome.
        head = pd.unique(value[:100])[:6].tolist()
        found = head if is_number and len(head) > 2 else pd.unique(value).tolist()
        found = [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]
        outcomes: dict[str, list[Any]] = {}
        for outcome in found:
            outcomes.setdefault(_key(outcome), []).append(outcome)
        if len(outcomes) == 1:
            raise StepwiseError(
                f"The response {label} is {found[0]!r} in every row used, so there is nothing to model."
            )
        if len(outcomes) == 2 and not (is_number and named and not named.outcome.has_events and options.event is None):
            stored = coded_one is not None and options.event in (None, 1, "1") and "1" not in outcomes
            events = outcomes.pop(_event_key(label, outcomes, coded_one if stored else options.event, is_number))
            (others,) = outcomes.values()
            return cls(evaluator, named or family_named("logit"), tuple(events), tuple(others))
        if not is_number or (named and named.outcome.has_events) or options.event is not None:
            raise StepwiseError(
                f"The response {label} takes the values {listing(map(repr, found), most=5)}. A yes/no outcome needs "
                "exactly two, and OLS needs numbers.",
                f"For one outcome against the rest, write I({label} == {found[0]!r}).",
            )
        return cls(evaluator, named or family_named("ols"))

    def encode(self, columns: Mapping[ColumnRef, Column]) -> np.ndarray:
        value = _one_column(self.evaluator(columns), self.label)
        if not self.events:
            return np.array(value, dtype=float)
        codes, found = pd.factorize(value)
        coded = {_key(self.events[0]): 1.0, _key(self.others[0]): 0.0}
        if strange := [outcome for outcome in found.tolist() if _key(outcome) not in coded]:
            raise StepwiseError(
                f"The response {self.label} has the value {listing(map(repr, strange))}, but the model knows only "
                f"{self.events[0]!r} and {self.others[0]!r}. Recode it."
            )
        return np.array([coded[_key(outcome)] for outcome in found.tolist()])[codes]

    def source(self, code: str) -> str:
        """The left side of a statsmodels formula, given the code that reads the response."""
        if not self.events or (repr(self.events), repr(self.others)) == ("(1,)", "(0,)"):
            return code
        return f"I({' + '.join(f'1 * ({code} == {event!r})' for event in self.events)})"


def _one_column(value: np.ndarray | Labelled, label: str) -> Any:
    if isinstance(value, Labelled):
        return value.labels
    if value.shape[1] != 1:
        raise StepwiseError(f"The response {label} has {value.shape[1]} columns. Give one.")
    return value[:, 0]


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
