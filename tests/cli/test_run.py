import json
import zipfile
from dataclasses import fields
from pathlib import Path

import lxml.html
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as smf
from statsmodels.datasets import anes96

from stepwise_stats import api, datasets, load
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.options import Options

RUN = ("run", "fish.csv", "weight ~ .")
FISH = datasets.fish()
FIT = smf.ols("weight ~ food + temperature + water_cleanliness", FISH).fit()


def test_the_log_goes_to_standard_output_and_the_rest_to_standard_error(cli):
    done = cli("run", "fish.csv", "--direction", "forward", "weight ~ .", "--criterion", "adj_r2")
    moves = [line.split()[2] for line in done.out.splitlines() if line.split()[1:2] == ["+"]]
    assert moves == ["food", "temperature", "water_cleanliness"]
    assert f"{FIT.rsquared_adj:.4f}" in done.out
    assert done.err.strip() == "Read 200 rows and 5 columns from fish.csv (utf-8, separated by commas)."


def test_every_option_is_a_flag(cli):
    words = cli("run", "--help").out.replace(",", " ").split()
    names = [option.name for option in (*fields(Options), *fields(FileOptions))]
    assert [name for name in names if f"--{name.replace('_', '-')}" not in words] == []


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--include", "wind", "food"], {"include": ["wind", "food"]}),
        (["--include", "wind,food"], {"include": ["wind", "food"]}),
        (["--include", "wind", "--include", "food"], {"include": ["wind", "food"]}),
        (["--include", "bs(temperature, df=4),wind"], {"include": ["bs(temperature, df=4)", "wind"]}),
        (["--exclude", "wind=Not measured, a=b", "food"], {"exclude": {"wind": "Not measured, a=b", "food": ""}}),
        (["--start", "full"], {"start": "full"}),
        (["--start", "wind"], {"start": ["wind"]}),
        (["--groups", "both=wind,food"], {"groups": {"both": ["wind", "food"]}}),
        (["--signs", "food=+,wind=-"], {"signs": {"food": "+", "wind": "-"}}),
        (["--max-terms", "1.0", "--min-terms", "1"], {"max_terms": 1.0, "min_terms": 1}),
        (["--criterion", "rmse", "--cv", "loo"], {"criterion": "rmse", "cv": "loo"}),
        (["--direction", "forward", "--no-stop-early"], {"direction": "forward", "stop_early": False}),
        (["--choose", "bic"], {"choose": "bic"}),
        (["--weights", "Water_Cleanliness"], {"weights": "Water_Cleanliness"}),
    ],
)
def test_flags_become_the_options_of_python(cli, flags, options):
    cli("run", "fish.csv", "weight ~ food + wind + bs(temperature, df=4)", *flags, "--save", "run.json")
    recorded = load("run.json").options
    assert json.dumps({name: recorded[name] for name in options}, sort_keys=True) == json.dumps(options, sort_keys=True)


@pytest.mark.parametrize(
    ("flags", "setting", "is_firth"),
    [
        ([], "", False),
        (["--firth"], "", True),
        (["--no-firth"], "firth = true", False),
        ([], "firth = true", True),
        ([], 'firth = "auto"', False),
    ],
)
def test_firth_is_a_switch_that_may_be_left_out(cli, flags, setting, is_firth):
    pd.DataFrame({"y": [1] * 3 + [0] * 9}).assign(x=range(12)).to_csv("a.csv", index=False)
    Path("a.toml").write_text(f'data = "a.csv"\nformula = "y ~ 1 + x"\nmax_steps = 0\n{setting}')
    # Firth's estimate of one rate adds half an event and half a non-event.
    odds = 3.5 / 9.5 if is_firth else 3 / 9
    assert f"{odds:.5f}" in cli("run", "--config", "a.toml", *flags).out


def test_the_event_is_named_as_it_is_written(cli):
    FISH.assign(weight=1 + (FISH["weight"] > 1000)).to_csv("fish.csv", index=False)
    assert "--event 1" in cli(*RUN, status=1).err
    assert "Logit model of weight = 2" in cli(*RUN, "--event", "2").out


def test_holdout_files_are_scored_under_their_names(cli):
    later = datasets.fish(seed=9)
    later.rename(columns=str.upper).to_csv("later.csv", index=False, sep=";", decimal=",")
    cli(*RUN, "--holdout", "later.csv", "same=fish.csv", "--save", "run.json")
    last = load("run.json").steps.iloc[-1]
    assert last["later_rmse"] == pytest.approx(((later["weight"] - FIT.predict(later)) ** 2).mean() ** 0.5)
    assert last["same_r2"] == pytest.approx(FIT.rsquared)


