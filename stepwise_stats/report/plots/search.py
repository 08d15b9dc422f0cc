"""Plots with the steps of the search along the axis."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import special

from stepwise_stats.report import numbers
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, TYPE, Canvas
from stepwise_stats.report.views.performance import sample_label
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.page import INK, MUTED, RULE
from stepwise_stats.statistics import STATISTICS

_MANY_STEPS, _MOST_NAMED, _MOST_LETTERS = 22, 48, 1100
_MOST_LOSERS, _MOST_PATHS, _MOST_GRID_ROWS = 25, 6, 45
_POWERS_OF_P = (0, -1, -2, -3, -5, -10, -30, -100, -300, -1000, -3000, -10_000, -100_000)


def _step_labels(run: Run, stop: bool) -> list[str]:
    labels = [row["label"] for row in run.path.steps]
    return [*labels, *["Stop"] * (stop and not run.path.weighed(run.path.length + 1).empty)]


def _name_steps(ax: Axes, labels: list[str]) -> None:
    """By their moves, unless the names would take more room than the plot."""
    count, share = len(labels), ax.bbox.width / ax.figure.dpi / (0.75 * look.WIDTH)
    if count > share * _MOST_NAMED or count * max(map(len, labels)) > share * _MOST_LETTERS:
        return _number_steps(ax, count)
    ax.set_xticks(range(count), list(map(look.shorten, labels)))
    ax.set_xlim(-0.5, count - 0.5)


def _number_steps(ax: Axes, count: int) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.set_xlim(-0.5, count - 0.5)
    ax.set_xlabel("Step")


def _line(canvas: Canvas, position: int, count: int) -> dict[str, Any]:
    return canvas.series(position) | ({"markersize": 2.2} if count > _MANY_STEPS else {})


def _ring(ax: Axes, step: int, value: float, colour: str, label: str | None = None) -> None:
    ax.plot(step, value, "o", markersize=9.5, mfc="none", mec=colour, mew=1.2, label=label, zorder=4, clip_on=False)


def score(run: Run, canvas: Canvas) -> None:
    """The criterion along the path. Below it, what each step is worth on rows that were not fitted."""
    labels, compared = _step_labels(run, stop=True), bool(run.resampled or run.rule.holdouts)
    stacked = compared and canvas.given is None
    heights: dict[str, Any] = {"height_ratios": [3, 2], "sharex": True} if stacked else {}
    axes = canvas.panels(3.2 if stacked else 2.4, 1 + stacked, **heights)
    _criterion(run, canvas, axes[0])
    if stacked:
        _samples(run, canvas, axes[1])
    elif compared:
        twin = axes[0].twinx()
        look.dress(twin)
        canvas.axes.append(twin)
        _samples(run, canvas, twin, overlaid=True)
    for ax in axes:
        look.band(ax, run.path.chosen_step, canvas.style.tint())
    _name_steps(axes[-1], labels)


def _criterion(run: Run, canvas: Canvas, ax: Axes) -> None:
    path, log, options = run.path, run.selection.log, run.selection.options
    scores = run.selection.steps["score"].to_numpy(float)
    losers = log[~log["chosen"] & np.isfinite(log["score"])]
    losers = (
        losers.sort_values("score", ascending=not path.higher_is_better)
        .groupby("step")
        .head(max(_MOST_LOSERS, 600 // len(scores)))
    )
    x, y = losers["step"].to_numpy(), losers["score"].to_numpy()
    blocked = np.array([note.constraint in ("signs", "max_vif") for note in losers["why"]], bool)
    shown = np.ones(len(x), bool)
    line = _line(canvas, 0, len(scores))
    if path.by_pvalue:
        made = log[log["chosen"]]
        scores, y = np.full(len(scores), np.nan), _log_pvalues(run, losers)
        scores[made["step"]] = _log_pvalues(run, made)
        line["linestyle"] = "none"
        _pvalue_axis(ax, min(filter(np.isfinite, [*scores, *y, -2.3])))
        limits = {*[options.enter_below] * run.rule.adds, *[options.remove_above] * run.rule.removes}
        for limit in sorted(limits) if options.stop_early else ():
            look.guide(ax, y=np.log10(max(limit, 1e-300)))
        heading = "p-value of each move"
    else:
        shown = _within_reach(scores, y)
        heading = f"{path.criterion} ({'higher' if path.higher_is_better else 'lower'} is better)"
        if options.target is not None:
            look.guide(ax, y=options.target)
        ax.margins(y=0.1)
    ax.plot(scores, **line, label="Move made", zorder=3)
    if (lost := shown & ~blocked).any():
        ax.plot(x[lost], y[lost], "o", color=FAINT, markersize=3.2, mew=0, alpha=0.8, label="Other moves")
    if (barred := shown & blocked).any():
        ax.plot(x[barred], y[barred], "x", color=MUTED, markersize=3.4, mew=0.7, label="Blocked")
    if np.isfinite(scores[path.chosen_step]):
        _ring(ax, path.chosen_step, scores[path.chosen_step], canvas.accent, "Final model")
    look.title(ax, heading)
    look.legend(ax, **({} if canvas.given is None else {"loc": "best", "bbox_to_anchor": None, "ncols": 1}))


def _within_reach(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Leave out moves so bad that showing them would flatten the path."""
    known = scores[np.isfinite(scores)]
    if len(known) < 2 or not np.ptp(known):
        return np.ones(len(y), bool)
    return np.abs(y - np.clip(y, known.min(), known.max())) <= 3 * np.ptp(known)


