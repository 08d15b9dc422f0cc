"""The summaries of the training rows as plain JSON."""

import math
from typing import Any

from stepwise_stats.assess.departures import Dependence
from stepwise_stats.assess.drift import Baseline
from stepwise_stats.assess.scored import Error
from stepwise_stats.assess.yardstick import ROLES, Yardstick
from stepwise_stats.model.frozen import FrozenModel
from stepwise_stats.record.checks import checked
from stepwise_stats.record.model_json import Json, digest


def yardstick_to_json(yardstick: Yardstick) -> Json:
    shares = zip(yardstick.baselines, yardstick.dependence, strict=True)
    members = {
        "shares": [baseline.to_json() | dependence._asdict() for baseline, dependence in shares],
        "performance": _figures_to_json(yardstick.performance),
        "error": _figures_to_json(yardstick.error._asdict()),
        "corrected": _figures_to_json(yardstick.corrected),
        "roles": yardstick.roles,
    }
    return members | {"sha256": digest(members)}


def yardstick_from_json(members: Json, model: FrozenModel) -> Yardstick:
    """Raises KeyError, TypeError or ValueError for anything that was not written for this model."""
    members = dict(members)
    # A changed digit would otherwise raise or hide an alarm in silence.
    if members.pop("sha256") != digest(members):
        raise ValueError("not what was saved")
    read = Yardstick(
        [*map(Baseline.from_json, members["shares"])],
        [Dependence(*(checked(own[name], float) for name in Dependence._fields)) for own in members["shares"]],
        _figures(members["performance"]),
        Error(**_figures(members["error"])),
        _figures(members["corrected"]),
        checked(members["roles"], dict[str, str]),
    )
    # A term that was forced in but has no coefficient is a driver all the same.
    drivers = [baseline.name for baseline in read.baselines[1:]]
    if (
        not set(model.drivers) <= set(drivers)
        or len(set(drivers)) < len(drivers)
        or read.baselines[0].kind != "number"
        or not {"nobs", "mean", *model.family.outcome.summary} <= read.performance.keys()
        or not read.roles.keys() <= {*ROLES}
    ):
        raise ValueError("of another model")
    return read


def _figures_to_json(figures: dict[str, float]) -> Json:
    return {name: value if math.isfinite(value) else None for name, value in figures.items()}


def _figures(members: Any) -> dict[str, float]:
    figures = checked(members, dict[str, float | None])
    return {name: math.nan if value is None else float(value) for name, value in figures.items()}
