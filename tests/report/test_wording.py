"""Documents name what the model has, and their sentences agree with one another."""

import re

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf

import stepwise_stats as ss
from stepwise_stats.report.writers import columns, tree
from tests.report.reading import number, page, rows, words
from tests.report.test_true_sentences import fixed
from tests.support import real


@pytest.fixture(scope="module")
def patients():
    return real("survival", "gbsg")


def normal(size, names, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(size, len(names))), columns=list(names))


@pytest.mark.parametrize(
    ("time", "status", "units", "label"),
    [
        ("np.minimum(rfstime,1826)", "status*(rfstime<=1826)", {}, "Follow-up, censored at 1,826 (days)"),
        ("rfstime/365.25", "status", {"rfstime/365.25": "years"}, "Follow-up / 365.25 (years)"),
        ("rfstime/365.25", "status", {}, "Follow-up / 365.25"),
    ],
)
def test_table_1_has_the_models_own_time(patients, time, status, units, label):
    result = fixed(f"Surv({time}, {status}) ~ nodes", patients)
    text = {"labels": {"rfstime": "Follow-up", "status": "Death"}, "units": {"rfstime": "days"} | units}
    row = result.table("baseline", validation=None, **text).splitlines()[4].split(" | ")
    values, event = (eval(code, {"np": np}, dict(patients)) for code in (time, status))
    assert row[0] == f"| {label}"
    for cell, own in zip(row[1:], [values, values[event == 0], values[event == 1]], strict=True):
        printed = cell.strip(" |)").replace(" (", " to ").split(" to ")
        assert [*map(number, printed)] == pytest.approx(np.percentile(own, [50, 25, 75]), abs=values.std() / 20)
    assert result.methods(validation=None, **text).startswith("The outcome, Death, is")


@pytest.mark.parametrize(
    ("left", "text", "name"),
    [
        ("Surv(rfstime, status)", {}, "status = 1"),
        ("Surv(rfstime, status)", {"labels": {"status": "status"}}, "status"),
        ("status", {"labels": {"status": "status"}}, "status"),
        ("Surv(rfstime, grade == 1)", {"levels": {"grade": {1: "Low"}}}, "grade = Low"),
        ("Surv(rfstime, grade == 2)", {"labels": {"grade": "Grade"}}, "Grade = 2"),
        ("I(grade == 3)", {"levels": {"grade": {1: "Low", 3: "High"}}}, "grade = High"),
        ("Surv(np.minimum(rfstime, 900), (two == 2) * (rfstime <= 900))", {"labels": {"two": "Death"}}, "Death"),
    ],
)
def test_the_outcome_goes_by_its_label_and_its_levels(patients, left, text, name):
    result = fixed(f"{left} ~ nodes", patients.assign(two=patients["status"] + 1))
    assert result.methods(validation=None, **text).startswith(f"The outcome, {name}, is")


def test_firm_factors_are_not_passed_off_as_a_stable_list_or_as_proven(tmp_path):
    data = normal(300, "abcdefghijklmnopqrsy")
    # Exactly uncorrelated, so that only resamples choose the noise, and c has a t of about 2.5.
    data[:] = np.linalg.qr(data - data.mean())[0]
    data["y"] += data["a"] + data["b"] + 0.15 * data["c"]
    result = ss.stepwise("y ~ .", data)
    validation = result.validate(20)
    assert validation.inclusion.query("selected")["frequency"].min() >= 0.8
    assert validation.models.query("selected")["frequency"].sum() < 0.2
    vague = result.adjusted.query("term_pvalue >= 0.05").index
    brief = words(page(result, tmp_path, "brief"))
    assert "A factor is firm if it came back in at least 80%" in brief and "list as a whole is unstable" in brief
    assert len(vague) == 1 and f"what {vague[0]} adds could still be chance" in brief
    assert "but the model as a whole in" in words(page(result, tmp_path, "paper"))


@pytest.mark.parametrize(
    ("slope", "said"), [(1, "no one other factor accounts"), (4, "chiefly because it goes with a")]
)
def test_a_chief_cause_accounts_for_most_of_the_gap(tmp_path, slope, said):
    data = normal(400, "xabcy")
    data["x"] += data["a"] + data["b"] + data["c"]
    data["y"] += slope * data["a"] + data["b"] + data["c"]
    fit = smf.ols("y ~ x + a + b + c", data).fit().params
    shares = np.array([fit[name] * smf.ols(f"{name} ~ x", data).fit().params["x"] for name in "abc"])
    assert (shares.max() / shares.sum() > 0.5) == (slope == 4)
    listed = page(fixed("y ~ x + a + b + c", data), tmp_path, validation=None).get_element_by_id("disagreements")
    assert said in next(words(item) for item in listed if words(item).startswith("x,"))


