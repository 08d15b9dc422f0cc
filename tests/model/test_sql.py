"""The SQL is run for real. With PGDATABASE set and psycopg installed, it runs in that PostgreSQL database too."""

import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
import statsmodels.formula.api as smf

import stepwise_stats as ss
from tests.model.formulas import case
from tests.support import simulated

DIALECTS = ["duckdb", "sqlite", *["postgres"] * ("PGDATABASE" in os.environ)]
TYPES = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN", "M": "TIMESTAMP"}
pytestmark = pytest.mark.parametrize("dialect", DIALECTS)


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


def connect(dialect):
    if dialect == "postgres":
        import psycopg

        return psycopg.connect(cursor_factory=psycopg.RawCursor)
    return duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def assert_same_scores(model, frame, dialect, table="loans", kind="mean"):
    frame = frame.assign(position=np.arange(len(frame)))
    columns = ", ".join(f"{quoted(name)} {TYPES.get(column.dtype.kind, 'TEXT')}" for name, column in frame.items())
    cells = frame.astype({name: str for name, column in frame.items() if column.dtype.kind == "M"}).astype(object)
    places = ", ".join("?" if dialect == "sqlite" else f"${place + 1}" for place in range(frame.shape[1]))
    with closing(connect(dialect)) as connection:
        cursor = connection.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE {quoted(table)} ({columns})")
        cursor.executemany(
            f"INSERT INTO {quoted(table)} VALUES ({places})", cells.where(frame.notna(), None).values.tolist()
        )
        rows = cursor.execute(model.to_sql(table, dialect, kind)).fetchall()
        found = pd.DataFrame(rows, columns=[column[0] for column in cursor.description]).sort_values("position")
    assert list(found.columns) == [*frame.columns, "prediction"]
    expected = model.predict(frame, kind)
    np.testing.assert_allclose(found.prediction.astype(float), expected, rtol=1e-9, atol=1e-300)
    assert found.prediction.isna().tolist() == expected.isna().tolist()
    return expected


@pytest.mark.parametrize("seed", range(16))
def test_random_formulas_give_the_same_scores_and_the_same_nulls(seed, dialect, tmp_path):
    formula, train, new = case(seed)
    record, new = ss.load(everything(formula, train).save(tmp_path / "run.json")), new[:30].reset_index(drop=True)
    new.loc[0, "g"], new.loc[1, "a"], new.loc[2, "p"], new.loc[3, "f"] = "unseen", np.nan, -2, 0
    new.loc[4, "a"], new.loc[5, "b"], new.loc[6, "w"], new.loc[7, "d"], new.loc[8, "k"] = -3, 70, 9, np.nan, None
    scores = assert_same_scores(record, new, dialect)
    assert scores[:2].isna().all() and scores[9:].notna().all()


@pytest.mark.parametrize(
    "term",
    [
        *(
            f"np.{name}(z)"
            for name in ("exp", "expm1", "sin", "cos", "tan", "arctan", "arcsinh", "cbrt", "sign", "rint")
        ),
        *(f"np.{name}(u)" for name in ("log", "log2", "log1p", "sqrt", "arcsin", "arccos", "reciprocal")),
        *(f"np.{name}(z)" for name in ("floor", "ceil", "trunc", "square", "negative")),
        *("I(n / m)", "I(n // m)", "I(-n % m)", "I(u ** z)", "I(z ** 3)", "I(u ** -1)", "I(2 ** z)", "I(n - (m - z))"),
        *("np.minimum((n + 1) / (m - 1), 9)", "np.clip(np.log(m - 1), -2, 5)", "I(n / (m - 1) > 4)", "I(-(-z))"),
        *(
            "C(np.digitize(z, [-1, 0, 1]))",
            "C(z.astype(int))",
            "pd.qcut(z, 3)",
            "z.between(-1, 0.5)",
            "np.round(n, -1)",
        ),
        *("pd.cut(n, [0, 10, 20, 40], right=False)", "pd.cut(n, [0, 10, 29], include_lowest=True, labels=['a', 'b'])"),
        *("I((z > 0) & (n != 3) | ~(m == 2))", "I((z > 0) + (n > 9))", "I((z > 0) * n)", "I(~(np.log(z) > -1))"),
        *("flag", "I(flag * z)", "g.isin(['u', 'v'])", "I(g != 'u')", "I(z > z.median())", "I(n / n.max())"),
        *("gappy.fillna(0) + gappy.isna()", "np.nan_to_num(gappy)", "C(code)", "label.fillna('none')", "label.notna()"),
        *("I(when.dt.year) + C(when.dt.month) + I(when.dt.day)", "bs(n, df=3, degree=0)", "0 + g", "1"),
    ],
)
def test_every_function_of_the_tree(term, dialect):
    base = simulated(0, rows=120)
    data = base[["y", "g"]].assign(
        z=(2 * base.d).round() / 2,
        u=base.w / 3.1,
        n=base.site,
        m=base.f,
        flag=base.a > 3,
        gappy=base.a.mask(base.site < 5),
        code=base.f.mask(base.site < 5),
        label=base.g.mask(base.site < 5),
        when=pd.date_range("2021-01-01", periods=120, freq="11D"),
    )
    new = data[:40].copy()
    new.loc[0, "u"], new.loc[1, "u"], new.loc[2, "m"], new.loc[3, "z"], new.loc[4, "when"] = 0, -2, 0, np.nan, pd.NaT
    assert assert_same_scores(everything(f"y ~ {term}", data), new, dialect).notna().sum() > 30


