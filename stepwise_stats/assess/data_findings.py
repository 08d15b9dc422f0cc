"""Findings about the data that a search was given."""

from collections.abc import Iterator

import numpy as np

from stepwise_stats.assess.finding import Finding, Severity
from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.columns import Table
from stepwise_stats.features.filling import MISSING_LEVEL
from stepwise_stats.features.identifiers import ID_NAME
from stepwise_stats.features.rows import read_weights
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.selection import Selection

_SERIOUS_LOSS = 0.10
_ROWS_PER_COEFFICIENT = 10
_LEFT_OUT = {
    "date": ("date_column", "dates"),
    "identifier": ("id_column", "identifiers or names"),
    "many labels": ("many_labels", "over a hundred labels with few rows each"),
}


def outcome_among_lost(selection: Selection) -> float:
    """The mean response in the rows dropped for missing values; NaN if none of them has one."""
    design = selection.design
    if (known_mean := design.rows.census.mean_among_lost) is not None:
        return known_mean
    columns = [*(ref.column for ref in design.given_refs), *filter(None, [selection.options.weight_column])]
    lost = design.frame(None if design.has_lags else columns, design.rows.lost)
    try:
        y = design.response_of(lost)
    except StepwiseError:  # Dropped rows may hold values that the response cannot take.
        return np.nan
    weights = read_weights(Table(lost), selection.options)
    known = ~np.isnan(y) if weights is None else ~np.isnan(y + weights)
    return float(np.average(y[known], weights=None if weights is None else weights[known])) if known.any() else np.nan


def rows_lost(selection: Selection) -> Iterator[Finding]:
    design, rows = selection.design, selection.design.rows
    total, lost = rows.census.total, rows.census.lost
    if lost:
        culprits = joined(Message("{} ({:,})", Name(name), count) for name, count in rows.missing.items())
        share = lost / total
        fact = Message("Missing values in {} cost {:,} of {} ({:.1%}).", culprits, lost, counted(total, "row"), share)
        if not np.isnan(among_lost := outcome_among_lost(selection)):
            what = (
                "share with the event"
                if design.response.duration
                else "event rate"
                if design.response.events
                else Message("mean of {}", Name(design.response.label))
            )
            style, among_kept = ".1%" if design.response.events else ".4g", selection.mean
            some = " that have it" * any(ref.shown() in rows.missing for ref in design.scope.response.refs)
            fact = Message(
                "{} The {} is {:{s}} in those{} and {:{s}} in the rest.",
                fact,
                what,
                among_lost,
                some,
                among_kept,
                s=style,
            )
        fillable = rows.policy == "drop" and any(rows.missing.keys() & t.columns for t in design.terms)
        advice = Message("{} keeps rows that lack only candidates.", Setting("missing", "flag")) if fillable else ""
        severity: Severity = "serious" if share >= _SERIOUS_LOSS else "caution"
        if rows.missing.keys() <= {
            ref.shown() for ref in (*design.scope.response.refs, *design.encoder.kinds) if ref.lag
        }:
            fact = Message("The lags leave {:,} of {} without a value ({:.1%}).", lost, counted(total, "row"), share)
            severity = "caution" if share >= _SERIOUS_LOSS else "note"
        yield Finding("rows_lost", severity, fact, advice)
    if rows.weightless:
        yield Finding("zero_weights", "note", f"Left out for a weight of zero: {counted(rows.weightless, 'row')}.")


def response_coding(selection: Selection) -> Iterator[Finding]:
    response = selection.design.response
    if response.duration:
        event = f"{response.transform.label} = {response.event}"
        horizon = f"Risks are given by {response.duration.label} = {selection.design.exposure.horizon:,g}."
        advice = Message("{} sets another time.", Setting("horizon")) if selection.options.horizon is None else ""
        yield Finding("event", "note", f"The modelled event is {event}, and other rows are censored. {horizon}", advice)
    elif response.events:
        how = (
            f"{response.label} has two values, so the model is {response.family.label}. "
            if selection.options.model == "auto"
            else ""
        )
        yield Finding(
            "event",
            "note",
            f"{how}The modelled event is {response.label} = {response.event}, against {response.others[0]}.",
        )


