"""Whatever a reader sees has the figures of `result.adjusted`. Data that is not birthwt is simulated."""

import re

import lxml.html
import numpy as np
import pytest

import stepwise_stats as ss
from stepwise_stats.assess.adjusting.adjustment import Adjustment
from stepwise_stats.cli import main as command
from stepwise_stats.report import numbers
from tests.report import awkward
from tests.report.reading import page, rows, squeezed, words

SHOWING = ["analyst", "regulatory", "handout", "key"]


def printed(table):
    return [
        [" to ".join(numbers.alike([row.ci_low, row.ci_high])), numbers.pvalue(row.pvalue)]
        for row in table.itertuples()
    ]


def texts(figure):
    (ax,) = figure.axes
    return [text.get_text() for text in ax.texts] + [ax.get_xlabel()]


def finding(main, label):
    (item,) = (words(item) for item in main.find(".//ul").iter("li") if words(item).startswith(label))
    return item


def simulated(rows=150, **slopes):
    frame = awkward.normal(rows, list("abcdef"))
    return awkward.with_outcome(frame, sum(slope * frame[name] for name, slope in slopes.items()))


def let_in(t):
    """b has this t beside a. The threshold of 5% is at 1.9762."""
    frame = simulated(a=1)
    fit = ss.stepwise("y ~ a + b", frame, include=["a", "b"]).coefficients.loc["b"]
    frame["y"] += (t * fit.std_error - fit.estimate) * frame["b"]
    return ss.stepwise("y ~ a + b", frame, criterion="pvalue", direction="forward")


@pytest.fixture(scope="module")
def barely():
    result = let_in(2.1)
    assert result.coefficients.pvalue["b"] < 0.05 < result.adjusted.pvalue["b"]
    return result


@pytest.mark.parametrize("template", SHOWING)
def test_documents_print_the_adjusted_figures_and_classical_ones_only_where_labelled(job, template, tmp_path):
    result, content = job("birthwt")
    main = page(result, tmp_path, template, **content)
    adjusted, classical = printed(result.adjusted), printed(result.coefficients[1:])
    shown = rows(main, "coefficients")[1:]
    assert [row[2:4] for row in shown] == adjusted
    assert [row[4] for row in shown if row[4]] == [*map(numbers.pvalue, result.adjusted.term_pvalue.unique())]
    if template == "regulatory":
        assert [[row[3], row[5]] for row in rows(main, "classical")[1 : len(shown) + 1]] == classical
        assert "do not allow for the selection" in words(main.get_element_by_id("classical").find("caption"))
        joint = result.adjusted.groupby("term").term_pvalue.first()[result.selected].map(numbers.pvalue).tolist()
        assert [row[2] for row in rows(main, "tests")] == [row[2] for row in rows(main, "drivers")] == joint
        main.get_element_by_id("classical").drop_tree()
    if template == "handout":
        assert [row[2:] for row in rows(main, "side-by-side")] == [
            one + other for one, other in zip(classical, adjusted, strict=True)
        ]
        main.get_element_by_id("side-by-side").drop_tree()
        main.xpath(".//p[starts-with(normalize-space(), 'Take ')]")[0].drop_tree()
    assert [interval for interval, _ in classical if interval in words(main)] == []
    assert "look at the data" in words(main) or "looking at the data" in words(main)


def test_the_summary_the_notebook_and_the_plots_have_them(barely):
    row, summary = barely.adjusted.loc["b"], barely.summary()
    (line,) = (line.split() for line in summary.splitlines() if line.startswith("b "))
    assert [*map(float, line[1:])] == pytest.approx(row[["estimate", "ci_low", "ci_high", "pvalue"]].tolist(), abs=1e-4)
    assert "Intervals and p-values allow for the selection" in summary
    notebook = lxml.html.fromstring(barely._repr_html_())
    assert " ".join(printed(barely.adjusted)[1]) in " ".join(words(cell) for cell in notebook.iter("td"))
    drawn = [segment[:, 0] for segment in barely.plot("forest").axes[0].collections[0].get_segments()]
    np.testing.assert_allclose(drawn, barely.adjusted[["ci_low", "ci_high"]])


def test_the_refit_plot_has_them_for_the_training_rows():
    result = ss.stepwise("y ~ .", simulated(a=1, b=0.2), holdout=0.3)
    drawn = np.array([segment[:, 0] for segment in result.plot("refit").axes[0].collections[0].get_segments()])
    np.testing.assert_allclose(drawn[:, 0] / drawn[:, 1], result.adjusted.ci_low / result.adjusted.ci_high)


def test_the_command_line_prints_them(tmp_path, capsys):
    frame = simulated(a=1, b=0.2)
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert command(["run", str(tmp_path / "data.csv"), "y ~ ."]) == 0
    (line,) = (line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("b "))
    assert float(line[2]) == pytest.approx(ss.stepwise("y ~ .", frame).adjusted.ci_low["b"], rel=1e-3)


def test_what_is_significant_only_classically_could_be_chance(barely, tmp_path):
    main = page(barely, tmp_path, validation=None)
    assert "could be chance" in finding(main, "b,") and "chance" not in finding(main, "a,")
    assert "What looked like a finding could be chance" in words(page(barely, tmp_path, "handout", validation=None))
    main = page(barely, tmp_path, "regulatory", validation=None, policy={"max_pvalue": 0.05})
    assert rows(main, "policy")[0][3:] == ["b", "Breached"]


