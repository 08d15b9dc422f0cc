"""A saved run, opened."""

import os

from stepwise_stats.assess.yardstick import Origin, Yardstick
from stepwise_stats.errors import StepwiseError
from stepwise_stats.model.frozen import FrozenModel
from stepwise_stats.record.contents import Contents
from stepwise_stats.scoring import Scoring


class Record(Contents, Scoring):
    """A run as `StepwiseResult.save` wrote it. It holds no data rows, and scores and monitors as the result does.

    Attributes
    ----------
    version : int
        The format that it was saved in.
    formula, final_formula : str
        The formula that was given, and that of the final model.
    options : dict
        Every option as it was resolved, where JSON can hold it.
    not_recorded : list of str
        The options that it cannot hold, which `replay` must be given again.
    constants : dict
        The caller's numbers and lists that the formula names.
    fingerprint, holdout_fingerprints : dict
        The row count and a SHA-256 digest of each column that the run read.
    steps, candidates, coefficients, terms, findings, bins : DataFrame
        As on the result.
    """

    @property
    def selected_columns(self) -> list[str]:
        """The columns that `predict` needs."""
        return self._frozen.given_columns

    @property
    def _frozen(self) -> FrozenModel:
        if self.scoring is None:
            raise StepwiseError(
                f"This record has format {self.version}, which does not hold all that scoring needs.",
                "Replay it on its data and save it again: replay(path, data).save(new_path), or on the command line "
                "stepwise-stats replay RECORD DATA --save NEW.",
            )
        self.scoring.require_closed()
        return self.scoring

    @property
    def _yardstick(self) -> Yardstick:
        assert self.training is not None
        return self.training

    @property
    def _origin(self) -> Origin:
        return Origin(self.labels, [*self.fingerprint["columns"], *self.terms["term"]], self.marks)

    def __repr__(self) -> str:
        return f"<Record {self.final_formula!r}: {self.model}, {self.nobs:,} rows, {len(self.steps) - 1} steps>"


def load(path: str | os.PathLike[str]) -> Record:
    """Open a saved record. Nothing in it is evaluated.

    Parameters
    ----------
    path : str or Path
        A file written by `StepwiseResult.save`.

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> path = ss.stepwise("y ~ .", ss.datasets.hald()).save(getfixture("tmp_path") / "run.json")
    >>> ss.load(path).selected
    ['x4', 'x1', 'x2']
    """
    return Record.read(path)