def values_filled(selection: Selection) -> Iterator[Finding]:
    fills = {
        ref.column: Message(
            "{} ({}, {}{})",
            Name(ref.column),
            counted(fill.rows, "row"),
            "as a level of its own" if fill.value == MISSING_LEVEL else f"with {_shown(fill.value)}",
            " and an indicator" * fill.indicator,
        )
        for ref, fill in selection.design.encoder.fills.items()
        if fill.rows
    }
    if fills:
        fact = Message("Missing values were filled in {}.", joined(fills.values(), most=12))
        advice: Message | str = ""
        if selection.options.missing == "auto":
            fact = Message("{} Dropping the incomplete rows would have cost too many.", fact)
            advice = Message("{} drops them all the same.", Setting("missing", "drop"))
        yield Finding("values_filled", "note", fact, advice)


def _shown(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def columns_left_out(selection: Selection) -> Iterator[Finding]:
    for kind, (code, why) in _LEFT_OUT.items():
        if names := [name for name, found in selection.design.left_out.items() if found == kind]:
            fact = Message("Left out of the candidates for holding {}: {}.", why, joined(map(Name, names)))
            yield Finding(
                code, "note", fact, "Merge them, or name the column in the formula." * (code == "many_labels")
            )


def suspect_numbers(selection: Selection) -> Iterator[Finding]:
    """Whole numbers that may be row numbers or codes, fitted as slopes."""
    design = selection.design
    suspects: dict[str, list[str]] = {"id_column": [], "integer_codes": []}
    for term in design.terms:
        factor = term.factors[0]
        if len(term.factors) == 1 and factor.is_column and design.encoder.transforms[factor].levels is None:
            values = design.values.factors[factor][:, 0]
            if factor.refs[0] in design.numbers_as_text and 3 <= len(np.unique(values)) <= min(12, len(values) / 5):
                suspects["integer_codes"].append(term.label)
            elif not (values[:100] % 1).any() and (code := _suspicion(term.label, values)):
                suspects[code].append(term.label)
    words = {
        "id_column": ("Offered as slopes, but they look like row numbers or identifiers", "Exclude them if so."),
        "integer_codes": (
            "Fitted as slopes, with only a few values",
            "Wrap any code for categories in C(); after a dot, write - x + C(x).",
        ),
    }
    for code, (fact, advice) in words.items():
        if labels := suspects[code]:
            severity: Severity = "note" if set(labels).isdisjoint(selection.selected) else "caution"
            yield Finding(code, severity, Message("{}: {}.", fact, joined(map(Name, labels))), advice)


def _suspicion(label: str, values: np.ndarray) -> str | None:
    head = len(np.unique(values[:100]))
    if 12 < head < min(100, len(values)) and not ID_NAME.search(label):
        return None
    distinct = np.unique(values).astype(float)
    if (distinct % 1).any():
        return None
    span = distinct[-1] - distinct[0] + 1
    if len(distinct) > 10 and (
        ID_NAME.search(label) or (len(distinct) == len(values) >= 20 and span <= 1.5 * len(values))
    ):
        return "id_column"
    return "integer_codes" if 3 <= len(distinct) == span <= 10 and distinct[0] in (0, 1) else None


def sample_size(selection: Selection) -> Iterator[Finding]:
    problem, nobs = selection.problem, selection.nobs
    coefficients = problem.data.width - 1 + (0 if problem.data.extra_df is None else problem.data.extra_df.sum())
    effective, unit = problem.family.outcome.limiting(problem.data.events[0], nobs)
    code = "few_rows" if unit == "rows" else "few_events"
    if effective < _ROWS_PER_COEFFICIENT * coefficients:
        yield Finding(
            code,
            "caution",
            f"There are {effective:,.0f} {unit} for {counted(coefficients, 'candidate coefficient')}, or "
            f"{effective / coefficients:.1f} each. Below about {_ROWS_PER_COEFFICIENT}, the choice of terms is often "
            "unstable and the effects overstated.",
        )
