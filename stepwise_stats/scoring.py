"""What a result and a loaded record can both do with the final model alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from stepwise_stats.assess.monitoring import Comparison
from stepwise_stats.assess.yardstick import Origin, Yardstick
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.refusals import needs_memory
from stepwise_stats.files.frames import as_rows, is_one_row
from stepwise_stats.files.marks import number_marks, require_same_units
from stepwise_stats.files.partitions import is_partitioned
from stepwise_stats.messages import Message, Setting
from stepwise_stats.model.frozen import FrozenModel, Snags
from stepwise_stats.model.scorecard import Scorecard, read_top
from stepwise_stats.scorecard_options import read_scale
from stepwise_stats.settings import switch

if TYPE_CHECKING:
    from stepwise_stats.monitoring import Monitoring


def _predictions(model: FrozenModel, kind: str, rows: Rows, index: pd.Index | None) -> pd.Series:
    prediction = model.predict(rows, kind)
    Snags.of(rows).warn()
    return pd.Series(prediction, index, name="prediction", copy=False)


def _of_partition(model: FrozenModel, kind: str, frame: pd.DataFrame) -> pd.Series:
    return _predictions(model, kind, Rows.of_frame(model.prepared(frame)), frame.index)


class Scoring:
    @property
    def _frozen(self) -> FrozenModel:
        raise NotImplementedError

    @property
    def _shrinkable(self) -> FrozenModel:
        return self._frozen

    def _scorer(self, kind: str, shrink: Any, at: Any) -> FrozenModel:
        if kind == "link" and at is not None and self._frozen.baseline:
            raise StepwiseError(
                Message("{} is the same at every time.", Setting("kind", kind)), Message("Leave {} out.", Setting("at"))
            )
        return (self._shrinkable.shrunk if switch("shrink", shrink) else self._frozen).by(at)

    @property
    def _yardstick(self) -> Yardstick:
        raise NotImplementedError

    @property
    def _origin(self) -> Origin:
        raise NotImplementedError

    def _require_same_units(self, data: Any, columns: list[str]) -> None:
        if marks := number_marks(data):
            require_same_units(marks, self._origin.marks, columns)

    def _rows(self, data: Any) -> tuple[Rows, pd.Index | None]:
        if is_one_row(data) and not self._frozen.prepare:
            return Rows.of_row(data), None
        frame = as_rows(data)
        self._require_same_units(frame, self._frozen.given_columns)
        return Rows.of_frame(self._frozen.prepared(frame)), frame.index

    def predict(self, data: Any, kind: str = "mean", shrink: bool = False, at: float | None = None) -> pd.Series:
        """Predictions, or probabilities of the event (for Cox, by a time), on the index of `data`.

        A row that cannot be scored gets NaN, and a warning counts such rows by cause: a level that the model never
        saw, a gap that the search did not fill, or a value that a transform is undefined for.

        Parameters
        ----------
        data : DataFrame
            A table with the columns of the selected terms, or one row as a dict. A Dask DataFrame gives a Dask Series.
        kind : {"mean", "link", "response", "points", "grade"}
            "link" is the linear predictor. "response" undoes a logged response, with Duan's smearing. "points" are on
            the scale of the option `scorecard`, and "grade" is by the option `grades`.
        shrink : bool
            Multiply the slopes by the validated calibration slope, and refit the intercept. A result uses its latest
            `validate()`, or runs one; a record must have been saved after one.
        at : float, optional
            For a Cox model, the time by which the risk is given. The default is the option `horizon`.

        Examples
        --------
        >>> import stepwise_stats as ss
        >>> result = ss.stepwise("y ~ .", ss.datasets.hald(), direction="backward", criterion="bic")
        >>> result.predict({"x1": 7, "x2": 26}).round(2).tolist()
        [80.07]
        """
        model = self._scorer(kind, shrink, at)
        if is_partitioned(data):
            model.check_kind(kind)
            if model.lags:
                raise needs_memory("A model with lags", "Compute them as columns.")
            score = partial(_of_partition, model, kind)
            return data.map_partitions(score, meta=("prediction", object if kind == "grade" else float))
        return _predictions(model, kind, *self._rows(data))

    def scorecard(
        self, points: float | None = None, odds: float | None = None, pdo: float | None = None
    ) -> pd.DataFrame:
        """The `points` of each `term` and `bin`. A row's score is their sum, and higher is safer.

        Parameters
        ----------
        points, odds, pdo : float, optional
            `points` stand for `odds` to 1 against the event, and `pdo` more double those odds. They default to the
            option `scorecard`, or else to 600, 50 and 20. `predict`, the SQL and the documents go by that option.

        Examples
        --------
        >>> import stepwise_stats as ss
        >>> result = ss.stepwise("default ~ housing", ss.datasets.loans(), bins=True)
        >>> result.scorecard()["bin"].tolist()
        ['mortgage', 'own', 'rent']
        """
        given = {
            name: value for name, value in {"points": points, "odds": odds, "pdo": pdo}.items() if value is not None
        }
        return Scorecard.of(self._frozen).table(replace(self._frozen.rating.scale, **read_scale("scorecard", given)))

    def reasons(self, data: Any, top: int = 4) -> pd.DataFrame:
        """The terms that cost each row most points against their best bins, as `reason_1` to `reason_<top>`.

        A reason is missing where no further term costs anything, or the row cannot be scored.

        Examples
        --------
        >>> import stepwise_stats as ss
        >>> result = ss.stepwise("default ~ credit_score + housing", ss.datasets.loans(), bins=True)
        >>> result.reasons({"credit_score": 550, "housing": "rent"}, top=2).loc[0].tolist()
        ['credit_score', 'housing']
        """
        card, (rows, index) = Scorecard.of(self._frozen), self._rows(data)
        reasons = card.reasons(rows, read_top("top", top))
        Snags.of(rows).warn()
        return pd.DataFrame(reasons, index)

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "postgres",
        kind: str = "mean",
        shrink: bool = False,
        reasons: int = 0,
        at: float | None = None,
    ) -> str:
        """One SELECT of the table's columns and `prediction`, which is NULL where `predict` gives NaN.

        Parameters
        ----------
        table : str or list of str
            Its name, as "loans" or "schema.loans"; or the parts of the name, if one holds a dot.
        dialect : str
            One of sqlglot's, such as "postgres", "duckdb", "sqlite", "snowflake", "bigquery" or "tsql".
        kind, shrink, at
            As for `predict`.
        reasons : int
            For a scorecard, add so many of `reasons`, and the points that each term costs.

        Examples
        --------
        >>> import stepwise_stats as ss
        >>> ss.stepwise("y ~ .", ss.datasets.hald()).to_sql("cement").endswith('AS prediction FROM "cement" AS t')
        True
        """
        from stepwise_stats.model.sql import to_sql

        return to_sql(self._scorer(kind, shrink, at), table, dialect, kind, reasons and read_top("reasons", reasons))

    def monitor(self, data: Any, by: str | None = None, every: str | None = None) -> "Monitoring":
        """Compare new rows with the training rows: their drift, and once they have outcomes, the model's performance.

        Parameters
        ----------
        data : DataFrame
            A table with the columns of the selected terms. The response, weights and clusters are used if there.
        by : str, optional
            A column, each of whose values is a period. Its gaps are the period "(missing)".
        every : {"month", "quarter", "year"}, optional
            What to group by if that column holds dates. The default is the shortest that gives at most 36 periods.

        Examples
        --------
        >>> import stepwise_stats as ss
        >>> loans = ss.datasets.loans()
        >>> result = ss.stepwise("default ~ credit_score + utilization", loans[:2000])
        >>> result.monitor(loans[2000:]).psi.index.tolist()
        ['score', 'credit_score', 'utilization']
        """
        from stepwise_stats.monitoring import Monitoring

        self._require_same_units(data, [*self._frozen.given_columns, *self._frozen.response.columns])
        return Monitoring(Comparison(self._frozen, self._yardstick, as_rows(data), by, every), self._origin)
