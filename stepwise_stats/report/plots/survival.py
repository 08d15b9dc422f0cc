"""Plots of a Cox model: survival by risk group, and whether each effect holds over time."""

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from stepwise_stats.report import numbers
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, TYPE, Canvas
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.page import INK, MUTED

_MOST_POINTS, _MOST_GROUPS, _EVENTS_IN_A_GROUP = 600, 10, 15


def curves(run: Run, canvas: Canvas) -> None:
    """Kaplan-Meier curves beside the model's, above the numbers at risk."""
    groups, last = run.survival.curves, run.survival.last
    table_height = 0.2 + 0.17 * len(groups)
    ax, below = canvas.panels(2.9 + table_height, 2, 1, height_ratios=[2.1, table_height])
    ticks = [t for t in MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(0, last) if 0 <= t <= last]
    handles = []
    for position, (name, own) in enumerate(groups.items()):
        colour = canvas.series(position)["color"]
        marks = {"marker": canvas.series(position)["marker"], "markersize": 3.4, "markevery": (10, 25)}
        label = f"{name} risk" if len(groups) > 1 else name
        handles += ax.step(own["time"], own["observed"], where="post", color=colour, lw=1.4, label=label, **marks)
        ax.plot(own["time"], own["predicted"], color=colour, linewidth=0.9, linestyle=(0, (3, 2)))
        for time, rows in zip(ticks, run.survival.at_risk(name, ticks), strict=True):
            below.text(time, position, numbers.count(rows), ha="center", va="center", fontsize=TYPE, color=INK)
    handles.append(Line2D([], [], color=MUTED, linewidth=0.9, linestyle=(0, (3, 2)), label="Predicted"))
    ax.axvline(run.given.horizon or 0, color=FAINT, linewidth=0.8, zorder=1)
    limits = (-0.05 * last, 1.04 * last)
    lowest = min(own[["observed", "predicted"]].to_numpy().min() for own in groups.values())
    ax.set(xlim=limits, xticks=ticks, xlabel=look.shorten(run.given.time_label), ylabel="Free of the event")
    ax.set_ylim(-0.02 if lowest < 0.5 else lowest - 0.05 * (1.001 - lowest), 1 + 0.03 * (1.001 - lowest))
    look.in_percent(ax.yaxis)
    look.legend(ax, handles=handles, ncols=5)
    look.list_down(below, list(groups))
    look.title(below, "Number at risk")
    below.grid(False)
    below.set(xlim=limits, xticks=[])
    below.spines["bottom"].set_visible(False)


def schoenfeld(run: Run, canvas: Canvas, panels: int = 6) -> None:
    """Events are evenly spaced in their order, so that a long tail of times does not take up the plot."""
    table, final = run.survival.over_time.iloc[:, :panels], run.selection.final
    if table.empty:
        return canvas.say("The final model has no finite coefficient to follow over time.")
    (rows, columns), order = look.shape_for(table.shape[1]), np.arange(len(table))
    axes = canvas.tiles(0.15 + 1.6 * rows + 0.6 * (columns == 1), table.shape[1], columns)
    groups = np.array_split(order, min(len(order), np.clip(len(order) // _EVENTS_IN_A_GROUP, 2, _MOST_GROUPS)))
    some, marks = order[:: len(order) // _MOST_POINTS + 1], np.unique(np.linspace(0, order[-1], 7)[1::2].astype(int))
    for ax, name in zip(axes, table, strict=True):
        values = table[name].to_numpy()
        means = np.array([values[own].mean() for own in groups])
        reach = 2 * values.std() / np.sqrt([len(own) for own in groups])
        middles = [own.mean() for own in groups]
        ax.plot(some, values[some], "o", color=FAINT, markersize=2, mew=0, alpha=0.7)
        ax.vlines(middles, means - reach, means + reach, color=canvas.accent, linewidth=1, zorder=3)
        ax.plot(middles, means, **canvas.series(0, linewidth=1, markersize=3))
        look.guide(ax, y=final.estimates[final.names.index(name)])
        # A rare level has a few huge residuals, which would flatten the line.
        ends = [*np.quantile(values, [0.02, 0.98]), *(means - reach), *(means + reach)]
        margin = 0.08 * np.ptp(ends) or 1
        ax.set_ylim(min(ends) - margin, max(ends) + margin)
        look.title(ax, look.shorten(run.names.coefficient(name)))
        ax.set_xticks(marks, [numbers.plain(time, 2) for time in table.index[marks]])
        ax.set_xlabel(look.shorten(run.given.time_label))
    for ax in axes[::columns]:
        ax.set_ylabel("Coefficient")
