"""The reader's names for columns, terms, levels and coefficients."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError, suggestion
from stepwise_stats.features.coding import Part
from stepwise_stats.features.design import Design
from stepwise_stats.features.drivers import Drivers
from stepwise_stats.features.factors import Factor
from stepwise_stats.features.labels import spelling
from stepwise_stats.features.response import Response
from stepwise_stats.features.terms import Term
from stepwise_stats.features.tree import Bins, Call, Constant, Input, Node, Spline
from stepwise_stats.messages import Message, Name, Setting
from stepwise_stats.report import numbers
from stepwise_stats.report.content import Content
from stepwise_stats.report.views import times

_OPTIONS = {
    "signs": "the signs",
    "max_vif": "the VIF cap",
    "one_of": "the choice of one",
    "max_terms": "the maximum size",
    "min_terms": "the minimum size",
}


class Names:
    period = "period"
    """What a lag counts."""
    lagged: Mapping[str, Node] = MappingProxyType({})
    """The lags and changes that count as columns, by name."""

    def __init__(self, design: Design, content: Content) -> None:
        self.design, self.content = design, content
        self.labels = {name: label for name, label in (design.labels | content.labels).items() if label}
        self.drivers = Drivers(design)
        if lags := [ref for ref in (*design.scope.response.refs, *design.encoder.kinds) if ref.lag]:
            self.period = times.period_of(design.source[lags[0].lag.time])  # type: ignore[union-attr]
            self.lagged = {ref.shown(): Input(ref, "number") for ref in lags} | self.drivers.nodes
            self.lagged = {node.text(): node for node in self.lagged.values()} | self.lagged

    def check(self) -> None:
        """Refuse a name that the data lacks, since its text would be lost in silence."""
        design, content = self.design, self.content
        columns = sorted(design.all_columns)
        timed = [own.label for own in [design.response.duration] if own]
        terms = [*columns, *self._terms, design.response.label, design.response.transform.label, *timed]
        for key in ("labels", "rationale"):
            require_in_data(key, getattr(content, key), terms)
        for key in ("units", "increments", "levels"):
            require_in_data(key, getattr(content, key), [*columns, *self.lagged, *timed * (key == "units")])
        for column in content.levels.keys() & design.source.keys():
            found = [spelling(level) for level in design.source[column].dropna().unique()]
            require_in_data(f"levels.{column}", content.levels[column], found)

    def column(self, name: str) -> str:
        if name in self.lagged and name not in self.labels:
            return self.over_time(self.lagged[name]) or name
        return self.labels.get(name, name)

    def over_time(self, node: Node) -> str | None:
        return times.in_words(node, self.column, self.period)

    def columns(self, names: Iterable[str]) -> list[str]:
        return [self.column(name) for name in names]

    def unit(self, name: str) -> str:
        """A lag keeps its column's unit, and so does a plain change."""
        units = self.content.units
        match self.lagged.get(name) if name not in units else None:
            case Input(ref):
                return units.get(ref.column, "")
            case Call("subtract", (Input(ref), Input(other))) if ref.column == other.column:
                return numbers.of_change(units.get(ref.column, ""))
        return units.get(name, "")

    def with_unit(self, name: str) -> str:
        label, unit = self.column(name), f" ({self.unit(name)})" if self.unit(name) else ""
        return label.removesuffix(unit) + unit

    def level(self, column: str, level: Any) -> str:
        column = node.ref.column if isinstance(node := self.lagged.get(column), Input) else column
        return self.content.levels.get(column, {}).get(spelling(level), spelling(level))

    def factor(self, factor: Factor) -> str:
        if factor.label in self.labels:
            return self.labels[factor.label]
        if factor.is_column or [(ref.reading, ref.lag) for ref in factor.refs] == [("levels", None)]:
            return self.column(factor.refs[0].column)
        is_response = factor == self.design.scope.response
        transform = self.design.response.transform if is_response else self.design.encoder.transforms.get(factor)
        if any(ref.lag for ref in factor.refs):
            return (transform and self.over_time(transform.tree)) or factor.label
        match tree := transform and transform.tree:
            case Call(function, (Input(ref),)) if function in times.READINGS:
                return times.READINGS[function].format(self.column(ref.column))
            case Call("power", (Input(ref), Constant(3))):
                return f"{self.column(ref.column)} cubed"
            case Spline() | Bins() if len(factor.refs) == 1:
                return f"{self.column(factor.refs[0].column)} ({'curve' if isinstance(tree, Spline) else 'bands'})"
        if not any(ref.column in self.labels for ref in factor.refs):
            return factor.label
        return factor.shown(self.column)

    @cached_property
    def _terms(self) -> dict[str, str]:
        shown = {candidate.label: candidate.label for candidate in self.design.candidates}
        shown |= {term.label: " × ".join(map(self.factor, term.factors)) for term in self.design.scope.index.terms}
        shown = {label: self.labels.get(label, name) for label, name in shown.items()}
        uses = Counter(shown.values())
        return {
            label: name if uses[name] == 1 or name == label else f"{name} [{label}]" for label, name in shown.items()
        }

    def term(self, label: str) -> str:
        """Of a term or a group, by its label in the log."""
        return self._terms.get(label, label)

    def terms(self, labels: Iterable[str]) -> list[str]:
        return [self.term(label) for label in labels]

    def move(self, action: str, label: str) -> str:
        return "Start" if action == "start" else f"{'+' if action == 'add' else '−'}\u00a0{self.term(label)}"

    @cached_property
    def response(self) -> str:
        if label := self.labels.get(self.design.response.label):
            return label
        match self._status:
            case Input(ref):
                return self.column(ref.column)
            case Call("isin", (Input(ref), Constant((value,)))) | Call("equal", (Input(ref), Constant(value))):
                name, level = self.column(ref.column), self.level(ref.column, value)
                is_named = self._is_named(ref.column) and self.design.source[ref.column].nunique() <= 2
                return self._with_event(self.design.response, name, level, is_named)
        return self.factor(self.design.scope.response)

    @cached_property
    def _status(self) -> Node | None:
        """What marks the event, without any censoring at a fixed time. None if the user has named the whole."""
        response = self.design.response
        if response.event != 1 or response.transform.label in self.labels:
            return None
        if any(node.ref.lag for node in response.transform.inputs):
            return None
        match response.transform.tree:
            case Call("multiply" | "logical_and", (status, Call("less_equal", (Input(ref), Constant(limit))))):
                if response.duration and censoring(response.duration.tree) == (ref.column, limit):
                    return status
        return response.transform.tree

    def _is_named(self, name: str) -> bool:
        """The user's label counts even if it repeats the name, and a file's only if it does not."""
        return bool(self.content.labels.get(name)) or self.labels.get(name, name) != name

    @cached_property
    def outcome(self) -> str:
        """What is modelled: the response, and its event unless the label already names that."""
        response, column = self.design.response, self.design.scope.response.refs[0].column
        if not response.events:
            return self.response
        if not self.design.scope.response.is_column:
            # The 1 of a computed response is no level of its column.
            is_coded = isinstance(response.transform.tree, Input)
            event = self.level(column, response.event) if is_coded else spelling(response.event)
            return self._with_event(response, self.response, event, named=True)
        named = self._is_named(response.label) or self._is_named(response.transform.label)
        return self._with_event(response, self.response, self.level(column, response.event), named)

    def _with_event(self, response: Response, name: str, event: str, named: bool) -> str:
        # A status of 1 and 2 has its event in the 2.
        is_usual = response.duration and event == "2" and (name != response.transform.label or self._is_named(name))
        is_plain = is_usual or event.casefold() in ("1", "true", "yes")
        return name if named and is_plain else f"{name} = {event}"

    @cached_property
    def _coefficients(self) -> dict[str, str]:
        shown = {}
        for term in self.design.terms:
            coding = self.design.encoder.codings[term]
            for name, parts in zip(coding.names, coding.products, strict=False):
                shown[name] = self._product(term, parts, name)
            for name, ref in zip(coding.names[len(coding.products) :], coding.indicators, strict=True):
                shown[name] = f"{self.column(ref.shown())}: missing"
        return shown

    def coefficient(self, name: str) -> str:
        return self._coefficients.get(name, name)

    def _product(self, term: Term, parts: tuple[Part[Factor], ...], name: str) -> str:
        pieces = []
        for part in parts:
            factor, shape = part.factor, self.design.encoder.transforms[part.factor]
            label = self.term(term.label) if len(parts) == 1 else self.factor(factor)
            if isinstance(part.column, int):
                pieces.append(label if shape.width == 1 else f"{label}: part {part.column + 1}")
            elif np.count_nonzero(part.column) == 1 and part.column.max() == 1 and shape.levels:
                level = shape.levels[int(part.column.argmax())]
                pieces.append(f"{label}: {self.level(factor.refs[0].column, level)}")
            else:
                return name
        return " × ".join(pieces)

    def word(self, part: Name | Setting) -> str:
        """The reader's name for a term, column, coefficient or option that a message mentions."""
        if isinstance(part, Setting):
            return _OPTIONS.get(part.option, str(part))
        if part.text in self.lagged:
            return self.column(part.text)
        return self._terms.get(part.text) or self.labels.get(part.text) or self.coefficient(part.text)

    def in_message(self, message: Message | str) -> str:
        return Message("{}", message).worded(self.word)


def censoring(time: Node) -> tuple[str, float] | None:
    """The column and the limit, if this is a time cut short at a fixed one."""
    match time:
        case Call("minimum", (Input(ref), Constant(limit)) | (Constant(limit), Input(ref))):
            return ref.column, limit
    return None


def require_in_data(key: str, given: Iterable[str], known: list[str]) -> None:
    for name in sorted(set(given).difference(known)):
        raise StepwiseError(f"{key} names {name!r}, which is not in the data. {suggestion(name, known)}")
