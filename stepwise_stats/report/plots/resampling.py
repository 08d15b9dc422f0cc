"""Plots of what rerunning the search showed."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from stepwise_stats.errors import in_sentence
from stepwise_stats.report import numbers
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, TYPE, Canvas
from stepwise_stats.report.plots.effects import MOST_ROWS
from stepwise_stats.report.views.performance import show_measure
from stepwise_stats.report.views.resampled import Resampled
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.page import INK

_MOST_BARS = 24


def _resampled(run: Run) -> Resampled:
    assert run.resampled is not None, "draw() checks this"
    return run.resampled


def _shares(ax: Axes, canvas: Canvas, shares: list[float], selected: list[bool]) -> None:
    colours = [canvas.accent if chosen else FAINT for chosen in selected]
    bars = ax.barh(range(len(shares)), shares, height=0.6, color=colours, linewidth=0)
    ax.bar_label(bars, [numbers.percent(share) for share in shares], padding=3, fontsize=TYPE - 0.5, color=INK)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: numbers.percent(round(share, 6))))


def inclusion(run: Run, canvas: Canvas) -> None:
    resampled = _resampled(run)
    # Of a long list, the candidates that always or never come in say least.
    closest = sorted(resampled.inclusion, key=lambda row: (abs(row["frequency"] - 0.5), not row["selected"]))[
        :_MOST_BARS
    ]
    rows = sorted(closest, key=lambda row: -row["frequency"])
    (ax,) = canvas.panels(0.65 + (0.17 if len(rows) < 11 else 0.14) * len(rows))
    _shares(ax, canvas, [row["frequency"] for row in rows], [row["selected"] for row in rows])
    look.list_down(ax, [row["label"] + " (forced)" * row["forced"] for row in rows])
    ax.set_xticks([0, 0.25, 0.5, 0.75, 1])
    ax.set_xlim(0, 1.09)
    ax.set_xlabel(
        f"Share of {resampled.resamples:,} resamples"
        + look.some_of(len(rows), len(resampled.inclusion), "least certain")
    )
    keys = [Patch(color=canvas.accent, label="In the final model"), Patch(color=FAINT, label="Not in it")]
    look.legend(ax, handles=keys, handlelength=1)


def models(run: Run, canvas: Canvas) -> None:
    rows = _resampled(run).models(10)
    (ax,) = canvas.panels(0.6 + 0.28 * len(rows))
    _shares(ax, canvas, [row["frequency"] for row in rows], [row["selected"] for row in rows])
    look.list_down(ax, [", ".join(row["changes"]) or "The final model" for row in rows])
    ax.margins(x=0.12)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.set_xlabel("Share of resamples" + look.some_of(len(rows), _resampled(run).distinct))


def optimism(run: Run, canvas: Canvas) -> None:
    resampled = _resampled(run)
    row, chance = resampled.headline, run.performance.chance
    values = np.array([row["apparent"], row["corrected"], row["full_model"]])
    (ax,) = canvas.panels(1.4)
    colours = [FAINT, canvas.accent, FAINT]
    bars = ax.barh(range(3), np.nan_to_num(values - chance), left=chance, height=0.6, color=colours, linewidth=0)
    ax.bar_label(bars, [show_measure(value, row["name"]) for value in values], padding=3, fontsize=TYPE, color=INK)
    look.list_down(ax, ["Apparent", resampled.label, f"Full model, {resampled.label.lower()}"])
    ax.margins(x=0.15)
    ax.set_xlabel(f"{row['label']} ({chance:g} is chance)")


def stability(run: Run, canvas: Canvas) -> None:
    every = _resampled(run).validation.coefficients.drop("Intercept", errors="ignore")
    table = every.sort_values("frequency", ascending=False, kind="stable").head(MOST_ROWS)
    spreads, rows = run.data.spreads(table.index), range(len(table))
    (ax,) = canvas.panels(0.8 + 0.19 * len(table))
    ax.hlines(rows, table["low"] * spreads, table["high"] * spreads, color=FAINT, linewidth=3, label="Middle 95%")
    ax.plot(table["median"] * spreads, rows, "|", color=INK, markersize=7, label="Median")
    ax.plot(table["estimate"] * spreads, rows, "o", color=canvas.accent, markersize=4, label="Final model")
    look.list_down(ax, [run.names.coefficient(name) for name in table.index])
    look.guide(ax, x=0)
    ax.set_xlabel("Coefficient per standard deviation, 0 if not chosen" + look.some_of(len(table), len(every)))
    look.legend(ax)


def noise(run: Run, canvas: Canvas) -> None:
    resampled = _resampled(run)
    table, headline = resampled.validation.noise, resampled.headline
    left, right = canvas.panels(1.6, 1, 2)
    sizes = table["n_terms"].value_counts()
    left.bar(sizes.index, sizes, width=0.7, color=FAINT, linewidth=0)
    left.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    values = table[headline["name"]].dropna()
    reach = (min(values.min(), headline["apparent"]), max(values.max(), headline["apparent"]) + 0.01)
    right.hist(values, bins=25, range=reach, color=FAINT, rwidth=0.9, linewidth=0)
    for ax, value, text in (
        (left, len(run.path.selected), "Terms selected"),
        (right, headline["apparent"], f"Apparent {in_sentence(headline['label'])}"),
    ):
        ax.axvline(value, color=canvas.accent, linewidth=1.6, label="Real data")
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        look.title(ax, text)
    left.set_ylabel("Shuffles")
    look.legend(right)
