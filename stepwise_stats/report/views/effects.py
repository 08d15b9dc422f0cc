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

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.errors import StepwiseError
from stepwise_stats.report import numbers
from stepwise_stats.report.views.data import Data, Variable
from stepwise_stats.report.views.intervals import LEVEL, why_none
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
    """A ratio or a difference; NaN under separation."""
    low: float
    high: float
    pvalue: float
    """Like the interval, it allows for the selection."""
    term_pvalue: float
    """Of the column as a whole; NaN if it is spread over several terms, such as x and its square."""
    no_interval: str
    """Why there is none, if that is so."""
    is_ratio: bool
    rises: bool
    strength: float
    """The estimate in standard errors, which orders the effects."""
    before: float
    """The prediction for a typical case."""
    after: float
    depends_on: dict[str, str]
    """The columns that change this effect, each with the value at which it is given."""
    on_few_rows: bool
    """Whether one side of the comparison is a handful of rows, so that it must not lead."""

    @property
    def separated(self) -> bool:
        return math.isnan(self.estimate)

    @property
    def is_yes_or_no(self) -> bool:
        """Whether the label alone says what is compared."""
        return self.comparison.casefold() in ("yes vs no", "true vs false")

    @property
    def direction_in_doubt(self) -> bool:
        """Whether the interval takes in no effect, or lies beyond it."""
        return bool(self.low <= self.is_ratio if self.rises else self.high >= self.is_ratio)

    @property
    def outside_interval(self) -> bool:
        return bool(self.estimate < self.low or self.estimate > self.high)

    @property
    def column_is_clear(self) -> bool:
        """A curve or a factor can be beyond chance where this one comparison is not."""
        return bool(self.term_pvalue < LEVEL)

    @property
    def unclear(self) -> bool:
        """Whether it could be chance: by its interval, by its term's joint test, or for want of an interval."""
        return not self.separated and bool(self.no_interval or self.direction_in_doubt or self.term_pvalue >= LEVEL)

    @property
    def doubt(self) -> tuple[bool, bool, float]:
        """Lowest for the clearest."""
        return self.on_few_rows, self.unclear, -self.strength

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
    def __init__(self, assessment: Assessment, names: Names, data: Data) -> None:
        selection, self._adjustment = assessment.selection, assessment.adjustment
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
        for effect in sorted(self.all, key=lambda effect: effect.doubt):
            best.setdefault(effect.column, effect)
        return list(best.values())

    def at_most(self, rows: int) -> list[Effect]:
        """Effects by column, the clearest column first. Each column gets a row before any gets two."""
        order = {effect.column: place for place, effect in enumerate(self.leading)}
        ranked = dict.fromkeys([*self.leading, *sorted(self.all, key=lambda effect: effect.doubt)])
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
                    others = self._of(variables[effect.column], {partner.name: value}, effect.comparison)
                    found += [(partner.name, other) for other in others]
        return found

    def _of(self, variable: Variable, held: dict[str, Any] | None = None, only: str = "") -> Iterator[Effect]:
        """`held` has the columns that are not at their typical value, and `only` names the one comparison wanted."""
        final, held = self._final, held or {}
        comparisons = {"label": self._of_levels, "number": self._of_number}.get(variable.kind, lambda _: [])(variable)
        if variable.fill and variable.fill.indicator:
            middle = variable.fill.value
            comparisons.append((middle, np.nan, "missing vs the median"))
        comparisons = [comparison for comparison in comparisons if only in ("", comparison[2])]
        if not comparisons:
            return
        coded = self._coded(variable, [value for comparison in comparisons for value in comparison[:2]], held)
        weights = coded[1::2] - coded[::2]
        found, statistic = self._adjustment.of_contrasts(weights), final.contrasts(weights).statistic
        own = [term.label for term in final.terms if set(term.columns) == {variable.name}]
        term_pvalue = self._adjustment.term_pvalues[own[0]] if len(own) == 1 else np.nan
        shared = (column for term in final.terms if variable.name in term.columns for column in term.columns)
        others = (self._data.variables[column] for column in dict.fromkeys(shared) if column != variable.name)
        partners = {other.name: self._value(other, held.get(other.name, other.at(50))) for other in others}
        for place, ((*compared, words), before, after) in enumerate(
            zip(comparisons, coded[::2], coded[1::2], strict=True)
        ):
            used = np.flatnonzero(after != before)
            if not len(used):
                continue
            row = found.iloc[place]
            change, ends = row["estimate"], np.array([row["estimate"], row["ci_low"], row["ci_high"]])
            with np.errstate(all="ignore"):
                ends = np.where(final.diverging[used].any(), np.nan, np.exp(ends) if self.ratio else ends)
            strength = np.inf if np.isnan(ends[0]) else np.nan_to_num(abs(statistic[place]), posinf=np.inf)
            predictions = final.problem.family.mean(np.array([before, after]) @ final.estimates)
            yield Effect(
                column=variable.name,
                label=self._names.column(variable.name),
                comparison=words,
                estimate=ends[0],
                low=ends[1],
                high=ends[2],
                pvalue=row["pvalue"],
                term_pvalue=term_pvalue,
                no_interval=why_none(row["method"]),
                is_ratio=bool(self.ratio),
                rises=bool(change > 0),
                strength=strength,
                before=predictions[0],
                after=predictions[1],
                depends_on=partners,
                on_few_rows=any(map(variable.is_rare, compared)),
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
