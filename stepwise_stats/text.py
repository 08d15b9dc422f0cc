"""A run as plain text, for a terminal."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.adjusting.adjustment import CLASSICAL
from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.family_findings import Dispersion
from stepwise_stats.assess.finding import gravest_first
from stepwise_stats.errors import counted
from stepwise_stats.messages import Wording
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.selection import Selection
from stepwise_stats.report import numbers
from stepwise_stats.report.views.bins import figure
from stepwise_stats.report.views.intervals import Intervals
from stepwise_stats.report.views.model import of_bins, of_curves
from stepwise_stats.search.criteria import describe
from stepwise_stats.search.log import Round
from stepwise_stats.search.notes import Notes
from stepwise_stats.search.tables import best_first, log_table
from stepwise_stats.statistics import STATISTICS, Statistic

_WIDTH = 100
_SIGNS = {"add": "+ ", "remove": "- ", "start": "start"}
_DIRECTIONS = {"forward": "Forward", "backward": "Backward", "both": "Two-way"}
_ADJUSTED = ["ci_low", "ci_high", "pvalue", "term_pvalue"]
_IN_STEP_TABLE = ("aic", "bic", "adj_r2", "auc", "deviance_explained", "c_index")


def summary(assessment: Assessment, word: Wording = str) -> str:
    selection = assessment.selection
    design, response = selection.design, selection.design.response
    event = f" = {response.event}" if response.events and not response.duration else ""
    chosen = (
        f" The final model is that of step {selection.chosen_step}." if selection.options.choose is not None else ""
    )
    intervals = Intervals(assessment, waits=False)
    terms = selection.selected if design.intercept else ["0", *selection.selected]
    weighted = " with sampling weights" * design.rows.is_sample
    terms = [*terms, *(special.label for special in design.scope.specials)]
    events = f", {counted(round(selection.problem.size[0]), 'event')}" if response.duration else ""
    lines = [
        f"{_DIRECTIONS[selection.options.direction]} selection by {selection.criterion.label}: "
        f"{selection.problem.family.label} model of {response.label}{event}",
        f"{counted(selection.nobs, 'row')}{weighted}{events}, {counted(len(design.candidates), 'candidate')}",
        "",
        _steps(selection, assessment.steps),
        "",
        _wrapped(f"{selection.stop_reason}{chosen}"),
        "",
        _wrapped(f"Final model: {response.label} ~ {' + '.join(terms) or 1}"),
        "",
        _coefficients(selection.final, intervals),
    ]
    if further := _further(selection.final):
        lines.append(further)
    if note := _allowed_for(selection, intervals):
        lines.append(_wrapped(note))
    if findings := gravest_first(assessment.findings):
        lines += ["", *(_wrapped(f"{f.severity.capitalize()}: {f.message.worded(word)}") for f in findings)]
    return "\n".join(lines)


def traced(rounds: Iterable[Round], notes: Notes) -> Iterator[Round]:
    """Print each round's table as it passes."""
    options = notes.problem.options
    criterion = describe(options.criterion, options)
    for step, round_ in enumerate(rounds, start=1):
        table = best_first(log_table(notes, [round_], step).explained(), criterion, options.by_pvalue)
        columns = {
            "Move": _moves(table),
            "df": table["df"],
            "Statistic": _cells(table["statistic"], numbers.fixed, 2),
            "p-value": _pvalues(table["pvalue"]),
        }
        now = ""
        if not options.by_pvalue:
            columns[criterion.label] = _scores(table["score"], criterion)
            now = f": {criterion.label} {_scores(round_.position.score, criterion)[0]}"
        columns[""] = [
            f"chosen {note}" if chosen else note for chosen, note in zip(table["chosen"], table["note"], strict=True)
        ]
        print(
            f"Step {step}, from "
            f"{counted(round_.position.inside.sum(), 'term')}{now}\n{_table(columns, ('Move', ''))}\n",
            flush=True,
        )
        yield round_


