"""The paper, the brief, and the tables and methods that can be taken out of them."""

import re
import shutil
import subprocess

import lxml.html
import numpy as np
import pandas as pd
import pypdf
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import stepwise_stats as ss
from stepwise_stats.cli import main as command
from stepwise_stats.report.excerpts import TABLES
from stepwise_stats.report.views.levels import reading_order
from tests.report import awkward
from tests.report.reading import number, page, rows, text_of, words
from tests.support import real

NAMES = {"labels": {"glu": "Glucose", "type": "Diabetes"}, "units": {"glu": "mg/dl"}}


@pytest.fixture(scope="module")
def pima(tmp_path_factory):
    data, later = real("MASS", "Pima.tr"), real("MASS", "Pima.te")
    result = ss.stepwise("type ~ glu + bmi + ped + age + bp", data, holdout=later)
    result.validate(10)
    main = page(result, tmp_path_factory.mktemp("pima"), "paper", thresholds=[0.2, 0.5], **NAMES)
    return result, main, data, later.assign(y=1 * (later["type"] == "Yes"), risk=result.predict(later))


def figures(text):
    return [number(figure) for figure in re.findall(r"−?[\d.]*\d", text)]


def test_thresholds_and_net_benefit_equal_their_definitions(pima):
    result, main, _, later = pima

    def benefit(cut):
        flagged = later["y"][later["risk"] >= cut]
        return (flagged.sum() - (1 - flagged).sum() * cut / (1 - cut)) / len(later)

    for cut, row in zip([0.2, 0.5], rows(main, "thresholds"), strict=True):
        (tn, fp), (fn, tp) = metrics.confusion_matrix(later["y"], later["risk"] >= cut)
        for cell, (right, wrong) in zip(row[2:6], [(tp, fn), (tn, fp), (tp, fp), (tn, fn)], strict=True):
            expected = [right / (right + wrong), *proportion_confint(right, right + wrong, method="wilson")]
            assert figures(cell) == [round(100 * share) for share in expected]
        assert row[6] == f"{benefit(cut):.3f}"
    model, everyone, _ = result.plot("decision").axes[0].lines
    cuts, rate = np.asarray(model.get_xdata()), later["y"].mean()
    np.testing.assert_allclose(model.get_ydata(), [*map(benefit, cuts)], atol=1e-12)
    np.testing.assert_allclose(everyone.get_ydata(), rate - (1 - rate) * cuts / (1 - cuts), atol=1e-12)


def test_table_one_is_by_outcome_and_by_sample(pima):
    _, main, data, later = pima
    parts = [data, data.query("type == 'No'"), data.query("type == 'Yes'"), later]
    shown = {row[0]: row[1:] for row in rows(main, "baseline")}
    assert [figures(cell) for cell in shown["Glucose (mg/dl)"]] == [
        part["glu"].quantile([0.5, 0.25, 0.75]).round().tolist() for part in parts
    ]
    assert shown["Diabetes"][::3] == ["68 (34%)", "109 (33%)"]
    assert rows(main, "flow")[1:] == [
        ["Used to develop the model", "200", "68"],
        ["Scored in the Holdout sample", "332", "109"],
    ]


def test_every_performance_figure_has_an_interval_near_the_textbook_one(pima):
    _, main, _, later = pima
    shown = {row[0]: row[1:] for row in rows(main, "accuracy")}
    assert {len(figures(cell)) for cells in shown.values() for cell in cells if cell != "–"} == {3}
    errors = (later["risk"] - later["y"]) ** 2
    reach = 1.96 * errors.sem()
    assert figures(shown["Brier score"][-1]) == pytest.approx(
        errors.mean() + np.array([0, -reach, reach]), abs=reach / 5
    )
    assert figures(shown["Observed / expected"][-1])[0] == round(later["y"].sum() / later["risk"].sum(), 3)


