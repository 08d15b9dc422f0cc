"""Each family through each document, with the printed figures checked against plain fits and loops."""

import math
import re
import shutil
import subprocess
from functools import cache

import lxml.html
import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import stepwise_stats as ss
from stepwise_stats.report import documents, plots
from tests.families import cases
from tests.report.reading import faults, number, page, rows, words
from tests.report.test_scoring_by_hand import cell, worked_out
from tests.support import message, real

DATA = cases.table(3, 160).assign(dead=lambda data: data.status)
TERMS, HORIZON = "a + c + g", 20
JOBS = {name: (cases.formula(name, TERMS), {"model": name.replace("fractional", "logit")}) for name in cases.CASES}
JOBS["cox"][1].update(include=["g"], horizon=HORIZON)
JOBS |= {
    "ols": (f"b ~ {TERMS} + offset(years)", {"include": ["a", "g"]}),
    "logit": (f"dead ~ {TERMS} + offset(np.log(years))", {"include": ["a", "g"]}),
}
JOBS["fractional"][1].update(include=["g"], criterion="aic")
RATIOS = {"poisson": "Rate", "negbin": "Rate", "gamma": "Mean", "fractional": "Odds", "cox": "Hazard", "logit": "Odds"}
every_family = pytest.mark.parametrize("name", JOBS)


@cache
def searched(name):
    formula, options = JOBS[name]
    return ss.stepwise(formula, DATA, **options)


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    """Without its plots, which take most of the time and have tests of their own."""
    folder = tmp_path_factory.mktemp("families")

    @cache
    def written(name, template):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(plots, "draw", lambda *_, **__: None)
            patch.setattr(documents, "as_svg", lambda _: b"<svg/>")
            return page(searched(name), folder, template, validation=None, increments={"a": 1})

    return written


def kaplan_meier(data):
    survival = 1.0
    for time in np.unique(data.time[data.time <= HORIZON]):
        survival *= 1 - data.status[data.time == time].sum() / (data.time >= time).sum()
    return 1 - survival


def plain_level(name, data):
    y = data[JOBS[name][0].split()[0]] if name != "cox" else None
    if name in ("poisson", "negbin"):
        return y.sum() / data.years.sum()
    return kaplan_meier(data) if y is None else y.mean()


def slope_alone(name):
    if name == "cox":
        return sm.PHReg(DATA.time, DATA[["a"]], DATA.status, strata=DATA.ward, ties="efron").fit().params[0]
    formula, logs = JOBS[name][0].split()[0] + " ~ a", np.log(DATA.years)
    if name == "negbin":
        return smf.negativebinomial(formula, DATA, offset=logs).fit(disp=0, method="newton").params["a"]
    family, offset = {
        "poisson": (sm.families.Poisson(), logs),
        "gamma": (sm.families.Gamma(sm.families.links.Log()), None),
        "fractional": (sm.families.Binomial(), None),
        "probit": (sm.families.Binomial(sm.families.links.Probit()), None),
        "logit": (sm.families.Binomial(), logs),
        "ols": (sm.families.Gaussian(), DATA.years),
    }[name]
    return smf.glm(formula, DATA, family=family, offset=offset).fit(tol=1e-12).params["a"]


def is_printed(text, value):
    """To the last digit shown, of three or more."""
    digits = text.rstrip("%").replace(",", "")
    step = 10.0 ** -len(digits.partition(".")[2]) if "." in digits else 10 ** max(0, len(digits.lstrip("−")) - 3)
    return abs(number(text) - value * (100 if "%" in text else 1)) <= step * 0.501


@every_family
@pytest.mark.parametrize("template", documents.TEMPLATES)
def test_no_document_borrows_the_words_of_another_family(document, name, template):
    text = words(document(name, template)).replace("the threshold’s odds", "")
    foreign = {"odds": ("logit", "fractional"), "hazard": ("cox",), "AUC": ("logit", "probit"), "R²": ("ols",)}
    foreign |= {
        "probabilities": ("logit", "probit", "cox"),
        "Poisson": ("poisson",),
        "intercept alone": set(JOBS) - {"cox"},
    }
    assert [word for word, owners in foreign.items() if word in text and name not in owners] == []
    assert not re.search(r"\b(nan|None[,.)]|Undefined)", text)


