"""Plots that set the final model's predictions against what happened."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from scipy import special

from stepwise_stats.assess.samples import TRAINING
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, Canvas
from stepwise_stats.report.views.performance import sample_label
from stepwise_stats.report.views.run import Run

Panel = Callable[[Run, Canvas, Axes], None]
_MOST_POINTS, _MOST_VERTICES = 1200, 300
_INSIDE = {"loc": "lower right", "bbox_to_anchor": None, "ncols": 1, "borderaxespad": 0.4}


def alone(panel: Panel) -> Callable[[Run, Canvas], None]:
    return lambda run, canvas: panel(run, canvas, canvas.panels(3.0)[0])


def _side_by_side(run: Run, canvas: Canvas, kinds: tuple[str, ...], height: float) -> None:
    rows = len(kinds) // 2
    for kind, ax in zip(kinds, canvas.panels(height * rows, rows, 2), strict=True):
        _PANELS[kind](run, canvas, ax)


def diagnostics(run: Run, canvas: Canvas) -> None:
    _side_by_side(run, canvas, run.family.outcome.diagnostic_plots, 1.85)


def performance(run: Run, canvas: Canvas) -> None:
    _side_by_side(run, canvas, run.family.outcome.performance_plots, 2.35)


def _label(ax: Axes, title: str, x: str, y: str) -> None:
    look.title(ax, title)
    look.grid(ax, "both")
    ax.set(xlabel=x, ylabel=y)


def _scatter(ax: Axes, canvas: Canvas, x: np.ndarray, y: np.ndarray) -> None:
    """Points; or when they are many, hexagons that darken with their count, so the file stays small."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = np.asarray(x[known]), np.asarray(y[known])
    if len(x) <= _MOST_POINTS:
        ax.plot(x, y, "o", color=canvas.accent, markersize=3.2, mew=0, alpha=0.9 if len(x) < 60 else 0.45)
    else:
        shades = LinearSegmentedColormap.from_list("density", [canvas.style.tint(0.3), canvas.accent])
        rows = max(4, round(44 * ax.bbox.height / ax.bbox.width / 3**0.5))  # Regular hexagons.
        ax.hexbin(x, y, gridsize=(44, rows), bins="log", mincnt=1, cmap=shades, linewidths=0)


def _thinned(count: int) -> np.ndarray:
    """Evenly spaced positions, and all those at the two ends."""
    ends = np.arange(min(count, 30))
    return np.unique([*np.linspace(0, count - 1, min(count, _MOST_VERTICES)).astype(int), *ends, *(count - 1 - ends)])


def roc(run: Run, canvas: Canvas, ax: Axes) -> None:
    for position, (scored, row) in enumerate(
        zip(run.performance.samples.scored.values(), run.performance.rows, strict=True)
    ):
        curve = scored.roc().to_numpy()
        style = canvas.series(position, marker="")
        ax.plot(*curve[_thinned(len(curve))].T, **style, label=f"{look.shorten(row['label'])}, AUC {row['auc']:.3f}")
    ax.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8, zorder=1)
    _label(ax, "Discrimination (ROC)", "Share of non-events flagged", "Share of events flagged")
    look.legend(ax, **_INSIDE)


def ks(run: Run, canvas: Canvas, ax: Axes) -> None:
    for position, (name, scored) in enumerate(run.performance.samples.scored.items()):
        events, others = (np.cumsum(counts) for counts in scored.by_score)
        some = _thinned(len(events))
        for counts, what, dashes in ((others, "non-events", "--"), (events, "events", "-")):
            style = canvas.series(position, marker="", linestyle=dashes)
            ranks = (events + others)[some] / (events + others)[-1]
            ax.plot(ranks, counts[some] / max(counts[-1], 1e-300), **style, label=f"{sample_label(name)}, {what}")
    _label(ax, "KS is the widest gap between the two curves", "Share of rows, lowest score first", "Cumulative share")
    look.legend(ax, **_INSIDE | {"loc": "upper left"})


def _by_decile(run: Run, canvas: Canvas, ax: Axes, across: str) -> None:
    for position, (label, rows) in enumerate(run.performance.deciles):
        points = [(row[across], row["observed"]) for row in rows]
        if np.isfinite(points).all(axis=1).any():
            ax.plot(*zip(*points, strict=True), **canvas.series(position, linewidth=0.8), label=look.shorten(label))
    if run.rule.holdouts:
        look.legend(ax, **_INSIDE)


def _diagonal(ax: Axes) -> None:
    middle = sum(ax.get_xlim()) / 2
    ax.axline((middle, middle), slope=1, color=FAINT, linewidth=0.8, zorder=1)