def test_names_and_levels_stay_text(dialect):
    names = ['a"; DROP TABLE loans; --', "b' /* c */ %s ?", "select", "größe \\"]
    levels = {"u": "O'Brien'; --", "v": '/* "x" \\', "w": "a\nb ; $1 %"}
    base = simulated(0, rows=60)
    data = pd.DataFrame(dict(zip(["y", *names], [base.y, base.a, base.g.map(levels), base.site, base.b], strict=True)))
    scores = assert_same_scores(everything("y ~ .", data), data, dialect, table='x"; DELETE FROM y; --')
    assert scores.notna().all()


def test_wild_rows_do_not_fail_the_query(dialect):
    data = simulated(0)
    new = data[:4].assign(b=[1e9, -1e9, 50, 0])
    scores = assert_same_scores(everything("event ~ b", data), new, dialect)
    assert scores[:2].tolist() == [1, 0]


@pytest.mark.parametrize(("response", "kind"), [("event", "link"), ("np.log1p(p)", "response")])
def test_other_kinds(response, kind, dialect):
    assert_same_scores(everything(f"{response} ~ b + g", simulated(0)), simulated(1, rows=9), dialect, kind=kind)


def test_a_wide_model_is_not_too_deep(dialect):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1200, 46))).add_prefix("x")
    assert_same_scores(everything("x0 ~ (.)**2", data), data[:2], dialect)


def test_the_other_dialects_give_one_select_and_bad_arguments_are_named(dialect):
    result = everything(*case(0)[:2])
    for other in (dialect, "snowflake", "bigquery", "tsql", "mysql", "spark", "oracle", "redshift", "trino"):
        (query,) = sqlglot.parse(result.to_sql("risk.loans", other), other)
        assert (query.key, query.find(sqlglot.exp.Table).db) == ("select", "risk")
    assert 'FROM "a.b" AS t' in result.to_sql(["a.b"], dialect)
    with pytest.raises(ss.StepwiseError, match="Did you mean 'postgres'"):
        result.to_sql("loans", "postgresql")
    with pytest.raises(ss.StepwiseError, match="table='' is not valid"):
        result.to_sql("", dialect)


@pytest.mark.parametrize(
    ("logged", "undo"),
    [
        ("np.log(p / 1000)", lambda z: 1000 * np.exp(z)),
        ("np.log10(0.01 * p + 5)", lambda z: 100 * (10**z - 5)),
        ("np.log1p((p - 20) / 10**3)", lambda z: 1000 * np.expm1(z) + 20),
        ("np.log(1e6 - p)", lambda z: 1e6 - np.exp(z)),
        ("np.log(p / area)", np.exp),
    ],
)
def test_a_rescaled_logarithm_is_undone_to_the_units_of_the_column(logged, undo, dialect):
    a, noise = np.random.default_rng(0).normal(size=(2, 80))
    data = pd.DataFrame({"a": a, "p": 1e5 * np.exp((a + noise) / 9), "area": 2 + np.cos(a)})
    fit = smf.ols(f"{logged} ~ a", data).fit()
    duan = undo(np.add.outer(fit.fittedvalues.to_numpy(), fit.resid.to_numpy())).mean(axis=1)
    np.testing.assert_allclose(
        assert_same_scores(everything(f"{logged} ~ a", data), data, dialect, kind="response"), duan
    )
