"""The final model as a sum that can be worked out from the page, in the reader's names."""

import math
import re
from functools import cached_property
from typing import Any

import numpy as np

from stepwise_stats.features.coding import Part
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.filling import MISSING_LEVEL
from stepwise_stats.features.transform import Transform
from stepwise_stats.features.tree import Bins, Constant, Input, Node, Spline, literal, operand_text
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.frozen import Addend
from stepwise_stats.report import numbers
from stepwise_stats.report.views.bins import bin_names
from stepwise_stats.report.views.data import Data
from stepwise_stats.report.views.exposure import Given
from stepwise_stats.report.views.levels import reading_order
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.scoring import added_up, glosses, polynomial, stretches

_DIGITS, _KNOT_DIGITS, _MOST_SLOPES = 4, 7, 8


def _short(value: Any) -> str:
    """A knot, an edge or any other constant, to the digits that working by hand needs."""
    return literal(float(f"{value:.{_KNOT_DIGITS}g}") if isinstance(value, float) else value)


def _plain(addend: Addend) -> bool:
    """Whether it reads one column as it stands."""
    tree = addend.parts[0].factor.tree if len(addend.parts) == 1 else None
    return isinstance(tree, Input) and tree.fill in (None, MISSING_LEVEL) and not tree.ref.lag


