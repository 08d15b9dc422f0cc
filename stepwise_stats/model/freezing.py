"""Cutting a fitted model loose from its training data."""

from dataclasses import replace

import numpy as np

from stepwise_stats.features.coding import Part
from stepwise_stats.features.design import Design
from stepwise_stats.features.transform import Transform
from stepwise_stats.features.tree import Call, Input
from stepwise_stats.model.frozen import FrozenModel


def freeze(design: Design, columns: np.ndarray, estimates: np.ndarray, smearing: float) -> FrozenModel:
    """`columns` are those of the design's matrix that have the `estimates`."""
    wanted = set(columns.tolist())
    products: dict[int, tuple[Part[Transform], ...]] = {0: ()}
    for term, span in design.spans.items():
        if not wanted.isdisjoint(span):
            coding = design.encoder.codings[term]
            own = [
                tuple(Part(design.encoder.transforms[p.factor], p.column) for p in parts) for parts in coding.products
            ]
            own += [(Part(_indicator(design.encoder.input(ref)), 0),) for ref in coding.indicators]
            products |= zip(span, own, strict=True)
    names = tuple(design.names[column] for column in columns)
    parts = tuple(products[column] for column in columns)
    model = FrozenModel(design.family, design.response, names, parts, estimates, smearing)
    return replace(
        model,
        rating=design.rating,
        prepare=design.prepared.preparation if design.prepared else None,
        exposing=design.exposing,
    )


def _indicator(node: Input) -> Transform:
    unfilled = replace(node, ref=node.ref._replace(keeps_missing=True), fill=None)
    return Transform(node.ref.column, Call("float", (Call("isna", (unfilled,)),)))