@every_family
def test_effects_equal_loops_over_the_rows_and_single_fits(document, name):
    result, main = searched(name), document(name, "analyst")
    table = rows(main, "effect-table")
    _, alone, adjusted, _, *levels = next(row for row in table if row[0] == "a, per increase of 1")
    scale = math.exp if name in RATIOS else float
    assert is_printed(alone, scale(slope_alone(name)))
    assert is_printed(adjusted, scale(result.coefficients.loc["a", "estimate"]))
    differences = {"ols": "Differences in b", "probit": "Probit score differences"}
    assert (differences.get(name) or f"{RATIOS[name]} ratios for") in words(main)
    able = DATA[result._assessment.margins.drivers["a"].raisable(1)]
    exposure = able.years.sum() if name in ("poisson", "negbin") else len(able)
    loops = [sum(result.predict(able.assign(a=able.a + step))) / exposure for step in (0, 1)]
    margin = result._assessment.margins.drivers["a"].raised(1, {})
    assert [margin.before, margin.after] == pytest.approx(loops, rel=1e-9)
    assert margin.unadjusted.estimate == pytest.approx(slope_alone(name), rel=1e-5)
    assert name == "ols" or all(map(is_printed, levels[0].split(" → "), loops))


@every_family
def test_the_brief_allows_for_exposure_and_censoring(document, name):
    said = next(
        text for text in map(words, document(name, "brief").get_element_by_id("plain-figures")) if text[0] == "g"
    )
    pairs = re.findall(r"([\d.,]+%?) for (\w)\b", said)
    assert len(pairs) == 2
    assert all(is_printed(text, plain_level(name, DATA[DATA.g == level])) for text, level in pairs)


@every_family
def test_the_equation_of_the_paper_gives_the_predictions(document, name):
    main, result = document(name, "paper"), searched(name)
    for case, expected in zip(DATA[:6].to_dict("records"), result.predict(DATA[:6]), strict=True):
        z = 0.0
        for label, text in rows(main, "sum"):
            by_level = dict(re.findall(r"(\w): (\S*\d)", text))
            z += worked_out(by_level[case[label]] if by_level else text.replace(",", ""), **case)
        if name == "cox":
            survival = {stratum: float(at_horizon) for stratum, _, at_horizon, _ in rows(main, "baseline-survival")}
            by_hand = 1 - survival[case["ward"]] ** math.exp(z)
        elif name == "probit":
            by_hand = math.erfc(-z / 2**0.5) / 2
        else:
            by_hand = {"Odds": 1 / (1 + math.exp(-z)), None: z}.get(RATIOS.get(name), math.exp(z))
        assert by_hand == pytest.approx(expected, rel=3e-3)


@every_family
def test_the_worked_cases_have_their_offsets_and_baselines(document, name):
    main, result = document(name, "regulatory"), searched(name)
    worked = {label: cells for label, *cells in rows(main, "worked")}
    for place in range(3):
        given = {column: cell(values[place]) for column, *values in rows(main, "cases")}
        z = sum(float(worked[label][0]) * worked_out(text, **given) for label, text in rows(main, "definitions"))
        if name == "cox":
            (level,) = (float(level) for holds, level in rows(main, "baselines") if worked_out(holds, **given))
            z += level
            assert 1 - math.exp(-math.exp(z)) == pytest.approx(result.predict(given)[0], rel=1e-9)
        else:
            assert z == pytest.approx(result.predict(given, kind="link")[0], rel=1e-9)
        assert float(rows(main, "worked")[-1][1 + place]) == pytest.approx(result.predict(given)[0], rel=1e-7)


@every_family
def test_the_aic_of_a_handout_follows_from_its_k_and_its_likelihood(document, name):
    table = rows(document(name, "handout"), "round-1")
    for _, k, *_, llf, aic, _ in (table[0], next(row for row in table if row[0] == "No change")):
        assert -2 * number(llf) + 2 * int(k) == pytest.approx(number(aic), abs=0.006)
    assert is_printed(next(row[-2] for row in table if row[0] == "No change"), searched(name).steps["aic"][0])


def test_a_cox_paper_counts_events_and_follow_up(document):
    main = document("cox", "paper")
    assert rows(main, "flow")[-1][1:] == ["160", str(DATA.status.sum()), f"{DATA.time.sum():,.0f}"]
    times = next(cells for label, *cells in rows(main, "baseline") if label == "time")
    medians = [DATA.time.median(), *DATA.groupby("status").time.median()]
    assert all(is_printed(text.split()[0], median) for text, median in zip(times, medians, strict=True))
    assert f"The risk by time {HORIZON} was {kaplan_meier(DATA):.0%} (Kaplan-Meier)" in words(main)
    tests = searched("cox").diagnostics.proportional_hazards["statistic"]
    assert [row[1] for row in rows(main, "hazards")] == [f"{value:.2f}" for value in tests]


