"""Each family's search against R's, which tests/reference/families.R ran."""

import re

import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from tests.support import moves, r_output, real

R = r_output("families")


def in_python(text):
    text = re.sub(r"\b(log|ceil)(?:ing)?\(", r"np.\1(", text)
    return text.replace("factor(", "C(")


def key(name):
    """One spelling for R's and patsy's name of a coefficient or a move."""
    name = (
        re.sub(r"\[T\.|\]|np\.|\(Intercept\)", "", name.replace("factor(", "C("))
        .replace("Intercept", "")
        .removesuffix(".0")
    )
    return frozenset(name.split(":"))


def assert_same(ours, theirs, tolerance):
    assert {key(name): value for name, value in ours.items()} == pytest.approx(
        {key(name): value for name, value in theirs.items()}, rel=tolerance, abs=tolerance / 100
    )


def searched(case, **options):
    data = real(case["package"], {"lung": "cancer"}.get(case["name"], case["name"]))
    data = data.query(case["rows"]) if "rows" in case else data
    settings = {name: case[name] for name in ("model", "direction", "criterion")}
    return ss.stepwise(in_python(case["formula"]), data, missing="drop", **settings, **options), data


@pytest.mark.parametrize("case", R["searches"], ids=lambda case: f"{case['model']}-{case['name']}-{case['direction']}")
def test_the_path_and_the_final_model_are_rs(case):
    result, data = searched(case)
    assert [(move[0], key(move[1:])) for move in moves(result)] == [(move[0], key(move[1:])) for move in case["moves"]]
    assert result.steps["score"].tolist() == pytest.approx(case["scores"], abs=1e-6)
    assert_same(result.coefficients["estimate"], case["estimates"], 1e-5)
    assert_same(result.coefficients["std_error"], case["errors"], 1e-5)
    if "theta" in case:
        assert 1 / result.dispersion == pytest.approx(case["theta"], rel=1e-6)
    if "deviance_explained" in case and "deviance_explained" in result.steps and "theta" not in case:
        assert result.steps["deviance_explained"].iloc[-1] == pytest.approx(case["deviance_explained"], abs=1e-8)
    if case["model"] != "cox":
        return
    residuals, performance = result.diagnostics.residuals, result.samples.performance.iloc[0]
    error = result.samples.scored["training"].concordance[1].size
    assert [result.steps["c_index"].iloc[-1], performance["c_index"]] == pytest.approx([case["c_index"]] * 2, abs=1e-10)
    assert error == pytest.approx(case["c_error"] * (result.nobs / (result.nobs - 1)) ** 0.5, rel=1e-6)
    assert result.predict(data.loc[residuals.index[:5]], at=case["at"]).tolist() == pytest.approx(
        case["risks"], rel=1e-6
    )
    assert residuals["residual"][:5].tolist() == pytest.approx(case["martingale"], abs=1e-6)
    assert residuals["standardized"][:5].tolist() == pytest.approx(case["deviance"], abs=1e-6)
    assert_same(
        result.diagnostics.proportional_hazards["statistic"].rename({"(all terms)": "GLOBAL"}), case["zph"], 1e-5
    )


