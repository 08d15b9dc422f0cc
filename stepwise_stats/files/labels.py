"""Columns of labels: which cells are missing, and which spellings are one label."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection

import pandas as pd

from stepwise_stats.errors import StepwiseError, listing

MISSING = ("NA", "N/A", "n/a", "N/a", "n.a.", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NULL", "null", ".")
_ANSWERS = {"yes", "no", "true", "false"}


def missing_markers(name: str, labels: Collection[str], notes: list[str]) -> set[str]:
    """The labels that stand for a missing value. NA does, except among codes such as EU and APAC."""
    markers = set(MISSING).intersection(labels)
    others = [label for label in labels if label not in markers and label.casefold() not in _ANSWERS]
    if "NA" in markers and others and all(re.fullmatch("[A-Z]{2,5}", label) for label in others):
        markers.remove("NA")
        notes.append(f"In {name!r}, 'NA' was taken as a label. If it means missing, give na=['NA'].")
    if markers:
        found = listing(map(repr, sorted(markers)))
        notes.append(f"In {name!r}, {found} was taken as missing. If it is a label, give text=[{name!r}].")
    return markers


def label_key(label: str) -> str:
    """What is left of a label without its letter case, its spacing and a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().removesuffix(".").split())


def respellings(name: str, counts: pd.Series, label_case: str | None, notes: list[str]) -> dict[str, str]:
    """Each variant spelling to the commonest one. `counts` holds the rows of each label."""
    is_free_text = len(counts) > max(20, counts.sum() / 2)
    if label_case == "keep" or (is_free_text and label_case is None):
        return {}
    alike = defaultdict(list)
    for label in counts.sort_values(ascending=False, kind="stable").index:
        alike[label_key(label)].append(label)
    merged, apart = {}, []
    for key, spellings in alike.items():
        if len(spellings) == 1:
            continue
        if label_case is None and _are_genotypes(key, spellings):
            apart += spellings
        elif label_case == "merge" or _is_word(key):
            merged.update(dict.fromkeys(spellings[1:], spellings[0]))
        else:
            raise StepwiseError(
                f"Column {name!r} holds {listing(map(repr, spellings))}, which differ only in letter case "
                "or spacing. Give label_case='merge' if they are one label, or label_case='keep' if not."
            )
    if merged:
        changes = listing(f"{variant!r} as {label!r}" for variant, label in merged.items())
        notes.append(f"In {name!r}, read {changes}. To keep them apart, give label_case='keep'.")
    if apart:
        kept = listing(map(repr, apart))
        notes.append(f"In {name!r}, {kept} were kept apart. To make them one, give label_case='merge'.")
    return merged


def _are_genotypes(key: str, spellings: list[str]) -> bool:
    """Letters in pairs with both cases in one label, as Aa has: there the case is the meaning."""
    in_pairs = re.fullmatch(r"(?:([a-z])\1)+", key)
    return bool(in_pairs) and any(not label.islower() and not label.isupper() for label in spellings)


def _is_word(key: str) -> bool:
    """Whether letter case cannot carry the meaning, as it can in a short code."""
    return key in _ANSWERS or len({letter for letter in key if letter.isalpha()}) >= 3
