"""Plots with the steps of the search along the axis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stepwise_stats.report import numbers
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, TYPE, Canvas
from stepwise_stats.report.views.performance import sample_label
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.page import INK, MUTED
from stepwise_stats.statistics import STATISTICS

_MOST_UPRIGHT, _MOST_SLANTED, _MOST_NAMED = 7, 22, 48
_MOST_LOSERS, _MOST_PATHS, _MOST_GRID_ROWS = 25, 14, 45
_SMALLEST_P = 1e-8


def _step_labels(run: Run, stop: bool) -> list[str]:
    labels = [row["label"] for row in run.path.steps]
    return [*labels, *["Stop"] * (stop and not run.path.weighed(run.path.length + 1).empty)]


def _fit_upright(labels: list[str], narrow: bool = False) -> bool:
    """Whether the labels fit side by side: on one line, or if they are few, wrapped between words."""
    if max(map(len, labels)) * len(labels) <= (45 if narrow else 88):
        return True
    # The sign is tied to its word by a no-break space.
    longest_word = max(len(word) for label in labels for word in label.split(" "))
    return len(labels) <= _MOST_UPRIGHT and not narrow and longest_word <= _line_width(labels)


def _line_width(labels: list[str]) -> int:
    return min(26, 98 // len(labels))


def _room_for(labels: list[str]) -> float:
    """The inches that step labels need under the axis."""
    if _fit_upright(labels) or len(labels) > _MOST_NAMED:
        return 0.4
    return min(26, max(map(len, labels))) * (0.04 if len(labels) <= _MOST_SLANTED else 0.052)


def _name_steps(ax: Axes, labels: list[str], narrow: bool = False) -> None:
    count = len(labels)
    if count > _MOST_NAMED:
        _number_steps(ax, count)
    elif _fit_upright(labels, narrow):
        ax.set_xticks(range(count), [look.wrap(label, _line_width(labels), 3) for label in labels])
    else:
        slanted = count <= _MOST_SLANTED and not narrow
        ax.set_xticks(
            range(count),
            [look.shorten(label, 26) for label in labels],
            rotation=40 if slanted else 90,
            rotation_mode="anchor",
            ha="right",
            va="top" if slanted else "center",
            fontsize=TYPE - (0 if slanted else 1),
        )
    ax.set_xlim(-0.5, count - 0.5)


def _number_steps(ax: Axes, count: int) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.set_xlim(-0.5, count - 0.5)
    ax.set_xlabel("Step")


def _line(canvas: Canvas, position: int, count: int) -> dict[str, Any]:
    return canvas.series(position) | ({"markersize": 2.2} if count > _MOST_SLANTED else {})


def _ring(ax: Axes, step: int, value: float, colour: str, label: str | None = None) -> None:
    ax.plot(step, value, "o", markersize=9.5, mfc="none", mec=colour, mew=1.2, label=label, zorder=4, clip_on=False)


def score(run: Run, canvas: Canvas) -> None:
    """The criterion along the path. Below it, what each step is worth on rows that were not fitted."""
    labels, compared = _step_labels(run, stop=True), bool(run.resampled or run.rule.holdouts)
    stacked = compared and canvas.given is None
    heights: dict[str, Any] = {"height_ratios": [3, 2], "sharex": True} if stacked else {}
    axes = canvas.panels((3.3 if stacked else 2.4) + _room_for(labels), 1 + stacked, **heights)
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
    _name_steps(axes[-1], labels, narrow=canvas.given is not None)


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
        scores, y = np.maximum(scores, _SMALLEST_P), np.maximum(y, _SMALLEST_P)
        line["linestyle"] = "none"
        _pvalue_axis(ax, np.nanmin([*scores, *y, 0.005]))
        limits = {*[options.enter_below] * run.rule.adds, *[options.remove_above] * run.rule.removes}
        for limit in sorted(limits) if options.stop_early else ():
            look.guide(ax, y=limit)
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


def _pvalue_axis(ax: Axes, least: float) -> None:
    ax.set_yscale("log")
    powers = range(0, int(np.floor(np.log10(least))) - 1, -1 if least > 1e-5 else -2)
    ticks = [10.0**power for power in powers]
    texts = [("≤" if tick <= _SMALLEST_P else "") + f"{tick:.8f}".rstrip("0").rstrip(".") for tick in ticks]
    ax.set_yticks(ticks, texts)
    ax.minorticks_off()
    ax.set_ylim(least / 3, 2)


def _samples(run: Run, canvas: Canvas, ax: Axes, overlaid: bool = False) -> None:
    steps, measure = run.assessment.steps, run.performance.measure
    curves = {"Fitted rows": steps[measure]}
    if run.resampled:
        curves[run.resampled.label] = run.resampled.validation.path["corrected"]
    curves |= {sample_label(name): steps[f"{name}_{measure}"] for name in run.rule.holdouts}
    for position, (label, values) in list(enumerate(curves.items()))[overlaid:]:
        ax.plot(values.to_numpy(), **_line(canvas, position, len(steps)), label=look.shorten(label, 20))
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
    (ax,) = canvas.panels(2.2 + _room_for(labels))
    _samples(run, canvas, ax)
    look.band(ax, run.path.chosen_step, canvas.style.tint())
    _name_steps(ax, labels, narrow=canvas.given is not None)


def criteria(run: Run, canvas: Canvas) -> None:
    steps, names = run.selection.steps, (run.family.outcome.fit, "aic", "bic")
    for ax, name in zip(canvas.panels(1.75, 1, 3), names, strict=True):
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
    selection, design = run.selection, run.selection.design
    table = selection.coefficient_path.drop(index="Intercept", errors="ignore")
    if table.empty:
        return look.say(canvas.panels(0.8)[0], "No term was ever in the model.")
    steps = range(run.path.length + 1)
    estimates = table["estimate"].where(table["std_error"].notna()).to_frame().assign(step=table["step"].array)
    paths = estimates.pivot(columns="step", values="estimate").reindex(columns=steps)
    paths = paths.where(table.assign(inside=1).pivot(columns="step", values="inside").reindex(columns=steps) == 1, 0)
    paths = paths.mul([spread_of(run, design.names.index(name)) for name in paths.index], axis=0)
    named = paths.abs().max(axis=1).nlargest(_MOST_PATHS).index
    last = paths.loc[named, steps[-1]].dropna().sort_values()
    (ax,) = canvas.panels(max(2.3, 0.17 * len(last) + 0.7))
    ax.plot(paths.drop(index=last.index).to_numpy().T, color=FAINT, linewidth=0.5)
    for position, (name, end) in enumerate(last.items()):
        style = canvas.series(position, marker="" if len(steps) > 1 else "o", linewidth=1.2)
        ax.plot(paths.loc[name].to_numpy(), **style)
        # Names are spaced evenly and tied to their lines, so none can overlap another.
        ax.annotate(
            look.shorten(run.names.coefficient(name), 36),
            (steps[-1], end),
            (1.05, (position + 0.5) / len(last)),
            textcoords="axes fraction",
            va="center",
            fontsize=TYPE - 0.5,
            color=INK,
            arrowprops={"arrowstyle": "-", "color": style["color"], "lw": 0.4, "relpos": (0, 0.5), "patchA": None},
        )
    look.guide(ax, y=0)
    look.band(ax, run.path.chosen_step, canvas.style.tint())
    look.title(ax, "Coefficient per standard deviation")
    _number_steps(ax, len(steps))
    ax.set_xlim(-0.3, steps[-1] + 0.3)


def spread_of(run: Run, column: int) -> float:
    """The standard deviation of a column of the design."""
    values, weights = run.selection.problem.data.columns(np.array([column]))[0], run.selection.design.rows.counts
    return float(np.sqrt(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)))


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
