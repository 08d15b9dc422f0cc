import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import stepwise_stats as ss

DRAW = np.random.default_rng(0)
DATA = pd.DataFrame(
    {"x": DRAW.exponential(size=60), "k": [1, 2, 3] * 20, "g": list("ab") * 30, "on": [True] * 25 + [False] * 35}
)
DATA["y"] = DRAW.normal(size=60)
FORMULA = "y ~ np.log(x) + C(k) + g * on"
RESULT, ROW = ss.stepwise(FORMULA, DATA, start="full", max_steps=0), {"x": 2, "k": 2, "g": "b", "on": True}


@pytest.mark.parametrize(
    "change", [{}, {"x": 2.0}, {"x": "2"}, {"x": np.float32(2)}, {"k": 2.0}, {"k": "2"}, {"on": np.True_}, {"z": None}]
)
def test_a_dict_is_scored_however_its_values_are_held(change):
    pd.testing.assert_series_equal(
        RESULT.predict(ROW | change), smf.ols(FORMULA, DATA).fit().predict(pd.DataFrame([ROW])), check_names=False
    )


@pytest.mark.parametrize(
    "change", [{"x": None}, {"x": np.nan}, {"x": np.inf}, {"x": -1}, {"g": None}, {"g": "c"}, {"k": 4}]
)
def test_a_dict_that_cannot_be_scored_is_nan(change):
    with pytest.warns(ss.StepwiseWarning, match="NaN for 1 row"):
        assert RESULT.predict(ROW | change).isna().all()


def test_a_misspelt_key_is_named():
    with pytest.raises(ss.StepwiseError, match=r"no column 'on'.*'On'"):
        RESULT.predict({"x": 2, "k": 2, "g": "b", "On": True})
