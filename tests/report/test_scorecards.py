"""The documents of a binned model, read back and checked against the raw rows."""

import re

import numpy as np
import pandas as pd
import pytest
from lxml import html
from scipy import stats

import stepwise_stats as ss
from tests.report.reading import faults, number, page, rows, words

LOANS = ss.datasets.loans(2400)
TRAINING, LATER = LOANS[LOANS["date"] < "2023"], LOANS[LOANS["date"] >= "2023"]
FORMULA = "default ~ credit_score + utilization + years_employed + purpose + region"
GRADES = {"A": 0.05, "B": 0.15, "C": 1}
COLUMNS = {label: name for name, label in LOANS.attrs["labels"].items()}


@pytest.fixture(scope="module")
def result():
    options = {"signs": {"credit_score": "-"}, "scorecard": {"points": 500, "odds": 20, "pdo": 40}}
    found = ss.stepwise(FORMULA, TRAINING, bins=True, min_iv=0.04, grades=GRADES, holdout=LATER, **options)
    found.validate(5)
    return found


@pytest.fixture(scope="module")
def model(result, tmp_path_factory):
    return page(result, tmp_path_factory.mktemp("card"), "regulatory")


def grouped(main, table):
    """The rows under each heading."""
    found = {}
    for row in rows(main, table):
        if len(row) == 1:
            own = found[row[0]] = {}
        else:
            own[row[0]] = row[1:]
    return found


def members(column, name):
    """Which values a bin holds, from its printed name alone."""
    if name == "missing":
        return column.isna()
    if not pd.api.types.is_numeric_dtype(column):
        return column.isin(re.split(", | or ", name))
    low, high = re.match(r"([\d.]+) (?:to|or)", name), re.search(r"under ([\d.]+)", name)
    return (column >= (float(low[1]) if low else -np.inf)) & (column < (float(high[1]) if high else np.inf))


def test_the_bins_and_the_screen_are_those_of_the_raw_rows(model):
    y, values = TRAINING["default"], {row[0]: row for row in rows(model, "screen")}
    for label, table in grouped(model, "bins").items():
        total = 0
        for name, (count, _, events, _, woe, _) in table.items():
            own = y[members(TRAINING[COLUMNS[label]], name)]
            shares = (1 - own).sum() / (1 - y).sum(), own.sum() / y.sum()
            assert (number(count), number(events)) == (len(own), own.sum())
            assert number(woe) == pytest.approx(np.log(shares[0] / shares[1]), abs=5.1e-5)
            total += (shares[0] - shares[1]) * np.log(shares[0] / shares[1])
        assert number(values[label][1]) == pytest.approx(total, abs=5.1e-5)
    screened = [row[-1] == "Screened out" for row in values.values()]
    assert any(screened) and screened == [number(row[1]) < 0.04 for row in values.values()]
    assert rows(model, "drivers")[0][:3] == ["Credit score", "Falling", "Falling"]


def test_any_row_can_be_scored_from_the_printed_points(result, model):
    card = grouped(model, "points")
    by_hand = sum(
        members(LATER[COLUMNS[label]], name) * number(points)
        for label, table in card.items()
        for name, (points, _) in table.items()
    )
    np.testing.assert_allclose(by_hand, result.predict(LATER, kind="points"), atol=0.05 * len(card))
    assert "500 points stand for odds of 20 to 1" in words(model.get_element_by_id("scale"))
    np.testing.assert_allclose(1 / (1 + 20 * 2 ** ((by_hand - 500) / 40)), result.predict(LATER), rtol=0.005)


