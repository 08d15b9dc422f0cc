"""R's own output, frozen by tests/reference/r_output.R."""

import numpy as np
import pytest

import stepwise_stats as ss
from tests.support import BIRTHWT, moves, r_output, real


def spelling(move):
    return move[0] + ":".join(sorted(move[1:].replace(" ", "").replace("^", "**").split(":")))


@pytest.mark.parametrize("case", r_output()["paths"], ids=lambda case: f"{case['data']}-{case['options']['direction']}")
def test_path_and_aic_equal_those_of_step(case):
    result = ss.stepwise(case["formula"], real(case["package"], case["data"]), missing="drop", **case["options"])
    assert [spelling(move) for move in moves(result)] == [spelling(move) for move in case["moves"]]
    # R counts the error variance as a parameter.
    np.testing.assert_allclose(result.steps.aic + 2 * (result.model == "ols"), case["aic"], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "data", "formula", "options"),
    [
        ("prestige", ("carData", "Prestige"), "prestige ~ education + income + women + type", {}),
        ("weighted", ("carData", "Prestige"), "prestige ~ education + women + type", {"weights": "income"}),
        ("birthwt", ("MASS", "birthwt"), BIRTHWT, {}),
    ],
)
def test_vif_equals_that_of_car(name, data, formula, options):
    result = ss.stepwise(formula, real(*data), start="full", max_steps=0, **options)
    assert result.term_tests.vif.to_dict() == pytest.approx(r_output()["gvif"][name], rel=1e-6)


def test_score_test_equals_rao_in_add1():
    formula = "low ~ C(race) + smoke + lwt + ht + C(ftv > 0)"
    table = ss.add1(formula, real("MASS", "birthwt"), ["C(race)", "smoke"], criterion="pvalue", enter_test="score")
    found = table.set_index("term").statistic[["lwt", "ht", "C(ftv > 0)"]]
    np.testing.assert_allclose(found, r_output()["rao"], rtol=1e-6)


def test_a_spline_carries_on_past_its_knots_as_in_r():
    result = ss.stepwise("mpg ~ bs(wt, df=5)", real("datasets", "mtcars"))
    with pytest.warns(ss.StepwiseWarning, match="extrapolated.* for 2 rows"):
        np.testing.assert_allclose(result.predict({"wt": [1, 3, 6]}), r_output()["spline"])