def test_an_estimate_outside_its_interval_is_explained(barely, tmp_path):
    result, why = let_in(1.977), "An estimate can lie outside its interval"
    assert result.adjusted.estimate["b"] > result.adjusted.ci_high["b"]
    main = page(result, tmp_path, validation=None)
    assert all(why in words(main.get_element_by_id(name)) for name in ("plot-forest", "effect-table", "coefficients"))
    assert "could be chance" in finding(main, "b,")
    assert why in squeezed(result.summary()) and why not in squeezed(barely.summary())


def test_a_curve_is_judged_by_its_joint_test(tmp_path):
    frame = awkward.normal(400, ["z"]).assign(x=np.linspace(-2, 2, 400))
    result = ss.stepwise("y ~ bs(x, df=4) + z", awkward.with_outcome(frame, frame["x"] ** 2))
    said = finding(page(result, tmp_path, validation=None), "x:")
    assert "The curve as a whole is unlikely to be chance" in said and "could be chance" not in said


def test_one_level_among_many_does_not_make_a_factor_clear(tmp_path):
    frame = awkward.normal(20, ["y"]).iloc[np.tile(np.arange(20), 12)].assign(g=np.repeat(list("abcdefghijkl"), 20))
    frame["y"] += 0.7 * (frame["g"] == "l")
    result = ss.stepwise("y ~ g", frame.reset_index(drop=True), include=["g"])
    assert result.adjusted.pvalue.min() < 0.05 < result.adjusted.term_pvalue.iloc[0]
    said = finding(page(result, tmp_path, validation=None), "g,")
    assert "could be chance when the factor is judged as a whole" in said


@pytest.mark.parametrize(
    ("options", "method", "phrase"),
    [
        ({"criterion": "rmse", "cv": 4}, "simultaneous", "simultaneous bound"),
        ({"include": list("abcdef")}, "classical", "no choice to make"),
    ],
)
def test_other_methods_are_called_what_they_are(options, method, phrase, tmp_path):
    result = ss.stepwise("y ~ .", simulated(a=1), **options)
    assert set(result.adjusted.method) == {method} and phrase in squeezed(result.summary())
    for template in SHOWING:
        text = words(page(result, tmp_path, template, validation=None))
        assert phrase in text and "conditional on" not in text and "Rerun the whole search at each" not in text


def one_cluster():
    frame = simulated(a=1).assign(site=np.arange(150) % 15).eval("one = site == 0")
    return ss.stepwise("y ~ a + b + one", frame, cluster="site", include=["one"])


def separated():
    frame = awkward.normal(150, ["dose", "age"])
    frame = awkward.with_outcome(frame, frame["dose"], binary=True)
    return ss.stepwise("y ~ .", frame.assign(marker=frame["y"] * (frame.index % 4 == 0)), firth=False)


@pytest.mark.parametrize(
    ("run", "why"),
    [
        (lambda: awkward.short_and_wide()[0], "there are too few rows"),
        (lambda: awkward.perfect()[0], "the fit is perfect"),
        (one_cluster, "there are too few clusters"),
        (separated, "some cases are predicted perfectly"),
    ],
)
def test_where_there_is_no_interval_everything_says_why(run, why, tmp_path):
    result = run()
    assert result.adjusted.ci_low.isna().any()
    views = [
        result.summary(),
        words(lxml.html.fromstring(result._repr_html_())),
        " ".join(texts(result.plot("forest"))),
    ]
    pages = {name: page(result, tmp_path, name, validation=None, policy={"max_pvalue": 1}) for name in SHOWING}
    views += [words(main.get_element_by_id("coefficients")) for main in pages.values()]
    views += [words(pages["regulatory"].get_element_by_id(name)) for name in ("drivers", "tests", "policy")]
    views += [words(pages["analyst"].get_element_by_id(name)) for name in ("effect-table", "methods-paragraph")]
    assert [view for view in views if why not in squeezed(view)] == []
    assert not re.search(r"\bnan\b|– to –", " ".join([*views, *map(words, pages.values())]), re.IGNORECASE)


def test_a_holdout_stands_in_where_there_is_no_interval(tmp_path):
    frame = awkward.normal(115, [f"x{i}" for i in range(30)])
    frame = awkward.with_outcome(frame, 2 * frame["x0"])
    result = ss.stepwise("y ~ .", frame[:15], direction="forward", max_terms=2, holdout=frame[15:])
    main = page(result, tmp_path, validation=None)
    assert "no interval, because there are too few rows" in finding(main, "x0,")
    assert [row[3:5] for row in rows(main, "refit-1")] == printed(result.samples.refit)
    assert "result.samples.refit" in result.summary()


def test_a_large_search_is_summarised_without_them_until_they_are_asked_for():
    frame = awkward.normal(400, [f"x{i}" for i in range(150)])
    result = ss.stepwise("y ~ .", awkward.with_outcome(frame, frame.iloc[:, :30].sum(axis=1)), max_steps=30)
    for view in (repr(result), result._repr_html_()):
        assert "result.adjusted" in view and "Estimate" in view and "97.5%" not in view and "95% interval" not in view
    assert vars(result._assessment.adjustment).keys().isdisjoint({"table", "method", "term_pvalues"})


@pytest.mark.parametrize(
    "ask", [lambda result, _: result.adjusted, lambda result, path: result.report(path, validation=None)]
)
def test_once_worked_out_they_are_in_the_summary(ask, monkeypatch, tmp_path):
    monkeypatch.setattr(Adjustment, "is_quick", False)
    result = ss.stepwise("y ~ .", simulated(a=1))
    assert "97.5%" not in result.summary()
    ask(result, tmp_path / "report.html")
    assert "97.5%" in result.summary() and "95% interval" in result._repr_html_()