def test_new_rows_are_scored_and_other_columns_pass_through(cli):
    Path("new.csv").write_text("tag,Food,temperature,water_cleanliness,cost\n007,8,15,70,$5\n008,,15,70,NA\n")
    done = cli(*RUN, "--predict", "new.csv", "--predictions", "scored.csv")
    scored = pd.read_csv("scored.csv", dtype=str, keep_default_na=False)
    expected = FIT.predict(pd.DataFrame([{"food": 8, "temperature": 15, "water_cleanliness": 70}]))[0]
    assert float(scored["prediction"][0]) == pytest.approx(expected)
    assert scored["prediction"][1] == ""
    assert scored[["tag", "cost"]].to_numpy().tolist() == [["007", "$5"], ["008", "NA"]]
    assert "Warning: The prediction is NaN for 1 row" in done.err


def test_new_rows_read_labels_as_the_data_did(cli):
    data = pd.DataFrame({"zone": ["EU", "NA", "APAC"] * 4, "y": [1, 5, 9, 2, 6, 10] * 2})
    data.to_csv("zones.csv", index=False)
    Path("new.csv").write_text("zone,n\nNA,1\napac,2\n")
    cli("run", "zones.csv", "y ~ zone", "--predict", "new.csv", "--predictions", "scored.csv")
    assert pd.read_csv("scored.csv")["prediction"].tolist() == pytest.approx([5.5, 9.5])


def test_new_rows_read_numbers_as_the_data_did(cli):
    Path("a.csv").write_text("y,x\n" + "".join(f"{2 * n + n % 2},{n}kg\n" for n in range(40)))
    Path("new.csv").write_text("x\n10kg\n")
    cli("run", "a.csv", "y ~ x", "--predict", "new.csv", "--predictions", "scored.csv")
    assert pd.read_csv("scored.csv")["prediction"][0] == pytest.approx(20.5, abs=0.05)


def test_several_reports_come_from_one_run_with_the_files_labels(cli):
    pyreadstat.write_sav(FISH, "fish.sav", column_labels={"food": "Pellets fed daily"})
    outputs = ("-o", "a.html", "-o", "a.pdf", "-o", "a.docx")
    cli("run", "fish.sav", "weight ~ .", *outputs, "--title", "Heavy fish", "--resamples", "10")
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    with zipfile.ZipFile("a.docx") as word:
        pages = [Path("a.html").read_text(encoding="utf-8"), word.read("word/document.xml").decode()]
    assert all("Pellets fed daily" in page and "Heavy fish" in page for page in pages)


def test_validation_is_printed_on_request(cli):
    assert "corrected" not in cli(*RUN).out.lower()
    assert "corrected" in cli(*RUN, "--resamples", "10").out.lower()


