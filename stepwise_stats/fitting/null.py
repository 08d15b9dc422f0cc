"""The model with no term: a constant, and any offset."""

from typing import NamedTuple

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import newton
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.deviances import evaluate


class Null(NamedTuple):
    """For each lane."""

    intercept: np.ndarray
    deviance: np.ndarray


def null_model(family: Family, data: ModelData) -> Null:
    return data.kept(f"null {family.name}", lambda: _fitted(family, data))


def _fitted(family: Family, data: ModelData) -> Null:
    gram, lanes = data.gram, np.arange(data.lanes)
    if family.least_squares:
        return Null(gram[:, 0, -1] / gram[:, 0, 0], gram[:, -1, -1] - gram[:, 0, -1] ** 2 / gram[:, 0, 0])
    constant, zeros = Compact.of(lanes, np.ones((data.lanes, 1), bool)), np.zeros((data.lanes, 1))
    if family.by_row:
        deviance, coef, _ = newton.maximise(family, data, newton.from_nothing(family, data, constant), None)
    else:
        deviance, coef = evaluate(family, data, constant, zeros)[0], zeros
    # An infinite intercept fits a constant response perfectly.
    return Null(coef[:, 0], np.where(deviance < 1e-9 * data.nobs, 0, deviance))