class Equation:
    def __init__(self, final: FittedModel, names: Names, data: Data, given: Given) -> None:
        self._final, self._names, self._data, self._given = final, names, data, given
        self.has_levels = any(transform.levels for transform in final.frozen.transforms)
        self.has_bins = any(isinstance(transform.tree, Evidence) for transform in final.frozen.transforms)
        self.has_conditions = any(t.tree.type == "truth" and not t.levels for t in final.frozen.transforms)

    @property
    def glosses(self) -> list[str]:
        text = " ".join(line for _, lines in self.rows for line in lines)
        return [gloss for gloss in glosses(self._final.frozen) if re.split(r"\W", gloss)[0] + "(" in text]

    @cached_property
    def rows(self) -> list[tuple[str, list[str]]]:
        """The name of each addend, and its value in one line or, for a spline, in a line for each piece. Where
        there are many plain slopes, they share a row."""
        rows = {place: (self._label(addend), self._lines(addend)) for place, addend in enumerate(self._addends)}
        slopes = [
            place for place, addend in enumerate(self._addends) if _plain(addend) and not addend.parts[0].factor.levels
        ]
        offset = [("Offset", [self._given.offset])] if self._given.offset else []
        if len(slopes) <= _MOST_SLOPES:
            return [*rows.values(), *offset]
        products = [f"{lines[0].partition(' ')[0]}\u00a0×\u00a0{label}" for label, lines in map(rows.pop, slopes)]
        return [*rows.values(), ("The numbers", [added_up(products)]), *offset]

    @cached_property
    def _sums(self) -> np.ndarray:
        """The linear predictor of each fitted row, without any baseline."""
        strata = self._final.design.exposure.strata
        return self._final.linear_predictor - self._final.frozen.levels[0 if strata is None else strata]

    @cached_property
    def baseline_survival(self) -> tuple[list[str], list[list[str]]]:
        """Times around the horizon, and each stratum's survival to them where the rows add up to 0."""
        baseline, horizon = self._final.frozen.baseline, self._given.horizon
        assert baseline and horizon is not None
        times = [time for time in dict.fromkeys([horizon / 2, horizon, 2 * horizon]) if time <= baseline.last]
        risks = self._final.family.mean(np.array([*map(baseline.levels, times)]).T + self._sums.mean())
        # Both a risk and a survival need their digits, if it is near 0.
        nearest = np.minimum(risks, 1 - risks)
        decimals = min(12, numbers.decimals_for(nearest[nearest > 1e-12].min(initial=0.5), _DIGITS))
        heads = ["Time " * (not self._given.time_unit) + self._given.duration(time) for time in times]
        return heads, [[numbers.fixed(1 - risk, decimals) for risk in own] for own in risks]

    @cached_property
    def _addends(self) -> list[Addend]:
        """With each category measured from a level that is not rare, and the constant moved to match."""
        addends = list(self._final.frozen.addends)
        if self._final.frozen.baseline:  # Centred, so that the baseline is that of a usual case.
            addends.insert(0, Addend(-self._sums.mean(), ()))
        for place, addend in enumerate(addends if addends and not addends[0].parts else []):
            if _plain(addend) and (levels := addend.parts[0].factor.levels) and 0 in addend.parts[0].column:
                ((transform, values),) = addend.parts
                own = [None if level == MISSING_LEVEL else level for level in levels]
                base = self._data.variables[transform.inputs[0].ref.column].fair_base(own[values.tolist().index(0)])
                shift = values[own.index(base)] if base in own else 0.0
                addends[0] = Addend(addends[0].weight + shift, ())
                addends[place] = Addend(1.0, (Part(transform, values - shift),))
        return addends

    @property
    def rebased(self) -> list[str]:
        """The categories that are measured from another level than in the model's coefficients."""
        given = self._final.frozen.addends
        pairs = zip(self._addends[len(self._addends) - len(given) :], given, strict=True)
        return [
            self._label(own)
            for own, other in pairs
            if _plain(own) and not np.array_equal(own.parts[0].column, other.parts[0].column)
        ]

    @cached_property
    def _digits(self) -> dict[str, int]:
        """By transform. A large number that the intercept cancels, such as a year, needs more."""
        final, design = self._final, self._final.design
        terms = self._sums - design.exposure.offset_in()
        spread, found = np.std(terms) if np.ptp(terms) > 1e-12 * np.abs(self._sums).max() else 1.0, {"": _DIGITS}
        for parts, column, estimate in zip(final.frozen.columns, final.columns, final.estimates, strict=True):
            size = abs(estimate) * np.abs(design.matrix[:, column] + design.shift[column]).max() / spread
            digits = _DIGITS + min(10, math.floor(math.log10(max(size, 1))))
            for label in [part.factor.label for part in parts] or [""]:
                found[label] = max(found.get(label, 0), digits)
        return found | {"": max(found.values())}

    def _label(self, addend: Addend) -> str:
        unlagged = (self._names.drivers.unlagged(part.factor) for part in addend.parts)
        columns = (dict.fromkeys(node.ref.shown() for node in transform.inputs) for transform in unlagged)
        return " × ".join(", ".join(map(self._coded_as, own)) for own in columns) or "Constant"

    def _coded_as(self, column: str) -> str:
        """With the numbers behind any names that the reader knows its values by."""
        is_number = column in self._data.variables and self._data.variables[column].kind == "number"
        named = self._names.content.levels.get(column, {}) if is_number else {}
        codes = ", ".join(f"{name} = {value}" for value, name in named.items())
        return self._names.with_unit(column) + f" ({codes})" * bool(codes)

    def _lines(self, addend: Addend) -> list[str]:
        weight, parts = addend
        digits = max(self._digits[label] for label in [part.factor.label for part in parts] or [""])
        if len(parts) == 1 and isinstance(bins := parts[0].factor.tree, Evidence):
            return [self._by_bin(bins, weight, digits)]
        pieces = [self._text(part, digits, len(parts) > 1) for part in parts]
        if weight != 1 or not any(part.factor.levels or isinstance(part.factor.tree, Spline) for part in parts):
            pieces.insert(0, numbers.plain(weight, digits))
        splines = [part for part in parts if isinstance(part.factor.tree, Spline) and not part.factor.levels]
        return [" × ".join(pieces), *(line for part in splines for line in self._pieces(part, digits + 1))]

    def _by_bin(self, bins: Evidence, weight: float, digits: int) -> str:
        values = zip(bin_names(bins, self._names.level), numbers.alike(weight * bins.woe, digits), strict=True)
        return "; ".join(f"{name}:\u00a0{value}" for name, value in values)

    def _text(self, part: Part[Transform], digits: int, in_product: bool) -> str:
        transform, tree = part.factor, part.factor.tree
        if transform.levels:
            values = [(transform.levels[place], part.column[place].item()) for place in reading_order(transform.levels)]
            if isinstance(tree, Input) and tree.fill not in (None, MISSING_LEVEL):
                values += [(MISSING_LEVEL, value) for level, value in values if level == tree.fill]
            text = "; ".join(f"{self._level(transform, level)}:\u00a0{numbers.plain(v, digits)}" for level, v in values)
            text = text if isinstance(tree, Input | Bins) else f"by {tree.text(self._name)}, {text}"
            return f"({text})" if in_product else text
        if isinstance(tree, Evidence):
            return f"({self._by_bin(tree, 1, digits)})"
        if isinstance(tree, Spline):
            knots = ", ".join(_short(knot) for knot in np.unique(tree.knots))
            return f"a curve in x = {tree.arguments[0].text(self._name)}, with knots at {knots}"
        text = f"[{tree.text(self._name)}]" if tree.type == "truth" else operand_text(tree, self._name)
        return text if transform.width == 1 else f"column {part.column + 1} of {text}"

    def _level(self, transform: Transform, level: Any) -> str:
        tree = transform.tree
        if isinstance(tree, Bins):
            low, high = tree.edges[tree.labels.index(level) :][:2]
            after, before = ("<", "≤") if tree.closed_right else ("≤", "<")
            start, end = (
                f"{_short(low)} {after} " * bool(low > -np.inf),
                f" {before} {_short(high)}" * bool(high < np.inf),
            )
            return start + tree.arguments[0].text(self._name) + end
        return self._names.level(tree.ref.column if isinstance(tree, Input) else "", level)

    def _name(self, node: Node) -> str | None:
        if isinstance(node, Input):
            name = node.ref.shown(self._names.column)
            return name if node.fill is None else f"filled({name}, {_short(node.fill)})"
        return _short(node.value) if isinstance(node, Constant) else None

    def _pieces(self, part: Part[Transform], digits: int) -> list[str]:
        spline = part.factor.tree
        assert isinstance(spline, Spline)
        places = stretches([*map(_short, spline.breaks)])
        return [
            f"for {where}, with t = x {'+' if origin < 0 else '−'} {_short(abs(origin))}: "
            f"{polynomial(own.tolist(), digits) or 0}"
            for where, origin, own in zip(places, spline.origins, spline.coefficients[..., part.column].T, strict=True)
        ]
