"""Records that release 0.2.0 saved."""

import json
from pathlib import Path

import numpy as np
import pytest

import stepwise_stats as ss
from tests.record.format_2.runs import RUNS
from tests.support import real

FOLDER = Path(__file__).with_name("format_2")


@pytest.mark.parametrize("name", RUNS)
def test_every_member_opens_as_it_was_saved(name):
    record, saved = ss.load(FOLDER / f"{name}.json"), json.loads((FOLDER / f"{name}.json").read_bytes())
    assert saved.pop("format") and saved["version"] == 2 and saved.pop("scoring") and saved.pop("training")
    for member, value in saved.items():
        if isinstance(value, dict) and "index" in value:
            table = getattr(record, member).replace({np.inf: "inf", -np.inf: "-inf"}).astype(object)
            cells = {title: column["values"] for title, column in value["columns"].items()}
            assert table.where(table.notna(), None).to_dict("list") == cells
        else:
            assert getattr(record, member) == value


@pytest.mark.parametrize("name", RUNS)
def test_it_replays_and_scores_and_monitors_as_the_rerun_does(name):
    path, data = FOLDER / f"{name}.json", real(*RUNS[name][0])
    record, result = ss.load(path), ss.replay(path, data)
    result.validate(10)
    assert result.selected == record.selected != []
    for shrink in (False, True):
        np.testing.assert_allclose(record.predict(data, shrink=shrink), result.predict(data, shrink=shrink), 1e-6)
    np.testing.assert_allclose(*(own.monitor(data).psi for own in (record, result)), atol=1e-9)
    assert "new_rows" in record.to_sql("new_rows")
