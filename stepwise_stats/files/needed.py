"""Which columns a model needs. That finds the header, and spares the user questions about the rest."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stepwise_stats.formula import BACKTICKED, STRING, expand, expressions, split

# Within one expression of a formula: a name in backticks, in Q() or bare, but no function, keyword or other text.
_NAME = re.compile(
    rf"({BACKTICKED})|\bQ\(\s*({STRING})|{STRING}|\bnp\.[\w.]+|\d[\w.]*"
    r"|([^\W\d](?:[\w.]|[^\x00-\x7f\s])*)(\s*\(|\s*=(?!=))?"
)
# The file is not read yet, so two stand-ins play the columns that only `.` reaches.
_OTHER_COLUMNS = ["0.", "1."]


def name_key(name: str) -> str:
    """What is left of a name without its letter case, its spacing and the way its accents are stored."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def _columns_in(expression: str) -> list[str]:
    names = (
        ticked[1:-1].replace("``", "`") or quoted[1:-1] or (bare.rpartition(".")[0] if call else bare)
        for ticked, quoted, bare, call in _NAME.findall(expression)
    )
    return [name for name in names if name]


def _ticked(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _plain(expression: str) -> str:
    """One spelling for a column by itself, so that `- x` takes it out of `.` however it is quoted."""
    names = _columns_in(expression)
    return _ticked(names[0]) if names and _NAME.fullmatch(expression.removesuffix(")")) else expression


@dataclass(frozen=True)
class NeededColumns:
    named: frozenset[str] = frozenset()
    dropped: frozenset[str] = frozenset()
    everything: bool = True
    """Whether columns that nobody names are used too, as under a formula's `.`."""
    dates_matter: bool = True
    """False when the names only mirror another file's columns, so that a date among them is not modelled."""

    @classmethod
    def of(cls, formula: str | None, also: Iterable[str] = (), without: Iterable[str] = ()) -> "NeededColumns":
        """Read the names off a formula, which is not evaluated.

        >>> needed = NeededColumns.of("y ~ . + np.log(`net pay`) - id")
        >>> sorted(needed.named), needed.uses("age"), needed.uses("id")
        (['net pay', 'y'], True, False)
        """
        if formula is None:
            return cls()
        left, right = split(formula)
        mentioned = {name for text in expressions(formula) for name in _columns_in(text)}
        terms = expand(right, _plain, lambda: [*_OTHER_COLUMNS, *(_ticked(name) for name in mentioned)])
        factors = {factor for term in terms for factor in term}
        named = {name for text in (*left, *factors) for name in _columns_in(text)}.union(also).difference(without)
        return cls(frozenset(named), frozenset(mentioned.union(without) - named), _OTHER_COLUMNS[0] in factors)

    def uses(self, column: str) -> bool:
        if column in self.dropped:
            return False
        return self.everything or column in self.named or any(n.startswith(f"{column}.") for n in self.named)

    def needs_exact_date(self, column: str) -> bool:
        """A date that only `.` reaches is left out of the model, whichever way it is read."""
        return self.dates_matter and (not self.named or column in self.named)

    def count_in(self, cells: Iterable[str]) -> int:
        """How many of the needed names are among these cells."""
        return len(set(map(name_key, self.named)).intersection(map(name_key, cells))) if self.named else 0

    def respell(self, names: Sequence[str]) -> list[str]:
        """A file's names, spelt as the formula spells them wherever only one column fits."""
        mentioned = self.named | self.dropped
        asked, offered = defaultdict(list), defaultdict(list)
        for name in mentioned.difference(names):
            asked[name_key(name)].append(name)
        for name in names if asked else []:
            offered[name_key(name)].append(name)
        spelling = {
            offered[key][0]: spellings[0]
            for key, spellings in asked.items()
            if len(spellings) == len(offered[key]) == 1 and offered[key][0] not in mentioned
        }
        return [spelling.get(name, name) for name in names]
