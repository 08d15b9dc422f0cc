"""Records of earlier formats, as the present one holds them."""

from typing import Any

from stepwise_stats.features.splitting import STRETCH
from stepwise_stats.model.selection import Selection

# Format 1 held only the options that were given, so the defaults of its day are written in.
_DEFAULTS_OF_FORMAT_1 = {"criterion": "aic", "missing": "drop", "firth": False}
ROBUST_TESTS = "robust and clustered tests now have small-sample corrections"


def upgraded(members: dict[str, Any]) -> dict[str, Any]:
    """`version` stays that of the file."""
    if members["version"] > 1:
        return members
    options = _DEFAULTS_OF_FORMAT_1 | {"model": members.get("model")} | members["options"]
    if "criterion" in members.get("not_recorded", ()):
        del options["criterion"]
    if "cluster" in options:
        options["cov_type"] = "CR1"
    bins = {"index": None, "columns": {name: {"type": "text", "values": []} for name in ("term", "bin")}}
    return members | {"options": options, "labels": {}, "marks": {}, "bins": bins, "scoring": None, "training": None}


def has_earlier_tests(version: int, selection: Selection) -> bool:
    return version == 1 and selection.options.robust is not None


def corrections(version: int, selection: Selection) -> list[str]:
    """What has been put right, since a record of this format was saved, that bears on its run."""
    design, options = selection.design, selection.options
    splits = options.cv is not None or isinstance(options.holdout, float)
    transforms = [design.response.transform, *design.encoder.transforms.values()]
    applies = {
        ROBUST_TESTS: has_earlier_tests(version, selection),
        "copies of a row now stay together in folds and holdouts": splits,
        "millions of rows are now dealt stretch by stretch": splits and design.rows.total > STRETCH,
        "a level that a fold lacks is now scored as the average one": options.cv is not None,
        "lags are now taken before rows are dropped": any(transform.follows_order for transform in transforms),
        "a gap in a column that had none is no longer filled": bool(design.holdouts) and options.missing == "flag",
        "ties between commonest levels no longer go by name": bool(design.holdouts or design.encoder.fills),
        "months such as Dec-2011 are now read as dates": "date" in design.left_out.values(),
    }
    return [correction for correction, found in applies.items() if found and version == 1]
