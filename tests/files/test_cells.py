"""What a column of cells becomes, and that each way out of a doubt works."""

import shlex

import numpy as np
import pandas as pd
import pytest

from stepwise_stats import StepwiseError, read_table, stepwise
from stepwise_stats.cli.arguments import parse
from stepwise_stats.cli.messages import as_typed

MANY = [f"{n / 4:g}" for n in range(1, 61)]


@pytest.fixture
def read(tmp_path):
    def read(cells, **options):
        noise = np.random.default_rng(0).normal(size=len(cells))
        pd.DataFrame({"y": noise, "x": cells}).to_csv(tmp_path / "a.csv", index=False)
        return read_table(tmp_path / "a.csv", "y ~ .", quiet=True, **options)

    return read


def values(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("cells", "expected", "noted"),
    [
        (["10.65%", " 7.9%", "NA", "-2%"], [10.65, 7.9, None, -2], "'%'"),
        (["10,65 %", "7,9 %"], [10.65, 7.9], "'%'"),
        (["$1200", "-$5", "$ 3.50"], [1200, -5, 3.5], "'$'"),
        (["$1,200", "$950"], [1200, 950], "'$'"),
        (["1.200,50 €", "3,00 €"], [1200.5, 3], "'€'"),
        (["USD 12", "USD 7"], [12, 7], "'USD'"),
        ([" 36 months", " 60 months", " 36 months"], [36, 60, 36], "'months'"),
        ([f"{n}kg" for n in range(60, 80)], list(range(60, 80)), "'kg'"),
        ([*MANY, "(1,000.5)", "7-", ""], [*map(float, MANY), -1000.5, -7, None], "negative"),
        ([*(f"${n}" for n in range(30)), "($5)"], [*range(30), -5], "negative"),
        (["1.5", "#DIV/0!", "#VALUE!", "#WERT!"], [1.5, None, None, None], "'#DIV/0!'"),
        (["3", "?", "?", "?", "4"], [3, None, None, None, 4], "'?'"),
        (["5%", "?", "6%"], [5, None, 6], "'?'"),
        (["2024-01-02", "?"], [pd.Timestamp("2024-01-02"), None], "'?'"),
        (["red", "#REF!", "?"], ["red", None, "?"], "'#REF!'"),
    ],
)
def test_a_shared_mark_or_a_sign_of_no_value_is_read_with_a_note(read, cells, expected, noted):
    frame = read(cells)
    assert values(frame["x"]) == expected
    assert any(noted in note and "'x'" in note for note in frame.attrs["notes"][1:])


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "1", "2", "3+"],
        ["<1", "1", "2", "10", ">10"],
        ["0", "1", "2", "3", "4-6", "7 or more", "unknown"],
        ["2", "3", "4", "5more"],
        ["< 1 year", "1 year", *(f"{n} years" for n in range(2, 10)), "10+ years"],
        ["1.1", "1.10", "1.2", "2.1"],
        ["01", "1", "2"],
        ["1E1", "2E1", "3E1"],
        ["10", "1E1", "7"],
        ["Q1", "Q2", "Q3"],
        ["3G", "4G", "5G"],
        ["50-", "55-", "60-"],
        [f"{n}xx" for n in range(850, 865)],
    ],
    ids=" ".join,
)
def test_bands_and_codes_that_repeat_are_factors_with_every_level(read, levels):
    frame = read(levels * 12)
    assert frame["x"].tolist() == levels * 12
    assert len(stepwise("y ~ x", frame, include="x").coefficients) == len(levels)


def test_bands_stand_in_order_of_size(read):
    levels = ["<1", "1", "2", "10", "11+", "unknown"]
    assert list(read(levels[::-1] * 3)["x"].cat.categories) == levels


@pytest.mark.parametrize("every", [2, 4, 30])
def test_tickets_are_left_out_as_identifiers(read, every):
    tickets = [f"{'' if n % every else 'AB '}{5000 + 37 * n}" for n in range(120)]
    frame = read(tickets).assign(z=np.arange(120) % 7)
    assert frame["x"].tolist() == tickets
    assert stepwise("y ~ .", frame, start="full", max_steps=0).selected == ["z"]


@pytest.mark.parametrize(
    "cells",
    [
        [*MANY, "1.50", "1.50", "1.5"],
        [*MANY, "1.1", "1.10"] * 2,
        ["0", "1", "0.0", "1.0"] * 5,
        ["0.5", "0.50", "1", "2"] * 5,
        [*["1.1", "1.2"] * 9, "1.10"],
        ["1E3", "1E4", "1E5"] * 5,
        ["007", "012"] * 5,
    ],
)
def test_numbers_that_are_typed_unevenly_stay_numbers(read, cells):
    assert read(cells)["x"].tolist() == list(map(float, cells))


def test_the_note_on_labels_that_would_merge_says_how_to_get_numbers(read):
    assert "decimal='.'" in read(["1.1", "1.10"] * 3).attrs["notes"][1]
    assert read(["1.1", "1.10"] * 3, decimal=".")["x"].tolist() == [1.1] * 6


def test_months_are_dates_unless_their_century_is_missing(read):
    assert read(["Dec-2011", "Jan-1968"])["x"].tolist() == [pd.Timestamp("2011-12-01"), pd.Timestamp("1968-01-01")]
    assert read(["Dec-11", "Jan-68"])["x"].tolist() == ["Dec-11", "Jan-68"]


def column(*cells):
    return "x,y\n" + "".join(f'"{cell}",{n % 3}\n' for n, cell in enumerate(cells))


