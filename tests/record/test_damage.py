"""Seeded fuzzing of the loader: whatever is done to a record, it works or raises a StepwiseError."""

import json
import os
import random
from contextlib import suppress
from pathlib import Path

import pytest

import stepwise_stats as ss
from stepwise_stats.record.model_json import digest
from tests.support import real, simulated

RUNS = int(os.environ.get("FUZZ_RUNS", "150"))
JUNK = [
    None,
    True,
    -1,
    0,
    3,
    1.5,
    1e308,
    10**400,
    "",
    "x",
    "inf",
    "log",
    "\0",
    "\ud800",
    [],
    [[]],
    [None],
    ["a"],
    {},
    {"a": 1},
]


def places(node, path=()):
    """Every member, but only the ends of long lists."""
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else sorted({0, len(node) - 1} if node else ()):
            yield from places(node[key], (*path, key))


def damaged(members, rng):
    members = json.loads(json.dumps(members))
    *route, last = rng.choice(list(places(members))[1:])
    parent = members
    for key in route:
        parent = parent[key]
    if rng.random() < 0.2:
        del parent[last]
    else:
        parent[last] = rng.choice(JUNK)
    # Signed again, so that the damage gets past the checksum to what reads the model.
    with suppress(TypeError, KeyError, ValueError):
        members["scoring"]["sha256"] = digest({k: v for k, v in dict(members["scoring"]).items() if k != "sha256"})
    return members, (*route, last)


def use_damaged(members, data, path):
    rng = random.Random(0)
    for _ in range(RUNS):
        spoilt, where = damaged(members, rng)
        path.write_text(json.dumps(spoilt), encoding="ascii")
        uses = [repr, lambda record: record.predict(data), lambda record: record.to_sql("t")]
        for use in uses + [lambda _: ss.replay(path, data)] * (where[0] != "scoring"):
            try:
                with suppress(ss.StepwiseError):
                    use(ss.load(path))
            except Exception as error:
                pytest.fail(f"Damage at {where} raised {error!r}")


def test_format_2(tmp_path):
    data = simulated(0, rows=60).assign(a=lambda frame: frame.a.mask(frame.index < 12))
    formula = "np.log(y) ~ a + g * np.log(p) + bs(b, df=4) + pd.cut(w, [0, 1, 5]) + I(h == 'm')"
    result = ss.stepwise(formula, data, start="full", max_steps=0, signs={"a": "+"}, groups={"both": ["a"]})
    use_damaged(json.loads(result.save(tmp_path / "run.json").read_bytes()), data, tmp_path / "run.json")


def test_format_1(tmp_path):
    members = json.loads((Path(__file__).with_name("format_1") / "flagged.json").read_bytes())
    use_damaged(members, real("MASS", "survey"), tmp_path / "run.json")
