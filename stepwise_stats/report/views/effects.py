"""What the final model says about each column, in that column's own units.

Each effect compares two made-up cases that differ in one column, so it holds for transforms, splines and
interactions as it does for a plain slope.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.model.selection import Selection
from stepwise_stats.report import numbers
from stepwise_stats.report.views.data import Data, Variable
from stepwise_stats.report.views.names import Names

_RARE = 0.2
"""Of an equal share of the rows."""
_MOST_VARIED, _MOST_LEVELS = 12, 6
"""The pairs of columns whose interaction is spelt out, and the levels shown of each."""
Comparison = tuple[Any, Any, str]
"""The value before, the value after, and the two in words."""


@dataclass(frozen=True, eq=False)
class Effect:
    column: str
    label: str
    comparison: str
    estimate: float
    """A ratio or a difference; NaN under separation, as are the ends of its interval."""
    low: float
    high: float
    is_ratio: bool
    rises: bool
    strength: float
    """The estimate in standard errors."""
    before: float
    """The prediction for a typical case."""
    after: float
    depends_on: dict[str, str]
    """The columns that change this effect, each with the value at which it is given."""
    about_gaps: bool

    @property
    def separated(self) -> bool:
        return math.isnan(self.estimate)

    @property
    def is_yes_or_no(self) -> bool:
        """Whether the label alone says what is compared."""
        return self.comparison.casefold() in ("yes vs no", "true vs false")

    @property
    def unclear(self) -> bool:
        """Whether the interval takes in no effect at all, or too few clusters leave it without one."""
        return not (self.low > self.is_ratio or self.high < self.is_ratio or self.separated)

    @property
    def size(self) -> float:
        """How far from no effect: a share for a ratio, or else the response's units."""
        return abs(self.estimate - self.is_ratio)

    @property
    def printed(self) -> list[str]:
        """The estimate and the ends of its interval."""
        values = (self.estimate, self.low, self.high)
        return list(map(numbers.ratio, values)) if self.is_ratio else numbers.alike(values)