LONG = "not measured because the scale was away for repair that week"
SURVEY = 'x,y,z\nHow old are you?,Rate it 1-5,Why?\n"{""ImportId"":""QID1""}",QID2,QID3\n' + "31,4,a\n45,2,b\n" * 9
# Each file, and the last x after each way out that its message must offer.
WAYS_OUT = {
    "words": (column(1, 2, 3, 4, "lost", LONG), {"na": None, "skip_rows": 4, "text": LONG}),
    "a word like a flag": (column(1, 2, "--"), {"na": None, "skip_rows": 2, "text": "--"}),
    "a word like a shell's": (column(1, 2, "it's *"), {"na": None, "skip_rows": 2, "text": "it's *"}),
    "a slip": (column(1, 2, 3, "4..5"), {"skip_rows": 3, "text": "4..5"}),
    "a minus after": (column(1, 2, 3, "4-"), {"skip_rows": 3, "text": "4-"}),
    "a top class": (column(*range(18, 90), "90+", "90+"), {"strip": 90, "text": "90+"}),
    "a detection limit": (column(*MANY, "<0.2"), {"strip": 0.2, "text": "<0.2"}),
    "two currencies": (column("$5", "$6", "€7"), {"strip": 7, "text": "€7"}),
    "some per cent": (column(*["5%", "6%", "7"] * 5), {"strip": 7, "text": "7"}),
    "a plural": (column(*(f"{n} days" for n in range(2, 40)), "1 day"), {"strip": 1, "text": "1 day"}),
    "a mark and a word": (column("5%", "none", "6", "7%"), {"strip na": 7, "text": "7%"}),
    "a word among marks": (column("5%", "6%", "none"), {"na": None, "skip_rows": 6, "text": "none"}),
    "two decimal marks": (column("1,5", "2,5", "3.25"), {"text": "3.25"}),
    "thousands": (column("1,234", "2,500"), {"decimal": 2500, "thousands": 2500, "decimal ": 2.5}),
    "letter case": (column("M", "M", "m"), {"label_case": "M", "label_case ": "m"}),
    "day or month": (column("01/02/2024"), {"date_order": "2024-02-01", "date_order ": "2024-01-02"}),
    "a survey's header": (SURVEY, {"skip_rows": 45}),
    "a header over one column": ("x,g\nAge,Town\nyears,name\n3,a\n4,b\n5,a\n", {"na": 5, "skip_rows": 5, "text": "5"}),
    "uneven rows": ("x,y\n1,2\n3,4,5\n6,7\n8\n9,1\n", {"skip_rows": 9}),
    "subtotals": ("g,x\na,1\nb,2\nc,4\nTotal,7\nd,3\ne,5\nf,9\nTotal,17\n", {"skip_rows": 9}),
}


def advice(error):
    settings = []
    error.message.worded(lambda setting: settings.append(setting) or "")
    return settings


@pytest.mark.parametrize("doubt", WAYS_OUT)
def test_each_way_out_works_as_a_keyword_and_as_a_flag(tmp_path, doubt):
    (content, ways), path = WAYS_OUT[doubt], tmp_path / "a.csv"
    path.write_text(content, encoding="utf-8")
    with pytest.raises(StepwiseError) as caught:
        read_table(path)
    offered = advice(caught.value)
    assert [setting.option for setting in offered] == " ".join(ways).split()
    for way, expected in ways.items():
        settings = [offered.pop(0) for _ in way.split()]
        options = {setting.option: setting.value for setting in settings}
        assert parse(["run", *shlex.split(" ".join(map(as_typed, settings)))])[1] == options
        last = values(read_table(path, quiet=True, **options)["x"])[-1]
        assert last == (pd.Timestamp(expected) if "date_order" in way else expected)


@pytest.mark.parametrize("formula", ["y ~ .", "z ~ 1"])
def test_one_message_names_every_further_row_of_a_header(tmp_path, formula):
    (tmp_path / "a.csv").write_text(SURVEY)
    with pytest.raises(StepwiseError, match=r"rows 2 and 3.*skip_rows=\[2, 3\]"):
        read_table(tmp_path / "a.csv", formula)


def test_advice_keeps_the_values_that_were_already_given(read):
    with pytest.raises(StepwiseError, match=r"na=\['lost', 'gone'\]"):
        read(["1", "2", "lost", "gone", "3"], na="lost")


def test_any_mixture_of_cells_is_read_or_refused_with_labels_as_a_way_out(read):
    rng = np.random.default_rng(0)
    pieces = [
        *MANY[:4],
        "",
        "NA",
        "?",
        "#REF!",
        "$",
        "%",
        " kg",
        "+",
        "-",
        "(",
        ")",
        ",",
        "E1",
        "AB ",
        "Dec-",
        "2011",
        "{}",
        "é",
    ]
    for _ in range(300):
        few = rng.choice(pieces, 3)
        cells = [
            "".join(rng.choice([*few, str(rng.integers(99))], rng.integers(1, 4))).strip()
            for _ in range(rng.integers(1, 60))
        ]
        try:
            assert len(read(cells)) == len(cells)
        except StepwiseError:
            assert values(read(cells, text="x")["x"]) == [cell or None for cell in cells]


def test_an_empty_symbol_strips_nothing(read):
    assert read(["5%", "6"], strip=["", "%"])["x"].tolist() == [5, 6]


def test_short_spellings_among_many_labels_stay_apart_without_a_question(read):
    titles = [*(f"loan {n}" for n in range(30)), "CC", "cc"] * 3
    assert read(titles)["x"].tolist() == titles
