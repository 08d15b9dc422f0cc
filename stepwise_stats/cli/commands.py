"""What each command does."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from stepwise_stats import api
from stepwise_stats.cli import demo_data, deployed
from stepwise_stats.cli.config import with_config
from stepwise_stats.cli.flags import RESAMPLING, SEARCH_OPTIONS
from stepwise_stats.cli.inputs import Inputs
from stepwise_stats.cli.messages import as_typed, say
from stepwise_stats.cli.outputs import Outputs
from stepwise_stats.errors import StepwiseError, counted, listing
from stepwise_stats.files.reading import existing
from stepwise_stats.loading import Record, load
from stepwise_stats.options import Options
from stepwise_stats.record.fingerprint import is_of_partitions


def demo(given: dict[str, Any]) -> None:
    outputs = Outputs.of({"output": ["stepwise-demo.html", "stepwise-demo.pdf"], "report": demo_data.TEXT} | given)
    data = demo_data.voters()
    say(f"{demo_data.TEXT['question']} Data: {demo_data.TEXT['source']}")
    result = api.stepwise(demo_data.FORMULA, data)
    print(result.summary().worded(as_typed))
    outputs.write(result, data)


def run(given: dict[str, Any]) -> None:
    settings = with_config(given)
    if "data" not in settings or "formula" not in settings:
        raise StepwiseError(
            'Give the data and then the formula before any flag, as in: stepwise-stats run fish.csv "weight ~ ."; '
            "or set data and formula in the file of --config."
        )
    inputs = Inputs.of(settings)
    options = {name: settings[name] for name in SEARCH_OPTIONS if name in settings}
    if inputs.holdouts:
        del options["holdout"]
    if "prepare" in options:
        options["prepare"] = _imported(options["prepare"])
    checked = Options.of(options)
    outputs = Outputs.of(settings, inputs.paths)
    data, holdouts = inputs.read(settings["formula"], checked, outputs.allow_partitions)
    result = api.stepwise(settings["formula"], data, **options, **({"holdout": holdouts} if holdouts else {}))
    print(result.summary().worded(as_typed))
    outputs.write(result, data, inputs, settings["formula"])


def _imported(name: Any) -> Any:
    """A transformer by its module and name. A class is used with its defaults."""
    try:
        found = resolve_name(name)
        return found() if isinstance(found, type) else found
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise StepwiseError(
            f"Cannot load the transformer {name!r} ({error}).", "Give MODULE:NAME, of a module on Python's path."
        ) from error


def replay(given: dict[str, Any]) -> None:
    # From a config file it takes how to read the files and word a report. What to write is said here.
    written = {"output", "save", "predict", "predictions", "validate", *RESAMPLING}
    settings = {name: value for name, value in with_config(given).items() if name in given or name not in written}
    if "output" not in given and "template" not in given:
        settings.pop("template", None)
    if "data" not in settings:
        raise StepwiseError("Give the record and then its data, as in: stepwise-stats replay run.json fish.csv")
    record, inputs = load(existing(Path(settings["record"]))), Inputs.of(settings)
    resupplied = {"prepare": _imported(settings["prepare"])} if "prepare" in settings else {}
    _require_replayable(record, inputs, given | resupplied)
    outputs = Outputs.of(settings, inputs.paths)
    if is_of_partitions(record.fingerprint):
        inputs.data.options = replace(inputs.data.options, partitioned=True)
    data, holdouts = inputs.read(record.formula, Options.of(record.options | resupplied), False)
    if len(holdouts) == len(record.holdout_fingerprints) == 1:
        holdouts = dict(zip(record.holdout_fingerprints, holdouts.values(), strict=True))
    resupplied |= {"holdout": holdouts} if holdouts else {}
    result = api.replay(settings["record"], data, bool(settings.get("trust")), **resupplied)
    print(result.summary().worded(as_typed))
    print(
        f"\nThe replay matches {settings['record']}: the same data, {counted(len(result.steps) - 1, 'step')} "
        "and final model.",
        flush=True,
    )
    outputs.write(result, data, inputs, record.formula)


def _require_replayable(record: Record, inputs: Inputs, given: dict[str, Any]) -> None:
    if objects := [name for name in record.not_recorded if name not in ("holdout", "prepare")]:
        raise StepwiseError(
            f"The recorded run gave a Python object for {listing(objects)}. "
            "Replay it in Python, with stepwise_stats.replay, and give the object again."
        )
    if "prepare" in record.not_recorded and "prepare" not in given:
        raise StepwiseError("The recorded run had a transformer. Give it again: --prepare MODULE:NAME")
    recorded = list(record.holdout_fingerprints)
    if not recorded and (inputs.holdouts or "holdout" in given):
        raise StepwiseError("The recorded run read no holdout file. Leave --holdout out.")
    if set(recorded) != set(inputs.holdouts) and not len(recorded) == len(inputs.holdouts) == 1:
        flags = " ".join(f"{name}=FILE" for name in recorded)
        raise StepwiseError(f"The recorded run was scored on holdout files. Give them again: --holdout {flags}")


COMMANDS: dict[str, Callable[[dict[str, Any]], int | None]] = {
    "demo": demo,
    "run": run,
    "replay": replay,
    "score": deployed.score,
    "sql": deployed.sql,
    "monitor": deployed.monitor,
}
"""Each gives its exit status, if that is not 0."""
