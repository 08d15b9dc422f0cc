"""Everything needed to score a row by hand: how each of the model's columns is computed, and worked cases."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.coding import Part
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.filling import MISSING_LEVEL
from stepwise_stats.features.labels import plain
from stepwise_stats.features.transform import Transform
from stepwise_stats.features.tree import Bins, Call, Input, Node, Spline, literal, operand_text
from stepwise_stats.model.frozen import FrozenModel
from stepwise_stats.report.views.data import Data
from stepwise_stats.report.views.variable import Variable

_POWERS = ["", *(f"\u00a0t{power}" for power in ["", *"²³⁴⁵⁶⁷"])]
# What a reader could not be expected to know.
_GLOSSES = {
    "missing": "missing(x) holds where x has no value",
    "filled": "filled(x, v) is x, or v where x has no value",
    "where": "if(c, a, b) is a where c holds, and otherwise b",
    "remainder": "mod(a, b) is a − b × floor(a / b)",
    "lag": "lag(x, k) is x as it was k periods earlier",
    "woe": "woe(x) is the weight of evidence of the bin that holds x",
    "rint": "round takes a half to the even neighbour",
}


class ScoringByHand:
    def __init__(self, model: FrozenModel, data: Data) -> None:
        self._model, self._data = model, data
        self.offset = " + ".join(transform.tree.text(_quoted) for transform in model.exposing.offsets)
        splines = [transform for transform in model.transforms if isinstance(transform.tree, Spline)]
        self._letters = {transform: _letter(number) for number, transform in enumerate(splines)}
        self.glosses = glosses(model)
        self.own_code = [transform.label for transform in model.all_transforms if transform.is_opaque]
        self.logarithm, self.smearing = model.response.logarithm, model.smearing

    @cached_property
    def definitions(self) -> list[tuple[str, str]]:
        """Each coefficient's name, and what it multiplies."""
        texts = (" × ".join(self._part(part, len(parts) > 1) for part in parts) or "1" for parts in self._model.columns)
        return list(zip(self._model.names, texts, strict=True))

    @property
    def levels(self) -> list[tuple[str, list[str]]]:
        """The levels that no definition names, such as reference levels, by what has them."""
        found = []
        for transform in (t for t in self._model.transforms if t.levels and t.tree.type != "truth"):
            parts = [part.column for parts in self._model.columns for part in parts if part.factor is transform]
            unnamed = np.flatnonzero(~np.any(parts, axis=0)).tolist()
            found += [(transform.label, [self._is(transform, place) for place in unnamed])] if len(unnamed) else []
        return found

    @property
    def baselines(self) -> list[tuple[str, float]]:
        """The condition for each stratum, and the logarithm of its cumulative hazard by the horizon."""
        exposing = self._model.exposing
        names = [" and ".join(map(self._is, exposing.strata, places)) for places in exposing.combinations]
        return (
            list(zip(names or ["Every row"], self._model.levels.tolist(), strict=True)) if self._model.baseline else []
        )

    @cached_property
    def splines(self) -> list[dict[str, Any]]:
        return [
            {"label": transform.label, **_pieces(letter, spline)}
            for transform, letter in self._letters.items()
            if isinstance(spline := transform.tree, Spline)
        ]

    @cached_property
    def _made_up(self) -> pd.DataFrame:
        """Three cases, with a column for each lag that the model reads."""
        refs = {node.ref.shown(): node.ref for transform in self._model.all_transforms for node in transform.inputs}
        columns, gaps = {}, 0
        for name, ref in refs.items():
            variable, bins = (self._data.beside | self._data.variables)[ref.column], self._model.binned.get(ref.column)
            columns[name] = [_earlier(variable, rank, ref.lag.periods if ref.lag else 0) for rank in (50, 25, 75)]
            if gaps < 2 and (bins.has_gaps if bins else variable.fill and variable.fill.rows and not ref.lag):
                columns[name][-1], gaps = np.nan, gaps + 1
        if (strata := self._data.strata) is not None:  # Only some combinations have a baseline.
            rows = np.resize(np.unique(strata, return_index=True)[1], 3)
            for node in (node for own in self._model.exposing.strata for node in own.inputs if not node.ref.lag):
                columns[node.ref.shown()] = self._data.column(node.ref.column).iloc[rows].tolist()
        return pd.DataFrame(columns, index=range(3))

    @property
    def rows(self) -> Rows:
        given = Rows.of_frame(self._made_up)
        return Rows(
            3, lambda node: given.column(Input(node.ref._replace(column=node.ref.shown(), lag=None), node.kind))
        )

    @cached_property
    def cases(self) -> dict[str, Any] | None:
        """Three made-up cases, as given, as coded and as scored. None if a transform refuses them."""
        model = self._model
        try:
            sums = model.linear_predictor(self.rows)
        except StepwiseError:
            return None
        if np.isnan(sums).any():
            return None
        offsets, strata = model.exposing.offset(self.rows), model.exposing.stratum(self.rows)
        return {
            "inputs": [(name, list(map(_shown, values.astype(object)))) for name, values in self._made_up.items()],
            "coded": (model.coded(self.rows).T + 0.0).tolist(),
            "offsets": [] if offsets is None else offsets.tolist(),
            "baselines": model.levels[np.zeros(3, int) if strata is None else strata].tolist(),
            "sums": sums.tolist(),
            "predictions": model.family.mean(sums).tolist(),
        }

    def _part(self, part: Part[Transform], in_product: bool) -> str:
        transform, tree = part.factor, part.factor.tree
        if transform.levels is not None:
            places = np.flatnonzero(part.column).tolist()
            terms = [(part.column[place].item(), f"[{self._is(transform, place)}]") for place in places]
            signed = (
                f"{'−' if weight < 0 else '+'} {f'{literal(abs(weight))} × ' * (abs(weight) != 1)}{name}"
                for weight, name in terms
            )
            text = " ".join(signed).removeprefix("+ ")
            return f"({text})" if len(terms) > 1 or text.startswith("−") else text or "0"
        if isinstance(tree, Spline):
            return f"{self._letters[transform]}{part.column + 1}({tree.arguments[0].text(_quoted)})"
        text = operand_text(tree, _quoted) if in_product else tree.text(_quoted)
        return text if transform.width == 1 else f"column {part.column + 1} of {text}"

    def _is(self, transform: Transform, place: int) -> str:
        """The condition that a row has this level."""
        tree, level = transform.tree, (transform.levels or ())[place]
        if isinstance(tree, Bins):
            return tree.containing(level).text(_quoted)
        if isinstance(tree, Input) and level == tree.fill == MISSING_LEVEL:
            return f"missing({_quoted(Input(tree.ref, tree.kind))})"
        if tree.type == "truth":
            return (tree if level else Call("logical_not", (tree,))).text(_quoted)
        bare = Input(tree.ref, tree.kind) if isinstance(tree, Input) and tree.fill == MISSING_LEVEL else tree
        return f"{operand_text(bare, _quoted)} = {literal(level)}"


