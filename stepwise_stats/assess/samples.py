"""How the final model does on the fitted rows and on each holdout."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from stepwise_stats.assess.condensing import Spread, condensed, measured_together, spreads
from stepwise_stats.assess.departures import dependent_rows, measured
from stepwise_stats.assess.drift import Baseline
from stepwise_stats.assess.grading import back_test
from stepwise_stats.assess.hazards import survival_by_risk
from stepwise_stats.assess.scored import Scored
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Kind, Table
from stepwise_stats.features.design import TRAINING
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.holdout import Coder, Holdout, code_holdout
from stepwise_stats.features.rows import read_weights
from stepwise_stats.features.setting_aside import is_fraction
from stepwise_stats.features.sources import Source, State
from stepwise_stats.features.terms import Term
from stepwise_stats.features.timing import periods_of
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.measuring import measure_named
from stepwise_stats.fitting.partitioned import PartitionedData
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.frozen import FrozenModel
from stepwise_stats.model.selection import Selection
from stepwise_stats.options import Options
from stepwise_stats.outcomes.exposure import Exposure


def holdout_path(selection: Selection) -> dict[str, np.ndarray]:
    """Each holdout's first two measures at every step, on its rows that every step can score."""
    design, positions = selection.design, [round_.position for round_ in selection.rounds]
    path: dict[str, np.ndarray] = {}
    if not design.holdouts:
        return {}
    ever = np.flatnonzero(np.logical_or.reduce([position.inside[0] for position in positions]))
    models = [replace(selection.model(step)) for step in range(len(positions))]
    terms, names = [t for i in ever for t in design.candidates[i].terms], design.family.outcome.measures[:2]
    for name in design.holdouts:
        held = code_holdout(design, selection.options, name, terms)
        if name in design.partitions:
            coef, data = np.array([model.coef[held.columns] for model in models]), _partitioned(selection, name, terms)
            family = design.family.given(Fits.stack([position.fits for position in positions]).nuisance)
            figures = measured_together(family, names, data, coef)
        else:
            weights = None if held.weights is None else held.weights[None]
            by_step = ((model.family, _predictor(model, held)[None]) for model in models)
            found = [[measure_named(f, m, held.exposure)(held.y, own, weights)[0] for m in names] for f, own in by_step]
            figures = dict(zip(names, np.transpose(found), strict=True))
        path |= {f"{name}_{measure}": own for measure, own in figures.items()}
    return path


def _predictor(model: FittedModel, held: Holdout) -> np.ndarray:
    return model.predictor_on(
        ModelData(held.matrix, np.zeros(held.matrix.shape[1]), exposure=held.exposure), held.columns
    )


def _partitioned(selection: Selection, name: str, terms: list[Term]) -> ModelData:
    """A holdout, with the columns of these terms."""
    return PartitionedData.of(selection.design, name, Coder.of(selection.design, selection.options, terms), None)


def _drivers(selection: Selection) -> dict[str, Kind]:
    design, final = selection.design, selection.final
    drivers = [*final.frozen.drivers, *(name for name in final.data_columns if name not in final.frozen.data_columns)]
    found: dict[str, Kind] = {}
    for name in [*(name for name in final.data_columns if name in drivers), *drivers]:
        kinds = [kind for ref, kind in design.encoder.kinds.items() if ref.column == name] or ["number"]
        found[name] = "label" if "label" in kinds or name in final.frozen.binned else kinds[0]
    return found


def _raw_columns(
    model: FrozenModel, drivers: Iterable[str], frame: pd.DataFrame, rows: Rows | None = None
) -> list[pd.Series]:
    """The score, which is the linear predictor, and each driver."""
    rows = rows or Rows.of_frame(frame)
    return [pd.Series(model.linear_predictor(rows)), *(model.driver(frame, rows, name) for name in drivers)]


def _spreads(selection: Selection, source: Source) -> list[Spread]:
    drivers = _drivers(selection)
    columns = partial(_raw_columns, selection.final.frozen, drivers)
    return spreads(source, selection.problem.options, columns, [False, *(kind == "label" for kind in drivers.values())])


def _spreads_in_training(selection: Selection, with_dropped: bool) -> list[Spread]:
    """New data has incomplete rows too, so those that the search dropped count unless `with_dropped` is off."""
    design, final = selection.design, selection.final
    if source := design.partitions.get(TRAINING):
        return _spreads(selection, replace(source, worst=State.LOST) if with_dropped else source)
    rows = np.append(design.rows.positions, design.rows.lost if with_dropped else design.rows.lost[:0])
    frame = design.frame(rows=slice(None))
    counts = row_counts(frame, selection.options, representative=True)[rows]
    if design.rows.counts is not None:  # Some copies of a row may have been set aside.
        counts[: design.rows.count] = design.rows.counts
    counts *= ~final.frozen.history(frame)[rows]
    read = design.rows_of(frame)
    try:
        # As new rows are scored, so that equal rows tie exactly.
        scores = final.frozen.linear_predictor(read)[rows]
    except StepwiseError:  # A transform such as a rank scores only the fitted rows.
        scores = np.append(final.linear_predictor, np.full(len(rows) - design.rows.count, np.nan))
    drivers = (final.frozen.driver(frame, read, name).iloc[rows] for name in _drivers(selection))
    return [(column, counts) for column in (pd.Series(scores), *drivers)]