def test_a_paper_gives_the_holdouts_slope_and_explains_its_curves_and_intervals(patients, tmp_path):
    early, late = patients[::2], patients[1::2]
    result = ss.stepwise("status ~ bs(age, df=4) + nodes", early, include=["bs(age, df=4)"], holdout=late)
    result.validate(10)
    main = page(result, tmp_path, "paper", source="From a trial")
    slope = smf.logit("status ~ z", late.assign(z=result.predict(late, kind="link"))).fit(disp=0).params["z"]
    said = words(main.get_element_by_id("results-paragraph"))
    assert f"calibration slope of {slope:.3f} (95% CI" in said and "The one freely chosen predictor came" in said
    assert "can be lopsided" in words(main.get_element_by_id("effect-table"))
    assert "5th and 95th percentiles" in words(main.get_element_by_id("plot-effects"))


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("bs(age, df=4)", "cubic B-spline"),
        ("bs(age, df=3, degree=1)", "linear B-spline"),
        ("cr(age, df=4)", "restricted cubic spline"),
        ("cr(age, df=3, constraints='center')", "restricted cubic spline"),
        ("cc(age, df=4)", "cyclic cubic spline"),
    ],
)
def test_the_methods_give_each_splines_kind_and_degrees_of_freedom(patients, code, kind):
    df = np.linalg.matrix_rank(patsy.dmatrix(code, patients)) - 1
    assert f"is a {kind} with {df} degrees of freedom." in fixed(f"size ~ {code}", patients).methods(validation=None)


def test_the_equation_says_what_a_gap_adds_and_why_its_constant_differs(tmp_path):
    data = normal(300, "xy").assign(
        g=["b", "c", "c"] * 100, h=["a"] + ["b"] * 9 + ["b", "c"] * 145, stage=[1, 1, 2] * 100
    )
    data["stage"] = np.random.default_rng(0).permutation(data["stage"])
    data.loc[:2, "g"], data.loc[280:, "stage"] = None, np.nan
    result = fixed("y ~ g + h + stage", data, missing="flag")
    main = page(result, tmp_path, validation=None, levels={"stage": {1: "T1", 2: "T2"}}, source="From a trial")
    added = dict(level.split(": ") for level in dict(rows(main, "sum"))["g"].split("; "))
    gap, base = result.predict(data[:2].assign(g=[None, "b"], h="b", stage=1))
    assert number(added["(missing)"]) == pytest.approx(gap - base, rel=1e-3) and gap != base
    assert "h is measured from the commonest level here" in words(main.get_element_by_id("sum"))
    assert "missing vs T1" in words(main) and "From a trial. The analysis" in words(main)


def test_a_term_with_two_bins_says_which_is_against_which():
    result = fixed("deny ~ phist", real("AER", "HMDA"), bins=True)
    assert "| phist, yes vs no" in result.table("effects", validation=None)


def test_a_name_that_ends_a_sentence_takes_no_second_stop():
    body = tree.parse(
        "<p><strong>Overtime?.</strong> It goes with <em>Why?</em>. See <code>a?.</code> or <em>b</em>.</p>"
    )
    assert body.text == "Overtime? It goes with Why? See a?. or b."


def test_a_few_levels_stay_on_one_page_with_their_factor():
    plain, level = "<tr><td>Age</td></tr>", '<tr><td class="indent">Low</td></tr>'
    table = f'<table><tbody><tr class="group"><td>Stage</td></tr>{level * 4}{plain * 12}</tbody></table>'
    assert columns.ties(tree.parse(table).find("table"))[:6] == [True] * 4 + [False] * 2


def test_an_equation_whose_many_slopes_share_a_row_has_each_of_them_once(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 16))).add_prefix("x")
    frame["y"] = frame.sum(axis=1) + rng.normal(size=200)
    page = ss.stepwise("y ~ .", frame).report(tmp_path / "r.html", validation=None).read_text(encoding="utf-8")
    equation = re.search(r"The whole equation.*?</table>", page, re.DOTALL)[0]
    assert "The numbers" in equation and sorted(re.findall(r"×\s(x\d+)", equation)) == sorted(frame.columns[:-1])
