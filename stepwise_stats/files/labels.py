"""Columns of labels: which cells are missing, and which spellings are one label."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.files.cells import MISSING, Cells
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.messages import Message, Setting

Note = Callable[..., None]
_ANSWERS = {"yes", "no", "true", "false"}
_MERGE, _KEEP = Setting("label_case", "merge"), Setting("label_case", "keep")
_MANY = 20


def read(name: str, written: Cells, errors: list[str], options: FileOptions, note: Note) -> Any:
    """Each row's label, or its boolean. NA is missing, except among codes such as EU."""
    missing = written.among([*MISSING, *errors])
    others = (label for label in written if label not in missing and label.casefold() not in _ANSWERS)
    if "NA" in missing and {bool(re.fullmatch("[A-Z]{2,5}", label)) for label in others} == {True}:
        missing.remove("NA")
        note("In {columns}, 'NA' was taken as a label. If it means missing, give {}.", options.adding("na", ["NA"]))
    if missing:
        advice = "If they are labels" if missing[1:] else "If it is a label"
        note("In {columns}, {}. {}, give {text}.", taken_as_missing(missing), advice)
    cells = written.without(missing)
    if all(label.casefold() in ("true", "false") for label in cells):
        return cells.spread({label: label.casefold() == "true" for label in cells})
    return cells.spread(_respellings(name, cells, options.label_case, note))


def taken_as_missing(cells: list[str]) -> str:
    return f"{listing(map(repr, cells))} {'were' if cells[1:] else 'was'} taken as missing"


def as_known(written: Cells, known: list[str], label_case: str | None) -> Any:
    """Each row's label, as the model's own data spells it."""
    keys = Counter(map(label_key, known))
    by_key = {} if label_case == "keep" else {key: label for label in known if keys[key := label_key(label)] == 1}
    cells = written.without([cell for cell in MISSING if cell not in known])
    return cells.spread({cell: by_key.get(label_key(cell), cell) for cell in {*cells} - {*known}})


def label_key(label: str) -> str:
    """What is left of a label without its letter case, its spacing and a closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().removesuffix(".").split())


def _respellings(name: str, cells: Cells, label_case: str | None, note: Note) -> dict[str, str]:
    """Each variant spelling to the commonest one."""
    is_free_text = len(cells) > _MANY and len(cells) > cells.total() / 2
    if label_case == "keep" or (is_free_text and label_case is None):
        return {}
    alike = defaultdict(list)
    for label, _ in cells.counts.most_common():
        alike[label_key(label)].append(label)
    merged, apart = {}, []
    for key, spellings in ((key, spellings) for key, spellings in alike.items() if len(spellings) > 1):
        if label_case == "merge" or (_is_word(key) and not _are_genotypes(key, spellings)):
            merged.update(dict.fromkeys(spellings[1:], spellings[0]))
        elif len(cells) > _MANY or _are_genotypes(key, spellings):
            apart += spellings
        else:
            raise StepwiseError(
                f"Column {name!r} holds {listing(map(repr, spellings))}, which differ only in letter case or spacing.",
                Message("Give {} if they are one label, or {} if not.", _MERGE, _KEEP),
            )
    if merged:
        changes = listing((f"{variant!r} as {label!r}" for variant, label in merged.items()), most=4)
        note("In {columns}, read {}. To keep them apart, give {}.", changes, _KEEP)
    if apart:
        note("In {columns}, {} were kept apart. To make them one, give {}.", listing(map(repr, apart)), _MERGE)
    return merged


def _are_genotypes(key: str, spellings: list[str]) -> bool:
    """Letters in pairs with both cases in one label, as Aa has: there the case is the meaning."""
    in_pairs = re.fullmatch(r"(?:([a-z])\1)+", key)
    return bool(in_pairs) and any(not label.islower() and not label.isupper() for label in spellings)


def _is_word(key: str) -> bool:
    """Whether letter case cannot carry the meaning, as it can in a short code."""
    return key in _ANSWERS or len({letter for letter in key if letter.isalpha()}) >= 3