def test_the_calibration_curve_is_a_spline_refit(pima):
    result, _, _, later = pima
    curve, logit = result._assessment.accuracy.calibration["holdout"], sm.families.links.Logit()
    knots = np.quantile(z := logit(later["risk"]), [0.05, 0.35, 0.65, 0.95]).tolist()
    formula = f"y ~ 0 + cr(z, knots={knots[1:3]}, lower_bound={knots[0]}, upper_bound={knots[3]})"
    fit = smf.glm(formula, later.assign(z=z), family=sm.families.Binomial()).fit()
    expected = fit.get_prediction(pd.DataFrame({"z": logit(curve["predicted"])})).summary_frame()
    np.testing.assert_allclose(curve[["observed", "low", "high"]], expected.drop(columns="mean_se"), atol=1e-4)


def test_the_brief_has_no_statistical_term(pima, tmp_path):
    lay = [
        words(page(result, tmp_path, "brief")) for result in (pima[0], ss.stepwise("weight ~ .", ss.datasets.fish()))
    ]
    jargon = r"\b(odds|AUC|AIC|R²|p =|interval|coefficient|regression|resample|bootstrap|deviation|calibrat|fold)"
    assert re.findall(jargon, " ".join(lay), re.IGNORECASE) == []
    assert "glu counts most in predicting" in lay[0]


def test_a_small_study_is_called_thin_and_its_codes_and_counts_are_spelt_out(job, tmp_path):
    result, content = job("birthwt")
    assert result.adjusted.term_pvalue.min() > 0.05
    assert "The evidence is thin" in words(page(result, tmp_path, "brief", **content))
    assert "| Smoking (no = 0, yes = 1) |" in result.table("equation", **content)
    once = (real("MASS", "birthwt")["ptl"] == 1).sum()
    assert f"| &emsp;1 | {once} ({once / 189:.0%}) |" in result.table("baseline", **content)


def test_the_brief_shows_the_extremes_of_many_levels_and_not_just_the_commonest(tmp_path):
    houses = real("modeldata", "ames")
    means = houses.groupby("Neighborhood")["Sale_Price"].agg(["mean", "size"]).query("size >= 0.02 * 2930")["mean"]
    answer = page(ss.stepwise("Sale_Price ~ Neighborhood", houses), tmp_path, "brief", validation=None)
    high, low = (f"{round(means[name], -3):,.0f} for {name}" for name in (means.idxmax(), means.idxmin()))
    assert f"({high}, against {low})" in words(answer.get_element_by_id("answer"))


@pytest.mark.parametrize(("table", "outcome"), [("wa_churn", "churn"), ("ames", "Sale_Price")])
def test_the_brief_takes_two_pages_and_the_report_eight(table, outcome, tmp_path):
    result = ss.stepwise(f"{outcome} ~ . - rownames", real("modeldata", table))
    result.validate(2, "bootstrap")
    for template, most in {"brief": 2, "analyst": 8}.items():
        assert len(pypdf.PdfReader(result.report(tmp_path / "a.pdf", template)).pages) <= most


