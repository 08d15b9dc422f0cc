"""A frozen model as plain JSON. Reading it builds only the tree's closed set of nodes, and evaluates nothing."""

import hashlib
import json
import math
from typing import Any, get_args

import numpy as np

from stepwise_stats.families import family_named
from stepwise_stats.features.coding import Part
from stepwise_stats.features.columns import Kind
from stepwise_stats.features.evidence import FIGURES, Evidence
from stepwise_stats.features.exposing import Exposing
from stepwise_stats.features.factors import ColumnRef, Lag, Reading
from stepwise_stats.features.labels import plain
from stepwise_stats.features.preparing import Preparation
from stepwise_stats.features.response import Response
from stepwise_stats.features.transform import Transform
from stepwise_stats.features.tree import Bins, Call, Constant, Input, Node, Opaque, Spline
from stepwise_stats.model.baseline import BaselineHazard
from stepwise_stats.model.frozen import FrozenModel, Shrinkage
from stepwise_stats.option_readers import MODELS
from stepwise_stats.record.checks import checked
from stepwise_stats.scorecard_options import Rating, Scale, read_grades, read_scale

Json = dict[str, Any]
_SPLINE_ARRAYS = ("knots", "breaks", "origins", "coefficients")


def model_to_json(model: FrozenModel) -> Json:
    place = {transform: position for position, transform in enumerate(model.transforms)}
    members = {
        "family": model.family.name,
        "response": _transform_to_json(model.response.transform),
        "events": [*map(plain, model.response.events)],
        "others": [*map(plain, model.response.others)],
        "smearing": _number_to_json(model.smearing),
        "shrinkage": model.shrinkage and {k: _number_to_json(v) for k, v in model.shrinkage._asdict().items()},
        "nuisance": model.family.nuisance,
        "duration": model.response.duration and _transform_to_json(model.response.duration),
        "offsets": [*map(_transform_to_json, model.exposing.offsets)],
        "strata": [*map(_transform_to_json, model.exposing.strata)],
        "combinations": [*map(list, model.exposing.combinations)],
        "horizon": model.exposing.horizon,
        "baseline": model.baseline and _baseline_to_json(model.baseline),
        "scale": vars(model.rating.scale),
        "grades": model.rating.grades and [*map(list, model.rating.grades.items())],
        "prepared_from": model.given_columns if model.prepare else None,
        "transforms": [*map(_transform_to_json, model.transforms)],
        "coefficients": [
            {"name": name, "estimate": estimate, "times": [_part_to_json(place[p.factor], p.column) for p in parts]}
            for name, estimate, parts in zip(model.names, model.coefficients.tolist(), model.columns, strict=True)
        ],
    }
    return members | {"sha256": digest(members)}


def model_from_json(members: Json) -> FrozenModel:
    """Raises KeyError, IndexError, TypeError or ValueError for anything that `model_to_json` could not have written."""
    members = dict(members)
    # A changed digit would otherwise change every score in silence.
    if members.pop("sha256") != digest(members) or members["family"] not in MODELS[1:]:
        raise ValueError("not the model that was saved")
    family, transforms = family_named(members["family"]), [*map(_transform_from_json, members["transforms"])]
    family = family.given(checked(members["nuisance"], float | None))
    outcomes, duration = (_levels(members["events"]), _levels(members["others"])), members["duration"]
    response = Response(
        _transform_from_json(members["response"]), family, *outcomes, duration and _transform_from_json(duration)
    )
    if bool(response.events) != bool(response.others):
        raise ValueError("an event without its opposite")
    rows = members["coefficients"]
    model = FrozenModel(
        family,
        response,
        tuple(checked(row["name"], str) for row in rows),
        tuple(tuple(_part_from_json(part, transforms) for part in row["times"]) for row in rows),
        np.array([float(row["estimate"]) for row in rows]),
        float(members["smearing"]),
        None if members["shrinkage"] is None else Shrinkage(**{k: float(v) for k, v in members["shrinkage"].items()}),
        Rating(
            Scale(**read_scale("scale", members["scale"])),
            members["grades"] and read_grades("grades", dict(members["grades"])),
        ),
        members["prepared_from"] and Preparation(None, checked(members["prepared_from"], list[str]), []),
        Exposing(
            tuple(map(_transform_from_json, members["offsets"])),
            tuple(map(_transform_from_json, members["strata"])),
            tuple(map(tuple, checked(members["combinations"], list[list[int]]))),
            checked(members["horizon"], float | None),
        ),
        members["baseline"] and _baseline_from_json(members["baseline"]),
    )
    _require_whole_baseline(model)
    return model


def _require_whole_baseline(model: FrozenModel) -> None:
    """A model of times has one for each stratum, and any other has none."""
    exposing, baseline = model.exposing, model.baseline
    has = {part is not None for part in (baseline, exposing.horizon, model.response.duration)}
    widths = {len(places) for places in exposing.combinations} or {0}
    if has != {model.family.outcome.is_timed} or widths != {len(exposing.strata)}:
        raise ValueError("parts of different models")
    if baseline and not len(model.levels) == len(baseline.reference) == max(len(exposing.combinations), 1):
        raise ValueError("the wrong number of baselines")


