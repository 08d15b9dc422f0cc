"""Sentences that misled readers of real tables, and what stands in their place."""

import math
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import stepwise_stats as ss
from benchmarks import first_pages
from stepwise_stats.report import numbers
from tests.report import awkward
from tests.report.reading import number, page, rows, words
from tests.support import real, simulated

CHURN = "churn ~ contract + internet_service + multiple_lines + online_security + tenure + total_charges"
CURVE = "death ~ cr(bmi, df=3, constraints='center') + age + C(education)"


def fixed(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


def bullet(main, start):
    return next(words(item) for item in main.iter("li") if words(item).startswith(start))


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    data = real("modeldata", "wa_churn").dropna()
    result = fixed(CHURN, data)
    return data, result, page(result, tmp_path_factory.mktemp("churn"), validation=None, units={"total_charges": "$"})


@pytest.fixture(scope="module")
def smokers(tmp_path_factory):
    data = real("causaldata", "nhefs").eval("bmi = wt71 / (ht / 100) ** 2")
    result = fixed(CURVE, data)
    return data, result, page(result, tmp_path_factory.mktemp("smokers"), validation=None)


def test_no_phone_service_is_compared_only_among_customers_who_can_lack_a_phone(churn):
    data, result, main = churn
    assert set(data.query("multiple_lines == 'No phone service'")["internet_service"]) == {"DSL"}
    (shown,) = (row[-1] for row in rows(main, "effect-table") if row[0] == "No phone service")
    margin = result._assessment.margins.drivers["multiple_lines"].between("No", "No phone service", {})
    # A line with no phone is cheap, so the highest total charges are out of its reach too.
    able = data.query("internet_service == 'DSL'").nsmallest(margin.rows, "total_charges")
    assert 2000 < len(able) == margin.rows
    sides = [result.predict(able.assign(multiple_lines=level)).mean() for level in ("No", "No phone service")]
    assert shown == "{:.0%} → {:.0%}".format(*sides)


def test_tenure_rises_only_where_total_charges_allow(churn):
    data, result, main = churn
    tenths = data[["tenure", "total_charges"]].quantile(np.arange(1, 10) / 10, interpolation="higher")
    tenth = {name: tenths[name].to_numpy().searchsorted for name in tenths}
    seen = set(zip(tenth["tenure"](data["tenure"]), tenth["total_charges"](data["total_charges"]), strict=True))
    pairs = zip(tenth["tenure"](data["tenure"] + 20), tenth["total_charges"](data["total_charges"]), strict=True)
    able = data[np.array([pair in seen for pair in pairs]) & (data["tenure"] <= 52)]
    assert 0 < len(able) < 0.75 * (data["tenure"] <= 52).sum()
    sides = [result.predict(able.assign(tenure=able["tenure"] + step)).mean() for step in (0, 20)]
    assert "goes from {:.0%} to {:.0%}".format(*sides) in bullet(main, "tenure")


def test_a_comparison_that_no_customer_could_have_is_left_out_and_explained(churn):
    main = churn[2]
    assert "No internet service" not in words(main.get_element_by_id("effect-table"))
    assert "internet_service (No vs DSL) never changes without online_security" in words(main)


def test_a_reversed_effect_names_its_unadjusted_figure_and_the_term_that_turns_it(churn):
    data, _, main = churn
    alone = np.exp(2000 * smf.logit("I(1 * (churn == 'Yes')) ~ total_charges", data).fit(disp=0).params.iloc[1])
    said = bullet(main.get_element_by_id("disagreements"), "total_charges, per increase of $2,000")
    assert f"points the other way (the odds are {1 - alone:.0%} lower), chiefly because it goes with tenure" in said


def test_new_houses_cost_more_on_average_and_less_like_for_like(tmp_path):
    houses = real("mosaicData", "SaratogaHouses")
    result = fixed("price ~ livingArea + landValue + newConstruction + waterfront", houses)
    main = page(result, tmp_path, validation=None, units={"price": "$"}, rows="houses")
    gap = houses.groupby("newConstruction")["price"].mean().diff().iloc[-1]
    slopes = result.coefficients["estimate"]
    said = bullet(main, "newConstruction")
    assert f"${round(-slopes['newConstruction[T.Yes]'], -3):,.0f} lower" in said
    assert f"${round(gap, -3):,.0f} higher), chiefly because it goes with livingArea" in said
    said = bullet(main, "waterfront")
    assert f"${round(slopes['waterfront[T.Yes]'], -4):,.0f} higher" in said and "rests on 15 of the houses" in said
    assert "averaged $212,000" in words(main) and not re.search(r"\d \$", words(main))


def test_a_u_shape_is_told_as_one_with_its_joint_test_and_its_curve(smokers):
    data, result, main = smokers
    said, fit = bullet(main, "bmi"), smf.logit(CURVE, data).fit(disp=0)
    points = re.findall(r"(\d+)% at (\d+\.?\d*\b)", said)
    assert "falls, then rises" in said and len(points) == 3
    assert [int(risk) for risk, _ in points] == [
        round(100 * fit.predict(data.assign(bmi=float(x))).mean()) for _, x in points
    ]
    assert f"{result.adjusted.term_pvalue[result.adjusted.index.str.contains('bmi')].iloc[0]:.3f}" in said
    assert main.get_element_by_id("plot-effects") is not None


def test_a_column_and_its_square_are_tested_together(tmp_path):
    frame = awkward.normal(200, ["x", "z"])
    frame = awkward.with_outcome(frame, frame["z"] - frame["x"] ** 2 / 6)
    joint = smf.ols("y ~ x + I(x**2) + z", frame).fit().f_test(np.eye(4)[1:3]).pvalue
    said = bullet(page(fixed("y ~ x + I(x**2) + z", frame), tmp_path, validation=None), "x:")
    assert "rises, then falls" in said and f"p = {joint:.3f}" in said


def test_a_basis_column_has_no_odds_ratio(smokers):
    _, result, main = smokers
    ratios = {row[0]: row[-1] for row in rows(main, "coefficients")}
    assert {ratio for name, ratio in ratios.items() if "bmi" in name} == {""} and ratios["age"]
    widths = {
        line.split()[0][:3]: len(re.findall(r" -?\d\.\d+", line)) for line in result.summary().splitlines() if line
    }
    assert widths["cr("] == 4


def test_the_equation_can_be_worked_from_the_page_knots_included(smokers):
    data, result, main = smokers
    cells = {
        words(row[0]): [*map(str.strip, row[1].itertext())] for row in main.get_element_by_id("sum").findall("tbody/tr")
    }
    assert "knots at" in cells["bmi"][0]

    def arithmetic(text):
        text = text.replace("−", "-").replace("\u00a0", " ").replace("≤", "<=")
        return text.replace(" t³", "*t**3").replace(" t²", "*t**2").replace(" t", "*t")

    for _, case in data.iloc[::200].iterrows():
        total = number(cells["Constant"][0]) + number(cells["age"][0].split(" × ")[0]) * case["age"]
        total += number(
            dict(level.split(":") for level in cells["education"][0].split("; "))[str(int(case["education"]))]
        )
        for where, t, value in (
            re.fullmatch("for (.*), with t = (.*): (.*)", line).groups() for line in cells["bmi"][1:]
        ):
            if eval(arithmetic(where), {"x": case["bmi"]}):
                total += eval(arithmetic(value), {"t": eval(arithmetic(t), {"x": case["bmi"]})})
        assert 1 / (1 + math.exp(-total)) == pytest.approx(
            result.predict(case.to_frame().T.infer_objects()).iloc[0], rel=2e-3
        )


def test_a_tiny_level_is_the_base_of_neither_the_effects_nor_the_equation(tmp_path):
    houses = real("modeldata", "ames")
    main = page(fixed("Sale_Price ~ Neighborhood", houses), tmp_path, validation=None)
    means = houses.groupby("Neighborhood")["Sale_Price"].mean()
    assert means.index[0] == "Bloomington_Heights" and rows(main, "effect-table")[0] == [
        "Neighborhood, against North_Ames"
    ]
    constant, levels = (row[1] for row in rows(main, "sum"))
    assert number(constant) == pytest.approx(means["North_Ames"], abs=1) and "North_Ames: 0;" in levels
    assert f"Veenker: {means['Veenker'] - means['North_Ames']:,.0f}" in levels


def test_a_rare_outcome_is_not_told_as_from_1_to_1_percent(tmp_path):
    frame = pd.DataFrame({"flag": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [9930, 70, 9900, 100]})
    assert "from 0.7% to 1.0%" in words(
        page(ss.stepwise("y ~ flag", frame, freq_weights="n"), tmp_path, validation=None)
    )
    assert numbers.percents([0.00004, 0.00009]) == ["0.004%", "0.009%"]


def test_a_year_has_no_comma(tmp_path):
    result = fixed("np.log(Sale_Price) ~ bs(Year_Built, df=4) + Year_Remod_Add", real("modeldata", "ames")[:300])
    for template in ("analyst", "brief", "paper"):
        text = words(page(result, tmp_path, template, validation=None))
        assert re.search(r"19[5-9]\d", text) and not re.search(r"\b(1,9|2,00)\d\d?\b", text)
    assert not any("," in tick.get_text() for ax in result.plot("effects").axes for tick in ax.get_xticklabels())


def test_page_one_counts_the_firm_drivers_and_not_the_exact_model(job, tmp_path):
    result, content = job("birthwt")
    shares = result.validate(20).inclusion.query("selected")["frequency"]
    main = page(result, tmp_path, **content)
    assert f"firm in reruns{(shares >= 0.8).sum()} of {len(shares)}" in words(main).replace("reruns ", "reruns")
    assert "exact model" not in words(main)


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    """Weighted and dated, with more events later than the model expects."""
    data = simulated(5, 600).assign(day=pd.date_range("2020-01-01", periods=600))[["event", "a", "b", "f", "day"]]
    data.loc[400::4, "event"] = 1
    result = ss.stepwise("event ~ . - f", data[:400], freq_weights="f", holdout=data[400:], include=["a", "b"])
    result.validate(10)
    policy = {"max_observed_to_predicted": 1.1}
    return data, result, page(result, tmp_path_factory.mktemp("loans"), "regulatory", policy=policy)


def test_observed_and_predicted_are_on_page_one_and_a_policy_can_bound_them(loans, tmp_path):
    data, result, main = loans
    later = data[400:]
    observed, predicted = (np.average(values, weights=later["f"]) for values in (later["event"], result.predict(later)))
    assert rows(main, "summary-samples")[-1][4:6] == [f"{observed:.1%}", f"{predicted:.1%}"]
    assert rows(main, "policy") == [
        ["Observed over predicted", "≤ 1.1", f"{observed / predicted:.2f}", "Holdout", "Breached"]
    ]
    assert f"predicted {predicted:.0%} on average, and {observed:.0%} was observed" in words(page(result, tmp_path))
    watched = result.monitor(later).report(tmp_path / "m.html", policy={"max_observed_to_predicted": 1.1})
    assert f"{observed / predicted:.3f}" in watched.read_text(encoding="utf-8")


def test_each_sample_has_its_rows_weight_events_and_dates(loans):
    data, result, main = loans
    training, corrected, _ = rows(main, "summary-samples")
    assert training[1:4] == ["400", f"{data['f'][:400].sum()}", f"{data['event'][:400].sum()}"]
    assert "Training, 2020-01-01 to 2021-02-03; Holdout, 2021-02-04 to 2021-08-22" in words(main)
    assert corrected[2] == f"{2 * result.validate(10).performance.corrected['auc'] - 1:.3f}"


def test_the_hosmer_lemeshow_test_names_its_rows(smokers):
    assert re.search("Hosmer-Lemeshow[^;]*, on the 1,629 training rows", words(smokers[2]))


def test_a_validator_reads_a_validators_words_and_no_challenger_twice(loans):
    main = loans[2]
    assert [lay for lay in ("coin toss", "surprise", "mimic", "Not provided ·") if lay in words(main)] == []
    assert "Area under the ROC curve" in words(main)
    assert "have the same terms as the final model" in words(main) and not main.xpath(".//*[@id='challenger-table']")


def test_the_move_log_is_left_out_unless_asked_for_and_is_then_folded(tmp_path):
    result = ss.stepwise("y ~ .", ss.datasets.hald())
    assert not page(result, tmp_path, validation=None).xpath(".//*[@id='log']")
    assert page(result, tmp_path, validation=None, detail="full").xpath(".//details[not(@open)]//*[@id='log']")


@pytest.mark.parametrize("job", [first_pages.JOBS[0], first_pages.JOBS[-1]], ids=lambda job: job[1])
def test_first_pages_say_what_statsmodels_does(job, tmp_path):
    checked, faults = first_pages.check(*job, tmp_path)
    assert checked >= 10 and faults == []