def test_a_table_has_the_cells_of_the_document_in_every_format(pima):
    result, main, *_ = pima
    expected = rows(main, "effect-table")
    html = lxml.html.fromstring(result.table("effects", "html", **NAMES))
    assert [[*map(words, row)] for row in html.findall("tbody/tr")] == expected
    markdown = result.table("effects", **NAMES).replace("\\", "").splitlines()
    assert [[" ".join(cell.split()) for cell in line.split("|")[1:-1]] for line in markdown[4:-2]] == expected
    latex = result.table("effects", "latex", **NAMES)
    assert all(f" & {row[1]} & {row[2]} & " in latex for row in expected) and r"\toprule" in latex
    assert result.methods(**NAMES) == words(main.get_element_by_id("methods-paragraph"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_every_table_compiles_with_booktabs_alone_and_names_stay_text(tmp_path):
    names = [*awkward.HOSTILE, "β_1 ~ 50% ^ [x]"]
    frame = awkward.normal(400, [*names, "x"]).assign(g=list("abcd") * 100)
    frame = awkward.with_outcome(
        frame, frame[names].sum(axis=1) + 2 * frame["x"] * (frame["g"] == "b") + frame["x"] ** 2 - 1, binary=True
    )
    frame.loc[:3, "x"] = np.nan
    formula = "y ~ . - x - g + cr(x, df=3, constraints='center') * g"
    result = ss.stepwise(
        formula,
        frame,
        holdout=0.25,
        signs={"`#import x`": "-"},
        include=["g", "cr(x, df=3, constraints='center')", "cr(x, df=3, constraints='center'):g"],
    )
    result.validate(5, challengers=["ridge"])
    usual = [name for name, (file, _) in TABLES.items() if not file.startswith(("scorecard/", "series/"))]
    timed = ["baseline_survival", "proportional_hazards"]
    usual = [name for name in usual if name not in timed]
    tables = [result.table(name, "latex", policy={"max_vif": 5}) for name in usual]
    card = ss.stepwise("y ~ . - x", frame.assign(t=range(400)), bins=True, grades=[0.5], time="t")
    tables += [card.table(name, "latex") for name in TABLES if name not in usual + timed]
    cox = ss.stepwise("Surv(t, y) ~ x + strata(g)", frame.assign(t=range(1, 401)), include=["x"])
    tables += [cox.table(name, "latex") for name in timed]
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(preamble + "\\clearpage\n".join(tables) + r"\end{document}", encoding="utf-8")
    made = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert made.returncode == 0, made.stdout[-1500:]
    assert b"Float too large" not in made.stdout
    text = text_of(tmp_path / "t.pdf").replace(" ", "")
    assert all(name in text for name in ("<script>alert(1)</script>", "#importx", "{{7*7}}", "50%"))
    assert "<script" not in result.table("steps", "html") and r"\<script\>" in result.table("steps")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda result: result.table("step"), "Did you mean 'steps'"),
        (lambda result: result.table("steps", "rtf"), "'latex'"),
        (lambda result: result.table("psi"), "no table 'psi'"),
        (lambda result: result.table("optimism", validation=None), "no table 'optimism'"),
        (lambda result: result.methods(labels={"fod": "Food"}), "Did you mean 'food'"),
        (lambda result: result.plot("effects", unit={}), "Did you mean 'units'"),
    ],
)
def test_a_bad_request_says_what_would_work(ask, message):
    with pytest.raises(ss.StepwiseError, match=message):
        ask(ss.stepwise("weight ~ .", ss.datasets.fish()))


def test_a_plot_takes_labels_and_units(pima):
    assert "Glucose (mg/dl)" in [ax.get_xlabel() for ax in pima[0].plot("effects", **NAMES).axes]


