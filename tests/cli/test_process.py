"""What only a process of its own can show, and the examples of the manual."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from stepwise_stats import datasets

COMMAND = [sys.executable, "-m", "stepwise_stats.cli"]
ROOT = Path(__file__).parents[2]


def test_help_waits_for_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "run", "-h"], capture_output=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "stepwise_stats.options" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "jinja2"}


def test_an_ascii_locale_neither_garbles_the_file_nor_stops_the_log(tmp_path):
    datasets.fish().rename(columns={"temperature": "température"}).to_csv(tmp_path / "fish.csv", index=False)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [*COMMAND, "run", tmp_path / "fish.csv", "weight ~ .", "--save", tmp_path / "run.json"],
        env=os.environ | ascii_only,
        capture_output=True,
        check=True,
    )
    assert b"Adjusted R2" in done.stdout
    assert b"+ temperature" in done.stdout
    assert rb"temp\u00e9rature" in (tmp_path / "run.json").read_bytes()


WRITTEN = {
    "command-line": {"loans.html", "loans.docx", "scored.csv", "model.pdf", "summary.html", "applicants-scored.csv"},
    "scorecards": {"model.pdf", "scored.csv", "monitoring.pdf"},
    "time-series": {"model.pdf", "monitoring.pdf"},
}


@pytest.mark.parametrize("name", WRITTEN)
def test_the_examples_of_the_manual_run(cli, name):
    page = (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")
    variables = {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(block, variables)
        elif language == "toml":
            Path("model.toml").write_text(block, encoding="utf-8")
        else:
            for line in block.replace("\\\n", "").splitlines():
                cli(*shlex.split(line)[1:])
    assert WRITTEN[name] <= {path.name for path in Path().iterdir()}
