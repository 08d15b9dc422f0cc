"""Plots of the columns that matter: how much, along which curve, and with no model at all."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from stepwise_stats.report import numbers
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, TYPE, Canvas
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.page import INK

_MOST_BARS = 10
_NONE = "The final model has no factor to show."


def curves(run: Run, canvas: Canvas) -> None:
    drawn, data = run.effects.drawn, run.data
    if not drawn:
        return canvas.say("The final model has no number to draw a curve along.")
    rows, columns = look.shape_for(len(drawn))
    axes = canvas.tiles(0.15 + 1.7 * rows + 0.7 * (columns == 1), len(drawn), columns, sharey=True)
    for ax, curve in zip(axes, drawn, strict=True):
        mean, low, high = data.natural(curve.levels)
        ax.fill_between(curve.values, low, high, color=canvas.style.tint(0.16), linewidth=0)
        ax.plot(curve.values, mean, color=canvas.accent, linewidth=1.5)
        ax.set_xlabel(look.shorten(curve.variable.label), color=INK)
        wide = max(len(curve.variable.number(value)) for value in curve.values) > 5
        ax.xaxis.set_major_locator(
            MaxNLocator(3 if wide else 4, steps=[1, 2, 5, 10], integer=curve.variable.spread["whole"])
        )
        if curve.variable.is_year:
            ax.xaxis.set_major_formatter(FuncFormatter(lambda year, _: f"{year:g}"))
    for ax in axes[::columns]:
        ax.set_ylabel(look.shorten(_level(run)))
        if data.in_percent:
            ax.set_ylim(bottom=0)
            look.in_percent(ax.yaxis)


def _level(run: Run) -> str:
    data = run.data
    if data.has_events:
        return "Average probability"
    if data.is_timed:
        return f"Risk {run.given.by_horizon}"
    unit = f" ({data.subject_unit})" if data.subject_unit and not data.in_percent else ""
    if data.has_rates:
        return f"{data.subject}{unit} {run.given.per(data.per)}"
    return f"{'Typical' if data.logged else 'Average'} {data.subject}{unit}"


def importance(run: Run, canvas: Canvas) -> None:
    shares = list(run.effects.importance.items())
    shown = shares[:_MOST_BARS]
    if not shown:
        return canvas.say(_NONE)
    labels = [run.names.column(name) for name, _ in shown]
    (ax,) = canvas.panels(0.35 + (0.21 if max(map(len, labels)) <= 40 else 0.3) * len(shown))
    leading = {groups.variable.name for groups in run.groups_of_leading}
    colours = [canvas.accent if name in leading else FAINT for name, _ in shown]
    _bars(
        ax,
        labels,
        [100 * share for _, share in shown],
        [numbers.count(100 * s) if s >= 0.005 else "<1" for _, s in shown],
        colours,
    )
    ax.set_xlabel("Weight in the prediction, with the heaviest as 100" + look.some_of(len(shown), len(shares), "top"))


def groups(run: Run, canvas: Canvas) -> None:
    shown, data = run.groups_of_leading, run.data
    if not shown:
        return canvas.say(_NONE)
    columns = min(2, len(shown))
    tall = [max(len(own.all) for own in shown[start : start + columns]) for start in range(0, len(shown), columns)]
    wraps = any(len(group.label) > 24 for own in shown for group in own.all)
    heights = [0.45 + (0.29 if wraps else 0.21) * bars for bars in tall]
    axes = canvas.tiles(sum(heights), len(shown), columns, height_ratios=tall)
    every = data.natural([group.mean for own in shown for group in own.known])
    for place, (ax, own) in enumerate(zip(axes, shown, strict=True)):
        means = [group.mean for group in own.all]
        labels = [group.label + f" (only {group.rows})" * (group.rows < min(30, data.used / 10)) for group in own.all]
        texts = [text.replace(numbers.ABSENT, "not known") for text in data.levels(means)]
        _bars(ax, labels, np.nan_to_num(data.natural(means)).tolist(), texts, [canvas.accent] * len(means))
        _make_room(ax, every.min(), every.max(), 0.5)
        ax.set_ylim(tall[place // columns] - 0.4, -0.6)
        look.title(ax, look.shorten(run.names.column(own.variable.name)))


def _bars(ax: Axes, labels: list[str], sizes: list[float], texts: list[str], colours: list[str]) -> None:
    """Each with its figure at its end, which spares the axis."""
    ax.barh(range(len(sizes)), sizes, height=0.62, color=colours)
    for place, (size, text) in enumerate(zip(sizes, texts, strict=True)):
        ax.annotate(
            text, (max(size, 0), place), (3, 0), textcoords="offset points", va="center", fontsize=TYPE, color=INK
        )
    look.list_down(ax, labels)
    ax.grid(False)
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)
    _make_room(ax, min(sizes), max(sizes), 0.08)


def _make_room(ax: Axes, low: float, high: float, share: float) -> None:
    low, high = np.minimum(low, 0), np.maximum(high, 0)
    ax.set_xlim(low, high + share * ((high - low) or 1))
