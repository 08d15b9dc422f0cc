"""The outcome, the fit and the residuals over time."""

import numpy as np
from matplotlib.axes import Axes

from stepwise_stats.assess.samples import TRAINING
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, Canvas
from stepwise_stats.report.views import times
from stepwise_stats.report.views.performance import sample_label
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.views.series import Series
from stepwise_stats.report.writers.page import INK

_MOST_TICKS = 7


def over_time(run: Run, canvas: Canvas) -> None:
    series = run.series
    assert series
    fit, residuals = canvas.panels(3.3, 2, 1, height_ratios=[2.2, 1], sharex=True)
    for position, (name, line) in enumerate(series.lines.items()):
        is_first, marker = not position, "o" if len(line) == 1 else ""
        fit.plot(line["place"], line["observed"], color=INK, lw=0.9, marker=marker, ms=3, label="Actual" * is_first)
        style = canvas.series(position, marker=marker, linestyle=(0, (4, 1.5)))
        label = "Fitted" if name == TRAINING else f"Predicted: {look.shorten(sample_label(name))}"
        fit.plot(line["place"], line["fitted"], **style, label=label)
        width = min(1.6, 220 * series.pooling / len(series.axis))
        residuals.vlines(line["place"], 0, line["observed"] - line["fitted"], color=style["color"], linewidth=width)
        for ax in (fit, residuals) if name != TRAINING else ():
            ax.axvspan(line["place"].min() - 0.5, line["place"].max() + 0.5, color=FAINT, alpha=0.16, linewidth=0)
    look.guide(residuals, y=0)
    unit = f" ({run.data.unit})" * bool(run.data.unit)
    fit.set_ylabel("Event rate" if run.data.has_events else look.shorten(run.names.outcome + unit))
    residuals.set(ylabel="Residual", xlabel=look.shorten(series.label))
    for ax in (fit, residuals) if run.data.has_events else ():
        look.in_percent(ax.yaxis)
    _mark_times(residuals, series)
    look.legend(fit)


def _mark_times(ax: Axes, series: Series) -> None:
    """Whole years apart, where the periods make up years."""
    count, in_a_year = len(series.axis), {"quarter": 4, "month": 12}.get(series.period, 1)
    step = -(-count // _MOST_TICKS)
    step = -(-step // in_a_year) * in_a_year if count > 2 * in_a_year else step
    places = np.arange(0, count, step)
    ax.set_xticks(places, [look.shorten(text) for text in times.shown(series.axis.iloc[places], series.period)])
    ax.set_xlim(-0.5 - count / 100, count * 1.01 - 0.5)
