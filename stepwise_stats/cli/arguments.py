"""The commands and their arguments. Loads without NumPy, so that `--help` is quick."""

import argparse
from dataclasses import fields
from typing import Any, NoReturn

from stepwise_stats.cli.flags import LIMITS, add_flag, flag, number, settle
from stepwise_stats.errors import listing, nearest
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.options import Options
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

_FILES = "A CSV, TSV, Excel, Parquet, SAS, SPSS or Stata file."
_SCORED = "The .csv or .parquet file that gets the new rows, with a column of predictions."
_STRAY_WORDS = "Put the formula in quotes, and any text with spaces. Give each report its own -o."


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
    for name, usage, summary, add_arguments in (
        ("demo", "[-o FILE]...", "Run a selection on real survey data, and write its report.", _add_outputs),
        ("run", 'DATA "FORMULA" [options]\n       %(prog)s --config FILE', "Run a selection on a file.", _add_run),
        ("replay", "RECORD DATA [options]", "Rerun a saved record, and check that nothing differs.", _add_replay),
        ("score", "RECORD DATA -o FILE [options]", "Score new rows with a saved record.", _add_score),
        ("sql", "RECORD --table NAME [options]", "Print a saved record's model as one SELECT.", _add_sql),
        ("monitor", "RECORD DATA [options]", "Check new rows for drift, and the model's performance.", _add_monitor),
    ):
        command = commands.add_parser(
            name, prog=f"stepwise-stats {name}", usage=f"%(prog)s {usage}", help=summary, description=summary
        )
        add_arguments(command)
    if not argv or argv[0] not in commands.choices:
        parser.parse_args(argv[:1] or ["--help"])
        parser.error(f"give a command: {listing(commands.choices, 'or')}")
    # Older argparse drops the value of --na=--. A space hides it.
    words = [f"{word} " if word == "--na=--" else word for word in argv[1:]]
    # Intermixed, so that a flag may stand between the data and the formula.
    given = vars(commands.choices[argv[0]].parse_intermixed_args(words))
    return argv[0], settle({name: value for name, value in given.items() if value is not None})


def _add_run(parser: argparse.ArgumentParser) -> None:
    _add_data(parser)
    parser.add_argument(
        "formula",
        nargs="?",
        default=None,
        metavar="FORMULA",
        help='The largest model to consider, such as "y ~ a + C(b) + np.log(c)". A dot is every other column.',
    )
    _add_outputs(parser)
    _add_scoring(parser)
    search = parser.add_argument_group("the search")
    for option in fields(Options):
        add_flag(search, option)
    _add_file_options(parser)


def _add_replay(parser: argparse.ArgumentParser) -> None:
    _add_record(parser)
    _add_data(parser)
    for option in fields(Options):
        if option.name in ("holdout", "prepare"):
            add_flag(parser, option)
    _add_outputs(parser)
    _add_scoring(parser)
    _add_file_options(parser)


