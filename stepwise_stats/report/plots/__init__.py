"""Every kind of plot, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.errors import StepwiseError, look_up
from stepwise_stats.messages import Message, Setting
from stepwise_stats.report import needs
from stepwise_stats.report.content import Content
from stepwise_stats.report.plots import (
    accuracy,
    checks,
    drivers,
    effects,
    resampling,
    scorecard,
    search,
    series,
    survival,
)
from stepwise_stats.report.plots.canvas import Canvas
from stepwise_stats.report.views.run import Run


@dataclass(frozen=True)
class Kind:
    draw: Callable[..., None]
    alt: str
    """What it shows, for a reader who cannot see it."""
    needs: str = ""
    """"validation", "holdout", "events", "bins", "time" or "survival"."""


KINDS = {
    "score": Kind(search.score, "The criterion at each step, with the moves that lost and the final model marked"),
    "criteria": Kind(search.criteria, "The fit, AIC and BIC at each step"),
    "coefficients": Kind(search.coefficients, "Each coefficient at each step, per standard deviation"),
    "grid": Kind(search.grid, "Which terms are in the model at each step"),
    "forest": Kind(effects.forest, "The effects in the final model, each with its 95% interval"),
    "effects": Kind(drivers.curves, "The average prediction along each leading number, with its 95% band"),
    "importance": Kind(drivers.importance, "How much each factor weighs in the prediction"),
    "groups": Kind(drivers.groups, "The plain outcome in groups of each leading factor"),
    "bins": Kind(scorecard.bins, "The rows and the event rate in each bin of each binned driver", "bins"),
    "time": Kind(series.over_time, "The outcome and the fit over time, above the residuals", "time"),
    "survival": Kind(
        survival.curves, "Observed and predicted survival by risk group, with numbers at risk", "survival"
    ),
    "schoenfeld": Kind(survival.schoenfeld, "Each coefficient as the events of each time suggest it", "survival"),
    "smooth_calibration": Kind(accuracy.smooth_calibration, "Observed against predicted as a curve, over a histogram"),
    "decision": Kind(accuracy.decision, "The net benefit of acting on the model, at each threshold", "events"),
    "optimism": Kind(resampling.optimism, "Apparent and corrected performance, beside the full model's", "validation"),
    "validation": Kind(
        search.out_of_sample, "Performance at each step, on the fitted rows and on held-out ones", "validation"
    ),
    "inclusion": Kind(resampling.inclusion, "The share of resamples that chose each candidate", "validation"),
    "models": Kind(resampling.models, "The models that the resamples chose most often", "validation"),
    "stability": Kind(resampling.stability, "The spread of each coefficient over the resamples", "validation"),
    "noise": Kind(resampling.noise, "What the same search finds in a shuffled response", "validation"),
    "holdout": Kind(search.out_of_sample, "Performance at each step, on the fitted rows and each holdout", "holdout"),
    "psi": Kind(effects.psi, "The population stability index of the score and of each column", "holdout"),
    "refit": Kind(effects.refit, "The coefficients refitted on each holdout, beside the model's", "holdout"),
    "performance": Kind(checks.performance, "How the predictions compare with the outcomes in each sample"),
    "roc": Kind(checks.alone(checks.roc), "The ROC curve of each sample", "events"),
    "ks": Kind(checks.alone(checks.ks), "The cumulative shares of events and non-events, by score", "events"),
    "calibration": Kind(checks.alone(checks.calibration), "Observed against predicted, by tenth of the prediction"),
    "deciles": Kind(checks.alone(checks.deciles), "The observed outcome in each tenth of the prediction"),
    "diagnostics": Kind(checks.diagnostics, "Residual and influence checks of the final model"),
    "residuals": Kind(checks.alone(checks.residuals), "Residuals against fitted values"),
    "binned_residuals": Kind(checks.alone(checks.binned_residuals), "Mean residuals in groups of fitted values"),
    "qq": Kind(checks.alone(checks.qq), "Standardised residuals against the quantiles of a normal distribution"),
    "scale": Kind(checks.alone(checks.scale), "The size of the residuals against fitted values"),
    "influence": Kind(checks.alone(checks.influence), "Cook's distance against leverage, or against the time followed"),
}


def kind_named(kind: str) -> Kind:
    return look_up("plot", kind, KINDS)


def draw(run: Run, kind: str, ax: Axes | None = None, **settings: Any) -> Figure:
    entry = kind_named(kind)
    if entry.needs == "validation" and run.resampled is None:
        raise StepwiseError(f"The plot {kind!r} needs a validation, and {run.why_not_resampled}.")
    if entry.needs == "holdout" and not run.selection.design.holdouts:
        raise StepwiseError(Message("The plot {!r} needs a holdout. Give the search {}.", kind, Setting("holdout")))
    if entry.needs == "events" and not run.selection.problem.family.outcome.has_events:
        raise StepwiseError(
            f"The plot {kind!r} is for Logit and other yes/no models. Try 'calibration' or 'residuals'."
        )
    if entry.needs == "survival" and not run.family.outcome.is_timed:
        raise StepwiseError(f"The plot {kind!r} needs a Cox model, as in Surv(time, status) ~ x.")
    if entry.needs in ("bins", "time") and not (run.series if entry.needs == "time" else run.card.candidates):
        raise StepwiseError(Message("The plot {!r} needs a search with {}.", kind, Setting(entry.needs)))
    canvas = Canvas(run.content.style, ax)
    entry.draw(run, canvas, **settings)
    return canvas.finish()


def check_axes(ax: Axes | None) -> None:
    if ax is not None and not isinstance(ax, Axes):
        raise StepwiseError(f"ax is a {type(ax).__name__}. Give one matplotlib Axes, or leave it out.")


def plot(assessment: Assessment, kind: str, ax: Axes | None, content: Content) -> Figure:
    return draw(Run.ready(assessment, content, needs.of_plot(kind)), kind, ax)
