"""Survey and Newey-West errors against frozen output of R's survey and sandwich."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import stepwise_stats as ss
from tests.support import r_output, real, simulated

R = r_output("weights_and_time")


def chicks():
    frame = real("datasets", "ChickWeight").astype({"Diet": str}).assign(row=np.arange(1, 579))
    frame = frame.assign(
        heavy=1 * (frame.weight > 40 + 7 * frame.Time + 30 * np.sin(frame.row)), wave=np.cos(frame.row)
    )
    return frame.assign(w=(1 + frame.row % 7) * (4.5 - 3 * frame.heavy))


@pytest.mark.parametrize("engine", ["fast", "statsmodels"])
@pytest.mark.parametrize("case", R["survey"], ids=lambda case: f"{case['response']}-{case['cluster']}")
def test_sampling_weights_give_what_svyglm_does(case, engine):
    formula = f"{case['response']} ~ C(Diet) + Time + wave"
    options = {"sample_weights": "w", "cluster": case["cluster"], "engine": engine}
    result = ss.stepwise(formula, chicks(), start="full", max_steps=0, **options)
    assert result.nobs == 578
    found = result.coefficients[["estimate", "std_error", "statistic", "pvalue"]]
    np.testing.assert_allclose(found, case["coefficients"], rtol=2e-6)
    np.testing.assert_allclose(result.coefficients[["ci_low", "ci_high"]], case["intervals"], rtol=1e-6)
    np.testing.assert_allclose(result.final_model.bse, found.std_error)
    removals = ss.drop1(formula, chicks(), **options).set_index("term")
    for table in (result.term_tests, removals.loc[result.term_tests.index]):
        np.testing.assert_allclose(table[["statistic", "df_denom", "pvalue"]], [*case["tests"].values()], rtol=2e-6)


@pytest.mark.parametrize("response", ["y", "event"])
def test_the_scale_of_sampling_weights_and_rows_of_no_weight_change_nothing(response):
    frame, formula = simulated(0), f"{response} ~ a + b + g"
    other = pd.concat([frame.assign(w=1e6 * frame.w), simulated(1, 20).assign(w=0)])
    one, two = (ss.stepwise(formula, own, sample_weights="w", criterion="bic") for own in (frame, other))
    pd.testing.assert_frame_equal(one.steps, two.steps)
    pd.testing.assert_frame_equal(one.validate(10).performance, two.validate(10).performance)


@pytest.mark.parametrize("case", R["newey_west"], ids=lambda case: f"{case['response']}-{case['lags']}")
def test_hac_errors_are_newey_and_wests_in_the_order_of_time(case):
    roads = real("datasets", "Seatbelts").assign(high=lambda own: 1 * (own.DriversKilled > 120))
    result = ss.stepwise(
        f"{case['response']} ~ kms + PetrolPrice + law",
        roads.sample(frac=1, random_state=0),
        **{"start": "full", "max_steps": 0, "time": "rownames", "cov_type": "HAC"},
        # The rule of thumb gives 4 for these 192 months.
        hac_lags=None if case["lags"] == 4 else case["lags"],
    )
    np.testing.assert_allclose(
        result.coefficients[["estimate", "std_error"]].T, [case["estimate"], case["std_error"]], rtol=1e-6
    )
    np.testing.assert_allclose(result.final_model.bse, case["std_error"], rtol=1e-6)


def test_rows_that_share_a_time_get_driscoll_and_kraays_errors():
    firms, formula = real("plm", "Grunfeld"), "inv ~ value + capital"
    result = ss.stepwise(formula, firms, start="full", max_steps=0, time="year", cov_type="HAC", hac_lags=3)
    settings = {"time": (firms.year - 1935).to_numpy(), "maxlags": 3, "use_correction": False}
    fit = smf.ols(formula, firms).fit(cov_type="hac-groupsum", cov_kwds=settings)
    np.testing.assert_allclose(result.coefficients.std_error, fit.bse)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"sample_weights": "w", "freq_weights": "f"}, "use one of them"),
        ({"sample_weights": "d"}, "negative"),
        ({"freq_weights": "w"}, "sample_weights"),
        ({"cov_type": "survey"}, "needs sample_weights"),
        ({"hac_lags": 2}, "HAC"),
        ({"cov_type": "HAC", "hac_lags": 10**9}, "hac_lags"),
        ({"cov_type": "HAC", "freq_weights": "f"}, "write the rows out"),
        ({"cov_type": "HAC", "cluster": "site"}, "cannot be combined"),
    ],
)
def test_what_cannot_apply_is_refused(options, said):
    with pytest.raises(ss.StepwiseError, match=said):
        ss.stepwise("y ~ a + b", simulated(0), **options)