def calibration(run: Run, canvas: Canvas, ax: Axes) -> None:
    _by_decile(run, canvas, ax, "predicted")
    _diagonal(ax)
    _label(ax, "Calibration, by tenth of the prediction", "Mean predicted", _observed(run))
    for axis in (ax.xaxis, ax.yaxis) if run.data.is_timed else ():
        look.in_percent(axis)


def _observed(run: Run) -> str:
    return "Observed (Kaplan-Meier)" if run.data.is_timed else "Mean observed"


def predictions(run: Run, canvas: Canvas, ax: Axes) -> None:
    samples = run.performance.samples.scored
    edges = np.histogram_bin_edges(samples[TRAINING].prediction, 15, (0, samples[TRAINING].prediction.max()))
    for position, (name, scored) in enumerate(samples.items()):
        counts = np.histogram(scored.prediction.clip(max=edges[-1]), edges, weights=scored.row_weights)[0]
        style = {key: canvas.series(position)[key] for key in ("color", "linestyle", "linewidth")}
        ax.stairs(counts / max(counts.sum(), 1e-300), edges, **style, label=look.shorten(sample_label(name)))
    _label(ax, "Spread of the predictions", look.shorten(f"Risk {run.given.by_horizon}"), "Share of rows")
    for axis in (ax.xaxis, ax.yaxis):
        look.in_percent(axis)


def deciles(run: Run, canvas: Canvas, ax: Axes) -> None:
    _by_decile(run, canvas, ax, "decile")
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
    _label(ax, "Outcome by tenth of the prediction", "Tenth, lowest first", _observed(run))


def observed(run: Run, canvas: Canvas, ax: Axes) -> None:
    scored = run.performance.samples.at_hand[TRAINING]
    _scatter(ax, canvas, scored.prediction, scored.y)
    _diagonal(ax)
    _label(ax, "A sample of the fitted rows" if run.data.at_hand else "Each fitted row", "Predicted", "Observed")


def residuals(run: Run, canvas: Canvas, ax: Axes) -> None:
    table = run.final.diagnostics.residuals
    timed = run.data.is_timed
    _scatter(ax, canvas, table["fitted"], table["standardized" if timed else "residual"])
    look.guide(ax, y=0)
    _label(ax, "Residuals", *(("Predicted risk", "Deviance residual") if timed else ("Fitted value", "Residual")))
    if timed:
        look.in_percent(ax.xaxis)


def binned_residuals(run: Run, canvas: Canvas, ax: Axes) -> None:
    scored = run.performance.samples.at_hand[TRAINING]
    weights = np.ones(len(scored.y)) if scored.weights is None else scored.weights
    # Equal predictions share a bin, or the order of the rows would show as a pattern.
    edges = np.quantile(scored.prediction, np.linspace(0, 1, int(np.clip(len(weights) ** 0.5, 2, 40)) + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, scored.prediction), return_inverse=True)[1]
    size, residual = np.bincount(bins, weights), scored.y - scored.prediction
    final = run.selection.final
    variance = final.family.variance(scored.predictor) * final.curvature.dispersion[0]
    if run.data.in_percent and not run.data.has_events:  # Neither a share nor a censored row has a binomial's spread.
        variance = variance * np.average(residual**2, weights=weights) / np.average(variance, weights=weights)
    middle, mean, spread = (np.bincount(bins, weights * v) / size for v in (scored.prediction, residual, variance))
    reach = 2 * np.sqrt(spread / size)
    ax.fill_between(middle, -reach, reach, color=canvas.style.tint(0.12), linewidth=0)
    _scatter(ax, canvas, middle, mean)
    look.guide(ax, y=0)
    _label(ax, "Binned residuals", "Fitted value", "Mean residual")


def qq(run: Run, canvas: Canvas, ax: Axes) -> None:
    values = np.sort(run.final.diagnostics.residuals["standardized"].dropna().to_numpy())
    some = _thinned(len(values)).astype(int)
    _scatter(ax, canvas, special.ndtri((some + 0.5) / max(len(values), 1)), values[some])
    _diagonal(ax)
    _label(ax, "Normal Q-Q", "Normal quantile", "Standardised residual")


def scale(run: Run, canvas: Canvas, ax: Axes) -> None:
    table = run.final.diagnostics.residuals
    _scatter(ax, canvas, table["fitted"], np.sqrt(table["standardized"].abs()))
    _label(ax, "Spread of the residuals", "Fitted value", "√|standardised residual|")


def influence(run: Run, canvas: Canvas, ax: Axes) -> None:
    table = run.final.diagnostics.residuals
    time = run.selection.design.exposure.time
    _scatter(ax, canvas, table["leverage"] if time is None else time, table["cooks_distance"])
    _label(ax, "Influence", look.shorten(run.given.time_label) or "Leverage", "Cook’s distance")


_PANELS = {
    p.__name__: p for p in (roc, calibration, predictions, observed, residuals, binned_residuals, qq, scale, influence)
}