def row_counts(frame: pd.DataFrame, options: Options, representative: bool = False) -> np.ndarray:
    """How often each raw row occurs: never, if its weight is zero or missing.

    `representative` counts follow any sampling weights, and add up to the rows that those are worth (Kish's size).
    """
    weights = read_weights(Table(frame), options)
    if weights is None:
        return np.ones(len(frame))
    if representative and options.sample_weights is not None and np.nansum(weights):
        return np.nan_to_num(weights) * np.nansum(weights) / np.nansum(weights**2)
    return np.nan_to_num(weights) if options.freq_weights is not None else (weights > 0).astype(float)


class Samples:
    """The final model on the fitted rows, called "training", and on each holdout.

    Attributes
    ----------
    performance : DataFrame
        One row a sample: `nobs`, `mean` (the event rate for Logit), and AUC with its 95% interval, Gini, KS,
        Brier score and log loss; or R² or the deviance explained, RMSE and MAE; or the `events`, the C-index with its
        interval, and at the horizon the Brier score and observed over predicted. Then the calibration intercept
        and slope.
    deciles : DataFrame
        Predicted against observed, by tenth of the prediction within each sample. Ties stay together.
    survival : DataFrame
        For Cox: each `sample`, risk `group` (1 to 4, by the training rows' quartiles) and `time`, with the rows
        `at_risk`, the `observed` Kaplan-Meier survival and the mean `predicted` one.
    grades : DataFrame
        With the option `grades`: each `sample` and `grade`, its `nobs` and `events`, the `predicted` and `observed`
        rate, and the `pvalue` of the Jeffreys test, which is small where the prediction is too low.
    psi : DataFrame
        The population stability index of the score and of each driver (rows), on all rows of each holdout
        (columns).
    refit : DataFrame
        The final terms fitted afresh on each holdout, where classical p-values are valid.
    """

    def __init__(self, selection: Selection, complete_in: list[Term] | None = None) -> None:
        """`complete_in` names more terms that a holdout row must have, so that rival models share their rows."""
        self.selection, self._complete_in = selection, complete_in or []

    @property
    def _terms(self) -> list[Term]:
        return list(dict.fromkeys([*self.selection.final.terms, *self._complete_in]))

    @cached_property
    def holdouts(self) -> dict[str, Holdout]:
        design, options = self.selection.design, self.selection.options
        found = {name: code_holdout(design, options, name, self._terms) for name in design.holdouts}
        for name in found.keys() & design.partitions:
            data = _partitioned(self.selection, name, self._terms)
            scored, unseen = data.fold(lambda part: (part.rows, part.part and part.part.coded.unseen))
            found[name] = replace(found[name], lost=data.rows - scored, unseen=unseen or 0)
        return found

    @cached_property
    def scored(self) -> dict[str, Scored]:
        """All rows of each sample; or where those are in partitions, the cells of a fine histogram."""
        selection, final, scored = self.selection, self.selection.final, dict(self.at_hand)
        for name in selection.design.partitions:
            if name == TRAINING:
                cells = condensed(final.family, selection.problem.data, final.coef)
            else:
                coef = final.coef[self.holdouts[name].columns]
                cells = condensed(final.family, _partitioned(selection, name, self._terms), coef)
            scored[name] = replace(cells, is_sample=selection.design.rows.is_sample)
        return scored

    @cached_property
    def at_hand(self) -> dict[str, Scored]:
        """The rows of each sample that are in memory, one by one."""
        design, final = self.selection.design, self.selection.final
        scored = {
            TRAINING: self._scored(
                design.frame(), design.y, design.exposure, final.linear_predictor, design.rows.weights
            )
        }
        for name, held in self.holdouts.items():
            scored[name] = self._scored(held.frame, held.y, held.exposure, _predictor(final, held), held.weights)
        return scored

    def _scored(
        self, frame: pd.DataFrame, y: np.ndarray, exposure: Exposure, predictor: np.ndarray, weights: np.ndarray | None
    ) -> Scored:
        counts = np.ones(len(y)) if weights is None or self.selection.options.freq_weights is None else weights
        family, groups = self.selection.final.family, self.groups(frame, counts)
        scored = Scored.of(family, y, exposure, predictor, weights, counts, groups)
        return replace(scored, is_sample=self.selection.design.rows.is_sample)

    def groups(self, frame: pd.DataFrame, counts: np.ndarray) -> np.ndarray | None:
        """Codes of the rows that are not independent, or None if all are. A sample shows only repeats."""
        design, cluster = self.selection.design, self.selection.options.cluster
        if design.partitions and design.rows.counts is None:
            return None
        clusters = frame[str(cluster)] if cluster is not None and str(cluster) in frame else None
        read = dict.fromkeys(ref.column for ref in (*design.given_refs, *design.encoder.kinds))
        return dependent_rows((frame[name] for name in read if name in frame), clusters, counts)

    @cached_property
    def performance(self) -> pd.DataFrame:
        rows = {name: measured(self.selection.final.family, scored) for name, scored in self.scored.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("sample")

    @cached_property
    def deciles(self) -> pd.DataFrame:
        tables = {name: scored.deciles() for name, scored in self.scored.items()}
        return pd.concat(tables, names=["sample"]).reset_index("sample").reset_index(drop=True)

    @cached_property
    def survival(self) -> pd.DataFrame:
        return survival_by_risk(self.selection.final, self.scored[TRAINING], self.scored)

    @cached_property
    def grades(self) -> pd.DataFrame:
        model = self.selection.final.frozen
        model.check_kind("grade")
        tables = {name: back_test(own, model.grade_positions(own.predictor)) for name, own in self.scored.items()}
        named = {name: own.rename(dict(enumerate(model.rating.grades or ()))) for name, own in tables.items()}
        return pd.concat(named, names=["sample", "grade"]).reset_index()

    @cached_property
    def baselines(self) -> list[Baseline]:
        """What the holdouts are compared with. A share that was set aside came from the complete rows."""
        found = _spreads_in_training(self.selection, not is_fraction(self.selection.options.holdout))
        kinds: list[tuple[str, Kind]] = [("score", "number"), *_drivers(self.selection).items()]
        return [Baseline.of(name, own, kind, counts) for (name, kind), (own, counts) in zip(kinds, found, strict=True)]

    def raw_columns(self, frame: pd.DataFrame) -> list[pd.Series]:
        """One for each baseline, on all of these rows."""
        selection = self.selection
        return _raw_columns(selection.final.frozen, _drivers(selection), frame, selection.design.rows_of(frame))

    @cached_property
    def sizes(self) -> dict[str, list[np.ndarray]]:
        """Each holdout's rows in the bins of each baseline."""
        design, sizes = self.selection.design, {}
        for name, frame in design.holdouts.items():
            if name in design.partitions:
                found = _spreads(self.selection, design.partitions[name])
            else:
                counts = row_counts(frame, self.selection.options, representative=True)
                found = [(column, counts) for column in self.raw_columns(frame)]
            sizes[name] = [baseline.sizes(*own) for baseline, own in zip(self.baselines, found, strict=True)]
        return sizes

    @cached_property
    def psi(self) -> pd.DataFrame:
        table = {name: [*map(Baseline.psi_of_sizes, self.baselines, sizes)] for name, sizes in self.sizes.items()}
        return pd.DataFrame(table, index=[own.name for own in self.baselines])

    @cached_property
    def refit(self) -> pd.DataFrame:
        tables = [
            self._refitted(name, self.scored[name].groups).coefficients.assign(sample=name)
            for name, held in self.holdouts.items()
            if held.varies and len(held.y) > len(self.selection.final.columns)
        ]
        return pd.concat(tables) if tables else self.selection.coefficients.iloc[:0].assign(sample="")

    def _refitted(self, name: str, groups: np.ndarray | None) -> FittedModel:
        selection, options, held = self.selection, self.selection.problem.options, self.holdouts[name]
        widened = partial(ModelData.widened, columns=held.columns, shift=selection.design.shift)
        counts = None if held.weights is None or options.freq_weights is None else held.weights[None]
        if options.cluster is not None and groups is None:
            groups = np.arange(len(held.y))
        elif options.cluster is None and groups is not None and options.cov_type != "HAC":
            options = Options(cluster="copies", firth=options.firth).suited(selection.design.family)
        groups = None if options.cluster is None else groups
        sample = ModelData(held.matrix, np.empty(0), counts, held.weights if counts is None else None, groups)
        sample = replace(sample, exposure=held.exposure, subtracts_offset=selection.problem.data.subtracts_offset)
        if options.cov_type == "HAC":
            time = options.time_column if options.time_column in held.frame else None
            periods = None if time is None else periods_of(held.frame[time], time)
            sample = replace(sample, periods=periods, hac_lags=options.hac_lags)
        sample = (
            _partitioned(selection, name, self._terms) if name in selection.design.partitions else sample
        ).derived(widened)
        problem = replace(selection.problem, options=options, data=sample)
        fit = problem.scorer(sample, selection.position.inside).current
        return FittedModel(selection.design, problem, selection.final.terms, fit)
