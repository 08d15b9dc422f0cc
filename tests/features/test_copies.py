import numpy as np
import pandas as pd
import pytest

from stepwise_stats.features.copies import find_copies, kept_together
from tests.support import real


def copies_in(frame, counts=None):
    return find_copies((frame[name] for name in frame), counts)


def survey(rng, rows, items, levels):
    """Simulated answers that all follow one trait."""
    trait = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, items)) / 2
    return pd.DataFrame(np.digitize(trait, np.linspace(-1, 1.5, levels - 1)))


TABLES = {
    "numbers": lambda rng: pd.DataFrame(rng.normal(size=(40, 3))),
    "one number and an event": lambda rng: pd.DataFrame({"x": rng.normal(size=60), "y": rng.random(60) < 0.3}),
    "rounded, with gaps": lambda rng: pd.DataFrame(rng.normal(size=(80, 5)).round(1)).mask(rng.random((80, 5)) < 0.1),
    "many labels": lambda rng: pd.DataFrame(rng.choice(list("abc"), (100, 12))),
    "a replicated design": lambda rng: pd.DataFrame({"dose": np.arange(60) % 4, "y": rng.normal(size=60)}),
}


@pytest.mark.parametrize("kind", TABLES)
def test_copies_are_found_whether_written_out_or_counted(kind):
    rng = np.random.default_rng(0)
    table = TABLES[kind](rng)
    counts = rng.integers(1, 5, len(table))
    origin = rng.permutation(table.index.repeat(counts))
    assert copies_in(table) is None
    assert copies_in(table.loc[origin]).tolist() == pd.factorize(origin)[0].tolist()
    assert copies_in(table, counts).tolist() == list(range(len(table)))


def test_one_copy_is_enough_among_continuous_columns():
    table = TABLES["numbers"](np.random.default_rng(0))
    assert copies_in(table.loc[[*table.index, 7]]).tolist() == [*range(40), 7]


@pytest.mark.parametrize(
    ("rows", "items", "levels"), [(50, 3, 2), (300, 8, 2), (300, 6, 5), (5000, 12, 3), (2000, 3, 40)]
)
def test_rows_that_coincide_by_chance_are_no_copies(rows, items, levels):
    for seed in range(10):
        table = survey(np.random.default_rng(seed), rows, items, levels)
        table["band"], table["same"] = table[0] // 2, table[1]
        assert table.duplicated().any() and copies_in(table) is None
        counted = table.value_counts().reset_index()
        assert copies_in(counted.drop(columns="count"), counted["count"].to_numpy()) is None


def test_a_common_state_is_no_copy():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(300, 8)))
    table.iloc[:90] = 0
    assert copies_in(table) is None


@pytest.mark.parametrize(
    ("package", "name"), [("datasets", "iris"), ("carData", "TitanicSurvival"), ("carData", "Arrests")]
)
def test_real_tables_whose_rows_coincide_have_no_copies(package, name):
    table = real(package, name).drop(columns="rownames")
    assert table.duplicated().any() and copies_in(table) is None


def test_clusters_that_share_a_copy_are_joined():
    clusters, copies = np.arange(12) // 2, np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0])
    assert kept_together(copies, clusters).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 0, 0]
    assert kept_together(np.arange(12) % 2, clusters).tolist() == clusters.tolist()


@pytest.mark.parametrize("stamp", [np.arange(4).repeat(60), np.arange(240)])
def test_copies_may_differ_in_one_column_unless_that_is_the_response(stamp):
    columns = [*np.tile(np.random.default_rng(0).normal(size=(5, 60)), 4)]
    np.testing.assert_array_equal(find_copies([*columns[:2], stamp, *columns[2:]]), np.tile(np.arange(60), 4))
    assert find_copies([stamp, *columns]) is None
    assert find_copies([*columns, stamp, stamp[::-1]]) is None