def test_theta_and_the_dispersion_are_given(document):
    assert f"Theta (θ) is {1 / searched('negbin').dispersion:.4g}" in words(document("negbin", "paper"))
    assert f"Theta: {1 / searched('negbin').dispersion:.5g}" in searched("negbin").summary()
    for name in ("poisson", "gamma"):
        fit = searched(name).final_model
        printed = re.search(r"Pearson’s dispersion is ([\d.]+\d)", searched(name)._repr_html_())[1]
        assert is_printed(printed, fit.pearson_chi2 / fit.df_resid)


def test_overdispersion_voids_the_intervals_unless_they_are_robust():
    plain, robust = (ss.stepwise("visits ~ a + g", DATA, model="poisson", cov_type=own) for own in (None, "HC3"))
    assert "not valid here, because the counts vary more than the model allows" in " ".join(plain.summary().split())
    assert "not valid" not in robust.summary()


@pytest.mark.parametrize("name", ["poisson", "fractional", "cox"])
def test_monitoring_sets_predictions_against_the_familys_own_mean(name, tmp_path):
    path = searched(name).monitor(DATA[:90]).report(tmp_path / "monitoring.html")
    _, _, predicted, observed, *_ = rows(lxml.html.parse(path).find(".//main"), "measures")[-1]
    assert is_printed(predicted, searched(name).predict(DATA[:90]).mean())
    assert is_printed(observed, DATA["count"][:90].mean() if name == "poisson" else plain_level(name, DATA[:90]))


def test_the_survival_plot_has_the_numbers_at_risk():
    result = searched("cox")
    curves, table = result.plot("survival").axes
    risk = np.asarray(result.predict(DATA))
    lowest = DATA[risk <= np.sort(risk)[39]]
    assert [int(text.get_text()) for text in table.texts if text.get_position()[1] == 0] == [
        (lowest.time >= time).sum() for time in curves.get_xticks()
    ]
    times, survival = curves.lines[0].get_data()
    assert survival[times.searchsorted(HORIZON)] == pytest.approx(1 - kaplan_meier(lowest))


@pytest.mark.parametrize("kind", ["survival", "schoenfeld", "performance", "diagnostics", "effects"])
def test_the_text_of_a_cox_plot_is_whole_and_clear(kind):
    long = {"time": "Time from the first visit to the clinic until the last contact", "a": "A long name " * 5}
    assert faults(searched("cox").plot(kind, labels=long, units={"time": "days"})) == []


def test_survival_plots_need_a_cox_model():
    with pytest.raises(ss.StepwiseError, match="needs a Cox model"):
        searched("poisson").plot("survival")


def in_r(code, folder):
    DATA.to_csv(folder / "data.csv", index=False)
    (folder / "code.R").write_text(code, encoding="utf-8")
    return subprocess.run(["Rscript", "code.R"], cwd=folder, capture_output=True, text=True, check=True).stdout


needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


@needs_r
def test_the_r_code_ends_at_the_same_model(tmp_path):
    own = tmp_path / "own.html.j2"
    own.write_text('{% extends "base.html.j2" %}{% block body %}{% include "teaching/r.html.j2" %}{% endblock %}')
    results, code = [], ""
    for formula, options in JOBS.values():
        for more in ({}, {"criterion": "bic", "direction": "backward"}, {"criterion": "pvalue"}):
            results.append(ss.stepwise(formula, DATA, **options | more))
            text = page(results[-1], tmp_path, own, validation=None).get_element_by_id("r").text
            llf = "loglik(fit)" if "loglik <-" in text else "logLik(fit)"
            code += f'{text}\ncat("\\n@", format(as.numeric({llf}), digits = 12), "\\n")\n'
    found = list(map(float, re.findall(r"@ (\S+)", in_r(code, tmp_path))))
    assert found == pytest.approx([result.steps["llf"].iloc[-1] for result in results], abs=1e-5)