def test_the_demo_prints_its_log_and_writes_two_reports(cli):
    done = cli("demo", "--resamples", "10")
    first = smf.logit("vote ~ selfLR", anes96.load_pandas().data).fit(disp=0)
    assert any("+ own_view" in line and f"{first.aic:.2f}" in line for line in done.out.splitlines())
    assert sorted(path.name for path in Path().glob("stepwise-demo.*")) == ["stepwise-demo.html", "stepwise-demo.pdf"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["run", "fsh.csv", "weight ~ ."], 1, "no such file. Did you mean 'fish.csv'?"),
        (["run", "empty.csv", "weight ~ ."], 1, "is empty"),
        (["run", "names.csv", "weight ~ ."], 1, "no rows of data"),
        (["run", "fish.csv"], 1, "the formula"),
        (["run", "fish.csv", "weight", "~", "food"], 2, "formula in quotes"),
        (["rnu"], 2, "'rnu'"),
        ([*RUN, "--directon", "forward"], 2, "Did you mean '--direction'?"),
        ([*RUN, "--direction", "up"], 1, "--direction up is not valid"),
        ([*RUN, "--p-enter", "0.2"], 1, "--p-enter 0.2 needs --criterion pvalue"),
        ([*RUN, "--max-steps", "few"], 1, "--max-steps few is not valid"),
        ([*RUN, "--signs", "food"], 1, "TERM=+"),
        ([*RUN, "--holdout", "none.csv"], 1, "no such file"),
        ([*RUN, "--holdout", "1.5"], 1, "between 0 and 1"),
        ([*RUN, "--resamples", "0"], 1, "--resamples 0"),
        ([*RUN, "--resamples", "9", "--no-validate"], 1, "no use with --no-validate"),
        ([*RUN, "-o", "nowhere/a.pdf"], 1, "does not exist"),
        ([*RUN, "-o", "a.txt"], 1, ".html, .pdf or .docx"),
        ([*RUN, "-o", "a.pdf", "--template", "analist"], 1, "Did you mean 'analyst'?"),
        ([*RUN, "-o", "a.pdf", "--template", "key", "--template", "exercise"], 1, "2 templates for 1 output"),
        ([*RUN, "--template", "key"], 1, "-o report.pdf"),
        ([*RUN, "-o", "a.pdf", "--save", "a.pdf"], 1, "two outputs"),
        ([*RUN, "--save", "./fish.csv"], 1, "never written over"),
        ([*RUN, "--predict", "names.csv", "--predictions", "names.csv"], 1, "never written over"),
        ([*RUN, "--predict", "names.csv", "--predictions", "out.csv"], 1, "no rows of data"),
        ([*RUN, "--predict", "fish.csv", "--predictions", "out.xlsx"], 1, "out.csv"),
        ([*RUN, "--predict", "fish.csv"], 1, "needs both"),
    ],
)
def test_bad_input_is_a_short_message_before_any_search(cli, monkeypatch, words, status, message):
    Path("empty.csv").touch()
    Path("names.csv").write_text("weight,food\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(api, "select", lambda *_: pytest.fail("The search started."))
    done = cli(*words, status=status)
    assert message in done.err
    assert not done.out
    assert len(done.err.splitlines()) <= 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_misspelt_column_is_named(cli):
    assert "Did you mean 'food'?" in cli("run", "fish.csv", "weight ~ fod", status=1).err


def test_a_doubt_about_the_file_names_the_flag_that_settles_it(cli):
    FISH.assign(food=FISH["food"].astype(str) + ["%", ""] * 100).to_csv("fish.csv", index=False)
    assert "--strip %" in cli(*RUN, status=1).err
    assert f"{FIT.aic:.2f}" in cli(*RUN, "--strip", "%").out
    assert "food" not in cli(*RUN, "--exclude", "food", "--save", "run.json").out.split("Final model")[1][:80]


def test_a_cell_that_looks_like_an_option_is_quoted_as_it_is(cli):
    Path("a.csv").write_text("y,x\n1,2\n2,see seed=True here\n3,5\n4,1\n")
    assert "holds 'see seed=True here' in row 3" in cli("run", "a.csv", "y ~ x", status=1).err


def test_a_column_read_as_text_is_a_factor(cli):
    FISH.assign(tank=[1, 2, 3, 4] * 50).to_csv("fish.csv", index=False)
    assert "[T.4]" in cli(*RUN, "--text", "tank", "--include", "tank").out


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(cli, monkeypatch):
    def write_half(path, content):
        path.write_text(content[: len(content) // 2].decode())
        raise KeyboardInterrupt

    Path("run.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert "Interrupted" in cli(*RUN, "--save", "run.json", status=130).err
    assert sorted(path.name for path in Path().iterdir()) == ["fish.csv", "run.json"]
    assert Path("run.json").read_text() == "old"


def test_the_printed_code_reads_the_file_that_was_given(cli):
    FISH.rename(columns={"weight": "Net weight"}).to_csv("catch.txt", sep=";", index=False)
    outputs = ("-o", "h.html", "-o", "k.html", "--template", "handout", "key")
    cli("run", "catch.txt", "net_weight ~ .", "--na", "7", *outputs, "--no-validate", "--save", "run.json")
    handout, ran = lxml.html.parse("h.html").getroot(), {}
    exec(handout.get_element_by_id("python").text, ran)
    assert ran["result"].steps["aic"].tolist() == pytest.approx(load("run.json").steps["aic"].tolist())
    assert 'data.to_csv("catch-for-r.csv", index=False)' in handout.get_element_by_id("r").text
    assert "Answer key" in Path("k.html").read_text(encoding="utf-8")


def test_r_reads_a_plain_csv_file_itself(cli):
    cli(*RUN, "-o", "h.html", "--template", "handout", "--no-validate")
    code = lxml.html.parse("h.html").getroot().get_element_by_id("r").text
    assert code.strip().startswith('data <- read.csv("fish.csv"')