def _log_pvalues(run: Run, moves: pd.DataFrame) -> np.ndarray:
    """To base 10. A p-value too small for a float comes from the leading term of its distribution's tail."""
    pvalue, statistic, df, spare = moves.reindex(columns=["score", "statistic", "df", "df_denom"]).to_numpy(float).T
    if run.path.test == "F" and "df_denom" not in moves:
        ranks = np.array([round_.position.fits.rank[0] for round_ in run.selection.rounds])[moves["step"] - 1]
        spare = run.selection.nobs - ranks - df * (moves["action"] == "add").to_numpy()
    with np.errstate(all="ignore"):
        a, b, z = spare / 2, df / 2, spare / (spare + df * statistic)
        of_f = a * np.log(z) + (b - 1) * np.log1p(-z) - np.log(a) - special.betaln(a, b)
        of_chi2 = (b - 1) * np.log(statistic / 2) - statistic / 2 - special.gammaln(b)
        tail = np.where(np.isfinite(spare), of_f, of_chi2) / np.log(10)
        return np.where(pvalue > 0, np.log10(pvalue), np.where(np.isfinite(tail), tail, -300))


def _pvalue_axis(ax: Axes, least: float) -> None:
    """Powers of ten, ever closer together: 0.05 stands clear of 0.01, and a p-value of 1e-200 still has its place."""
    ax.set_yscale("function", functions=(np.arcsinh, np.sinh))
    texts = [f"{10.0**power:g}" if power > -4 else f"10{numbers.superscript(power)}" for power in _POWERS_OF_P]
    ax.set_yticks(_POWERS_OF_P, texts)
    ax.minorticks_off()
    margin = 0.08 * np.arcsinh(-least)
    ax.set_ylim(np.sinh(np.arcsinh(least) - margin), np.sinh(margin))


def _samples(run: Run, canvas: Canvas, ax: Axes, overlaid: bool = False) -> None:
    steps, measure = run.assessment.steps, run.performance.measure
    curves = {"Fitted rows": steps[measure]}
    if run.resampled:
        curves[run.resampled.label] = run.resampled.validation.path["corrected"]
    curves |= {sample_label(name): steps[f"{name}_{measure}"] for name in run.rule.holdouts}
    for position, (label, values) in list(enumerate(curves.items()))[overlaid:]:
        ax.plot(values.to_numpy(), **_line(canvas, position, len(steps)), label=look.shorten(label))
    # One wild resample must not flatten the other curves.
    ax.margins(y=0.12)
    if ax.get_ylim()[0] < -1:
        ax.set_ylim(-1, 1.05)
    if overlaid:
        ax.grid(False)
        ax.yaxis.tick_right()
        ax.set_ylabel(run.performance.label)
        look.legend(ax, ncols=1)
    else:
        look.title(ax, f"{run.performance.label} (higher is better)")
        look.legend(ax, ncols=4 if len(curves) <= 4 else 3)


def out_of_sample(run: Run, canvas: Canvas) -> None:
    labels = _step_labels(run, stop=False)
    (ax,) = canvas.panels(2.3)
    _samples(run, canvas, ax)
    look.band(ax, run.path.chosen_step, canvas.style.tint())
    _name_steps(ax, labels)


def criteria(run: Run, canvas: Canvas) -> None:
    steps, names = run.selection.steps, (run.family.outcome.fit, "aic", "bic")
    for ax, name in zip(canvas.panels(1.55, 1, 3), names, strict=True):
        values = steps[name].to_numpy(float)
        ax.plot(values, **_line(canvas, 0, 2 * len(values)))
        look.band(ax, run.path.chosen_step, canvas.style.tint())
        if np.isfinite(values).any():
            best = int((np.nanargmax if STATISTICS[name].higher_is_better else np.nanargmin)(values))
            _ring(ax, best, values[best], INK)
        look.title(ax, STATISTICS[name].label)
        ax.margins(y=0.12)
        _number_steps(ax, len(values))


