"""No text of any plot overlaps other text, leaves the figure or is cut, whatever the size of the values and names."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import stepwise_stats as ss
from stepwise_stats.report import documents, plots
from stepwise_stats.report.content import Style
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots import monitoring
from tests.report import awkward
from tests.report.reading import faults


def name(number):
    words = "Average monthly balance of all revolving credit accounts, no"
    return f"{words[:57]} {number:02}" if number % 2 else f"{re.sub('[ ,]+', '_', words)[:57].upper()}_{number:02}"


@cache
def strained(scale, binary, criterion):
    """A run whose values are of the size of `scale` and whose names have 60 characters, and new rows for it."""
    frame = awkward.normal(600, [name(i) for i in range(8)])
    frame[name(8)] = [name(20 + i % 3) for i in range(600)]
    signal = frame.iloc[:, :7] @ np.linspace(1.2, 0.4, 7) + (frame[name(8)] == name(21))
    frame = awkward.with_outcome(frame, signal, binary)
    frame.iloc[:, :4] = (frame.iloc[:, :4] + 3) * scale
    frame[name(9)] = frame.pop("y") * (1 if binary else scale)
    result = ss.stepwise(f"`{name(9)}` ~ .", frame[:400], criterion=criterion, holdout={name(11): frame[400:]})
    result.validate(10)
    return result, frame.assign(month=np.repeat(pd.date_range("2024-01-01", periods=12, freq="MS"), 50))


RUNS = [(1e9, False, "aic"), (1e-6, False, "pvalue"), (1e5, True, "bic")]


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_the_text_of_every_plot_is_whole_and_clear(run):
    result, _ = strained(*run)
    lacking = {"bins", "time", "survival", *["events"] * (not run[1])}
    kinds = [kind for kind, entry in plots.KINDS.items() if entry.needs not in lacking]
    assert {kind: found for kind in kinds if (found := faults(result.plot(kind)))} == {}


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_the_text_of_every_plot_of_a_monitoring_is_whole_and_clear(run, tmp_path, monkeypatch):
    result, rows = strained(*run)
    figures = []
    monkeypatch.setattr(documents, "as_svg", lambda figure: figures.append(figure) or b"")
    own = tmp_path / "plots.j2"
    own.write_text("".join(f"{{% set _ = plot('{kind}') %}}" for kind in monitoring.KINDS), encoding="utf-8")
    result.monitor(rows, by="month").report(tmp_path / "plots.html", own)
    assert list(map(faults, figures)) == [[]] * len(monitoring.KINDS)


def crowded(canvas, scale, steps):
    for ax in canvas.panels(2, 1, 2):
        ax.plot([scale, 1.001 * scale], [-scale, scale], label=name(1))
        ax.set(xlabel=name(2), ylabel=name(3))
        look.title(ax, name(4))
        look.legend(ax)
    ax.set_xticks(np.linspace(scale, 1.001 * scale, steps), [name(i) for i in range(steps)])


@pytest.mark.parametrize(("power", "steps"), list(zip(range(-6, 10, 3), [1, 2, 3, 5, 8, 12], strict=True)))
def test_any_plot_on_the_canvas_is_fitted(power, steps):
    crowded(canvas := look.Canvas(Style()), 10.0**power, steps)
    assert faults(canvas.finish()) == []


def test_the_check_sees_the_faults_of_a_plot_that_was_not_fitted():
    crowded(canvas := look.Canvas(Style()), 1e9, 2)
    figure = canvas.axes[0].figure
    figure.set_layout_engine("none")
    assert {fault.partition(":")[0] for fault in faults(figure)} == {"clipped", "overlap"}


def test_a_figure_is_laid_out_again_when_its_owner_changes_it():
    figure = ss.stepwise("y ~ .", ss.datasets.hald()).plot("criteria")
    figure.suptitle("Cement")
    figure.set_size_inches(5, 2)
    assert faults(figure) == []


@pytest.mark.parametrize("binary", [False, True])
def test_p_values_too_small_for_a_float_keep_their_places(binary):
    frame = awkward.normal(30_000, list("abc"))
    result = ss.stepwise("y ~ .", awkward.with_outcome(frame, frame @ [2, 1, 0.2], binary), criterion="pvalue")
    (ax,) = result.plot().axes
    drawn = next(line for line in ax.lines if line.get_label() == "Move made").get_ydata()[1:]
    steps = result.steps[1:]
    assert list(steps["pvalue"] == 0) == [True, True, False]
    # On one degree of freedom, each statistic is the square of a normal or a t, whose log density scipy knows.
    for step, height in zip(steps.itertuples(), drawn, strict=True):
        root, spare = np.sqrt(step.statistic), 30_000 - step.step - 1
        beyond = root + np.linspace(0, 2, 20_001)[1:] - 5e-5
        density = stats.norm.logpdf(beyond) if binary else stats.t.logpdf(beyond, spare)
        assert height == pytest.approx((special.logsumexp(density) + np.log(2e-4)) / np.log(10), abs=0.01)
    assert ax.get_ylim()[0] < min(drawn)


def test_of_many_coefficient_paths_only_the_largest_are_coloured_and_named():
    frame = awkward.normal(500, [f"x{i}" for i in range(13)])
    (ax,) = ss.stepwise("y ~ .", awkward.with_outcome(frame, frame @ np.arange(1, 14))).plot("coefficients").axes
    assert [text.get_text() for text in ax.texts] == [f"x{i}" for i in range(7, 13)]
    assert "6 of 13" in ax.get_title("left")
