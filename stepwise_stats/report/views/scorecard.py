"""A binned model as a credit analyst reads it: the screen, the bins, the points and the grades."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from stepwise_stats.assess.samples import Samples
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.evidence import FIGURES, Evidence
from stepwise_stats.model.scorecard import Scorecard
from stepwise_stats.report import numbers
from stepwise_stats.report.views import bins
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.performance import sample_label
from stepwise_stats.report.views.scoring import ScoringByHand
from stepwise_stats.scorecard_options import OTHERS, BinSettings, Rating

_REASONS, _DECIMALS = 4, 1
_PLOT_INCHES, _LONG_NAME = 6.7, 30


@dataclass(frozen=True, eq=False)
class Binned:
    code: str
    label: str
    evidence: Evidence
    names: list[str]
    selected: bool

    @property
    def rows(self) -> list[dict[str, Any]]:
        sizes = bins.figure(self.evidence, "rows")
        return [
            dict(zip(FIGURES, own, strict=True)) | {"label": name, "share": own[0] / sizes.sum()}
            for name, own in zip(self.names, self.evidence.figures.T.tolist(), strict=True)
        ]

    @property
    def trend(self) -> str:
        return bins.trend(self.evidence)


def height(drivers: list[Binned]) -> float:
    """The inches that a plot of their bins takes. A long name takes two lines."""
    labels = [label for own in drivers for label in (own.label, *own.names)]
    return len(labels) * (0.165 if max(map(len, labels)) <= _LONG_NAME else 0.27)


class Card:
    def __init__(self, samples: Samples, names: Names, scoring: ScoringByHand) -> None:
        self._samples, self._selection, self._names, self._scoring = samples, samples.selection, names, scoring
        self._model = self._selection.final.frozen
        self.scale, self.is_graded = self._model.rating.scale, bool(self._model.rating.grades)

    @cached_property
    def candidates(self) -> list[Binned]:
        """Every binned column: those of the final model in its order, and then the others."""
        design, names = self._selection.design, self._names
        used = list(dict.fromkeys(factor for term in self._selection.final.terms for factor in term.factors))
        found = []
        for factor in dict.fromkeys([*used, *(design.binning.replaced if design.binning else ())]):
            if isinstance(tree := design.encoder.transforms[factor].tree, Evidence):
                unit = names.unit(factor.refs[0].column)
                label = names.factor(factor).removesuffix(f" ({unit})") + f" ({unit})" * bool(unit)
                found.append(Binned(factor.label, label, tree, bins.bin_names(tree, names.level), factor in used))
        return found

    @property
    def drivers(self) -> list[Binned]:
        return [own for own in self.candidates if own.selected]

    @property
    def has_codes(self) -> bool:
        return any(own.evidence.stretches and own.evidence.groups for own in self.drivers)

    @property
    def plots(self) -> list[list[Binned]]:
        """The drivers, in as few plots as leave each on a page."""
        parts: list[list[Binned]] = []
        for own in self.drivers:
            if not parts or height([*parts[-1], own]) > _PLOT_INCHES:
                parts.append([])
            parts[-1].append(own)
        return parts

    def holdout_rates(self, own: Binned) -> dict[str, np.ndarray]:
        """The event rate in each bin."""
        rates, evidence = {}, own.evidence
        for name, held in self._samples.holdouts.items():
            places = evidence.positions(self._selection.design.rows_of(held.frame).value(evidence.column)) + 1
            weights = self._samples.at_hand[name].row_weights
            events, total = (np.bincount(places, weights * v, len(own.names) + 1)[1:] for v in (held.y, 1))
            rates[sample_label(name)] = events / np.where(total > 0, total, np.nan)
        return rates

    @cached_property
    def screen(self) -> list[dict[str, Any]]:
        """Each term that has an information value, the highest first."""
        selection, binned = self._selection, {own.code: own for own in self.candidates}
        barred = {
            term.label: bool(is_barred)
            for candidate, is_barred in zip(selection.design.candidates, selection.problem.barred[0], strict=True)
            for term in candidate.terms
        }
        return [
            {"label": self._names.term(term), "iv": value, "binned": binned.get(term)}
            | {"selected": term in selection.selected, "screened_out": barred.get(term, False)}
            for term, value in sorted(selection.information_values.items(), key=lambda item: -item[1])
        ]

    @property
    def settings(self) -> list[tuple[str, dict[str, Any]]]:
        """The usual settings, under no name; then each column that has others, with just those."""
        given = self._selection.options.bins
        given = {name: own for name, own in given.items() if own is not False} if isinstance(given, dict) else {}
        whole = {name: vars(BinSettings(**({} if own is True else own))) for name, own in given.items()}
        usual = whole.pop(OTHERS, vars(BinSettings()))
        others = ((name, {k: v for k, v in own.items() if v != usual[k]}) for name, own in whole.items())
        return [("", usual), *((self._names.term(name), own) for name, own in others if own)]

    @cached_property
    def _scorecard(self) -> Scorecard | None:
        """None unless points were asked for and every term has bins or levels."""
        options = self._selection.options
        try:
            card = Scorecard.of(self._model) if options.bins or options.scorecard is not None else None
        except StepwiseError:
            return None
        return card if card and card.characteristics else None

    @cached_property
    def points(self) -> list[tuple[str, list[tuple[str, float]]]]:
        """Each driver with the points of each bin, as printed."""
        if (card := self._scorecard) is None:
            return []
        binned, values = {own.code: own for own in self.drivers}, iter(card.table(self.scale)["points"])
        found = []
        for own in card.characteristics:
            column = own.part.factor.inputs[0].ref.column
            label = binned[own.term].label if own.term in binned else self._names.term(own.term)
            names = binned[own.term].names if own.term in binned else [self._names.level(column, b) for b in own.bins]
            found.append((label, [(name, round(next(values), _DECIMALS)) for name in names]))
        return found

    @property
    def reach(self) -> list[float]:
        """The fewest and the most points that a row can have."""
        return [sum(end(points for _, points in rows) for _, rows in self.points) for end in (min, max)]

    @property
    def rounding(self) -> float:
        """How far a total of printed points can be from the exact one."""
        return len(self.points) * 10.0**-_DECIMALS / 2

    @cached_property
    def cases(self) -> dict[str, Any] | None:
        """The made-up cases in points. The totals are those of the printed points."""
        if (card := self._scorecard) is None or self._scoring.cases is None:
            return None
        rows, lines = self._scoring.rows, []
        for own, (label, table) in zip(card.characteristics, self.points, strict=True):
            transform = own.part.factor
            tree = transform.tree
            places = tree.positions(rows.value(tree.column)) if isinstance(tree, Evidence) else transform(rows)
            lines.append((label, [table[place] for place in places]))
        totals = np.sum([[points for _, points in cells] for _, cells in lines], axis=0)
        reasons = np.array(list(card.reasons(rows, _REASONS).values())).T
        return {
            "lines": lines,
            "totals": totals.tolist(),
            "predictions": self._model.family.mean((self.scale.even - totals) / self.scale.factor).tolist(),
            "grades": self._model.predict(rows, "grade").tolist() if self.is_graded else [],
            "reasons": [self._names.terms(filter(None, own)) for own in reasons],
        }

    @cached_property
    def grades(self) -> list[tuple[str, list[dict[str, Any]]]]:
        """Each sample's back-test."""
        tables = self._samples.grades.groupby("sample", sort=False) if self.is_graded else ()
        return [(sample_label(name), table.to_dict("records")) for name, table in tables]

    @property
    def scale_of_grades(self) -> dict[str, str]:
        return grade_ranges(self._model.rating)


def grade_ranges(rating: Rating) -> dict[str, str]:
    """The probabilities or the points that each grade takes."""
    limits = [numbers.plain(v, 10) if rating.by_points else f"{numbers.plain(100 * v, 10)}%" for v in rating.limits]
    if not limits:
        return {}
    if rating.by_points:
        middle = [f"{low} to under {high}" for high, low in pairwise(limits)]
        ranges = [f"{limits[0]} points or more", *middle, f"under {limits[-1]}"]
    else:
        middle = [f"over {low} to {high}" for low, high in pairwise(limits)]
        ranges = [f"up to {limits[0]}", *middle, f"over {limits[-1]}"]
    return dict(zip(rating.grades or (), ranges, strict=True))
