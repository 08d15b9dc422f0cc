"""What cannot be done as sums over partitions."""

from stepwise_stats.errors import StepwiseError
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import Options

_BY_OPTION = {
    "cluster": "brings together rows from any partition",
    "time": "puts all rows in order",
    "cv": "refits every candidate in every fold",
    "prepare": "fits a scikit-learn transformer",
}


def needs_memory(subject: str | Message, way_out: str | Message = "Leave it out.") -> StepwiseError:
    """`subject` starts the sentence, and `way_out` is a whole one."""
    return StepwiseError(
        Message("{} needs the rows in memory, and this data is read in partitions.", subject),
        Message("{} Or work on a sample that fits in memory.", way_out),
    )


def refusal_of_partitions(options: Options, is_timed: bool) -> StepwiseError | None:
    """Whatever the size, so that what works on a small table works on a large one."""
    if is_timed:
        return needs_memory(
            "A Cox model compares each event with all who are at risk, and", "Use Poisson with an offset."
        )
    for name, why in _BY_OPTION.items():
        if (value := getattr(options, name)) is not None and value is not False:
            return needs_memory(Message("{} {}, and", Setting(name), why))
    for name, value in (("cov_type", "HAC"), ("engine", "statsmodels"), ("criterion", "auc"), ("choose", "auc")):
        if getattr(options, name) == value:
            return needs_memory(Message("{}", Setting(name, value)))
    if callable(options.criterion):
        return needs_memory(Message("A function as {}", Setting("criterion")), "Name a criterion.")
    return None