def _steps(selection: Selection, steps: pd.DataFrame) -> str:
    criterion = selection.criterion
    columns = {
        "Step": steps["step"],
        "Move": _moves(steps),
        "df": [df or "" for df in steps["df"]],
        "p-value": _pvalues(steps["pvalue"]),
    }
    if not selection.options.by_pvalue:
        columns[criterion.label] = _scores(steps["score"], criterion)
    columns |= {
        STATISTICS[name].label: _scores(steps[name], STATISTICS[name]) for name in _IN_STEP_TABLE if name in steps
    }
    headline = selection.problem.family.outcome.measures[0]
    for name in selection.design.holdouts:
        columns[f"{STATISTICS[headline].label} {name}"] = _scores(steps[f"{name}_{headline}"], STATISTICS[headline])
    return _table(columns, ("Move",))


def _coefficients(final: FittedModel, intervals: Intervals) -> str:
    classical = final.coefficients
    table = classical.assign(**pd.DataFrame(list(intervals.by_coefficient.values()), classical.index).filter(_ADJUSTED))
    for ratio in table.filter(like="_ratio"):
        table[ratio] = table[ratio].mask(np.logical_or(of_curves(final), of_bins(final)))
        if any(of_bins(final)) and table[ratio].iloc[1:].isna().all():
            del table[ratio]
    limits = {"ci_low": "2.5%", "ci_high": "97.5%"} if intervals.given else {}
    ratios = {name: name.replace("_", " ").capitalize() for name in table if name.endswith("_ratio")}
    titles = {"estimate": "Estimate", **limits, **ratios}
    columns = {title: _cells(table[name], numbers.significant, 5) for name, title in titles.items() if name in table}
    if binned := {term.label: bins for term, bins in final.design.evidence.items()}:
        own = [binned.get(term) for term in table["term"]]
        columns["Bins"] = [str(len(bins.labels)) if bins else "" for bins in own]
        columns["IV"] = _cells((figure(bins, "iv").sum() if bins else np.nan for bins in own), numbers.fixed, 4)
    if intervals.given:
        columns["p-value"] = _pvalues(table["pvalue"])
    if intervals.joint:
        columns["Term p"] = _pvalues(table["term_pvalue"].mask(table["term"].duplicated()))
    return _table({"": table.index, **columns}, ("",))


def _further(final: FittedModel) -> str:
    """What a prediction or its spread needs besides the coefficients."""
    family = final.family
    if family.outcome.is_timed:
        return f"Predictions are risks by time {final.design.exposure.horizon:g}."
    if family.nuisance is not None:
        return f"{family.nuisance_name.capitalize()}: {family.nuisance:.5g}"
    if family.assumes_dispersion or (family.estimates_dispersion and not family.least_squares):
        return f"Pearson's dispersion: {Dispersion.of(final).ratio:.4g}"
    return ""


def _allowed_for(selection: Selection, intervals: Intervals) -> str:
    sentences = [intervals.note, intervals.surprises]
    if any(of_bins(selection.final)):
        is_known = selection.design.family.gives_log_odds and selection.design.exposure.offset is None
        alone = ", and alone would be -1" * is_known
        sentences.insert(0, f"A binned term's coefficient multiplies its weight of evidence{alone}.")
    if intervals.given and len(selection.rounds) > 1:
        sentences.append("The steps' p-values are classical." * (intervals.method != CLASSICAL))
    if intervals.lacking and selection.design.holdouts:
        sentences.append("A report, or result.samples.refit in Python, has the terms refitted on the holdout.")
    return " ".join(filter(None, sentences))


def _moves(table: pd.DataFrame) -> list[str]:
    return [_SIGNS[action] + term for action, term in zip(table["action"], table["term"], strict=True)]


def _scores(values: Iterable[float], statistic: Statistic) -> list[str]:
    if statistic.decimals is None:
        return _cells(values, numbers.significant, 5)
    return _cells(values, numbers.fixed, statistic.decimals)


def _pvalues(values: Iterable[float]) -> list[str]:
    return _cells(values, numbers.pvalue, 4)


def _cells(values: Iterable[float], formatter: Callable[[float, int], str], digits: int) -> list[str]:
    return [numbers.in_ascii(formatter(value, digits)) for value in values]


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _table(columns: Mapping[str, Iterable[Any]], left: Sequence[str]) -> str:
    aligned = []
    for title, values in columns.items():
        # A header may hold control characters, which a terminal would obey.
        cells = ["".join(c if c.isprintable() else " " for c in str(cell)) for cell in (title, *values)]
        width = max(map(len, cells))
        aligned.append([cell.ljust(width) if title in left else cell.rjust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*aligned, strict=True))