def coefficients(run: Run, canvas: Canvas) -> None:
    """Per standard deviation of each column, so that all share an axis."""
    table = run.selection.coefficient_path.drop(index="Intercept", errors="ignore")
    if table.empty:
        return canvas.say("No term was ever in the model.")
    steps = range(run.path.length + 1)
    estimates = table["estimate"].where(table["std_error"].notna()).to_frame().assign(step=table["step"].array)
    paths = estimates.pivot(columns="step", values="estimate").reindex(columns=steps)
    inside = table.assign(inside=1).pivot(columns="step", values="inside").reindex(columns=steps) == 1
    paths = paths.mul(run.data.spreads(paths.index), axis=0)
    largest = paths.abs().max(axis=1).dropna().sort_values(ascending=False, kind="stable").index
    # A line starts where its term enters. A named one falls to zero if the term leaves, and so reaches its name.
    named = paths.where(inside | ~inside.cummax(axis=1), 0).loc[largest[:_MOST_PATHS]]
    (ax,) = canvas.panels(2.3)
    others = paths.loc[largest[_MOST_PATHS:]].assign(gap=np.nan).to_numpy()  # As one line with gaps, for speed.
    ax.plot(np.tile([*steps, np.nan], len(others)), others.ravel(), color=RULE, linewidth=0.6, zorder=1)
    ends = named.ffill(axis=1)[steps[-1]].sort_values()
    for position, name in enumerate(ends.index):
        values = named.loc[name].to_numpy()
        entry = [int(np.isfinite(values).argmax())]
        ax.plot(values, **canvas.series(position, linewidth=1.2, linestyle="-", markevery=entry))
    look.guide(ax, y=0)
    ax.margins(y=0.08)
    low, high = ax.get_ylim()
    labels = [look.wrap(run.names.coefficient(name), 32) for name in ends.index]
    heights = _apart(((ends - low) / (high - low)).to_numpy(), [label.count("\n") + 1 for label in labels], ax)
    for position, (label, end, height) in enumerate(zip(labels, ends, heights, strict=True)):
        tie = {"arrowstyle": "-", "color": canvas.series(position)["color"], "lw": 0.5, "relpos": (0, 0.5)}
        words: dict[str, Any] = {"va": "center", "fontsize": TYPE - 0.5, "color": INK, "textcoords": "axes fraction"}
        ax.annotate(label, (steps[-1], end), (1.04, height), arrowprops=tie | {"patchA": None}, **words)
    look.band(ax, run.path.chosen_step, canvas.style.tint())
    look.title(ax, "Coefficient per standard deviation" + look.some_of(len(named), len(paths), "naming the largest"))
    _number_steps(ax, len(steps))
    ax.set_xlim(-0.3, steps[-1] + 0.3)


def _apart(wanted: np.ndarray, lines: list[int], ax: Axes) -> np.ndarray:
    """Heights for labels, as shares of the axes: near those `wanted`, which ascend, but clear of each other."""
    from scipy.optimize import isotonic_regression

    sizes = np.array(lines) * 1.25 * TYPE + 1
    if isinstance(ax.figure, look.Plot):
        ax.figure.set_figheight(max(ax.figure.get_figheight(), sizes.sum() / 72 + 0.8))
    sizes /= max(sizes.sum(), ax.bbox.height * 72 / ax.figure.dpi * 0.85)
    stacked = np.cumsum(sizes) - sizes / 2
    return stacked + isotonic_regression(wanted - stacked).x.clip(0, max(1 - sizes.sum(), 0))


def grid(run: Run, canvas: Canvas) -> None:
    inside = np.array([round_.position.inside[0] for round_ in run.selection.rounds]).T
    order = np.argsort(-inside.sum(axis=1), kind="stable")
    shown = order if len(order) <= 20 else order[inside[order].any(axis=1)][:_MOST_GRID_ROWS]
    (ax,) = canvas.panels(0.6 + min(0.19, 6 / max(len(shown), 1)) * len(shown))
    final = inside[:, run.path.chosen_step]
    for row, candidate in enumerate(shown):
        edges = np.flatnonzero(np.diff([0, *inside[candidate].astype(int), 0])).reshape(-1, 2)
        spells = [(start - 0.45, stop - start - 0.1) for start, stop in edges]
        ax.broken_barh(spells, (row - 0.28, 0.56), color=canvas.accent if final[candidate] else FAINT, linewidth=0)
    look.list_down(ax, [run.data.candidates[candidate] for candidate in shown])
    look.grid(ax, "y")
    look.band(ax, run.path.chosen_step, canvas.style.tint())
    _number_steps(ax, inside.shape[1])
    if len(shown) < len(order):
        ax.set_xlabel(f"Step ({numbers.count(len(order) - len(shown))} more candidates are not shown)", color=MUTED)
