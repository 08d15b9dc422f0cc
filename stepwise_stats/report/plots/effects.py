"""Plots with one row for each effect, coefficient or column."""

from collections.abc import Iterable

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator

from stepwise_stats.errors import listing
from stepwise_stats.report import numbers
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import TYPE, Canvas
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.page import INK, MUTED

MOST_ROWS = 30
_WIDEST_RATIO = 1e3


def forest(run: Run, canvas: Canvas, rows: int = MOST_ROWS, marked: bool = False, columns: int | None = None) -> None:
    """`marked` puts a dagger on each effect that depends on another column, for a caption to explain."""
    effects = run.effects.at_most(rows, columns)
    labels = [effect.title + " †" * (marked and bool(effect.depends_on)) for effect in effects]
    pitch = 0.21 if len(effects) <= 8 else 0.18
    if not effects:
        return canvas.say("The final model has no effect to show.")
    (ax,) = canvas.panels(0.65 + pitch * len(effects))
    ends = np.array([(effect.estimate, effect.low, effect.high, effect.unadjusted.estimate) for effect in effects])
    if run.effects.ratio:
        ends = ends.clip(1 / _WIDEST_RATIO, _WIDEST_RATIO)
        low, high = np.nanmin([*ends.flat, 0.99]), np.nanmax([*ends.flat, 1.01])
        ax.set_xscale("log")
        multiples = (1,) if high / low > 150 else (1, 2, 5) if high / low > 6 else (1, 1.5, 2, 3, 5, 7)
        wide = LogLocator(subs=multiples, numticks=20 if high / low < 1e4 else 4)
        ax.xaxis.set_major_locator(wide if high / low > 2.4 else MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: numbers.plain(value)))
        ax.minorticks_off()
        margin = (high / low) ** 0.06
        ax.set_xlim(low / margin, high * margin)
    ax.hlines(range(len(effects)), ends[:, 1], ends[:, 2], color=canvas.accent, linewidth=1.3)
    ax.plot(ends[:, 0], range(len(effects)), "s", color=canvas.accent, markersize=4.6, label="Adjusted")
    look.guide(ax, x=1 if run.effects.ratio else 0)
    if len(run.effects.leading) > 1:
        ax.plot(ends[:, 3], range(len(effects)), "o", color=MUTED, mfc="none", ms=4.6, mew=0.8, label="Unadjusted")
        look.legend(ax)
    look.list_down(ax, labels)
    none_has_one = not run.intervals.apply
    for row, effect in enumerate(effects):
        text = "{}" if none_has_one else "{} (no interval)" if effect.no_interval else "{} ({} to {})"
        text = "no finite estimate" if effect.separated else text.format(*effect.printed)
        ax.text(1.03, row, text, transform=ax.get_yaxis_transform(), va="center", fontsize=TYPE, color=INK)
    ax.set_xlabel(
        f"{run.effects.measure} {look.shorten(run.effects.of_outcome)}"
        + look.some_of(len(effects), len(run.effects.all), "clearest") * (rows == MOST_ROWS)
        + _no_interval(effect.no_interval for effect in effects if not none_has_one)
    )


def _no_interval(reasons: Iterable[str]) -> str:
    """A line under the axis."""
    why = listing(dict.fromkeys(filter(None, reasons)), "or")
    return f"\nNo interval where {why}" if why else ""


def psi(run: Run, canvas: Canvas) -> None:
    rows = run.performance.psi[:MOST_ROWS]
    (ax,) = canvas.panels(0.8 + 0.2 * len(rows))
    for position, sample in enumerate(run.performance.holdouts):
        style = canvas.series(position, linestyle="none", markersize=5)
        ax.plot(
            [values[position] for _, values in rows], range(len(rows)), **style, label=sample["label"], clip_on=False
        )
    look.list_down(ax, [label for label, _ in rows])
    look.grid(ax, "both")
    ax.set_xlim(left=0)
    ax.set_xlabel("Population stability index" + look.some_of(len(rows), len(run.performance.psi)))
    look.legend(ax)


def refit(run: Run, canvas: Canvas) -> None:
    refits = run.performance.samples.refit
    slopes = [name for name in run.selection.final.names if name != "Intercept"]
    names = slopes[:MOST_ROWS]
    adjusted = run.intervals.by_coefficient
    limits = {end: [row[end] for row in adjusted.values()] for end in ("ci_low", "ci_high")}
    tables = {"training": run.selection.coefficients.assign(**limits)} | dict(
        list(refits.groupby("sample", sort=False))
    )
    if not names:
        return canvas.say("The final model has no term to refit.")
    (ax,) = canvas.panels(0.8 + (0.1 + 0.08 * len(tables)) * len(names))
    spreads = run.data.spreads(names)
    for position, (sample, table) in enumerate(tables.items()):
        table = table.reindex(names)
        rows = np.arange(len(names)) + 0.6 * ((position + 0.5) / len(tables) - 0.5)
        style = canvas.series(position, linestyle="none")
        ax.hlines(rows, table["ci_low"] * spreads, table["ci_high"] * spreads, color=style["color"], linewidth=1)
        ax.plot(table["estimate"].where(table["std_error"].notna()) * spreads, rows, **style, label=sample)
    look.list_down(ax, [run.names.coefficient(name) for name in names])
    look.guide(ax, x=0)
    ax.set_xlabel(
        "Coefficient per standard deviation, with 95% interval"
        + look.some_of(len(names), len(slopes))
        + _no_interval(adjusted[name]["no_interval"] for name in names)
    )
    look.legend(ax)