class Effects:
    def __init__(self, selection: Selection, names: Names, data: Data) -> None:
        self._final, self._names, self._data = selection.final, names, data
        self.ratio = "Ratio" if data.logged else selection.design.family.ratio
        self.outcome = names.column(data.logged) if data.logged else names.outcome
        self.measure = self.ratio or "Difference"
        self.not_computed: list[str] = []
        self.all: list[Effect] = []
        for variable in data.drivers:
            try:
                found = list(self._of(variable))
            except StepwiseError:  # A transform may refuse a made-up value.
                found = []
            self.all += found
            self.not_computed += [] if found else [variable.label]

    @cached_property
    def leading(self) -> list[Effect]:
        """The clearest effect of each column, the clearest first."""
        best: dict[str, Effect] = {}
        for effect in sorted(self.all, key=lambda effect: (effect.about_gaps, -effect.strength)):
            best.setdefault(effect.column, effect)
        return list(best.values())

    def at_most(self, rows: int) -> list[Effect]:
        """Effects by column, the clearest column first. Each column gets a row before any gets two."""
        order = {effect.column: place for place, effect in enumerate(self.leading)}
        ranked = dict.fromkeys([*self.leading, *sorted(self.all, key=lambda effect: -effect.strength)])
        kept = set(list(ranked)[:rows])
        return sorted((effect for effect in self.all if effect in kept), key=lambda effect: order[effect.column])

    @cached_property
    def varied(self) -> list[tuple[str, Effect]]:
        """The leading effects that depend on another column, at several values of that column, which is named first."""
        variables, found = self._data.variables, []
        pairs = [(effect, variables[name]) for effect in self.leading for name in effect.depends_on]
        for effect, partner in pairs[:_MOST_VARIED]:
            for value in _telling_values(partner):
                with suppress(StepwiseError):  # A transform may refuse a made-up value.
                    others = self._of(variables[effect.column], {partner.name: value})
                    found += [(partner.name, other) for other in others if other.comparison == effect.comparison]
        return found

    def _of(self, variable: Variable, held: dict[str, Any] | None = None) -> Iterator[Effect]:
        """`held` has the columns that are not at their typical value."""
        final, held = self._final, held or {}
        comparisons = {"label": self._of_levels, "number": self._of_number}.get(variable.kind, lambda _: [])(variable)
        if variable.fill and variable.fill.indicator:
            middle = variable.fill.value
            comparisons.append((middle, np.nan, "missing vs the median"))
        if not comparisons:
            return
        coded = self._coded(variable, [value for comparison in comparisons for value in comparison[:2]], held)
        found = final.contrasts(coded[1::2] - coded[::2])
        shared = (column for term in final.terms if variable.name in term.columns for column in term.columns)
        others = (self._data.variables[column] for column in dict.fromkeys(shared) if column != variable.name)
        partners = {other.name: self._value(other, held.get(other.name, other.at(50))) for other in others}
        for place, ((_, value, words), before, after) in enumerate(
            zip(comparisons, coded[::2], coded[1::2], strict=True)
        ):
            used = np.flatnonzero(after != before)
            if not len(used):
                continue
            change, ends = found.estimate[place], np.array([found.estimate, found.ci_low, found.ci_high])[:, place]
            with np.errstate(all="ignore"):
                ends = np.where(final.diverging[used].any(), np.nan, np.exp(ends) if self.ratio else ends)
            strength = np.inf if np.isnan(ends[0]) else np.nan_to_num(abs(found.statistic[place]), posinf=np.inf)
            predictions = final.problem.family.mean(np.array([before, after]) @ final.estimates)
            yield Effect(
                column=variable.name,
                label=self._names.column(variable.name),
                comparison=words,
                estimate=ends[0],
                low=ends[1],
                high=ends[2],
                is_ratio=bool(self.ratio),
                rises=bool(change > 0),
                strength=strength,
                before=predictions[0],
                after=predictions[1],
                depends_on=partners,
                about_gaps=variable.show(value) == "missing",
            )

    def _coded(self, variable: Variable, values: list[Any], held: dict[str, Any] | None = None) -> np.ndarray:
        return self._final.frozen.encode(self._data.cases([(held or {}) | {variable.name: value} for value in values]))

    def _value(self, variable: Variable, value: Any) -> str:
        is_amount = variable.kind == "number" and variable.name not in self._names.content.levels
        return self._amount(variable, value) if is_amount else variable.show(value)

    def _of_levels(self, variable: Variable) -> list[Comparison]:
        levels = variable.levels
        reference = levels[int(np.count_nonzero(self._coded(variable, levels), axis=1).argmin())]
        # Against a rare level, every comparison would be too vague to mean anything.
        if variable.shares.get(reference, 1) * len(levels) < _RARE:
            reference = variable.at(50)
        return [self._against(variable, reference, level) for level in levels if level != reference]

    def _against(self, variable: Variable, reference: Any, level: Any) -> Comparison:
        return reference, level, f"{variable.show(level)} vs {variable.show(reference)}"

    def _of_number(self, variable: Variable) -> list[Comparison]:
        spread, increment = variable.spread, self._names.content.increments.get(variable.name)
        if not spread:
            return []
        if spread["binary"] and increment is None:
            return [self._against(variable, spread[0], spread[100])]
        factors = (
            f for term in self._final.terms for f in term.factors if any(u.column == variable.name for u in f.refs)
        )
        middle = variable.at(50)
        if all(factor.is_column for factor in factors):
            increment = increment or _round_step(spread["sd"], spread["whole"])
            return [(middle, middle + increment, f"per increase of {self._amount(variable, increment)}")]
        pairs = [(variable.at(rank), variable.at(100 - rank)) for rank in (25, 5, 0)]
        if increment is not None:
            start = max(spread[0], min(middle, spread[100] - increment))
            pairs = [(start, start + increment)]
        # A step function can be flat between the quartiles.
        low, high = next((pair for pair in pairs if np.ptp(self._coded(variable, [*pair]), axis=0).any()), pairs[0])
        return [(low, high, f"{numbers.plain(high, 7)} vs {self._amount(variable, low)}")]

    def _amount(self, variable: Variable, value: float) -> str:
        unit = self._names.unit(variable.name)
        return numbers.plain(value, 7) + ("" if unit in ("", "%") else "\u00a0") + unit


def _telling_values(variable: Variable) -> list[Any]:
    """The commonest levels in their own order, or a low and a high number."""
    if variable.kind == "label":
        common = sorted(variable.shares, key=variable.shares.__getitem__, reverse=True)[:_MOST_LEVELS]
        return [level for level in variable.shares if level in common]
    pairs = ([variable.at(rank), variable.at(100 - rank)] for rank in (25, 5, 0))
    return next((pair for pair in pairs if pair[0] < pair[1]), [])


def _round_step(sd: float, whole: bool) -> float:
    """The 1, 2 or 5 times a power of ten that is nearest to a standard deviation."""
    if sd <= 0 or (whole and sd <= 1):
        return 1.0
    power = 10.0 ** math.floor(math.log10(sd))
    return min((step * power for step in (1, 2, 5, 10)), key=lambda step: abs(math.log(step / sd)))
