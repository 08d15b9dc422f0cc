"""What the final model says about each column, in that column's own units.

Each effect changes one column in the real rows and averages over them, so it holds for transforms, splines and
interactions as it does for a plain slope.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.margins import Margin, Unadjusted
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.report import numbers
from stepwise_stats.report.views.curves import Curve
from stepwise_stats.report.views.data import Data
from stepwise_stats.report.views.effect import Effect
from stepwise_stats.report.views.intervals import LEVEL, why_none
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.variable import Variable

_ROOM = 0.1
"""An increase is made smaller until this share of the rows could have it."""
_FEW = 50
"""An effect says how many rows one side has, if they are fewer than this and than a tenth of all."""
_MOST_VARIED, _MOST_LEVELS = 12, 6
"""The pairs of columns whose interaction is spelt out, and the levels shown of each."""
_MOST_CURVES = 6


class Comparison(NamedTuple):
    words: str
    margin: Callable[[dict[str, Any]], Margin | None]
    """Given the other columns that are held at a value."""
    values: tuple[Any, ...] = ()
    sides: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    """The rows on each side, if those are bins."""
    is_apart: bool = False


class _Compared(NamedTuple):
    variable: Variable
    comparison: Comparison
    margin: Margin


class Effects:
    def __init__(self, assessment: Assessment, names: Names, data: Data) -> None:
        selection, self._adjustment = assessment.selection, assessment.adjustment
        self._final, self._names, self._data = selection.final, names, data
        self._drivers = assessment.margins.drivers
        self.ratio = "Ratio" if data.logged else selection.design.family.ratio
        self.outcome = data.subject
        family, exposing = selection.design.family, selection.design.exposing
        self.in_units = family.least_squares and not self.ratio
        """Whether effects are differences in the outcome itself."""
        self.measure = self.ratio or (
            "Difference" if self.in_units else f"{family.label.capitalize()} score difference"
        )
        unit = f" ({data.change_unit})" * bool(data.change_unit)
        self.of_outcome = f"in {self.outcome}{unit}" if self.in_units else f"for {self.outcome}"
        """What follows the `measure` in a title."""
        # Changing such a column would change the baseline or the offset too. A rate is the same whatever its exposure.
        fixed = (*exposing.strata, *(() if data.has_rates else exposing.offsets))
        self._fixed = {node.ref.column for transform in fixed for node in transform.inputs if not node.ref.lag}
        self.not_computed: list[str] = []
        self.tied: list[tuple[str, str, str]] = []
        """The label and comparison that no row could have, and the label of the column that rules it out."""
        self.curves: dict[str, Curve] = {}
        """Of each number with more than two values."""
        self._joint: dict[str, float] = {}
        compared: list[_Compared] = []
        for variable in data.drivers:
            tied = len(self.tied)
            try:
                found = [] if variable.name in self._fixed else self._compare(variable, {})
            except StepwiseError:  # A transform may refuse a changed value.
                found = []
                self.curves.pop(variable.name, None)
            compared += found
            self.not_computed += [] if found or len(self.tied) > tied else [variable.label]
        self.all = self._effects(compared)

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each column's weight in the prediction, as a share of the highest; the highest first."""
        sizes = {name: driver.importance for name, driver in self._drivers.items()}
        most = max(sizes.values(), default=0) or 1
        return {name: sizes[name] / most for name in sorted(sizes, key=lambda name: -sizes[name])}

    @cached_property
    def leading(self) -> list[Effect]:
        """The clearest effect of each column. Those beyond chance come first, in order of importance."""
        best: dict[str, Effect] = {}
        for effect in sorted(self.all, key=lambda effect: effect.doubt):
            best.setdefault(effect.column, effect)

        def rank(effect: Effect) -> tuple[bool, bool, float]:
            unclear = not effect.column_is_clear if effect.curve else effect.unclear
            return effect.on_few_rows, unclear, -self.importance[effect.column]

        return sorted(best.values(), key=rank)

    def at_most(self, rows: int, columns: int | None = None) -> list[Effect]:
        """Effects by column, the leading column first. Each of the first `columns` gets a row before any gets two."""
        order = {effect.column: place for place, effect in enumerate(self.leading[:columns])}
        others = sorted((e for e in self.all if e.column in order), key=lambda effect: effect.doubt)
        # Half of a curve that bends back would mislead.
        first = [
            e for lead in self.leading[:columns] for e in others if e is lead or (e.curve and e.curve is lead.curve)
        ]
        kept = set(list(dict.fromkeys([*first, *others]))[:rows])
        return sorted((effect for effect in self.all if effect in kept), key=lambda effect: order[effect.column])

    @property
    def differing(self) -> list[Effect]:
        """One for each column whose adjusted and unadjusted effects disagree, those that are reversed first."""
        found = [e for e in self.at_most(len(self.all)) if e.differs == "reversed" and not e.on_few_rows]
        found += [effect for effect in self.leading if effect.differs]
        return [next(e for e in found if e.column == column) for column in dict.fromkeys(e.column for e in found)]

    @property
    def drawn(self) -> list[Curve]:
        """The curves of the leading numbers, those that the model bends first."""
        curves = [self.curves[effect.column] for effect in self.leading if effect.column in self.curves]
        return sorted(curves, key=lambda curve: curve.driver.is_straight)[:_MOST_CURVES]

    @property
    def any_bent(self) -> bool:
        return any(not curve.driver.is_straight for curve in self.drawn)

    @cached_property
    def varied(self) -> list[tuple[str, Effect]]:
        """The leading effects that depend on another column, at several values of it. Where, in words, comes first."""
        variables = self._data.by_name
        found: list[tuple[str, _Compared]] = []
        pairs = [(effect, variables[name]) for effect in self.leading for name in effect.depends_on]
        for effect, partner in pairs[:_MOST_VARIED]:
            for value in _telling_values(partner):
                where = f"{self._names.column(partner.name)} is {partner.amount(value)}"
                with suppress(StepwiseError):  # A transform may refuse a changed value.
                    others = self._compare(variables[effect.column], {partner.name: value}, effect.comparison)
                    found += [(where, other) for other in others]
        return list(zip((where for where, _ in found), self._effects([own for _, own in found]), strict=True))

    def _compare(self, variable: Variable, held: dict[str, Any], only: str = "") -> list[_Compared]:
        """`held` has the columns that are set to a value, and `only` names the one comparison wanted."""
        driver, label = self._drivers[variable.name], self._names.column(variable.name)
        compare: Callable[[Variable], list[Comparison]]
        compare = {"label": self._of_levels, "number": self._of_number}.get(variable.kind, lambda _: [])
        comparisons = self._of_bins(variable, driver.bins) if driver.bins else compare(variable)
        if not driver.bins and variable.fill and variable.fill.indicator:
            is_code = variable.name in self._names.content.levels or variable.spread.get("binary")
            words = f"missing vs {variable.show(variable.fill.value) if is_code else 'the median'}"
            comparisons.append(Comparison(words, partial(driver.between, variable.fill.value, np.nan)))
        margins = []
        for comparison in (comparison for comparison in comparisons if only in ("", comparison.words)):
            if (margin := comparison.margin(held)) and margin.contrast.any():
                margins.append(_Compared(variable, comparison, margin))
            elif not margin and not held and comparison.values and (partner := driver.tied_to(*comparison.values)):
                self.tied.append((label, comparison.words, self._names.column(partner)))
        return margins

    def _effects(self, compared: list[_Compared]) -> list[Effect]:
        """All together, since the reruns behind their intervals cost far less side by side."""
        if not compared:
            return []
        weights = np.array([own.margin.contrast for own in compared])
        rows, statistics = (
            self._adjustment.of_contrasts(weights).to_dict("records"),
            self._final.contrasts(weights).statistic,
        )
        return [
            self._effect(*own, row, statistic) for own, row, statistic in zip(compared, rows, statistics, strict=True)
        ]

    def _effect(
        self, variable: Variable, comparison: Comparison, margin: Margin, row: dict[str, Any], statistic: float
    ) -> Effect:
        final, driver, read = self._final, self._drivers[variable.name], self._names.drivers.of
        shared = read(*(term for term in final.terms if variable.name in read(term)))
        curve = None if driver.is_straight else self.curves.get(variable.name)
        change = np.nan if final.diverging[margin.contrast != 0].any() else row["estimate"]
        ends = self._on_scale(change, row["ci_low"], row["ci_high"])
        differs, through = self._disagreement(margin, change, statistic)
        sides = [(n, variable.show(v)) for v in comparison.values if (n := variable.rows_at(v)) is not None]
        alone = self._on_scale(*margin.unadjusted[:3])
        if driver.bins:  # The bins were fitted to this very association, so it has no interval.
            sides, alone = list(zip(comparison.sizes, comparison.sides, strict=False)), (alone[0], np.nan, np.nan)
        return Effect(
            column=variable.name,
            label=self._names.column(variable.name),
            comparison=comparison.words,
            sides=comparison.sides,
            two_valued=not driver.bins and (variable.kind != "label" or len(variable.levels) == 2),
            estimate=ends[0],
            low=ends[1],
            high=ends[2],
            pvalue=row["pvalue"],
            term_pvalue=self._joint_pvalue(variable.name),
            no_interval=why_none(row["method"]),
            is_ratio=bool(self.ratio),
            rises=bool(row["estimate"] > 0),
            strength=np.inf if np.isnan(change) else np.nan_to_num(abs(statistic), posinf=np.inf),
            before=margin.before * self._data.per,
            after=margin.after * self._data.per,
            is_binned=bool(driver.bins),
            is_apart=comparison.is_apart,
            depends_on=[column for column in shared if column != variable.name],
            on_few_rows=any(variable.is_handful(rows) for rows, _ in sides),
            few=min((side for side in sides if side[0] < min(_FEW, self._data.used / 10)), default=None),
            unadjusted=Unadjusted(*alone, pvalue=margin.unadjusted.pvalue),
            differs=differs,
            through=through,
            curve=curve if curve and comparison.values and curve.bends_back else None,
        )

    def _on_scale(self, estimate: float, low: float, high: float) -> tuple[float, float, float]:
        with np.errstate(all="ignore"):
            ends = np.array([estimate, low, high]) + 0 * estimate
            return tuple(np.exp(ends) if self.ratio else ends)

    def _joint_pvalue(self, name: str) -> float:
        if name not in self._joint:
            own = [term for term in self._final.terms if self._names.drivers.of(term) == [name]]
            places = self._drivers[name].places
            single = self._adjustment.term_pvalues[own[0].label] if len(own) == 1 else None
            self._joint[name] = self._adjustment.joint_pvalue(places) if single is None else single
        return self._joint[name]

    def _disagreement(self, margin: Margin, change: float, statistic: float) -> tuple[str, str]:
        """They disagree if the sign turns, or the size halves or doubles, and the larger is beyond chance."""
        alone = margin.unadjusted
        gap, clear = alone.estimate - change, abs(statistic) > 2
        term = max(margin.shares, key=lambda term: margin.shares[term] * gap, default=None)
        if term is None or not margin.shares[term] * gap > 0:
            return "", ""
        verdicts = {
            "reversed": alone.pvalue < LEVEL and clear and alone.estimate * change < 0,
            "weaker": alone.pvalue < LEVEL and abs(change) < abs(alone.estimate) / 2,
            "stronger": clear and abs(change) > 2 * abs(alone.estimate),
        }
        through = self._names.term(term.label) if margin.shares[term] / gap > 0.5 else ""
        return next(((word, through) for word, holds in verdicts.items() if holds), ("", ""))

    def _of_levels(self, variable: Variable) -> list[Comparison]:
        levels, driver = variable.levels, self._drivers[variable.name]
        reference = variable.fair_base(min(levels, key=lambda level: np.count_nonzero(driver.coded(level))))
        return [self._against(variable, reference, level) for level in levels if level != reference]

    def _against(self, variable: Variable, before: Any, after: Any, among: Any = True) -> Comparison:
        plain = variable.kind != "number" or variable.spread["binary"]
        show = variable.show if plain else variable.amount
        margin = partial(self._drivers[variable.name].between, before, after, among=among)
        return Comparison(f"{show(after)} vs {show(before)}", margin, (before, after), (show(before), show(after)))

    def _of_bins(self, variable: Variable, bins: Evidence) -> list[Comparison]:
        """Each against the safest ordinary bin."""
        found = variable.binned(bins)
        base = max(found, key=lambda own: (not own.is_apart, not variable.is_handful(own.rows), own.woe))
        between = self._drivers[variable.name].between
        return [
            Comparison(
                f"{own.name} vs {base.name}",
                partial(between, base.value, own.value),
                (base.value, own.value),
                (base.name, own.name),
                (base.rows, own.rows),
                own.is_apart,
            )
            for own in found
            if own is not base
        ]

    def _of_number(self, variable: Variable) -> list[Comparison]:
        spread, increment = variable.spread, self._names.content.increments.get(variable.name)
        driver = self._drivers[variable.name]
        if not spread or not len(driver.places) or spread[0] == spread[100]:
            return []
        if spread["binary"] and increment is None:
            return [self._against(variable, spread[0], spread[100])]
        if variable.name not in self.curves:
            self.curves[variable.name] = Curve.of(variable, driver, self._data.per)
        if driver.is_straight:
            step = increment or _round_step(spread["sd"], spread["whole"])
            # Where the other columns leave no room for the usual step, a smaller one may exist.
            for _ in range(0 if increment else 3):
                if driver.raisable(step).mean() < _ROOM:
                    step = _round_step(step / 2.2, spread["whole"])
            words = numbers.with_unit(numbers.plain(step, 7), numbers.of_change(self._names.unit(variable.name)))
            return [Comparison(f"per increase of {words}", partial(driver.raised, step))]
        curve = self.curves[variable.name]
        low, high = curve.values[[0, -1]]
        middle = variable.at(50) if low < variable.at(50) < high else curve.values[len(curve.values) // 2]
        if curve.bends_back:
            return [self._against(variable, middle, end, curve.among) for end in (low, high)]
        if increment is not None:
            start = max(spread[0], min(middle, spread[100] - increment))
            return [self._against(variable, start, start + increment)]
        pairs = [np.clip([variable.at(25), variable.at(75)], low, high), (low, high), (spread[0], spread[100])]
        # A step function can be flat between the quartiles.
        before, after = next((p for p in pairs if (driver.coded(p[0]) != driver.coded(p[1])).any()), pairs[0])
        return [self._against(variable, before, after, curve.among)]


def _telling_values(variable: Variable) -> list[Any]:
    """The commonest levels in their own order, or a low and a high number."""
    if variable.kind == "label":
        common = variable.commonest[:_MOST_LEVELS]
        return [level for level in variable.shares if level in common]
    pairs = ([variable.at(rank), variable.at(100 - rank)] for rank in (25, 5, 0))
    return next((pair for pair in pairs if pair[0] < pair[1]), [])


def _round_step(sd: float, whole: bool) -> float:
    """The 1, 2 or 5 times a power of ten that is nearest to a standard deviation."""
    if sd <= 0 or (whole and sd <= 1):
        return 1.0
    power = 10.0 ** math.floor(math.log10(sd))
    return min((step * power for step in (1, 2, 5, 10)), key=lambda step: abs(math.log(step / sd)))
