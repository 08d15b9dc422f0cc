"""The rows and the event rate in each bin."""

import numpy as np

from stepwise_stats.report import numbers
from stepwise_stats.report.plots import canvas as look
from stepwise_stats.report.plots.canvas import FAINT, Canvas
from stepwise_stats.report.views.bins import bin_names, figure
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.views.scorecard import height

_MOST_LEVELS = 3


def bins(run: Run, canvas: Canvas, part: int | None = None) -> None:
    """`part` picks one of the plots into which a document divides the drivers."""
    drivers = run.card.drivers if part is None else run.card.plots[part]
    if not drivers:
        return canvas.say("The final model has no binned term.")
    listed = [[own.label, *bin_names(own.evidence, run.names.level, _MOST_LEVELS)] for own in drivers]
    labels, starts = [label for own in listed for label in own], np.cumsum([0, *map(len, listed)])[:-1]
    sizes, rates = canvas.panels(0.75 + height(drivers), 1, 2, width_ratios=[2, 3])
    for start, own in zip(starts, drivers, strict=True):
        places, ordered = start + 1 + np.arange(len(own.names)), len(own.evidence.stretches)
        sizes.barh(places, figure(own.evidence, "rows"), height=0.62, color=FAINT)
        rate = figure(own.evidence, "rate")
        rates.plot(rate[:ordered], places[:ordered], color=canvas.accent, linewidth=1.1)
        samples = {"Training": rate} | run.card.holdout_rates(own)
        for position, (label, values) in enumerate(samples.items()):
            style = canvas.series(position, linestyle="none", markersize=4.2, clip_on=False)
            style |= {"mfc": "none", "mew": 0.8} if position else {"zorder": 3}
            rates.plot(values, places, **style, label=None if start else look.shorten(label))
    look.list_down(sizes, labels)
    for start in starts:
        sizes.get_yticklabels()[start].set_fontweight("bold")
    rates.set(ylim=sizes.get_ylim(), yticks=[], xlim=(0, None), xlabel="Event rate")
    for ax in (sizes, rates):
        look.grid(ax, "x")
        for start in starts[1:]:
            ax.axhline(start - 0.4, color=FAINT, linewidth=0.4)
    sizes.set_xlabel("Training rows")
    sizes.xaxis.set_major_formatter(lambda rows, _: numbers.plain(rows))
    look.in_percent(rates.xaxis)
    look.guide(rates, x=run.data.mean)
    if run.rule.holdouts:
        look.legend(rates)