def _earlier(variable: Variable, rank: int, periods: int) -> Any:
    """A typical value; and for a lag another one near it, so that no change is zero."""
    value = variable.at(rank)
    if not periods or variable.kind != "number" or not variable.spread or variable.spread["binary"]:
        return value
    step = variable.round(variable.spread["sd"] / 10) or 1
    moved = variable.round(value + step * periods * (1 if rank == 25 else -1))
    return min(max(moved, variable.spread[0]), variable.spread[100])


def glosses(model: FrozenModel) -> list[str]:
    nodes = [node for transform in model.all_transforms for node in transform.tree.walk()]
    used = {{"isna": "missing", "fillna": "filled"}.get(n.function, n.function) for n in nodes if isinstance(n, Call)}
    for node in (node for node in nodes if isinstance(node, Input) and node.fill is not None):
        used.add("missing" if node.fill == MISSING_LEVEL else "filled")
    used |= {"lag"} if model.lags else set()
    used |= {"woe" for node in nodes if isinstance(node, Evidence)}
    return [gloss for name, gloss in _GLOSSES.items() if name in used]


def _quoted(node: Node) -> str | None:
    if not isinstance(node, Input) or node.fill is not None:
        return None
    return node.ref.shown(lambda name: name if name.isidentifier() else f"`{name}`")


def _letter(number: int) -> str:
    return (_letter(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _pieces(letter: str, spline: Spline) -> dict[str, Any]:
    """Its knots by name; and each stretch, with what t is there and the polynomial of each function that is not 0."""
    names = {knot: f"k{number}" for number, knot in enumerate(np.unique(spline.knots).tolist(), start=1)}
    places = stretches([names.get(value) or literal(value) for value in spline.breaks.tolist()])
    pieces = []
    for piece, polynomials in enumerate(spline.coefficients.transpose(1, 2, 0).tolist()):
        texts = ((f"{letter}{number}", polynomial(own)) for number, own in enumerate(polynomials, start=1))
        pieces.append((places[piece], f"x − {names[spline.origins[piece]]}", [own for own in texts if own[1]]))
    return {"knots": [f"{name} = {literal(knot)}" for knot, name in names.items()], "pieces": pieces}


def stretches(breaks: list[str]) -> list[str]:
    """Where each piece of a spline holds."""
    starts, ends = ["", *(f"{start} ≤ " for start in breaks)], [*(f" < {end}" for end in breaks), ""]
    return [f"{start}x{end}" for start, end in zip(starts, ends, strict=True)] if breaks else ["any x"]


def added_up(terms: Iterable[str]) -> str:
    return " + ".join(terms).replace("+ −", "−\u00a0").replace("+ ", "+\u00a0")


def polynomial(coefficients: list[float], digits: int = 12) -> str:
    terms = (literal(float(f"{c:.{digits}g}")) + power for c, power in zip(coefficients, _POWERS, strict=False) if c)
    return added_up(terms)


def _shown(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    return value if isinstance(value := plain(value), str) else literal(value)
