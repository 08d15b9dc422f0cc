"""A model of log odds as points for each bin, and the terms that cost each row most."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.coding import Part, product
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.labels import objects, spelling
from stepwise_stats.features.transform import Transform
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.frozen import FrozenModel
from stepwise_stats.scorecard_options import Scale
from stepwise_stats.settings import accepting, is_count

read_top = accepting(lambda v: is_count(v) and 1 <= v <= 100, "a whole number from 1 to 100", int)


class Characteristic(NamedTuple):
    """One term of a scorecard. It adds `weight` times its `part` to the log odds."""

    weight: float
    part: Part[Transform]
    bins: list[str]
    log_odds: np.ndarray
    """What each bin adds."""

    @property
    def term(self) -> str:
        return self.part.factor.label


@dataclass(frozen=True)
class Scorecard:
    model: FrozenModel
    intercept: float
    characteristics: list[Characteristic]

    @classmethod
    def of(cls, model: FrozenModel) -> "Scorecard":
        model.check_kind("points")
        if offsets := [Name(offset.label) for offset in model.exposing.offsets]:
            raise StepwiseError(
                Message("A scorecard gives points to bins, and there are none for the offset {}.", joined(offsets)),
                Message("Offer it as a term; or {} gives each row's total.", Setting("kind", "points")),
            )
        intercept, found, slopes = 0.0, [], []
        for weight, parts in model.addends:
            match parts:
                case []:
                    intercept += weight
                case [Part(Transform(tree=Evidence() as bins)) as part]:
                    found.append(Characteristic(weight, part, bins.labels, weight * bins.woe))
                case [Part(Transform(levels=tuple(levels)), values) as part]:
                    found.append(Characteristic(weight, part, [*map(spelling, levels)], weight * values))
                case _:
                    slopes.append(":".join(part.factor.label for part in parts))
        if slopes:
            raise StepwiseError(
                Message(
                    "A scorecard gives points to bins, and there are none for {}.",
                    joined(map(Name, dict.fromkeys(slopes))),
                ),
                Message("Run the search with {}, on plain columns.", Setting("bins", True)),
            )
        return cls(model, intercept, found)

    def table(self, scale: Scale) -> pd.DataFrame:
        """The terms share the intercept's points equally, so that a row's points are just the sum of its bins'."""
        base = (scale.even - scale.factor * self.intercept) / max(len(self.characteristics), 1)
        rows = [
            (own.term, label, base - scale.factor * log_odds)
            for own in self.characteristics
            for label, log_odds in zip(own.bins, own.log_odds.tolist(), strict=True)
        ]
        return pd.DataFrame(rows or [("Intercept", "every row", base)], columns=["term", "bin", "points"])

    def reasons(self, rows: Rows, top: int) -> dict[str, np.ndarray]:
        """A term costs a row the points that its best bin has more. Ties go to the earlier term."""
        costs = np.zeros((rows.count, max(top, len(self.characteristics))))
        for place, (weight, part, _, log_odds) in enumerate(self.characteristics):
            costs[:, place] = weight * product((part,), {part.factor: part.factor(rows)}) - log_odds.min()
        costs[rows.unscorable] = 0
        order = np.argsort(-costs, axis=1, kind="stable")[:, :top]
        order[np.take_along_axis(costs, order, axis=1) <= 0] = -1
        terms = objects([*(own.term for own in self.characteristics), None])
        return {f"reason_{rank}": terms[own] for rank, own in enumerate(order.T, start=1)}
