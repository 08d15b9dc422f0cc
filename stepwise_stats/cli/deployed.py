"""The commands that need a record, and none of its training data."""

from pathlib import Path
from typing import Any

from stepwise_stats.assess.periods import check_every
from stepwise_stats.cli.config import with_config
from stepwise_stats.cli.flags import LIMITS
from stepwise_stats.cli.inputs import Source, new_rows
from stepwise_stats.cli.messages import say
from stepwise_stats.cli.new_rows import destination, like_training, score_file
from stepwise_stats.cli.outputs import check_apart, report_content, reports_of
from stepwise_stats.errors import StepwiseError, counted, listing
from stepwise_stats.files.needed import NeededColumns
from stepwise_stats.files.reading import existing
from stepwise_stats.loading import Record, load
from stepwise_stats.model.scorecard import read_top
from stepwise_stats.monitoring import Monitoring
from stepwise_stats.report.content import read_content
from stepwise_stats.report.views import policy

BREACHED = 3
_MOST_BREACHES_PRINTED = 20
# What a config file says of the run's own files and documents.
_OF_THE_RUN = ("data", "output", "template")


def sql(given: dict[str, Any]) -> None:
    record = load(existing(Path(given.pop("record"))))
    print(f"{record.to_sql(**given)};")
    inputs = (node for transform in record._frozen.all_transforms for node in transform.inputs)
    units = {name: f" (without {own['unit']!r})" for name, own in record.marks.items() if "unit" in own}
    numeric = dict.fromkeys(node.ref.column for node in inputs if node.kind == "number" or node.ref.column in units)
    if numeric:
        names = [name + units.get(name, "") for name in numeric]
        say(f"These columns must hold plain numbers, with NULL for gaps: {listing(names, most=len(names))}.")


def score(given: dict[str, Any]) -> None:
    record, source, _, inputs = _opened(given)
    if len(given["output"]) > 1:
        raise StepwiseError("score writes one file. Give -o once.")
    target = destination(given["output"][0])
    check_apart([target], inputs)
    model = record._scorer(given.get("kind", "mean"), given.get("shrink", False), given.get("at"))
    like = like_training(record)
    score_file(
        model,
        like,
        source,
        target,
        given.get("kind", "mean"),
        "reasons" in given and read_top("reasons", given["reasons"]),
    )


def monitor(given: dict[str, Any]) -> int:
    record, source, settings, inputs = _opened(given)
    by, every, response = settings.get("by"), settings.get("every"), record._frozen.response
    check_every(by, every)
    content = _content(settings, record)
    reports = reports_of(settings, "monitoring")
    check_apart([path for path, _ in reports], inputs, [template for _, template in reports])
    for path, template in reports:
        from stepwise_stats.report.documents import MONITORING, check_request

        check_request(path, template, content, MONITORING)

    outcomes = (
        {status: (*response.events, *response.others)}
        if (status := response.transform.label) in response.columns
        else {}
    )
    like = like_training(record, **outcomes)
    columns = [
        *like,
        *record.selected_columns,
        *response.columns,
        *record._yardstick.roles.values(),
        *filter(None, [by]),
    ]
    data = source.read(NeededColumns(frozenset(columns), everything=False), like, only_needed=True)
    monitoring = record.monitor(data, by, every)
    print(monitoring, flush=True)
    is_breached = _print_checks(monitoring, content["policy"])
    # The text of a config file also names candidates that the model left out.
    known = {*record._origin.known, *data, response.label}
    for key in {"labels", "units", "levels"} & content.keys():
        content[key] = {name: text for name, text in content[key].items() if name in known}
    for path, template in reports:
        say(f"Wrote {monitoring.report(path, template, **content)}")
    return BREACHED if is_breached else 0


def _opened(given: dict[str, Any]) -> tuple[Record, Source, dict[str, Any], list[Path]]:
    """The record, the new rows, the settings, and every file that is read."""
    settings = with_config(given, unused=("formula", *_OF_THE_RUN))
    record, source = load(existing(Path(given["record"]))), new_rows(given, settings)
    record._frozen  # noqa: B018  A record that cannot score says so before any file is read.
    return record, source, settings, [source.path, *(Path(given[n]) for n in ("record", "config") if n in given)]


def _content(settings: dict[str, Any], record: Record) -> dict[str, Any]:
    """A config file that also serves `run` has limits on the search, and the date of the model's own documents."""
    limits = read_content(settings.get("report", {})).policy.limits()
    if of_search := [key for key in limits if key[4:] in policy.OF_THE_SEARCH]:
        say(f"Not checked, as limits on the search and not on new rows: {listing(of_search)}.")
    limits = {key: limit for key, limit in limits.items() if key not in of_search}
    limits |= {key: settings[key] for key in LIMITS if key in settings}
    text = {key: value for key, value in settings.get("report", {}).items() if key != "date"}
    content = report_content(settings | {"report": text}) | {"policy": limits}
    policy.check_applies(read_content(content).policy, record._frozen.family.outcome, monitoring=True)
    return content


def _print_checks(monitoring: Monitoring, limits: dict[str, float]) -> bool:
    """Whether any is breached."""
    checks = monitoring.checks(limits)
    met, unchecked = checks["met"].sum(), checks["met"].isna().sum()
    breaches = checks[~checks["met"].fillna(True)]
    if limits:
        print(f"\nOf {counted(len(checks), 'policy check')}: {met:,} met, {len(breaches):,} breached", end="")
        print(f", {unchecked:,} without a figure." if unchecked else ".")
    periods = monitoring._comparison.periods
    labels = dict(zip(periods.values, periods.labels, strict=True))
    for row in breaches.tail(_MOST_BREACHES_PRINTED).itertuples():
        where = f" for {row.variable}" if row.variable else ""
        period = labels[row.period]
        print(f"Breached in {period}: {row.check} is {row.limit:g}, and the figure{where} is {row.value:.6g}.")
    return len(breaches) > 0