@needs_r
def test_the_calibration_of_a_cox_model_is_survfits_at_the_horizon(tmp_path):
    result = searched("cox")
    curve, z = result._assessment.accuracy.calibration["training"], np.log(-np.log1p(-np.asarray(result.predict(DATA))))
    knots, grid = np.quantile(z, [0.1, 0.5, 0.9]), np.log(-np.log1p(-curve["predicted"][::10]))
    z, inner, outer, grid = (f"c({', '.join(map(str, own))})" for own in (z, knots[1:2], knots[::2], grid))
    printed = in_r(
        f"""library(survival); data <- read.csv("data.csv")
        data$z <- {z.replace(", ", "," + chr(10))}
        fit <- coxph(Surv(pmin(time, {HORIZON}), status * (time <= {HORIZON})) ~
            splines::ns(z, knots = {inner}, Boundary.knots = {outer}), data)
        at <- summary(survfit(fit, data.frame(z = {grid}), conf.type = "log-log"), times = {HORIZON})
        cat(1 - at$surv, 1 - at$upper, 1 - at$lower)""",
        tmp_path,
    )
    observed, low, high = np.array(printed.split(), float).reshape(3, -1)
    assert curve["observed"][::10].tolist() == pytest.approx(observed, abs=1e-5)
    # Under ties, R's variance of the baseline has Efron's denominators, and ours their mean.
    assert pytest.approx(np.array([low, high]), abs=1e-3) == curve[["low", "high"]][::10].to_numpy().T


def test_the_band_of_a_cox_curve_has_the_error_of_the_baseline():
    """With one term every row has the same risk, and statsmodels' estimate gives Tsiatis's variance by a loop."""
    data = DATA.assign(time=DATA.time + np.linspace(0, 0.5, len(DATA)))
    result = ss.stepwise("Surv(time, status) ~ a", data, horizon=HORIZON)
    fit, value = sm.PHReg(data.time, data[["a"]], data.status).fit(), 4.0
    hazard = variance = slope = 0.0
    for time in data.time[(data.status == 1) & (data.time <= HORIZON)]:
        gaps = data.a[data.time >= time] - value
        risks = np.exp(fit.params[0] * gaps)
        hazard, variance = hazard + 1 / risks.sum(), variance + 1 / risks.sum() ** 2
        slope += (risks * gaps).sum() / risks.sum() ** 2
    reach = 1.959964 * np.sqrt(variance + (slope * fit.bse[0]) ** 2) / hazard
    found = result._assessment.margins.drivers["a"].curve(np.array([value]), np.ones(len(data), bool))
    assert found[:, 0] == pytest.approx(1 - np.exp(-hazard * np.exp([0, -reach, reach])), rel=1e-5)


def test_a_calibration_curve_is_of_the_prediction_with_its_offset():
    result = searched("poisson")
    curve, z = result._assessment.accuracy.calibration["training"], np.log(np.asarray(result.predict(DATA)))
    knots = np.quantile(z, [0.05, 0.35, 0.65, 0.95])
    formula = f"count ~ 0 + cr(z, knots={knots[1:3].tolist()}, lower_bound={knots[0]}, upper_bound={knots[3]})"
    fit = smf.glm(formula, DATA.assign(z=z), family=sm.families.Poisson()).fit()
    assert curve["observed"].tolist() == pytest.approx(
        fit.predict(curve.assign(z=np.log(curve["predicted"]))).tolist(), rel=1e-4
    )


def test_a_risk_is_not_known_where_nobody_was_followed_to_the_horizon(tmp_path):
    short = (DATA.g == "w") | (DATA.a < DATA.a.quantile(0.4))
    data = DATA.assign(time=DATA.time.mask(short, DATA.time.clip(upper=10)), status=DATA.status * ~short)
    result = ss.stepwise("Surv(time, status) ~ a + g", data, horizon=HORIZON, include=["a", "g"], holdout=data[short])
    main = page(result, tmp_path, "regulatory", validation=None)
    assert rows(main, "deciles-1")[0][3] == "–" and "Nobody in Holdout was followed so long" in words(main)
    assert "not known" in [text.get_text() for ax in result.plot("groups").axes for text in ax.texts]
    brief = words(page(result, tmp_path, "brief", validation=None))
    assert "–" not in brief and "Some were not followed to the end" in brief
    path = result.monitor(data[short]).report(tmp_path / "monitoring.html")
    assert "the observed risk is not known" in words(lxml.html.parse(path).find(".//main"))


def test_a_measure_has_no_capital_within_a_finding():
    cars = real("MASS", "Cars93").assign(Price=lambda data: np.random.default_rng(1).permutation(data.Price))
    findings = ss.stepwise("Price ~ Type + Width + RPM + Length", cars, model="gamma", min_terms=2).validate(5).findings
    assert re.search(r"(apparent|:) deviance explained", message(findings, "no_better_than_noise"))