def fixed(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


def test_a_logit_of_shares_is_quasibinomial_with_a_sandwich():
    result = fixed("I(Catholic / 100) ~ Fertility + Agriculture + Education", real("datasets", "swiss"), model="logit")
    assert (result.model, result.options.criterion) == ("logit", "pvalue")
    assert_same(result.coefficients["estimate"], R["fixed"]["fractional"]["estimates"], 1e-7)
    assert_same(pd.Series(result.final_model.bse), R["fixed"]["fractional"]["errors"], 1e-6)


@pytest.mark.parametrize(
    ("name", "table", "formula", "options"),
    [
        ("cox_clustered", ("survival", "retinopathy"), "Surv(futime, status) ~ trt + risk + laser", {"cluster": "id"}),
        ("cox_robust", ("survival", "retinopathy"), "Surv(futime, status) ~ trt + risk + laser", {"cov_type": "HC0"}),
        ("poisson_clustered", ("MASS", "epil"), "y ~ trt + lbase + V4", {"cluster": "subject", "cov_type": "CR1"}),
        ("poisson_hc3", ("MASS", "epil"), "y ~ trt + lbase + V4", {"cov_type": "HC3"}),
        ("gamma_hc0", ("MASS", "Cars93"), "Price ~ Horsepower + Type", {"cov_type": "HC0"}),
    ],
)
def test_robust_errors_are_rs(name, table, formula, options):
    result = fixed(formula, real(*table), model=name.partition("_")[0], **options)
    assert_same(result.coefficients["std_error"], R["fixed"][name], 1e-5)
    assert np.asarray(result.final_model.bse) == pytest.approx(result.coefficients["std_error"].to_numpy())


def test_gamma_terms_get_f_tests():
    result = fixed("Price ~ Horsepower + Type", real("MASS", "Cars93"), model="gamma")
    assert result.term_tests["pvalue"].tolist() == pytest.approx(R["fixed"]["gamma_f"], rel=1e-6)


INFERENCE = r_output("family_inference")
SEIZURES, CARS, SIZE = "y ~ lbase + V4 + offset(np.log(age))", ("MASS", "Cars93"), "Horsepower + Width"
MAKERS, SAMPLED = {"cluster": "Manufacturer"}, {"sample_weights": "Weight"}
MODELS = {
    "poisson_cr2": (("MASS", "epil"), SEIZURES, {"cluster": "subject"}),
    "negbin_cr2": (("MASS", "epil"), SEIZURES, {"cluster": "subject"}),
    "gamma_cr2": (CARS, f"Price ~ {SIZE}", MAKERS),
    "logit_cr2": (CARS, f"I(Min.Price / Price) ~ {SIZE}", MAKERS),
    "poisson_survey": (CARS, f"Passengers ~ {SIZE} + offset(np.log(Length))", SAMPLED),
    "gamma_survey": (CARS, f"Price ~ {SIZE}", SAMPLED | MAKERS),
    "logit_survey": (CARS, f"I(Min.Price / Price) ~ {SIZE}", SAMPLED | MAKERS),
    "poisson_firth": (("MASS", "ships"), "incidents ~ type + period + offset(np.log(service))", {}),
    "cox_matched": (("datasets", "infert"), "Surv(0 * age, case) ~ spontaneous + induced + strata(stratum)", {}),
    "cox_day_0": (("survival", "flchain"), "Surv(futime, death) ~ age + kappa + `lambda` + strata(sex, mgus)", {}),
}


@pytest.mark.parametrize("name", MODELS)
def test_clustered_sampled_separated_and_matched_models_are_rs(name):
    source, formula, options = MODELS[name]
    data = real(*source).query("service > 0 and year < 70") if "ships" in source else real(*source)
    found = fixed(formula, data, model=name.partition("_")[0], **options).coefficients
    for column, expected in INFERENCE["models"][name].items():
        assert found[column].tolist() == pytest.approx(expected, rel=1e-5), column


@pytest.mark.parametrize(("model", "test"), [(m, test) for m, own in INFERENCE["tests"].items() for test in own])
def test_each_test_for_entry_is_rs(model, test):
    left, terms, data = "Days", ["Eth", "Age", "Lrn"], real("MASS", "quine")
    if model == "cox":
        left, terms, data = "Surv(time, status)", ["karno", "celltype", "age"], real("survival", "veteran")
    rule = {"model": model, "direction": "forward", "criterion": "pvalue", "enter_test": test}
    for term, expected in zip(terms, INFERENCE["tests"][model][test], strict=True):
        result = ss.stepwise(f"{left} ~ {' + '.join(terms)}", data, start=[*{*terms} - {term}], **rule)
        assert result.candidates["statistic"].iloc[0] == pytest.approx(expected, rel=1e-5)