def test_the_worked_cases_add_up_from_the_page(model):
    card, (*lines, scores, probabilities, grades) = grouped(model, "points"), rows(model, "scored-cases")
    given = {row[0]: row[1:] for row in rows(model, "cases")}
    note = words(model.get_element_by_id("scored-cases").find("tfoot"))
    for case in (1, 2, 3):
        cells = {line[0]: re.fullmatch(r"(\S+) \((.+)\)", line[case]).groups() for line in lines}
        for label, (points, name) in cells.items():
            value = given[COLUMNS[label]][case - 1]
            value = np.nan if value == "missing" else number(value) if value[0].isdigit() else value
            assert members(pd.Series([value]), name).all() and card[label][name][0] == points
        score = number(scores[case])
        assert score == pytest.approx(sum(number(points) for points, _ in cells.values()))
        risk = 1 / (1 + 20 * 2 ** ((score - 500) / 40))
        assert number(probabilities[case]) == pytest.approx(100 * risk, abs=0.0051)
        assert grades[case] == next(grade for grade, limit in GRADES.items() if risk <= limit)
        costs = {label: number(card[label][name][1]) for label, (_, name) in cells.items()}
        assert f"case {case}: {max(costs, key=costs.get)}" in note


def jeffreys(result, sample):
    frame = sample.assign(risk=result.predict(sample))
    for grade, own in frame.groupby(pd.cut(frame["risk"], [0, *GRADES.values()], labels=list(GRADES)), observed=True):
        events = own["default"].sum()
        yield grade, len(own), events, stats.beta.cdf(own["risk"].mean(), events + 0.5, len(own) - events + 0.5)


def test_each_grade_is_back_tested_in_each_sample_and_each_period(result, model, tmp_path):
    for label, sample in {"Training": TRAINING, "Holdout": LATER}.items():
        printed = grouped(model, "grades")[label]
        for grade, count, events, pvalue in jeffreys(result, sample):
            assert [*map(number, printed[grade][:2]), printed[grade][-1]] == [count, events, f"{pvalue:.3f}"]
    result.save(tmp_path / "model.json")
    watch = ss.load(tmp_path / "model.json").monitor(LATER, by="date", every="quarter")
    main = html.parse(watch.report(tmp_path / "watch.html")).getroot()
    assert [row[:2] for row in rows(main, "grades")] == [["A", "up to 5%"], ["B", "over 5% to 15%"], ["C", "over 15%"]]
    for row, (_, sample) in zip(rows(main, "grades-by-period-1"), LATER.groupby(LATER["date"].dt.quarter), strict=True):
        assert row[1:] == [f"{events}/{count} ({p:.3f})" for _, count, events, p in jeffreys(result, sample)]
    assert all(name in words(main) for name in grouped(model, "bins")["Credit score"])


def test_an_effect_compares_bins_and_no_odds_ratio_is_per_unit_of_evidence(result, model):
    heading, table = next(iter(grouped(model, "effect-table").items()))
    score, y = TRAINING["credit_score"], TRAINING["default"]

    def odds(name):
        case = TRAINING[:1].assign(credit_score=score[members(score, name)].iloc[0])
        rate = y[members(score, name)].mean()
        return np.array([rate / (1 - rate), np.exp(result.predict(case, kind="link").iloc[0])])

    for name, printed in table.items():
        np.testing.assert_allclose([*map(number, printed)], odds(name) / odds(heading.split("against ")[1]), rtol=0.006)
    assert "Odds ratio" not in result.table("coefficients") + str(result) + result._repr_html_()
    assert re.search(r"Estimate +Bins +IV", str(result)) and "weight of evidence, is ln(" in result._repr_html_()
    assert "The bins and their weights of evidence stay as in training" in words(model.get_element_by_id("refit-1"))


