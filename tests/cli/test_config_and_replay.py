import json
from pathlib import Path

import pandas as pd
import pytest

import stepwise_stats as ss

RUN = ("run", "fish.csv", "weight ~ .")
HEAD = 'data = "fish.csv"\nformula = "weight ~ ."\n'
CODE = "weight ~ I(food + open('ran', 'w').write(''))"


def config(text, name="model.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8-sig")
    return "--config", name


def test_paths_are_relative_to_the_config_file_and_flags_override_it(cli):
    given = config(
        'data = "../fish.csv"\nformula = "weight ~ ."\nsave = "run.json"\nmax-terms = 1\n'
        '[options]\ncriterion = "bic"\nholdout = "../fish.csv"\n',
        "project/model.toml",
    )
    cli("run", *given, "--max-terms", "2")
    record = ss.load("project/run.json")
    assert (record.options["criterion"], record.options["max_terms"]) == ("bic", 2)
    assert record.selected == ["food", "temperature"]
    assert list(record.holdout_fingerprints) == ["holdout"]


def test_each_file_can_have_its_own_options(cli):
    with pd.ExcelWriter("fish.xlsx") as book:
        ss.datasets.fish(50).to_excel(book, sheet_name="first", index=False)
        ss.datasets.fish(30, seed=4).to_excel(book, sheet_name="second", index=False)
    flags = ("run", "fish.xlsx", "weight ~ .", "--sheet", "1", "--holdout", "fish.xlsx")
    assert "in a config file" in cli(*flags, status=1).err
    text = 'data = "fish.xlsx"\nformula = "weight ~ ."\nsheet = 1\nholdout.later = {path = "fish.xlsx", sheet = 2}'
    cli("run", *config(text), "--save", "run.json")
    assert (ss.load("run.json").nobs, ss.load("run.json").holdout_fingerprints["later"]["rows"]) == (50, 30)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data = fish.csv", "as TOML"),
        ('data = "fish.csv"', "set data and formula"),
        (HEAD + 'criterium = "bic"', "Did you mean 'criterion'?"),
        (HEAD + "seed = 1\n[options]\nseed = 2", "seed is set twice"),
        (HEAD + "trust = true", "no setting 'trust'"),
        (HEAD + "output = 3", "output=3 is not valid. Use text in quotes"),
        (HEAD + "holdout = {later = 3}", "holdout must name a file"),
        (HEAD + 'method = "jackknife"', "jackknife"),
        (HEAD + 'save = "model.toml"', "never written over"),
        (HEAD + 'output = "a.html"\n[report]\ntitel = "Fish"', "Did you mean 'title'?"),
        (HEAD + 'output = "a.html"\ntemplate = "own.html.j2"', "--trust"),
    ],
)
def test_a_faulty_config_file_is_a_message_before_any_search(cli, text, message):
    done = cli("run", *config(text), status=1)
    assert message in done.err
    assert not done.out


def test_code_in_a_config_file_runs_only_when_trusted(cli):
    given = config(f'data = "fish.csv"\nformula = "{CODE}"')
    assert "--trust" in cli("run", *given, status=1).err
    assert not Path("ran").exists()
    cli("run", *given, "--trust")
    assert Path("ran").exists()


def test_code_in_a_record_runs_only_when_trusted(cli):
    cli("run", "fish.csv", CODE, "--save", "run.json")
    Path("ran").unlink()
    assert "--trust" in cli("replay", "run.json", "fish.csv", status=1).err
    assert not Path("ran").exists()
    assert "replay matches" in cli("replay", "run.json", "fish.csv", "--trust").out


def test_a_record_from_python_replays_on_the_saved_file_until_a_cell_changes(cli):
    loans = ss.datasets.loans(400)
    loans["utilization"] /= 3
    ss.stepwise("default ~ . - id", loans, missing="flag").save("run.json")
    loans.to_csv("loans.csv", index=False)
    assert "replay matches" in cli("replay", "run.json", "loans.csv").out
    loans.loc[17, "amount"] += 1
    loans.to_csv("loans.csv", index=False)
    assert "'amount'" in cli("replay", "run.json", "loans.csv", status=1).err


def test_replay_asks_for_the_holdout_files_and_checks_them(cli):
    ss.datasets.fish(seed=2).to_csv("later.csv", index=False)
    cli(*RUN, "--holdout", "next=later.csv", "--save", "run.json")
    assert "--holdout next=FILE" in cli("replay", "run.json", "fish.csv", status=1).err
    assert "has changed" in cli("replay", "run.json", "fish.csv", "--holdout", "fish.csv", status=1).err
    assert "replay matches" in cli("replay", "run.json", "fish.csv", "--holdout", "later.csv").out


def test_replay_with_the_config_file_writes_nothing(cli):
    given = config(HEAD + 'save = "run.json"\nholdout = 0.2')
    cli("run", *given)
    assert "Wrote" not in cli("replay", "run.json", *given).err
    assert "never written over" in cli("replay", "run.json", *given, "--save", "run.json", status=1).err


def test_a_record_that_needs_python_or_is_no_record_says_so(cli):
    ss.stepwise("weight ~ .", ss.datasets.fish(), criterion=lambda y, p: abs(y - p).mean()).save("run.json")
    assert "Replay it in Python" in cli("replay", "run.json", "fish.csv", status=1).err
    Path("run.json").write_text(json.dumps({"a": 1}))
    assert "not a stepwise_stats record" in cli("replay", "run.json", "fish.csv", status=1).err