def _baseline_to_json(baseline: BaselineHazard) -> Json:
    by_stratum = ("times", "hazards", "reference")
    return vars(baseline) | {name: [own.tolist() for own in getattr(baseline, name)] for name in by_stratum}


def _baseline_from_json(members: Json) -> BaselineHazard:
    times, hazards = ([np.array(own, float) for own in members[name]] for name in ("times", "hazards"))
    return BaselineHazard(times, hazards, np.array(members["reference"], float), float(members["last"]))


def digest(members: Json) -> str:
    # Other programs may write 1.0 as 1, or put the members in another order.
    canonical = json.loads(json.dumps(members), parse_int=float)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()


def _part_to_json(transform: int, column: Any) -> Json:
    if isinstance(column, int):
        return {"transform": transform, "column": column}
    # Sparse, since a factor of many levels has as many coefficients.
    return {"transform": transform, "levels": np.flatnonzero(column).tolist(), "values": column[column != 0].tolist()}


def _part_from_json(part: Json, transforms: list[Transform]) -> Part[Transform]:
    transform = transforms[checked(part["transform"], int)]
    if transform.levels is None:
        return Part(transform, range(transform.width)[checked(part["column"], int)])
    column = np.zeros(len(transform.levels))
    column[checked(part["levels"], list[int])] = checked(part["values"], list[float])
    return Part(transform, column)


def _transform_to_json(transform: Transform) -> Json:
    tree = {"code": True} if transform.is_opaque else _node_to_json(transform.tree)
    columns = [_node_to_json(node) for node in transform.inputs] if transform.is_opaque else []
    members = {"label": transform.label, "tree": tree | ({"arguments": columns} if columns else {})}
    return members | ({"width": transform.width} if transform.levels is None else {"levels": list(transform.levels)})


def _transform_from_json(members: Json) -> Transform:
    label, tree = checked(members["label"], str), _node_from_json(members["tree"])
    if "levels" in members:
        if not (levels := _levels(members["levels"])):
            raise ValueError("no levels")
        return Transform(label, tree, levels=levels)
    width = checked(members["width"], int)
    if not isinstance(tree, Opaque) and width != (tree.coefficients.shape[2] if isinstance(tree, Spline) else 1):
        raise ValueError("the wrong width")
    return Transform(label, tree, width)


def _node_to_json(node: Node) -> Json:
    arguments = {"arguments": [*map(_node_to_json, node.arguments)]}
    match node:
        case Input(ref, kind, fill):
            return ref._asdict() | {"kind": kind, "fill": None if fill is None else plain(fill)}
        case Evidence(_, cuts, groups, figures):
            rows = [[*map(_number_to_json, own)] for own in figures.tolist()]
            return {
                "cuts": cuts.tolist(),
                "groups": [*map(list, groups)],
                **dict(zip(FIGURES, rows, strict=True)),
            } | arguments
        case Constant(tuple() as choices):
            return {"choices": [*map(plain, choices)]}
        case Constant(value):
            return {"constant": _number_to_json(value)}
        case Call(function):
            return {"function": function} | arguments
        case Bins(_, edges, labels, closed_right):
            return {
                "bins": list(labels),
                "edges": [*map(_number_to_json, edges.tolist())],
                "closed_right": closed_right,
            } | arguments
    assert isinstance(node, Spline)
    arrays = {name: getattr(node, name).tolist() for name in _SPLINE_ARRAYS}
    return arrays | {"curves_outside": node.curves_outside} | arguments


def _node_from_json(members: Json) -> Node:
    if "column" in members:
        reading, kind, fill = members["reading"], members["kind"], members["fill"]
        if reading not in get_args(Reading) or kind not in get_args(Kind):
            raise ValueError("an unknown kind of column")
        fill = None if fill is None else float(fill) if kind == "number" else _levels([fill])[0]
        lag = members["lag"] and Lag(*map(checked, members["lag"], (int, str, str | None, bool)))
        ref = ColumnRef(checked(members["column"], str), reading, checked(members["keeps_missing"], bool), lag)
        return Input(ref, kind, fill)
    if "choices" in members:
        return Constant(_levels(members["choices"]))
    if "constant" in members:
        value = members["constant"]
        return Constant(value if isinstance(value, int) else float(value))
    arguments = tuple(map(_node_from_json, members.get("arguments", ())))
    if "function" in members:
        return Call(members["function"], arguments)
    if "code" in members:
        return Opaque("", arguments, None)
    if "cuts" in members:
        figures = np.array([[*map(float, members[name])] for name in FIGURES])
        return Evidence(arguments, np.array(members["cuts"], float), (*map(_levels, members["groups"]),), figures)  # type: ignore[arg-type]
    if "bins" in members:
        edges = np.array([*map(float, members["edges"])])
        return Bins(arguments, edges, _levels(members["bins"]), checked(members["closed_right"], bool))
    arrays = {name: np.array(members[name], float) for name in _SPLINE_ARRAYS}
    return Spline(arguments, curves_outside=checked(members["curves_outside"], bool), **arrays)


def _levels(levels: Any) -> tuple[Any, ...]:
    return tuple(checked(levels, list[str | float | bool]))


def _number_to_json(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)
