"""The commands and their arguments. Loads without NumPy, so that `--help` is quick."""

import argparse
from dataclasses import dataclass, field
from typing import Any, NoReturn

from stepwise_stats.cli.flags import FILE_OPTIONS, FLAGS, LIMITS, RESAMPLING, SEARCH_OPTIONS, flag, settle
from stepwise_stats.errors import listing, nearest
from stepwise_stats.version import __version__

_EXAMPLES = """examples:
  stepwise-stats demo
  stepwise-stats run fish.csv "weight ~ ." --direction forward --criterion adj_r2 -o fish.pdf
  stepwise-stats run loans.xlsx "default ~ . - id" --holdout later.csv --save run.json
  stepwise-stats run --config model.toml
  stepwise-stats replay run.json loans.xlsx --holdout later.csv
  stepwise-stats score run.json applicants.csv -o scored.csv
  stepwise-stats sql run.json --table loans --dialect duckdb
  stepwise-stats monitor run.json later.csv --by date --max-psi 0.25 -o monitoring.pdf"""

# Each command's help shows those of these flags that it takes, in this order.
_TASKS = {
    "options": "config trust",
    "choosing the model": "model event include exclude groups one_of signs max_vif firth prepare",
    "the rule of the search": "direction start criterion cv p_enter p_remove enter_test remove_test removals_first "
    "min_improvement target min_terms max_terms max_steps stop_early choose engine trace progress",
    "rows, weights and tests": "missing weights freq_weights sample_weights cluster cov_type",
    "scorecards": "bins min_iv scorecard grades",
    "time": "time hac_lags horizon by every",
    "validation": "holdout validate resamples method challengers n_jobs seed",
    "documents and other output": "output template title author date question rows labels units detail",
    "records and predictions": "save predict predictions table dialect kind reasons at shrink",
    "policy limits (if one is breached in any period, the exit status is 3)": " ".join(LIMITS),
    "reading the file (a message names any that a file needs)": " ".join(FILE_OPTIONS),
}
_WORDS = {
    "record": "A file written by --save.",
    "data": "A CSV, TSV, Excel, Parquet, SAS, SPSS or Stata file.",
    "formula": 'The largest model to consider, such as "y ~ a + C(b) + np.log(c)". A dot is every other column.',
}
_TEXT = ["output", "template", "title", "author", "date", "rows", "labels", "units"]
_OUTPUTS = [*_TEXT, "question", "detail", "save", "validate", *RESAMPLING]
_RERUN = ["config", "trust", *_OUTPUTS, "predict", "predictions", *FILE_OPTIONS]
_KIND = ["kind", "reasons", "at", "shrink"]
_STRAY_WORDS = "Put the formula in quotes, and any text with spaces. Give each report its own -o."


@dataclass(frozen=True)
class _Command:
    usage: str
    summary: str
    words: str
    flags: list[str]
    own: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Where a flag differs from that of other commands."""


_COMMANDS = {
    "demo": _Command("[-o FILE]...", "Run a selection on real survey data, and write its report.", "", _OUTPUTS),
    "run": _Command(
        'DATA "FORMULA" [options]\n       %(prog)s --config FILE',
        "Run a selection on a file.",
        "[data] [formula]",
        [*_RERUN, *SEARCH_OPTIONS],
    ),
    "replay": _Command(
        "RECORD DATA [options]",
        "Rerun a saved record, and check that nothing differs.",
        "record [data]",
        [*_RERUN, "holdout", "prepare"],
    ),
    "score": _Command(
        "RECORD DATA -o FILE [options]",
        "Score new rows with a saved record.",
        "record data",
        ["config", "output", *_KIND, *FILE_OPTIONS],
        {
            "config": {"help": "A TOML file as for run, which gives the file options."},
            "output": {"help": FLAGS["predictions"]["help"], "required": True},
        },
    ),
    "sql": _Command(
        "RECORD --table NAME [options]",
        "Print a saved record's model as one SELECT.",
        "record",
        ["table", "dialect", *_KIND],
    ),
    "monitor": _Command(
        "RECORD DATA [options]",
        "Check new rows for drift, and the model's performance.",
        "record data",
        ["config", "by", "every", *_TEXT, *LIMITS, *FILE_OPTIONS],
        {
            "config": {"help": "A TOML file as for run, which gives the file options, periods, policy and text."},
            "template": {"help": "monitoring (the default) or a file. One for all, or one for each -o."},
        },
    ),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            **settings,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def error(self, message: str) -> NoReturn:
        """The fault alone, without argparse's page of usage."""
        if unknown := [word for word in message.split()[2:3] if message.startswith("unrecognized")]:
            is_flag = unknown[0].startswith("--")
            hint = nearest(unknown[0].partition("=")[0], self._option_string_actions) if is_flag else ""
            message += f". {hint if is_flag else _STRAY_WORDS}"
        self.exit(2, f"Error: {message.strip()}\nSee: {self.prog} --help\n")


def parse(argv: list[str]) -> tuple[str, dict[str, Any]]:
    """The command, and only those arguments that were given."""
    parser = _Parser(
        prog="stepwise-stats",
        description="Select the terms of a regression model step by step, and document the choice.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, own in _COMMANDS.items():
        texts: dict[str, Any] = {"usage": f"%(prog)s {own.usage}", "help": own.summary, "description": own.summary}
        _add_arguments(commands.add_parser(name, prog=f"stepwise-stats {name}", **texts), own)
    if not argv or argv[0] not in commands.choices:
        parser.parse_args(argv[:1] or ["--help"])
        parser.error(f"give a command: {listing(commands.choices, 'or')}")
    # Older argparse drops the value of --na=--. A space hides it.
    words = [f"{word} " if word == "--na=--" else word for word in argv[1:]]
    # Intermixed, so that a flag may stand between the data and the formula.
    given = vars(commands.choices[argv[0]].parse_intermixed_args(words))
    return argv[0], settle({name: value for name, value in given.items() if value is not None})


def _add_arguments(parser: argparse.ArgumentParser, command: _Command) -> None:
    for word in command.words.split():
        # A config file may give those in brackets.
        name, may_lack = word.strip("[]"), {"nargs": "?", "default": None} if "[" in word else {}
        parser.add_argument(name, metavar=name.upper(), help=_WORDS[name], **may_lack)  # type: ignore[arg-type]
    for task, names in _TASKS.items():
        group = parser if task == "options" else parser.add_argument_group(task)
        for name in filter(command.flags.__contains__, names.split()):
            group.add_argument(*["-o"] * (name == "output"), flag(name), **FLAGS[name] | command.own.get(name, {}))