def test_the_methods_name_all_that_was_learnt_or_given(result):
    text = result.methods()
    phrases = ["at most 6 bins", "below 0.04 is screened out", "must fall across the bins of Credit score"]
    phrases += ["learns the bins and the screen afresh", "500 stand for odds of 20 to 1", "Jeffreys"]
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_handouts_arithmetic_charges_for_the_bins_and_an_exercise_is_refused(result, tmp_path):
    main = page(result, tmp_path, "handout", validation=None)
    for _, k, llf, aic, *_ in rows(main, "round-2"):
        assert -2 * number(llf) + 2 * number(k) == pytest.approx(number(aic), abs=0.011)
    assert "No R code is given, because the run uses bins" in words(main)
    with pytest.raises(ss.StepwiseError, match="cannot work out by hand what bins learns"):
        result.report(tmp_path / "exercise.html", "exercise")


def test_the_plot_shows_each_bins_rows_and_rate(result):
    figure, first = result.plot("bins"), result.bins.query("term == @result.selected[0]")
    assert [bar.get_width() for bar in figure.axes[0].containers[0]] == first["rows"].tolist()
    np.testing.assert_allclose(figure.axes[1].lines[1].get_xdata(), first["events"] / first["rows"])
    assert faults(figure) == []
    with pytest.raises(ss.StepwiseError, match="needs a search with bins"):
        ss.stepwise(FORMULA, TRAINING).plot("bins")


def test_a_column_that_encodes_the_outcome_voids_every_promise_about_new_cases(tmp_path):
    frame = LOANS.assign(encoded=LOANS.groupby(LOANS.index % 40)["default"].transform("mean"))
    result = ss.stepwise("default ~ encoded + credit_score", frame, holdout=0.3)
    result.validate(5)
    for template in ("analyst", "brief", "regulatory"):
        text = words(page(result, tmp_path, template))
        assert not re.search(r"(?i)\bnew (cases|rows|ones|data)|had not seen|figure to quote|need no adjustment", text)
        assert "overstated, " in text


def test_rows_and_weights_are_told_apart(tmp_path):
    kept = LOANS[(LOANS["default"] == 1) | (LOANS.index % 4 == 0)]
    kept = kept.assign(w=np.where(kept["default"] == 1, 1, 4))
    result = ss.stepwise("default ~ credit_score", kept, sample_weights="w", criterion="pvalue")
    events, weight = kept["default"].sum(), kept["w"].sum()
    assert re.search(
        rf"Training \| +{len(kept)} \| +{weight:,} \| +{events} \| +{events / weight:.1%}",
        result.table("summary", validation=None),
    )
    text = words(page(result, tmp_path, "brief", validation=None))
    assert f"occurred in {events} of them ({events / weight:.0%} once weighted)" in text
    lowest = kept["credit_score"].repeat(kept["w"]).quantile(0.1)
    assert result.samples.deciles["nobs"].iloc[-1] == pytest.approx((kept["credit_score"] <= lowest).sum(), abs=4)
    baseline, ordered = result.table("baseline"), kept["credit_score"].repeat(kept["w"]).dropna()
    assert f"| {ordered.quantile(0.5, interpolation='lower'):.0f} (" in baseline and "weighted by w;" in baseline
    assert all("weighted by w;" in result.table(name) for name in ("deciles", "thresholds", "samples"))
    assert "sampling weights in w" in result.methods(validation=None)
    with pytest.raises(ss.StepwiseError, match="not those of a fit with sample_weights"):
        result.report(tmp_path / "handout.html", "handout")


def test_a_special_code_is_no_amount_and_leads_no_finding(tmp_path):
    coded = LOANS["credit_score"].mask((LOANS.index % 5 == 0) | (LOANS["default"] == 1) & (LOANS.index % 2 == 0), -1)
    frame, real = LOANS.assign(credit_score=coded), coded[coded > 0]
    result = ss.stepwise("default ~ credit_score", frame, bins={"credit_score": {"special": [-1]}})
    for name in ("baseline", "variables"):
        assert f"| {real.median():.0f} (" in result.table(name, validation=None)
    assert f"code −1 | {(coded < 0).sum()} (" in result.table("baseline", validation=None)
    assert "code" not in words(page(result, tmp_path, "brief", validation=None).get_element_by_id("answer"))
