"""Records that release 0.1.0 saved."""

import json
from pathlib import Path

import numpy as np
import pytest

import stepwise_stats as ss
from tests.record.format_1.runs import RUNS
from tests.support import BIRTHWT, real

FOLDER = Path(__file__).with_name("format_1")
SOURCES = {name: run[0] for name, run in RUNS.items()} | {"birthwt": ("MASS", "birthwt")}


@pytest.mark.parametrize("name", SOURCES)
def test_every_member_opens_as_it_was_saved(name):
    record, saved = ss.load(FOLDER / f"{name}.json"), json.loads((FOLDER / f"{name}.json").read_bytes())
    assert saved.pop("format") and saved.pop("options").items() <= record.options.items()
    for member, value in saved.items():
        if isinstance(value, dict) and "index" in value:
            table = getattr(record, member).astype(object)
            cells = {title: column["values"] for title, column in value["columns"].items()}
            assert table.where(table.notna(), None).to_dict("list") == cells
        else:
            assert getattr(record, member) == value


def test_the_defaults_of_its_day_are_written_in():
    assert ss.load(FOLDER / "birthwt.json").formula == BIRTHWT
    defaults = {"criterion": "aic", "missing": "drop", "firth": False, "model": "ols"}
    assert ss.load(FOLDER / "gaps.json").options == defaults
    assert ss.load(FOLDER / "clustered.json").options == defaults | {"cluster": "Chick", "cov_type": "CR1"}


@pytest.mark.parametrize("name", [name for name in SOURCES if name != "clustered"])
def test_it_replays_and_scores_once_it_is_saved_again(name, tmp_path):
    path, data = FOLDER / f"{name}.json", real(*SOURCES[name])
    with pytest.raises(ss.StepwiseError, match=r"format 1.*Replay it on its data and save it again"):
        ss.load(path).predict(data)
    result = ss.replay(path, data)
    assert (result.selected, result.nobs) == (ss.load(path).selected, ss.load(path).nobs)
    again = result.save(tmp_path / "again.json")
    np.testing.assert_array_equal(ss.load(again).predict(data), result.predict(data))
    assert ss.replay(again, data).selected == result.selected


def test_replay_says_when_a_correction_is_why_it_differs():
    with pytest.raises(ss.StepwiseError, match=r"differs.*before a correction.*clustered tests"):
        ss.replay(FOLDER / "clustered.json", real(*SOURCES["clustered"]))
