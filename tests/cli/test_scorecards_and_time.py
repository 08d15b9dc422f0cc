"""The flags, config keys and selector parameters of scorecards, sampling weights and time give what Python does."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer

import stepwise_stats as ss

LOANS = "default ~ credit_score + income + utilization + housing"
SERIES = "loss_rate ~ lag(loss_rate) + lag(gdp_growth, 1) + lag(gdp_growth, 2) + diff(unemployment)"
CASES = {
    "scorecard": (
        LOANS,
        "--bins * income:special=-1,-2:max_bins=3:trend=- utilization:cuts=0.3,0.6 --min-iv 0.02 --sample-weights w "
        "--scorecard points=500 pdo=40 --grades A=0.1 B=1 --signs housing=any",
        'bins."*" = true\nbins.income = { special = [-1, -2], max_bins = 3, trend = "-" }\n'
        "bins.utilization.cuts = [0.3, 0.6]\n"
        'min_iv = 0.02\nsample_weights = "w"\nscorecard = { points = 500, pdo = 40 }\ngrades = { A = 0.1, B = 1 }\n'
        'signs.housing = "any"',
    ),
    "all columns": (LOANS, "--bins --grades 0.1,0.2 --time none", "bins = true\ngrades = [0.1, 0.2]\ntime = false"),
    "series": (
        SERIES,
        "--time quarter --cov-type HAC --hac-lags 2 --one-of growth=lag(gdp_growth,1),lag(gdp_growth,2)",
        'time = "quarter"\ncov_type = "HAC"\nhac_lags = 2\none_of.growth = ["lag(gdp_growth,1)", "lag(gdp_growth,2)"]',
    ),
}


def table(formula):
    return ss.datasets.quarters(50) if formula == SERIES else ss.datasets.loans(500).assign(w=[1.5, 4] * 250)


@pytest.mark.parametrize("case", CASES)
def test_flags_and_config_run_replay_and_score_as_python_does(cli, case):
    (formula, flags, text), data = CASES[case], table(CASES[case][0])
    data.to_csv("data.csv", index=False)
    Path("model.toml").write_text(f'data = "data.csv"\nformula = "{formula}"\n[options]\n{text}')
    result = ss.stepwise(formula, data, **tomllib.loads(text))
    cli("run", "data.csv", formula, *flags.split(), "--save", "flags.json")
    cli("run", "--config", "model.toml", "--save", "config.json")
    assert (
        ss.load("flags.json").options == ss.load("config.json").options == ss.load(result.save("python.json")).options
    )
    cli("replay", "flags.json", "data.csv")
    cli("monitor", "flags.json", "data.csv")
    cli("score", "flags.json", "data.csv", "-o", "scored.csv")
    np.testing.assert_allclose(pd.read_csv("scored.csv").prediction, result.predict(data))


def test_score_and_sql_give_grades_and_reasons(cli):
    data = table(LOANS)
    data.to_csv("data.csv", index=False)
    result = ss.stepwise(LOANS, data, bins=True, grades={"A": 0.1, "B": 1})
    cli("score", result.save("run.json"), "data.csv", "-o", "scored.csv", "--kind", "grade", "--reasons", 2)
    expected = pd.concat([result.predict(data, kind="grade"), result.reasons(data, 2)], axis=1).fillna("")
    assert (
        pd.read_csv("scored.csv", keep_default_na=False)[expected.columns].to_numpy().tolist()
        == expected.to_numpy().tolist()
    )
    printed = cli("sql", "run.json", "--table", "t", "--kind", "points", "--reasons", 2).out
    assert result.to_sql("t", kind="points", reasons=2) in printed


def test_a_transformer_is_code_that_a_config_or_a_replay_must_be_given(cli):
    run = ("fish.csv", "--prepare", "sklearn.impute:SimpleImputer")
    data = ss.datasets.fish().select_dtypes("number")
    data.to_csv("fish.csv", index=False)
    cli("run", run[0], "weight ~ .", *run[1:], "--save", "run.json")
    assert ss.load("run.json").selected == ss.stepwise("weight ~ .", data, prepare=SimpleImputer()).selected
    assert "--prepare" in cli("replay", "run.json", "fish.csv", status=1).err
    cli("replay", "run.json", *run)
    Path("model.toml").write_text(f'data = "fish.csv"\nformula = "weight ~ ."\nprepare = "{run[2]}"')
    assert "--trust" in cli("run", "--config", "model.toml", status=1).err
    cli("run", "--config", "model.toml", "--trust")
    assert "Cannot load" in cli("run", "fish.csv", "weight ~ .", "--prepare", "sklearn:Nothing", status=1).err


@pytest.mark.parametrize(
    "options",
    [
        {"bins": True, "min_iv": 0.05},
        {"sample_weights": "w"},
        {"one_of": {"s": ["credit_score", "utilization"]}},
        {"time": "date"},
    ],
    ids=str,
)
def test_the_selector_takes_them_too(options):
    data = table(LOANS)
    columns = ["credit_score", "utilization", "amount", *(own for own in options.values() if isinstance(own, str))]
    selector = ss.StepwiseSelector(**options).fit(data[columns], data.default)
    assert {*selector.get_feature_names_out()} == {
        *ss.stepwise("default ~ .", data[[*columns, "default"]], **options).selected
    }