def test_the_command_line_takes_the_question_labels_and_units(tmp_path):
    ss.datasets.fish().to_csv(tmp_path / "fish.csv", index=False)
    (tmp_path / "c.toml").write_text('[report]\nlabels = {weight = "Mass"}')
    flags = ["--question", "Why so heavy?", "--labels", "food=Food, daily", "--units", "weight=g", "--rows", "fish"]
    files = ["--config", str(tmp_path / "c.toml"), "-o", str(tmp_path / "b.html"), "--template", "brief"]
    assert command(["run", str(tmp_path / "fish.csv"), "weight ~ .", "--no-validate", *flags, *files]) == 0
    text = text_of(tmp_path / "b.html")
    assert "Why so heavy?" in text and "Food, daily" in text and re.search(r"200 fish .* Mass, averaged [\d,]+ g", text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_long_names_stay_within_the_margins_in_latex(tmp_path):
    names = ["ratio_of_outstanding_balance_to_the_total_credit_limit_in_2024", "NumberOfTimesPastDue" * 3]
    frame = awkward.normal(200, names).assign(g=[f"{names[0]}_{at}" for at in "abc" * 66 + "ab"])
    frame = awkward.with_outcome(frame, frame[names].sum(axis=1), binary=True)
    result = ss.stepwise("y ~ .", frame[:150], include=["g"], holdout={names[1]: frame[150:]})
    wanted = ("steps", "effects", "baseline", "coefficients", "equation", "variables", "fates", "psi", "drivers")
    tables = "\\clearpage\n".join(result.table(name, "latex", validation=None) for name in wanted)
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + tables + r"\end{document}"
    (tmp_path / "t.tex").write_text(source, encoding="utf-8")
    made = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert made.returncode == 0 and not re.findall(rb"Overfull \\hbox.*", made.stdout)


def test_a_joint_test_stands_beside_its_factor_and_a_fill_beside_its_equation(tmp_path):
    loans = ss.datasets.loans(400)
    loans.loc[:59, "credit_score"] = np.nan
    terms = ["housing", "credit_score"]
    result = ss.stepwise("default ~ housing + credit_score", loans, include=terms)
    lines = [line for line in result.table("effects", validation=None).splitlines() if line.startswith("|")][2:]
    assert len(lines) > 4 and all(line.endswith("|  |") == ("&emsp;" in line) for line in lines)
    text = words(page(result, tmp_path, "key", validation=None))
    assert f"counts as {loans['credit_score'].median():g}." in text


def test_the_brief_says_when_hazards_are_not_proportional(tmp_path):
    def says_so(formula):
        result = ss.stepwise(formula, real("survival", "veteran"))
        said = "Change over time" in words(page(result, tmp_path, "brief", validation=None))
        assert said == ("non_proportional_hazards" in set(result.findings["code"]))
        return said

    assert says_so("Surv(time, status) ~ karno") and not says_so("Surv(time, status) ~ diagtime")


@pytest.mark.parametrize(
    "levels",
    [
        ["<5", "5-10", "10-20", ">20", "Unknown"],
        ["Under $25k", "$25k-$50k", "$50,000 to $99,999", "$100k+"],
        ["(-inf, -10]", "(-10, -2]", "(-2, 0]", "(0, 2.5]", "(2.5, 10]", "(10, 20]"],
        ["A-1", "A-2", "A-10", "B-1", "Discover", "Grade 9", "Grade 10"],
    ],
)
def test_text_is_read_in_the_order_of_its_numbers(levels):
    by_alphabet = sorted(levels)
    assert [by_alphabet[place] for place in reading_order(by_alphabet)] == levels


def test_bands_are_shown_in_order_and_the_model_keeps_its_own(tmp_path):
    bands, rng = ["<5", "5-10", "10-20", "20-100", "100+"], np.random.default_rng(0)
    codes = rng.integers(5, size=300)
    data = pd.DataFrame({"size": np.array(bands)[codes], "y": codes + rng.normal(size=300)})
    result = ss.stepwise("y ~ size", data)
    assert result.coefficients.index[1] == "size[T.100+]"
    for table in ("baseline", "variables", "effects", "coefficients", "equation"):
        text = result.table(table, "html", validation=None).partition("<tbody>")[2].partition("</tbody>")[0]
        assert re.findall(r"&lt;5|5-10|20-100|100\+", text) == ["&lt;5", "5-10", "20-100", "100+"], table
    estimates = {row[0]: number(row[1]) for row in rows(page(result, tmp_path, validation=None), "coefficients")}
    assert estimates["size: 5-10"] == pytest.approx(data.y[codes == 1].mean() - data.y[codes == 2].mean(), abs=1e-3)
    assert [label.get_text() for label in result.plot("groups").axes[0].get_yticklabels()] == bands
    own = pd.Categorical(data["size"], bands[::-1])
    assert re.search("100.*5-10", ss.stepwise("y ~ size", data.assign(size=own)).table("variables", validation=None))
