"""The two plots that a journal asks of a prediction model."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, Canvas
from stepwise_stats.report.views.performance import sample_label
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.page import MUTED

_MOST_SAMPLES = 3


def smooth_calibration(run: Run, canvas: Canvas) -> None:
    curves = list(run.accuracy.calibration.items())[:_MOST_SAMPLES]
    if not curves:
        return canvas.say("There are too few rows or distinct predictions for a curve.")
    # One sample stands between two empty panels, to keep it near a square.
    ratios = [1, 2.6, 1] if len(curves) == 1 and canvas.given is None else [1] * len(curves)
    axes = canvas.panels(3.3, 2, len(ratios), height_ratios=[6, 1], width_ratios=ratios)
    for ax in [axes.pop(place) for place in (5, 3, 2, 0)] if len(ratios) > len(curves) else ():
        ax.set_axis_off()
    drawn = np.concatenate([curve[["predicted", "observed"]].to_numpy() for _, curve in curves])
    low, high = np.nanmin(drawn), np.nanmax(drawn)
    low, margin = 0 if run.data.in_percent else low, 0.03 * (high - low)
    for (name, curve), ax, below in zip(curves, axes, axes[len(curves) :], strict=False):
        scored = run.performance.samples.scored[name]
        tenths = scored.deciles()
        ax.plot([low, high], [low, high], color=MUTED, linewidth=0.7, linestyle=(0, (3, 3)))
        ax.fill_between(curve["predicted"], curve["low"], curve["high"], color=canvas.style.tint(0.16), linewidth=0)
        ax.plot(curve["predicted"], curve["observed"], color=canvas.accent, linewidth=1.5)
        ax.plot(tenths["predicted"], tenths["observed"], "o", color=canvas.accent, markersize=3.4, mfc="white")
        ax.set(xlim=(low - margin, high + margin), ylim=(low - margin, high + margin))
        look.title(ax, look.shorten(sample_label(name)))
        counts, edges = np.histogram(scored.prediction, 40, (low, high), weights=scored.row_weights)
        below.stairs(counts / max(counts.max(), 1e-300), edges, fill=True, color=FAINT)
        below.set(yticks=[], xlabel="Predicted", xlim=ax.get_xlim())
        ax.set_xticks([])
        below.xaxis.set_major_locator(MaxNLocator(7 - len(curves) if run.data.in_percent else 5, steps=[1, 2, 5, 10]))
        for axis in (ax.yaxis, below.xaxis) if run.data.in_percent else ():
            look.in_percent(axis)
    axes[0].set_ylabel(f"Observed {run.given.by_horizon}".strip())


def decision(run: Run, canvas: Canvas) -> None:
    (ax,) = canvas.panels(2.5)
    curve = run.accuracy.decision_curve
    ax.plot(curve["threshold"], curve["net_benefit"], **canvas.series(0, marker=""), label="The model")
    ax.plot(curve["threshold"], curve["net_benefit_of_all"], **canvas.series(1, marker=""), label="Act on all")
    ax.axhline(0, color=MUTED, linewidth=1, linestyle=":", label="Act on none")
    top = max(curve["net_benefit"].max(), curve["net_benefit_of_all"].max(), 1e-6)
    ax.set(xlim=(0, None), ylim=(-0.15 * top, 1.08 * top), xlabel="Threshold probability", ylabel="Net benefit")
    look.in_percent(ax.xaxis)
    look.legend(ax)
