"""verify() must be able to fail, so faults are planted in each layer under it."""

import numpy as np
import pytest

import stepwise_stats as ss
from stepwise_stats.families import family_named
from stepwise_stats.features import filling, offer
from stepwise_stats.model import fitted
from tests.model.formulas import case
from tests.support import RESPONSES, simulated

FORMULA = "~ a + b + g + bs(d, df=4)"


@pytest.fixture
def data():
    frame = simulated(0)
    return frame.assign(a=frame.a.mask(frame.index < 8))


def agrees(model, data, **options):
    return (
        ss.stepwise(RESPONSES[model] + FORMULA, data, start="full", max_steps=0, missing="flag", **options)
        .verify()
        .agrees.all()
    )


@pytest.mark.parametrize("seed", range(12))
def test_a_sound_run_agrees_at_every_step(seed):
    formula, train, _ = case(seed)
    options = [{}, {"freq_weights": "f"}, {"holdout": 0.3}, {"missing": "drop"}][seed % 4]
    assert ss.stepwise(formula, train, direction="backward", **options).verify().agrees.all()


def test_weights_lags_odd_types_and_far_off_columns_agree(data):
    odd = data.assign(b=data.b + 1e9, c=data.c * 1e-12, empty=np.nan, twin=data.d).convert_dtypes()
    formula = "y ~ a + b + c + d + twin + empty + g + p.shift(1) + center(p)"
    assert ss.stepwise(formula, odd, direction="backward", weights="w").verify().agrees.all()
    assert ss.stepwise("y ~ 0 + b", data).verify().agrees.all()


@pytest.mark.parametrize("column", [1, 2, 3, 6])
@pytest.mark.parametrize("model", RESPONSES)
def test_a_reversed_column_is_noticed(model, column, data, monkeypatch):
    def reversing(*arguments):
        matrix = assemble(*arguments)
        matrix[:, column] = matrix[::-1, column].copy()
        return matrix

    assemble = offer.assemble
    assert agrees(model, data)
    monkeypatch.setattr(offer, "assemble", reversing)
    assert not agrees(model, data)


@pytest.mark.parametrize("model", RESPONSES)
def test_a_wrong_fill_value_is_noticed(model, data, monkeypatch):
    monkeypatch.setattr(filling, "_median", lambda values, counts: float(values.mean()))
    assert not agrees(model, data)


@pytest.mark.parametrize("options", [{}, {"freq_weights": "f"}])
@pytest.mark.parametrize("model", RESPONSES)
def test_a_wrong_likelihood_is_noticed(model, options, data, monkeypatch):
    family = type(family_named(model))
    right = family.log_likelihood
    monkeypatch.setattr(family, "log_likelihood", lambda *arguments: 2 * right(*arguments))
    assert not agrees(model, data, **options)


@pytest.mark.parametrize("model", RESPONSES)
def test_a_wrong_estimate_is_noticed(model, data, monkeypatch):
    freeze = fitted.freeze
    monkeypatch.setattr(fitted, "freeze", lambda a, b, estimates, c: freeze(a, b, estimates * 1.001, c))
    assert not agrees(model, data)
