"""The plots of a monitoring."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from stepwise_stats.errors import StepwiseError, look_up
from stepwise_stats.report.plots import Kind
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, Canvas
from stepwise_stats.report.views.monitoring import Watch
from stepwise_stats.report.writers.page import INK, MUTED

_MOST_VARIABLES, _MOST_PANELS, _MOST_BINS = 41, 4, 13
_PSI_STEPS = (0.05, 0.1, 0.25, 0.5)


def _periods_along(ax: Axes, labels: list[str], room: int = 70) -> None:
    """As many labels as fit in `room` characters, always with the last."""
    labels = [look.shorten(label) for label in labels]
    step = math.ceil(len(labels) / max(2, room // (max(map(len, labels)) + 3)))
    places = range((len(labels) - 1) % step, len(labels), step)
    ax.set_xticks(places, [labels[place] for place in places])
    ax.set_xlim(-0.5, len(labels) - 0.5)


def drift(run: Watch, canvas: Canvas) -> None:
    shifts = run.by_drift[:_MOST_VARIABLES]
    (ax,) = canvas.panels(0.85 + 0.17 * len(shifts))
    shades = [*map(canvas.style.tint, (0.06, 0.2, 0.42, 0.72)), canvas.accent]
    ax.pcolormesh(
        np.arange(len(run.labels) + 1) - 0.5,
        np.arange(len(shifts) + 1) - 0.5,
        np.array([shift.psi for shift in shifts]),
        cmap=ListedColormap(shades),
        norm=BoundaryNorm([-1, *_PSI_STEPS, 1e9], len(shades)),
        edgecolors="white",
        linewidth=0.6 * (len(run.labels) <= 80),
    )
    ax.plot(*np.nonzero([shift.shifted for shift in shifts])[::-1], "o", color="white", markersize=2.6, mew=0)
    look.list_down(ax, [f"{place}. {shift.label}" for place, shift in enumerate(shifts, 1)])
    ax.grid(False)
    _periods_along(ax, run.labels, 72)
    ax.set_xlabel(look.some_of(len(shifts), len(run.shifts), "the highest").strip())
    names = [f"Under {_PSI_STEPS[0]}", *(f"From {step}" for step in _PSI_STEPS)]
    keys = [Patch(color=shade, label=name) for shade, name in zip(shades, names, strict=True)]
    look.legend(ax, handles=keys, ncols=5, handlelength=1)


def shifts(run: Watch, canvas: Canvas) -> None:
    chosen = run.by_drift[:_MOST_PANELS]
    tables = [shift.at_worst(_MOST_BINS) for shift in chosen]
    heights = [0.95 + 0.135 * max(map(len, tables[at : at + 2])) for at in range(0, len(tables), 2)]
    axes = canvas.tiles(sum(heights), len(chosen), min(2, len(chosen)), height_ratios=[h - 0.7 for h in heights])
    for ax, shift, rows in zip(axes, chosen, tables, strict=True):
        training, new = np.array([shares for _, shares in rows]).T
        ax.barh(range(len(rows)), new, 0.68, color=canvas.style.tint(0.6))
        ax.plot(training, range(len(rows)), "|", color=INK, markersize=8, mew=1.4, clip_on=False)
        look.list_down(ax, [label for label, _ in rows])
        look.title(ax, look.shorten(shift.with_unit))
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        look.in_percent(ax.xaxis)
        ax.set(xlabel=f"{look.shorten(shift.period)}: PSI {shift.highest:.2f}", xlim=(0, None))


def performance(run: Watch, canvas: Canvas) -> None:
    known = [place for place, period in enumerate(run.periods) if period["figures"]]
    periods = run.periods[known[0] : known[-1] + 1]
    places = range(len(periods))

    def figures(name: str) -> list[float]:
        return [(period["figures"] or {}).get(name, np.nan) for period in periods]

    def series(position: int) -> dict[str, Any]:
        return canvas.series(position, linewidth=1.1, markersize=3.4)

    ranking, level = canvas.panels(3.7, 2)
    if f"{run.measure}_low" in run.training:
        ranking.vlines(places, figures(f"{run.measure}_low"), figures(f"{run.measure}_high"), color=FAINT, linewidth=1)
    ranking.plot(places, figures(run.measure), **series(0))
    before = "Training, corrected" if run.corrected else "Training"
    ranking.axhline(
        (run.corrected or run.training)[run.measure], color=MUTED, linewidth=0.8, dashes=(3, 3), label=before
    )
    if (limit := run.content.policy.limits().get(f"min_{run.measure}")) is not None:
        ranking.axhline(limit, color=canvas.series(1)["color"], linewidth=0.9, label="Limit")
    look.title(ranking, run.measures[run.measure])
    level.plot(places, figures("mean"), **series(0), label="Observed")
    level.plot(places, figures("predicted"), **series(1), label="Predicted")
    outcome = run.family.outcome
    risk = f"Risk {run.given.by_horizon}"
    look.title(level, "Event rate" if outcome.has_events else risk if outcome.is_timed else "Mean outcome")
    if outcome.in_percent:
        look.in_percent(level.yaxis)
        level.set_ylim(0, 1.1 * level.dataLim.y1)
    for ax in (ranking, level):
        _periods_along(ax, [period["label"] for period in periods], 90)
        look.legend(ax)


KINDS = {
    "drift": Kind(drift, "The population stability index of the score and of each driver, in each period"),
    "shifts": Kind(shifts, "The shares in each bin, in training and in the new rows"),
    "performance": Kind(performance, "Discrimination, and the predicted against the observed mean, in each period"),
}


def kind_named(kind: str) -> Kind:
    return look_up("monitoring plot", kind, KINDS)


def draw(run: Watch, kind: str) -> Figure:
    if kind == "performance" and not run.pooled:
        raise StepwiseError("The plot 'performance' needs outcomes, and the new rows have none.")
    canvas = Canvas(run.content.style)
    kind_named(kind).draw(run, canvas)
    return canvas.finish()