def _add_record(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("record", metavar="RECORD", help="A file written by --save.")


def _add_new_rows(parser: argparse.ArgumentParser, config: str) -> None:
    _add_record(parser)
    parser.add_argument("data", metavar="DATA", help=f"New rows. {_FILES}")
    parser.add_argument("--config", metavar="FILE", help=f"A TOML file as for run, which gives {config}.")


def _add_kind(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kind",
        metavar="mean|link|response|points|grade",
        help="link is the linear predictor, and response undoes a logged response. Default: mean.",
    )
    parser.add_argument(
        "--reasons", type=int, metavar="N", help="Add the N terms of a scorecard that cost each row most."
    )
    parser.add_argument("--at", type=float, metavar="TIME", help="For Cox, the time by which the risk is given.")
    parser.add_argument("--shrink", action="store_true", help="Multiply the slopes by the validated calibration slope.")


def _add_score(parser: argparse.ArgumentParser) -> None:
    _add_new_rows(parser, "the file options")
    parser.add_argument("-o", "--output", action="append", required=True, metavar="FILE", help=_SCORED)
    _add_kind(parser)
    _add_file_options(parser)


def _add_sql(parser: argparse.ArgumentParser) -> None:
    _add_record(parser)
    parser.add_argument("--table", required=True, metavar="NAME", help="The table to score: loans or schema.loans.")
    parser.add_argument(
        "--dialect", metavar="NAME", help="One of sqlglot's, such as duckdb or sqlite. Default: postgres."
    )
    _add_kind(parser)


def _add_monitor(parser: argparse.ArgumentParser) -> None:
    _add_new_rows(parser, "the file options, periods, policy and text")
    parser.add_argument("--by", metavar="COLUMN", help="The column that gives each row's period.")
    parser.add_argument(
        "--every", metavar="month|quarter|year", help="For dates. Default: the shortest with at most 36 periods."
    )
    _add_reports(parser, "monitoring (the default) or a file")
    limits = parser.add_argument_group("policy limits", "If one is breached in any period, the exit status is 3.")
    for name, meaning in LIMITS.items():
        limits.add_argument(flag(name), type=float, metavar="N", help=meaning)
    _add_file_options(parser)


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="?", default=None, metavar="DATA", help=_FILES)
    parser.add_argument("--config", metavar="FILE", help="A TOML file of these settings. Flags override it.")
    parser.add_argument("--trust", action="store_true", help="Let a config file or a record run any Python code.")


def _add_reports(parser: argparse.ArgumentParser, templates: str) -> Any:
    group = parser.add_argument_group("what is written")
    add = group.add_argument
    add("-o", "--output", action="append", metavar="FILE", help="A report: .html, .pdf or .docx. May be repeated.")
    add(
        "--template",
        action="extend",
        nargs="+",
        metavar="NAME",
        help=f"{templates}. One for all, or one for each -o.",
    )
    add("--title", metavar="TEXT", help="The report's title.")
    add("--author", metavar="TEXT", help="The report's author.")
    add("--date", metavar="YYYY-MM-DD", help="The report's date. Default: today.")
    add("--rows", metavar="NOUN", help="What the rows are, in the plural: customers.")
    add("--labels", action="extend", nargs="+", metavar="COLUMN=TEXT", help="The reader's names for columns.")
    add(
        "--units",
        action="extend",
        nargs="+",
        metavar="COLUMN=UNIT",
        help="Their units. A config file holds other text.",
    )
    return group


def _add_outputs(parser: argparse.ArgumentParser) -> None:
    add = _add_reports(
        parser, "analyst (the default), brief, paper, regulatory, handout, exercise, key or a file"
    ).add_argument
    add("--question", metavar="TEXT", help="The question that the report answers.")
    add("--detail", metavar="short|full", help="full cuts no table short, and adds every move. Default: short.")
    add("--save", metavar="FILE", help="The record of the run, a .json file that replay reruns.")
    add = parser.add_argument_group("resampling").add_argument
    add(
        "--validate",
        action=argparse.BooleanOptionalAction,
        help="Rerun the search on resampled rows, for honest figures. Default: when a report is written.",
    )
    add("--resamples", type=number, metavar="N", help="How many. Default: 200, and fewer on large data.")
    add("--method", metavar="cv|bootstrap", help="How to correct performance. Default: cv.")
    add(
        "--challengers",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="Others to meet the same folds: lasso, ridge, or a column of an existing model's predictions.",
    )
    add("--n-jobs", type=int, metavar="N", help="How many processes; -1 for one a core.")


def _add_scoring(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("scoring new rows").add_argument
    add("--predict", metavar="FILE", help="New rows for the final model to score.")
    add("--predictions", metavar="FILE", help=_SCORED)


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the data", "A message names the one that a file needs.")
    for option in fields(FileOptions):
        add_flag(group, option)
